"""The second stage that learned and named instruments share: from scores to an average effect."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import fdtrc

from civlearn.arrays import Floats
from civlearn.design.design import Sample
from civlearn.design.rows import Rows
from civlearn.errors import InputError
from civlearn.inference.confidence import (
    ConfidenceSet,
    Estimate,
    anderson_rubin,
    critical_value,
    hull,
    scaled,
)
from civlearn.inference.reduced_form import ReducedForm, reduced_form

_STRONG_PER_INSTRUMENT = 25  # above this F for each one, several instruments are safely mixed into one
_JACKKNIFE_CELLS = 1_000_000  # with more clusters than fit, the jackknife changes nothing


@dataclass(frozen=True)
class Scores:
    z: Floats  # (rows, instruments)
    w: Floats
    y: Floats
    absorbed: int
    # With a two-valued treatment, one such instrument and good overlap, z is 1, and w and y are each
    # row's doubly robust estimate of the instrument's effect on them.
    doubly_robust: bool = False
    propensity: Floats | None = None  # of a single two-valued instrument


@dataclass(frozen=True)
class SecondStage:
    scores: Scores
    rows: Rows
    form: ReducedForm  # on the instruments
    instrument: Floats  # their best mix
    estimate: float
    std_error: float
    influence: Floats  # each row's pull on the estimate

    @property
    def count(self) -> int:
        return self.scores.z.shape[1]

    @property
    def dof(self) -> int:
        return self.rows.dof(self.scores.absorbed + self.count)

    @property
    def strength(self) -> float:
        """The effective first-stage F of Montiel Olea and Pflueger; for one instrument, the robust F."""
        slopes, gram = self.form.slopes[1], self.form.gram
        return float(slopes @ gram @ slopes / max(np.sum(self.form.covariance[1, :, 1] * gram), 1e-300))

    def mixed(self) -> tuple[Floats, Floats]:
        """Slopes (2,) and covariance (2, 2) on the one instrument, or on their mix scaled to variance 1."""
        weights = np.ones(1)
        if self.count > 1:
            weights = self.form.gram @ self.form.slopes[1]
            weights /= np.sqrt(weights @ self.form.slopes[1] * self.rows.count)
        return self.form.slopes @ weights, np.einsum("i,aibj,j->ab", weights, self.form.covariance, weights)

    @property
    def cautious_error(self) -> float:
        """The standard error, or with clusters the jackknife's where that is larger."""
        if self.rows.cluster is None or self.count > 1:
            return self.std_error
        variance = abs(self.form.at(self.estimate)[1][0, 0])
        return max(self.std_error, float(np.sqrt(variance) / (abs(self.form.slopes[1, 0]) + 1e-300)))

    @property
    def wald_p_value(self) -> float:
        return float(fdtrc(1, self.dof, (self.estimate / max(self.cautious_error, 1e-300)) ** 2))

    def wald(self, level: float, unit: float = 1.0) -> Estimate:
        margin = self.cautious_error * np.sqrt(critical_value(self.dof, level))
        interval = scaled((self.estimate - margin, self.estimate + margin), unit)
        return Estimate(self.estimate * unit, self.std_error * unit, interval)

    def confidence_set(self, level: float) -> ConfidenceSet:
        """Valid however weak the instruments are, and never empty."""
        if self.count == 1 or self.strength > _STRONG_PER_INSTRUMENT * self.count:
            slopes, covariance = self.mixed()
            pieces = anderson_rubin(
                slopes[:, None], covariance[:, None, :, None], critical_value(self.dof, level)
            )
            return pieces or ConfidenceSet([self.wald(level).interval])
        # Hotelling's correction allows for a covariance estimated from few clusters.
        spare = self.dof - self.count + 1
        critical = critical_value(spare, level, self.count) * self.dof / spare
        # Instruments that disagree shrink this set, even to nothing, which is no sign of precision.
        joined = self.wald(level).interval
        apart = []
        for piece in anderson_rubin(self.form.slopes, self.form.covariance, critical):
            if piece[0] <= joined[1] and piece[1] >= joined[0]:
                joined = hull(joined, piece)
            else:
                apart.append(piece)
        return ConfidenceSet([joined, *apart])

    def classical_set(self, level: float) -> ConfidenceSet:
        """Anderson and Rubin's own set, which assumes independent rows with equal noise."""
        covariance = np.einsum("ab,ij->aibj", self.form.noise, self.form.bread)
        dof = self.rows.count - self.scores.absorbed - self.count
        return anderson_rubin(self.form.slopes, covariance, critical_value(dof, level, self.count))


def second_stage(scores: Scores, rows: Rows) -> SecondStage:
    count = scores.z.shape[1]
    if rows.units < count + 3:
        raise InputError(
            f"Too few clusters: {rows.units} cannot test {count} instruments. Use fewer instruments."
        )
    table = Sample(
        **dict.fromkeys(("covariates", "instruments", "endogenous", "treatment", "outcome")),
        **dict(x=scores.z, z=scores.z, v=scores.z, w=scores.w, y=scores.y, rows=rows, numbers=scores.w),
    )
    form = reduced_form(table, lambda block: block.z)
    spare = (rows.count - count) / (rows.count - count - scores.absorbed)
    form = replace(form, covariance=form.covariance * spare, noise=form.noise * spare)
    if rows.cluster is not None and rows.units * count**2 < _JACKKNIFE_CELLS:
        form = _jackknifed(form, scores, rows)
    # A first stage of exactly zero still gives a direction, so that the verdict can be "weak".
    instrument = scores.z @ (form.slopes[1] if form.slopes[1].any() else np.ones(count))
    weighted = rows.weigh(instrument)
    moved = float(weighted @ scores.w) or 1e-12
    estimate = float(weighted @ scores.y) / moved
    influence = instrument * (scores.y - estimate * scores.w) / moved
    variance = rows.score_covariance(lambda block: influence[block]) * rows.correction(scores.absorbed + 1)
    return SecondStage(scores, rows, form, instrument, estimate, float(np.sqrt(variance)), influence)


def _jackknifed(form: ReducedForm, scores: Scores, rows: Rows) -> ReducedForm:
    """The covariance from leaving out each cluster. The usual one is too small with few clusters."""
    weighted, left = rows.weigh(scores.z), np.c_[scores.y, scores.w] - scores.z @ form.slopes.T
    grams, pulls = (
        np.stack([rows.unit_sums(values * column[:, None]) for column in weighted.T], axis=1)
        for values in (scores.z, left)
    )
    moves = np.linalg.pinv(form.gram - grams, hermitian=True) @ pulls
    correction = rows.correction(scores.absorbed + len(form.gram))
    return replace(form, covariance=np.einsum("gia,gjb->aibj", moves, moves) * correction)
