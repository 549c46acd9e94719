"""The default: search for an instrument, learn its representation, and estimate with it."""

import math

import numpy as np

from civlearn.arrays import Flags
from civlearn.deferred import Deferred
from civlearn.effects.gate import column_gate, direction_gate
from civlearn.effects.representation import Representation, represent, train_networks
from civlearn.effects.response import fit_structural, targeted
from civlearn.inference import checks
from civlearn.inference.checks import Diagnostic
from civlearn.inference.confidence import EVERYTHING, hull
from civlearn.neural.fitted import Encoders
from civlearn.nuisance.selection import structure_rows
from civlearn.progress import progress
from civlearn.strategies.answer import Answer, Fit, Plan, adjusted_estimand, fit_scores, instrumented_estimand
from civlearn.strategies.search.evidence import TOLERANCE, implied_error
from civlearn.strategies.search.instrumenting import excluded_scores, with_representation
from civlearn.strategies.search.reasons import ASSUMPTION, CANDIDATES_ASSUMPTION, REASONS
from civlearn.strategies.search.search import Search, search
from civlearn.strategies.search.verdict import judge

_NETWORK_METHODS = ("auto", "deepiv")


def analyse_learned(plan: Plan, adjusted: Fit) -> Answer:
    sample, layout = plan.sample, plan.sample.covariates
    head = sample.subset(structure_rows(sample.x.shape[1]))
    with progress("Searching for an instrument"):
        found = search(sample, head, adjusted.controls.finder, plan.candidates)
    finding = judge(found, layout.columns, sample.unit)
    columns = sorted({column for j in finding.instruments for column in found.hearing.heard[j].whole})
    excluded = np.isin(layout.owner, columns)

    estimate = adjusted.average.estimate if finding.point is None else finding.point
    posterior, fit, encoders = found.for_interval, None, None
    if finding.best is not None and columns:
        fit, encoders = _second_stage(plan, found, excluded)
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
        gate = column_gate(excluded) if columns else direction_gate(head, adjusted.controls.finder, estimate)
        trained = encoders
        if trained is None and plan.method in _NETWORK_METHODS:
            (trained,) = train_networks(sample, gate, plan.network, plan.seed)
        return represent(sample, gate, trained, estimate)

    learned = Deferred(representation)
    structural = None
    if plan.method == "deepiv" and finding.point is not None:
        structural = fit_structural(sample, learned.get(), plan.deepiv, plan.seed)
        structural = (
            structural.tilted(estimate - structural.average, sample)
            if fit is None
            else targeted(structural, fit.plain, fit.controls)
        )
    std_error = (interval[1] - interval[0]) / 3.92 if finding.verdict == "identified" else None
    return Answer(
        verdict=finding.verdict,
        reason=REASONS[finding.cause],
        assumption=CANDIDATES_ASSUMPTION if plan.candidates else ASSUMPTION,
        estimand=adjusted_estimand(adjusted) if finding.point is None else instrumented_estimand(fit),
        estimate=estimate,
        confidence_set=(interval,),
        std_error=std_error,
        instruments=tuple(sorted(layout.columns[column] for column in columns)),
        instrumented=fit,
        checks=_checks(found if finding.best is not None else None, fit, adjusted),
        representation=learned,
        structural=structural,
        is_adjusted=finding.point is None,
        search=found,
        posterior=posterior,
        explanations=finding.explanations,
    )


def _second_stage(plan: Plan, found: Search, excluded: Flags) -> tuple[Fit, Encoders | None]:
    controls = plan.controls(excluded)
    scores, encoders = excluded_scores(controls, found.structure.first_stage), None
    if plan.method in _NETWORK_METHODS:
        gate, halves = column_gate(excluded), plan.sample.rows.folds(2, plan.seed)
        members = train_networks(plan.sample, gate, plan.network, plan.seed, halves)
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
