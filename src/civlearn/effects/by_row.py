"""Conditional effects in the table's own units, with the whole fit's uncertainty."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from civlearn.arrays import Floats
from civlearn.design.layout import Layout
from civlearn.design.rows import Rows
from civlearn.effects.conditional import Variation
from civlearn.effects.groups import Groups


@dataclass(frozen=True)
class ConditionalEffects:
    layout: Layout
    variation: Variation
    unit: float
    shift: float  # moves the second stage's average to the result's estimate
    doubt: tuple[float, float]  # below and above: what the result's interval adds to the second stage's own
    critical: float

    def effect(self, x: Floats) -> Floats:
        return (
            _by_block(x, lambda part: self.variation.basis.expand(part) @ self.variation.slopes + self.shift)
            * self.unit
        )

    def interval(self, x: Floats) -> tuple[Floats, Floats]:
        """Around the unshrunk fit, and stretched to hold the shrunk one."""

        def ends(part: Floats) -> Floats:
            values = self.variation.basis.expand(part)
            free = values @ self.variation.free_slopes
            margin = self.critical * np.sqrt(
                np.abs(np.einsum("ij,ij->i", values @ self.variation.covariance, values))
            )
            point = values @ self.variation.slopes
            low, high = self._widened(free, free - margin, free + margin)
            return np.c_[np.minimum(low, point + self.shift), np.maximum(high, point + self.shift)]

        low, high = (_by_block(x, ends) * self.unit).T
        return low, high

    def group_table(self, groups: Groups, column: str) -> pd.DataFrame:
        effect, low, high = groups.effects.T
        low, high = self._widened(np.nan_to_num(effect), low, high)
        table = {
            "effect": (effect + self.shift) * self.unit,
            "low": low * self.unit,
            "high": high * self.unit,
        }
        return pd.DataFrame({**table, "rows": groups.rows}, index=pd.Index(groups.labels, name=column))

    def drivers(self) -> pd.DataFrame:
        features = [self.layout.features[j] for j in self.variation.basis.features]
        # A two-valued column's slope is the step from its lower value to its higher, however they are coded.
        per_unit = self.unit / np.array([feature.scale / feature.step for feature in features])
        slope, error = (
            self.variation.linear_slopes[1:] * per_unit,
            self.variation.linear_errors[1:] * per_unit,
        )
        margin = self.critical * error
        table = pd.DataFrame(
            {"slope": slope, "std_error": error, "low": slope - margin, "high": slope + margin},
            index=pd.Index([self.layout.label(int(j)) for j in self.variation.basis.features], name="column"),
        )
        return table.iloc[np.argsort(-np.abs(slope) / (error + 1e-300), kind="stable")]

    def _widened(self, centre: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        below, above = self.doubt
        moved = centre + self.shift
        return moved - np.hypot(centre - low, below), moved + np.hypot(high - centre, above)


def _by_block(x: Floats, function: Callable[[Floats], Floats]) -> Floats:
    return Rows(len(x)).map(lambda block: function(x[block]))
