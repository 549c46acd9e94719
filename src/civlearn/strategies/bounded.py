"""What is hidden is of limited strength: the sensitivity of the adjusted and instrumented estimates."""

import numpy as np

from civlearn.arrays import Floats
from civlearn.inference.confidence import critical_value
from civlearn.inference.least_squares import partial, solve, with_intercept
from civlearn.inference.second_stage import SecondStage
from civlearn.inference.sensitivity import DirectEffect, OmittedVariable, Sensitivity
from civlearn.nuisance.controls import Controls
from civlearn.strategies.analysis import Analysis
from civlearn.strategies.answer import Answer

_BENCHMARKS = 8


def sensitivity(analysis: Analysis, answer: Answer) -> Sensitivity:
    sample, adjusted, level = (
        analysis.design.in_memory("Sensitivity"),
        analysis.adjusted,
        analysis.options.level,
    )
    for_adjusted, fit = omitted_variable(adjusted.average, adjusted.controls, sample.w, level), answer.fit
    if fit is None:
        return Sensitivity(
            for_adjusted, None, None, "No column serves as an instrument, so only adjustment is examined."
        )
    instruments = sample.z if analysis.named else sample.x[:, fit.controls.excluded]
    mix = np.linalg.lstsq(
        instruments.T @ instruments, instruments.T @ sample.values(fit.plain.instrument), rcond=None
    )[0]
    source = instruments[:, 0] if instruments.shape[1] == 1 else instruments @ mix
    return Sensitivity(
        adjusted=for_adjusted,
        instrumented=omitted_variable(fit.average, fit.controls, source, level),
        direct_effect=direct_effect(fit.average, fit.controls, level),
        note=""
        if analysis.named
        else "These figures take the found instrument as given, without the search's own doubt.",
    )


def omitted_variable(stage: SecondStage, controls: Controls, source: Floats, level: float) -> OmittedVariable:
    """`source` is the instrument before adjustment, or the treatment itself for the adjusted estimate."""
    sample, rows = controls.design.in_memory("Sensitivity"), stage.design.in_memory("Sensitivity").rows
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
        covariance = covariance * critical_value(stage.dof, level) / critical_value(dof, level)
    units = np.array([sample.outcome.scale, sample.treatment.scale])
    columns, strengths = _benchmarks(controls, source, is_adjustment)
    return OmittedVariable(
        slopes * units, covariance * np.outer(units, units), dof, columns, strengths, level
    )


def direct_effect(stage: SecondStage, controls: Controls, level: float) -> DirectEffect:
    sample = controls.design.in_memory("Sensitivity")
    slopes, covariance = stage.mixed()
    units = np.array([sample.outcome.scale, sample.treatment.scale])
    per = "standard deviation of the combined instrument, given the covariates"
    if sample.z.shape[1] == 1 and sample.instruments.continuous[0]:
        per, units = f"unit of {sample.instruments.columns[0]}", units / sample.instruments.features[0].scale
    elif sample.z.shape[1] == 1:
        per = f"step of {sample.instruments.label(0)} from its lower value to its higher"
    elif stage.count == 1:
        units = units * np.sqrt(stage.form.gram[0, 0] / stage.design.count)
    return DirectEffect(per, slopes * units, covariance * np.outer(units, units), stage.dof, level)


def _benchmarks(controls: Controls, source: Floats, is_adjustment: bool) -> tuple[tuple[str, ...], Floats]:
    sample, width = controls.design.in_memory("Sensitivity"), len(controls.features)
    gram = sample.rows.gram(
        lambda b: with_intercept(controls.x(sample.at(b)), source[b], sample.y[b], sample.w[b])
    )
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
