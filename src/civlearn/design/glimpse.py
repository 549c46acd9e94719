"""A few thousand rows of a table, on which its columns can be judged quickly."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from civlearn.arrays import Ints
from civlearn.errors import InputError
from civlearn.io.values import Values, parse

_ROWS = 10_000
_BROKEN_UP = 5  # rows for each value; with fewer, the table may hold more of each than these rows show


class Glimpse:
    """The same rows of every column, each interpreted once."""

    def __init__(self, frame: pd.DataFrame, categorical: Collection[str], rows: Ints | None = None) -> None:
        if rows is None:  # At random, since every tenth row of a panel could be one year.
            rows = np.sort(np.random.default_rng(0).choice(len(frame), min(len(frame), _ROWS), replace=False))
        self.frame = frame
        self.count = len(rows)
        self._categorical = categorical
        self._rows = rows
        self._values: dict[str, Values] = {}
        self._with_ties: dict[str, Glimpse] = {}

    def with_ties(self, name: str) -> Glimpse:
        """All the rows of some of a column's numbers, if drawing rows at random has broken up its groups."""
        if self.count == len(self.frame) or (values := self.values(name)).is_category:
            return self
        if name not in self._with_ties:
            known = values.numbers[~np.isnan(values.numbers)]
            rows = self._rows_by_value(name) if len(np.unique(known)) > len(known) / _BROKEN_UP else None
            self._with_ties[name] = self if rows is None else Glimpse(self.frame, self._categorical, rows)
        return self._with_ties[name]

    def _rows_by_value(self, name: str) -> Ints:
        """Those whose number hashes to the lowest share of the range (Knuth's multiplicative hash)."""
        column = self.frame[name].to_numpy()
        if column.dtype.kind in "iu":
            keys = column.astype(np.uint64)
        else:
            keys = np.nan_to_num(self.whole(name).numbers).clip(-(2**62), 2**62).astype(int).view(np.uint64)
        keys *= np.uint64(0x9E3779B97F4A7C15)
        keys += np.uint64(2**63)  # so that gaps and heaps of zeros are not drawn
        return np.flatnonzero(keys < np.uint64(2**64 * self.count // len(keys)))[: 2 * _ROWS]

    def whole(self, name: str) -> Values:
        """One column on all the table's rows."""
        return parse(self.frame[name], as_category=name in self._categorical)

    def cells(self, name: str) -> pd.Series:
        """One column on these rows, as the table has it."""
        return self.frame[name].take(self._rows)

    def values(self, name: str) -> Values:
        """One column on these rows."""
        if name not in self._values:
            try:
                found = parse(self.cells(name), as_category=name in self._categorical)
            except InputError:  # The whole column may settle it, or else names the right row.
                found = self.whole(name)
                found = replace(found, numbers=found.numbers[self._rows])
            self._values[name] = found
        return self._values[name]
