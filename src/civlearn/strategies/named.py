"""The analyst names the instruments."""

from dataclasses import replace

import numpy as np

from civlearn import phrases
from civlearn.arrays import Interval
from civlearn.effects.average import Fit, fit_scores, instrumented_estimand
from civlearn.effects.response import fit_structural, targeted
from civlearn.effects.scores import named_scores
from civlearn.inference import checks
from civlearn.inference.confidence import ConfidenceSet, hull
from civlearn.inference.second_stage import second_stage
from civlearn.neural.settings import DEEPIV
from civlearn.strategies.analysis import Analysis, Strategy
from civlearn.strategies.answer import Answer, with_structural

_ASSUMPTION = (
    "Given the covariates, the named instruments reach the outcome only through the treatment, "
    "and share no hidden cause with the outcome."
)
_CONTRADICTION = 1e-3  # a p-value for Hansen's J


def answer(analysis: Analysis) -> Answer | None:
    if not analysis.named:
        return None
    sample, adjusted, options = analysis.design.in_memory(""), analysis.adjusted, analysis.options
    controls = analysis.controls()
    scores = named_scores(controls)
    compliers = scores.propensity is not None and sample.treatment.binary
    fit = fit_scores(scores, controls, reweight=not compliers)
    stage, pieces = fit.average, fit.average.confidence_set(0.95)
    found = {
        "strength": checks.strength(stage),
        "overidentification": checks.overidentification(stage),
        "difference": checks.stage_difference(stage, adjusted.average),
    }
    verdict, reason = (
        "identified",
        f"The named instrument moves the treatment clearly (F = {phrases.f_statistic(stage.strength)}).",
    )
    disagreement = found["overidentification"].p_value
    if stage.strength < checks.WEAK_BELOW or np.isinf(hull(*pieces)).any():
        verdict = "weak"
        reason = f"The instrument barely moves the treatment (F = {phrases.f_statistic(stage.strength)}). Rely on the interval."
    elif disagreement is not None and disagreement < _CONTRADICTION:
        verdict = "weak"
        reason = "The instruments contradict each other, so the interval covers what each gives by itself."
        pieces = (hull(*pieces, *_each_alone(fit)),)

    structural = None
    if options.method.second_stage == "deepiv":
        structural = fit_structural(sample, None, options.deepiv or DEEPIV, options.seed)
        if stage.strength >= checks.WEAK_BELOW:
            structural = targeted(structural, fit.plain, controls)
    estimand = instrumented_estimand(fit)
    if compliers:
        estimand = "The compliers': those who take the treatment because of the instrument."
    return with_structural(
        Answer(
            verdict=verdict,
            key="named",
            evidence=reason,
            assumption=_ASSUMPTION,
            estimand=estimand if structural is None else instrumented_estimand(None),
            estimate=stage.estimate * sample.unit,
            confidence_set=lambda level: ConfidenceSet(pieces).scaled(sample.unit),
            classical_set=None
            if scores.doubly_robust
            else fit.plain.classical_set(options.level).scaled(sample.unit),
            std_error=stage.std_error * sample.unit,
            instrument_source=f"{phrases.names(sorted(sample.instruments.columns))} (named)",
            instruments=tuple(sorted(sample.instruments.columns)),
            fit=fit,
            checks=found,
        ),
        structural,
        sample.unit,
    )


def _each_alone(fit: Fit) -> list[Interval]:
    """The intervals of the instruments that are strong enough to give one, each given the others."""
    stage = fit.average
    apart = stage.scores.z @ stage.form.bread
    alone = (second_stage(replace(stage.scores, z=column[:, None]), stage.rows) for column in apart.T)
    return [hull(*one.confidence_set(0.95)) for one in alone if one.strength >= checks.WEAK_BELOW]


STRATEGY = Strategy(answer, lambda analysis: analysis.named)
