"""A Parquet file or folder, as runs of row groups."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from civlearn.errors import InputError
from civlearn.io.arrow import to_series
from civlearn.io.parquet import open_parquet, without_dictionary


@dataclass(frozen=True)
class _Reader:
    schema: pa.Schema
    stored: dict[str, str]  # each column's name in the files
    unordered: set[str]

    def __call__(self, piece: Any, columns: Sequence[str]) -> pd.DataFrame:
        series = {}
        for name in columns:
            stored = self.stored[name]
            try:
                table = piece.to_table(self.schema, [stored], batch_size=2**20, use_threads=False)
            except (pa.ArrowInvalid, OSError) as error:
                raise InputError(f"Cannot read {piece.path}: {str(error).splitlines()[0]}") from error
            series[name] = to_series(table.column(0), order_known=stored not in self.unordered)
        return pd.DataFrame(series, copy=False)


@dataclass(frozen=True)
class ParquetTable:
    files: list[Any]
    reader: _Reader

    @classmethod
    def open(cls, path: Path) -> ParquetTable:
        try:
            source, stored = open_parquet(path)
        except (InputError, OSError) as error:
            raise InputError(f"Cannot read {path}. {error}") from error
        files = list(source.get_fragments())
        coded = any(map(pa.types.is_dictionary, source.schema.types))
        return cls(files, _Reader(source.schema, stored, without_dictionary(files) if coded else set()))

    @property
    def header(self) -> tuple[str, ...]:
        return tuple(self.reader.stored)

    @property
    def rows(self) -> int:
        return sum(file.metadata.num_rows for file in self.files)

    def pieces(self, rows: int) -> Iterator[Any]:
        """Each of at most `rows` rows, or one row group, and from one file."""
        for file in self.files:
            run: list[int] = []
            size = 0
            for group in file.row_groups:
                if size and size + group.num_rows > rows:
                    yield file.subset(row_group_ids=run)
                    run, size = [], 0
                run, size = [*run, group.id], size + group.num_rows
            if size:
                yield file.subset(row_group_ids=run)
