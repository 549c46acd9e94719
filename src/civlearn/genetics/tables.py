"""Tables of summary statistics in batches, so that a whole GWAS is never in memory."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import csv

from civlearn.errors import InputError
from civlearn.genetics.columns import NUMBERS
from civlearn.io.cells import MISSING_TEXT
from civlearn.io.delimited import find_delimiter
from civlearn.io.frames import as_frame
from civlearn.io.read import read

_STREAMED_BYTES = 2_000_000  # a smaller file gets all the care of `civlearn.read`
_TEXT = (".csv", ".tsv", ".tab", ".txt")
_STREAM_OPTIONS = {"encoding", "delimiter", "decimal", "missing", "header_row"}


@dataclass(frozen=True)
class Source:
    """A frame or a file, with the options of `civlearn.read`."""

    data: Any
    reading: Mapping[str, Any]

    @property
    def path(self) -> Path | None:
        if isinstance(self.data, str | os.PathLike):
            return Path(self.data).expanduser()
        source = getattr(self.data, "attrs", {}).get("source")
        return None if source is None else Path(source)

    @cached_property
    def header(self) -> list[str]:
        if self._streamed is None:
            return list(self._frame.columns)
        return next(self._stream(None)).schema.names

    @property
    def notes(self) -> list[str]:
        """What the reader left out above and below the table."""
        return [] if self._streamed else list(self._frame.attrs.get("notes", ()))

    def batches(self, *located: Mapping[str, str]) -> Iterator[pd.DataFrame]:
        """They hold at least the located columns."""
        if self._streamed is None:
            yield self._frame
            return
        fields = {name: field for side in located for field, name in side.items()}
        types = {name: pa.float64() if field in NUMBERS else pa.string() for name, field in fields.items()}
        for batch in self._stream(types):
            yield batch.to_pandas()

    @cached_property
    def _frame(self) -> pd.DataFrame:
        if not isinstance(self.data, str | os.PathLike):
            return as_frame(self.data)
        return read(self.data, **{**self.reading, "missing": self._missing})

    @property
    def _missing(self) -> list[str]:
        more = self.reading.get("missing") or ()
        return ["#NA", *([more] if isinstance(more, str) else map(str, more))]

    @cached_property
    def _streamed(self) -> Path | None:
        if (
            not isinstance(self.data, str | os.PathLike)
            or not (path := Path(self.data).expanduser()).is_file()
        ):
            return None
        streams = path.name.lower().removesuffix(".gz").endswith((*_TEXT, ".parquet", ".pq"))
        asked = {name for name, value in self.reading.items() if value is not None}
        return (
            path if streams and asked <= _STREAM_OPTIONS and path.stat().st_size > _STREAMED_BYTES else None
        )

    def _stream(self, types: Mapping[str, pa.DataType] | None) -> Iterator[pa.RecordBatch]:
        path = self._streamed
        assert path is not None
        try:
            if path.suffix.lower() in (".parquet", ".pq"):
                from pyarrow.parquet import ParquetFile

                yield from ParquetFile(path).iter_batches(columns=types and list(types))
            else:
                yield from self._stream_text(path, types or {})
        except (pa.ArrowException, OSError, ValueError, LookupError) as error:
            raise InputError(f"Cannot read {os.fspath(self.data)}. {error}") from error

    def _stream_text(self, path: Path, types: Mapping[str, pa.DataType]) -> Iterator[pa.RecordBatch]:
        options, skipped = self.reading, (self.reading.get("header_row") or 1) - 1
        delimiter = options.get("delimiter") or find_delimiter(path, options.get("encoding"), skipped + 1)
        usual = (spell(word) for word in MISSING_TEXT for spell in (str.lower, str.upper))
        yield from csv.open_csv(
            path,
            csv.ReadOptions(
                skip_rows=skipped, encoding=options.get("encoding") or "utf8", block_size=1 << 22
            ),
            csv.ParseOptions(delimiter="\t" if delimiter in ("tab", r"\t") else delimiter),
            csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=[*usual, "NaN", *self._missing],
                strings_can_be_null=True,
                decimal_point=options.get("decimal") or ".",
            ),
        )
