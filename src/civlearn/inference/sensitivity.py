"""How badly an assumption would have to fail to overturn the result.

Omitted variables follow Cinelli and Hazlett (2020, and 2025 for instruments). Direct effects of the
instrument follow Conley, Hansen and Rossi (2012). To overturn a result is to bring zero into its interval.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from civlearn.arrays import Floats, Interval
from civlearn.errors import InputError
from civlearn.inference.confidence import critical_value, hull, single_instrument_interval
from civlearn.inference.least_squares import partial, solve, with_intercept
from civlearn.inference.second_stage import SecondStage
from civlearn.nuisance.controls import Controls

_BENCHMARKS = 8


@dataclass(frozen=True)
class OmittedVariable:
    """Strengths are partial R-squared values: with the instrument (or treatment), and with the outcome."""

    slopes: Floats  # of the outcome and the treatment on the instrument
    covariance: Floats
    dof: float
    columns: tuple[str, ...]
    strengths: Floats  # (columns, 2): bounds on an omitted variable as strong as each observed one

    @property
    def robustness_value(self) -> float:
        """The least strength, with both, at which an omitted variable could bring zero into the interval."""
        with np.errstate(divide="ignore"):
            partial_f = float(np.min(np.abs(self.slopes) / np.sqrt(np.diag(self.covariance) * self.dof)))
        needed = np.sqrt(critical_value(self.dof - 1) / (self.dof - 1))
        if partial_f <= needed:
            return 0.0
        if partial_f > 1 / needed:
            return float((partial_f**2 - needed**2) / (1 + partial_f**2))
        gap = partial_f - needed
        return float((np.sqrt(gap**4 + 4 * gap**2) - gap**2) / 2)

    def interval(self, with_instrument: float, with_outcome: float) -> Interval:
        """The 95% interval that allows for an omitted variable up to this strong."""
        if not (0 <= with_instrument < 1 and 0 <= with_outcome <= 1):
            raise InputError("A partial R-squared must be at least 0 and below 1.")
        plain = np.sqrt(critical_value(self.dof - 1) * self.dof / (self.dof - 1))
        # A stronger tie to the outcome also shrinks the standard error, so the worst case may lie inside.
        worst = min(with_outcome, with_instrument * self.dof / (plain**2 + with_instrument * self.dof))
        widened = np.sqrt(1 - worst) * plain + np.sqrt(self.dof * worst * with_instrument)
        return single_instrument_interval(self.slopes, self.covariance, widened**2 / (1 - with_instrument))

    @property
    def benchmarks(self) -> pd.DataFrame:
        """The interval if an omitted variable were as strong as each of the strongest observed columns."""
        return pd.DataFrame(
            [(*strength, *self.interval(*strength)) for strength in self.strengths],
            index=pd.Index(self.columns, name="column"),
            columns=["r2_instrument", "r2_outcome", "low", "high"],
        )


@dataclass(frozen=True)
class DirectEffect:
    """A direct effect is in the outcome's units, per `per`."""

    per: str
    slopes: Floats
    covariance: Floats
    dof: float

    @property
    def to_explain_away(self) -> float:
        """The direct effect at which the estimate is zero."""
        return float(self.slopes[0])

    @property
    def to_overturn(self) -> float:
        """The smallest direct effect that brings zero into the interval."""
        margin = np.sqrt(critical_value(self.dof) * self.covariance[0, 0])
        return float(np.sign(self.slopes[0]) * max(abs(self.slopes[0]) - margin, 0.0))

    def interval(self, low: float, high: float | None = None) -> Interval:
        """The 95% interval if the direct effect is `low`, or anywhere from `low` to `high`."""
        ends = (self.slopes - [direct, 0.0] for direct in (low, low if high is None else high))
        return hull(
            *(single_instrument_interval(end, self.covariance, critical_value(self.dof)) for end in ends)
        )


@dataclass(frozen=True)
class Sensitivity:
    adjusted: OmittedVariable
    instrumented: OmittedVariable | None
    direct_effect: DirectEffect | None
    note: str


def omitted_variable(stage: SecondStage, controls: Controls, source: Floats) -> OmittedVariable:
    """`source` is the instrument before adjustment, or the treatment itself for the adjusted estimate."""
    sample, rows = controls.sample, stage.rows
    slopes, covariance = stage.mixed()
    dof = rows.count - len(controls.features) - 2
    variance = stage.cautious_error**2
    if controls.linear and rows.cluster is None and rows.weights is None:
        # The theory is exact for least squares with classical errors.
        covariance = stage.form.noise / (stage.form.gram[0, 0] if stage.count == 1 else rows.count)
        variance = covariance[0, 0]
    is_adjustment = source is sample.w
    if is_adjustment:
        slopes, covariance = np.array([stage.estimate, 1.0]), np.diag([variance, 0.0])
    if rows.cluster is not None:
        # The bias grows with the rows, but the critical value must be that of the clusters.
        covariance = covariance * critical_value(stage.dof) / critical_value(dof)
    units = np.array([sample.outcome.scale, sample.treatment.scale])
    columns, strengths = _benchmarks(controls, source, is_adjustment)
    return OmittedVariable(slopes * units, covariance * np.outer(units, units), dof, columns, strengths)


def direct_effect(stage: SecondStage, controls: Controls) -> DirectEffect:
    sample = controls.sample
    slopes, covariance = stage.mixed()
    units = np.array([sample.outcome.scale, sample.treatment.scale])
    per = "standard deviation of the combined instrument, given the covariates"
    if sample.z.shape[1] == 1 and sample.instruments.continuous[0]:
        per, units = f"unit of {sample.instruments.columns[0]}", units / sample.instruments.features[0].scale
    elif sample.z.shape[1] == 1:
        per = f"step of {sample.instruments.label(0)} from its lower value to its higher"
    elif stage.count == 1:
        units = units * np.sqrt(stage.form.gram[0, 0] / stage.rows.count)
    return DirectEffect(per, slopes * units, covariance * np.outer(units, units), stage.dof)


def _benchmarks(controls: Controls, source: Floats, is_adjustment: bool) -> tuple[tuple[str, ...], Floats]:
    sample, width = controls.sample, len(controls.features)
    gram = sample.rows.gram(lambda b: with_intercept(controls.x(b), source[b], sample.y[b], sample.w[b]))
    gram = partial(gram, np.array([0]))[1:, 1:]
    # For an instrument, the outcome is whichever Y - effect * W the column explains best.
    kept = width + (2 if is_adjustment else 3)
    on_source, on_all = (solve(gram[:size, :size], np.eye(size)) for size in (width + 1, kept))
    owner = sample.covariates.owner[controls.features]
    names, strengths = [], []
    for column in np.unique(owner):
        own = np.flatnonzero(owner == column)
        with_source = _partial_r2(on_source, own, np.array([width]))
        with_outcome = _partial_r2(on_all, own, np.arange(width + 1, kept))
        overlap = min(with_source**2 / (1 - with_source) ** 2, 0.999)
        stretch = (1 + np.sqrt(overlap)) ** 2 / (1 - overlap)
        names.append(sample.covariates.columns[column])
        strengths.append([with_source / (1 - with_source), stretch * with_outcome / (1 - with_outcome)])
    bounds = np.clip(np.reshape(strengths, (-1, 2)), 0, 0.999)
    order = np.argsort(-bounds.prod(axis=1), kind="stable")[:_BENCHMARKS]
    return tuple(names[j] for j in order), bounds[order]


def _partial_r2(precision: Floats, first: np.ndarray, second: np.ndarray) -> float:
    """The largest squared canonical correlation between two groups, given everything else."""
    between = precision[np.ix_(first, second)]
    shared = solve(
        precision[np.ix_(second, second)], between.T @ solve(precision[np.ix_(first, first)], between)
    )
    return float(np.clip(np.linalg.eigvals(shared).real.max(), 0, 0.999))
