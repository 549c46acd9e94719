"""The analyst names the instruments."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from civlearn import phrases
from civlearn.effects.average import (
    Fit,
    coefficient_section,
    complier_estimand,
    fit_scores,
    instrumented_estimand,
)
from civlearn.effects.balance import instrument_sections
from civlearn.effects.response import fit_structural, targeted
from civlearn.effects.scores import named_scores
from civlearn.inference import checks
from civlearn.inference.confidence import (
    ConfidenceSet,
    Estimate,
    critical_value,
    hull,
    single_instrument_interval,
)
from civlearn.inference.second_stage import SecondStage
from civlearn.neural.settings import DEEPIV
from civlearn.nuisance.controls import Controls
from civlearn.strategies.analysis import Analysis, Strategy
from civlearn.strategies.answer import Answer, with_structural

ASSUMPTION = (
    "Given the covariates, the named instruments reach the outcome only through the treatment, "
    "and share no hidden cause with the outcome."
)
_CONTRADICTION = 1e-3  # a p-value for Hansen's J
_MOST_LEAKED = 0.1  # standard errors


def applies(analysis: Analysis) -> bool:
    return analysis.named and not analysis.design.endogenous.features


def answer(analysis: Analysis) -> Answer | None:
    if not applies(analysis):
        return None
    options = analysis.options
    found = instrumented(analysis, analysis.controls(), options.method.second_stage)
    fit, own = found.fit, found.sections
    assert fit is not None
    found = replace(found, sections=lambda: (*instrument_sections(fit), *own()))
    if options.method.second_stage != "deepiv":
        return found
    sample = analysis.design.in_memory("DeepIV")
    structural = fit_structural(sample, None, options.deepiv or DEEPIV, options.seed)
    if fit.average.strength >= checks.WEAK_BELOW:
        structural = targeted(structural, fit.plain, fit.controls)
    return with_structural(replace(found, estimand=instrumented_estimand(None)), structural, sample.unit)


def instrumented(analysis: Analysis, controls: Controls, kind: str) -> Answer:
    """The named instruments' answer under these controls and this second stage."""
    design, level = analysis.design, analysis.options.level
    scores = named_scores(controls)
    compliers = scores.propensity is not None and design.treatment.binary
    fit = fit_scores(scores, controls, reweight=not compliers, kind=kind)
    if kind == "ujive" and not design.clusters:
        fit = _on_raw_columns(fit)
    stage, names = fit.average, tuple(sorted(design.instruments.columns))
    agreement = checks.overidentification(fit.plain)
    verdict, reason, pieces = _judge(fit, names, agreement, level)
    first_stage, reduced_form = _stages(fit.plain, level)
    return Answer(
        key="named",
        estimate=stage.estimate * design.unit,
        confidence_set=lambda level: pieces(level).scaled(design.unit),
        assumption=ASSUMPTION,
        evidence=reason,
        std_error=stage.std_error * design.unit,
        p_value=_p_value(pieces) if verdict == "contradictory" else stage.p_value(),
        verdict=verdict,
        estimand=complier_estimand(fit) if compliers else instrumented_estimand(fit),
        instruments=names,
        instrument_source=f"{phrases.names(names)} (named)",
        first_stage=first_stage,
        reduced_form=reduced_form,
        classical_set=None if scores.doubly_robust else fit.plain.classical_set(level).scaled(design.unit),
        fit=fit,
        sections=lambda: (coefficient_section(fit, kind.upper(), level),) if controls.linear else (),
        checks={"strength": checks.strength(fit.plain), "overidentification": agreement},
    )


def _on_raw_columns(fit: Fit) -> Fit:
    """UJIVE's instrument is applied to the columns themselves, as Kolesar defines it.

    It is not quite free of the controls, so large effects of theirs leak in. The residuals are then kept.
    """
    stage = fit.plain
    on_outcome, on_treatment = stage.design.mean(lambda b: np.c_[b.y, b.w] * stage.instrument(b)[:, None])
    if abs(on_outcome / on_treatment - stage.estimate) > _MOST_LEAKED * stage.std_error:
        return fit
    stage = replace(stage, estimate=float(on_outcome / on_treatment))
    return replace(fit, plain=stage, average=stage)


def _judge(
    fit: Fit, names: tuple[str, ...], agreement: checks.Diagnostic, level: float
) -> tuple[str, str, Callable[[float], ConfidenceSet]]:
    stage, strength, listed = fit.average, fit.plain.strength, phrases.names(names)
    moves = f"{'move' if len(names) > 1 else 'moves'} the treatment"
    figures = f"F = {phrases.f_statistic(strength)}"
    if strength < checks.WEAK_BELOW and stage.kind != "2sls" and stage.count > 1:
        # An estimator that leaves each row out needs the instruments to be strong only together.
        strength = fit.plain.pooled_strength
        figures += f" each, and {phrases.f_statistic(strength)} as one"
    if strength < checks.WEAK_BELOW:
        return "weak", f"{listed} barely {moves} ({figures}). Rely on the interval.", stage.confidence_set
    if agreement.p_value is not None and agreement.p_value < _CONTRADICTION:
        reason = (
            f"The instruments ({listed}) give different effects: one is invalid, or each moves "
            "different people. The interval covers what each strong one gives. If most are valid, name them "
            "as candidates= (--candidates)."
        )
        return "contradictory", reason, lambda level: _covering_each(stage, level)
    if not stage.confidence_set(level).is_bounded:
        return (
            "weak",
            f"{listed} {moves} ({figures}), but too few rows or clusters show it.",
            stage.confidence_set,
        )
    return "identified", f"{listed} {moves} clearly ({figures}).", stage.confidence_set


def _covering_each(stage: SecondStage, level: float) -> ConfidenceSet:
    """Around the joint set, and that of each instrument that is strong given the others."""
    form, critical = stage.invertible_form, critical_value(stage.dof, level)
    alone = [
        single_instrument_interval(form.slopes[:, j], form.covariance[:, j, :, j], critical)
        for j in range(stage.count)
        if form.slopes[1, j] ** 2 >= checks.WEAK_BELOW * form.covariance[1, j, 1, j]
    ]
    return ConfidenceSet([hull(*stage.confidence_set(level), stage.wald(level).interval, *alone)])


def _p_value(pieces: Callable[[float], ConfidenceSet]) -> float:
    """One less the lowest level whose set holds zero, by halving its logarithm."""
    low, high = -35.0, 0.0
    for _ in range(20):
        middle = (low + high) / 2
        low, high = (middle, high) if 0.0 in pieces(1 - np.exp(middle)) else (low, middle)
    return float(np.exp(high))


def _stages(stage: SecondStage, level: float) -> tuple[Estimate | None, Estimate | None]:
    """A single instrument's effects on the treatment and the outcome, per unit of it or between its arms."""
    design = stage.design
    if stage.count > 1 or stage.kind == "ujive":
        return None, None
    per = design.instruments.features[0].scale if design.instruments.continuous[0] else 1.0
    units = np.array([design.outcome.scale, design.treatment.scale]) / per
    slopes = stage.usual.slopes[:, 0] * units
    usual, cautious = (
        np.sqrt(np.abs(np.diag(f.covariance[:, 0, :, 0]))) * units for f in (stage.usual, stage.form)
    )
    margins = cautious * np.sqrt(critical_value(stage.dof, level))
    on_outcome, on_treatment = (
        Estimate(slope, error, (slope - margin, slope + margin))
        for slope, error, margin in np.c_[slopes, usual, margins].tolist()
    )
    return on_treatment, on_outcome


STRATEGY = Strategy(answer, applies)
