"""Conditional effects in the table's own units, with the whole fit's uncertainty."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from civlearn.arrays import Floats, Interval, Ints
from civlearn.design.layout import Layout
from civlearn.design.rows import Rows
from civlearn.effects.by_level import LevelEffects
from civlearn.effects.conditional import Variation
from civlearn.effects.groups import Groups
from civlearn.inference.confidence import EVERYTHING, Estimate, critical_value


@dataclass(frozen=True)
class ConditionalEffects:
    layout: Layout
    variation: Variation
    unit: float
    shift: float  # moves the second stage's average to the result's estimate
    doubt: Interval = (0.0, 0.0)  # below and above: what the result's interval adds to the second stage's own
    critical: float = 0.0
    dof: float = math.inf
    std_error: float = 0.0  # of the second stage's average
    possible: Interval = EVERYTHING  # what a bounded outcome allows, in the table's units
    by_level: tuple[LevelEffects, ...] = ()  # the fixed effects that it varies with

    def encode(self, data: Any) -> Floats:
        """New rows as `x` for the methods below: the features, and then the codes for `by_level`."""
        frame = self.layout.named(data)
        x, codes = self.layout.matrix(frame), [own.codes(self.layout, frame) for own in self.by_level]
        return np.column_stack([x, *codes]) if codes else x

    def at_level(self, level: float, estimate: float, interval: Interval) -> ConditionalEffects:
        """With intervals at `level`, at which the result's own `estimate` has `interval`."""
        critical = math.sqrt(critical_value(self.dof, level))
        own = critical * self.std_error
        below, above = (math.sqrt(max(((end - estimate) / self.unit) ** 2 - own**2, 0.0)) for end in interval)
        return replace(self, doubt=(below, above), critical=critical)

    def effect(self, x: Floats) -> Floats:
        expand, slopes = self.variation.basis.expand, self.variation.slopes
        shift = self.shift + sum(own.shifts[codes] for own, codes in self._levels(x))
        return self.in_units(Rows(len(x)).map(lambda block: expand(x[block]) @ slopes) + shift)

    def interval(self, x: Floats) -> tuple[Floats, Floats]:
        def ends(block: slice) -> Floats:
            shift = variance = np.zeros(1)
            for own, codes in self._levels(x[block]):
                shift, variance = shift + own.shifts[codes], variance + own.variances[codes]
            return self._ends(self.variation.basis.expand(x[block]), shift, variance)

        low, high = Rows(len(x)).map(ends).T
        return low, high

    def average(self, x: Floats) -> Estimate:
        """Over these rows, taken as given. The model is linear in its basis, so this is the mean row's."""
        totals = sum(self.variation.basis.expand(x[block]).sum(axis=0) for block in Rows(len(x)).blocks())
        means = np.atleast_2d(totals) / len(x)
        shift = variance = np.zeros(1)
        for own, codes in self._levels(x):
            shares = np.bincount(codes % len(own.shifts), minlength=len(own.shifts)) / len(x)
            shift, variance = shift + shares @ own.shifts, variance + shares**2 @ own.variances
        estimate, ((low, high),) = float(self.effect(x).mean()), self._ends(means, shift, variance).tolist()
        error = float(self._errors(means, variance)[0]) * self.unit
        return Estimate(estimate, error, (min(low, estimate), max(high, estimate)))

    def group_table(self, groups: Groups, *names: str) -> pd.DataFrame:
        effect, low, high = groups.effects.T
        low, high = self._widened(np.nan_to_num(effect), low, high)
        figures = self.in_units(np.c_[effect + self.shift, low, high])
        table = pd.DataFrame(figures, columns=["effect", "low", "high"], index=pd.Index(list(groups.labels)))
        return table.assign(rows=groups.rows).rename_axis(list(names))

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

    def in_units(self, effects: Floats) -> Floats:
        return np.clip(effects * self.unit, *self.possible)

    def _levels(self, x: Floats) -> Iterator[tuple[LevelEffects, Ints]]:
        return zip(self.by_level, x[:, len(self.layout.features) :].T.astype(np.intp), strict=True)

    def _errors(self, values: Floats, variance: Floats) -> Floats:
        return np.sqrt(np.abs(np.einsum("ij,ij->i", values @ self.variation.covariance, values)) + variance)

    def _ends(self, values: Floats, shift: Floats, variance: Floats) -> Floats:
        """Around the unshrunk fit, and stretched to hold the shrunk one. The last two are the levels' own."""
        free, margin = (
            values @ self.variation.free_slopes + shift,
            self.critical * self._errors(values, variance),
        )
        point = values @ self.variation.slopes + shift + self.shift
        low, high = self._widened(free, free - margin, free + margin)
        return self.in_units(np.c_[np.minimum(low, point), np.maximum(high, point)])

    def _widened(self, centre: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        below, above = self.doubt
        moved = centre + self.shift
        return moved - np.hypot(centre - low, below), moved + np.hypot(high - centre, above)
