"""Many instruments that are mostly zeros, such as a thousand judges, kept as a sparse matrix."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from civlearn.arrays import Flags, Floats, Ints
from civlearn.design.layout import Layout
from civlearn.io.values import Values

_FEWEST_CELLS, _FEWEST_COLUMNS, _DENSEST = 2_000_000, 16, 0.2


@dataclass(frozen=True, eq=False)
class Indicators:
    """Standardised features, `raw + offset`. Indexing by rows gives them as a dense block."""

    raw: Any  # a SciPy array of compressed rows
    offset: Floats

    @staticmethod
    def suit(layout: Layout, rows: int) -> bool:
        """Whether the dense matrix would be large, and mostly one value in each column."""
        width = len(layout.features)
        # A dummy's variance, in its own steps, is about the share of its rarer value.
        filled = sum(1.0 if f.kind == "number" else (f.scale / f.step) ** 2 for f in layout.features)
        return width >= _FEWEST_COLUMNS and rows * width >= _FEWEST_CELLS and filled < _DENSEST * width

    @classmethod
    def of(cls, layout: Layout, values: Mapping[str, Values], rows: int, index: slice | Ints) -> Indicators:
        from scipy import sparse

        center, scale = np.array([(feature.center, feature.scale) for feature in layout.features]).T
        base, cells = np.zeros(len(center)), []
        for position, column in enumerate(layout.columns):
            own, numbers = (
                np.flatnonzero(layout.owner == position),
                layout.numbers(values[column], column, index),
            )
            if column in layout.levels:
                feature_of = np.full(len(layout.levels[column]), -1)
                feature_of[[layout.features[j].level for j in own]] = own
                features = feature_of[numbers.astype(np.intp)]
                at = np.flatnonzero(features >= 0)
                cells.append((1 / scale[features[at]], at, features[at]))
            else:
                two_valued = layout.features[own[0]].kind == "two_valued"
                base[own] = numbers.min() if two_valued else center[own]
                at = np.flatnonzero(numbers != base[own])
                cells.append(((numbers[at] - base[own]) / scale[own], at, np.full(len(at), own[0])))
        filled, at, features = map(np.concatenate, zip(*cells, strict=True))
        return cls(sparse.csr_array((filled, (at, features)), (rows, len(center))), (base - center) / scale)

    @property
    def shape(self) -> tuple[int, int]:
        return self.raw.shape[0], len(self.offset)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> Floats:
        rows, columns = index if isinstance(index, tuple) else (index, slice(None))
        chosen = np.arange(self.shape[1])[columns]
        part = self.at(rows) if len(np.atleast_1d(chosen)) == self.shape[1] else self.keeping(chosen).at(rows)
        cells = part.raw.tocoo()
        dense = np.empty(part.shape, order="F")
        dense[:] = part.offset
        dense[cells.row, cells.col] += cells.data
        return dense if chosen.ndim else dense[:, 0]

    def __array__(self, dtype: Any = None, copy: Any = None) -> Floats:
        return self[:]

    def at(self, index: slice | Ints) -> Indicators:
        return replace(self, raw=self.raw[index])

    def keeping(self, columns: Flags | Ints) -> Indicators:
        return Indicators(self.raw[:, np.atleast_1d(columns)], self.offset[np.atleast_1d(columns)])
