"""Strength, over-identification, overlap, and whether adjustment differs from the instrumented estimate."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, fdtrc

from civlearn.arrays import Floats, Ints
from civlearn.effects.average import SecondStage
from civlearn.stats.linear import solve

WEAK_BELOW = 10.0
_EXTREME = 0.02


@dataclass(frozen=True)
class Diagnostic:
    """`statistic` is None when the check does not apply, and `note` then says why."""

    note: str
    statistic: float | None = None
    p_value: float | None = None


@dataclass(frozen=True)
class Overlap:
    """Counts of the fitted propensity in 25 equal bins from 0 to 1, for rows coded 0 and rows coded 1."""

    column: str
    counts: Ints  # (2, 25)
    extreme_share: float


def strength(stage: SecondStage) -> Diagnostic:
    form = stage.form
    value = min(stage.strength, 1e12)
    classical = min(
        form.slopes[1] @ form.gram @ form.slopes[1] / max(form.noise[1, 1], 1e-300) / stage.count, 1e12
    )
    note = (
        f"First-stage F under the fit's own covariance ({classical:.4g} if noise is equal and independent)."
    )
    if value < WEAK_BELOW:
        note += f" Below {WEAK_BELOW:g}, the estimate can be far off; rely on the interval."
    return Diagnostic(note, value)


def overidentification(stage: SecondStage) -> Diagnostic:
    """Hansen's J, from two-step GMM."""
    if stage.count == 1:
        return Diagnostic("One instrument has no other to disagree with.")
    if stage.rows.units < 3 * stage.count:
        return Diagnostic("There are too few clusters to compare this many instruments.")
    form = stage.form
    outcome, treatment = solve(form.at(stage.estimate)[1], form.slopes.T).T
    effect = (outcome @ form.slopes[1]) / (treatment @ form.slopes[1] + 1e-300)
    statistic = max(float((outcome - effect * treatment) @ form.at(effect)[0]), 0.0)
    p_value = float(fdtrc(stage.count - 1, stage.dof, statistic / (stage.count - 1)))
    note = "Hansen's J. If p is small, an instrument is invalid, or each moves different people."
    return Diagnostic(note, statistic, p_value)


def difference(gap: float, error: float) -> Diagnostic:
    statistic = gap / max(error, 1e-300)
    note = (
        "The instrumented minus the adjusted estimate, in standard errors. A gap suggests hidden confounding."
    )
    return Diagnostic(note, statistic, float(chdtrc(1, statistic**2)))


def stage_difference(instrumented: SecondStage, adjusted: SecondStage) -> Diagnostic:
    """The two estimates come from the same rows, so the error of their gap allows for that."""
    variance = instrumented.rows.score_covariance(
        lambda block: instrumented.influence[block] - adjusted.influence[block]
    )
    if variance < 1e-12 * instrumented.std_error**2:
        return Diagnostic("The instrument fixes the treatment, so the two estimates are the same.")
    return difference(instrumented.estimate - adjusted.estimate, float(np.sqrt(variance)))


def extreme_share(propensity: Floats) -> float:
    return float(np.mean(np.abs(propensity - 0.5) > 0.5 - _EXTREME))


def measure_overlap(column: str, coded: Floats, propensity: Floats) -> Overlap:
    bins = np.minimum((propensity * 25).astype(int), 24) + 25 * (coded > 0)
    return Overlap(column, np.bincount(bins, minlength=50).reshape(2, 25), extreme_share(propensity))


def overlap(measured: tuple[Overlap, ...]) -> Diagnostic:
    if not measured:
        return Diagnostic(
            "Neither the treatment nor a single instrument is two-valued, so there is no propensity."
        )
    note = f"The share of rows whose propensity for {measured[0].column!r} is within {_EXTREME} of 0 or 1."
    return Diagnostic(note, measured[0].extreme_share)
