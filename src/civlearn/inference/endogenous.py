"""Two-stage least squares for one treatment, beside further endogenous columns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from civlearn.arrays import Floats, Interval
from civlearn.design.design import Design, Sample
from civlearn.errors import InputError
from civlearn.inference.checks import Diagnostic
from civlearn.inference.confidence import ConfidenceSet, critical_value, hull
from civlearn.inference.least_squares import side_by_side, solve
from civlearn.inference.projection import Projection
from civlearn.inference.scores import Scores
from civlearn.inference.second_stage import SecondStage, second_stage
from civlearn.inference.subvector import JointForm, SubvectorTest

MOST_INSTRUMENTS = 100
_STRONG_PER_INSTRUMENT = 25  # above this conditional F for each, the fitted first stages are as good as known


@dataclass(frozen=True)
class EndogenousFit:
    form: JointForm
    stage: SecondStage  # on the one instrument that moves the treatment and no other endogenous column

    @cached_property
    def strengths(self) -> Floats:
        """Sanderson and Windmeijer's (2016) conditional F, for the treatment and then each other column.

        It is made robust as Montiel Olea and Pflueger's is: what the instruments explain, over what noise
        would. A Wald statistic would be inflated by a trial's arm in which nobody can take a treatment.
        """
        form, columns, found = self.form, range(1, len(self.form.slopes)), []
        for column in columns:
            others = [j for j in columns if j != column]
            contrast, fitted = form.net(column, others), form.slopes[others] @ form.gram
            apart = form.gram - fitted.T @ solve(form.explained[np.ix_(others, others)], fitted)
            noise = np.einsum("a,aibj,b,ij->", contrast, form.covariance, contrast, apart, optimize=True)
            found.append(contrast @ form.explained @ contrast / max(noise, 1e-30))
        return np.clip(found, 0, 1e12)

    @cached_property
    def overidentification(self) -> Diagnostic:
        """Hansen's J, continuously updated."""
        form, tested = self.form, self.form.restrictions - 1
        if not tested:
            return Diagnostic("There are only as many instruments as effects, so none can disagree.")
        statistic = float(form.least(np.eye(len(form.slopes))[None])[0])
        note = "Hansen's J. If p is small, an instrument is invalid, or each moves different people."
        return Diagnostic(note, statistic, float(form.tail(statistic, tested)))

    def confidence_set(self, level: float) -> ConfidenceSet:
        if self._test is None:
            return self.stage.confidence_set(level)
        # Instruments that disagree shrink the test's set, even to nothing, which is no sign of precision.
        wald = [self.stage.wald(level).interval] * (self.form.restrictions > 1)
        return ConfidenceSet([*self._test.confidence_set(level), *wald] or [self.stage.wald(level).interval])

    def p_value(self) -> float:
        """For no effect, by the test that `confidence_set` inverts."""
        if self._test is None:
            return self.stage.p_value()
        return max(self._test.p_value(0.0), self.stage.wald_p_value * (self.form.restrictions > 1))

    @property
    def description(self) -> str:
        return f"{self.stage.errors}; subvector {'score' if self._test is None else 'Anderson-Rubin'} test"

    def without_each(self, instruments: range, level: float) -> Interval:
        """Around the Wald intervals that result when each of these instruments in turn is only a control."""
        form, found = self.form, [self.confidence_set(level).hull]
        bread = np.linalg.inv(form.gram)
        for dropped in instruments:
            kept = np.delete(np.arange(len(bread)), dropped)
            slopes = form.slopes[:, kept]
            weighted = slopes[1:] @ np.linalg.inv(bread[np.ix_(kept, kept)])
            pull = solve(weighted @ slopes[1:].T, weighted)
            contrast = np.r_[1.0, -pull @ slopes[0]]
            covariance = np.einsum("a,aibj,b->ij", contrast, form.covariance, contrast)[np.ix_(kept, kept)]
            margin = np.sqrt(pull[0] @ covariance @ pull[0] * critical_value(form.dof, level))
            found.append((-contrast[1] - margin, -contrast[1] + margin))
        return hull(*found)

    @cached_property
    def _test(self) -> SubvectorTest | None:
        if self.strengths.min() > _STRONG_PER_INSTRUMENT * self.form.restrictions:
            return None
        return SubvectorTest(self.form, self.stage.estimate, 2 * self.stage.cautious_error + 1e-12)


def joint_form(design: Design, projection: Projection, count: int) -> JointForm:
    """`projection` holds `count` instruments, the outcome, the treatment and the other endogenous columns."""
    if count > MOST_INSTRUMENTS:
        raise InputError(f"With several endogenous columns, {MOST_INSTRUMENTS} instruments is the most.")
    if design.units < count + 3:
        raise InputError(f"Too few clusters: {design.units} cannot test {count} instruments. Use fewer.")
    gram = projection.gram[:count, :count]
    bread = np.linalg.pinv(gram, hermitian=True)
    slopes = bread @ projection.gram[:count, count:]

    def scores(block: Sample) -> Floats:
        z, targets = np.hsplit(projection.residuals(block), [count])
        return ((targets - z @ slopes)[:, :, None] * (z @ bread)[:, None, :]).reshape(len(z), -1)

    parameters = projection.parameters + count
    # Two ways of clustering can leave a direction with negative variance.
    sizes, axes = np.linalg.eigh(design.score_covariance(scores) * design.correction(parameters))
    covariance = (axes * np.maximum(sizes, 0)) @ axes.T
    return JointForm(slopes.T, covariance.reshape(slopes.T.shape * 2), gram, design.dof(parameters))


def fit_endogenous(design: Design, projection: Projection, form: JointForm, others: Floats) -> EndogenousFit:
    """`others` has a row for each combination of the other endogenous columns that enters the equation.

    With y and w each less its 2SLS fit on the others, 2SLS is the ratio of their slopes on w's fitted values.
    """
    count, change = len(form.gram), np.zeros((len(others) + 2, len(form.slopes)))
    change[:2, :2], change[2:, 2:] = np.eye(2), others
    covariance = np.einsum("ca,aibj,db->cidj", change, form.covariance, change, optimize=True)
    form = JointForm(change @ form.slopes, covariance, form.gram, form.dof)

    net = np.array([form.net(column, list(range(2, len(change)))) for column in (0, 1)])
    instrument = net[1] @ form.slopes
    mix = np.zeros((len(projection.gram), 3))
    mix[:count, 0], mix[count:, 1:] = instrument / (np.linalg.norm(instrument) or 1.0), (net @ change).T
    columns = design.cached(lambda block: side_by_side(projection.residuals(block) @ mix))
    stage = second_stage(
        Scores(design, columns, 1, projection.parameters + len(others), projection.regressors)
    )
    # With few clusters, the joint covariance is too small by as much as the jackknife finds the estimate's.
    inflation = max(1.0, stage.cautious_error / max(stage.std_error, 1e-150)) ** 2
    return EndogenousFit(JointForm(form.slopes, covariance * inflation, form.gram, stage.dof), stage)
