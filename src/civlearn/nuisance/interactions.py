"""Interactions with a category, such as site by sex or a trend for each state.

Their many small parts each hide in the noise, so they are tested whole, on what the sieve has left.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from civlearn.arrays import Floats, Ints
from civlearn.design.design import Design, RowFunction, Sample
from civlearn.design.fixed_effects import FixedEffects, compact, is_nested
from civlearn.inference.least_squares import residual, side_by_side, with_intercept
from civlearn.nuisance.bins import excess_in_cells
from civlearn.nuisance.controls import Controls
from civlearn.nuisance.factors import (
    MOST_VALUES,
    Factor,
    Graded,
    categories,
    graded_covariates,
    own_slopes,
    own_thresholds,
)
from civlearn.nuisance.forward import ForwardFit
from civlearn.nuisance.joint import whitening
from civlearn.nuisance.selection import among_clusters

_MOST_LEADING, _MOST_PARTNERS, _MOST_FOUND = 6, 8, 4
_LEAST_ROWS, _ROWS_PER_CELL, _LEAST_DOF, _SLICES = 200, 1.5, 4, 4
_BAR = 4.0  # standard errors, two of which pay for choosing the sum of targets
_AGREEMENT = 3.0  # standard errors, among clusters
_MATTERS = 0.3  # of the estimate's standard error
_LEAST_WITHIN = 0.1  # of an instrument's variance; with less, the cells were assigned nearly as wholes
_MOST_COLUMNS, _ROWS_PER_COLUMN = 200, 50  # more cells, or smaller ones, are absorbed
_MOST_STREAMED = 1_000  # cells, in a table that is not in memory and so cannot absorb them
_PATCHED = 0.2  # of its parts
_THRESHOLD_PRICE = 4.0  # the chi-squared that placing one finds in noise


@dataclass(frozen=True)
class _Candidate:
    """Each level of `cells` has a mean of its own, or else a `slope`."""

    cells: Factor
    slope: Graded | None = None
    sliced: tuple[Factor, Graded] | None = None  # what the cells are a rough form of

    @property
    def columns(self) -> tuple[str, ...]:
        return self.cells.columns if self.slope is None else (*self.cells.columns, self.slope.column)

    def is_patched_by(self, pieces: Sequence[tuple[str, ...]]) -> bool:
        """Whether so many of its parts were found one by one that the others must be there too."""
        own = sum(len(piece) - 1 for piece in pieces if set(piece) >= set(self.columns))
        parts = self.sliced[0].levels if self.sliced else self.cells.levels - self.cells.fitted
        return own >= max(_LEAST_DOF, _PATCHED * parts)


@dataclass(frozen=True)
class _Evidence:
    excess: float  # a chi-squared beyond chance
    weights: Floats  # of the sum of targets that shows it


def with_interactions(controls: Controls) -> Controls:
    """The same controls, with any such interaction that stands out and would move the estimate."""
    if controls.linear or controls.learner is not None or controls.head.count < _LEAST_ROWS:
        return controls
    factors, graded = categories(controls), graded_covariates(controls)[:_MOST_PARTNERS]
    unordered = {one.columns[0] for one in factors if one.levels > 2}
    factors += [one.sliced(MOST_VALUES) for one in graded if one.bins.occupied <= MOST_VALUES]
    if all(one.levels < 3 for one in factors):
        return controls
    # Pieces across two numbers are a surface, which the sieve completes itself.
    sieve, pieces = controls.sieve, [piece for piece in controls.pieces if unordered & set(piece)]
    candidates = list(_candidates(factors, graded, controls.head.count))
    for _ in range(_MOST_FOUND):
        head, x = controls.head, controls.x(controls.head)
        given = [term(head) for term in controls.by_level]
        found = []
        # The pieces have taken the plainest parts of what they patch, so that is judged without them.
        if patched := [one for one in candidates if one.is_patched_by(pieces)]:
            found = (scan := _Scan(controls, with_intercept(x, *given))).search(patched)
        if not found:
            found = (scan := _Scan(controls, side_by_side(sieve.expand(x), *given))).search(candidates)
        if not found:
            break
        evidence, best = max(found, key=lambda pair: pair[0].excess)
        fit = ForwardFit(scan.basis, scan.targets @ evidence.weights, head.rows)
        controls = _with(controls, best, fit, evidence.excess)
        candidates = [one for one in candidates if one is not best]
        if best.slope is None and best.sliced is None:
            candidates += _crossings(replace(best.cells, fitted=best.cells.levels), factors, head.count)
    return controls


def _candidates(factors: Sequence[Factor], graded: Sequence[Graded], rows: int) -> Iterator[_Candidate]:
    leading = [one for one in factors if 2 < one.levels <= rows / _ROWS_PER_CELL / 2][:_MOST_LEADING]
    flags = [one for one in factors if one.levels == 2][:_MOST_PARTNERS]
    for position, factor in enumerate(leading):
        yield from _crossings(factor, [*leading[position + 1 :], *flags], rows)
        for one in graded if _LEAST_DOF <= factor.levels <= _MOST_COLUMNS else ():
            if one.column not in factor.columns:
                yield _Candidate(replace(factor, fitted=1), slope=one)
                yield _Candidate(factor.crossed(one.sliced(_SLICES)), sliced=(factor, one))


def _crossings(factor: Factor, others: Sequence[Factor], rows: int) -> list[_Candidate]:
    apart = (factor.crossed(one) for one in others if not set(one.columns) & set(factor.columns))
    return [_Candidate(cells) for cells in apart if cells.fitted + _LEAST_DOF <= cells.levels <= 10 * rows]


class _Scan:
    """The instruments, the treatment and the outcome, each beyond the controls and those before it."""

    def __init__(self, controls: Controls, basis: Floats) -> None:
        self.head, self.total, self.basis = controls.head, controls.design.count, basis
        head, z = self.head, self.head.z[:]
        if z.shape[1] > 1:
            z = (z @ (z.T @ residual(basis, head.w, head.rows)))[:, None]
        self.targets = side_by_side(z, head.w, head.y)
        self._assigned = self.targets[:, :-1]
        left = head.rows.weigh(residual(basis, self.targets, head.rows))
        self._whitening = whitening(left.T @ left / head.count)
        self._pulls = np.asfortranarray(left @ self._whitening.T)

    def search(self, candidates: Sequence[_Candidate]) -> list[tuple[_Evidence, _Candidate]]:
        return [(evidence, one) for one in candidates if (evidence := self._evidence(one))]

    def _evidence(self, candidate: _Candidate) -> _Evidence | None:
        head, cells, pulls = self.head, candidate.cells.codes(self.head), self._pulls
        sizes = np.bincount(cells)
        if candidate.slope is not None:
            pulls = pulls * _standardised_within(candidate.slope.values(head), cells, sizes)[:, None]
        count = np.count_nonzero(sizes)
        dof = float(max(count - candidate.cells.fitted, count / 2))
        if count * _ROWS_PER_CELL > head.count:
            return None
        sums = np.array([np.bincount(cells, column) for column in pulls.T]) / np.sqrt(np.maximum(sizes, 1))
        between = sums @ sums.T
        shown, sum_weights = (part[..., -1] for part in np.linalg.eigh(between))
        if shown < dof + _BAR * np.sqrt(2 * dof) or not self._moves_estimate(between, dof):
            return None
        rows = head.rows
        if rows.cluster is not None and is_nested(cells, rows.cluster):
            # Shocks that are a cluster's own are the covariance's to allow for, unless they agree.
            if not self._clusters_agree(sums, between, cells, rows.cluster):
                return None
            rows = replace(rows, cluster=None)
        excess = excess_in_cells(cells, pulls @ sum_weights, rows, _BAR, int(2 * (count - dof)))
        if not excess or self._assigns(candidate) or between[0, 0] > (1 - _LEAST_WITHIN) * head.count:
            return None
        return _Evidence(excess - dof / 2, self._whitening.T @ sum_weights)

    def _moves_estimate(self, between: Floats, dof: float) -> bool:
        """The instrument's cells must agree with another target's. Chance would not recur in further rows."""
        rows, total = self.head.count, self.total
        chance = 2 * np.sqrt(max(np.trace(between) - dof, dof) * (total - rows))
        noise = np.sqrt(np.prod(np.maximum(1 - (np.diag(between)[[0, -1]] - dof) / rows, 0.01)))
        return bool(np.linalg.norm(between[0, 1:]) * np.sqrt(total) - chance > _MATTERS * rows * noise)

    def _clusters_agree(self, sums: Floats, between: Floats, cells: Ints, cluster: Ints) -> bool:
        home = np.zeros(sums.shape[1], dtype=np.intp)
        home[cells] = cluster
        products = np.bincount(home, sums[0] * (between[0, 1:] @ sums[1:]))
        return bool(products.sum() > among_clusters(_AGREEMENT, self.head.units) * np.linalg.norm(products))

    def _assigns(self, candidate: _Candidate) -> bool:
        """Whether the two columns fix an instrument or the treatment, as state and year fix a policy.

        Such a design rests on their effects being additive.
        """
        factor, graded = candidate.sliced or (candidate.cells, candidate.slope)
        codes = factor.codes(self.head)
        values = np.zeros(len(codes)) if graded is None else graded.values(self.head)
        order = np.lexsort((values, codes))
        neighbours = np.diff(codes[order]) == 0
        if len(np.unique(values)) < len(values) / 2:
            neighbours &= np.diff(values[order]) == 0
        changes = np.count_nonzero(np.diff(self._assigned[order], axis=0)[neighbours], axis=0)
        # Along a measured time no rows tie, and a policy shows by changing once in each level.
        return bool(changes.min() <= (0 if graded is None else factor.levels))


def _standardised_within(values: Floats, cells: Ints, sizes: Ints) -> Floats:
    sizes = np.maximum(sizes, 1)
    values = values - (np.bincount(cells, values) / sizes)[cells]
    return values / np.sqrt(np.bincount(cells, values**2) / sizes + 1e-12)[cells]


def _with(controls: Controls, found: _Candidate, fit: ForwardFit, excess: float) -> Controls:
    design, head, cells = controls.design, controls.head, found.cells
    wider = replace(controls, interactions=(*controls.interactions, found.columns))

    def with_columns(columns: RowFunction) -> Controls:
        return replace(wider, by_level=(*controls.by_level, columns))

    factor, graded = found.sliced or (cells, found.slope)
    if graded is not None:
        prices = {
            own_thresholds(factor, graded, fit, head): _THRESHOLD_PRICE,
            own_slopes(factor, graded): 1.0,
        }
        gains = {
            term: fit.explained(term(head)) / fit.noise - price * factor.levels
            for term, price in prices.items()
        }
        best = max(gains, key=gains.__getitem__)
        if found.sliced is None or gains[best] > excess / 2:
            return with_columns(best)
    most = (
        min(_MOST_COLUMNS, design.count / _ROWS_PER_COLUMN) if isinstance(design, Sample) else _MOST_STREAMED
    )
    if cells.levels > most:
        return replace(wider, design=_absorbing(design, cells))
    return with_columns(lambda block: cells.indicators(block) * cells.levels**0.5)


def _absorbing(design: Design, cells: Factor) -> Design:
    name = " by ".join(cells.columns)
    sample = design.in_memory(f"The cells of {name} are confounders, and adjusting for so many")
    codes = compact(sample.values(cells.codes))
    effects = sample.rows.fixed_effects or FixedEffects((), (), sample.rows.weights)
    effects = replace(effects, columns=(*effects.columns, name), codes=(*effects.codes, codes))
    return replace(
        sample, rows=replace(sample.rows, fixed_effects=effects), absorbed=(*sample.absorbed, name)
    )
