"""Parquet files and folders of them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.dataset

from civlearn.errors import InputError
from civlearn.io import outline
from civlearn.io.arrow import to_series
from civlearn.io.outline import Request


def read_parquet(path: Path, request: Request) -> pd.DataFrame:
    """Every column that any of the files has, with a note in `attrs` on those that some lack."""
    source, stored = open_parquet(path)
    files, columns = list(source.get_fragments()), {}
    with _refusing_damage():
        unlisted = (
            without_dictionary(files) if any(map(pa.types.is_dictionary, source.schema.types)) else set()
        )
        # A column at a time, so that the table is never in memory twice.
        for name in outline.chosen(list(stored), request.columns):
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
    return source, dict(zip(outline.unique_names(given), schema.names, strict=True))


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
    kinds: dict[str, dict[pa.DataType, None]] = {}
    for schema in dict.fromkeys(schema.remove_metadata() for schema in schemas):
        for field in schema:
            kinds.setdefault(field.name, {})[field.type] = None
    return pa.schema({name: _common_type(name, list(found)) for name, found in kinds.items()})


def _common_type(name: str, kinds: list[pa.DataType]) -> pa.DataType:
    if len(kinds) == 1:
        return kinds[0]
    if not all(pa.types.is_dictionary(kind) or pa.types.is_null(kind) for kind in kinds):
        kinds = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in kinds]
    try:
        return pa.unify_schemas([pa.schema({name: kind}) for kind in kinds], promote_options="permissive")[
            0
        ].type
    except (pa.ArrowTypeError, pa.ArrowInvalid) as error:
        listed = " and ".join(map(str, kinds))
        raise InputError(f"Its files hold column {name!r} as {listed}. Write them with one type.") from error


def without_dictionary(files: list[pyarrow.dataset.ParquetFileFragment]) -> set[str]:
    """The columns for which some file stores no list of categories, and so no order."""
    groups = [file.metadata.row_group(0) for file in files if file.metadata.num_row_groups]
    chunks = (group.column(place) for group in groups for place in range(group.num_columns))
    return {chunk.path_in_schema for chunk in chunks if not chunk.has_dictionary_page}
