"""The summary that fits one screen."""

import textwrap
from collections.abc import Mapping, Sequence

from civlearn.errors import printable
from civlearn.report import notes, wording
from civlearn.result import Findings

_WIDTH = 100
_LABEL = 13
_EXPLANATIONS = 3
_NOTES = 4
_LEAST_TEXT = 36  # characters for the last column of the table


def summary(result: Findings) -> str:
    blocks = [printable(wording.title(result)), *labelled(_answer(result)), ""]
    return "\n".join([*blocks, *_by_assumption(result), "", *labelled(_data(result))])


def _answer(result: Findings) -> dict[str, list[str]]:
    effect = f"{wording.number(result.estimate)} {wording.units(result)}"
    if result.is_adjusted and result.verdict != "identified":
        effect += ". This is the adjusted estimate: it is right only if nothing is hidden."
    assumption = result.assumption
    if result.verdict == "not_identified":  # the number then rests on its own row's assumption
        assumption = next((r.assumption for r in result.answer_rows if r.key == result.strategy), assumption)
    precision = wording.precision(result)
    interval = f"{result.confidence_set}{f' ({precision})' if precision else ''}"
    if result.is_adjusted and result.verdict == "not_identified":
        interval += f", or {wording.interval(result.adjusted.interval)} if nothing is hidden"
    return {
        "Effect": [effect],
        wording.interval_name(result): [interval],
        "Verdict": [f"{wording.verdict(result)}. {result.reason}"],
        "Assumption": [assumption],
        "Whose effect": [result.estimand],
        "Instrument": [wording.instrument(result)],
        **{label: [text] for label, text in wording.stages(result).items()},
        "Explanations": wording.explanations(result)[:_EXPLANATIONS],
    }


def _data(result: Findings) -> dict[str, list[str]]:
    covariance = f". Covariance: {result.covariance}" if result.covariance else ""
    return {
        "Also": [*result.briefs],
        "Next step": [wording.next_step(result)],
        "Used": [wording.rows_used(result) + covariance],
        **{label: [text] for label, text in wording.columns_used(result).items()},
        "Notes": [_notes(result.notes)],
    }


def _by_assumption(result: Findings) -> list[str]:
    """A table whose last column wraps. The row of the answer above is marked."""
    rows = [("  Assuming", "Estimate", wording.interval_name(result), "What the data say")]
    for row in result.answer_rows:
        mark = ">" if row.key == result.strategy else " "
        evidence = "See the verdict." if row.evidence == result.reason else row.evidence
        figures = wording.cell(row.estimate), str(row.confidence_set)
        rows.append((printable(f"{mark} {wording.assumption_name(row)}"), *figures, evidence))
    widths = [max(len(row[column]) for row in rows) for column in range(3)]
    lines = []
    for name, estimate, interval, evidence in rows:
        start = f"{name:{widths[0]}}  {estimate:>{widths[1]}}  {interval:{widths[2]}}  "
        lines += _hanging(start, [evidence], max(_WIDTH - len(start), _LEAST_TEXT)) or [start.rstrip()]
    return lines


def labelled(items: Mapping[str, list[str]]) -> list[str]:
    return [
        line
        for label, paragraphs in items.items()
        for line in _hanging(f"  {label:{_LABEL}} ", paragraphs, _WIDTH - _LABEL - 3)
    ]


def _hanging(start: str, paragraphs: list[str], width: int) -> list[str]:
    """The paragraphs in a column to the right of `start`; nothing if they are empty."""
    wrapped = (
        line for text in paragraphs for line in textwrap.wrap(printable(text), width, break_on_hyphens=False)
    )
    return [(" " * len(start) if position else start) + line for position, line in enumerate(wrapped)]


def _notes(written: Sequence[str]) -> str:
    """Lost rows and columns are always shown. Other kinds are counted once the screen is full."""
    kinds = notes.by_kind(written)
    shown = sum(map(notes.is_loss, kinds)) + _NOTES
    more = len(kinds) - shown
    return " ".join([*kinds[:shown], *([f"The report and the JSON list {more} more."] if more > 0 else [])])
