"""Pictures of the answer and of the evidence for it."""

import math
import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from civlearn.errors import InputError
from civlearn.report import tables, wording
from civlearn.report.canvas import BLUE, GREY, ORANGE, RULE, panels, short, styled
from civlearn.report.forest import Line, draw_forest, forest_height
from civlearn.result import Findings

MOST_LINES = 12
_LEAST_EVIDENCE = 0.005


def answer_colour(result: Findings) -> str:
    return BLUE if result.verdict not in ("not_identified", "unchecked") else GREY


def effect_label(result: Findings) -> str:
    return f"effect on {short(result.outcome.name)}"


def mark_answer(axes: Axes, result: Findings) -> None:
    """A dotted line at the estimate, named above the plot."""
    name = "adjusted estimate" if result.is_adjusted else "overall estimate"
    axes.axvline(result.estimate, color=ORANGE, linestyle=":", linewidth=1.3, label=name, zorder=1)
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), borderpad=0, borderaxespad=0.2)


@styled
def plot_answers(result: Findings) -> Figure:
    """The estimate and confidence set under each assumption, and with no adjustment. The headline is blue.

    Args:
        result: Any result of `civlearn.estimate` or `civlearn.load`.

    Examples:
        >>> import civlearn
        >>> card = civlearn.datasets.schooling().data
        >>> result = civlearn.estimate(card, "educ", "lwage", instruments="nearc4", method="linear")
        >>> figure = civlearn.plots.plot_answers(result)
    """
    lines = [
        Line(
            textwrap.fill(wording.assumption_name(row), 16),
            row.estimate,
            row.confidence_set,
            answer_colour(result) if row.key == result.strategy else GREY,
        )
        for row in result.answer_rows
    ]
    lines.append(Line("no adjustment", result.raw.estimate, (result.raw.interval,), GREY))
    figure, (axes,) = panels(0.7 + 0.5 * len(lines))
    ends = () if result.verdict == "not_identified" else result.interval
    draw_forest(axes, lines, in_view=[0.0, result.estimate, *ends])
    axes.set_xlabel(effect_label(result))
    return figure


@styled
def plot_estimates(result: Findings) -> Figure:
    """The effect beside the adjusted and raw estimates, each with its confidence set.

    Args:
        result: Any result of `civlearn.estimate` or `civlearn.load`.

    Examples:
        >>> import civlearn
        >>> card = civlearn.datasets.schooling().data
        >>> result = civlearn.estimate(card, "educ", "lwage", instruments="nearc4", method="linear")
        >>> figure = civlearn.plots.plot_estimates(result)
    """
    rows = tables.estimates(result)
    colours = answer_colour(result), GREY, GREY
    lines = [
        Line(row.label.replace(" (", "\n("), row.estimate, row.pieces, colour)
        for row, colour in zip(rows.values(), colours, strict=True)
    ]
    figure, (axes,) = panels(2.5)
    ends = [end for piece in result.confidence_set for end in piece]
    draw_forest(axes, lines, in_view=[0.0, *ends, *(line.estimate for line in lines)])
    axes.set_xlabel(effect_label(result))
    return figure


@styled
def plot_evidence(result: Findings) -> Figure:
    """The search's evidence over the effect, below the share of it that points to no effect in particular.

    Args:
        result: A result whose answer comes from the search.

    Examples:
        >>> import civlearn
        >>> data = civlearn.simulate("plurality", 3_000).data
        >>> result = civlearn.estimate(data, "W", "Y", method="search")
        >>> figure = civlearn.plots.plot_evidence(result)
    """
    evidence = result.evidence
    if evidence is None:
        raise InputError("There is no curve to draw: this answer does not come from a search.")
    pointing = 1 - evidence.unidentified
    if pointing < _LEAST_EVIDENCE:
        raise InputError(
            "There is no curve to draw: the search found no evidence for any value of the effect."
        )

    figure, (split, axes) = panels(2.9, shares=(1, 16))
    colour = answer_colour(result)
    split.barh([0, 0], [pointing, evidence.unidentified], left=[0, pointing], color=[colour, RULE])
    split.set_xlim(0, 1)
    split.set_title(f"on the curve: {pointing:.0%}")
    split.set_title(f"points nowhere: {evidence.unidentified:.0%}", loc="right")
    split.set_axis_off()

    effects, density = evidence.effects, evidence.density
    mass = np.cumsum(density * np.gradient(effects))
    marks = [*np.interp([0.01, 0.99], mass / mass[-1], effects), result.adjusted.estimate, *result.interval]
    left, right = min(filter(math.isfinite, marks)), max(filter(math.isfinite, marks))
    axes.plot(effects, density, color=colour, linewidth=1.4)
    if result.confidence_set.is_bounded and result.verdict != "not_identified":
        axes.axvspan(
            *result.interval, color=colour, alpha=0.13, linewidth=0, label=wording.interval_name(result)
        )
    axes.axvline(
        result.adjusted.estimate, color=ORANGE, linestyle=":", linewidth=1.3, label="adjusted estimate"
    )
    # The less of the evidence the curve holds, the lower it stays, so that a trace never looks like a peak.
    top = 1.05 * density.max() / pointing
    margin = 0.1 * (right - left)
    axes.set(xlim=(left - margin, right + margin), ylim=(0, top), yticks=[], xlabel=effect_label(result))
    axes.spines["left"].set_visible(False)
    figure.legend(loc="outside lower center", ncols=2)
    return figure


@styled
def plot_candidates(result: Findings) -> Figure:
    """The effect if each of the leading candidates were the instrument. Those in use are blue.

    Args:
        result: A result with two or more columns that could be the instrument.

    Examples:
        >>> import civlearn
        >>> card = civlearn.datasets.schooling().data
        >>> result = civlearn.estimate(card, "educ", "lwage", instruments="nearc4", method="linear")
        >>> figure = civlearn.plots.plot_candidates(result)
    """
    shown = result.candidates.head(MOST_LINES)
    if len(shown) < 2:
        raise InputError("There are no candidates to compare: only one column could be the instrument.")
    used = set(result.instruments)
    if result.verdict != "not_identified" and result.explanations:
        used |= set(result.explanations[0].columns)
    lines = [
        Line(short(name), row["effect"], ((row["low"], row["high"]),), BLUE if name in used else GREY)
        for name, row in shown.iterrows()
    ]
    figure, (axes,) = panels(forest_height(len(lines)))
    draw_forest(axes, lines, in_view=[result.estimate])
    mark_answer(axes, result)
    axes.set_xlabel(effect_label(result))
    return figure
