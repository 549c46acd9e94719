"""Excel and OpenDocument workbooks."""

import datetime
from collections.abc import Sequence
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

from civlearn.errors import InputError
from civlearn.io import cells, outline
from civlearn.io.outline import HEAD_ROWS, Request


def read_excel(path: Path, request: Request) -> pd.DataFrame:
    """The table on one sheet, with notes on what was left out in `attrs`."""
    rows = _sheet_rows(path, request.sheet)
    head = rows[: (request.header_row or 0) + HEAD_ROWS]
    header = outline.find_header(head, request.header_row)
    start, notes = outline.find_body(head, header)
    has_text = [any(map(outline.cell_text, row)) for row in rows[start:]]
    body = list(compress(rows[start:], has_text))
    notes += outline.blank_rows_note(has_text)
    width = len(outline.filled(rows[header]))
    footer, footer_notes = outline.count_footer(body[-HEAD_ROWS:], width, request.skip_footer)
    body = body[: max(len(body) - footer, 0)]

    columns = {}
    for place, name in enumerate(outline.unique_names(rows[header])):
        column = [row[place] for row in body]
        if outline.cell_text(rows[header][place]) or outline.filled(column):
            columns[name] = column
    texts = {name: _text_cells(column) for name, column in columns.items()}
    marks = cells.marks_in_use(texts.values())
    frame = pd.DataFrame(
        {
            name: _merge(columns[name], cells.parse(name, texts[name], request.spelling, marks))
            for name in outline.chosen(list(columns), request.columns)
        }
    )
    frame.attrs["notes"] = notes + footer_notes
    return frame


def _sheet_rows(path: Path, sheet: str | int | None) -> Sequence[outline.Row]:
    tells_merges = path.suffix.lower() != ".ods"
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            names = [entry.name for entry in book.sheets_metadata if entry.typ == SheetTypeEnum.WorkSheet]
            if sheet is None and len(names) > 1:
                used = [
                    name for name in names if book.get_sheet_by_name(name, load_merged_cells=False).height
                ]
                names = used or names[:1]
            name = outline.choose_table(names, sheet, "sheet")
            content = book.get_sheet_by_name(name, load_merged_cells=tells_merges)
    except CalamineError as error:
        raise InputError(f"It is damaged, locked by a password or not a workbook ({error}).") from error
    rows = content.to_python(skip_empty_area=False)
    # A cell merged down a column stands for each of its rows, but only the first one stores it.
    for (top, left), (bottom, right) in content.merged_cell_ranges if tells_merges else ():
        for row in rows[top + 1 : bottom + 1] if left == right else ():
            if left < len(row):
                row[left] = rows[top][left]
    return rows


def _text_cells(column: outline.Row) -> pa.ChunkedArray:
    return pa.chunked_array(
        [[cell or None if isinstance(cell, str) else None for cell in column]], pa.string()
    )


def _merge(column: outline.Row, parsed_text: pa.ChunkedArray) -> pd.Series:
    """One column from the cells that Excel typed and those that it holds as text."""
    values = [
        parsed if isinstance(cell, str) else cell
        for cell, parsed in zip(column, parsed_text.to_pylist(), strict=True)
    ]
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {int, float}:
        numbers = pd.Series(values, dtype=None if kinds == {int} else np.float64)
        is_whole = ((numbers % 1 == 0) & (numbers.abs() < 2**53)).all()
        return numbers.astype(np.int64) if is_whole else numbers
    if kinds <= {datetime.date, datetime.datetime}:
        return pd.Series(pd.to_datetime(values, utc=True)).dt.tz_localize(None).dt.as_unit("us")
    return pa.array([outline.cell_text(cell) or None for cell in values], pa.string()).to_pandas()
