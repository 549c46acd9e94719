"""How columns become the design matrix, recorded so that new rows are encoded the same way."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from civlearn.arrays import Flags, Floats, Ints
from civlearn.design.formula.expressions import checked, derive
from civlearn.errors import InputError
from civlearn.io.frames import as_frame, find_name, fold, with_index
from civlearn.io.values import Values, parse

MAX_LEVELS = 2_000
MAX_WIDTH = 3_000


@dataclass(frozen=True)
class Feature:
    """One column of the design matrix, with mean 0 and variance 1 on the fitted rows."""

    column: str
    kind: str  # "number", "two_valued", "level" (a dummy) or "missing" (a flag)
    center: float
    scale: float
    level: int = -1
    step: float = 1.0  # between the values of a two-valued column


@dataclass(frozen=True)
class Layout:
    features: tuple[Feature, ...]
    levels: dict[str, tuple[str, ...]]  # of each category; the first is the reference
    source_columns: tuple[str, ...]  # in the table's order, to read an array without names
    array_width: int | None = None  # of the fitted table, if that was an array; 0 if not; None if unknown
    derived: dict[str, str] = field(default_factory=dict)  # a formula's columns, each with its expression
    unfitted: dict[str, tuple[str, ...]] = field(default_factory=dict)  # levels that only dropped rows held

    def __post_init__(self) -> None:
        for expression in self.derived.values():
            checked(expression)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(feature.column for feature in self.features))

    @cached_property
    def owner(self) -> Ints:
        """For each feature, the position of its column in `columns`."""
        position = {column: index for index, column in enumerate(self.columns)}
        return np.array([position[feature.column] for feature in self.features], dtype=int)

    @property
    def continuous(self) -> Flags:
        return np.array([feature.kind == "number" for feature in self.features], dtype=bool)

    @property
    def groups(self) -> Ints:
        """For the networks' decoder: -1 for a number, else an id shared by one category's dummies."""
        own = len(self.columns) + np.arange(len(self.features))
        is_level = np.array([feature.kind == "level" for feature in self.features], dtype=bool)
        return np.where(self.continuous, -1, np.where(is_level, self.owner, own))

    def for_networks(self, x: Floats) -> Floats:
        """Single precision, with dummies as 0 and 1."""
        return np.where(self.continuous, x, x > 0).astype(np.float32)

    def label(self, index: int) -> str:
        feature = self.features[index]
        if feature.kind == "level":
            return f"{feature.column} = {self.levels[feature.column][feature.level]}"
        return f"{feature.column} is missing" if feature.kind == "missing" else feature.column

    def keeping(self, keep: Flags) -> Layout:
        return replace(self, features=tuple(f for f, kept in zip(self.features, keep, strict=True) if kept))

    def fill(self, values: Mapping[str, Values], rows: int, index: slice | Ints = slice(None)) -> Floats:
        """The design matrix of the rows at `index`. A gap takes the column's mean."""
        matrix = np.empty((rows, len(self.features)), order="F")
        column, numbers = None, matrix
        for target, feature in zip(matrix.T, self.features, strict=True):
            if feature.column != column:
                column = feature.column
                numbers = self.numbers(values[column], column, index)
                gaps = np.flatnonzero(np.isnan(numbers))
            raw = numbers == feature.level if feature.kind == "level" else numbers
            np.subtract(np.isnan(raw) if feature.kind == "missing" else raw, feature.center, out=target)
            target *= 1 / feature.scale
            if feature.kind != "missing":
                target[gaps] = 0.0
        return matrix

    def numbers(self, values: Values, column: str, index: slice | Ints = slice(None)) -> Floats:
        """A column's numbers at `index`; for a category, its positions among this layout's levels."""
        values = replace(
            values, numbers=values.numbers[index] if isinstance(index, slice) else values.numbers.take(index)
        )
        return (
            recode(values, self.levels[column], column).numbers if column in self.levels else values.numbers
        )

    def encode(self, data: Any) -> tuple[Floats, pd.Index]:
        """New rows as a design matrix, and their index."""
        frame = self.named(data)
        return self.matrix(frame), frame.index

    def named(self, data: Any) -> pd.DataFrame:
        """New rows as a frame whose columns have the fitted names."""
        frame = as_frame(with_index(data))
        if isinstance(data, np.ndarray | list) and all(name.isdigit() for name in frame.columns):
            return self._name_by_position(frame)
        return frame

    def matrix(self, frame: pd.DataFrame) -> Floats:
        return self.fill({column: self._values(frame, column) for column in self.columns}, len(frame))

    def cells(self, frame: pd.DataFrame, column: str) -> pd.Series:
        """One column of new rows, worked out if it is a formula's."""
        if column in self.derived:
            return derive(frame, {column: self.derived[column]})[column]
        try:
            return frame[find_name(column, frame.columns)]
        except InputError as error:
            raise InputError(f"The model needs the column {column!r}, which the new data lacks.") from error

    def _name_by_position(self, frame: pd.DataFrame) -> pd.DataFrame:
        if self.derived.keys() & self.columns and frame.shape[1] != self.array_width:
            raise InputError("This model's formula needs a table with named columns, not an array.")
        if frame.shape[1] == len(self.source_columns) and not self.derived.keys() & self.columns:
            return frame.set_axis(self.source_columns, axis=1)
        # A model that was fitted on an array also takes that array's other columns.
        if frame.shape[1] != self.array_width and self.source_columns and not self._unknown_width:
            raise InputError(
                f"The array has {frame.shape[1]} columns; the model needs {len(self.source_columns)}"
                + (f", or the {self.array_width} that it was fitted on." if self.array_width else ".")
            )
        return frame

    @property
    def _unknown_width(self) -> bool:
        """A model of version 1 did not record the width of the array that it was fitted on."""
        return self.array_width is None and all(column.isdigit() for column in self.columns)

    def _values(self, frame: pd.DataFrame, column: str) -> Values:
        cells = self.cells(frame, column)
        if column in self.levels:
            fitted = self.levels[column]
            found = recode(
                parse(cells, as_category=True), fitted + self.unfitted.get(column, ()), column
            ).numbers
            return Values(np.where(found < len(fitted), found, np.nan), fitted, is_category=True)
        values = parse(cells).on_scale()
        if values.is_category:
            raise InputError(
                f"Column {column!r} held numbers in the fit, but now holds {values.levels[0]!r}."
            )
        return values


def positions(values: Values, levels: tuple[str, ...]) -> Floats:
    """Each row's position in `levels`: -1 for another level, and NaN for a gap."""
    position = {fold(level): index for index, level in enumerate(levels)}
    # A file whose codes all look like numbers is read as numbers, which drops leading zeros.
    position = {
        level.lstrip("0") or "0": index for index, level in enumerate(levels) if level.isdigit()
    } | position
    codes = np.nan_to_num(values.numbers, nan=-1).astype(int)
    return np.array([position.get(fold(level), -1) for level in values.levels] + [np.nan])[codes]


def recode(values: Values, levels: tuple[str, ...], column: str) -> Values:
    """Number a category's rows by their position in `levels`."""
    numbers = positions(values, levels)
    if (numbers < 0).any():
        unseen = values.label(values.numbers[np.argmax(numbers < 0)])
        known = ", ".join(map(repr, levels[:8])) + ", ..." * (len(levels) > 8)
        raise InputError(f"Column {column!r} holds {unseen!r}, a category that the fit never saw ({known}).")
    return Values(numbers, levels, is_category=True)
