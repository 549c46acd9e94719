"""A study as numbers: the columns' layouts, and sums over rows that may or may not be in memory.

Shapes are chosen on `subset`, which is always in memory. Whatever needs every row is a function of a block
of rows, passed to `total`, `gram` and the like, so the same estimator serves both kinds of table.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np

from civlearn.arrays import Floats, Ints
from civlearn.design.indicators import Indicators
from civlearn.design.layout import Feature, Layout
from civlearn.design.rows import Rows, correction, fold_of
from civlearn.design.targets import Target
from civlearn.design.threads import each_block
from civlearn.io.values import Values

MIN_ROWS = 30
MIN_CLUSTERS = 5
_NARROW, _MOST_CELLS = 8, 12_000_000

RowFunction = Callable[["Sample"], Floats]  # of a block of rows; it gives a value, or several, for each


@dataclass(frozen=True, kw_only=True, eq=False)
class Design(ABC):
    covariates: Layout
    instruments: Layout  # named ones, or the treatment's proxies
    endogenous: Layout  # other treatments, or the outcome's proxies
    treatment: Target
    outcome: Target
    notes: tuple[str, ...] = ()
    clusters: tuple[str, ...] = ()  # the columns, with the one that has fewer clusters first
    absorbed: tuple[str, ...] = ()  # the columns that are fixed effects

    @property
    def unit(self) -> float:
        """Multiplies an effect of `w` on `y` into the table's own units."""
        return self.outcome.scale / self.treatment.scale

    @property
    def all_columns(self) -> Layout:
        """The layout of `x` and `z` side by side."""
        names = (*self.covariates.source_columns, *self.instruments.columns)
        features = (*self.covariates.features, *self.instruments.features)
        return replace(self.covariates, features=features, source_columns=names)

    @property
    @abstractmethod
    def count(self) -> int:
        """Of rows."""

    @property
    @abstractmethod
    def units(self) -> int:
        """The number of independent draws: clusters if there are any, else rows."""

    @abstractmethod
    def total(self, function: RowFunction) -> Floats:
        """The sum of `function` over the blocks. It must do its own weighting and summing within one."""

    @abstractmethod
    def cluster_totals(self, function: RowFunction) -> Floats:
        """`function` gives a row for each cluster in its block; these are summed for each of all clusters."""

    @abstractmethod
    def score_covariance(self, scores: RowFunction) -> Floats:
        """The covariance of a weighted sum of mean-zero scores, robust to unequal noise and clusters."""

    @abstractmethod
    def subset(self, limit: int) -> Sample:
        """At most `limit` rows, the same ones on every call."""

    def width(self, function: RowFunction) -> int:
        """How many values `function` gives for a row."""
        return function(self.subset(1)).size

    @abstractmethod
    def cached(self, function: RowFunction) -> RowFunction:
        """The same function, worked out only once if there is room to keep its values."""

    @abstractmethod
    def in_memory(self, purpose: str) -> Sample:
        """All the rows at once; or an `InputError` that says that `purpose` needs them."""

    @abstractmethod
    def with_covariates(self, layout: Layout, function: Callable[[Floats], Floats]) -> Design:
        """The same rows, with `function` of each block's `x` as the covariates."""

    def within(self, function: RowFunction) -> RowFunction:
        """`function` less the fixed effects, if there are any."""
        return function

    def within_gram(self, features: RowFunction) -> tuple[Floats, Floats]:
        """The Gram matrix of `within(features)`, in one pass, and each level's effect on each feature."""
        gram = self.gram(features)
        return gram, gram[:0]

    def less_effects(self, function: RowFunction, effects: Floats) -> RowFunction:
        """`function` less such effects, which have a column for each of its own."""
        return function

    def spent(self, parameters: int) -> int:
        """`parameters`, and the fixed effects that a covariance must pay for."""
        return parameters

    def fitted(self, parameters: int) -> int:
        """`parameters`, and all the fixed effects."""
        return parameters

    def absorbed_leverage(self, exact: bool) -> RowFunction:
        """Each row's weight in its own fixed effects."""
        return lambda block: np.zeros(block.count)

    def taken_by_cluster(self, residuals: RowFunction) -> RowFunction:
        """What each residual would gain if its cluster had no part in the fixed effects."""
        return lambda block: np.zeros(block.count)

    def gram(self, features: RowFunction) -> Floats:
        """The weighted sum of each row's outer product."""

        def outer(block: Sample) -> Floats:
            values = block.rows.weigh(features(block), power=0.5)
            return values.T @ values

        return self.total(outer)

    def mean(self, function: RowFunction) -> Floats:
        return self.total(lambda block: block.rows.weigh(function(block)).sum(axis=0)) / self.count

    def correction(self, parameters: int, fixed_effects: bool = True) -> float:
        """The small-sample factor on a robust covariance: HC1, or CR1 with clusters."""
        return correction(self.count, self.units, self.spent(parameters) if fixed_effects else parameters)

    def dof(self, parameters: int) -> int:
        """Degrees of freedom for critical values."""
        return self.units - 1 if self.clusters else self.count - self.spent(parameters)

    def folds(self, count: int, seed: int) -> RowFunction:
        """Each row's fold, the same in any block or subset. A cluster is never split."""
        units = self.units
        return lambda block: fold_of(
            block.numbers if block.rows.cluster is None else block.rows.cluster, units, count, seed
        )


class _Instruments:
    """A whole table's may be `Indicators`. A block's or a subset's are made dense when first read."""

    def __get__(self, sample: Sample | None, owner: type) -> Any:
        if sample is None:
            raise AttributeError  # so that the field has no default
        stored = vars(sample)
        if sample.position is not None and isinstance(stored["z"], Indicators):
            stored["z"] = stored["z"][:]
        return stored["z"]

    def __set__(self, sample: Sample, value: Floats | Indicators) -> None:
        vars(sample)["z"] = value
        vars(sample)["indicators"] = value if isinstance(value, Indicators) else None


@dataclass(frozen=True, kw_only=True, eq=False)
class Sample(Design):
    """Rows in memory: a whole table, a subset of one, or a block of a sum. Features are standardised."""

    x: Floats  # covariates
    z: _Instruments = _Instruments()
    v: Floats  # endogenous columns
    w: Floats
    y: Floats
    rows: Rows
    numbers: Ints  # each row's place among the usable rows, in the table's own order
    position: slice | Ints | None = None  # of these rows in the whole table's arrays; None for the whole
    table_rows: Ints | None = None  # of the whole table: where each row is in the analyst's frame
    table_length: int | None = None  # likewise: the rows of that frame
    groupings: dict[str, Values] = field(default_factory=dict)  # likewise: its clusters and fixed effects
    traits: tuple[tuple[Feature, ...], Floats] | None = None  # likewise: covariates that those determine

    @property
    def indicators(self) -> Indicators | None:
        """The instruments as a sparse matrix, if they are kept as one."""
        return cast("Indicators | None", vars(self)["indicators"])

    @property
    def count(self) -> int:
        return self.rows.count

    @property
    def units(self) -> int:
        return self.rows.units

    def total(self, function: RowFunction) -> Floats:
        return self.rows.total(lambda block: function(self.at(block)))

    def cluster_totals(self, function: RowFunction) -> Floats:
        parts: list[Floats] = []
        each_block(lambda block: function(self.at(block)), self.rows.blocks(), parts.append)
        return np.concatenate(parts)

    def score_covariance(self, scores: RowFunction) -> Floats:
        return self.rows.score_covariance(lambda block: scores(self.at(block)))

    def subset(self, limit: int) -> Sample:
        if self.count <= limit:
            return self
        # A subset of a subset counts its own rows.
        return self.at(*self.rows.subset(limit, self.numbers if self.position is None else None))

    def width(self, function: RowFunction) -> int:
        return function(self.at(slice(0, 1))).size

    def cached(self, function: RowFunction) -> RowFunction:
        return self.lookup(self.values(function)) if self._fits(function) else function

    def in_memory(self, purpose: str) -> Sample:
        return self

    def with_covariates(self, layout: Layout, function: Callable[[Floats], Floats]) -> Sample:
        return replace(
            self, covariates=layout, x=np.asfortranarray(self.values(lambda block: function(block.x)))
        )

    def within(self, function: RowFunction) -> RowFunction:
        if self.rows.fixed_effects is None:
            return function
        if self._fits(function):
            return self.lookup(self.rows.within(self.values(function)))
        gram, effects = self.within_gram(function)
        left = self.less_effects(function, effects)
        return lambda block: left(block) * (np.diag(gram) > 0)

    def within_gram(self, features: RowFunction) -> tuple[Floats, Floats]:
        if (fixed := self.rows.fixed_effects) is None:
            return super().within_gram(features)
        width = self.width(features)
        gram, totals = np.zeros((width, width)), np.zeros((sum(fixed.levels), width), order="F")

        def sums(block: slice) -> tuple[slice, Floats, Floats]:
            weighted = self.rows.weigh(values := features(self.at(block)), block)
            return block, weighted, weighted.T @ values

        def add(part: tuple[slice, Floats, Floats]) -> None:
            fixed.add_totals(totals, *part[:2])
            gram[:] += part[2]

        each_block(sums, self.rows.blocks(), add)
        return self.rows.less_explained(gram, totals)

    def less_effects(self, function: RowFunction, effects: Floats) -> RowFunction:
        if (fixed := self.rows.fixed_effects) is None:
            return function
        effects = np.ascontiguousarray(effects)

        def left(block: Sample) -> Floats:
            fitted = fixed.fitted(effects, self._rows_of(block))
            return np.subtract(function(block), fitted, out=fitted)

        return left

    def fitted(self, parameters: int) -> int:
        return parameters + (0 if self.rows.fixed_effects is None else self.rows.fixed_effects.parameters())

    def absorbed_leverage(self, exact: bool) -> RowFunction:
        effects = self.rows.fixed_effects
        return super().absorbed_leverage(exact) if effects is None else self.lookup(effects.leverage(exact))

    def taken_by_cluster(self, residuals: RowFunction) -> RowFunction:
        effects, cluster = self.rows.fixed_effects, self.rows.cluster
        if effects is None or cluster is None:
            return super().taken_by_cluster(residuals)
        return self.lookup(effects.taken_by_cluster(self.values(residuals), cluster))

    def spent(self, parameters: int) -> int:
        return parameters + self.rows.absorbed

    def values(self, function: RowFunction) -> Floats:
        """`function` of every row."""
        return self.rows.map(lambda block: function(self.at(block)))

    def lookup(self, values: Floats) -> RowFunction:
        """An array with a value for each of these rows, as a function of any block of them."""
        return lambda block: values[self._rows_of(block)]

    def at(self, index: slice | Ints, rows: Rows | None = None) -> Sample:
        arrays = {name: getattr(self, name)[index] for name in ("x", "v", "w", "y", "numbers")}
        arrays["z"] = self.z[index] if self.indicators is None else self.indicators.at(index)
        position = index if self.position is None else self._places(index)
        return replace(
            self,
            **arrays,
            rows=rows or self.rows.at(index),
            position=position,
            table_rows=None,
            groupings={},
            traits=None,
        )

    def _fits(self, function: RowFunction) -> bool:
        """Whether the values of every row are few enough to keep."""
        width = self.width(function)
        return width <= _NARROW or width * self.count <= _MOST_CELLS

    def _rows_of(self, block: Sample) -> slice | Ints:
        """Where a block's rows are among these."""
        if self.position is None:
            return slice(None) if block.position is None else block.position
        return np.searchsorted(self._places(slice(None)), block._places(slice(None)))

    def _places(self, index: slice | Ints) -> Ints:
        if isinstance(self.position, np.ndarray):
            return self.position[index]
        start = 0 if self.position is None else self.position.start or 0
        return np.arange(start, start + self.count)[index]
