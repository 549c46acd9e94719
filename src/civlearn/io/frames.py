"""Whatever the user passed, as a pandas frame whose columns can be found by name."""

import os
from collections.abc import Mapping
from typing import Any

import pandas as pd
import pyarrow as pa

from civlearn.errors import InputError
from civlearn.io.arrow import LARGEST_EXACT, to_series
from civlearn.io.names import Name, Names, find_name, find_names, fold

__all__ = ["Name", "Names", "as_frame", "find_name", "find_names", "fold", "with_index"]


def as_frame(data: Any) -> pd.DataFrame:
    """A pandas frame with text for column names, which shares a pandas input's memory.

    Args:
        data: A file's path, any frame or series that narwhals knows (pandas, Polars, Arrow, DuckDB and
            others, lazy or not), a mapping of columns, or an array, whose columns are named 0, 1, ...
    """
    if data is None:
        raise InputError("The data must be a table, not None.")
    if isinstance(data, str | os.PathLike):
        from civlearn.io.read import read

        data = read(data)
    try:
        frame = _to_pandas(data)
    except (ValueError, TypeError, pa.ArrowNotImplementedError) as error:
        raise InputError(f"The data must be a table, with a column for each variable: {error}") from error
    frame.columns = [str(name) for name in frame.columns]
    if frame.columns.has_duplicates:
        raise InputError(f"More than one column is named {frame.columns[frame.columns.duplicated()][0]!r}.")
    # pandas copies `attrs` whenever a column is taken, so only what a study reads is kept.
    kept = data.attrs if isinstance(data, pd.DataFrame) else {}
    frame.attrs = {key: kept[key] for key in ("notes", "source", "from_index") if key in kept}
    return frame


def with_index(data: Any) -> Any:
    """A pandas or Dask frame with its index as columns too, where that is named or holds dates.

    `set_index` moves a study's time or units there, and leaves them part of the study. `attrs["from_index"]`
    names those columns.
    """
    if type(data).__module__.startswith("dask") and hasattr(data, "npartitions") and hasattr(data, "columns"):
        return data if data.index.name in (None, *data.columns) else data.reset_index()
    if not isinstance(data, pd.DataFrame):
        return data
    taken, added = {fold(str(name)) for name in data.columns}, {}
    for place, name in enumerate(data.index.names):
        if name is None and isinstance(data.index, pd.DatetimeIndex | pd.PeriodIndex):
            name = "date"
        if name is not None and fold(str(name)) not in taken:
            added[str(name)] = data.index.get_level_values(place)
    if added:
        data = data.copy(deep=False)
        for name, values in added.items():
            data[name] = values
        data.attrs = data.attrs | {"from_index": tuple(added)}
    return data


def _to_pandas(data: Any) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame | pd.Series):
        return pd.DataFrame(data).copy(deep=False)
    if isinstance(data, Mapping):
        frame = pd.DataFrame(dict(data))
        for name in frame.select_dtypes(float):
            if isinstance(data[name], list | tuple) and frame[name].abs().max() >= LARGEST_EXACT:
                frame[name] = pd.Series(data[name], frame.index, dtype=object)  # identifiers beside a None
        return frame

    import narwhals

    if isinstance(data, pa.Array | pa.RecordBatch):
        data = pa.chunked_array([data]) if isinstance(data, pa.Array) else pa.table(data)
    table = narwhals.from_native(data, pass_through=True, allow_series=True)
    if isinstance(table, narwhals.Series):
        table = table.alias(table.name or "0").to_frame()
    if isinstance(table, narwhals.LazyFrame):
        table = table.collect()
    if not isinstance(table, narwhals.DataFrame):
        return pd.DataFrame(data)
    too_wide = [name for name, kind in table.schema.items() if kind in (narwhals.Int128, narwhals.UInt128)]
    columns = table.with_columns(table[name].cast(narwhals.String) for name in too_wide).to_arrow()
    return pd.DataFrame(dict(zip(table.columns, map(to_series, columns.columns), strict=True)), copy=False)
