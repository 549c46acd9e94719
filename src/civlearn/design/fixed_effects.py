"""Removing any number of fixed effects, with any number of levels."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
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

    def at(self, index: Ints, weights: Floats | None) -> "FixedEffects":
        return FixedEffects(self.columns, tuple(compact(codes[index]) for codes in self.codes), weights)

    def remove(self, values: Floats) -> Floats:
        """The residuals of a weighted regression of each column on every level's indicator."""
        table = np.ascontiguousarray(values.reshape(len(values), -1), dtype=float)
        return self.fit_blocks([(None, table)])(None, table).reshape(values.shape)

    def fit_blocks(self, blocks: Iterable[tuple[Any, Floats]]) -> Callable[[Any, Floats], Floats]:
        """Fit columns given as (rows, values), and return what takes any rows' values to their residuals.

        With D1 the indicators of the largest factor and D2 the rest, a1 = (D1'v - B a2) / n1, where
        B = D1'D2. That leaves (D2'D2 - B' B / n1) a2 = D2'v - B' D1'v / n1 (Gaure, 2013).
        """
        system, totals, squares = self._system, np.zeros(1), np.zeros(1)
        for rows, values in blocks:
            totals = totals + (system.weighted if rows is None else system.weighted[rows]).T @ values
            weights = self.weights if rows is None or self.weights is None else self.weights[rows]
            weighted = values if weights is None else values * weights[:, None]
            squares = squares + np.einsum("ij,ij->j", weighted, values)
        first, rest = totals[: len(system.sizes)] / system.sizes[:, None], totals[len(system.sizes) :]
        if len(rest):
            rest = self._solve(rest - system.crossed.T @ first, _TOLERANCE * squares)
            first -= system.shares @ rest
        effects = np.concatenate([first, rest])
        # A column that the effects determine becomes zero, not rounding error.
        varies = squares - np.einsum("ij,ij->j", effects, totals) > _DETERMINED * squares

        def residuals(rows: Any, values: Floats) -> Floats:
            left = (system.indicators if rows is None else system.indicators[rows]) @ effects
            np.subtract(values, left, out=left)
            left[:, ~varies] = 0.0
            return left

        return residuals

    def leverage(self) -> Floats:
        """Each row's weight in its own fitted value. With thousands of levels in two factors it is rough."""
        system = self._system
        weights = np.ones(len(self.codes[0])) if self.weights is None else self.weights
        first, *rest = system.indicators.indices.reshape(len(weights), -1).T
        largest, rest = weights / system.sizes[first], [codes - len(system.sizes) for codes in rest]
        if not rest:
            return largest
        if system.own.shape[0] > _MOST_INVERTED or np.prod(system.crossed.shape) > _MOST_INVERTED**2 * 10:
            shares = sum(weights / system.own.diagonal()[codes] for codes in rest)
            return largest + (1 - largest) * np.minimum(shares, 0.5)
        # (d - s)' S^+ (d - s), for d the row's other indicators and s their mean in its largest factor.
        inverse = np.linalg.pinv(system.matrix.toarray(), rcond=1e-10, hermitian=True)
        mixed = system.shares @ inverse
        own = sum(inverse[a, b] for a in rest for b in rest) - 2 * sum(mixed[first, a] for a in rest)
        return largest + weights * (own + system.shares.multiply(mixed).sum(axis=1)[first])

    @cached_property
    def _system(self) -> "_System":
        return _System(self)

    def _solve(self, target: Floats, tolerance: Floats) -> Floats:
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
        from scipy import sparse

        order = np.argsort(effects.levels)[::-1]
        starts = np.cumsum([0, *(effects.levels[j] for j in order)])
        rows, factors = len(effects.codes[0]), len(order)
        places = np.empty((rows, factors), dtype=np.int32)
        for column, j, start in zip(places.T, order, starts, strict=False):
            column[:] = effects.codes[j] + start
        weights = np.ones(rows) if effects.weights is None else effects.weights

        def indicators(values: Floats, columns: Ints) -> Any:
            width = columns.shape[1]
            steps = np.arange(0, rows * width + 1, width, dtype=np.int32)
            return sparse.csr_array((np.repeat(values, width), columns.ravel(), steps), (rows, starts[-1]))

        self.indicators = indicators(np.ones(rows), places)
        self.weighted = self.indicators if effects.weights is None else indicators(weights, places)
        self.sizes = np.bincount(places[:, 0], weights)
        if factors == 1:
            return
        rest, count = places[:, 1:] - starts[1], starts[-1] - starts[1]

        def pairs(left: Ints, right: Ints, height: int) -> Any:
            left, right, values = (a.ravel() for a in np.broadcast_arrays(left, right, weights[:, None]))
            return sparse.csr_array((values, (left, right)), (height, count))

        self.crossed = pairs(places[:, :1], rest, starts[1])
        self.own = sum(pairs(column[:, None], rest, count) for column in rest.T)
        self.shares = sparse.diags_array(1 / self.sizes) @ self.crossed
        self.is_sparse = np.sum(np.diff(self.crossed.indptr) ** 2.0) <= _DENSEST * rows
        diagonal = self.own.diagonal() - self.crossed.multiply(self.shares).sum(axis=0)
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
