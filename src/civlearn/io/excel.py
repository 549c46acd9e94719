"""Excel and OpenDocument workbooks."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

from civlearn.errors import InputError
from civlearn.io import cells, outline
from civlearn.io.names import unique_names
from civlearn.io.request import Request


def read(path: Path, request: Request) -> pd.DataFrame:
    """The table on one sheet, with notes on what was left out in `attrs`."""
    rows = _sheet_rows(path, request)
    head = rows[: (request.header_row or 0) + outline.HEAD_ROWS]
    header, start, notes = outline.find_start(head, request.header_row)
    body = dict(
        zip(unique_names(map(cells.cell_text, rows[header])), zip(*rows[start:], strict=True), strict=False)
    )
    shown = pa.table({name: [cells.cell_text(cell) for cell in column] for name, column in body.items()})
    names, kept, more_notes = outline.find_data(shown, request.skip_footer)
    # Only the cells that Excel holds as text follow the file's decimal mark, so they are respelled first.
    is_text = {name: [isinstance(cell, str) for cell in body[name]] for name in names}
    text = pa.table({name: pc.if_else(is_text[name], shown[name], None) for name in names}).take(kept)
    names = request.chosen(names)
    text, shown = cells.typed(text, names, request.spelling()), shown.take(kept)
    merged = {
        name: pc.if_else(pc.take(is_text[name], kept), text[name].cast(pa.string()), shown[name])
        for name in names
    }
    frame = cells.typed(pa.table(merged), names, cells.Spelling(".")).to_pandas()
    frame.attrs["notes"] = notes + more_notes
    return frame


def _sheet_rows(path: Path, request: Request) -> Sequence[outline.Row]:
    tells_merges = path.suffix.lower() != ".ods"
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            names = [entry.name for entry in book.sheets_metadata if entry.typ == SheetTypeEnum.WorkSheet]
            if request.sheet is None and len(names) > 1:
                used = [
                    name for name in names if book.get_sheet_by_name(name, load_merged_cells=False).height
                ]
                names = used or names[:1]
            content = book.get_sheet_by_name(request.table(names, "sheet"), load_merged_cells=tells_merges)
    except CalamineError as error:
        raise InputError(f"It is damaged, locked by a password or not a workbook ({error}).") from error
    rows = content.to_python(skip_empty_area=False)
    # A cell merged down a column stands for each of its rows, but only the first one stores it.
    for (top, left), (bottom, right) in content.merged_cell_ranges if tells_merges else ():
        for row in rows[top + 1 : bottom + 1] if left == right else ():
            if left < len(row):
                row[left] = rows[top][left]
    return rows
