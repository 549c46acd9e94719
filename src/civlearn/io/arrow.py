"""Arrow's columns as pandas', for Parquet files and for the frames of other libraries."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

LARGEST_EXACT = 2**53  # beyond it, neighbouring whole numbers are the same float


def to_series(column: pa.ChunkedArray, *, order_known: bool = True) -> pd.Series:
    """A column whose meaning depends neither on the order of its rows nor on a float's precision."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return _categories(column, kind.ordered and order_known)
    if pa.types.is_integer(kind) and column.null_count and _too_long_for_floats(column):
        return column.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}.get)
    if pa.types.is_decimal(kind) and kind.scale == 0 and _too_long_for_floats(column):
        return column.cast(pa.string()).to_pandas()
    if pa.types.is_decimal(kind) or pa.types.is_null(kind):
        column = column.cast(pa.float64())
    return column.to_pandas(date_as_object=False)


def _too_long_for_floats(column: pa.ChunkedArray) -> bool:
    return max(abs(end or 0) for end in pc.min_max(column).as_py().values()) >= LARGEST_EXACT


def _categories(column: pa.ChunkedArray, ordered: bool) -> pd.Series:
    """Arrow lists categories as the rows met them, unless they are ordered and one chunk lists them all."""
    signed = pa.dictionary(pa.int32(), column.type.value_type, column.type.ordered)
    series = column.cast(signed).to_pandas()
    listed = [chunk.dictionary.to_pylist() for chunk in column.chunks] if ordered else []
    order: list[object] = max(listed, key=len, default=[])
    if listed and all(
        part == order or part == [level for level in order if level in part] for part in listed
    ):
        return series.cat.set_categories(order, ordered=True)
    return series.cat.set_categories(series.cat.categories.sort_values(), ordered=False)
