"""The effect within groups of one covariate, with no model of how it varies."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from civlearn.arrays import Floats, Ints
from civlearn.design.design import MIN_CLUSTERS, Sample
from civlearn.design.layout import Layout
from civlearn.inference.confidence import EVERYTHING, critical_value, single_instrument_interval
from civlearn.inference.second_stage import SecondStage

_LEAST_ROWS = 20
_MOST_VALUES = 8  # a number with more distinct values is cut at its quartiles


@dataclass(frozen=True)
class Groups:
    labels: tuple[str, ...]
    rows: Ints
    effects: Floats  # (groups, 3): the effect and the ends of its interval


def group_effects(stage: SecondStage, sample: Sample, column: str, level: float) -> Groups:
    labels, group = _groups(sample.x, sample.covariates, column)
    rows, columns = sample.rows, stage.scores.columns
    products = rows.weigh(sample.values(lambda b: columns(b)[:, -2:] * stage.instrument(b)[:, None]))
    counts = np.bincount(group, minlength=len(labels))
    cell, cell_group = np.arange(rows.count), group
    if rows.cluster is not None:
        found, cell = np.unique(rows.cluster * len(labels) + group, return_inverse=True)
        products, cell_group = (
            np.array([np.bincount(cell, part) for part in products.T]).T,
            found % len(labels),
        )

    effects = np.tile([np.nan, *EVERYTHING], (len(labels), 1))
    order = np.argsort(cell_group, kind="stable")
    ends = np.cumsum(np.bincount(cell_group, minlength=len(labels)))
    for effect, count, own in zip(effects, counts, np.split(products[order], ends[:-1]), strict=True):
        totals = own.sum(axis=0)
        if count >= _LEAST_ROWS and totals[1]:
            effect[0] = totals[0] / totals[1]
            if len(own) >= MIN_CLUSTERS:
                effect[1:] = single_instrument_interval(
                    totals, np.cov(own.T) * len(own), critical_value(len(own) - 1, level)
                )
    present = counts > 0
    return Groups(tuple(np.array(labels)[present].tolist()), counts[present], effects[present])


def _groups(x: Floats, layout: Layout, column: str) -> tuple[list[str], Ints]:
    own = [(feature, x[:, j]) for j, feature in enumerate(layout.features) if feature.column == column]
    first, values = own[0]
    if first.kind in ("number", "two_valued"):
        raw = values * first.scale + first.center
        known = raw if own[-1][0].kind != "missing" else raw[own[-1][1] < 0]
        distinct = (
            np.unique(known[:50_000]) if first.kind == "number" else np.array([known.min(), known.max()])
        )
        if len(distinct) <= _MOST_VALUES and np.isin(known, distinct).all():
            cuts = (distinct[1:] + distinct[:-1]) / 2
            labels = [_number(value, first.scale) for value in distinct]
        else:
            cuts = np.unique(
                np.quantile(known[:: max(1, len(known) // 50_000)], [0.25, 0.5, 0.75], method="lower")
            )
            edges = [_number(cut, first.scale) for cut in cuts]
            labels = [
                f"up to {edges[0]}",
                *(f"over {a} to {b}" for a, b in pairwise(edges)),
            ]
            labels.append(f"over {edges[-1]}")
        group = np.searchsorted(cuts, raw)
    else:
        # Rows with no dummy set are the reference level, and any level that other columns determine.
        levels = layout.levels.get(column, ("present",))
        coded = {feature.level for feature, _ in own}
        labels = [" or ".join(level for position, level in enumerate(levels) if position not in coded)]
        group = np.zeros(len(values), dtype=int)
    for feature, values in own:
        if feature.kind in ("level", "missing"):
            group[values > 0] = len(labels)
            labels.append("missing" if feature.kind == "missing" else layout.levels[column][feature.level])
    return labels, group


def _number(value: float, scale: float) -> str:
    """Short, and free of the rounding error that standardising leaves."""
    return f"{round(float(value), 3 - int(np.floor(np.log10(scale)))) + 0.0:.12g}"
