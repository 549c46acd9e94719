"""Fixed effects over partitions. Their normal equations depend only on each combination of levels' weight."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from civlearn.arrays import Floats, Ints
from civlearn.design.columns import Index, level_codes, rows_of
from civlearn.design.fixed_effects import FixedEffects, compact
from civlearn.design.large.reading import Part, Reader
from civlearn.design.large.table import Table
from civlearn.design.rows import group_sums

MOST_CELLS = 5_000_000


@dataclass(frozen=True)
class Cells:
    """The combinations of levels that occur."""

    shape: dict[str, int]  # each column's levels, and one for gaps that were kept
    keys: Ints  # sorted
    effects: FixedEffects  # with a row for each cell, and its total weight
    paid: int  # the effects that a covariance must pay for

    @classmethod
    def survey(cls, table: Table, columns: Sequence[str], free: Sequence[str], mean_weight: float) -> Cells:
        """The levels of the `free` columns are not paid for."""
        reader = table.reader
        shape = {name: len(reader.kinds[name].levels) + 1 for name in columns}
        keys, weights = np.zeros(0, dtype=np.intp), np.zeros(0)
        for own, more in table.parts.map(partial(_weigh, reader, shape), reader.columns, table.places):
            if len(own):
                keys, weights = group_sums(np.r_[weights, more], np.r_[keys, own])
        codes = tuple(map(compact, np.unravel_index(keys, [*shape.values()])))
        effects = FixedEffects(tuple(columns), codes, weights / mean_weight)
        paid = sum(
            levels - 1 for name, levels in zip(columns, effects.levels, strict=True) if name not in free
        )
        return cls(shape, keys, effects, paid)

    def of(self, part: Part, index: Index) -> Ints:
        """The cell of each of a partition's rows at `index`."""
        return np.searchsorted(self.keys, _keys(part, self.shape, index))


def _keys(part: Part, shape: Mapping[str, int], index: Index) -> Ints:
    codes = [level_codes(rows_of(part.values[name], index)) for name in shape]
    return np.ravel_multi_index(codes, [*shape.values()], mode="wrap")


def _weigh(reader: Reader, shape: Mapping[str, int], frame: pd.DataFrame, _: object) -> tuple[Ints, Floats]:
    part = reader.read(frame)
    cells, keys = pd.factorize(_keys(part, shape, part.usable))
    return keys, np.bincount(cells, part.weights, len(keys))
