"""From an answer in standardised units to the result that the user holds."""

import math

import numpy as np

from civlearn.deferred import Deferred
from civlearn.design.sample import Sample
from civlearn.effects.by_row import ConditionalEffects
from civlearn.effects.groups import Groups, group_effects
from civlearn.effects.scores import Scores
from civlearn.inference.checks import Overlap, measure_overlap
from civlearn.inference.confidence import critical_value, hull, scaled
from civlearn.inference.second_stage import Estimate, second_stage
from civlearn.inference.sensitivity import Sensitivity, direct_effect, omitted_variable
from civlearn.result import Call, EvidenceCurve, Parts, Result
from civlearn.strategies.answer import Answer, Fit
from civlearn.strategies.search.candidates import list_candidates


def assemble(sample: Sample, answer: Answer, adjusted: Fit, call: Call, source: str | None) -> Result:
    unit, named = sample.unit, bool(sample.z.shape[1])
    estimate, pieces, std_error = answer.estimate, answer.confidence_set, answer.std_error
    if answer.structural is not None:
        # DeepIV has no interval of its own. It gets the orthogonal one, mirrored about the estimate.
        estimate, std_error = answer.structural.average, None
        low, high = hull(*pieces)
        pieces = (hull((low, high), (2 * estimate - high, 2 * estimate - low)),)
    fit, posterior = answer.instrumented or adjusted, answer.posterior
    classical = fit.plain.classical_set() if named and not fit.plain.scores.doubly_robust else None
    return Result(
        estimate=float(estimate * unit),
        interval=scaled(hull(*pieces), unit),
        confidence_set=tuple(scaled(piece, unit) for piece in pieces),
        classical_set=None if classical is None else tuple(scaled(piece, unit) for piece in classical),
        std_error=None if std_error is None else float(std_error * unit),
        verdict=answer.verdict,
        reason=answer.reason,
        assumption=answer.assumption,
        estimand=answer.estimand,
        is_adjusted=answer.is_adjusted,
        adjusted=adjusted.average.wald(unit),
        raw=_raw(sample),
        instruments=answer.instruments,
        explanations=answer.explanations,
        evidence=None
        if posterior is None
        else EvidenceCurve(
            posterior.effects * unit, posterior.mass / posterior.cell / unit, posterior.unidentified
        ),
        checks=answer.checks,
        rows=sample.rows.count,
        clusters=None if sample.rows.cluster is None else sample.rows.units,
        treatment=sample.treatment,
        outcome=sample.outcome,
        layout=sample.covariates,
        notes=sample.notes,
        call=call,
        parts=Parts(
            candidates=Deferred(lambda: list_candidates(sample, answer.search)),
            conditional=Deferred(lambda: _conditional(sample, answer, fit)),
            groups=Deferred(lambda: _groups(sample, fit)),
            sensitivity=Deferred(lambda: _sensitivity(sample, answer, adjusted)),
            representation=answer.representation,
            overlap=Deferred(lambda: _overlap(sample, answer, adjusted)),
            structural=answer.structural,
        ),
        source=source,
    )


def _raw(sample: Sample) -> Estimate:
    w, y = (values - sample.rows.mean(values) for values in (sample.w, sample.y))
    return second_stage(Scores(w[:, None], w, y, absorbed=1), sample.rows).wald(sample.unit)


def _conditional(sample: Sample, answer: Answer, fit: Fit) -> ConditionalEffects:
    """With no instrumenting column, the variation is adjustment's, moved to the result's own average."""
    variation, stage = fit.variation.get(), fit.average
    shift = 0.0 if sample.z.shape[1] or answer.is_adjusted else answer.estimate - stage.estimate
    critical = math.sqrt(critical_value(stage.dof))
    own = critical * stage.std_error
    below, above = (
        math.sqrt(max((end - answer.estimate) ** 2 - own**2, 0.0)) for end in hull(*answer.confidence_set)
    )
    return ConditionalEffects(sample.covariates, variation, sample.unit, shift, (below, above), critical)


def _groups(sample: Sample, fit: Fit) -> dict[str, Groups]:
    columns = np.unique(sample.covariates.owner[fit.controls.features])
    return {(name := sample.covariates.columns[j]): group_effects(fit.plain, sample, name) for j in columns}


def _sensitivity(sample: Sample, answer: Answer, adjusted: Fit) -> Sensitivity:
    for_adjusted, fit = omitted_variable(adjusted.average, adjusted.controls, sample.w), answer.instrumented
    if fit is None:
        return Sensitivity(
            for_adjusted, None, None, "No column serves as an instrument, so only adjustment is examined."
        )
    named = bool(sample.z.shape[1])
    instruments = sample.z if named else sample.x[:, fit.controls.excluded]
    mix = np.linalg.lstsq(instruments.T @ instruments, instruments.T @ fit.plain.instrument, rcond=None)[0]
    source = instruments[:, 0] if instruments.shape[1] == 1 else instruments @ mix
    return Sensitivity(
        adjusted=for_adjusted,
        instrumented=omitted_variable(fit.average, fit.controls, source),
        direct_effect=direct_effect(fit.average, fit.controls),
        note=""
        if named
        else "These figures take the found instrument as given, without the search's own doubt.",
    )


def _overlap(sample: Sample, answer: Answer, adjusted: Fit) -> tuple[Overlap, ...]:
    measured = []
    if (
        answer.instrumented is not None
        and (propensity := answer.instrumented.plain.scores.propensity) is not None
    ):
        measured.append(measure_overlap(sample.instruments.label(0), sample.z[:, 0], propensity))
    if (propensity := adjusted.plain.scores.propensity) is not None:
        measured.append(measure_overlap(sample.treatment.name, sample.w, propensity))
    return tuple(measured)
