"""Who takes the treatment at each value of a column, and what that rules in or out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from civlearn.arrays import Floats, Ints
from civlearn.design.design import Sample
from civlearn.design.rows import Rows
from civlearn.inference.least_squares import least_squares, residual, side_by_side, with_intercept
from civlearn.strategies.audit.ties import MOST_ARMS

_CROSSOVER = 0.05  # take-up without an offer, as a share of take-up overall
_LEAST_ARM = 0.03  # of the rows
_NEARLY_ALL = 0.9  # of the variance
_BINS = 50
_OUTCOME_CUTS = (0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97)
_DOUBTFUL = 2.33  # standard errors; a real instrument fails once in a hundred
_REFUTED = 3.5  # standard errors, for the worst of some 28 inequalities


@dataclass(frozen=True)
class OneSided:
    is_offer: bool  # nobody is treated at one value; otherwise everybody is
    fixed: float  # the share of the rows at that value who are exceptions
    otherwise: float  # the same share at its other values
    leaves_no_choice: bool  # there the other columns fix the treatment, as a group does after a reform


@dataclass(frozen=True, eq=False)
class TakeUp:
    sample: Sample
    own: Ints  # the column's features
    mix: Floats  # makes them one number, which rises with the treatment

    @cached_property
    def _features(self) -> Floats:
        return side_by_side(self.sample.x, self.sample.z[:])

    @cached_property
    def _column(self) -> Floats:
        return (self._features[:, self.own] * self.mix).sum(axis=1)

    @cached_property
    def _values(self) -> Ints:
        """Each row's value, numbered from the one with the least treatment."""
        return np.unique(self._column, return_inverse=True)[1]

    @property
    def has_arms(self) -> bool:
        """Whether it has as few values as an experiment has arms."""
        return bool(self._values.max() < MOST_ARMS)

    @cached_property
    def one_sided(self) -> OneSided | None:
        """If one of its values all but fixes the treatment at its lowest, or at its highest."""
        w, rows = self.sample.w, self.sample.rows
        for is_offer in (True, False) if self.has_arms else ():
            moved = 1.0 * (w != (w.min() if is_offer else w.max()))
            free = self._values != (0 if is_offer else self._values.max())
            fixed, otherwise = _means(moved, 1 * free, rows, 2).tolist()
            if _LEAST_ARM < free.mean() < 1 - _LEAST_ARM and fixed < _CROSSOVER * rows.mean(moved):
                return OneSided(is_offer, fixed, otherwise, self._is_determined(np.flatnonzero(free)))
        return None

    @property
    def flags_the_untreated(self) -> bool:
        """As the dummy of another arm of the same trial does."""
        return self.sample.all_columns.features[self.own[0]].kind == "two_valued" and self.mix[0] < 0

    @cached_property
    def restates_treatment(self) -> bool:
        """It is nearly a function of a dose, or varies in only one arm, as the amount taken does."""
        w = self.sample.w
        if not self.sample.treatment.binary:
            return _explained(self._column, _binned(w), self.sample.rows) > _NEARLY_ALL
        if self.has_arms or not np.ptp(w):
            return False
        least, most = sorted(np.var(self._column[w == arm]) for arm in (0, 1))
        return bool(least < 1e-3 * most)

    @cached_property
    def is_code(self) -> bool:
        """It numbers groups: the treatment differs between its values, but in no order."""
        w, rows = self.sample.w, self.sample.rows
        along = np.corrcoef(self._column, w)[0, 1] ** 2 if np.ptp(self._column) and np.ptp(w) else 0.0
        return not self.has_arms and along < _explained(w, _binned(self._column), rows) / 2

    @cached_property
    def is_refuted(self) -> bool:
        """Whether it fails the instrumental inequalities (Balke and Pearl, 1997; Kitagawa, 2015).

        An instrument only moves rows from untreated to treated. So for any range B of the outcome it can
        neither lower P(Y in B, W = 1) nor raise P(Y in B, W = 0). The ranges here are tails of the outcome
        less its fit on the other columns, which is as much an outcome, and is less noisy.
        """
        sample, rows = self.sample, self.sample.rows
        if not (sample.treatment.binary and self.has_arms):
            return False
        z, y, _ = self._residuals.T
        # With fixed effects, a row's residual holds its neighbours' treatments, so it is no outcome.
        outcome = y if rows.fixed_effects is None else sample.y
        below = outcome[:, None] <= np.quantile(outcome, _OUTCOME_CUTS)
        tails = np.c_[below, ~below]
        events = rows.within(np.c_[tails * sample.w[:, None], tails * (sample.w[:, None] - 1)])
        return bool((_t_values(residual(self._others, events, rows) * z[:, None], rows) < -_REFUTED).any())

    @cached_property
    def acts_without_moving(self) -> bool:
        """Whether its effect on the outcome persists among the kinds of rows whose treatment it hardly moves.

        An instrument's effect on the outcome is in proportion to its effect on the treatment. So its product
        with that effect is a second instrument, and should agree with it rather than with adjustment.
        """
        rows, (z, y, w) = self.sample.rows, self._residuals.T
        given = side_by_side(self._others, z)
        products = residual(given, rows.within(self._others[:, 1:] * z[:, None]), rows)
        left = residual(z[:, None], np.c_[y, w], rows)
        second, halves = np.zeros(rows.count), rows.folds(2, 0)
        for half in (halves == 0, halves == 1):  # fitted on its own rows, it would lean towards adjustment
            fitted_on = np.flatnonzero(~half)
            second[half] = products[half] @ least_squares(
                products[fitted_on], left[fitted_on, 1], rows.at(fitted_on)
            )
        unexplained = y - w * rows.mean(z * y) / rows.mean(z * w)
        towards_adjustment = np.sign(rows.mean(unexplained * w) * rows.mean(second * w))
        return bool(_t_values((second * unexplained)[:, None], rows)[0] * towards_adjustment > _DOUBTFUL)

    @cached_property
    def _others(self) -> Floats:
        return self.sample.rows.within(with_intercept(np.delete(self._features, self.own, axis=1)))

    @cached_property
    def _residuals(self) -> Floats:
        """The column, the outcome and the treatment, less their fit on the other columns."""
        sample = self.sample
        values = sample.rows.within(side_by_side(self._column, sample.y, sample.w))
        return residual(self._others, values, sample.rows)

    def _is_determined(self, index: Ints) -> bool:
        """Whether the other columns and the fixed effects say who of these rows is treated."""
        effects = self.sample.rows.fixed_effects
        rows = Rows(len(index), fixed_effects=effects and effects.at(index, None))
        w = self.sample.w[index]
        features = rows.within(with_intercept(self._features[index]))
        left = residual(features, rows.within(w), rows)
        spare = rows.dof(features.shape[1])
        return bool(spare < 10 or left @ left / spare < (1 - _NEARLY_ALL) * w.var())


def _t_values(scores: Floats, rows: Rows) -> Floats:
    """Each column's mean over its standard error."""
    mean = rows.mean(scores)
    variances = np.diag(rows.score_covariance(lambda block: scores[block] - mean))
    return mean * rows.count / np.sqrt(np.abs(variances) + 1e-12)


def _binned(values: Floats) -> Ints:
    """Quantile groups that keep equal values together, and a rare value apart if there are few."""
    distinct, codes = np.unique(values, return_inverse=True)
    count = min(_BINS, len(values) // 10)
    if len(distinct) <= count:
        return codes
    return np.searchsorted(np.quantile(values, np.linspace(0, 1, count + 1)[1:-1]), values)


def _means(values: Floats, groups: Ints, rows: Rows, count: int = 0) -> Floats:
    totals, sizes = (np.bincount(groups, weights, count) for weights in (rows.weigh(values), rows.weights))
    return totals / np.maximum(sizes, 1e-300)


def _explained(values: Floats, groups: Ints, rows: Rows) -> float:
    """The adjusted R-squared of the groups' means."""
    left = rows.mean((values - _means(values, groups, rows)[groups]) ** 2)
    spare = 1 - np.count_nonzero(np.bincount(groups)) / rows.count
    return float(1 - left / spare / (rows.mean((values - rows.mean(values)) ** 2) + 1e-300))
