"""The options of `read`."""

from collections.abc import Sequence
from dataclasses import dataclass

from civlearn.errors import InputError
from civlearn.io.cells import MISSING_TEXT, Spelling
from civlearn.io.names import Names, find_name, find_names, fold


@dataclass(frozen=True)
class Request:
    sheet: str | int | None = None
    encoding: str | None = None
    decimal: str | None = None
    delimiter: str | None = None
    header_row: int | None = None
    skip_footer: int | None = None
    missing: frozenset[str] = frozenset()  # beyond the usual words, in lower case
    columns: Names | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be '.' or ',', not {self.decimal!r}.")
        mark = self.delimiter
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0'):
            raise InputError(f"--delimiter must be one character, such as ';', or 'tab', not {mark!r}.")
        if self.header_row is not None and self.header_row < 1:
            raise InputError("--header-row counts from 1.")
        if (self.skip_footer or 0) < 0:
            raise InputError("--skip-footer cannot be negative.")
        try:
            "a".encode(self.encoding or "utf-8")
        except LookupError as error:
            raise InputError(f"There is no encoding {self.encoding!r}. Try cp1252 or utf-16.") from error

    def spelling(self, delimiter: str | None = None) -> Spelling:
        """Semicolons come from countries where 1.234 is a thousand and more, and commas from the others."""
        unusual = {",": ".", ";": ","}.get(delimiter or "")
        return Spelling(self.decimal, MISSING_TEXT | self.missing, None if delimiter == ";" else ".", unusual)

    def chosen(self, names: Sequence[str]) -> list[str]:
        """The wanted columns as the file spells them, in the file's order."""
        wanted = set(names if self.columns is None else find_names(self.columns, names))
        if names and not wanted:
            raise InputError("The list of columns to read is empty.")
        return [name for name in names if name in wanted]

    def table(self, names: Sequence[str], kind: str) -> str:
        """The wanted sheet of a workbook or data frame of an R file, by name or by position from 1."""
        if not names:
            raise InputError(f"It holds no {kind}.")
        if self.sheet is None and len(names) > 1:
            raise InputError(f"It holds the {kind}s {', '.join(map(repr, names))}. Choose one with --sheet.")
        wanted = names[0] if self.sheet is None else str(self.sheet)
        by_place = {str(place): name for place, name in enumerate(names, 1)}
        is_place = wanted in by_place and wanted not in map(fold, names)
        return by_place[wanted] if is_place else find_name(wanted, names, kind)
