"""A check of the conditional effects on rows that their model never saw.

The groups are the sorted effects of Chernozhukov, Demirer, Duflo and Fernandez-Val (2018), on one split.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from civlearn import phrases
from civlearn.arrays import Floats, Ints
from civlearn.design.design import RowFunction, Sample
from civlearn.effects.by_row import ConditionalEffects
from civlearn.effects.grouping import Grouping
from civlearn.effects.groups import Groups, group_effects
from civlearn.effects.precision import precision_weights, weighted_variation
from civlearn.inference.second_stage import SecondStage
from civlearn.nuisance.controls import Controls
from civlearn.section import Section

_LEAST_ROWS, _LEAST_UNITS = 400, 20
_FIFTHS = ("lowest fifth", "second fifth", "middle fifth", "fourth fifth", "highest fifth")
_BETTER_HALF = "gain: the better half, over a random half"
_OVER_NOBODY = "gain: those predicted above 0, over nobody"
_OVER_EVERYONE = "gain: those predicted above 0, over everyone"
_TEXT = (
    "The model of the effect was fitted again on half of the rows. The other half was sorted by its "
    "predictions, and the effect in each fifth was estimated with no such model. A gain is the rise in the "
    "mean outcome of all rows when the model picks who is treated. "
)


def holdout(
    stage: SecondStage, controls: Controls, scale: ConditionalEffects, level: float
) -> Section | None:
    """None with no covariates, or too few rows or clusters. `scale` has the units and the added doubt."""
    design, head = stage.design, controls.head
    if not len(controls.features) or design.count < _LEAST_ROWS or design.units < _LEAST_UNITS:
        return None
    held = design.folds(2, controls.seed)
    trained = replace(stage, instrument=lambda block: stage.instrument(block) * (1 - held(block)))
    half = weighted_variation(trained, controls, precision_weights(stage, controls))
    # Rounding keeps rows with equal covariates on one side of each cut.
    predicted = design.cached(lambda b: (half.basis.expand(b.x) @ half.slopes + scale.shift).round(12))

    seen = predicted(head)
    weights = head.rows.weigh(np.ones(head.count))
    *cuts, median = np.quantile(seen, [0.2, 0.4, 0.6, 0.8, 0.5], weights=weights, method="inverted_cdf")
    # With ties, the median itself may be the highest prediction.
    divisions = [np.array(cuts), np.array([min(median, np.nextafter(seen.max(), -np.inf))]), np.zeros(1)]
    fifths, halves, signs = group_effects(stage, [_sorted(predicted, held, c) for c in divisions], level)

    def means(cuts: Floats, groups: Groups, values: Floats) -> Floats:
        totals = np.bincount(np.searchsorted(cuts, seen), weights * values, len(cuts) + 1)
        return totals[list(groups.labels)] / head.count

    def described(cuts: Floats, groups: Groups) -> tuple[Floats, pd.DataFrame]:
        """Each group's share of all rows, and its table."""
        shares, table = means(cuts, groups, np.ones(head.count)), scale.group_table(groups, "")
        table.insert(0, "predicted", scale.in_units(means(cuts, groups, seen) / np.maximum(shares, 1e-300)))
        return shares, table

    table = described(divisions[0], fifths)[1].rename(index=dict(enumerate(_FIFTHS)))
    shares, by_half = described(divisions[1], halves)
    if len(by_half) == 2:
        table.loc[_BETTER_HALF] = [*_difference(by_half) * shares.prod(), by_half["rows"].sum()]
    shares, by_sign = described(divisions[2], signs)
    for share, (positive, row) in zip(shares, by_sign.iterrows(), strict=True):
        predicted_gain, gain, *ends = row.iloc[:4] * share * (1 if positive else -1)
        table.loc[_OVER_NOBODY if positive else _OVER_EVERYONE] = [
            predicted_gain,
            gain,
            *sorted(ends),
            row["rows"],
        ]
    table = table.astype({"rows": int}).rename_axis("held-out rows")
    return Section.of("holdout", "Held-out check of the conditional effects", _TEXT + _reading(table), table)


def _sorted(predicted: RowFunction, held: RowFunction, cuts: Floats) -> Grouping:
    def codes(block: Sample) -> Ints:
        return np.where(held(block), np.searchsorted(cuts, predicted(block)), -1)

    return Grouping(tuple(range(len(cuts) + 1)), codes)


def _difference(halves: pd.DataFrame) -> Floats:
    """The upper half's figures less the lower's. The ends combine theirs as in Zou and Donner (2008)."""
    lower, upper = (halves.iloc[position] for position in (0, 1))
    gap = upper["effect"] - lower["effect"]
    below = np.hypot(upper["effect"] - upper["low"], lower["high"] - lower["effect"])
    above = np.hypot(upper["high"] - upper["effect"], lower["effect"] - lower["low"])
    ends = (-np.inf, np.inf) if np.isnan(gap) else (gap - below, gap + above)
    return np.array([upper["predicted"] - lower["predicted"], gap, *ends])


def _reading(table: pd.DataFrame) -> str:
    if _BETTER_HALF not in table.index or not table.loc[_BETTER_HALF, "low"] > 0:
        return "These rows do not show that the model picks better than chance."
    gain = table.loc[_BETTER_HALF]
    return (
        f"The model picks better than chance: treating its better half, and not a random half, adds "
        f"{phrases.number(gain['effect'])} ({phrases.interval((gain['low'], gain['high']))})."
    )
