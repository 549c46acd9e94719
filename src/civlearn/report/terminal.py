"""The summary that fits one screen."""

import textwrap

from civlearn.errors import printable
from civlearn.report import wording
from civlearn.report.tables import rows_used, title
from civlearn.result import Findings

_WIDTH = 100
_LABEL = 13
_CANDIDATES = 3
_NOTES = 4


def summary(result: Findings) -> str:
    effect = f"{wording.number(result.estimate)} {wording.units(result)}"
    if result.is_adjusted:
        effect += ". This is the adjusted estimate: it is right only if nothing is hidden."
    error = "" if result.std_error is None else f" (standard error {wording.number(result.std_error)})"
    adjusted = f"{wording.number(result.adjusted.estimate)} ({wording.interval(result.adjusted.interval)})"
    sections = {
        "Effect": [effect],
        "95% interval": [wording.confidence_set(result) + error],
        "Verdict": [f"{wording.VERDICTS[result.verdict]}. {result.reason}"],
        "Assumption": [result.assumption],
        "Whose effect": [result.estimand],
        "Adjusted": [f"{adjusted}, if nothing is hidden"],
        "Instrument": [wording.instrument(result)],
        "Explanations": wording.explanations(result)[:3],
        "Candidates": _candidates(result),
        "Used": [rows_used(result)],
        "Notes": _notes(result.notes),
    }
    lines = [printable(title(result))]
    for label, paragraphs in sections.items():
        wrapped = [
            line
            for paragraph in paragraphs
            for line in textwrap.wrap(printable(paragraph), _WIDTH - _LABEL - 3, break_on_hyphens=False)
        ]
        lines += [f"  {'' if position else label:{_LABEL}} {line}" for position, line in enumerate(wrapped)]
    return "\n".join(lines)


def _candidates(result: Findings) -> list[str]:
    if (step := wording.next_step(result)) is None:
        return []
    return [
        f"{name} as the instrument gives {wording.number(row['effect'])} "
        f"({wording.interval((row['low'], row['high']))}), F = {wording.number(min(row['strength'], 1e9))}"
        for name, row in result.candidates.head(_CANDIDATES).iterrows()
    ] + [step]


def _notes(notes: tuple[str, ...]) -> list[str]:
    """Lost rows and columns are always named. Other notes are counted once the screen is full."""
    lost = [note for note in notes if note.startswith(("Left out", "Dropped"))]
    other = [note for note in notes if note not in lost]
    more = len(other) - _NOTES
    shown = [*lost, *other[:_NOTES], *([f"The report and the JSON list {more} more."] if more > 0 else [])]
    return [" ".join(shown)]
