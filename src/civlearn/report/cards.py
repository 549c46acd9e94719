"""Each picture of the page with the sentences that read it, and the numbers behind it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from matplotlib.figure import Figure

from civlearn import phrases
from civlearn.errors import InputError
from civlearn.inference.sensitivity import OmittedVariable
from civlearn.report import plots_answer, plots_effects, plots_fit, plots_sensitivity, wording
from civlearn.report.grids import Grid, grid
from civlearn.report.wording import cell
from civlearn.result import Findings


@dataclass(frozen=True)
class Card:
    figure: Figure
    caption: str
    numbers: Grid | None = None


@dataclass(frozen=True)
class Cards:
    """The page's pictures by their place, each under its title."""

    answers: Card
    overturning: dict[str, Card]
    variation: dict[str, Card]
    checks: dict[str, Card]
    folded: dict[str, Card]


def cards(result: Findings) -> Cards:
    """Those that apply. Subgroups are drawn only if a test finds that the effect varies."""

    def made(makers: dict[str, Callable[[Findings], Card]]) -> dict[str, Card]:
        found = {}
        for title, make in makers.items():
            with suppress(InputError):
                found[title] = make(result)
        return found

    p_value = result.variation_test.p_value
    varies = p_value is not None and p_value < 1 - result.level
    groups = {"Effects by group": _groups, "What the effect varies with": _drivers} if varies else {}
    instrumented = made(
        {
            "An omitted cause of the instrument": _sensitivity,
            "A direct effect of the instrument": _direct_effect,
        }
    )
    adjusted = made({"An omitted confounder, for the adjusted estimate": _adjusted_sensitivity})
    if result.verdict == "identified" and any(map(wording.is_lottery, result.answer_rows)):
        adjusted = {}
    rests_on_instrument = bool(instrumented) and not result.is_adjusted
    candidates = made({"Each column as the instrument": _candidates})
    return Cards(
        answers=_answers(result),
        overturning=instrumented if rests_on_instrument else adjusted,
        variation=made(groups | {"Dose and response": _dose_response}),
        checks=made({"Overlap": _overlap, "Evidence over the effect": _evidence}),
        folded=(adjusted if rests_on_instrument else instrumented)
        | candidates
        | made({"What S, C and F are made of": _makeup, "Training loss": _loss}),
    )


def _answers(result: Findings) -> Card:
    caption = (
        f"Lines are {wording.interval_name(result)}s. An arrow marks one that goes on; a dashed one "
        f"never ends. With no adjustment at all, the estimate is {wording.with_error(result.raw)}."
    )
    return Card(plots_answer.plot_answers(result), caption)


def _evidence(result: Findings) -> Card:
    caption = "How well each value of the effect explains the data, if the assumption holds."
    if result.verdict == "not_identified":
        caption = "The evidence is too thin to identify the effect. A bump in this curve is not an estimate."
        if result.explanations:
            caption = (
                "This curve takes the columns that agree to be valid, and nothing in the data shows that "
                "they are. Its peak is not an estimate."
            )
    rows = tuple(
        (one.sources, cell(one.effect), wording.interval(one.interval), f"{one.probability:.0%}")
        for one in result.explanations
    )
    header = "If excluded", "Effect", wording.interval_name(result), "Chance"
    return Card(plots_answer.plot_evidence(result), caption, Grid(header, rows))


def _candidates(result: Findings) -> Card:
    figure, candidates = plots_answer.plot_candidates(result), result.candidates
    shown = candidates.head(plots_answer.MOST_LINES)
    caption = (
        "What linear 2SLS gives with each column as the only instrument, most plausible first. "
        "Any in use are blue. Valid ones agree; others can give anything. "
        "An arrow marks an interval that goes on; a dashed one never ends."
    )
    if len(shown) < len(candidates):
        caption += f" These are {len(shown)} of {len(candidates):,}."
    numbers = shown[["effect", "low", "high", "strength", "exclusion_probability"]]
    names = {"strength": "F", "exclusion_probability": "chance valid"}
    return Card(figure, caption, grid(numbers.rename(columns=names), result))


def _makeup(result: Findings) -> Card:
    figure = plots_fit.plot_makeup(result)
    caption = "S is the instrument, and C and F are what it is conditioned on."
    if result.is_adjusted or result.verdict == "unchecked":
        caption = "S is not known to be a valid instrument. C and F are what it is conditioned on."
    caption += " A bar is the share of a column's variance that the part recovers linearly."
    if result.training_loss is None:
        caption += " No DVAE was trained."
    if (count := len(result.composition)) > plots_answer.MOST_LINES:
        caption += f" These are the leading {plots_answer.MOST_LINES} of {count:,} columns."
    return Card(figure, caption)


def _groups(result: Findings) -> Card:
    figure, groups = plots_effects.plot_groups(result), plots_effects.main_groups(result)
    caption = (
        f"{_whose_variation(result)}Grouped by {groups.index.name}, the covariate with the clearest slope. "
        "It was picked after looking, which flatters the differences."
    )
    return Card(figure, caption, grid(groups, result))


def _drivers(result: Findings) -> Card:
    figure, caption = plots_effects.plot_drivers(result), _whose_variation(result)
    caption += (
        f"A test finds that the effect varies (p-value {wording.p_value(result.variation_test.p_value)}). "
        "Each slope holds the other covariates fixed. "
        f"By chance alone, {phrases.percent(1 - result.level)} of bars leave the band."
    )
    return Card(figure, caption, grid(plots_effects.main_drivers(result), result))


def _whose_variation(result: Findings) -> str:
    return (
        ""
        if result.instruments
        else "These differences come from adjustment: hidden confounding could make them. "
    )


def _dose_response(result: Findings) -> Card:
    caption = "The mean outcome if everyone had each dose. It has no interval, and its ends rest on few rows."
    return Card(plots_effects.plot_dose_response(result), caption)


def _overlap(result: Findings) -> Card:
    if not (result.covariates or result.absorbed):
        raise InputError("With no covariates, every row has the same propensity.")
    caption = "Where only one colour appears, rows have nobody like them to be compared with."
    return Card(plots_fit.plot_overlap(result), caption)


def _loss(result: Findings) -> Card:
    caption = "A curve that has levelled off shows that training finished. It does not show that S is valid."
    return Card(plots_fit.plot_loss(result), caption)


def _sensitivity(result: Findings) -> Card:
    figure = plots_sensitivity.plot_sensitivity(result)
    return _omitted(figure, plots_sensitivity.instrumented(result), "instrument", result.sensitivity.note)


def _adjusted_sensitivity(result: Findings) -> Card:
    return _omitted(
        plots_sensitivity.plot_adjusted_sensitivity(result), result.sensitivity.adjusted, "treatment"
    )


def _omitted(figure: Figure, omitted: OmittedVariable, source: str, note: str = "") -> Card:
    caption = "This interval holds zero even with nothing omitted."
    if tipping := omitted.robustness_value:
        caption = (
            f"To bring zero into this interval, an omitted variable must explain {_percent(tipping)} "
            f"of what the covariates leave of both the {source} and the outcome."
        )
    rows = tuple(
        (name, _percent(with_source), _percent(with_outcome), wording.interval((low, high)))
        for name, with_source, with_outcome, low, high in omitted.benchmarks.itertuples()
    )
    if rows:
        name, *_, interval = rows[0]
        caption += f" With one as strong as {name}, the interval is {interval}."
    header = ("If as strong as", f"Of {source}", "Of outcome", f"{phrases.percent(omitted.level)} interval")
    return Card(figure, f"{caption} {note}".strip(), Grid(header, rows))


def _direct_effect(result: Findings) -> Card:
    figure, direct = plots_sensitivity.plot_direct_effect(result), plots_sensitivity.direct_effect(result)
    caption = "This interval holds zero even with no direct effect."
    if direct.to_overturn:
        caption = f"A direct effect of {cell(direct.to_overturn)} would bring zero into this interval."
    caption += (
        f" One of {cell(direct.to_explain_away)} would explain the whole estimate. "
        f"It is in the outcome's units, per {direct.per}. {result.sensitivity.note}"
    )
    return Card(figure, caption.strip())


def _percent(share: float) -> str:
    return f"{share:.2%}" if share < 0.1 else f"{share:.0%}"
