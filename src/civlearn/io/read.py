"""Read a table from any of the files that analysts keep."""

import csv
import os
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import pandas as pd

from civlearn.errors import InputError
from civlearn.io.labels import interpret
from civlearn.io.request import Request
from civlearn.output import PathLike

# Each reader's module, imported only for its own files: its extensions, and the options that it takes.
_FORMATS = {
    "delimited": (".csv .tsv .tab .txt .dat .psv", "encoding decimal delimiter header_row skip_footer"),
    "parquet": (".parquet .pq", ""),
    "excel": (".xlsx .xlsm .xlsb .xls .ods", "sheet decimal header_row skip_footer"),
    "labelled": (".dta .sav .zsav .sas7bdat .xpt", "encoding"),
    "rfiles": (".rds .rdata .rda", "sheet encoding"),
}
_READERS = {suffix: reader for reader, (suffixes, _) in _FORMATS.items() for suffix in suffixes.split()}


def read(
    path: PathLike,
    *,
    sheet: str | int | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    delimiter: str | None = None,
    header_row: int | None = None,
    skip_footer: int | None = None,
    missing: Sequence[str] | None = None,
    columns: Sequence[str] | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, Parquet, Excel, Stata, SPSS, SAS or R file, as its extension says.

    Args:
        path: The file, or a folder of Parquet files.
        sheet: The workbook's sheet or the R file's data frame, by name or by position from 1.
        encoding: The encoding of the text. For CSV and TSV the default is UTF-8.
        decimal: "." or ",", for a file whose numbers do not settle it.
        delimiter: The character between cells, or "tab".
        header_row: The row that holds the names, counted from 1.
        skip_footer: How many rows at the end, not counting blank ones, are not data.
        missing: More spellings of a missing value, such as "-99" or "refused".
        columns: Read only these, matched without regard to case.

    Returns:
        The table. Its `attrs` hold "labels" (each variable's description), "codes" (each labelled
        category's stored number), "unanswered" (how many cells each label such as "Refused" made
        missing), "notes" (what was left out) and "source" (the path, which no output may then overwrite).

    Raises:
        InputError: The file is damaged or ambiguous. The message names the option that settles it.

    Example:
        >>> import civlearn, pathlib, tempfile
        >>> path = pathlib.Path(tempfile.mkdtemp(), "wages.csv")
        >>> _ = path.write_text("wage;educ\\n1.200,50;12\\n-99;16\\n")
        >>> civlearn.read(path, missing=["-99"])["wage"].tolist()
        [1200.5, nan]
    """
    file = Path(path).expanduser()
    delimiter = "\t" if delimiter in ("tab", r"\t") else delimiter
    listed = [missing] if isinstance(missing, str) else missing or ()
    words = frozenset(str(word).strip().lower() for word in listed)
    try:
        request = Request(sheet, encoding, decimal, delimiter, header_row, skip_footer, words, columns)
        reader = _reader_of(file)
        for option, value in vars(request).items():
            if value is not None and option not in ("missing", "columns", *_FORMATS[reader][1].split()):
                raise InputError(f"--{option.replace('_', '-')} does not apply to a {file.suffix} file.")
        frame = import_module(f"civlearn.io.{reader}").read(file, request)
        if not len(frame):
            raise InputError("It has no rows of data.")
    except InputError as error:
        raise InputError(f"Cannot read {os.fspath(path)}. {error}") from error
    except OSError as error:
        raise InputError(f"Cannot read {os.fspath(path)}: {error.strerror or error}.") from error
    interpret(frame, words, is_tidy=reader in ("delimited", "excel"))
    frame.attrs["source"] = str(file.resolve())
    return frame


def least_width(path: PathLike) -> int:
    """How many columns a text file has at least, from its first line. Any other file gives 0."""
    file = Path(path).expanduser()
    with suppress(InputError, OSError, csv.Error):  # `read` says what is wrong with the file
        if _reader_of(file) == "delimited":
            return int(import_module("civlearn.io.delimited").count_names(file))
    return 0


def _reader_of(path: Path) -> str:
    """The module that reads a file."""
    path.stat()
    if not path.is_file():
        if path.is_dir() and any(
            _READERS.get(p.suffix.lower()) == "parquet" for p in (path, *path.rglob("*"))
        ):
            return "parquet"  # as Dask and Spark write it
        raise InputError("It is not a regular file, or a folder of Parquet files.")
    name = path.name.lower()
    reader = _READERS.get(Path(name.removesuffix(".gz")).suffix)
    if reader is None or (name.endswith(".gz") and reader != "delimited"):
        raise InputError(
            "Its extension does not name a format. Use .csv or .tsv (also with .gz), .parquet, .xlsx, .xls, "
            ".dta, .sav, .sas7bdat, .xpt, .rds or .RData."
        )
    return reader
