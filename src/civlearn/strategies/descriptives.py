"""Each column's mean and spread, and its mean in each arm. No extreme is kept, as one row would own it."""

import numpy as np
import pandas as pd

from civlearn.arrays import Floats
from civlearn.design.design import Design, Sample
from civlearn.design.layout import Layout
from civlearn.design.targets import Target
from civlearn.inference.least_squares import side_by_side
from civlearn.section import Section

_MOST_TERMS = 100  # of the covariates, and of the instruments


def section(design: Design) -> Section:
    layouts = {"z": design.instruments, "x": design.covariates}
    labels, centers, scales = zip(
        *map(_target_units, (design.outcome, design.treatment)),
        *(units for layout in layouts.values() for units in _feature_units(layout)),
        strict=True,
    )
    gaps = {name: _gaps(layout) for name, layout in layouts.items()}

    def sums(block: Sample) -> Floats:
        """(3, arms, columns): the weights, values and squares of the rows that have each column."""
        arms = block.rows.weigh(
            np.c_[1 - block.w, block.w] if design.treatment.binary else np.ones((block.count, 1))
        )
        parts = []
        for values, pairs in (
            (side_by_side(block.y, block.w), []),
            (block.z, gaps["z"]),
            (block.x, gaps["x"]),
        ):
            shown = values[:, :_MOST_TERMS]
            present = np.repeat(arms.sum(axis=0)[:, None], shown.shape[1], axis=1)
            for feature, flag in pairs:  # a gap holds zero, so it adds nothing to the other sums
                present[:, feature] -= (values[:, flag] > 0) @ arms
            parts.append([present, arms.T @ shown, arms.T @ shown**2])
        return np.concatenate(parts, axis=2)

    by_arm = design.total(sums)
    with np.errstate(invalid="ignore", divide="ignore"):  # a column may be missing in a whole arm
        mean, square = by_arm[1:].sum(axis=1) / by_arm[0].sum(axis=0)
        means = {"mean": mean}
        if design.treatment.binary:
            means |= dict(zip(("untreated", "treated"), by_arm[1] / by_arm[0], strict=True))
    table = pd.DataFrame(
        {
            name: _unstandardised(values, np.array(centers), np.array(scales))
            for name, values in means.items()
        },
        index=pd.Index(labels, name="column"),
    )
    table.insert(1, "std_dev", np.sqrt(np.maximum(square - mean**2, 0)) * scales)
    text = "Means over the rows used, with any weights. The mean of a category's level is its share."
    if design.treatment.binary:
        text += " The two arms are compared as they stand, with no adjustment."
    if any(len(layout.features) > _MOST_TERMS for layout in layouts.values()):
        text += f" Only the first {_MOST_TERMS} terms are shown."
    return Section.of("descriptives", "Descriptive statistics", text, table)


def _target_units(target: Target) -> tuple[str, float, float]:
    if target.binary:
        return target.name + ("" if target.levels == ("0", "1") else f" = {target.levels[1]}"), 0.0, 1.0
    return target.name, target.center, target.scale


def _feature_units(layout: Layout) -> list[tuple[str, float, float]]:
    return [(layout.label(j), one.center, one.scale) for j, one in enumerate(layout.features[:_MOST_TERMS])]


def _gaps(layout: Layout) -> list[tuple[int, int]]:
    """Each shown feature that has gaps, with the feature that flags them."""
    flags = {one.column: j for j, one in enumerate(layout.features) if one.kind == "missing"}
    shown = enumerate(layout.features[:_MOST_TERMS])
    return [(j, flags[one.column]) for j, one in shown if one.column in flags and one.kind != "missing"]


def _unstandardised(means: Floats, centers: Floats, scales: Floats) -> Floats:
    """A mean that is zero but for rounding is zero."""
    values = centers + scales * means
    return np.where(np.abs(values) < 1e-10 * scales, 0.0, values)
