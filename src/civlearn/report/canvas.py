"""What every plot shares: its size, its colours, and how a user's text gets onto it."""

import io
import warnings

import matplotlib
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import Formatter, MaxNLocator
from rich.cells import cell_len

from civlearn.errors import printable

# Blue is for what allows for hidden confounding, and grey for what does not.
BLUE, GREY, ORANGE, RULE = "#1f66a8", "#6b7280", "#c2570c", "#c9ced6"

# Narrow enough that the text is still legible when a phone scales the figure down.
_WIDTH_INCHES = 5.0

# Decorates a function that draws. Without `parse_math`, a name with two dollar signs is not a formula.
styled = matplotlib.rc_context(
    {
        "text.parse_math": False,
        "text.usetex": False,
        "font.size": 10,
        "axes.titlesize": 10,
        "axes.titlelocation": "left",
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.edgecolor": GREY,
        "legend.frameon": False,
        "legend.fontsize": 9,
    }
)


class NotebookFigure(Figure):
    """Jupyter shows a plain Figure only after pyplot has set up its backend."""

    def _repr_png_(self) -> bytes:
        sink = io.BytesIO()
        self.savefig(sink, format="png", dpi=130)
        return sink.getvalue()


def panels(height: float, shares: tuple[float, ...] = (1,)) -> tuple[Figure, list[Axes]]:
    """A figure of this many inches, with panels one above another."""
    figure = NotebookFigure(figsize=(_WIDTH_INCHES, height), layout="constrained")
    figure.subplots(len(shares), height_ratios=shares)
    for axes in figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], min_n_ticks=3))
            axis.set_major_formatter(_tick)
    return figure, figure.axes


def _tick(value: float, _: float) -> str:
    """Each tick carries its own size, since a multiplier in the corner is easy to miss."""
    return Formatter.fix_minus(f"{value / 1e6:.9g}M" if 1e6 <= abs(value) < 1e9 else f"{value:,.9g}")


def percent_ticks(axis: Axis) -> None:
    axis.set_major_formatter(lambda share, _: f"{100 * share:.6g}%")


def short(text: str, width: int = 20) -> str:
    """At most `width` Latin letters wide. The middle goes, since long names often differ only at the end."""
    text = printable(text)
    if cell_len(text) <= width:
        return text
    cuts = (f"{text[:kept]}…{text[-kept:]}" for kept in range(width // 2, 0, -1))
    return next(cut for cut in cuts if cell_len(cut) <= width)


def svg(figure: Figure) -> bytes:
    """The same bytes every time, with text left for the browser to draw in its own fonts."""
    sink = io.BytesIO()
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "civlearn"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", r"Glyph \d+ .* missing from|Matplotlib currently does not support")
        figure.savefig(sink, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return sink.getvalue()
