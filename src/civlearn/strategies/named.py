"""The analyst names the instruments."""

from dataclasses import replace

import numpy as np

from civlearn.arrays import Interval
from civlearn.deferred import Deferred
from civlearn.effects.gate import column_gate
from civlearn.effects.representation import represent
from civlearn.effects.response import fit_structural, targeted
from civlearn.effects.scores import named_scores
from civlearn.inference import checks
from civlearn.inference.confidence import hull
from civlearn.inference.second_stage import second_stage
from civlearn.strategies.answer import Answer, Fit, Plan, fit_scores, instrumented_estimand

_ASSUMPTION = (
    "Given the covariates, the named instruments reach the outcome only through the treatment, "
    "and share no hidden cause with the outcome."
)
_CONTRADICTION = 1e-3  # a p-value for Hansen's J


def analyse_named(plan: Plan, adjusted: Fit) -> Answer:
    sample, controls = plan.sample, adjusted.controls
    scores = named_scores(controls)
    compliers = scores.propensity is not None and sample.treatment.binary
    fit = fit_scores(scores, controls, reweight=not compliers)
    stage, pieces = fit.average, fit.average.confidence_set()
    found = {
        "strength": checks.strength(stage),
        "overidentification": checks.overidentification(stage),
        "difference": checks.stage_difference(stage, adjusted.average),
    }
    verdict, reason = (
        "identified",
        f"The named instrument moves the treatment clearly (F = {_brief(stage.strength)}).",
    )
    disagreement = found["overidentification"].p_value
    if stage.strength < checks.WEAK_BELOW or np.isinf(hull(*pieces)).any():
        verdict = "weak"
        reason = (
            f"The instrument barely moves the treatment (F = {_brief(stage.strength)}). Rely on the interval."
        )
    elif disagreement is not None and disagreement < _CONTRADICTION:
        verdict = "weak"
        reason = "The instruments contradict each other, so the interval covers what each gives by itself."
        pieces = (hull(*pieces, *_each_alone(fit)),)

    structural = None
    if plan.method == "deepiv":
        structural = fit_structural(sample, None, plan.deepiv, plan.seed)
        if stage.strength >= checks.WEAK_BELOW:
            structural = targeted(structural, fit.plain, controls)
    gate = column_gate(np.arange(sample.x.shape[1] + sample.z.shape[1]) >= sample.x.shape[1])
    estimand = instrumented_estimand(fit)
    if compliers:
        estimand = "The compliers': those who take the treatment because of the instrument."
    return Answer(
        verdict=verdict,
        reason=reason,
        assumption=_ASSUMPTION,
        estimand=estimand if structural is None else instrumented_estimand(None),
        estimate=stage.estimate,
        confidence_set=pieces,
        std_error=stage.std_error,
        instruments=tuple(sorted(sample.instruments.columns)),
        instrumented=fit,
        checks=found,
        representation=Deferred(lambda: represent(sample, gate, None, stage.estimate)),
        structural=structural,
    )


def _each_alone(fit: Fit) -> list[Interval]:
    """The intervals of the instruments that are strong enough to give one, each given the others."""
    stage = fit.average
    apart = stage.scores.z @ stage.form.bread
    alone = (second_stage(replace(stage.scores, z=column[:, None]), stage.rows) for column in apart.T)
    return [hull(*one.confidence_set()) for one in alone if one.strength >= checks.WEAK_BELOW]


def _brief(strength: float) -> str:
    return (
        "above a million" if strength > 1e6 else f"{strength:,.0f}" if strength >= 100 else f"{strength:.1f}"
    )
