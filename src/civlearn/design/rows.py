"""Sums over rows that respect weights and clusters and never hold more than a block in memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from civlearn.arrays import Floats, Ints

_BLOCK_ROWS = 16_384

BlockFunction = Callable[[slice], Floats]


@dataclass(frozen=True)
class Rows:
    count: int
    weights: Floats | None = None  # positive, with mean 1
    cluster: Ints | None = None  # sorted, so that a cluster's rows are adjacent

    @cached_property
    def _starts(self) -> Ints:
        assert self.cluster is not None
        return np.flatnonzero(np.diff(self.cluster, prepend=-1))

    @property
    def units(self) -> int:
        """The number of independent draws: clusters if there are any, else rows."""
        return self.count if self.cluster is None else len(self._starts)

    def blocks(self) -> Iterator[slice]:
        """Consecutive slices that never split a cluster."""
        cuts = np.arange(0, max(self.count, 1), _BLOCK_ROWS)
        if self.cluster is not None:
            cuts = np.unique(self._starts[np.searchsorted(self._starts, cuts, side="right") - 1])
        return map(slice, cuts, [*cuts[1:], self.count])

    def weigh(self, values: Floats, block: slice = slice(None), power: float = 1.0) -> Floats:
        if self.weights is None:
            return values
        return (values.T * self.weights[block] ** power).T

    def mean(self, values: Floats) -> Floats:
        return values.mean(axis=0) if self.weights is None else self.weights @ values / self.count

    def unit_sums(self, values: Floats, block: slice = slice(None)) -> Floats:
        """One row for each independent unit."""
        if self.cluster is None:
            return values
        return np.add.reduceat(values, np.flatnonzero(np.diff(self.cluster[block], prepend=-1)), axis=0)

    def gram(self, features: BlockFunction) -> Floats:
        """The weighted sum of each row's outer product."""
        return _outer_sum(self.weigh(features(block), block, 0.5) for block in self.blocks())

    def score_covariance(self, scores: BlockFunction) -> Floats:
        """The covariance of a weighted sum of mean-zero scores, robust to unequal noise and clusters."""
        return _outer_sum(self.unit_sums(self.weigh(scores(block), block), block) for block in self.blocks())

    def correction(self, parameters: int) -> float:
        """The small-sample factor on a robust covariance: HC1, or CR1 with clusters."""
        return (self.count - 1) / (self.count - parameters) * self.units / (self.units - 1)

    def dof(self, parameters: int) -> int:
        """Degrees of freedom for critical values."""
        return self.count - parameters if self.cluster is None else self.units - 1

    def map(self, function: BlockFunction) -> Floats:
        """`function` of every block, stacked."""
        first, *rest = self.blocks()
        values = function(first)
        stacked = np.empty((self.count, *values.shape[1:]), dtype=values.dtype)
        stacked[first] = values
        for block in rest:
            stacked[block] = function(block)
        return stacked

    def subset(self, limit: int) -> tuple[Ints | slice, "Rows"]:
        """At most `limit` rows, the same ones on every call."""
        if self.count <= limit:
            return slice(None), self
        index = np.sort(np.random.default_rng(0).choice(self.count, limit, replace=False))
        weights = None if self.weights is None else self.weights[index] / self.weights[index].mean()
        return index, Rows(limit, weights, None if self.cluster is None else self.cluster[index])

    def folds(self, count: int, seed: int) -> Ints:
        """Each row's fold. A cluster is never split."""
        fold = np.random.default_rng(seed).permutation(np.arange(self.units) % count).astype(np.int8)
        if self.cluster is None:
            return fold
        return np.repeat(fold, np.diff(self._starts, append=self.count))


def _outer_sum(parts: Iterator[Floats]) -> Floats:
    return np.asarray(sum(part.T @ part for part in parts))
