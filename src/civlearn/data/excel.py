"""Excel and OpenDocument workbooks."""

import datetime
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

from civlearn.data import cells, layout
from civlearn.data.layout import HEAD_ROWS, Request
from civlearn.errors import InputError


def read_excel(path: Path, request: Request) -> pd.DataFrame:
    rows = _sheet_rows(path, request.sheet)
    header = layout.find_header(rows[: request.header_row or HEAD_ROWS], request.header_row)
    body = [row for row in rows[header + 1 :] if any(map(layout.cell_text, row))]
    width = len(layout.filled(rows[header]))
    footer, footer_notes = layout.count_footer(body[-HEAD_ROWS:], width, request.skip_footer)
    body = body[: max(len(body) - footer, 0)]

    columns = {}
    for place, name in enumerate(layout.unique_names(rows[header])):
        column = [row[place] for row in body]
        if layout.cell_text(rows[header][place]) or layout.filled(column):
            columns[name] = column
    texts = {name: _text_cells(column) for name, column in columns.items()}
    marks = cells.marks_in_use(texts.values())
    frame = pd.DataFrame(
        {
            name: _merge(columns[name], cells.parse(name, texts[name], request.spelling, marks), request)
            for name in layout.chosen(list(columns), request.columns)
        }
    )
    frame.attrs["notes"] = layout.title_notes(rows, header) + footer_notes
    return frame


def _sheet_rows(path: Path, sheet: str | int | None) -> Sequence[layout.Row]:
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            names = [entry.name for entry in book.sheets_metadata if entry.typ == SheetTypeEnum.WorkSheet]
            if sheet is None and len(names) > 1:
                names = [name for name in names if book.get_sheet_by_name(name).height] or names[:1]
            name = layout.choose_table(names, sheet, "sheet")
            return book.get_sheet_by_name(name).to_python(skip_empty_area=False)
    except CalamineError as error:
        raise InputError(f"It is damaged, locked by a password or not a workbook ({error}).") from error


def _text_cells(column: layout.Row) -> pa.ChunkedArray:
    return pa.chunked_array([[cell or None if isinstance(cell, str) else None for cell in column]], pa.string())


def _merge(column: layout.Row, parsed_text: pa.ChunkedArray, request: Request) -> pd.Series:
    """One column from the cells that Excel typed and those that it holds as text."""
    values = [
        parsed if isinstance(cell, str) else cell
        for cell, parsed in zip(column, parsed_text.to_pylist(), strict=True)
    ]
    if request.spelling.missing != cells.MISSING_TEXT:
        values = [None if layout.cell_text(cell) in request.spelling.missing else cell for cell in values]
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {int, float}:
        numbers = pd.Series(values, dtype=None if kinds == {int} else np.float64)
        is_whole = ((numbers % 1 == 0) & (numbers.abs() < 2**53)).all()
        return numbers.astype(np.int64) if is_whole else numbers
    if kinds <= {datetime.date, datetime.datetime}:
        return pd.Series(pd.to_datetime(values, utc=True)).dt.tz_localize(None).dt.as_unit("us")
    return pa.array([layout.cell_text(cell) or None for cell in values], pa.string()).to_pandas()
