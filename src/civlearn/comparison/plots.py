"""The forest plot of a comparison."""

import textwrap
from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure

from civlearn.comparison.methods import METHODS
from civlearn.comparison.store import Run
from civlearn.comparison.tables import number
from civlearn.errors import InputError, printable
from civlearn.output import PathLike, atomic_path
from civlearn.report.forest import Line, draw_forest

_FORMATS = (".png", ".svg", ".pdf")
_PALETTE = ("#555555", "#009e73", "#0072b2", "#cc79a7", "#e69f00", "#d55e00")  # Okabe and Ito's
_COLOURS = dict(zip(dict.fromkeys(method.assumption for method in METHODS.values()), _PALETTE, strict=True))


def colour_of(method: str) -> str:
    return _COLOURS[METHODS[method].assumption]


def check_format(path: PathLike) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in _FORMATS:
        raise InputError(f"Cannot write {path}: a plot's name must end in {', '.join(_FORMATS)}.")
    return suffix[1:]


def save(figure: Figure, path: PathLike) -> None:
    kind = check_format(path)
    with atomic_path(path) as temporary:
        figure.savefig(temporary, format=kind, dpi=110)


def forest_plot(title: str, runs: Mapping[str, Run]) -> Figure:
    done = {name: run for name, run in runs.items() if run.estimate is not None}
    if not done:
        raise InputError("No method gave an estimate, so there is nothing to plot.")
    figure = Figure(figsize=(11, 1.6 + 0.32 * len(done)), layout="constrained")
    axes = figure.subplots()
    lines = [
        Line(
            f"{name}{f' ({run.verdict})' if run.verdict else ''}   {number(run.estimate)}",
            float(run.estimate or 0.0),
            (run.interval,) if run.interval else (),
            colour_of(name),
        )
        for name, run in done.items()
    ]
    draw_forest(axes, lines, in_view=[line.estimate for line in lines])
    axes.set_xlabel("estimate and 95% interval, if any; an arrow marks one that goes on")
    beside = axes.secondary_yaxis("right")
    beside.set_yticks(range(len(done)), [f"if {METHODS[name].assumption}" for name in done])
    beside.tick_params(length=0, pad=8, labelsize=9)
    figure.suptitle(textwrap.fill(printable(title), 110, max_lines=3), parse_math=False, usetex=False)
    return figure
