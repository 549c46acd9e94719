"""The default: search for an instrument, learn its representation, and estimate with it."""

import math

import numpy as np

from civlearn.arrays import Flags
from civlearn.deferred import Deferred
from civlearn.effects.average import Fit, adjusted_estimand, fit_scores, instrumented_estimand
from civlearn.effects.gate import column_gate, direction_gate
from civlearn.effects.representation import Representation, represent, train_networks
from civlearn.effects.response import fit_structural, targeted
from civlearn.errors import InputError
from civlearn.inference import checks
from civlearn.inference.checks import Diagnostic
from civlearn.inference.confidence import EVERYTHING, ConfidenceSet, hull
from civlearn.neural.fitted import Encoders
from civlearn.neural.settings import DEEPIV, GATED
from civlearn.nuisance.selection import structure_rows
from civlearn.progress import progress
from civlearn.strategies.analysis import Analysis, Strategy
from civlearn.strategies.answer import Answer, EvidenceCurve, with_structural
from civlearn.strategies.search.evidence import TOLERANCE, implied_error
from civlearn.strategies.search.instrumenting import excluded_scores, with_representation
from civlearn.strategies.search.reasons import ASSUMPTION, CANDIDATES_ASSUMPTION, REASONS
from civlearn.strategies.search.search import Search, search
from civlearn.strategies.search.verdict import judge


def answer(analysis: Analysis) -> Answer:
    sample, options, adjusted = analysis.design.in_memory("The search"), analysis.options, analysis.adjusted
    layout, unit = sample.covariates, sample.unit
    if not layout.features:
        raise InputError("There is no covariate to learn an instrument from, and no instrument is named.")
    head = sample.subset(structure_rows(sample.x.shape[1]))
    with progress("Searching for an instrument"):
        found = search(sample, head, analysis.controls().finder, options.candidates)
    finding = judge(found, layout.columns, sample.unit)
    columns = sorted({column for j in finding.instruments for column in found.screening.eligible[j].whole})
    excluded = np.isin(layout.owner, columns)

    estimate = adjusted.average.estimate if finding.point is None else finding.point
    posterior, fit, encoders = found.for_interval, None, None
    if finding.best is not None and columns:
        fit, encoders = _second_stage(analysis, found, excluded)
        error = math.hypot(fit.average.cautious_error, TOLERANCE * found.scale.spread)
        second = finding.instruments, fit.average.estimate, error
        estimate = finding.best.updated(*second).quantile(0.5)
        posterior = posterior.updated(*second)
    interval = (
        EVERYTHING
        if finding.verdict == "not_identified"
        else hull(posterior.interval(), (estimate, estimate), *finding.rivals)
    )

    def representation() -> Representation:
        gate = (
            column_gate(excluded) if columns else direction_gate(head, analysis.controls().finder, estimate)
        )
        trained = encoders
        if trained is None and options.method.networks:
            (trained,) = train_networks(sample, gate, options.network or GATED, options.seed)
        return represent(sample, gate, trained, estimate)

    learned = Deferred(representation)
    structural = None
    if options.method.second_stage == "deepiv" and finding.point is not None:
        structural = fit_structural(sample, learned.get(), options.deepiv or DEEPIV, options.seed)
        structural = (
            structural.tilted(estimate - structural.average, sample)
            if fit is None
            else targeted(structural, fit.plain, fit.controls)
        )
    std_error = (interval[1] - interval[0]) / 3.92 if finding.verdict == "identified" else None
    chances = np.minimum(found.for_point.valid.sum(axis=1), 1.0)
    headline = Answer(
        key="unconfounded" if finding.point is None else "candidates" if options.candidates else "instrument",
        estimate=estimate * unit,
        confidence_set=lambda _level: ConfidenceSet([interval]).scaled(unit),
        assumption=CANDIDATES_ASSUMPTION if options.candidates else ASSUMPTION,
        evidence=REASONS[finding.cause],
        std_error=None if std_error is None else std_error * unit,
        verdict=finding.verdict,
        estimand=adjusted_estimand(adjusted) if finding.point is None else instrumented_estimand(fit),
        is_adjusted=finding.point is None,
        instruments=tuple(sorted(layout.columns[column] for column in columns)),
        instrument_source="none found"
        if finding.verdict == "not_identified"
        else f"{finding.explanations[0].sources} (found)",
        fit=fit,
        checks=_checks(found if finding.best is not None else None, fit, adjusted),
        representation=learned.get,
        explanations=finding.explanations,
        curve=EvidenceCurve(
            posterior.effects * unit, posterior.mass / posterior.cell / unit, posterior.unidentified
        ),
        validity={
            layout.columns[j]: float(chance)
            for witness, chance in zip(found.screening.eligible, chances, strict=True)
            for j in witness.whole
        },
    )
    return with_structural(headline, structural, unit)


def _second_stage(analysis: Analysis, found: Search, excluded: Flags) -> tuple[Fit, Encoders | None]:
    controls, options, sample = (
        analysis.controls(excluded),
        analysis.options,
        analysis.design.in_memory("The search"),
    )
    scores, encoders = excluded_scores(controls, found.structure.first_stage), None
    if options.method.networks:
        gate, halves = column_gate(excluded), sample.rows.folds(2, options.seed)
        members = train_networks(sample, gate, options.network or GATED, options.seed, halves)
        scores, encoders = with_representation(scores, controls, gate, members, halves), members[0]
    return fit_scores(scores, controls, reweight=True), encoders


def _checks(found: Search | None, fit: Fit | None, adjusted: Fit) -> dict[str, Diagnostic]:
    chosen = Diagnostic("The search picks what agrees, so a test of agreement would prove nothing.")
    if fit is not None:
        strength, difference = (
            checks.strength(fit.average),
            checks.stage_difference(fit.average, adjusted.average),
        )
    elif found is not None and found.bend is not None:
        bend = found.bend.witness
        strength = Diagnostic("First-stage F of the bend in the chance of treatment.", bend.strength)
        difference = checks.difference(
            bend.effect - adjusted.average.estimate, implied_error(bend, found.scale)
        )
    else:
        strength = difference = Diagnostic("No column serves as an instrument.")
    return {"strength": strength, "overidentification": chosen, "difference": difference}


STRATEGY = Strategy(answer, lambda _analysis: True, listed=False)
