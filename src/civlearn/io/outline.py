"""Find the table in a file that people have typed around: its header and its first and last rows."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from civlearn.arrays import Ints
from civlearn.errors import InputError
from civlearn.io.cells import NUMBER, cell_text, is_value

HEAD_ROWS = 100
_TOTAL = re.compile(r"((grand )?totals?|sum|mean|average):?", re.IGNORECASE)
_NO_UNIT = re.compile("[-_=:\u2010-\u2015\u2212]+|[(\\[].*[)\\]]")  # a rule of dashes, or a word in brackets
_COMMENT = re.compile(r"#(?!\t| of )|//")  # "#" and "# of children" can be names
_QUALTRICS = re.compile(r"""\{["']ImportId["']""")  # starts each cell of an export's third row

Row = Sequence[object]


def filled(row: Row) -> list[str]:
    """The text of a row's cells that are not empty."""
    return [text for cell in row if (text := cell_text(cell))]


def find_start(rows: Sequence[Row], header_row: int | None) -> tuple[int, int, list[str]]:
    """The indices of the names and of the first row of data, with notes on the text that is passed over."""
    if header_row is not None and (header_row > len(rows) or not filled(rows[header_row - 1])):
        raise InputError(f"Row {header_row} is empty, so --header-row cannot point to it.")
    tags = next((at for at, row in enumerate(rows[:10]) if any(map(_QUALTRICS.match, filled(row)))), None)
    header = header_row - 1 if header_row else _find_header(rows) if tags is None else max(tags - 2, 0)
    title = next((cells[0] for row in rows[:header] if (cells := filled(row))), None)
    notes = [f"The text above the names in row {header + 1} was left out: {title[:40]!r}."] if title else []
    start = header + 1
    if tags is not None and tags >= start:
        notes.append(f"Qualtrics' questions and tags, down to row {tags + 1}, were left out.")
        return header, tags + 1, notes
    first_numbers = next((row for row in rows[start:] if any(map(NUMBER.match, filled(row)))), ())
    numeric = [place for place, cell in enumerate(first_numbers) if NUMBER.match(cell_text(cell))]
    for row in rows[start:]:
        words = filled([row[place] for place in numeric if place < len(row)])
        words = [word for word in words if not is_value(word)]
        if not words or any(map(NUMBER.match, filled(row))):
            break
        # One word in a column of numbers, such as "refused", is data if it comes again further down.
        if len(set(words)) == 1 and not _NO_UNIT.fullmatch(words[0]) and _recurs(row, rows[start + 1 :]):
            break
        start += 1
        notes.append(f"Row {start} was left out as units or descriptions: {words[0][:40]!r}.")
    return header, start, notes


def find_data(table: pa.Table, skip_footer: int | None) -> tuple[list[str], Ints, list[str]]:
    """The columns and rows of a body of text that are neither blank nor a footer, with notes on the rest."""
    names = [
        name for name in table.column_names if not name.startswith("Unnamed: ") or _used(table[name]).any()
    ]
    used = np.zeros(len(table), bool)
    for name in names:
        if not used.all():
            used |= _used(table[name])
    rows, notes = np.flatnonzero(used), []
    # Blank rows between rows of data shift the rows below, which matters to pasted results.
    if len(rows) and (blank := int(np.ptp(rows)) + 1 - len(rows)):
        notes.append(f"Left out {blank:,} blank row{'s' * (blank > 1)} between rows of data.")
    if skip_footer is None and len(rows):
        tail = table[rows[-HEAD_ROWS:][0] : rows[-1] + 1].select(names).to_pylist()
        last_rows = [cells for row in tail if (cells := filled(list(row.values())))]
        if skip_footer := _count_footer(last_rows, len(names)):
            notes.append(f"The text below the table was left out: {last_rows[-skip_footer][0][:40]!r}.")
    if len(rows) <= (skip_footer or 0):
        raise InputError("It has no rows of data.")
    return names, rows[: len(rows) - (skip_footer or 0)], notes


def _used(column: pa.ChunkedArray) -> np.ndarray:
    return pc.not_equal(pc.utf8_trim_whitespace(column), "").fill_null(False).to_numpy()


def _find_header(rows: Sequence[Row]) -> int:
    """The index of the row of names: the fullest row above the first row of data."""
    # Comments are passed over if names follow them. NumPy writes the names themselves as a comment.
    top = next(
        (at for at, row in enumerate(rows) if filled(row) and not _COMMENT.match("\t".join(filled(row)))), 0
    )
    if (
        any(map(filled, rows[:top]))
        and not any(map(is_value, filled(rows[top])))
        and not _recurs(rows[top], rows[top + 1 :])
    ):
        return top + _find_header(rows[top:])
    width = max((len(filled(row)) for row in rows), default=0)
    if not width:
        raise InputError("It is empty.")
    wide = [place for place, row in enumerate(rows) if 2 * len(filled(row)) > width]
    if len(wide) > 2:
        first, second = (filled(rows[place]) for place in wide[:2])
        if any(map(NUMBER.match, first)) and len(second) > len(first) and not any(map(is_value, second)):
            wide = wide[1:]  # A title such as "Survey, 1976" above a narrow table.
    first_data = next((place for place in wide if any(map(is_value, filled(rows[place])))), None)
    if first_data is None:
        return wide[0]
    # R and pandas leave the first name blank, so the first cell does not count against a row.
    above = [place for place in range(first_data) if 2 * len(filled(["name", *rows[place][1:]])) > width]
    above = [place for place in above if filled(rows[place])]
    if not above:
        _check_names(filled(rows[first_data]), first_data)
        return first_data
    candidates = [place for place in above if not _recurs(rows[place], rows[first_data:])] or above[:1]
    return max(candidates, key=lambda place: len(filled(rows[place][1:])))


def _recurs(row: Row, later: Sequence[Row]) -> bool:
    """Whether a cell comes again in its column, as values do and names do not."""
    pairs = (pair for other in later if other != row for pair in zip(row, other, strict=False))
    return any(cell == below and cell_text(cell) for cell, below in pairs)


def _count_footer(rows: list[list[str]], width: int) -> int:
    """Remarks are nearly empty rows without numbers, which hold a phrase and repeat nothing above them."""
    end = len(rows)
    while end > 1 and 2 * len(cells := rows[end - 1]) < width:
        if any(map(is_value, cells)) or any(set(cells) & set(row) for row in rows[: end - 1]):
            break
        end -= 1
    count = len(rows) - end if any(" " in cell for row in rows[end:] for cell in row) else 0
    *above, last = (_TOTAL.fullmatch(row[0]) for row in rows[: len(rows) - count])
    if last and not any(above):
        raise InputError(
            f"Its last row starts with {last[0]!r}, so it may be a summary. "
            f"Leave it out with --skip-footer {count + 1}, or keep it with --skip-footer {count}."
        )
    return count


def _check_names(cells: list[str], place: int) -> None:
    """Numbers can be names when they count up, as years and pandas' default names do."""
    values = [cell for cell in cells if is_value(cell) and cell.lower() != "na"]
    whole = [int(cell) for cell in values if cell.isdecimal()]
    if len(whole) < len(values) or whole != sorted(set(whole)):
        raise InputError(
            f"Row {place + 1} holds values such as {values[0]!r} where the column names should be. "
            "Add a row of names, or point to it with --header-row."
        )
