"""Removing any number of fixed effects, with any number of levels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import permutations
from operator import add
from typing import Any

import numpy as np

from civlearn.arrays import Flags, Floats, Ints
from civlearn.errors import InputError

_TOLERANCE = 1e-20  # of a column's sum of squares
_QUICK_STEPS, _MOST_STEPS = 300, 10_000
_DETERMINED = 1e-11
_MOST_INVERTED = 2_000
_DENSEST = 4  # the reduced system is formed if that takes at most this many products for each row


@dataclass(frozen=True, eq=False)
class FixedEffects:
    columns: tuple[str, ...]
    codes: tuple[Ints, ...]  # for each column, every row's level: 0, 1, ... with none skipped
    weights: Floats | None = None

    @cached_property
    def levels(self) -> tuple[int, ...]:
        return tuple(int(codes.max()) + 1 for codes in self.codes)

    def parameters(self, clusters: Sequence[Ints] = ()) -> int:
        """The levels beyond an intercept. As in fixest, effects nested in a cluster are not counted."""
        return sum(
            levels - 1
            for codes, levels in zip(self.codes, self.levels, strict=True)
            if not any(is_nested(codes, cluster) for cluster in clusters)
        )

    def at(self, index: Ints, weights: Floats | None) -> FixedEffects:
        return FixedEffects(self.columns, tuple(compact(codes[index]) for codes in self.codes), weights)

    def remove(self, values: Floats) -> Floats:
        """The residuals of a weighted regression of each column on every level's indicator."""
        table = values.reshape(len(values), -1)
        weighted = table if self.weights is None else table * self.weights[:, None]
        totals, squares = (
            np.zeros((sum(self.levels), table.shape[1]), order="F"),
            np.einsum("ij,ij->j", weighted, table),
        )
        self.add_totals(totals, slice(None), weighted)
        left = table - self.fitted(effects := self.solve(totals, squares), slice(None))
        # A column that the effects determine becomes zero, not rounding error.
        left[:, ~varies(squares - np.einsum("ij,ij->j", effects, totals), squares)] = 0.0
        return left.reshape(values.shape)

    def add_totals(self, totals: Floats, rows: slice | Ints, weighted: Floats) -> None:
        """Add some rows to each level's totals, which have a row for each level of each factor."""
        for places in self._system.places:
            own = places[rows]
            low, high = own.min(), own.max() + 1
            own = own - low
            for total, column in zip(totals.T, weighted.T, strict=True):
                total[low:high] += np.bincount(own, column)

    def sparse_totals(self, weighted: Any) -> Floats:
        """The same totals, of a sparse matrix with every row."""
        from scipy import sparse

        rows, count = np.arange(weighted.shape[0]), sum(self.levels)
        parts = (
            sparse.coo_array((np.ones(len(rows)), (places, rows)), (count, len(rows)))
            for places in self._system.places
        )
        return np.asarray(reduce(add, (part.tocsr() @ weighted for part in parts)).toarray())

    def solve(self, totals: Floats, squares: Floats) -> Floats:
        """Every level's effect on each column, given the columns' totals and sums of squares.

        With D1 the indicators of the largest factor and D2 the rest, a1 = (D1'v - B a2) / n1, where
        B = D1'D2. That leaves (D2'D2 - B' B / n1) a2 = D2'v - B' D1'v / n1 (Gaure, 2013).
        """
        system, effects = self._system, np.array(totals, order="C")
        first, rest = np.split(effects, [len(system.sizes)])
        first /= system.sizes[:, None]
        if len(rest):
            rest[:] = self._solve_rest(rest - system.crossed.T @ first, _TOLERANCE * squares)
            first -= system.shares @ rest
        return effects

    def fitted(self, effects: Floats, rows: slice | Ints) -> Floats:
        first, *rest = self._system.places
        values = effects.take(first[rows], axis=0)
        for places in rest:
            values += effects.take(places[rows], axis=0)
        return values

    def leverage(self, exact: bool = True) -> Floats:
        """Each row's weight in its own fitted value. Two factors of thousands of levels are never exact."""
        system = self._system
        weights = np.ones(len(self.codes[0])) if self.weights is None else self.weights
        first, *rest = system.places
        largest, rest = weights / system.sizes[first], [codes - len(system.sizes) for codes in rest]
        if not rest:
            return largest
        large = system.own.shape[0] > _MOST_INVERTED or np.prod(system.crossed.shape) > _MOST_INVERTED**2 * 10
        if large or not exact:
            shares = sum(weights / system.own.diagonal()[codes] for codes in rest)
            return largest + (1 - largest) * np.minimum(shares, 0.5)
        # (d - s)' S^+ (d - s), for d the row's other indicators and s their mean in its largest factor.
        inverse = np.linalg.pinv(system.matrix.toarray(), rcond=1e-10, hermitian=True)
        mixed = system.shares @ inverse
        own = sum(inverse[a, b] for a in rest for b in rest) - 2 * sum(mixed[first, a] for a in rest)
        return largest + weights * (own + system.shares.multiply(mixed).sum(axis=1)[first])

    def taken_by_cluster(self, residuals: Floats, cluster: Ints) -> Floats:
        """What each residual would gain if its cluster had no part in the effects. Exact for one factor."""
        weights = np.ones(len(cluster)) if self.weights is None else self.weights
        gained = np.zeros(len(cluster))
        for codes, levels in zip(self.codes, self.levels, strict=True):
            cells = np.unique(cluster * levels + codes, return_inverse=True)[1]
            whole = np.bincount(codes, weights)[codes]
            others = whole - np.bincount(cells, weights)[cells]
            own = np.bincount(cells, weights * residuals)[cells]
            gained += np.divide(own, others, out=0 * own, where=others > 1e-9 * whole)
        return gained

    @cached_property
    def _system(self) -> _System:
        return _System(self)

    def _solve_rest(self, target: Floats, tolerance: Floats) -> Floats:
        system = self._system
        solution = conjugate_gradients(system.apply, system.by_diagonal, target, tolerance, _QUICK_STEPS)
        if solution is None:
            # Slow convergence means that few rows link the levels, and such a system factorises cheaply.
            solution = conjugate_gradients(system.apply, system.by_factors, target, tolerance, _MOST_STEPS)
        if solution is None:
            raise InputError(
                f"The fixed effects {', '.join(map(repr, self.columns))} could not be separated from each "
                "other. Check that the weights are not vastly unequal."
            )
        return solution


class _System:
    """The normal equations once the largest factor is eliminated."""

    def __init__(self, effects: FixedEffects) -> None:
        largest, *others = np.argsort(effects.levels)[::-1]
        height, *starts = np.cumsum([0, *(effects.levels[j] for j in others)]) + effects.levels[largest]
        first, rest = (
            effects.codes[largest],
            [effects.codes[j] + start for j, start in zip(others, [height, *starts], strict=False)],
        )
        self.places = [first, *rest]  # each row's level in each factor, counted through them all
        self.sizes = np.bincount(first, effects.weights)
        if not rest:
            return

        from scipy import sparse

        rows, count, rest = len(first), starts[-1] - height, [codes - height for codes in rest]
        weights = np.ones(rows) if effects.weights is None else effects.weights

        def pairs(left: Ints, right: Ints, size: int) -> Any:
            return sparse.csr_array((weights, (left.astype(np.int32), right.astype(np.int32))), (size, count))

        self.crossed = reduce(add, (pairs(first, codes, height) for codes in rest))
        self.own = sparse.diags_array(sum(np.bincount(codes, weights, count) for codes in rest)).tocsr()
        for left, right in permutations(rest, 2):
            self.own += pairs(left, right, count)
        degrees, self.shares = np.diff(self.crossed.indptr), self.crossed.copy()
        self.shares.data /= np.repeat(self.sizes, degrees)
        self.is_sparse = np.sum(degrees**2.0) <= _DENSEST * rows
        diagonal = self.own.diagonal() - np.bincount(
            self.crossed.indices, self.crossed.data * self.shares.data, count
        )
        # A level that the largest factor already determines has nothing to solve for.
        self.free = diagonal > 1e-10 * self.own.diagonal()
        self.inverse_diagonal = self.free / np.where(self.free, diagonal, 1.0)

    @cached_property
    def matrix(self) -> Any:
        return (self.own - self.crossed.T @ self.shares).tocsr()

    @cached_property
    def _factors(self) -> Any:
        from scipy.sparse import diags_array
        from scipy.sparse.linalg import splu

        shifted = self.matrix + diags_array(1e-9 * self.own.diagonal())
        return splu(shifted.tocsc(), permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0.0)

    def apply(self, values: Floats) -> Floats:
        if self.is_sparse:
            return self.matrix @ values
        return self.own @ values - self.crossed.T @ (self.shares @ values)

    def by_diagonal(self, values: Floats) -> Floats:
        return values * self.inverse_diagonal[:, None]

    def by_factors(self, values: Floats) -> Floats:
        return self._factors.solve(values) * self.free[:, None]


def conjugate_gradients(
    apply: Callable[[Floats], Floats],
    precondition: Callable[[Floats], Floats],
    target: Floats,
    tolerance: Floats,
    steps: int,
) -> Floats | None:
    """Solves for all columns at once, which SciPy's solver cannot. None if it has not converged."""
    solution, left = np.zeros_like(target), target.copy()
    direction = precondition(left)
    energy = np.einsum("ij,ij->j", left, direction)
    for _ in range(steps):
        if not (active := energy > tolerance).any():
            return solution
        moved = apply(direction)
        step = np.divide(energy, np.einsum("ij,ij->j", direction, moved), where=active, out=0 * energy)
        solution += direction * step
        left -= moved * step
        smoothed = precondition(left)
        energy, last = np.einsum("ij,ij->j", left, smoothed), energy
        direction = smoothed + direction * np.divide(energy, last, where=active, out=0 * energy)
    return None


def varies(left: Floats, squares: Floats) -> Flags:
    """Whether what the effects leave of each column's sum of squares is more than rounding error."""
    return left > _DETERMINED * squares


def compact(codes: Ints) -> Ints:
    """Codes of 0 or more, renumbered in order so that none is skipped."""
    return (np.cumsum(np.bincount(codes) > 0) - 1)[codes]


def is_nested(codes: Ints, cluster: Ints) -> bool:
    """Whether each level lies within one cluster."""
    home = np.empty(codes.max() + 1, dtype=cluster.dtype)
    home[codes] = cluster
    return bool((home[codes] == cluster).all())


def singletons(codes: Sequence[Ints]) -> Flags:
    """Rows alone in a level, which its effect fits exactly. Dropping one can leave another alone."""
    alone = np.zeros(len(codes[0]), dtype=bool)
    sizes = [np.bincount(column) for column in codes]
    while any((size == 1).any() for size in sizes):
        new = ~alone & np.logical_or.reduce([(size == 1)[c] for size, c in zip(sizes, codes, strict=True)])
        alone |= new
        sizes = [
            size - np.bincount(c[new], minlength=len(size)) for size, c in zip(sizes, codes, strict=True)
        ]
    return alone
