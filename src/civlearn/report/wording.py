"""A result's numbers and sentences, shared by the terminal, the tables and the page."""

import shlex

from civlearn.phrases import interval, number
from civlearn.result import Findings

VERDICTS = {
    "identified": "identified",
    "weak": "weak",
    "not_identified": "not identified",
    "unchecked": "unchecked",
}


def confidence_set(result: Findings) -> str:
    return ", or ".join(map(interval, result.confidence_set))


def units(result: Findings) -> str:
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


def instrument(result: Findings) -> str:
    return result.instrument_source


def explanations(result: Findings) -> list[str]:
    """The rival accounts of the data, when no single one is the whole story."""
    if len(result.explanations) < 2 and result.verdict != "not_identified":
        return []
    return [
        f"{number(one.effect)} ({interval(one.interval)}), chance {one.probability:.0%}: {one.sources}"
        for one in result.explanations
    ]


def next_step(result: Findings) -> str | None:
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


def reproducing_call(result: Findings) -> str:
    arguments = "".join(f"    {name}={value},\n" for name, value in result.call.options.items())
    return f"civlearn.estimate(\n    data,\n{arguments})"
