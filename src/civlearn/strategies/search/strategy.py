"""The strategies that search for an instrument: the `instrument` row, named candidates, and the default."""

import math
from collections.abc import Callable
from dataclasses import replace

from scipy.special import ndtri

from civlearn import phrases
from civlearn.deferred import Deferred
from civlearn.effects.average import adjusted_estimand, instrumented_estimand
from civlearn.effects.gate import column_gate, direction_gate
from civlearn.effects.representation import Representation, learn_representation, represent
from civlearn.effects.response import fit_structural, targeted
from civlearn.errors import InputError
from civlearn.neural.fitted import Encoders
from civlearn.neural.settings import DEEPIV, GATED
from civlearn.strategies import adjusted
from civlearn.strategies.analysis import Analysis, Strategy
from civlearn.strategies.answer import Answer, EvidenceCurve, Explanation, unbounded, with_structural
from civlearn.strategies.search import reasons
from civlearn.strategies.search.estimation import diagnostics, estimated
from civlearn.strategies.search.factors import through_factors
from civlearn.strategies.search.instrumenting import features_of
from civlearn.strategies.search.search import commit, find
from civlearn.strategies.search.settings import SETTINGS
from civlearn.strategies.search.verdict import Finding


def instrument(analysis: Analysis) -> Answer | None:
    """The best-supported instrument's answer. It is the default's, wherever that leaves adjustment."""
    if not _searches(analysis) or analysis.options.assume == "randomised":
        return None
    try:
        return through_factors(analysis, _committed)
    except InputError:  # such as a column that varies in one cluster only
        if _presumes(analysis):
            raise
        return None


def candidates(analysis: Analysis) -> Answer | None:
    if analysis.named or not analysis.options.candidates:
        return None
    finding = commit(analysis) if analysis.options.assume == "instrument" else analysis.shared(find)
    return _answer(analysis, finding, "candidates", leads=_among_candidates(analysis))


def default(analysis: Analysis) -> Answer:
    if analysis.design.covariates.features:
        return through_factors(analysis, _shown)
    if analysis.options.assume == "instrument":
        raise InputError("There is no covariate to learn an instrument from, and no instrument is named.")
    return _not_identified(analysis, "There is no covariate in which to look for an instrument.")


def _not_identified(analysis: Analysis, reason: str) -> Answer:
    return replace(
        analysis.shared(adjusted.answer),
        verdict="not_identified",
        evidence=reason,
        assumption=reasons.ASSUMPTION,
        confidence_set=unbounded,
        std_error=None,
        p_value=None,
    )


def _shown(analysis: Analysis) -> Answer:
    finding = analysis.shared(find)
    if finding.best is not None:
        return analysis.shared(_committed)
    answer = _answer(analysis, finding, "unconfounded", leads=True)
    if answer.verdict == "not_identified" and (suggested := analysis.audit.suggested):
        return replace(answer, evidence=reasons.UNPROVEN.format(column=suggested[0]))
    return answer


def _committed(analysis: Analysis) -> Answer:
    by_default = analysis.options.assume is None and analysis.options.method.name != "paper"
    moved = by_default and analysis.shared(find).best is not None
    return _answer(analysis, commit(analysis), "instrument", leads=moved or _presumes(analysis))


def _searches(analysis: Analysis) -> bool:
    return bool(analysis.design.covariates.features) and not (analysis.named or analysis.options.candidates)


def _presumes(analysis: Analysis) -> bool:
    return analysis.options.assume == "instrument" and _searches(analysis)


def _among_candidates(analysis: Analysis) -> bool:
    assumed = analysis.options.assume in (None, "instrument")
    return assumed and bool(analysis.options.candidates) and not analysis.named


def _answer(analysis: Analysis, finding: Finding, key: str, *, leads: bool) -> Answer:
    """Only an answer that `leads` may train a network: any other is worked out when it is first shown."""
    design, level = analysis.design, analysis.options.level
    names, unit = design.covariates.columns, design.unit
    found, (verdict, reason) = estimated(analysis, finding, may_train=leads), reasons.judged(finding, names)
    is_adjusted, posterior = finding.best is None and not finding.columns, found.posterior
    explanations = tuple(
        Explanation(
            effect=account.effect * unit,
            interval=(low * unit, high * unit),
            probability=float(account.peak.mass.sum()),
            columns=tuple(sorted(names[j] for j in account.columns)),
            bends=reasons.shapes(account, names),
        )
        for account in finding.accounts
        for low, high in [account.peak.interval(level)]
    )
    instruments = tuple(sorted(names[j] for j in finding.columns))
    if finding.presumed and found.fit is not None and not found.confidence_set(SETTINGS.sure).is_bounded:
        reason = f"No column stands out, and the likeliest, {instruments[0]}, barely moves the treatment."
        if leads and found.fit.plain.strength < 1:
            return _not_identified(analysis, "No column moves the treatment, so none can be an instrument.")
        if not leads:  # its ratio is noise, which a row that nobody asked for should not show
            found = replace(found, estimate=math.nan)
    source = "none found"
    if finding.best is not None:
        source = f"{explanations[0].sources} (found)"
    elif instruments:
        source = f"{phrases.names(instruments)} (presumed)"
    elif verdict != "not_identified":
        source = f"{reasons.CURVATURE} (found)"
    low, high = found.confidence_set(SETTINGS.sure).hull
    assumption = reasons.PREMISE if finding.presumed else reasons.ASSUMPTION
    answer = Answer(
        key=key,
        estimate=found.estimate * unit,
        confidence_set=lambda level: found.confidence_set(level).scaled(unit),
        assumption=reasons.CANDIDATES_ASSUMPTION if key == "candidates" else assumption,
        evidence=reason,
        std_error=(high - low) * unit / 2 / ndtri((1 + SETTINGS.sure) / 2)
        if verdict == "identified"
        else None,
        p_value=found.p_value,
        verdict=verdict,
        estimand=adjusted_estimand(analysis.adjusted) if is_adjusted else instrumented_estimand(found.fit),
        is_adjusted=is_adjusted,
        instruments=instruments,
        instrument_source=source,
        fit=found.fit,
        checks=diagnostics(analysis, finding, found.fit),
        explanations=explanations,
        curve=EvidenceCurve(
            posterior.effects * unit, posterior.mass / posterior.cell / unit, posterior.unidentified
        ),
        validity={names[j]: chance for j, chance in finding.validity.items()},
    )
    if not leads:
        return answer
    answer = replace(
        answer, representation=_representation(analysis, finding, found.estimate, found.encoders)
    )
    return answer if is_adjusted else _with_deepiv(analysis, answer)


def _representation(
    analysis: Analysis, finding: Finding, effect: float, encoders: Encoders | None
) -> Callable[[], Representation]:
    """A network that was asked for is trained now. Without one the representation is linear, and can wait."""
    design, options = analysis.design, analysis.options
    network = options.network or (GATED if options.method.second_stage == "deepiv" else None)
    network = network if options.method.networks else None

    def learn() -> Representation:
        if finding.columns:
            gate = column_gate(features_of(design.covariates, finding.columns))
        else:
            gate = direction_gate(analysis.controls().head, analysis.controls().finder, effect)
        if encoders is not None:
            return represent(design, gate, encoders, effect)
        return learn_representation(design, gate, effect, network=network, seed=options.seed)

    return (Deferred(learn) if network is None else Deferred.of(learn())).get


def _with_deepiv(analysis: Analysis, answer: Answer) -> Answer:
    options, fit = analysis.options, answer.fit
    if options.method.second_stage != "deepiv" or answer.representation is None:
        return answer
    sample = analysis.design.in_memory("DeepIV")
    structural = fit_structural(sample, answer.representation(), options.deepiv or DEEPIV, options.seed)
    if fit is None:
        structural = structural.tilted(answer.estimate / sample.unit - structural.average, sample)
    else:
        structural = targeted(structural, fit.plain, fit.controls)
    return with_structural(answer, structural, sample.unit)


STRATEGIES = (
    Strategy(instrument, _presumes),
    Strategy(candidates, _among_candidates),
    Strategy(default, lambda _analysis: True, listed=False),
)
