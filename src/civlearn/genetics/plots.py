"""The scatter, funnel and forest plots of a Mendelian randomisation."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from civlearn.arrays import Floats
from civlearn.genetics.findings import MendelianResult
from civlearn.genetics.text import METHODS
from civlearn.report.canvas import BLUE, GREY, ORANGE, RULE, panels, styled
from civlearn.report.forest import Line, draw_forest, forest_height

_LINES = {
    "plurality": (BLUE, "-"),
    "ivw": (GREY, "--"),
    "egger": (GREY, ":"),
    "weighted_median": (GREY, "-."),
}
_MANY = 300  # SNPs, beyond which error bars hide the points and a page of vectors grows heavy


@styled
def scatter(result: MendelianResult) -> Figure:
    figure, (axes,) = panels(4.2)
    slopes = result.slopes
    if len(slopes) <= _MANY:
        axes.errorbar(slopes.x, slopes.y, slopes.y_error, slopes.x_error, "none", ecolor=RULE, linewidth=0.7)
    _points(axes, result, slopes.x, slopes.y)
    ends = np.array([0, slopes.x.max()])
    for key, estimate in _drawn(result).items():
        start = result.diagnostics["egger_intercept"].statistic if key == "egger" else 0.0
        colour, style = _LINES[key]
        axes.plot(ends, start + estimate * ends, style, color=colour, label=METHODS[key], zorder=4)
    axes.axhline(0, color=RULE, linewidth=1, zorder=0)
    axes.set(xlabel="Association with the exposure", ylabel="Association with the outcome")
    figure.legend(loc="outside lower center", ncols=3, fontsize=9, columnspacing=1)
    return figure


@styled
def funnel(result: MendelianResult) -> Figure:
    figure, (axes,) = panels(4.2)
    ratio, precision = result.slopes.ratio, result.slopes.x / result.slopes.y_error
    # A SNP that hardly moves the exposure has a ratio so wild that it would flatten all the others.
    shown = precision >= np.median(precision) / 3
    _points(axes, result, np.where(shown, ratio, np.nan), precision)
    for key, estimate in _drawn(result).items():
        axes.axvline(estimate, color=_LINES[key][0], linestyle=_LINES[key][1], label=METHODS[key], zorder=4)
    axes.set(
        xlabel="The effect that each SNP implies", ylabel="Precision (1 / standard error)", ylim=(0, None)
    )
    figure.legend(loc="outside lower center", ncols=3, fontsize=9, columnspacing=1)
    return figure


@styled
def forest(result: MendelianResult) -> Figure:
    figure, (axes,) = panels(forest_height(len(result.answer_rows)))
    lines = [
        Line(METHODS[row.key], row.estimate, row.confidence_set, GREY if position else BLUE)
        for position, row in enumerate(result.answer_rows)
    ]
    draw_forest(axes, lines[result.verdict == "not_identified" :])
    axes.set(xlabel="Effect")
    return figure


def _drawn(result: MendelianResult) -> dict[str, float]:
    rows = result.answer_rows[result.verdict == "not_identified" :]
    return {row.key: row.estimate for row in rows if row.key in _LINES}


def _points(axes: Axes, result: MendelianResult, across: Floats, up: Floats) -> None:
    doubted, many = result.chance_valid < 0.5, len(across) > _MANY
    for chosen, colour, marker, label in (
        (~doubted, BLUE, "o", "SNP"),
        (doubted, ORANGE, "x", "Doubted SNP"),
    ):
        if chosen.any():
            size = 2.5 if many else 4.5
            axes.plot(
                across[chosen], up[chosen], marker, color=colour, ms=size, alpha=0.7, label=label, zorder=3
            )
