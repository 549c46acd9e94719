"""The answer itself."""

from dataclasses import replace

from civlearn import phrases
from civlearn.deferred import Deferred
from civlearn.inference.checks import Diagnostic, Overlap
from civlearn.inference.confidence import ConfidenceSet, Estimate
from civlearn.result import AnswerRow, Call, Findings, Parts
from civlearn.section import Section
from civlearn.storage.schema.record import Fields, Record


def _findings(old: Fields) -> Fields:
    """Version 1 did not record its strategy, and had two answers at most. Its level was always 95%."""
    verdict, adjusted = old["verdict"], old["adjusted"]
    if verdict == "unchecked":
        strategy, instrument = "instrument", "S, learned from all the covariates"
    elif old["evidence"] is None:
        strategy, instrument = "named", f"{phrases.names(old['instruments'])} (named)"
    elif verdict == "not_identified":
        strategy, instrument = "unconfounded", "none found"
    else:
        strategy = "candidates" if "candidates" in old["call"].options else "instrument"
        instrument = f"{old['explanations'][0].sources} (found)"
    nothing_hidden = AnswerRow(
        "unconfounded",
        adjusted.estimate,
        ConfidenceSet([adjusted.interval]),
        "Nothing is hidden.",
        "No table can show this.",
        adjusted.std_error,
    )
    own = AnswerRow(
        strategy, old["estimate"], old["confidence_set"], old["assumption"], old["reason"], old["std_error"]
    )
    rows = (nothing_hidden,) if strategy == "unconfounded" else (nothing_hidden, own)
    later = {name: Deferred.of(old.pop(name)) for name in ("adjusted", "raw", "checks")}
    parts = replace(old["parts"], answers=Deferred.of(rows), **later)
    return old | {"strategy": strategy, "instrument_source": instrument, "parts": parts}


def _parts(old: Fields) -> Fields:
    """These three were the result's own fields, and `_findings` moves them here."""
    return old | dict.fromkeys(("adjusted", "raw", "checks"))


RECORDS = (
    Record(
        "result",
        Findings,
        "estimate interval confidence_set classical_set std_error p_value level verdict reason assumption "
        "estimand strategy is_adjusted instruments instrument_source instrument_count "
        "first_stage reduced_form covariance explanations evidence rows clusters absorbed treatment "
        "outcome layout notes call parts",
        "Result",
        _findings,
    ),
    Record(
        "parts",
        Parts,
        "adjusted raw checks answers sections "
        "intervals candidates conditional groups sensitivity representation "
        "overlap structural holdout",
        "Parts",
        _parts,
    ),
    Record("answer", AnswerRow, "key estimate confidence_set assumption evidence std_error"),
    Record("section", Section, "key title text columns rows brief"),
    Record("call", Call, "options method seed versions command", "Call"),
    Record("estimate", Estimate, "estimate std_error interval", "Estimate"),
    Record("diagnostic", Diagnostic, "note statistic p_value", "Diagnostic"),
    Record("overlap", Overlap, "column counts extreme_share", "Overlap"),
)
