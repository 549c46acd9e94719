"""A result's numbers and sentences, shared by the terminal, the tables and the page."""

import math
import shlex

from civlearn.arrays import Interval
from civlearn.result import Result
from civlearn.strategies.search.verdict import Explanation

VERDICTS = {
    "identified": "identified",
    "weak": "weak",
    "not_identified": "not identified",
    "unchecked": "unchecked",
}

_SHOWN_NAMES = 8


def number(value: float) -> str:
    """Four significant figures, with thousands separated."""
    if math.isinf(value):
        return "-inf" if value < 0 else "inf"
    return f"{value:,.0f}" if 1_000 <= abs(value) < 1e10 else f"{value:.4g}"


def interval(ends: Interval) -> str:
    if math.isinf(ends[0]) and math.isinf(ends[1]):
        return "unbounded"
    return f"{number(ends[0])} to {number(ends[1])}"


def confidence_set(result: Result) -> str:
    return ", or ".join(map(interval, result.confidence_set))


def names(columns: tuple[str, ...]) -> str:
    more = len(columns) - _SHOWN_NAMES
    return ", ".join(columns[:_SHOWN_NAMES]) + (f" and {more} more" if more > 0 else "")


def units(result: Result) -> str:
    """What the effect is measured in, and which level counts as treated."""
    treatment, outcome = result.treatment, result.outcome
    change = f"in units of {outcome.name}"
    if outcome.binary and outcome.scale == 1:
        change = f"in the chance that {outcome.name} is {outcome.levels[1]}"
    if treatment.binary:
        return (
            f"{change}, for {treatment.name} = {treatment.levels[1]} (treated) against {treatment.levels[0]}"
        )
    return f"{change}, per {'level' if treatment.levels else 'unit'} of {treatment.name}"


def sources(explanation: Explanation) -> str:
    return names((*explanation.columns, *explanation.bends)) or "no column in particular"


def instrument(result: Result) -> str:
    if result.verdict == "unchecked":
        return "S, learned from all the covariates"
    if result.evidence is None:
        return f"{names(result.instruments)} (named)"
    if result.verdict == "not_identified":
        return "none found"
    return f"{sources(result.explanations[0])} (found)"


def explanations(result: Result) -> list[str]:
    """The rival accounts of the data, when no single one is the whole story."""
    if len(result.explanations) < 2 and result.verdict != "not_identified":
        return []
    return [
        f"{number(one.effect)} ({interval(one.interval)}), chance {one.probability:.0%}: {sources(one)}"
        for one in result.explanations
    ]


def next_step(result: Result) -> str | None:
    """How to name a trusted column, when an instrument was searched for."""
    if result.evidence is None:
        return None
    # Strength is no sign of validity, so a column is the example only if it dwarfs all the others.
    strength = result.candidates["strength"]
    example = strength.index[0] if len(strength) < 2 or strength.iloc[0] > 10 * strength.iloc[1] else "NAME"
    return (
        "If you know that a column reaches the outcome only through the treatment, name it: "
        f"--instruments {shlex.quote(example)}, or instruments={[example]!r} in Python."
    )


def reproducing_call(result: Result) -> str:
    arguments = "".join(f"    {name}={value},\n" for name, value in result.call.options.items())
    return f"civlearn.estimate(\n    data,\n{arguments})"
