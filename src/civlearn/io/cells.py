"""Turn columns of typed-in text into numbers, dates or tidy text."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from civlearn.arrays import Flags, Floats
from civlearn.errors import InputError
from civlearn.io.words import MISSING_TEXT

_HEAD = 1000
_OTHER_MARK = {".": ",", ",": "."}
_SPACERS = " \u00a0\u2009\u202f'\u2019"
_UNITS = "$€£¥₹%"
_PLAIN_NUMBER = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?)$"
_LIKE_A_NUMBER = "^[-+(\u2212$€£ ]*[0-9][0-9.,' ]*[%)$€£ ]*$"


def _number_pattern(mark: str) -> str:
    """A number with this decimal mark, perhaps with grouped thousands and a currency or percent sign."""
    group = f"[{_OTHER_MARK[mark]}{_SPACERS}]"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}})"
    digits = rf"(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    sign, unit, gap = "[-+\u2212]", f"[{_UNITS}]", f"[{_SPACERS}]?"
    return f"^(?:{sign}?(?:{unit}{gap})?{digits}|{unit}{gap}{sign}{digits}|{sign}?{digits}{gap}{unit})$"


NUMBER_PATTERNS = {mark: _number_pattern(mark) for mark in _OTHER_MARK}


@dataclass(frozen=True)
class Spelling:
    """How a file writes its cells. `usual_decimal` settles 1.234 where nothing in the file does."""

    decimal: str | None = None
    missing: frozenset[str] = MISSING_TEXT
    usual_decimal: str | None = "."


def tidy(text: pa.ChunkedArray, missing: frozenset[str]) -> pa.ChunkedArray:
    """The cells without stray spaces, and null where they spell a missing value."""
    text = pc.utf8_trim_whitespace(text)
    if pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        lowered = pc.ascii_lower(text)
    else:
        text = pc.utf8_normalize(text, "NFC")
        lowered = pc.utf8_lower(text)
    is_missing = pc.is_in(lowered, pa.array(sorted(missing), text.type))
    return pc.if_else(is_missing, pa.scalar(None, text.type), text) if pc.any(is_missing).as_py() else text


def marks_in_use(columns: Iterable[pa.ChunkedArray]) -> set[str]:
    """The decimal marks that the first rows of a file's numeric columns prove."""
    heads = (tidy(column[:_HEAD].combine_chunks(), MISSING_TEXT).drop_null() for column in columns)
    return {mark for head in heads if (mark := _proven_mark(head)) and _mostly_numbers(head)}


def parse(name: str, text: pa.ChunkedArray, spelling: Spelling, file_marks: set[str]) -> pa.ChunkedArray:
    """Numbers or dates if every cell is one, and otherwise text."""
    plain = _as_numbers(text)
    by_default = file_marks == {"."} or (not file_marks and spelling.usual_decimal == ".")
    uses_point = spelling.decimal == "." if spelling.decimal else by_default
    if plain is not None and (uses_point or pa.types.is_integer(plain.type)):
        return plain
    text = tidy(text, spelling.missing)
    head = text.drop_null()[:_HEAD]
    if not _mostly_numbers(head):
        return _as_dates(text)
    mark = spelling.decimal or _proven_mark(head) or _settle_mark(name, text, spelling, file_marks)
    if not pc.any(pc.match_substring(text, _OTHER_MARK[mark])).as_py():
        plain = _as_numbers(pc.replace_substring(text, mark, "."))
        if plain is not None:
            return plain
    if len(_units(text)) > 1:
        return text
    # Numbers beside a stray word are respelled too, so that the word is seen to be the odd one out.
    bare = pc.replace_substring_regex(text, f"[{_OTHER_MARK[mark]}{_SPACERS}{_UNITS}]", "")
    bare = pc.replace_substring(pc.replace_substring(bare, "\u2212", "-"), mark, ".")
    text = pc.if_else(_fits(text, mark), bare, text)
    numbers = _as_numbers(text)
    return text if numbers is None else numbers


def plain_numbers(text: pa.Array) -> tuple[Floats, Flags]:
    """Cells such as 1.5 as numbers, with NaN for the rest; and which resemble a number, as "(1,5)" does."""
    plain = pc.match_substring_regex(text, _PLAIN_NUMBER)
    numbers = pc.if_else(plain, text, pa.scalar(None, text.type)).cast(pa.float64())
    resemble = pc.or_(plain, pc.match_substring_regex(text, _LIKE_A_NUMBER))
    return numbers.to_numpy(zero_copy_only=False), resemble.to_numpy(zero_copy_only=False)


def _fits(text: pa.ChunkedArray, mark: str) -> pa.ChunkedArray:
    return pc.match_substring_regex(text, NUMBER_PATTERNS[mark])


def _mostly_numbers(text: pa.ChunkedArray) -> bool:
    return 2 * pc.sum(pc.or_(_fits(text, "."), _fits(text, ",")), min_count=0).as_py() >= len(text)


def _proven_mark(text: pa.ChunkedArray) -> str | None:
    """The mark that more cells need: 1.5 needs a point and 1,5 a comma, but 1.234 could have either."""
    if not pc.any(pc.match_substring_regex(text, "[.,]")).as_py():
        return None
    point, comma = (pc.sum(_fits(text, mark), min_count=0).as_py() for mark in ".,")
    return None if point == comma else "." if point > comma else ","


def _settle_mark(name: str, text: pa.ChunkedArray, spelling: Spelling, file_marks: set[str]) -> str:
    doubtful = text.filter(pc.match_substring_regex(text, r"\d[.,]\d"))
    doubtful = doubtful.filter(pc.or_(_fits(doubtful, "."), _fits(doubtful, ",")))
    if not len(doubtful):
        return "."
    if mark := _proven_mark(doubtful):
        return mark
    if len(file_marks) == 1:
        return next(iter(file_marks))
    example = doubtful[0].as_py()
    if not file_marks and spelling.usual_decimal and spelling.usual_decimal in example:
        return spelling.usual_decimal
    raise InputError(
        f"Column {name!r} holds {example!r}, which could have decimals or thousands. "
        "Name the decimal mark with --decimal . or --decimal ,"
    )


def _units(text: pa.ChunkedArray) -> list[str]:
    return [unit for unit in _UNITS if pc.any(pc.match_substring(text, unit)).as_py()]


def _cast(text: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray | None:
    with suppress(pa.ArrowInvalid):
        # A cast that fails is slow, so try a few cells before all of them.
        text[:20].cast(kind)
        return text.cast(kind)
    return None


def _as_numbers(text: pa.ChunkedArray) -> pa.ChunkedArray | None:
    numbers = _cast(text, pa.float64())
    if numbers is None or not pc.all(pc.equal(pc.floor(numbers), numbers), min_count=0).as_py():
        return numbers
    # Long identifiers would merge as floats, so they stay integers or, with gaps or past 64 bits, text.
    whole = _cast(text, pa.int64()) if not text.null_count else None
    if whole is not None:
        return whole
    too_long = (pc.max(pc.abs(numbers)).as_py() or 0) >= 2**53
    return None if too_long and pc.all(pc.utf8_is_digit(pc.utf8_ltrim(text, "-"))).as_py() else numbers


def _as_dates(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """ISO 8601 only. Other spellings can be ambiguous, which matters only if a study uses the column."""
    for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        if (dates := _cast(text, kind)) is not None:
            return dates
    return text
