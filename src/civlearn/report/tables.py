"""The effect beside the adjusted and raw estimates, as a frame, Markdown or LaTeX."""

import math
from dataclasses import dataclass

import pandas as pd

from civlearn.inference.confidence import ConfidenceSet, hull
from civlearn.report import wording
from civlearn.report.markup import latex_table, markdown_table
from civlearn.report.wording import cell, rows_used, title
from civlearn.result import Findings


@dataclass(frozen=True)
class Row:
    label: str
    estimate: float  # NaN where there is none
    std_error: float
    pieces: ConfidenceSet


def estimates(result: Findings) -> dict[str, Row]:
    """An effect that is not identified has no estimate: the adjusted one appears only under its own name."""
    effect = Row(
        f"Effect ({wording.verdict(result)})",
        math.nan if result.verdict == "not_identified" else result.estimate,
        math.nan if result.std_error is None else result.std_error,
        result.confidence_set,
    )
    others = {"adjusted": result.adjusted, "raw": result.raw}
    return {"effect": effect} | {
        name: Row(name.capitalize(), one.estimate, one.std_error, ConfidenceSet([one.interval]))
        for name, one in others.items()
    }


def header(result: Findings) -> tuple[str, ...]:
    return "", "Estimate", "Standard error", wording.interval_name(result)


def cells(result: Findings) -> list[tuple[str, ...]]:
    return [
        (row.label, cell(row.estimate), cell(row.std_error), str(row.pieces))
        for row in estimates(result).values()
    ]


def to_frame(result: Findings) -> pd.DataFrame:
    rows = estimates(result)
    table = pd.DataFrame(
        [(row.estimate, row.std_error, *hull(*row.pieces), row.pieces) for row in rows.values()],
        index=list(rows),
        columns=["estimate", "std_error", "low", "high", "pieces"],
    )
    return table.assign(verdict=[result.verdict, None, None])


def to_markdown(result: Findings) -> str:
    return markdown_table(title(result), header(result), cells(result), _notes(result))


def to_latex(result: Findings) -> str:
    return latex_table(title(result), header(result), cells(result), _notes(result))


def _notes(result: Findings) -> list[str]:
    return [
        f"Changes are {wording.units(result)}. Data: {rows_used(result)}.",
        f"Verdict: {wording.verdict(result)}. {result.reason}",
        f"Instrument: {wording.instrument(result) or 'none'}.",
        f"Assumption: {result.assumption}",
        "The adjusted estimate is right only if nothing is hidden. The raw one adjusts for nothing.",
    ]
