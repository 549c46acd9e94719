"""The forest plot of a comparison, and the plot of the paper's tables."""

import textwrap
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from civlearn.benchmarks.paper import PaperBenchmark, summarise
from civlearn.comparison.methods import METHODS
from civlearn.comparison.store import Run
from civlearn.comparison.tables import number
from civlearn.errors import InputError, printable
from civlearn.output import PathLike, atomic_path
from civlearn.report.forest import Line, draw_forest

_FORMATS = (".png", ".svg", ".pdf")
_PALETTE = ("#555555", "#009e73", "#0072b2", "#cc79a7", "#d55e00")  # distinct under colour blindness
_COLOURS = dict(zip(dict.fromkeys(method.assumption for method in METHODS.values()), _PALETTE, strict=True))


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
            _COLOURS[METHODS[name].assumption],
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


def paper_plot(benchmark: PaperBenchmark) -> Figure:
    """The out-of-sample tables: a dot for each size, and a cross for the paper's printed mean."""
    methods = benchmark.by_method()
    figure = Figure(figsize=(10, 1.9 + 0.42 * len(methods)), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    scores = {"error_out": "absolute ACE error, out of sample", "pehe_out": "root PEHE, out of sample"}
    for axes, (score, label) in zip(panels, scores.items(), strict=True):
        for row, (name, cells) in enumerate(methods.items()):
            heights = row + 0.7 * ((np.arange(len(cells)) + 0.5) / len(cells) - 0.5)
            summaries = [summarise(cell, score) for cell in cells]
            ours, theirs = (np.array([s[key] for s in summaries], dtype=float) for key in ("mean", "printed"))
            axes.plot(
                ours, heights, "o-", color=_COLOURS[METHODS[name].assumption], markersize=3.5, linewidth=0.8
            )
            axes.plot(theirs, heights, "x", color="0.6", markersize=4)
            axes.axhspan(row - 0.5, row + 0.5, color="0.96" if row % 2 else "white", zorder=0)
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())
        axes.set_xlabel(label)
    panels[1].axvline(np.sqrt(2), color="0.3", linestyle=":", linewidth=1)
    panels[0].set_yticks(range(len(methods)), list(methods))
    panels[0].set_ylim(len(methods) - 0.5, -0.5)
    sizes = ", ".join(dict.fromkeys(f"{cell.rows:,}" for cell in benchmark.cells))
    figure.suptitle(
        "Measured means (dots) and the paper's printed means (crosses)\n"
        f"Down each band: {sizes} rows. Dotted: the lowest possible root PEHE.",
        fontsize=11,
    )
    return figure
