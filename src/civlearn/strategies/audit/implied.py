"""Each column in turn as the instrument of a 2SLS that adjusts for all the others."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from civlearn.arrays import Floats, Ints
from civlearn.design.design import Design, RowFunction, Sample
from civlearn.design.layout import Layout
from civlearn.inference.least_squares import side_by_side, solve, with_intercept

_AT_ONCE = 100  # columns whose covariance is formed together; only its 2 x 2 blocks are needed
_LEAST_ROBUST = 0.7  # of the classical variance; a few rows with high leverage can make the robust one tiny


def own_features(layout: Layout) -> list[Ints]:
    """Each column's features. That a value is missing is adjusted for, and is no part of an instrument."""
    flag = np.array([feature.kind == "missing" for feature in layout.features], dtype=bool)
    groups = np.split(np.argsort(layout.owner, kind="stable"), np.cumsum(np.bincount(layout.owner))[:-1])
    return [own if flag[own].all() else own[~flag[own]] for own in groups if len(own)]


@dataclass(frozen=True, eq=False)
class Implied:
    """Arrays have a row for each column. On an axis of length 2 the outcome is first, then the treatment."""

    design: Design

    @cached_property
    def own(self) -> list[Ints]:
        return own_features(self.design.all_columns)

    @cached_property
    def terms(self) -> Ints:
        return np.array([len(own) for own in self.own], dtype=int)

    @cached_property
    def values(self) -> RowFunction:
        """A constant, the features, the outcome and the treatment, less any fixed effects."""
        return self.design.within(lambda block: with_intercept(block.x, block.z, block.y, block.w))

    @cached_property
    def _sums(self) -> Floats:
        return self.design.gram(self.values) / self.design.count

    @cached_property
    def moments(self) -> Floats:
        """The covariance of the features, the outcome and the treatment."""
        return self._sums[1:, 1:] - np.outer(self._sums[0, 1:], self._sums[0, 1:])

    @cached_property
    def precision(self) -> Floats:
        """The inverse of the features' covariance."""
        return solve(self.moments[:-2, :-2], np.eye(len(self.moments) - 2))

    @cached_property
    def coefficients(self) -> Floats:
        """(features, 2): of the outcome and the treatment on all the features."""
        return self.precision @ self.moments[:-2, -2:]

    @cached_property
    def noise(self) -> Floats:
        """(2, 2): the covariance of what the features leave."""
        design = self.design
        spare = max(design.count - design.spent(len(self.precision) + 1), 1)
        left = self.moments[-2:, -2:] - self.moments[-2:, :-2] @ self.coefficients
        return left * design.count / spare + 1e-12 * np.eye(2)

    @cached_property
    def directions(self) -> Floats:
        """(features, columns): what the others leave of each column, scaled to variance 1."""
        directions = np.empty((len(self.precision), len(self.own)))
        for direction, own in zip(directions.T, self.own, strict=True):
            inner = self.precision[np.ix_(own, own)]
            mix = np.linalg.solve(inner, self.coefficients[own, 1] + 1e-100)
            direction[:] = self.precision[:, own] @ mix / np.sqrt(mix @ inner @ mix)
        return directions

    @cached_property
    def _fitted(self) -> Floats:
        return self.directions.T @ self.moments[:-2, -2:]

    @cached_property
    def _robust(self) -> Floats:
        """(columns, 2, 2): the covariance of `_fitted`, had the directions been fixed in advance."""
        design, count = self.design, len(self.own)
        robust = np.empty((count, 2, 2))
        for start in range(0, count, _AT_ONCE):
            directions = self.directions[:, start : start + _AT_ONCE]

            def scores(block: Sample, directions: Floats = directions) -> Floats:
                values = self.values(block)
                x = values[:, 1:-2] - self._sums[0, 1:-2]
                left = values[:, -2:] - self._sums[0, -2:] - x @ self.coefficients
                alone = (directions.T @ x.T).T
                return side_by_side(alone * left[:, :1], alone * left[:, 1:])

            whole = design.score_covariance(scores).reshape(2, -1, 2, directions.shape[1])
            robust[start : start + _AT_ONCE] = np.einsum("aibi->iab", whole)
        robust *= design.correction(len(self.precision) + 1) / design.count**2
        classical = self.noise / design.count
        least = (np.einsum("iaa->ia", robust) / np.diag(classical)).min(axis=1)
        return robust + np.maximum(_LEAST_ROBUST - least, 0)[:, None, None] * classical

    @cached_property
    def strength(self) -> Floats:
        """The first-stage F, which is near 1 for noise however many levels it has."""
        return self._fitted[:, 1] ** 2 / self._robust[:, 1, 1] / self.terms

    @cached_property
    def slopes(self) -> Floats:
        """(columns, 2). Mixing levels by their own fitted slopes leans towards adjustment (Nagar, 1959)."""
        slopes = self._fitted - (self.terms - 1)[:, None] * self._overfit
        return np.c_[slopes[:, 0], np.maximum(slopes[:, 1], 1e-12)]

    @cached_property
    def covariance(self) -> Floats:
        """(columns, 2, 2), of `slopes`. The second term is the price of fitting the mix (Bekker, 1994)."""
        return self._robust + np.einsum("i,ia,ib->iab", self.terms - 1, self._overfit, self._overfit)

    @property
    def _overfit(self) -> Floats:
        return (
            np.outer(self._robust[:, 1, 1] / np.maximum(self._fitted[:, 1], 1e-12), self.noise[1])
            / (self.noise[1, 1])
        )

    @property
    def effect(self) -> Floats:
        """NaN for a column that does not move the treatment at all."""
        return np.where(self.slopes[:, 1] > 1e-9, self.slopes[:, 0] / self.slopes[:, 1], np.nan)

    @cached_property
    def disagreement(self) -> Floats:
        """The variance of the outcome that a category's levels explain, beyond one effect and chance."""
        excess = np.zeros(len(self.own))
        for j in np.flatnonzero(self.terms > 1):
            own, spare = self.own[j], self.terms[j] - 1
            contrast = np.array([1.0, -self._fitted[j, 0] / self._fitted[j, 1]])
            direct = self.coefficients[own] @ contrast
            chance = (spare + 2 * np.sqrt(2 * spare)) * contrast @ self._robust[j] @ contrast
            excess[j] = max(direct @ solve(self.precision[np.ix_(own, own)], direct) - chance, 0.0)
        return excess
