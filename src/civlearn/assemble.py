"""From an analysis to the findings that the analyst holds."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import numpy as np

from civlearn import phrases
from civlearn.arrays import Floats, Interval
from civlearn.deferred import Deferred
from civlearn.design.threads import one_blas_thread
from civlearn.effects.gate import column_gate, direction_gate
from civlearn.effects.representation import Representation, represent
from civlearn.inference.bounds import possible_range
from civlearn.inference.checks import Diagnostic, Overlap, measure_overlap, stage_difference
from civlearn.inference.confidence import EVERYTHING, ConfidenceSet, Estimate
from civlearn.inference.least_squares import side_by_side
from civlearn.inference.scores import Scores
from civlearn.inference.second_stage import second_stage
from civlearn.nuisance.selection import structure_rows
from civlearn.result import SAVED_LEVELS, AnswerRow, Call, Findings, Parts
from civlearn.section import Section
from civlearn.strategies import descriptives, registry, risks
from civlearn.strategies.analysis import Analysis
from civlearn.strategies.answer import Answer, unbounded
from civlearn.strategies.bounded import sensitivity
from civlearn.strategies.targeting import effect_parts

_NARROW = 100  # terms
_OVERLAP_ROWS = 200_000
_NO_INSTRUMENT = dict.fromkeys(
    ("strength", "overidentification", "difference"), Diagnostic("No column serves as an instrument.")
)


def assemble(analysis: Analysis, call: Call, source: str | None) -> Findings:
    narrow = len(analysis.design.all_columns.features) <= _NARROW and analysis.options.learner is None
    with one_blas_thread() if narrow else nullcontext():
        return _findings(analysis, call, source)


def _findings(analysis: Analysis, call: Call, source: str | None) -> Findings:
    design, level = analysis.design, analysis.options.level
    possible = possible_range(design)
    answer = _within(registry.headline(analysis), possible, level)
    effects, pieces = effect_parts(analysis, answer), answer.confidence_set(level)
    raw = Deferred(lambda: _raw(analysis))
    if design.clusters and design.treatment.binary:
        raw.get()  # refuses now, and not when printed, a treatment that only one cluster has
    return Findings(
        estimate=float(answer.estimate),
        interval=pieces.hull,
        confidence_set=pieces,
        classical_set=answer.classical_set,
        std_error=None if answer.std_error is None else float(answer.std_error),
        p_value=answer.p_value,
        level=level,
        verdict=answer.verdict,
        reason=answer.evidence,
        assumption=answer.assumption,
        estimand=answer.estimand,
        strategy=answer.key,
        is_adjusted=answer.is_adjusted,
        instruments=answer.instruments,
        instrument_source=answer.instrument_source,
        instrument_count=sum(feature.column in answer.instruments for feature in design.all_columns.features),
        first_stage=answer.first_stage,
        reduced_form=answer.reduced_form,
        covariance=answer.covariance
        or (answer.fit.average.description if answer.fit else analysis.adjusted.average.errors),
        explanations=answer.explanations,
        evidence=answer.curve,
        rows=design.count,
        clusters=design.units if design.clusters else None,
        absorbed=design.absorbed,
        treatment=design.treatment,
        outcome=design.outcome,
        layout=design.covariates,
        notes=design.notes,
        call=call,
        parts=Parts(
            adjusted=Deferred(lambda: analysis.adjusted.average.wald(level, design.unit).clipped(possible)),
            raw=raw,
            checks=Deferred(lambda: _checks(analysis, answer)),
            answers=Deferred(
                lambda: tuple(
                    _row(_within(one, possible, level), level) for one in registry.answers(analysis)
                )
            ),
            sections=Deferred(lambda: _sections(analysis, answer)),
            intervals=Deferred(lambda: _intervals(answer.confidence_set)),
            candidates=Deferred(lambda: analysis.audit.candidates(answer.validity)),
            sensitivity=Deferred(lambda: sensitivity(analysis, answer)),
            representation=Deferred(answer.representation or partial(_representation, analysis, answer)),
            overlap=Deferred(lambda: _overlap(analysis, answer)),
            **vars(effects),
        ),
        source=source,
    )


def _within(answer: Answer, possible: Interval, level: float) -> Answer:
    """No estimate or interval leaves the range that a bounded outcome allows."""
    if possible == EVERYTHING:
        return answer
    pieces = answer.confidence_set(level)
    if all(low > possible[1] or high < possible[0] for low, high in pieces):
        evidence = (
            f"It gives {phrases.interval(pieces.hull)}, yet no effect can lie outside "
            f"{phrases.interval(possible)}, so the assumption fails."
        )
        answer = replace(
            answer,
            verdict="contradictory",
            evidence=evidence,
            confidence_set=unbounded,
            std_error=None,
            p_value=None,
        )
    estimate = float(np.clip(answer.estimate, *possible))

    def confidence_set(level: float) -> ConfidenceSet:
        """The piece that held the estimate may have been cut away."""
        inside = answer.confidence_set(level).clipped(possible)
        return inside.holding(estimate) if abs(answer.estimate - estimate) > 0 else inside

    return replace(
        answer,
        estimate=estimate,
        confidence_set=confidence_set,
        classical_set=answer.classical_set and answer.classical_set.clipped(possible),
    )


def _checks(analysis: Analysis, answer: Answer) -> dict[str, Diagnostic]:
    checks = _NO_INSTRUMENT | dict(answer.checks)
    if answer.fit is not None and "difference" not in answer.checks:
        checks["difference"] = stage_difference(answer.fit.average, analysis.adjusted.average)
    return checks


def _row(answer: Answer, level: float) -> AnswerRow:
    pieces = answer.confidence_set(level)
    return AnswerRow(
        answer.key, answer.estimate, pieces, answer.assumption, answer.evidence, answer.std_error
    )


def _sections(analysis: Analysis, headline: Answer) -> tuple[Section, ...]:
    found: dict[str, Section] = {}
    others = (one for one in registry.answers(analysis) if one.sections is not headline.sections)
    for answer in (headline, *others):
        for section in answer.sections():
            found.setdefault(section.key, section)
    return (*risks.sections(analysis, headline), *found.values(), descriptives.section(analysis.design))


def _intervals(confidence_set: Callable[[float], ConfidenceSet]) -> Floats:
    return np.array([(level, *confidence_set(level).hull) for level in SAVED_LEVELS])


def _raw(analysis: Analysis) -> Estimate:
    design = analysis.design
    means = design.mean(lambda block: side_by_side(block.w, block.y, block.w))
    columns = design.cached(lambda block: side_by_side(block.w, block.y, block.w) - means)
    return second_stage(Scores(design, columns, 1, 1)).wald(analysis.options.level, design.unit)


def _representation(analysis: Analysis, answer: Answer) -> Representation:
    """A linear S: the columns that the answer rests on, or else the direction that suits its estimate."""
    design, effect = analysis.design, answer.estimate / analysis.design.unit
    head = design.subset(structure_rows(len(design.covariates.features)))
    hidden = np.array([feature.column in answer.instruments for feature in design.all_columns.features])
    hidden[len(design.covariates.features) :] = True
    gate = column_gate(hidden) if hidden.any() else direction_gate(head, analysis.controls().finder, effect)
    return represent(head, gate, None, effect)


def _overlap(analysis: Analysis, answer: Answer) -> tuple[Overlap, ...]:
    sample, measured = analysis.design.subset(_OVERLAP_ROWS), []
    if answer.fit is not None and (propensity := answer.fit.plain.scores.propensity) is not None:
        measured.append(measure_overlap(sample.instruments.label(0), sample.z[:][:, 0], propensity(sample)))
    if (propensity := analysis.adjusted.plain.scores.propensity) is not None:
        measured.append(measure_overlap(sample.treatment.name, sample.w, propensity(sample)))
    return tuple(measured)
