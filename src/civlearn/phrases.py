"""Numbers and lists as they are written in a sentence."""

import math
from collections.abc import Sequence

_SHOWN_NAMES = 8


def number(value: float) -> str:
    """Four significant figures, with thousands separated."""
    if math.isinf(value):
        return "-inf" if value < 0 else "inf"
    return f"{value:,.0f}" if 1_000 <= abs(value) < 1e10 else f"{value:.4g}"


def interval(ends: tuple[float, float]) -> str:
    if math.isinf(ends[0]) and math.isinf(ends[1]):
        return "unbounded"
    return f"{number(ends[0])} to {number(ends[1])}"


def percent(level: float) -> str:
    return f"{100 * level:.6g}%"


def names(columns: Sequence[str]) -> str:
    more = len(columns) - _SHOWN_NAMES
    *first, last = [*columns[:_SHOWN_NAMES], *[f"{more} more"] * (more > 0)] or [""]
    return f"{', '.join(first)} and {last}" if first else last


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def f_statistic(value: float) -> str:
    return "above a million" if value > 1e6 else f"{value:,.0f}" if value >= 100 else f"{value:.1f}"
