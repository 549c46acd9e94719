"""CSV and TSV files. Every cell is read as text, so no type is guessed from a sample."""

import codecs
import csv
import gzip
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from itertools import islice
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from civlearn.errors import InputError
from civlearn.io import cells, outline
from civlearn.io.outline import HEAD_ROWS, Request

_DELIMITERS = "\t|;, "  # the rarer in ordinary text, the earlier; a space is the last resort
_LONGEST_CELL = 2**31 - 1
_BATCH_ROWS = 2000
_SNIFFED_LINES = 60


def read_delimited(path: Path, request: Request) -> pd.DataFrame:
    """The table in a text file, with notes on what was left out in `attrs`."""
    usual_limit = csv.field_size_limit(_LONGEST_CELL)
    try:
        delimiter = request.delimiter or _sniff_delimiter(path, request.encoding)
        table, notes = _read_cells(path, request, delimiter)
    except UnicodeError as error:
        raise InputError(
            f"It is not {request.encoding or 'UTF-8'} text. Name its encoding, such as --encoding cp1252 "
            "(Excel's CSV on Windows) or --encoding utf-16 (Excel's Unicode Text)."
        ) from error
    finally:
        csv.field_size_limit(usual_limit)
    table, blank_notes = _without_blanks(table)
    last_rows = [list(row.values()) for row in table[-HEAD_ROWS:].to_pylist()]
    footer, footer_notes = outline.count_footer(last_rows, table.num_columns, request.skip_footer)
    table = table[: max(table.num_rows - footer, 0)]

    # Semicolons come from countries where 1.234 is a thousand and more.
    spelling = replace(request.spelling, usual_decimal=None if delimiter == ";" else ".")
    marks = cells.marks_in_use(table.columns)
    names = outline.chosen(table.column_names, request.columns)
    parsed = {name: cells.parse(name, table[name], spelling, marks) for name in names}
    frame = pa.table(parsed).to_pandas()
    frame.attrs["notes"] = notes + blank_notes + footer_notes
    return frame


def _open(path: Path, mode: str, **text_options: Any) -> IO[Any]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, mode, **text_options)


def _lines(path: Path, encoding: str | None) -> Iterator[str]:
    codec = "utf-8-sig" if codecs.lookup(encoding or "utf-8").name == "utf-8" else encoding
    with _open(path, "rt", encoding=codec, newline="") as file:
        for line in file:
            if "\0" in line:
                raise UnicodeError("NUL characters mean UTF-16 or a binary file")
            yield line


def _sniff_delimiter(path: Path, encoding: str | None) -> str:
    """The mark that splits the most lines, the names among them, into equally many cells."""
    lines = list(islice(_lines(path, encoding), _SNIFFED_LINES))

    def evenness(mark: str) -> tuple[int, int]:
        rows = list(
            csv.reader((line.strip(" \r\n") for line in lines), delimiter=mark, skipinitialspace=True)
        )
        rows = [row for row in rows if "".join(row[1:]).strip()]
        if mark == " ":  # Spaces also pad the other marks, and separate words.
            rows = [row for row in rows if not any(cell.endswith(tuple(_DELIMITERS)) for cell in row)]
            rows = rows if any(outline.is_value(cell) for row in rows for cell in row) else []
        widths = Counter(map(len, rows))
        if mark == "\t" and 2 * len(rows) > len(lines) and {".tsv", ".tab"} & set(path.suffixes):
            return 2 * len(lines) + 1, 0
        return len(rows) + max(widths.values(), default=0), -sum('"' in "".join(row) for row in rows)

    scores = {mark: evenness(mark) for mark in _DELIMITERS}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best][0] else ","


def _rows(path: Path, encoding: str | None, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row with the number of its last line."""
    lines = _lines(path, encoding)
    if delimiter == " ":  # Aligned columns are padded at both ends.
        lines = (line.strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 0
    try:
        for row in reader:
            line = reader.line_num
            yield line, row
    except csv.Error as error:
        raise InputError(
            f"The row at line {line + 1} has a quotation mark that is not closed where its cell ends "
            f"({error}). Mend it, or name the right delimiter with --delimiter."
        ) from error


def _read_cells(path: Path, request: Request, delimiter: str) -> tuple[pa.Table, list[str]]:
    head = list(islice(_rows(path, request.encoding, delimiter), (request.header_row or 0) + HEAD_ROWS))
    rows = [row for _, row in head]
    header = outline.find_header(rows, request.header_row)
    start, notes = outline.find_body(rows, header)
    names, lines_above = rows[header], head[start - 1][0]
    first_line = next(islice(_lines(path, request.encoding), lines_above, None), "")
    if _has_row_names(names, rows[start:], delimiter, quoted=first_line.startswith('"')):
        names = ["", *names]
    table = _read_even_rows(path, request.encoding, delimiter, names, lines_above)
    if table is None:
        body = islice(_rows(path, request.encoding, delimiter), start, None)
        table = _read_uneven_rows(body, names, delimiter, request.skip_footer)
    return table, notes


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
    names = outline.unique_names(header)
    try:
        with _open(path, "rb") as file:
            table = pyarrow.csv.read_csv(
                file,
                pyarrow.csv.ReadOptions(
                    column_names=names, skip_rows=lines_above, encoding=encoding or "utf8"
                ),
                pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
                ),
            )
    except pa.ArrowInvalid:
        return None
    # Arrow lets a stray quotation mark swallow the rows after it, which leaves line ends in a cell.
    texts = (bytes(chunk.buffers()[2] or b"") for column in table.columns for chunk in column.chunks)
    return None if any(b"\n" in text or b"\r" in text or b'"' in text for text in texts) else table


def _read_uneven_rows(
    numbered: Iterator[tuple[int, list[str]]], header: list[str], delimiter: str, skip_footer: int | None
) -> pa.Table:
    """The table from rows of several widths, refusing any whose cells could be in the wrong column."""
    body = ((line, row) for line, row in numbered if "".join(row).strip())
    batch = list(islice(body, HEAD_ROWS))
    width = len(header)
    named = max(place for place, name in enumerate(header) if name.strip()) + 1
    kept: list[pa.Array] = []
    count, first_misfit = 0, None
    while batch:
        for line, row in batch:
            if not first_misfit and (len(row) < named or "".join(row[width:]).strip()):
                first_misfit = count, line, row
            count += 1
        kept.append(pa.array([(row + [""] * (width - len(row))) for _, row in batch], pa.list_(pa.string())))
        batch = list(islice(body, _BATCH_ROWS))
    rows = pa.chunked_array(kept, pa.list_(pa.string()))
    if first_misfit:
        place, line, row = first_misfit
        if place < count - outline.count_footer(rows[-HEAD_ROWS:].to_pylist(), width, skip_footer)[0]:
            raise InputError(
                f"The header has {width} cells between {delimiter!r} but line {line} has {len(row)}: "
                f"{delimiter.join(row)[:60]!r}. Mend the line, or see --delimiter, --header-row and "
                "--skip-footer."
            )
    return pa.table([pc.list_element(rows, place) for place in range(width)], outline.unique_names(header))


def _without_blanks(table: pa.Table) -> tuple[pa.Table, list[str]]:
    """The table less its empty rows, and the empty, nameless columns that spreadsheets leave."""
    for name in table.column_names:
        if name.startswith("Unnamed: ") and not pc.any(_has_text(table[name])).as_py():
            table = table.drop_columns(name)
    if any(not column.null_count and pc.all(_has_text(column)).as_py() for column in table.columns):
        return table, []
    has_text = reduce(pc.or_, map(_has_text, table.columns))
    return table.filter(has_text), outline.blank_rows_note(has_text.to_numpy())


def _has_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.not_equal(pc.utf8_trim_whitespace(column), "").fill_null(False)
