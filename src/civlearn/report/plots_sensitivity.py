"""Pictures of how the interval gives way as an assumption fails."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from civlearn.arrays import Floats, Interval
from civlearn.errors import InputError
from civlearn.inference.sensitivity import DirectEffect, OmittedVariable
from civlearn.report.canvas import BLUE, GREY, ORANGE, panels, percent_ticks, styled
from civlearn.report.plots_answer import effect_label
from civlearn.result import Findings

_POINTS = 41
_NO_INSTRUMENT = "No column serves as an instrument, so only the adjusted estimate can be examined."


def instrumented(result: Findings) -> OmittedVariable:
    if (found := result.sensitivity.instrumented) is None:
        raise InputError(_NO_INSTRUMENT)
    return found


def direct_effect(result: Findings) -> DirectEffect:
    if (found := result.sensitivity.direct_effect) is None:
        raise InputError(_NO_INSTRUMENT)
    return found


@styled
def plot_sensitivity(result: Findings) -> Figure:
    """The instrumented interval, allowing for an omitted variable of each strength.

    Args:
        result: A result with an instrument, named or found, and a bounded interval.

    Examples:
        >>> import civlearn
        >>> card = civlearn.datasets.schooling().data
        >>> result = civlearn.estimate(card, "educ", "lwage", instruments="nearc4", method="linear")
        >>> figure = civlearn.plots.plot_sensitivity(result)
    """
    return _omitted_variable(result, instrumented(result), "instrument", BLUE)


@styled
def plot_adjusted_sensitivity(result: Findings) -> Figure:
    """The adjusted interval, allowing for an omitted variable of each strength.

    Args:
        result: Any result of `civlearn.estimate` or `civlearn.load`.

    Examples:
        >>> import civlearn
        >>> card = civlearn.datasets.schooling().data
        >>> result = civlearn.estimate(card, "educ", "lwage", instruments="nearc4", method="linear")
        >>> figure = civlearn.plots.plot_adjusted_sensitivity(result)
    """
    return _omitted_variable(result, result.sensitivity.adjusted, "treatment", GREY)


@styled
def plot_direct_effect(result: Findings) -> Figure:
    """The instrumented interval if the instrument had each direct effect on the outcome.

    Args:
        result: A result with an instrument, named or found, and a bounded interval.

    Examples:
        >>> import civlearn
        >>> card = civlearn.datasets.schooling().data
        >>> result = civlearn.estimate(card, "educ", "lwage", instruments="nearc4", method="linear")
        >>> figure = civlearn.plots.plot_direct_effect(result)
    """
    direct = direct_effect(result)
    reach = max(abs(direct.to_explain_away), 2 * np.sqrt(direct.covariance[0, 0]))
    sizes = np.linspace(-0.25, 1.4, _POINTS) * np.copysign(reach, direct.to_explain_away)
    figure, (axes,) = panels(2.8)
    _draw_band(axes, sizes, direct.interval, direct.to_overturn, BLUE)
    axes.set(xlabel="direct effect of the instrument on the outcome", ylabel=effect_label(result))
    return figure


def _omitted_variable(result: Findings, omitted: OmittedVariable, source: str, colour: str) -> Figure:
    tipping = omitted.robustness_value
    strengths = np.linspace(0, min(1.6 * tipping, (1 + tipping) / 2, 0.999) or 0.02, _POINTS)
    figure, (axes,) = panels(2.8)
    _draw_band(axes, strengths, lambda strength: omitted.interval(strength, strength), tipping, colour)
    axes.set(xlabel=f"share of {source} and outcome that it explains", ylabel=effect_label(result))
    percent_ticks(axes.xaxis)
    return figure


def _draw_band(
    axes: Axes, failures: Floats, interval: Callable[[float], Interval], tipping: float, colour: str
) -> None:
    ends = np.array([interval(failure) for failure in failures])
    bounded = np.isfinite(ends).all(axis=1)
    if not bounded.any():
        raise InputError("The instrumented interval is already unbounded, so there is nothing to overturn.")
    # The ends run off to infinity as an instrument is explained away. The view does not follow them.
    reach = 3 * np.abs(ends[bounded][0]).max()
    low, high = np.clip([min(ends[bounded].min(), 0), max(ends[bounded].max(), 0)], -reach, reach)
    bottom, top = low - 0.08 * (high - low), high + 0.08 * (high - low)
    lows, highs = np.clip(ends, bottom, top).T
    axes.fill_between(failures, lows, highs, color=colour, alpha=0.25, linewidth=0, label="interval")
    if not bounded.all():
        start, stop = failures[~bounded][[0, -1]]
        axes.axvspan(start, stop, fill=False, edgecolor=colour, hatch="//", linewidth=0, label="unbounded")
    axes.axhline(0, color=GREY, linewidth=0.8)
    if tipping:
        axes.axvline(tipping, color=ORANGE, linestyle=":", linewidth=1.3, label="overturned")
    axes.set(xlim=(failures.min(), failures.max()), ylim=(bottom, top))
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, borderpad=0, columnspacing=1)
