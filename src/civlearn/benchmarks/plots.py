"""The plot of the paper's tables."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from civlearn.benchmarks.paper import PaperBenchmark, summarise
from civlearn.comparison.plots import colour_of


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
            axes.plot(ours, heights, "o-", color=colour_of(name), markersize=3.5, linewidth=0.8)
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
