"""CSV and TSV files. Every cell is read as text, so no type is guessed from a sample."""

import csv
import io
import os
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from civlearn.errors import InputError
from civlearn.io import cells, outline
from civlearn.io.names import unique_names
from civlearn.io.request import Request

_DELIMITERS = "\t|;, "  # the rarer in ordinary text, the earlier; a space is the last resort
_BATCH_ROWS = 2000
_SNIFFED_LINES = 60

Rows = Iterator[tuple[int, list[str]]]  # each with the number of its last line


def read(path: Path, request: Request) -> pd.DataFrame:
    """The table in a text file, with notes on what was left out in `attrs`."""
    usual_limit = csv.field_size_limit(2**31 - 1)
    try:
        delimiter = request.delimiter or find_delimiter(path, request.encoding, request.header_row)
        rows = _rows(path, request.encoding, delimiter)
        head = list(islice(rows, (request.header_row or 0) + outline.HEAD_ROWS))
        header, start, notes = outline.find_start([row for _, row in head], request.header_row)
        names, lines_above = head[header][1], head[start - 1][0]
        quoted = next(islice(_lines(path, request.encoding), lines_above, None), "").startswith('"')
        names = [""] * _has_row_names(names, [row for _, row in head[start:]], delimiter, quoted) + names
        table, misfit = _read_even_rows(path, request.encoding, delimiter, names, lines_above), None
        if table is None:
            table, misfit = _read_uneven_rows(chain(head[start:], rows), names)
    finally:
        csv.field_size_limit(usual_limit)
    columns, kept, more_notes = outline.find_data(table, request.skip_footer)
    if misfit and misfit[0] <= kept[-1]:
        _, line, row = misfit
        raise InputError(
            f"The header has {len(names)} cells between {delimiter!r} but line {line} has {len(row)}: "
            f"{delimiter.join(row)[:60]!r}. Mend the line, or see --delimiter, --header-row and "
            "--skip-footer."
        )
    table = table[: len(kept)] if kept[-1] < len(kept) else table.take(kept)
    frame = cells.typed(table, request.chosen(columns), request.spelling(delimiter)).to_pandas()
    frame.attrs["notes"] = notes + more_notes
    return frame


def count_names(path: Path) -> int:
    """The filled cells of the first line, which in most files are the names. No other cell is parsed."""
    first = next(_rows(path, None, find_delimiter(path, None, None)), (0, []))
    return len(outline.filled(first[1]))


def _open(path: Path) -> pa.NativeFile:
    return pa.input_stream(pa.OSFile(os.fsencode(path)), "gzip" if path.suffix.lower() == ".gz" else None)


def _lines(path: Path, encoding: str | None) -> Iterator[str]:
    try:
        with io.TextIOWrapper(_open(path), encoding or "utf-8", newline="") as file:
            for line in file:
                if "\0" in line:
                    raise UnicodeError("NUL characters mean UTF-16 or a binary file")
                yield line.removeprefix("\ufeff")
    except UnicodeError as error:
        raise InputError(
            f"It is not {encoding or 'UTF-8'} text. Name its encoding, such as --encoding cp1252 "
            "(Excel's CSV on Windows) or --encoding utf-16 (Excel's Unicode Text)."
        ) from error


def find_delimiter(path: Path, encoding: str | None, header_row: int | None) -> str:
    """The mark that splits the most lines, the names among them, into equally many cells."""
    top = (header_row or 1) - 1
    lines = [line.strip(" \r\n") for line in islice(_lines(path, encoding), top, top + _SNIFFED_LINES)]

    def evenness(mark: str) -> tuple[int, int]:
        split = csv.reader(lines, delimiter=mark, skipinitialspace=True)
        rows = [row for row in split if "".join(row[1:]).strip()]
        if mark == " ":  # Spaces also pad the other marks, and separate words.
            rows = [row for row in rows if not any(cell.endswith(tuple(_DELIMITERS)) for cell in row)]
            rows = rows if any(cells.is_value(cell) for row in rows for cell in row) else []
        widths = Counter(map(len, rows))
        if mark == "\t" and 2 * len(rows) > len(lines) and {".tsv", ".tab"} & set(path.suffixes):
            return 2 * len(lines) + 1, 0
        return len(rows) + max(widths.values(), default=0), -sum('"' in "".join(row) for row in rows)

    scores = {mark: evenness(mark) for mark in _DELIMITERS}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best][0] else ","


def _rows(path: Path, encoding: str | None, delimiter: str) -> Rows:
    lines = _lines(path, encoding)
    if delimiter == " ":  # Aligned columns are padded at both ends.
        lines = (line.strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 0
    try:
        for row in reader:
            if reader.line_num > line + 1 and _joins_rows(row, delimiter):
                raise InputError(
                    f"Quotation marks join lines {line + 1} to {reader.line_num}, which look like separate "
                    "rows. If they are ditto marks, write out the values; if they are text, remove them."
                )
            line = reader.line_num
            yield line, row
    except csv.Error as error:
        raise InputError(
            f"The row at line {line + 1} has a quotation mark that is not closed where its cell ends "
            f"({error}). Mend it, or name the right delimiter with --delimiter."
        ) from error


def _joins_rows(row: list[str], delimiter: str) -> bool:
    """Whether a quoted cell runs from one lone mark to another, or over lines that each hold a row's tabs."""
    whole = [line for line in delimiter.join(row).splitlines() if line]
    even = len({line.count(delimiter) for line in whole}) == 1 and delimiter in whole[0]
    edges = (delimiter, "\r", "\n")
    lone = any(delimiter in cell and cell.startswith(edges) and cell.endswith(edges) for cell in row)
    return (even and delimiter == "\t" and len(whole) > 1) or (lone and delimiter != " ")


def _has_row_names(header: list[str], rows: list[list[str]], delimiter: str, quoted: bool) -> bool:
    """R's `write.table` gives its row names no heading, so every row has one cell more than the header."""
    rows = [row for row in rows if outline.filled(row)]
    if any(len(row) != len(header) + 1 for row in rows) or len({row[0] for row in rows}) < len(rows):
        return False
    if not any(row[-1] for row in rows):
        return False  # a delimiter that ends each line
    # With commas the extra cell could be the decimals of 2,5, unless quotes or a point rule that out.
    counted = all(row[0].isdigit() for row in rows) and any("." in cell for row in rows for cell in row)
    return delimiter != "," or quoted or counted


def _read_even_rows(
    path: Path, encoding: str | None, delimiter: str, header: list[str], lines_above: int
) -> pa.Table | None:
    """The table at Arrow's speed, or None if its rows need checking one by one."""
    names = unique_names(header)
    as_text = dict.fromkeys(names, pa.string())
    try:
        table = pyarrow.csv.read_csv(
            _open(path),
            pyarrow.csv.ReadOptions(column_names=names, skip_rows=lines_above, encoding=encoding or "utf8"),
            pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(column_types=as_text, null_values=[""], strings_can_be_null=True),
        )
    except pa.ArrowInvalid, UnicodeError:
        return None
    # Arrow lets a stray quotation mark swallow the rows after it, which leaves line ends in a cell.
    texts = (bytes(chunk.buffers()[2] or b"") for column in table.columns for chunk in column.chunks)
    return None if any(b"\n" in text or b"\r" in text or b'"' in text for text in texts) else table


def _read_uneven_rows(rows: Rows, header: list[str]) -> tuple[pa.Table, tuple[int, int, list[str]] | None]:
    """The table, and the place, line and cells of the first row whose cells could be in the wrong column."""
    width, named = len(header), max(place for place, name in enumerate(header) if name.strip()) + 1
    body = enumerate((line, row) for line, row in rows if row)
    batches, misfit = [], None
    while batch := list(islice(body, _BATCH_ROWS)):
        for place, (line, row) in batch:
            if not misfit and "".join(row if len(row) < named else row[width:]).strip():
                misfit = place, line, row.copy()
            row[width - 1 :] = ["".join(row[width - 1 :])]  # so that a long row never passes for blank
        batches.append(pa.array([row + [""] * (width - len(row)) for _, (_, row) in batch]))
    lists = pa.chunked_array(batches, pa.list_(pa.string()))
    return pa.table([pc.list_element(lists, place) for place in range(width)], unique_names(header)), misfit
