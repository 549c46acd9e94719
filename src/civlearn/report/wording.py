"""A result's numbers and sentences, shared by the terminal, the tables and the page."""

import math
import shlex

from civlearn.inference.confidence import Estimate
from civlearn.phrases import counted, f_statistic, interval, names, number, percent
from civlearn.result import AnswerRow, Findings

_LISTED_COLUMNS = 80

# Short names for the rows of `Result.answers`. Any other row goes by its key.
_ASSUMPTIONS = {
    "unconfounded": "nothing is hidden",
    "bounded_confounding": "little is hidden",
    "instrument": "an instrument exists",
    "named": "named instruments",
    "candidates": "most candidates valid",
    "proxies": "negative controls",
    "linear": "linear controls, 2SLS",
    "no_assumption": "a bounded outcome",
}


def verdict(result: Findings) -> str:
    return result.verdict.replace("_", " ")


def assumption_name(row: AnswerRow) -> str:
    return "random assignment" if is_lottery(row) else _ASSUMPTIONS.get(row.key, row.key.replace("_", " "))


def is_lottery(row: AnswerRow) -> bool:
    return row.key == "unconfounded" and " assigned at random" in row.assumption


def interval_name(result: Findings) -> str:
    return f"{percent(result.level)} interval"


def cell(value: float | None) -> str:
    return "" if value is None or math.isnan(value) else number(value)


def p_value(value: float | None) -> str:
    if value is None or math.isnan(value):
        return ""
    return "below 0.001" if value < 0.001 else f"{value:.2g}"


def precision(result: Findings) -> str:
    """The standard error and the p-value, where they exist."""
    figures = {"standard error": cell(result.std_error), "p-value": p_value(result.p_value)}
    return ", ".join(f"{name} {figure}" for name, figure in figures.items() if figure)


def with_error(one: Estimate) -> str:
    return f"{number(one.estimate)} (standard error {number(one.std_error)}; {interval(one.interval)})"


def strength(result: Findings) -> str:
    """The first-stage F, if there is one."""
    value = result.checks["strength"].statistic
    return "" if value is None else f_statistic(value)


def title(result: Findings) -> str:
    return f"Effect of {result.treatment.name} on {result.outcome.name}"


def rows_used(result: Findings) -> str:
    clusters = "" if result.clusters is None else f" in {result.clusters:,} clusters"
    covariates = counted(len(result.covariates), "covariate") if result.covariates else "no covariates"
    return f"{result.rows:,} rows{clusters}, {covariates}"


def columns_used(result: Findings) -> dict[str, str]:
    more = len(result.covariates) - _LISTED_COLUMNS
    rest = f" and {more:,} more, which the report lists" if more > 0 else ""
    covariates = ", ".join(result.covariates[:_LISTED_COLUMNS]) + rest
    return {"Covariates": covariates, "Fixed effects": ", ".join(result.absorbed)}


def stages(result: Findings) -> dict[str, str]:
    both = {"First stage": result.first_stage, "Reduced form": result.reduced_form}
    return {label: with_error(stage) for label, stage in both.items() if stage}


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
    """Where the instrument comes from, how many there are, and how strong; empty if there is none."""
    if result.instrument_source == "none":
        return ""
    figures = [counted(result.instrument_count, "instrument")] if result.instrument_count else []
    figures += [f"first-stage F {strength(result)}"] if strength(result) else []
    if result.verdict == "not_identified" and not result.instruments and result.suggested:
        return f"none shown to be valid; suggested: {names(result.suggested)}"
    return "; ".join(filter(None, [result.instrument_source, ", ".join(figures)]))


def explanations(result: Findings) -> list[str]:
    """The rival accounts of the data, when no single one is the whole story."""
    return [repr(one) for one in result.explanations] if len(result.explanations) > 1 else []


def next_step(result: Findings) -> str:
    """What the analyst could add, when the data alone identify nothing."""
    if result.verdict != "not_identified":
        return ""
    example = next(iter(result.suggested), "NAME")
    return (
        "If you know that a column reaches the outcome only through the treatment, name it: "
        f"--instruments {shlex.quote(example)}, or instruments={[example]!r} in Python. "
        "If the treatment itself was assigned at random: --assume randomised. If you can argue that nothing "
        "is hidden: --assume unconfounded."
    )


def reproducing_call(result: Findings) -> str:
    arguments = "".join(f"    {name}={value},\n" for name, value in result.call.options.items())
    return f"civlearn.estimate(\n    data,\n{arguments})"
