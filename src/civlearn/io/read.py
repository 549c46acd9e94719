"""Read a table from any of the files that analysts keep."""

import os
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa

from civlearn.errors import InputError
from civlearn.io import cells
from civlearn.io.labels import interpret, stored_codes
from civlearn.io.outline import Request
from civlearn.io.words import MISSING_TEXT
from civlearn.output import PathLike

_TEXT = (".csv", ".tsv", ".tab", ".txt", ".dat", ".psv")
_PARQUET = (".parquet", ".pq")
_EXCEL = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_LABELLED = (".dta", ".sav", ".zsav", ".sas7bdat", ".xpt")
_R = (".rds", ".rdata", ".rda")
_NOTED_COLUMNS = 8

# An option that a format would ignore is refused instead.
_APPLIES_TO = {
    "sheet": _EXCEL + _R,
    "encoding": _TEXT + _LABELLED + _R,
    "decimal": _TEXT + _EXCEL,
    "delimiter": _TEXT,
    "header_row": _TEXT + _EXCEL,
    "skip_footer": _TEXT + _EXCEL,
}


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
        >>> import pathlib, tempfile
        >>> path = pathlib.Path(tempfile.mkdtemp(), "wages.csv")
        >>> _ = path.write_text("wage;educ\\n1.200,50;12\\n-99;16\\n")
        >>> read(path, missing=["-99"])["wage"].tolist()
        [1200.5, nan]
    """
    file = Path(path).expanduser()
    delimiter = "\t" if delimiter in ("tab", r"\t") else delimiter
    spelling = cells.Spelling(decimal, MISSING_TEXT | {text.strip().lower() for text in _listed(missing)})
    wanted = None if columns is None else _listed(columns)
    request = Request(sheet, encoding, delimiter, header_row, skip_footer, wanted, spelling)
    try:
        file.stat()
        suffix = _format_of(file)
        _check(request, suffix)
        frame = _reader(suffix)(file, request)
        if not len(frame):
            raise InputError("It has no rows of data.")
    except InputError as error:
        raise InputError(f"Cannot read {os.fspath(path)}. {error}") from error
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {os.fspath(path)}: {reason}.") from error
    found, frame.attrs = frame.attrs, {}
    if suffix not in _TEXT + _EXCEL:
        _tidy_text(frame, spelling.missing)
    unanswered = interpret(frame, found.get("value_labels", {}), spelling.missing - MISSING_TEXT)
    frame.attrs = {
        "labels": {name: text for name, text in found.get("labels", {}).items() if text and name in frame},
        "codes": {name: codes for name, column in frame.items() if (codes := stored_codes(column))},
        "unanswered": unanswered,
        "notes": found.get("notes", []) + _unanswered_note(unanswered),
        "source": str(file.resolve()),
    }
    return frame


def _unanswered_note(unanswered: dict[str, dict[str, int]]) -> list[str]:
    shown = [
        f"{sum(counts.values()):,} in {name!r} ({', '.join(map(repr, counts))})"
        for name, counts in list(unanswered.items())[:_NOTED_COLUMNS]
    ]
    if more := len(unanswered) - len(shown):
        shown.append(f"and some in {more:,} more column{'s' * (more > 1)}")
    return [f"Codes whose label gives no answer are missing: {'; '.join(shown)}."] if shown else []


def _listed(texts: Sequence[str] | None) -> list[str]:
    return [texts] if isinstance(texts, str) else [str(text) for text in texts or ()]


def _format_of(path: Path) -> str:
    name = path.name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    if suffix not in _PARQUET and not path.is_file():
        if path.is_dir() and any(file.suffix.lower() in _PARQUET for file in path.rglob("*")):
            return ".parquet"  # as Dask and Spark write it
        raise InputError("It is not a regular file, or a folder of Parquet files.")
    if suffix in _TEXT or (suffix in _PARQUET + _EXCEL + _LABELLED + _R and not name.endswith(".gz")):
        return suffix
    raise InputError(
        "Its extension does not name a format. Use .csv or .tsv (also with .gz), .parquet, .xlsx, .xls, "
        ".dta, .sav, .sas7bdat, .xpt, .rds or .RData."
    )


def _check(request: Request, suffix: str) -> None:
    given = vars(request) | {"decimal": request.spelling.decimal}
    for option, suffixes in _APPLIES_TO.items():
        if given[option] is not None and suffix not in suffixes:
            raise InputError(f"--{option.replace('_', '-')} does not apply to a {suffix} file.")
    if request.spelling.decimal not in (None, ".", ","):
        raise InputError(f"--decimal must be '.' or ',', not {request.spelling.decimal!r}.")
    delimiter = request.delimiter
    if delimiter is not None and (len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0'):
        raise InputError(f"--delimiter must be one character, such as ';', or 'tab', not {delimiter!r}.")
    if request.header_row is not None and request.header_row < 1:
        raise InputError("--header-row counts from 1.")
    if request.skip_footer is not None and request.skip_footer < 0:
        raise InputError("--skip-footer cannot be negative.")
    if request.columns == []:
        raise InputError("The list of columns to read is empty.")
    try:
        "a".encode(request.encoding or "utf-8")
    except LookupError as error:
        raise InputError(f"There is no encoding {request.encoding!r}. Try cp1252 or utf-16.") from error


def _reader(suffix: str) -> Callable[[Path, Request], pd.DataFrame]:
    """Each format's library is imported only for its own files."""
    if suffix in _PARQUET:
        from civlearn.io.parquet import read_parquet as reader
    elif suffix in _EXCEL:
        from civlearn.io.excel import read_excel as reader
    elif suffix in _LABELLED:
        from civlearn.io.labelled import read_labelled as reader
    elif suffix in _R:
        from civlearn.io.rfiles import read_r as reader
    else:
        from civlearn.io.delimited import read_delimited as reader
    return reader


def _tidy_text(frame: pd.DataFrame, missing: frozenset[str]) -> None:
    """Give the text of a typed file, in place, the treatment that a CSV's has had."""
    for name, column in frame.items():
        if pd.api.types.infer_dtype(column) == "string":
            text = pa.array(column, pa.large_string(), from_pandas=True)
            frame[name] = cells.tidy(text, missing).to_pandas()
