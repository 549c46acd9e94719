"""Each picture of the page with the sentences that read it, and the numbers behind it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd
from matplotlib.figure import Figure

from civlearn.errors import InputError
from civlearn.inference.sensitivity import OmittedVariable
from civlearn.report import plots_answer, plots_effects, plots_fit, plots_sensitivity, tables, wording
from civlearn.report.wording import cell
from civlearn.result import Findings


@dataclass(frozen=True)
class Card:
    figure: Figure
    caption: str
    header: tuple[str, ...] = ()
    rows: tuple[tuple[str, ...], ...] = ()


def sections(result: Findings) -> dict[str, tuple[dict[str, Card], list[str]]]:
    """For each section, its cards by title, and the reasons that others are absent."""
    made = {}
    for section, makers in _SECTIONS.items():
        cards, reasons = {}, []
        for title, make in makers.items():
            try:
                cards[title] = make(result)
            except InputError as error:
                reasons.append(str(error))
        made[section] = cards, list(dict.fromkeys(reasons))
    return made


def _estimates(result: Findings) -> Card:
    caption = "The adjusted estimate is right only if nothing is hidden, and the raw one adjusts for nothing."
    if math.isinf(result.interval[1] - result.interval[0]):
        caption += " A dashed line has no end."
    return Card(
        plots_answer.plot_estimates(result), caption, tables.header(result), tuple(tables.cells(result))
    )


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
    return Card(
        plots_answer.plot_evidence(result), caption, ("If excluded", "Effect", "95% interval", "Chance"), rows
    )


def _candidates(result: Findings) -> Card:
    figure, candidates = plots_answer.plot_candidates(result), result.candidates
    shown = candidates.head(plots_answer.MOST_LINES)
    caption = (
        "What linear 2SLS gives with each column as the only instrument, strongest first. "
        "Any in use are blue. Valid ones agree; others can give anything. "
        "An arrow marks an interval that goes on; a dashed one never ends."
    )
    if len(shown) < len(candidates):
        caption += f" These are {len(shown)} of {len(candidates):,}."
    extra = {"F": shown["strength"].map(cell)}
    if result.evidence is not None:
        extra["Chance valid"] = shown["exclusion_probability"].map("{:.0%}".format)
    return Card(figure, caption, *_table(shown, "effect", extra))


def _makeup(result: Findings) -> Card:
    figure, representation = plots_fit.plot_makeup(result), result.parts.representation.get()
    caption = "S is the instrument, and C and F are what it is conditioned on."
    if result.verdict in ("not_identified", "unchecked"):
        caption = "S is not known to be a valid instrument. C and F are what it is conditioned on."
    caption += " A bar is the share of a column's variance that the part recovers linearly."
    if representation.encoders is None:
        caption += " No DVAE was trained: C is the fitted treatment, and F the fitted rest of the outcome."
    if (count := len(representation.layout.columns)) > plots_answer.MOST_LINES:
        caption += f" These are the leading {plots_answer.MOST_LINES} of {count:,} columns."
    return Card(figure, caption)


def _groups(result: Findings) -> Card:
    figure, groups = plots_effects.plot_groups(result), plots_effects.main_groups(result)
    caption = (
        f"{_whose_variation(result)}Grouped by {groups.index.name}, the covariate with the clearest slope. "
        "It was picked after looking, which flatters the differences."
    )
    return Card(figure, caption, *_table(groups, "effect", {"Rows": groups["rows"].map("{:,}".format)}))


def _drivers(result: Findings) -> Card:
    figure, caption = plots_effects.plot_drivers(result), _whose_variation(result)
    if (p_value := result.variation_test.p_value) is not None:
        finding = "finds some" if p_value < 0.05 else "finds none"
        caption += f"A test for any variation {finding} (p-value {wording.p_value(p_value)}). "
    caption += (
        "Each slope holds the other covariates fixed. By chance alone, one bar in twenty leaves the band."
    )
    return Card(figure, caption, *_table(plots_effects.main_drivers(result), "slope", {}))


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
    header = ("If as strong as", f"Of {source}", "Of outcome", "95% interval")
    return Card(figure, f"{caption} {note}".strip(), header, rows)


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


def _table(
    frame: pd.DataFrame, point: str, extra: dict[str, pd.Series]
) -> tuple[tuple[str, ...], tuple[tuple[str, ...], ...]]:
    intervals = map(wording.interval, zip(frame["low"], frame["high"], strict=True))
    rows = zip(frame.index, map(cell, frame[point]), intervals, *extra.values(), strict=True)
    return ("", point.capitalize(), "95% interval", *extra), tuple(rows)


_SECTIONS: dict[str, dict[str, Callable[[Findings], Card]]] = {
    "The evidence": {
        "Beside the adjusted and raw estimates": _estimates,
        "Evidence over the effect": _evidence,
        "Each column as the instrument": _candidates,
        "What S, C and F are made of": _makeup,
    },
    "How the effect varies": {
        "Effects by group": _groups,
        "What the effect varies with": _drivers,
        "Dose and response": _dose_response,
    },
    "What would overturn it": {
        "An omitted cause of the instrument": _sensitivity,
        "A direct effect of the instrument": _direct_effect,
        "An omitted confounder, for the adjusted estimate": _adjusted_sensitivity,
    },
    "The fit": {"Overlap": _overlap, "Training loss": _loss},
}
