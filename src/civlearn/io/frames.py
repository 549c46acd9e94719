"""Whatever the user passed, as a pandas frame whose columns can be found by name."""

import os
import unicodedata
from collections.abc import Hashable, Iterable
from typing import Any

import pandas as pd

from civlearn.errors import InputError, unknown_name

Name = str | int
Names = Name | Iterable[Name]


def as_frame(data: Any) -> pd.DataFrame:
    """A frame with text for column names. An array's columns are named by position: 0, 1, ..."""
    if isinstance(data, str | os.PathLike):
        from civlearn.io.read import read

        return read(data)
    if type(data).__name__ == "LazyFrame":
        data = data.collect()
    try:
        frame = _from_arrow(data) if hasattr(data, "to_pandas") else pd.DataFrame(data)
    except (ValueError, TypeError) as error:
        raise InputError(f"The data must be a table, with a column for each variable: {error}") from error
    if data is None:
        raise InputError("The data must be a table, not None.")
    renamed = frame.set_axis([str(name) for name in frame.columns], axis=1)
    if isinstance(data, pd.DataFrame):
        renamed.attrs = data.attrs  # the notes and the path that `read` left, which the constructor drops
    if renamed.columns.has_duplicates:
        raise InputError(
            f"More than one column is named {renamed.columns[renamed.columns.duplicated()][0]!r}."
        )
    return renamed


def _from_arrow(data: Any) -> pd.DataFrame:
    """Polars and Arrow list unordered categories as the rows met them. That order must decide nothing."""
    frame = pd.DataFrame(data.to_pandas())
    for position, dtype in enumerate(frame.dtypes):
        if isinstance(dtype, pd.CategoricalDtype) and not dtype.ordered:
            levels = dtype.categories.sort_values()
            frame.isetitem(position, frame.iloc[:, position].cat.reorder_categories(levels))
    return frame


def find_name(name: Name, known: Iterable[str], kind: str = "column") -> str:
    """The known name that `name` means. Letter case and stray spaces matter only when they must."""
    if not isinstance(name, Hashable):
        raise InputError(f"Give the name of one {kind}, not a {type(name).__name__}.")
    name, known = str(name), list(known)
    if name in known:
        return name
    matches = [other for other in known if fold(other) == fold(name)]
    if len(matches) > 1:
        raise InputError(f"{name!r} could mean {matches[0]!r} or {matches[1]!r}. Spell it exactly.")
    if not matches:
        raise unknown_name(kind, name, known)
    return matches[0]


def find_names(names: Names | None, known: Iterable[str]) -> tuple[str, ...]:
    if names is None:
        return ()
    listed = names if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    known = list(known)
    return tuple(dict.fromkeys(find_name(name, known) for name in listed))


def fold(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).split()).casefold()
