"""Basis terms that no few curves imitate: rules with thresholds, cycles, staircases, grids and surfaces."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

import numpy as np

from civlearn.arrays import Flags, Floats, Ints
from civlearn.inference.least_squares import side_by_side

_HEIGHT = 2.0  # gives a rule that holds for half of the rows a variance of 1, like the other terms
_REACH = 4.0  # standard deviations, beyond which a slope is flat


@dataclass(frozen=True)
class Axis:
    """A feature or a weighted sum of several; with a frequency, the place in its cycle, from 0 to 1."""

    features: tuple[int, ...]
    weights: tuple[float, ...] = (1.0,)
    frequency: float = 0.0
    quadratic: bool = False  # the sum goes on over their squares and products, as a distance does

    def inputs(self, x: Floats) -> list[Floats]:
        """A column for each weight."""
        own = [x[:, j] for j in self.features]
        return own + [a * b for a, b in combinations_with_replacement(own, 2)] if self.quadratic else own

    def values(self, x: Floats) -> Floats:
        total = np.asarray(sum(a * weight for a, weight in zip(self.inputs(x), self.weights, strict=True)))
        return total * self.frequency % 1 if self.frequency else total


@dataclass(frozen=True)
class Condition:
    axis: Axis
    cut: float
    above: bool = True

    def holds(self, x: Floats) -> Flags:
        return (self.axis.values(x) > self.cut) == self.above


@dataclass(frozen=True)
class Rule:
    """A step, or a feature's slope, among the rows that meet every condition."""

    conditions: tuple[Condition, ...]
    slope: int | None = None

    @property
    def features(self) -> set[int]:
        stepped = {feature for condition in self.conditions for feature in condition.axis.features}
        return stepped if self.slope is None else stepped | {self.slope}

    @property
    def free_weights(self) -> int:
        return sum(len(condition.axis.weights) - 1 for condition in self.conditions)

    def columns(self, x: Floats) -> Floats:
        values = (
            np.full(len(x), _HEIGHT) if self.slope is None else np.clip(x[:, self.slope], -_REACH, _REACH)
        )
        for condition in self.conditions:
            values *= condition.holds(x)
        return values


@dataclass(frozen=True)
class Cells:
    """A level of its own for each combination of the conditions."""

    conditions: tuple[Condition, ...]

    @property
    def features(self) -> set[int]:
        return Rule(self.conditions).features

    def codes(self, x: Floats) -> Ints:
        return np.asarray(sum(one.holds(x) << place for place, one in enumerate(self.conditions)))

    def columns(self, x: Floats) -> Floats:
        return _HEIGHT * (self.codes(x) == np.arange(1, 2 ** len(self.conditions))[:, None]).T


@dataclass(frozen=True)
class Wave:
    """A sine and a cosine. Times the feature, they let a cycle grow, or mend a small error in its length."""

    feature: int
    frequency: float
    growing: bool = False
    within: Rule = Rule(())  # the subgroup that has it

    @property
    def features(self) -> set[int]:
        return {self.feature} | self.within.features

    def harmonics(self, count: int) -> list[Wave]:
        return [replace(self, frequency=self.frequency * (1 + order)) for order in range(count)]

    def columns(self, x: Floats) -> Floats:
        angle = 2 * np.pi * self.frequency * x[:, self.feature]
        waves = side_by_side(np.cos(angle), np.sin(angle))
        if self.within.conditions:
            waves *= self.within.columns(x)[:, None]
        return waves * np.clip(x[:, [self.feature]], -_REACH, _REACH) if self.growing else waves


@dataclass(frozen=True)
class Grid:
    """A linear spline. With a knot at each value of a code, it is that code's dummies."""

    axis: Axis
    knots: Floats

    @property
    def features(self) -> set[int]:
        return set(self.axis.features)

    def columns(self, x: Floats) -> Floats:
        count, each = len(self.knots), np.arange(len(x))
        place = np.interp(self.axis.values(x), self.knots, np.arange(count))
        below = np.minimum(place.astype(int), count - 2)
        hats = np.zeros((len(x), count), order="F")
        hats[each, below], hats[each, below + 1] = _HEIGHT * (below + 1 - place), _HEIGHT * (place - below)
        return hats


@dataclass(frozen=True)
class Staircase:
    """A level of its own between each two cuts."""

    axis: Axis
    cuts: Floats

    @property
    def features(self) -> set[int]:
        return set(self.axis.features)

    def columns(self, x: Floats) -> Floats:
        level = np.searchsorted(self.cuts, self.axis.values(x))
        return _HEIGHT * (level == np.arange(1, len(self.cuts) + 1)[:, None]).T


@dataclass(frozen=True)
class Surface:
    """Gaussian bumps over a few features."""

    over: tuple[int, ...]
    centres: Floats  # (bumps, features)
    width: float

    @property
    def features(self) -> set[int]:
        return set(self.over)

    def columns(self, x: Floats) -> Floats:
        points = x[:, self.over]
        squares = np.add.outer((self.centres**2).sum(axis=1), (points**2).sum(axis=1))
        exponent = (self.centres @ points.T - squares / 2).T / self.width**2
        return _HEIGHT * np.exp(np.maximum(exponent, -30))  # denormal numbers would slow every product


Pattern = Rule | Cells | Wave | Grid | Staircase | Surface


def pattern_columns(x: Floats, patterns: Sequence[Pattern]) -> Floats:
    return side_by_side(x[:, :0], *(pattern.columns(x) for pattern in patterns))
