"""A forest plot: one estimate and its confidence set on each line."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes

from civlearn.arrays import Interval
from civlearn.report.canvas import RULE


@dataclass(frozen=True)
class Line:
    label: str
    estimate: float  # NaN draws no dot
    pieces: Sequence[Interval]
    colour: str


def forest_height(lines: int) -> float:
    return 0.9 + 0.27 * lines


def draw_forest(axes: Axes, lines: Sequence[Line], in_view: Sequence[float] = ()) -> None:
    """An arrow marks what leaves the picture, and dashes a piece that never ends."""
    left, right = _window(lines, in_view)
    for row, line in enumerate(lines):
        for low, high in line.pieces:
            style = "--" if math.isinf(high - low) else "-"
            ends = np.clip([low, high], left, right)
            axes.plot(ends, [row, row], style, color=line.colour, linewidth=1.6, solid_capstyle="butt")
            for end, shown in zip((low, high), ends, strict=True):
                marker = "|" if end == shown else "<" if end < left else ">"
                axes.plot(shown, row, marker, color=line.colour, markersize=6, clip_on=False)
        if left <= line.estimate <= right:
            axes.plot(line.estimate, row, "o", color=line.colour, markersize=6)
    axes.axvline(0, color=RULE, linewidth=1, zorder=0)
    axes.set_yticks(range(len(lines)), [line.label for line in lines])
    axes.set(xlim=(left, right), ylim=(len(lines) - 0.5, -0.5))
    axes.tick_params(axis="y", length=0, pad=10)
    axes.spines["left"].set_visible(False)


def _window(lines: Sequence[Line], in_view: Sequence[float]) -> Interval:
    """The estimates that mean something and a typical interval, so that a vast one flattens no other."""
    widths = [sum(high - low for low, high in line.pieces) for line in lines]
    typical = float(np.median([width for width in widths if 0 < width < math.inf] or [math.inf]))
    points = [line.estimate for line, width in zip(lines, widths, strict=True) if width <= 5 * typical]
    points = [point for point in (*points, *in_view) if math.isfinite(point)] or [0.0]
    ends = [end for line in lines for piece in line.pieces for end in piece if math.isfinite(end)]
    low, high = min(points), max(points)
    reach = max(high - low, 2 * typical if typical < math.inf else 0.0)
    left, right = max(min([low, *ends]), low - reach), min(max([high, *ends]), high + reach)
    margin = 0.07 * (right - left) or abs(high) or 1.0
    return left - margin, right + margin
