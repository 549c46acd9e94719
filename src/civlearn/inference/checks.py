"""Strength, over-identification, overlap, and whether adjustment differs from the instrumented estimate."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import fdtrc

from civlearn import phrases
from civlearn.arrays import Floats, Ints
from civlearn.inference.least_squares import solve
from civlearn.inference.second_stage import SecondStage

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
    counts: Ints = field(repr=False)  # (2, 25)
    extreme_share: float


def strength(stage: SecondStage) -> Diagnostic:
    form = stage.form
    value = min(stage.strength, 1e12)
    classical = min(
        form.slopes[1] @ form.gram @ form.slopes[1] / max(form.noise[1, 1], 1e-300) / stage.count, 1e12
    )
    plain = phrases.f_statistic(classical)
    note = f"First-stage F under the fit's own covariance ({plain} if noise is equal and independent)."
    if value < WEAK_BELOW:
        note += f" Below {WEAK_BELOW:g}, the estimate can be far off; rely on the interval."
    return Diagnostic(note, value)


def overidentification(stage: SecondStage) -> Diagnostic:
    """Hansen's J, continuously updated: unlike the two-step J, weak instruments do not inflate it."""
    if stage.count == 1:
        return Diagnostic("One instrument has no other to disagree with.")
    if stage.design.units < 3 * stage.count or stage.joint.rests_on_one_cluster:
        return Diagnostic("There are too few clusters to compare this many instruments.")
    statistic, tested = _least_imbalance(stage), stage.count - 1
    # Hotelling's correction allows for a covariance estimated from few clusters.
    dof = stage.design.dof(stage.scores.absorbed + stage.count)
    spare = dof - tested + 1
    p_value = float(fdtrc(tested, spare, statistic / tested * spare / dof))
    note = "Hansen's J. If p is small, an instrument is invalid, or each moves different people."
    return Diagnostic(note, statistic, p_value)


def _least_imbalance(stage: SecondStage) -> float:
    """The smallest Anderson-Rubin statistic over all effects, on ever finer grids."""

    def imbalance(angle: float) -> float:
        slopes, covariance = stage.invertible_form.at(stage.estimate + stage.std_error * np.tan(angle))
        return float(slopes @ solve(covariance, slopes))

    best = 0.0
    for reach in np.pi / 2 / 8 ** np.arange(4):
        best = min(best + reach * np.linspace(-1, 1, 17), key=imbalance)
    return max(imbalance(best), 0.0)


def difference(gap: float, error: float, dof: float = 1e9) -> Diagnostic:
    statistic = gap / max(error, 1e-300)
    note = (
        "The instrumented minus the adjusted estimate, in standard errors. A gap suggests hidden confounding."
    )
    return Diagnostic(note, statistic, float(fdtrc(1, dof, statistic**2)))


def stage_difference(instrumented: SecondStage, adjusted: SecondStage) -> Diagnostic:
    """The two estimates come from the same rows, so the error of their gap allows for that."""
    variance = instrumented.design.score_covariance(
        lambda block: instrumented.influence(block) - adjusted.influence(block)
    )
    if variance < 1e-12 * instrumented.std_error**2:
        return Diagnostic("The instrument fixes the treatment, so the two estimates are the same.")
    variance *= instrumented.design.correction(instrumented.scores.absorbed + 1)
    return difference(instrumented.estimate - adjusted.estimate, float(np.sqrt(variance)), instrumented.dof)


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
