"""One column's cells as numbers or as levels of a category."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from civlearn.arrays import Floats
from civlearn.errors import InputError
from civlearn.io.cells import MISSING_TEXT
from civlearn.io.frames import fold

_YES_NO = {"yes": 1.0, "y": 1.0, "true": 1.0, "t": 1.0, "no": 0.0, "n": 0.0, "false": 0.0, "f": 0.0}
_YES_NO_LETTERS = ({"y", "n"}, {"t", "f"})
_MANY_NUMBERS = 10  # distinct ones: more than a category's codes
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T].*)?")
_LOOKS_NUMERIC = re.compile(r"[-+(\u2212$€£ ]*\d[\d.,' ]*[%)$€£ ]*")


@dataclass(frozen=True)
class Values:
    numbers: Floats  # for a category, positions in `levels`; NaN where missing
    levels: tuple[str, ...] = ()  # for numbers written as yes and no, the words for 0 and 1
    is_category: bool = False
    ordered: bool = False
    declared: bool = False  # a pandas categorical, whose levels come in the order of their codes

    def label(self, number: float) -> str:
        return self.levels[int(number)] if self.levels else number_text(number)


def number_text(number: float) -> str:
    return f"{number:.15g}"


def parse(column: pd.Series, *, as_category: bool = False) -> Values:
    """Text is a category unless all of it is numbers or yes and no. Case and stray spaces are ignored."""
    if column.dtype.kind == "c":
        raise InputError(f"Column {column.name!r} holds complex numbers.")
    if column.dtype.kind == "M" or infer_dtype(column) in ("date", "datetime"):
        column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
    if column.dtype.kind == "m":
        column = column / pd.Timedelta(days=1)
    if column.dtype.kind in "biuf" and not as_category:
        numbers = column.to_numpy(dtype=float, na_value=np.nan)
        return Values(_finite(numbers, column), ("False", "True") if column.dtype.kind == "b" else ())

    declared = isinstance(column.dtype, pd.CategoricalDtype)
    codes, labels = _distinct_labels(column)
    present = [label for label in labels if label is not None]
    levels = tuple({fold(label): label for label in reversed(present)}.values())[::-1]

    def spread(by_label: dict[str, float]) -> Floats:
        return np.array([np.nan if label is None else by_label[fold(label)] for label in labels] + [np.nan])[
            codes
        ]

    if _is_yes_no({fold(level) for level in levels}) and not as_category:
        words = {_YES_NO[fold(level)]: level for level in levels}
        return Values(spread(_YES_NO), (words.get(0.0, "no"), words.get(1.0, "yes")))
    if not declared and not as_category:
        if levels and all(map(_ISO_DATE.fullmatch, levels)):
            dates = pd.to_datetime(pd.Series(levels), format="ISO8601", utc=True, errors="coerce")
            if dates.notna().all():
                return Values(spread(dict(zip(map(fold, levels), parse(dates).numbers, strict=True))))
        as_numbers = pd.to_numeric(pd.Series(levels, dtype=object), errors="coerce").to_numpy(dtype=float)
        numbers = spread(dict(zip(map(fold, levels), as_numbers, strict=True)))
        if not np.isnan(as_numbers).any():
            return Values(_finite(numbers, column))
        looks_numeric = spread(
            {fold(level): float(bool(_LOOKS_NUMERIC.fullmatch(level))) for level in levels}
        )
        # A word such as "refused" can fill most rows, and still be the only level that is not a number.
        distinct_numbers = int((~np.isnan(as_numbers)).sum())
        if (
            distinct_numbers > max(_MANY_NUMBERS, len(levels) / 2)
            or np.nanmean(np.where(np.isnan(numbers), looks_numeric, 1.0)) >= 0.5
        ):
            row = int(np.argmax(np.isnan(numbers) & ~np.isnan(looks_numeric)))
            raise InputError(
                f"Column {column.name!r} is mostly numbers, but data row {row + 1} holds "
                f"{labels[codes[row]]!r}. Correct such cells or declare them missing (--missing). "
                "If the column is a category, use --categorical."
            )
    positions = {fold(level): float(position) for position, level in enumerate(levels)}
    ordered = declared and bool(column.cat.ordered)
    return Values(spread(positions), levels, is_category=True, ordered=ordered, declared=declared)


def _is_yes_no(words: set[str]) -> bool:
    """Letters from both pairs, such as F, N and T, are a category's initials."""
    return bool(words) and words <= _YES_NO.keys() and not all(words & pair for pair in _YES_NO_LETTERS)


def _distinct_labels(column: pd.Series) -> tuple[np.ndarray, list[str | None]]:
    """Each row's position among the distinct values (-1 if missing), and those values as text."""
    try:
        codes, distinct = pd.factorize(column, sort=column.dtype != object)
    except TypeError as error:
        raise InputError(f"Column {column.name!r} holds values that are neither numbers nor text.") from error
    texts = (number_text(value) if isinstance(value, float) else str(value).strip() for value in distinct)
    return codes, [None if text.lower() in MISSING_TEXT else text for text in texts]


def _finite(numbers: Floats, column: pd.Series) -> Floats:
    infinite = np.isinf(numbers)
    if infinite.any():
        raise InputError(
            f"Column {column.name!r} holds an infinite value, in data row {infinite.argmax() + 1}."
        )
    return numbers
