"""A design whose sums are passes over partitions."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, cast

import numpy as np
import pandas as pd

from civlearn.arrays import Floats, Ints
from civlearn.design.design import Design, RowFunction, Sample
from civlearn.design.grouping import sorting
from civlearn.design.large.cells import MOST_CELLS, Cells
from civlearn.design.large.reading import Part, Reader
from civlearn.design.large.table import Place, Table
from civlearn.design.layout import Layout
from civlearn.design.rows import BLOCK_ROWS, Rows, group_sums
from civlearn.errors import InputError

_REHEARSED_ROWS = 100


@dataclass(frozen=True)
class Coding:
    """From the treatment's or the outcome's numbers to its codes."""

    origin: float = 0.0
    step: float = 1.0
    by_level: Floats | None = None

    def __call__(self, numbers: Floats) -> Floats:
        if self.by_level is not None:
            return self.by_level[numbers.astype(np.intp)]
        return (numbers - self.origin) / self.step


@dataclass(frozen=True, kw_only=True, eq=False)
class _Drawn(Sample):
    cells: Ints | None  # of each row, if there are fixed effects

    def at(self, index: slice | Ints, rows: Rows | None = None) -> Sample:
        some = cast("_Drawn", super().at(index, rows))
        return some if self.cells is None else replace(some, cells=self.cells[index])


@dataclass(frozen=True, kw_only=True, eq=False)
class _Block(_Drawn):
    done: dict[RowFunction, Floats] = field(default_factory=dict, init=False)


@dataclass(frozen=True, kw_only=True, eq=False)
class Partitioned(Design):
    """A cluster may span blocks, and nothing is kept for each row."""

    reader: Reader
    stored: Layout  # of the covariates, before any `transforms`
    transforms: tuple[Callable[[Floats], Floats], ...] = ()
    codings: tuple[Coding, Coding]  # of the treatment and the outcome
    mean_weight: float
    size: tuple[int, int]  # rows and units
    cells: Cells | None = None
    table: Table  # it stays in this process
    _subsets: dict[int, Sample] = field(default_factory=dict, init=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"table": None, "_subsets": {}}

    @property
    def count(self) -> int:
        return self.size[0]

    @property
    def units(self) -> int:
        return self.size[1]

    def total(self, function: RowFunction) -> Floats:
        return np.asarray(sum(self._each(_total, function)))

    def cluster_totals(self, function: RowFunction) -> Floats:
        totals = np.zeros(0)
        for codes, sums in self._each(partial(_sums_by, _clusters), function):
            totals = totals if len(totals) else np.zeros((self.units, *sums.shape[1:]))
            totals[codes] += sums
        return totals

    def score_covariance(self, scores: RowFunction) -> Floats:
        def unit_sums(block: Sample) -> Floats:
            return block.rows.unit_sums(block.rows.weigh(scores(block)))

        def outer(sums: Floats) -> Floats:
            return np.asarray(sums.T @ sums)

        if self.clusters:
            return outer(self.cluster_totals(unit_sums))
        return self.total(lambda block: outer(unit_sums(block)))

    def subset(self, limit: int) -> Sample:
        limit = min(limit, self.count)
        if limit not in self._subsets:
            frame, numbers, cluster = self.table.drawn(limit)
            part = self.reader.read(frame)
            order = np.arange(part.count) if cluster is None else np.arange(part.count)[sorting(cluster)]
            scale = 1.0 if part.weights is None else part.weights.mean()
            self._subsets[limit] = self._sample(_Drawn, part, order, numbers[order], cluster, scale)
        return self._subsets[limit]

    def cached(self, function: RowFunction) -> RowFunction:
        def once(block: Sample) -> Floats:
            if not isinstance(block, _Block):
                return function(block)
            if function not in block.done:
                block.done[function] = function(block)
            return block.done[function]

        return once

    def within(self, function: RowFunction) -> RowFunction:
        if self.cells is None:
            return function
        gram, effects = self.within_gram(function)
        left = self.less_effects(lambda block: function(block).reshape(block.count, -1), effects)
        shape, varies = function(self.subset(_REHEARSED_ROWS)).shape[1:], np.diag(gram) > 0
        return self.cached(lambda block: (left(block) * varies).reshape(block.count, *shape))

    def within_gram(self, features: RowFunction) -> tuple[Floats, Floats]:
        if self.cells is None:
            return super().within_gram(features)
        fixed = self.cells.effects

        def sums(block: Sample) -> Floats:
            values = features(block).reshape(block.count, -1)
            weighted, totals = block.rows.weigh(values), np.zeros((sum(fixed.levels), values.shape[1]))
            fixed.add_totals(totals, _cells(block), weighted)
            return np.r_[weighted.T @ values, totals]

        found = self.total(sums)
        return Rows(len(self.cells.keys), fixed_effects=fixed).less_explained(
            *np.split(found, [found.shape[1]])
        )

    def less_effects(self, function: RowFunction, effects: Floats) -> RowFunction:
        if (cells := self.cells) is None:
            return function
        return lambda block: function(block) - cells.effects.fitted(effects, _cells(block))

    def spent(self, parameters: int) -> int:
        return parameters + (0 if self.cells is None else self.cells.paid)

    def fitted(self, parameters: int) -> int:
        return parameters + (0 if self.cells is None else self.cells.effects.parameters())

    def absorbed_leverage(self, exact: bool) -> RowFunction:
        if self.cells is None:
            return super().absorbed_leverage(exact)
        per_weight = self.cells.effects.leverage() / self.cells.effects.weights
        return lambda block: block.rows.weigh(per_weight[_cells(block)])

    def taken_by_cluster(self, residuals: RowFunction) -> RowFunction:
        """It is the same for all of a cluster's rows in one cell, so those are summed first."""
        if (cells := self.cells) is None or not self.clusters:
            return super().taken_by_cluster(residuals)

        def pair(block: Sample) -> Ints:
            return np.asarray(block.rows.cluster) * len(cells.keys) + _cells(block)

        def sums(block: Sample) -> Floats:
            return block.rows.weigh(np.c_[np.ones(block.count), residuals(block)])

        pairs, totals = np.zeros(0, dtype=np.intp), np.zeros((0, 2))
        for own, more in self._each(partial(_sums_by, pair), sums):
            pairs, totals = group_sums(np.r_[totals, more], np.r_[pairs, own])
            if len(pairs) > MOST_CELLS:  # so a cluster is next to nothing in any level that it shares
                return super().taken_by_cluster(residuals)
        (cluster, cell), (weights, weighted) = np.divmod(pairs, len(cells.keys)), totals.T
        gained = cells.effects.at(cell, weights).taken_by_cluster(weighted / weights, cluster)
        return lambda block: gained[np.searchsorted(pairs, pair(block))]

    def in_memory(self, purpose: str) -> Sample:
        raise needs_memory(purpose)

    def with_covariates(self, layout: Layout, function: Callable[[Floats], Floats]) -> Partitioned:
        return replace(self, covariates=layout, transforms=(*self.transforms, function))

    def blocks(self, frame: pd.DataFrame, place: Place) -> Iterator[Sample]:
        part = self.reader.read(frame)
        if part.count != place.count:
            raise InputError("The table has changed since the fit began.")
        cluster = None if place.clusters is None else place.clusters[part.cluster].astype(np.intp)
        order = slice(None) if cluster is None else sorting(cluster)
        for start in range(0, part.count, BLOCK_ROWS):
            span = slice(start, min(start + BLOCK_ROWS, part.count))
            at = span if isinstance(order, slice) else order[span]
            numbers = place.start + (np.arange(span.start, span.stop) if isinstance(at, slice) else at)
            yield self._sample(_Block, part, at, numbers, cluster, self.mean_weight)

    def _each(self, work: Callable[..., Any], function: RowFunction) -> Iterator[Any]:
        function(self.subset(_REHEARSED_ROWS))  # what it works out on first use needs passes of its own
        table = self.table
        found = table.parts.map(partial(work, self, function), self.reader.columns, table.places)
        return (result for result, place in zip(found, table.places, strict=True) if place.count)

    def _sample(
        self,
        kind: type[_Drawn],
        part: Part,
        at: slice | Ints,
        numbers: Ints,
        cluster: Ints | None,
        scale: float,
    ) -> Sample:
        """The rows `at` these places among the part's usable ones."""
        count, index = len(numbers), at if isinstance(part.usable, slice) else part.usable[at]
        x = self.stored.fill(part.values, count, index)
        for transform in self.transforms:
            x = np.asfortranarray(transform(x))
        w, y = (
            coding(part.values[target.name].numbers[index])
            for coding, target in zip(self.codings, (self.treatment, self.outcome), strict=True)
        )
        weights = None if part.weights is None else part.weights[at] / scale
        cells = effects = None
        if self.cells is not None:
            cells = self.cells.of(part, index)
            effects = None if kind is _Block else self.cells.effects.at(cells, weights)
        return kind(
            cells=cells,
            absorbed=self.absorbed,
            x=x,
            z=self.instruments.fill(part.values, count, index),
            v=self.endogenous.fill(part.values, count, index),
            w=w,
            y=y,
            rows=Rows(count, weights, None if cluster is None else cluster[at], None, effects),
            numbers=numbers,
            position=slice(0, count),
            covariates=self.covariates,
            instruments=self.instruments,
            endogenous=self.endogenous,
            treatment=self.treatment,
            outcome=self.outcome,
            clusters=self.clusters,
        )


def needs_memory(purpose: str) -> InputError:
    return InputError(
        f"{purpose or 'This'} needs all the rows in memory at once, and this table is read a partition at a "
        'time. If it fits, load it whole with scheduler="none" (--scheduler none).'
    )


def _cells(block: Sample) -> Ints:
    assert isinstance(block, _Drawn) and block.cells is not None
    return block.cells


def _total(design: Partitioned, function: RowFunction, frame: pd.DataFrame, place: Place) -> Any:
    return sum(map(function, design.blocks(frame, place)))


def _clusters(block: Sample) -> Ints:
    return np.asarray(pd.unique(block.rows.cluster))


def _sums_by(
    groups: RowFunction, design: Partitioned, function: RowFunction, frame: pd.DataFrame, place: Place
) -> tuple[Ints, Floats] | None:
    """`groups` gives the group of each value that `function` gives for a block."""
    found = [(groups(block), function(block)) for block in design.blocks(frame, place)]
    if not found:
        return None
    codes, sums = map(np.concatenate, zip(*found, strict=True))
    return group_sums(sums, codes)
