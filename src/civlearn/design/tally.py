"""What a column holds, in figures that can be added up over the parts of a table."""

from dataclasses import dataclass

import numpy as np

from civlearn.arrays import Floats, Ints
from civlearn.design.rows import BLOCK_ROWS
from civlearn.io.values import Values


@dataclass(frozen=True)
class Tally:
    count: int  # of values that are present
    missing: int = 0
    low: float = np.inf
    high: float = -np.inf
    mean: float = 0.0
    squares: float = 0.0  # about the mean
    two_valued: bool = True  # or constant
    levels: dict[str, int] | None = None  # a category's counts, in the order that the rows meet them

    @classmethod
    def of(cls, values: Values) -> Tally:
        numbers = values.numbers
        missing = int(np.count_nonzero(gaps := np.isnan(numbers)))
        present = numbers[~gaps] if missing else numbers
        if values.is_category:
            codes = present.astype(np.intp)
            counts = np.bincount(codes)
            levels = {values.levels[code]: int(counts[code]) for code in in_order_met(codes)}
            return cls(len(present), missing, levels=levels)
        if not len(present):
            return cls(0, missing)
        low, high, mean = present.min(), present.max(), float(present.mean(dtype=float))
        two_valued = all(((part == low) | (part == high)).all() for part in (present[:64], present))
        if two_valued:
            squares = len(present) * (mean - float(low)) * (float(high) - mean)
        else:
            squares = _squares(present, mean)
        return cls(len(present), missing, float(low), float(high), mean, squares, two_valued)

    def __add__(self, other: Tally) -> Tally:
        """Means and sums of squares combine as in Chan, Golub and LeVeque (1983)."""
        count, missing = self.count + other.count, self.missing + other.missing
        if self.levels is not None and other.levels is not None:
            both = self.levels | {name: n + self.levels.get(name, 0) for name, n in other.levels.items()}
            return Tally(count, missing, levels=both)
        ends = {end for part in (self, other) if part.count for end in (part.low, part.high)}
        gap, share = other.mean - self.mean, other.count / max(count, 1)
        return Tally(
            count,
            missing,
            min(self.low, other.low),
            max(self.high, other.high),
            self.mean + gap * share,
            self.squares + other.squares + gap * gap * self.count * share,
            self.two_valued and other.two_valued and len(ends) <= 2,
        )

    @property
    def commonest_first(self) -> tuple[str, ...]:
        """A category's levels, in an order that does not depend on how they are spelled."""
        counts = self.levels or {}
        return tuple(sorted(counts, key=lambda level: -counts[level]))


def in_order_met(codes: Ints) -> Ints:
    """The distinct codes, each of 0 or more, by their first row."""
    first = np.full(int(codes.max(initial=-1)) + 1, len(codes))
    first[codes[::-1]] = np.arange(len(codes))[::-1]
    return np.argsort(first)[: np.count_nonzero(first < len(codes))]


def _squares(numbers: Floats, mean: float) -> float:
    parts = (numbers[start : start + BLOCK_ROWS] - mean for start in range(0, len(numbers), BLOCK_ROWS))
    with np.errstate(over="ignore"):
        return float(sum(part @ part for part in parts))
