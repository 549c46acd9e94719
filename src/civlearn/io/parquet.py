"""Parquet files and folders of them."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.dataset

from civlearn.errors import InputError
from civlearn.io import outline
from civlearn.io.outline import Request


def read_parquet(path: Path, request: Request) -> pd.DataFrame:
    try:
        source = pyarrow.dataset.dataset(path.absolute(), format="parquet", partitioning="hive")
        # pandas stores a nameless index under this name, and writes the same index to CSV with none.
        given = ["" if name.startswith("__index_level_") else name for name in source.schema.names]
        stored = dict(zip(outline.unique_names(given), source.schema.names, strict=True))
        # A column at a time, so that the table is never in memory twice.
        columns = {
            name: _to_series(source.to_table([stored[name]], batch_size=2**20).column(0))
            for name in outline.chosen(list(stored), request.columns)
        }
    except pa.ArrowException as error:
        raise InputError(f"It is damaged or is not Parquet ({str(error).splitlines()[0]})") from error
    return pd.DataFrame(columns, copy=False)


def _to_series(column: pa.ChunkedArray) -> pd.Series:
    if pa.types.is_decimal(column.type) or pa.types.is_null(column.type):
        column = column.cast(pa.float64())
    return column.to_pandas(date_as_object=False)
