"""The rows of a table in memory: their weights, clusters and fixed effects, and sums that respect them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from civlearn.arrays import Floats, Ints
from civlearn.design.fixed_effects import FixedEffects, varies
from civlearn.design.threads import each_block

BLOCK_ROWS = 16_384
LARGEST_SUBSET = 500_000
_SMALL_GROUP = 10  # rows of a level, in a subset
_FOLD_CYCLE = 1_000_003

BlockFunction = Callable[[slice], Floats]


@dataclass(frozen=True)
class Rows:
    count: int
    weights: Floats | None = None  # positive, with mean 1
    cluster: Ints | None = None  # sorted, so that a cluster's rows are adjacent
    second_cluster: Ints | None = None  # with two-way clusters, the way that has more
    fixed_effects: FixedEffects | None = None

    @cached_property
    def starts(self) -> Ints:
        """Each cluster's first row."""
        assert self.cluster is not None
        return np.flatnonzero(np.diff(self.cluster, prepend=-1))

    @property
    def units(self) -> int:
        """The number of independent draws: clusters if there are any, else rows."""
        return self.count if self.cluster is None else len(self.starts)

    @cached_property
    def absorbed(self) -> int:
        """The fixed effects that a covariance must pay for."""
        clusters = [codes for codes in (self.cluster, self.second_cluster) if codes is not None]
        return 0 if self.fixed_effects is None else self.fixed_effects.parameters(clusters)

    def blocks(self) -> list[slice]:
        """Consecutive slices that never split a cluster."""
        cuts = np.arange(0, max(self.count, 1), BLOCK_ROWS)
        if self.cluster is not None:
            cuts = np.unique(self.starts[np.searchsorted(self.starts, cuts, side="right") - 1])
        return list(map(slice, cuts, [*cuts[1:], self.count], strict=True))

    def at(self, block: slice | Ints) -> Rows:
        """Some of the rows, as part of a sum over all of them."""
        count = len(range(self.count)[block]) if isinstance(block, slice) else len(block)
        parts = (self.weights, self.cluster, self.second_cluster)
        weights, cluster, second = (None if part is None else part[block] for part in parts)
        return Rows(count, weights, cluster, second)

    def weigh(self, values: Floats, block: slice = slice(None), power: float = 1.0) -> Floats:
        if self.weights is None:
            return values
        return (values.T * self.weights[block] ** power).T

    def mean(self, values: Floats) -> Floats:
        return values.mean(axis=0) if self.weights is None else self.weights @ values / self.count

    def within(self, values: Floats) -> Floats:
        """`values` less the fixed effects, if there are any. A column that they determine becomes zero."""
        if self.fixed_effects is None or not values.size:
            return values
        return self.fixed_effects.remove(values)

    def sparse_within_gram(self, columns: Any) -> tuple[Floats, Floats]:
        """As `Design.within_gram`, for a sparse matrix."""
        weighted = columns if self.weights is None else columns.multiply(self.weights[:, None]).tocsr()
        gram = (weighted.T @ columns).toarray()
        if self.fixed_effects is None:
            return gram, gram[:0]
        return self.less_explained(gram, self.fixed_effects.sparse_totals(weighted))

    def less_explained(self, gram: Floats, totals: Floats) -> tuple[Floats, Floats]:
        """A Gram matrix less the fixed effects' part of it, and those effects."""
        assert self.fixed_effects is not None
        effects = self.fixed_effects.solve(totals, np.diag(gram))
        left = gram - (effects.T @ totals + totals.T @ effects) / 2
        return left * np.outer(*[varies(np.diag(left), np.diag(gram))] * 2), effects

    def unit_sums(self, values: Floats, block: slice = slice(None)) -> Floats:
        """One row for each independent unit."""
        return values if self.cluster is None else _run_sums(values, self.cluster[block])

    def total(self, function: BlockFunction) -> Floats:
        """The sum of `function` over the blocks."""
        total: Any = 0

        def add(part: Floats) -> None:
            nonlocal total
            total = total + part

        each_block(function, self.blocks(), add)
        return np.asarray(total)

    def gram(self, features: BlockFunction) -> Floats:
        """The weighted sum of each row's outer product."""
        return self.total(lambda block: _outer(self.weigh(features(block), block, 0.5)))

    def score_covariance(self, scores: BlockFunction) -> Floats:
        """The covariance of a weighted sum of mean-zero scores, robust to unequal noise and clusters."""
        one_way = self.total(lambda b: _outer(self.unit_sums(self.weigh(scores(b), b), b)))
        if self.second_cluster is None:
            return one_way
        sizes, axes = np.linalg.eigh(np.atleast_2d(one_way + self._second_way(scores)))
        return ((axes * np.abs(sizes)) @ axes.T).reshape(one_way.shape)  # the sum can be negative by chance

    def _second_way(self, scores: BlockFunction) -> Floats:
        """What a second way of clustering adds: V2 - V12 (Cameron, Gelbach and Miller, 2011)."""
        assert self.cluster is not None and self.second_cluster is not None
        values = self.weigh(self.map(scores))
        pairs = self.cluster * (int(self.second_cluster.max()) + 1) + self.second_cluster
        second, both = (_outer(group_sums(values, codes)[1]) for codes in (self.second_cluster, pairs))
        return second - both

    def correction(self, parameters: int) -> float:
        """The small-sample factor on a robust covariance: HC1, or CR1 with clusters."""
        return correction(self.count, self.units, parameters + self.absorbed)

    def dof(self, parameters: int) -> int:
        """Degrees of freedom for critical values."""
        return self.count - parameters - self.absorbed if self.cluster is None else self.units - 1

    def map(self, function: BlockFunction) -> Floats:
        """`function` of every block, stacked."""
        first, *rest = self.blocks()
        values = function(first)
        if not rest:
            return values
        order = "F" if values.flags.f_contiguous else "C"
        stacked = np.empty((self.count, *values.shape[1:]), dtype=values.dtype, order=order)  # type: ignore[call-overload]
        stacked[first] = values
        each_block(lambda block: stacked.__setitem__(block, function(block)), rest, lambda _: None)
        return stacked

    def subset(self, limit: int, numbers: Ints | None = None) -> tuple[Ints | slice, Rows]:
        """At most `limit` rows, the same on every call. `numbers` are the rows' places before sorting."""
        if self.count <= limit:
            return slice(None), self
        effects = self.fixed_effects
        if effects is not None and max(effects.levels) * _SMALL_GROUP > limit:
            # Whole groups, since rows drawn singly would mostly be alone in their level.
            shuffled = np.random.default_rng(0).permutation(max(effects.levels))
            index = np.sort(
                np.argpartition(shuffled[effects.codes[int(np.argmax(effects.levels))]], limit)[:limit]
            )
        else:
            chosen = np.zeros(self.count, dtype=bool)
            chosen[draw_subset(self.count, limit)] = True
            index = np.flatnonzero(chosen if numbers is None else chosen[numbers])
        part = self.at(index)
        weights = None if part.weights is None else part.weights / part.weights.mean()
        effects = None if effects is None else effects.at(index, weights)
        return index, Rows(len(index), weights, part.cluster, part.second_cluster, effects)

    def folds(self, count: int, seed: int) -> Ints:
        """Each row's fold. A cluster is never split."""
        if self.cluster is None:
            return fold_of(np.arange(self.count), self.units, count, seed)
        return np.repeat(
            fold_of(np.arange(self.units), self.units, count, seed), np.diff(self.starts, append=self.count)
        )


def correction(rows: int, units: int, parameters: int) -> float:
    return (rows - 1) / max(rows - parameters, 1) * units / (units - 1)


def draw_subset(count: int, limit: int) -> Ints:
    """Row numbers at random. A smaller subset lies inside a larger, so one gathering serves them all."""
    return _drawn(count)[:limit]


@lru_cache(maxsize=2)
def _drawn(count: int) -> Ints:
    return np.random.default_rng(0).choice(count, min(count, LARGEST_SUBSET), replace=False)


def fold_of(units: Ints, total: int, count: int, seed: int) -> Ints:
    """The fold of each unit, by its number among `total`."""
    cycle = _fold_cycle(min(total, _FOLD_CYCLE), count, seed)
    return cycle[units % len(cycle)]


@lru_cache(maxsize=8)
def _fold_cycle(length: int, count: int, seed: int) -> Ints:
    return np.random.default_rng(seed).permutation(np.arange(length) % count).astype(np.int8)


def group_sums(values: Floats, codes: Ints) -> tuple[Ints, Floats]:
    """The codes that occur, and the sum of `values` over each."""
    order = np.argsort(codes, kind="stable")
    ordered = codes[order]
    return ordered[np.flatnonzero(np.diff(ordered, prepend=-1))], _run_sums(values[order], ordered)


def _run_sums(values: Floats, codes: Ints) -> Floats:
    return np.add.reduceat(values, np.flatnonzero(np.diff(codes, prepend=-1)), axis=0)


def _outer(values: Floats) -> Floats:
    return values.T @ values
