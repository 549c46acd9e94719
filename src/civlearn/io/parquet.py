"""Parquet files and folders of them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.dataset

from civlearn.errors import InputError
from civlearn.io.arrow import to_series
from civlearn.io.names import unique_names
from civlearn.io.request import Request


def read(path: Path, request: Request) -> pd.DataFrame:
    """Every column that any of the files has, with a note in `attrs` on those that some lack."""
    source, stored = open_parquet(path)
    files, columns = list(source.get_fragments()), {}
    with _refusing_damage():
        unlisted = without_dictionary(files)
        # A column at a time, so that the table is never in memory twice.
        for name in request.chosen(list(stored)):
            column = source.to_table([stored[name]], batch_size=2**20).column(0)
            columns[name] = to_series(column, order_known=stored[name] not in unlisted)
    frame = pd.DataFrame(columns, copy=False)
    held = [set(file.physical_schema.names) for file in files]
    if partial := [name for name in columns if len({stored[name] in names for names in held}) > 1]:
        shown = ", ".join(map(repr, partial[:8])) + ", ..." * (len(partial) > 8)
        frame.attrs["notes"] = [f"Some of the folder's files lack {shown}, which is missing in their rows."]
    return frame


def open_parquet(path: Path) -> tuple[pyarrow.dataset.FileSystemDataset, dict[str, str]]:
    """The files as one table, not yet read, and the stored name behind each column's tidy one."""
    with _refusing_damage():
        source = pyarrow.dataset.dataset(path.absolute(), format="parquet", partitioning="hive")
        files = list(source.get_fragments())
        schema = _common_schema([*(file.physical_schema for file in files), source.schema])
        if schema != source.schema:
            source = pyarrow.dataset.FileSystemDataset(files, schema, source.format, source.filesystem)
    # pandas stores a nameless index under this name, and writes the same index to CSV with none.
    given = ["" if name.startswith("__index_level_") else name for name in schema.names]
    return source, dict(zip(unique_names(given), schema.names, strict=True))


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except pa.ArrowException as error:
        raise InputError(f"It is damaged or is not Parquet ({str(error).splitlines()[0]})") from error


def _common_schema(schemas: list[pa.Schema]) -> pa.Schema:
    """Each column in a type that holds it from every file."""
    schemas = list(dict.fromkeys(schema.remove_metadata() for schema in schemas))
    fields = (field for schema in schemas for field in schema if not pa.types.is_null(field.type))
    plain = {field.name for field in fields if not pa.types.is_dictionary(field.type)}

    def decoded(field: pa.Field) -> pa.Field:  # Arrow merges no category with plain values.
        clashes = field.name in plain and pa.types.is_dictionary(field.type)
        return pa.field(field.name, field.type.value_type if clashes else field.type)

    try:
        return pa.unify_schemas(
            [pa.schema(map(decoded, one)) for one in schemas], promote_options="permissive"
        )
    except (pa.ArrowTypeError, pa.ArrowInvalid) as error:
        raise InputError(f"Each column needs one name and one type in all the files. {error}") from error


def without_dictionary(files: list[pyarrow.dataset.ParquetFileFragment]) -> set[str]:
    """The columns for which some file stores no list of categories, and so no order."""
    coded = (file for file in files if any(map(pa.types.is_dictionary, file.physical_schema.types)))
    groups = [file.metadata.row_group(0) for file in coded if file.metadata.num_row_groups]
    chunks = (group.column(place) for group in groups for place in range(group.num_columns))
    return {chunk.path_in_schema for chunk in chunks if not chunk.has_dictionary_page}
