"""A few thousand rows of a table, on which its columns can be judged quickly."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from civlearn.errors import InputError
from civlearn.io.values import Values, parse

_ROWS = 10_000


class Glimpse:
    """The same rows of every column, each interpreted once."""

    def __init__(self, frame: pd.DataFrame, categorical: Collection[str]) -> None:
        self.frame = frame
        self.count = min(len(frame), _ROWS)
        self._categorical = categorical
        # At random, since every tenth row of a panel could be one year.
        self._rows = np.sort(np.random.default_rng(0).choice(len(frame), self.count, replace=False))
        self._values: dict[str, Values] = {}

    def whole(self, name: str) -> Values:
        """One column on all the table's rows."""
        return parse(self.frame[name], as_category=name in self._categorical)

    def values(self, name: str) -> Values:
        """One column on these rows."""
        if name not in self._values:
            try:
                found = parse(self.frame[name].take(self._rows), as_category=name in self._categorical)
            except InputError:  # The whole column may settle it, or else names the right row.
                found = self.whole(name)
                found = replace(found, numbers=found.numbers[self._rows])
            self._values[name] = found
        return self._values[name]
