"""Find the table in a file that people have typed around: its header, its names and its last row."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from civlearn.errors import InputError, unknown_name
from civlearn.io.cells import NUMBER_PATTERNS, Spelling
from civlearn.io.words import MISSING_TEXT, fold

HEAD_ROWS = 100
_NUMBER = re.compile("|".join(NUMBER_PATTERNS.values()))
_TOTAL = re.compile(r"((grand )?totals?|sum|mean|average):?", re.IGNORECASE)
_NO_UNIT = re.compile("[-_=:\u2010-\u2015\u2212]+|[(\\[].*[)\\]]")  # a rule of dashes, or a word in brackets
_QUALTRICS = re.compile(r"""\{["']ImportId["']""")  # starts each cell of an export's third row

Row = Sequence[object]


@dataclass(frozen=True)
class Request:
    """The options of `read`, checked."""

    sheet: str | int | None
    encoding: str | None
    delimiter: str | None
    header_row: int | None
    skip_footer: int | None
    columns: Sequence[str] | None
    spelling: Spelling


def unique_names(names: Iterable[object]) -> list[str]:
    """Stripped names; as in pandas, a blank one is "Unnamed: 3" and a second "age" is "age.1"."""
    given = [cell_text(name) or f"Unnamed: {place}" for place, name in enumerate(names)]
    reserved, unique = set(given), dict[str, None]()
    for name in given:
        candidate, copy = name, 0
        while candidate in unique or (copy and candidate in reserved):
            copy += 1
            candidate = f"{name}.{copy}"
        unique[candidate] = None
    return list(unique)


def chosen(names: Sequence[str], wanted: Sequence[str] | None) -> list[str]:
    """The wanted names as the file spells them, in the file's order."""
    if wanted is None:
        return list(names)
    known = {fold(name) for name in names}
    for name in wanted:
        if fold(name) not in known:
            raise unknown_name("column", name, names)
    keys = {fold(name) for name in wanted}
    return [name for name in names if fold(name) in keys]


def choose_table(names: Sequence[str], wanted: str | int | None, kind: str) -> str:
    """One sheet of a workbook or data frame of an R file, by name or by position from 1."""
    if not names:
        raise InputError(f"It holds no {kind}.")
    if wanted is None:
        if len(names) > 1:
            raise InputError(f"It holds the {kind}s {', '.join(map(repr, names))}. Choose one with --sheet.")
        return names[0]
    by_key = {str(place): name for place, name in enumerate(names, 1)}
    by_key |= {fold(name): name for name in names}
    if wanted in names:
        return str(wanted)
    if fold(str(wanted)) not in by_key:
        raise unknown_name(kind, str(wanted), names)
    return by_key[fold(str(wanted))]


def cell_text(cell: object) -> str:
    """A cell as it would be typed: 2020 and not 2020.0, and nothing for an empty one."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if cell is None else unicodedata.normalize("NFC", str(cell).strip())


def filled(row: Row) -> list[str]:
    """The text of a row's cells that are not empty."""
    return [text for cell in row if (text := cell_text(cell))]


def find_header(rows: Sequence[Row], header_row: int | None) -> int:
    """The index of the row of names: the fullest row above the first row of data."""
    if header_row is not None:
        if header_row > len(rows) or not filled(rows[header_row - 1]):
            raise InputError(f"Row {header_row} is empty, so --header-row cannot point to it.")
        return header_row - 1
    if (tags := _qualtrics_row(rows)) is not None:
        return max(tags - 2, 0)
    width = max((len(filled(row)) for row in rows), default=0)
    if not width:
        raise InputError("It is empty.")
    wide = [place for place, row in enumerate(rows) if 2 * len(filled(row)) > width]
    if len(wide) > 2:
        first, second = (filled(rows[place]) for place in wide[:2])
        if any(map(_NUMBER.match, first)) and len(second) > len(first) and not any(map(is_value, second)):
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


def find_body(rows: Sequence[Row], header: int) -> tuple[int, list[str]]:
    """The index of the first row of data, below any units, with notes on the text that is passed over."""
    title = next((cells[0] for row in rows[:header] if (cells := filled(row))), None)
    notes = [f"The text above the names in row {header + 1} was left out: {title[:40]!r}."] if title else []
    start = header + 1
    if (tags := _qualtrics_row(rows)) is not None and tags >= start:
        return tags + 1, [*notes, f"Qualtrics' questions and tags, down to row {tags + 1}, were left out."]
    first_numbers = next((row for row in rows[start:] if any(map(_NUMBER.match, filled(row)))), ())
    numeric = [place for place, cell in enumerate(first_numbers) if _NUMBER.match(cell_text(cell))]
    for row in rows[start:]:
        words = filled([row[place] for place in numeric if place < len(row)])
        words = [word for word in words if not is_value(word)]
        if not words or any(map(_NUMBER.match, filled(row))):
            break
        # One word in a column of numbers, such as "refused", is data if it comes again further down.
        if len(set(words)) == 1 and not _NO_UNIT.fullmatch(words[0]) and _recurs(row, rows[start + 1 :]):
            break
        start += 1
        notes.append(f"Row {start} was left out as units or descriptions: {words[0][:40]!r}.")
    return start, notes


def count_footer(last_rows: Sequence[Row], width: int, skip_footer: int | None) -> tuple[int, list[str]]:
    """How many of the last rows, none of them blank, are not data, with a note that says so."""
    if skip_footer is not None:
        return skip_footer, []
    count = _count_remarks(last_rows, width)
    data = last_rows[: len(last_rows) - count]
    totals = [_TOTAL.fullmatch(filled(row)[0]) for row in data]
    if totals and totals[-1] and totals.count(None) == len(totals) - 1:
        raise InputError(
            f"Its last row starts with {totals[-1][0]!r}, so it may be a summary. "
            f"Leave it out with --skip-footer {count + 1}, or keep it with --skip-footer {count}."
        )
    if not count:
        return 0, []
    return count, [f"The text below the table was left out: {filled(last_rows[-count])[0][:40]!r}."]


def blank_rows_note(has_text: Sequence[bool]) -> list[str]:
    """Blank rows between rows of data shift the rows below, which matters to pasted results."""
    kept = np.flatnonzero(has_text)
    count = int(np.ptp(kept)) + 1 - len(kept) if len(kept) else 0
    return [f"Left out {count:,} blank row{'s' * (count > 1)} between rows of data."] if count else []


def _qualtrics_row(rows: Sequence[Row]) -> int | None:
    return next((at for at, row in enumerate(rows[:10]) if any(map(_QUALTRICS.match, filled(row)))), None)


def is_value(text: str) -> bool:
    """Whether a cell is a number or a word for missing, as names are not."""
    return text.lower() in MISSING_TEXT or bool(_NUMBER.match(text))


def _recurs(row: Row, later: Sequence[Row]) -> bool:
    """Whether a cell comes again in its column, as values do and names do not."""
    pairs = (pair for other in later if other != row for pair in zip(row, other, strict=False))
    return any(cell == below and cell_text(cell) for cell, below in pairs)


def _count_remarks(rows: Sequence[Row], width: int) -> int:
    """Remarks are nearly empty rows without numbers, which hold a phrase and repeat nothing above them."""
    end = len(rows)
    while end > 1 and 2 * len(cells := filled(rows[end - 1])) < width:
        if any(map(is_value, cells)) or any(set(cells) & set(filled(row)) for row in rows[: end - 1]):
            break
        end -= 1
    has_phrase = any(" " in cell for row in rows[end:] for cell in filled(row))
    return len(rows) - end if has_phrase else 0


def _check_names(cells: list[str], place: int) -> None:
    """Numbers can be names when they count up, as years and pandas' default names do."""
    values = [cell for cell in cells if is_value(cell) and cell.lower() != "na"]
    whole = [int(cell) for cell in values if cell.isdecimal()]
    if len(whole) < len(values) or whole != sorted(set(whole)):
        raise InputError(
            f"Row {place + 1} holds values such as {values[0]!r} where the column names should be. "
            "Add a row of names, or point to it with --header-row."
        )
