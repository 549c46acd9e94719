"""What is hidden is of limited strength: the sensitivity of the adjusted and instrumented estimates."""

import math
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from civlearn.design.design import RowFunction, Sample
from civlearn.effects.average import Fit
from civlearn.effects.balance import unadjusted
from civlearn.effects.benchmarks import STRONGEST_WITH_SOURCE, benchmarks
from civlearn.inference.confidence import ConfidenceSet, hull
from civlearn.inference.sensitivity import DirectEffect, OmittedVariable, Sensitivity
from civlearn.strategies.analysis import Analysis, Strategy
from civlearn.strategies.answer import Answer

_LEAST_ROWS = 3.0


def answer(analysis: Analysis) -> Answer | None:
    """None after randomisation, or with no covariate to measure a hidden variable against."""
    if analysis.options.assume == "randomised" or not (omitted := analysis.shared(for_adjusted)).columns:
        return None
    stage, unit = analysis.adjusted.average, analysis.design.unit

    def widest(level: float) -> ConfidenceSet:
        ranges = (replace(omitted, level=level).interval(*one) for one in omitted.strengths)
        return ConfidenceSet([hull(stage.wald(level, unit).interval, *ranges)])

    strongest = int(np.argmax([np.ptp(omitted.interval(*one)) for one in omitted.strengths]))
    name, (with_treatment, with_outcome) = omitted.columns[strongest], omitted.strengths[strongest]
    capped = " (the most allowed)" * bool(with_treatment >= STRONGEST_WITH_SOURCE)
    return Answer(
        key="bounded_confounding",
        estimate=math.nan,
        confidence_set=widest,
        assumption=f"What is hidden is no stronger than the strongest covariate, {name}.",
        evidence=f"A hidden variable as strong as {name} could explain {_percent(with_treatment)}{capped} of "
        f"what is left of the treatment, and {_percent(with_outcome)} of what is left of the outcome. "
        f"{tipping_point(omitted)}",
    )


def tipping_point(omitted: OmittedVariable) -> str:
    if not omitted.robustness_value:
        return "The interval holds zero even if nothing is hidden."
    return (
        f"To bring zero into the interval, a hidden one must explain {_percent(omitted.robustness_value)} of "
        "both (the robustness value)."
    )


def _percent(share: float) -> str:
    if share > 0.99:
        return "nearly all"
    return f"{100 * share:.{0 if share >= 0.1 else 1}f}%" if share >= 1e-3 else "under 0.1%"


def for_adjusted(analysis: Analysis) -> OmittedVariable:
    return _omitted_variable(analysis.adjusted, None, _instruments(analysis), analysis.options.level)


def sensitivity(analysis: Analysis, answer: Answer) -> Sensitivity:
    adjusted, fit, level = analysis.shared(for_adjusted), answer.fit, analysis.options.level
    if fit is None:
        note = "The answer rests on no instrument's column, so only adjustment is examined."
        return Sensitivity(adjusted, None, None, note)

    def instruments(block: Sample) -> np.ndarray:
        return block.z[:] if analysis.named else block.x[:, fit.controls.excluded]

    return Sensitivity(
        adjusted=adjusted,
        instrumented=_omitted_variable(
            fit, unadjusted(fit.plain, instruments), _instruments(analysis), level
        ),
        direct_effect=_direct_effect(fit, level),
        note=""
        if analysis.named
        else "These figures take the found instrument as given, without the search's own doubt.",
    )


def _instruments(analysis: Analysis) -> tuple[str, ...]:
    """Covariates that may be instruments. Their tie to the treatment says nothing of a confounder's."""
    return () if analysis.named else (*analysis.audit.suggested, *analysis.options.candidates)


def _omitted_variable(
    fit: Fit, source: RowFunction | None, passed_over: Collection[str], level: float
) -> OmittedVariable:
    """`source` is the instrument before adjustment; None for the adjusted estimate."""
    stage, design = fit.average, fit.average.design
    slopes, covariance = stage.mixed()
    rows = float(design.count - design.fitted(stage.scores.absorbed + 1))
    usual, contrast, test_dof = stage.usual, np.array([1.0, -stage.estimate]), None
    if fit.controls.linear and not design.clusters and design.subset(1).rows.weights is None:
        # The theory is exact for least squares with classical errors.
        covariance = usual.noise / (usual.gram[0, 0] if stage.count == 1 else design.count)
        variance = covariance[0, 0]
    else:
        # The bias depends on the residuals' spread, which is the standard error times the root of these rows.
        variance, test_dof = stage.cautious_error**2, stage.dof
        classical = contrast @ usual.noise @ contrast / usual.gram[0, 0]
        rows = max(
            rows * classical / max(abs(stage.single.form.at(stage.estimate)[1][0, 0]), 1e-300), _LEAST_ROWS
        )
    if source is None:
        slopes, covariance = np.array([stage.estimate, 1.0]), np.diag([variance, 0.0])
    units = np.array([design.outcome.scale, design.treatment.scale])
    columns, strengths = benchmarks(fit.controls, source, passed_over)
    return OmittedVariable(
        slopes * units, covariance * np.outer(units, units), rows, columns, strengths, level, test_dof
    )


def _direct_effect(fit: Fit, level: float) -> DirectEffect:
    stage, design = fit.average, fit.average.design
    slopes, covariance = stage.mixed()
    units, layout = np.array([design.outcome.scale, design.treatment.scale]), design.instruments
    per = "standard deviation of the combined instrument, given the covariates"
    if len(layout.features) == 1 and layout.continuous[0]:
        per, units = f"unit of {layout.columns[0]}", units / layout.features[0].scale
    elif len(layout.features) == 1:
        per = f"step of {layout.label(0)} from its lower value to its higher"
    elif stage.count == 1:
        units = units * np.sqrt(stage.form.gram[0, 0] / design.count)
    return DirectEffect(per, slopes * units, covariance * np.outer(units, units), stage.dof, level)


STRATEGY = Strategy(answer)
