"""One column's cells as numbers or as levels of a category. Every study reads its columns through `parse`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import infer_dtype

from civlearn.arrays import Floats, Ints
from civlearn.errors import InputError
from civlearn.io import cells, dates
from civlearn.io.labels import stored_codes
from civlearn.io.names import fold

_MANY_NUMBERS = 10  # distinct ones: more than a category's codes
_MOST_STEPS = 48  # times of day, or doses such as "10 mg", that serve better as a category


@dataclass(frozen=True)
class Values:
    """A column as the estimators see it."""

    numbers: Floats  # for a category, positions in `levels`; NaN where missing
    levels: tuple[str, ...] = ()  # for numbers written as yes and no, the words for 0 and 1
    is_category: bool = False
    ordered: bool = False
    declared: bool = False  # a pandas categorical, whose levels come in the order of their codes
    codes: tuple[float, ...] = ()  # the number that a Stata, SPSS or R file stores for each level
    is_date: bool = False  # the numbers are days

    def label(self, number: float) -> str:
        """One of `numbers` as the table writes it."""
        return self.levels[int(number)] if self.levels else number_text(number)

    def on_scale(self) -> Values:
        """A labelled category as its stored numbers. Any other column is returned as it is."""
        if not (self.is_category and self.codes):
            return self
        return Values(np.append(self.codes, np.nan)[np.nan_to_num(self.numbers, nan=-1).astype(int)])


def number_text(number: float) -> str:
    """A number as a label. Whole numbers keep every digit, so that no two identifiers share one."""
    return str(int(number)) if abs(number) <= 2**53 and number == int(number) else f"{number:.15g}"


def parse(column: pd.Series, *, as_category: bool = False) -> Values:
    """Interpret a column. Text is a category unless all of it is numbers, dates, or yes and no.

    Letter case and stray spaces are ignored. Dates and durations are counted in days.

    Args:
        as_category: Make each distinct value a level, whatever it looks like.

    Raises:
        InputError: The column mixes numbers or dates with other text, or holds an infinite value.

    Example:
        >>> parse(pd.Series(["No", "yes ", "n/a"])).numbers
        array([ 0.,  1., nan])
    """
    kind = column.dtype.kind
    if kind == "c":
        raise InputError(f"Column {column.name!r} holds complex numbers.")
    if kind == "M" or (kind == "O" and infer_dtype(column) in ("date", "datetime")):
        days = dates.to_days(column)
        return parse(pd.Series(days), as_category=True) if as_category else Values(days, is_date=True)
    if kind == "m":
        return parse(column / pd.Timedelta(days=1), as_category=as_category)
    if kind in "biuf" and not as_category:
        return _numbers(column.to_numpy(float, na_value=np.nan), column)

    positions, texts = _distinct(column)
    declared = isinstance(column.dtype, pd.CategoricalDtype)
    stored = stored_codes(column)
    if not as_category:
        if meanings := cells.yes_no(texts):
            words = dict(zip(meanings, texts, strict=True))
            levels = (words.get(0.0, "no"), words.get(1.0, "yes"))
            codes = tuple(stored[level] for level in levels) if stored.keys() >= set(levels) else ()
            return Values(np.append(meanings, np.nan)[positions], levels, codes=codes)
        if not declared and texts.empty:
            return Values(np.full(len(column), np.nan))
        if not declared and (found := _written(texts, positions, column)):
            return found
        # As a category, dates that rarely repeat would pass for an identifier.
        if declared and not stored and 2 * len(texts) > len(column) and len(texts) > _MANY_NUMBERS:
            dated = dates.written_days(texts, str(column.name))
            if dated is not None and not np.isnan(dated).any():
                return Values(np.append(dated, np.nan)[positions], is_date=True)
    levels = tuple(texts.tolist())
    return Values(
        np.where(positions < 0, np.nan, positions),
        levels,
        is_category=True,
        ordered=declared and bool(column.cat.ordered),
        declared=declared,
        codes=tuple(stored[level] for level in levels) if stored and not as_category else (),
    )


def meaning(value: object) -> str:
    """A level's text, spelled one way if it is a number or a word for yes or no: 1, 1.0 and "Yes" agree."""
    number = cells.to_number(value)
    return fold(str(value)) if np.isnan(number) else number_text(number)


def _numbers(numbers: Floats, column: pd.Series) -> Values:
    infinite = np.isinf(numbers)
    if infinite.any():
        raise InputError(
            f"Column {column.name!r} holds an infinite value, in data row {infinite.argmax() + 1}."
        )
    if column.dtype.kind == "b":
        return Values(numbers, ("False", "True"))
    if (
        dates.names_a_date(name := str(column.name))
        and (days := dates.packed_days(numbers, name)) is not None
    ):
        return Values(days, is_date=True)
    return Values(numbers)


def _written(texts: pd.Series, positions: Ints, column: pd.Series) -> Values | None:
    """The dates or numbers that distinct texts spell, or None if they are a category's levels."""
    days = dates.written_days(texts, str(column.name))
    if days is None and 2 * len(texts) > len(column):  # Months that repeat serve better as a category.
        days = dates.period_days(texts)
    if days is not None:
        _refuse_strays(np.isnan(days), "dates", texts, positions, column)
        return Values(np.append(days, np.nan)[positions], is_date=True)
    if len(texts) > min(_MOST_STEPS, len(column) / 2):
        for read in (dates.clock_hours, cells.in_one_unit):
            if (amounts := read(texts)) is not None:
                return Values(np.append(amounts, np.nan)[positions])
    numbers = cells.to_numbers(texts)
    strays = np.isnan(numbers)
    if not strays.any():
        return _numbers(np.append(numbers, np.nan)[positions], column)
    if cells.lists_choices(pa.array(texts)):
        return None
    # A word such as "refused" can fill most rows, and still be the only level that is not a number.
    many = (~strays).sum() > max(_MANY_NUMBERS, len(texts) / 2)
    resemble = ~strays | cells.resemble_numbers(texts)
    if many or (resemble.any() and resemble[positions[positions >= 0]].mean() >= 0.5):
        _refuse_strays(strays, "numbers", texts, positions, column)
    return None


def _refuse_strays(
    strays: np.ndarray, kind: str, texts: pd.Series, positions: Ints, column: pd.Series
) -> None:
    if strays.any():
        row = int(np.argmax(np.append(strays, False)[positions]))
        raise InputError(
            f"Column {column.name!r} is mostly {kind}, but data row {row + 1} holds "
            f"{texts.iloc[positions[row]][:60]!r}. Correct such cells, or declare them missing (--missing) "
            "if the value is not known. If the column is a category, use --categorical."
        )


def _distinct(column: pd.Series) -> tuple[Ints, pd.Series]:
    """Each row's position among the levels (-1 if missing), and the levels as text."""
    try:
        positions, distinct = pd.factorize(column, sort=column.dtype != object)
    except TypeError as error:
        raise InputError(f"Column {column.name!r} holds values that are neither numbers nor text.") from error
    if isinstance(distinct.dtype, pd.CategoricalDtype):
        distinct = distinct.categories.take(distinct.codes)
    if distinct.dtype.kind == "f" and ((np.abs(distinct) <= 2**53) & (np.floor(distinct) == distinct)).all():
        distinct = distinct.astype(np.int64)
    if distinct.dtype.kind in "iu":
        return positions, pa.array(np.asarray(distinct)).cast(pa.string()).to_pandas()
    if infer_dtype(distinct) != "string":
        distinct = [number_text(value) if isinstance(value, float) else str(value) for value in distinct]
    texts = cells.tidy(pa.array(pd.Series(distinct, dtype="string[pyarrow]")))
    if pc.all(pc.string_is_ascii(texts)).as_py():  # `fold`, at Arrow's speed
        keys = pc.replace_substring_regex(pc.ascii_lower(texts), r"\s+", " ").to_pandas()
    else:
        keys = texts.to_pandas().map(fold, na_action="ignore")
    merged, _ = pd.factorize(keys)
    level, first = np.unique(merged, return_index=True)
    return np.append(merged, -1)[positions], texts.take(first[level >= 0]).to_pandas()
