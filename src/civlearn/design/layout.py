"""How columns become the design matrix, recorded so that new rows are encoded the same way."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from civlearn.arrays import Flags, Floats, Ints
from civlearn.errors import InputError
from civlearn.io.frames import as_frame, find_name, fold
from civlearn.io.values import Values, parse

MAX_LEVELS = 1_000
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

    def keeping(self, keep: Flags) -> "Layout":
        return replace(self, features=tuple(f for f, kept in zip(self.features, keep, strict=True) if kept))

    def fill(self, values: Mapping[str, Values], rows: int) -> Floats:
        matrix = np.empty((rows, len(self.features)), order="F")
        for target, feature in zip(matrix.T, self.features, strict=True):
            numbers = values[feature.column].numbers
            np.subtract(_raw(numbers, feature.kind, feature.level), feature.center, out=target)
            target /= feature.scale
            target[np.isnan(target)] = 0.0
        return matrix

    def encode(self, data: Any) -> tuple[Floats, pd.Index]:
        """New rows as a design matrix, and their index."""
        frame = as_frame(data)
        if isinstance(data, np.ndarray | list) and all(name.isdigit() for name in frame.columns):
            frame = self._name_by_position(frame)
        values = {column: self._values(frame, column) for column in self.columns}
        return self.fill(values, len(frame)), frame.index

    def _name_by_position(self, frame: pd.DataFrame) -> pd.DataFrame:
        if frame.shape[1] == len(self.source_columns):
            return frame.set_axis(self.source_columns, axis=1)
        if not all(column.isdigit() for column in self.columns):
            raise InputError(
                f"The array has {frame.shape[1]} columns; the model needs {len(self.source_columns)}."
            )
        return frame

    def _values(self, frame: pd.DataFrame, column: str) -> Values:
        try:
            cells = frame[find_name(column, frame.columns)]
        except InputError as error:
            raise InputError(f"The model needs the column {column!r}, which the new data lacks.") from error
        if column in self.levels:
            return recode(parse(cells, as_category=True), self.levels[column], column)
        values = parse(cells)
        if values.is_category:
            raise InputError(
                f"Column {column!r} held numbers in the fit, but now holds {values.levels[0]!r}."
            )
        return values


def recode(values: Values, levels: tuple[str, ...], column: str) -> Values:
    """Number a category's rows by their position in `levels`."""
    position = {fold(level): index for index, level in enumerate(levels)}
    # A file whose codes all look like numbers is read as numbers, which drops leading zeros.
    position = {
        level.lstrip("0") or "0": index for index, level in enumerate(levels) if level.isdigit()
    } | position
    codes = np.nan_to_num(values.numbers, nan=-1).astype(int)
    numbers = np.array([position.get(fold(level), -1) for level in values.levels] + [np.nan])[codes]
    if (numbers < 0).any():
        unseen = values.levels[codes[np.argmax(numbers < 0)]]
        known = ", ".join(map(repr, levels[:8])) + ", ..." * (len(levels) > 8)
        raise InputError(f"Column {column!r} holds {unseen!r}, a category that the fit never saw ({known}).")
    return Values(numbers, levels, is_category=True)


def by_frequency(values: Values, column: str) -> Values:
    """A category with its commonest level first, so that nothing depends on how levels are spelled."""
    present = values.numbers[~np.isnan(values.numbers)].astype(int)
    found, first_row, counts = np.unique(present, return_index=True, return_counts=True)
    if len(found) > MAX_LEVELS:
        raise InputError(
            f"Column {column!r} has {len(found):,} categories, and the limit is {MAX_LEVELS:,}. "
            "Merge some, or leave the column out (--exclude)."
        )
    return recode(values, tuple(values.levels[i] for i in found[np.lexsort((first_row, -counts))]), column)


def describe(values: Values, column: str) -> list[Feature]:
    """The features of one column; none if it is constant."""
    missing = np.isnan(values.numbers)
    present = values.numbers[~missing] if missing.any() else values.numbers
    features = []
    if values.is_category:
        shares = np.bincount(present.astype(int), minlength=1) / max(len(present), 1)
        for level, share in enumerate(shares[1:], start=1):
            features.append(
                Feature(column, "level", float(share), float(np.sqrt(share * (1 - share))), level)
            )
    elif len(present) and (low := present.min()) < (high := present.max()):
        center, scale = float(present.mean()), float(present.std())
        if not 0 < scale < np.inf:
            raise InputError(
                f"The values of column {column!r} are too large or too small to square. Rescale it."
            )
        if ((present == low) | (present == high)).all():
            features.append(Feature(column, "two_valued", center, scale, step=float(high - low)))
        else:
            features.append(Feature(column, "number", center, scale))
    if 0 < (share := float(missing.mean())) < 1:
        features.append(Feature(column, "missing", share, float(np.sqrt(share * (1 - share)))))
    return features


def _raw(numbers: Floats, kind: str, level: int) -> Floats | Flags:
    if kind == "missing":
        return np.isnan(numbers)
    return np.where(np.isnan(numbers), np.nan, numbers == level) if kind == "level" else numbers
