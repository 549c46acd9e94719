"""Pictures of how the effect varies: between groups, with the covariates, and with the dose."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import ndtri

from civlearn.errors import InputError
from civlearn.io.frames import Name
from civlearn.report.canvas import BLUE, GREY, RULE, panels, short, styled
from civlearn.report.forest import Line, draw_forest, forest_height
from civlearn.report.plots_answer import MOST_LINES, answer_colour, effect_label, mark_answer
from civlearn.result import Findings


def main_drivers(result: Findings) -> pd.DataFrame:
    drivers = result.effect_drivers
    return drivers[np.isfinite(drivers["std_error"]) & (drivers["std_error"] > 0)].head(MOST_LINES)


def main_groups(result: Findings, column: Name | None = None) -> pd.DataFrame:
    """The largest groups of a covariate, in their own order. By default, the effect's clearest driver."""
    if column is None:
        grouped, layout = result.groupings, result.layout
        if not grouped:
            raise InputError("There are no covariates by which to group the effect.")
        owners = {layout.label(j): feature.column for j, feature in enumerate(layout.features)}
        ranked = (owners[label] for label in main_drivers(result).index if label in owners)
        column = next(name for name in (*ranked, *grouped) if name in grouped)
    groups = result.effect_by(column)
    return groups.iloc[np.sort(np.argsort(-groups["rows"].to_numpy(), kind="stable")[:MOST_LINES])]


@styled
def plot_groups(result: Findings, column: Name | None = None) -> Figure:
    """The effect in each level or quartile of a covariate; by default, the one with the clearest slope.

    Args:
        result: A result with covariates.
        column: The covariate to group by.

    Examples:
        >>> import civlearn
        >>> card = civlearn.datasets.schooling().data
        >>> result = civlearn.estimate(card, "educ", "lwage", instruments="nearc4", method="linear")
        >>> figure = civlearn.plots.plot_groups(result, "exper")
    """
    groups = main_groups(result, column)
    name = groups.index.name
    lines = [
        Line(short(label, 26), row["effect"], ((row["low"], row["high"]),), _variation_colour(result))
        for label, row in groups.iterrows()
    ]
    figure, (axes,) = panels(forest_height(len(lines)) + 0.4)
    draw_forest(axes, lines, in_view=[result.estimate])
    mark_answer(axes, result)
    count = len(result.effect_by(name))
    largest = f"\n(the {len(lines)} largest of {count:,} groups)" if count > len(lines) else ""
    figure.supxlabel(f"{effect_label(result)}, by {short(name)}{largest}", fontsize=10)
    return figure


@styled
def plot_drivers(result: Findings) -> Figure:
    """How clearly the effect rises or falls with each covariate, holding the others fixed.

    Args:
        result: A result with covariates.

    Examples:
        >>> import civlearn
        >>> card = civlearn.datasets.schooling().data
        >>> result = civlearn.estimate(card, "educ", "lwage", instruments="nearc4", method="linear")
        >>> figure = civlearn.plots.plot_drivers(result)
    """
    drivers = main_drivers(result)
    if drivers.empty:
        raise InputError("There are no covariates for the effect to vary with, or too few rows for so many.")
    figure, (axes,) = panels(forest_height(len(drivers)))
    rows = range(len(drivers))
    band = ndtri((1 + result.level) / 2)
    axes.axvspan(-band, band, color=RULE, alpha=0.35, linewidth=0)
    # Covariates have units of their own, so only standard errors put them on one axis.
    axes.barh(rows, drivers["slope"] / drivers["std_error"], height=0.55, color=_variation_colour(result))
    axes.update_datalim([(-3, 0), (3, 0)])
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.set_yticks(rows, map(short, drivers.index))
    axes.set(ylim=(len(drivers) - 0.5, -0.5), xlabel="slope of the effect, in standard errors")
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    return figure


@styled
def plot_dose_response(result: Findings) -> Figure:
    """The mean outcome if everyone had each dose, from DeepIV.

    Args:
        result: A fit of a continuous treatment by `method="deepiv"` or `"paper"`.

    Examples:
        >>> import civlearn
        >>> card = civlearn.datasets.schooling().data
        >>> options = {"instruments": "nearc4", "method": "deepiv"}
        >>> result = civlearn.estimate(card, "educ", "lwage", **options)  # doctest: +SKIP
        >>> figure = civlearn.plots.plot_dose_response(result)  # doctest: +SKIP
    """
    if result.treatment.binary:
        raise InputError("There is no dose-response curve: the treatment has only two values.")
    curve = result.dose_response()
    figure, (axes,) = panels(2.8)
    axes.plot(curve["dose"], curve["outcome"], color=answer_colour(result))
    axes.set(xlabel=short(result.treatment.name, 40), ylabel=f"mean {short(result.outcome.name)}")
    return figure


def _variation_colour(result: Findings) -> str:
    """With no column to serve as the instrument, the variation is adjustment's."""
    return BLUE if result.instruments else GREY
