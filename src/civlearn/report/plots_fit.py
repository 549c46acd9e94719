"""Pictures of the fit: what S, C and F are made of, overlap, and the training loss."""

import numpy as np
from matplotlib.figure import Figure

from civlearn.errors import InputError
from civlearn.report.canvas import BLUE, GREY, ORANGE, panels, percent_ticks, short, styled
from civlearn.report.forest import forest_height
from civlearn.report.plots_answer import MOST_LINES, answer_colour
from civlearn.result import Findings


@styled
def plot_makeup(result: Findings) -> Figure:
    """How much of each column can be recovered from S, from C and from F.

    Args:
        result: A result with two or more columns.

    Examples:
        >>> import civlearn
        >>> card = civlearn.datasets.schooling().data
        >>> result = civlearn.estimate(card, "educ", "lwage", instruments="nearc4", method="linear")
        >>> figure = civlearn.plots.plot_makeup(result)
    """
    composition = result.composition
    makeup, columns = composition.to_numpy(), composition.index
    if len(columns) < 2:
        raise InputError("There are no covariates, so S is the named instrument and C and F are empty.")
    # Each part's own leading columns, so that a hundred in C cannot crowd out the few in S.
    leaders = list(dict.fromkeys(np.argsort(-makeup, axis=0, kind="stable").ravel()))[:MOST_LINES]
    shown = sorted(leaders, key=lambda j: (makeup[j].argmax(), -makeup[j].max()))

    figure, (axes,) = panels(forest_height(len(shown)) - 0.3)
    rows, spacing = range(len(shown)), 1.15
    for part, colour in enumerate((answer_colour(result), GREY, GREY)):
        axes.barh(rows, 1, left=part * spacing, height=0.62, color="#eef0f3")
        axes.barh(rows, makeup[shown, part], left=part * spacing, height=0.62, color=colour)
    axes.set_xticks(np.arange(3) * spacing + 0.5, ["S", "C", "F"], fontweight="bold")
    axes.set_yticks(rows, [short(columns[j]) for j in shown])
    axes.set(
        xlim=(0, 2 * spacing + 1), ylim=(len(shown) - 0.5, -0.5), xlabel="share recovered, from none to all"
    )
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)
    return figure


@styled
def plot_overlap(result: Findings) -> Figure:
    """Fitted propensities among the rows with each value of a two-valued treatment or instrument.

    Args:
        result: A result with a two-valued treatment or instrument.

    Examples:
        >>> import civlearn
        >>> data = civlearn.simulate("paper", 2_000).data
        >>> result = civlearn.estimate(data, "W", "Y", assume="unconfounded")
        >>> figure = civlearn.plots.plot_overlap(result)
    """
    measured = result.overlap
    if not measured:
        raise InputError(result.diagnostics["overlap"].note)
    figure, all_axes = panels(0.8 + 1.6 * len(measured), shares=(1,) * len(measured))
    for axes, one in zip(all_axes, measured, strict=True):
        is_treatment = one.column == result.treatment.name
        labels = ("untreated", "treated") if is_treatment else ("lower value", "higher value")
        edges = np.linspace(0, 1, one.counts.shape[1] + 1)
        for counts, label, colour in zip(one.counts, labels, (GREY, ORANGE), strict=True):
            axes.stairs(counts / counts.sum(), edges, fill=True, color=colour, alpha=0.5, label=label)
        axes.set_title(f"{'treatment' if is_treatment else 'instrument'}: {short(one.column, 34)}")
        axes.set(xlim=(0, 1), ylabel="share of rows")
        percent_ticks(axes.yaxis)
        axes.margins(y=0.3)
        axes.legend(loc="upper center", ncols=2, borderaxespad=0, borderpad=0.1)
    all_axes[-1].set_xlabel("propensity, given the covariates")
    return figure


@styled
def plot_loss(result: Findings) -> Figure:
    """The DVAE's loss over its training.

    Args:
        result: A fit that trained the DVAE.

    Examples:
        >>> import civlearn
        >>> card = civlearn.datasets.schooling().data
        >>> result = civlearn.estimate(card, "educ", "lwage", method="paper")  # doctest: +SKIP
        >>> figure = civlearn.plots.plot_loss(result)  # doctest: +SKIP
    """
    losses = result.training_loss
    if losses is None:
        raise InputError("There is no training loss: this fit did not use the DVAE.")
    figure, (axes,) = panels(2.4)
    count = len(losses)
    axes.plot((np.arange(count) + 1) / count, losses, color=BLUE)
    axes.set(xlim=(0, 1), xlabel="share of training done", ylabel="loss")
    percent_ticks(axes.xaxis)
    return figure
