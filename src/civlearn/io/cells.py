"""The one place where a cell's text becomes a missing value, a yes or no, or a number."""

import re
import unicodedata
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from civlearn.arrays import Flags, Floats
from civlearn.errors import InputError
from civlearn.io.names import fold

# Compared after stripping and lowering the cell. "None" is absent on purpose: it is a common answer.
MISSING_TEXT = frozenset({"", ".", "na", "n/a", "n.a.", "nan", "null", "<na>", "#n/a", "#null!"})
_YES_NO = {"yes": 1.0, "y": 1.0, "true": 1.0, "t": 1.0, "no": 0.0, "n": 0.0, "false": 0.0, "f": 0.0}

_HEAD = 1000
_OTHER_MARK = {".": ",", ",": "."}
_SPACERS = " \u00a0\u2009\u202f'\u2019"
_UNITS = "$€£¥₹%"
_PLAIN_NUMBER = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?)$"
_LIKE_A_NUMBER = "^[-+(\u2212$€£ ]*[0-9][0-9.,' ]*[%)$€£ ]*$"
_CHOICES = r"^[1-9]\d?(, ?[1-9]\d?)*$"
_DOTTED = r"^(\d+\.(0|[1-9]\d{0,2})|NA|)$"
_MEASURED = re.compile(r"-?\d+(?:\.\d+)? ?((?<= )[^\d\s]\S*|[^\W\d]{2}\S*)")  # one letter could end a code


def _number_pattern(mark: str) -> str:
    """A number with this decimal mark, perhaps with grouped thousands and a currency or percent sign."""
    group = f"[{_OTHER_MARK[mark]}{_SPACERS}]"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}})"
    digits = rf"(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    sign, unit, gap = "[-+\u2212]", f"[{_UNITS}]", f"[{_SPACERS}]?"
    return f"^(?:{sign}?(?:{unit}{gap})?{digits}|{unit}{gap}{sign}{digits}|{sign}?{digits}{gap}{unit})$"


_NUMBERS = {mark: _number_pattern(mark) for mark in _OTHER_MARK}
NUMBER = re.compile("|".join(_NUMBERS.values()))


@dataclass(frozen=True)
class Spelling:
    """How a file writes its cells. `usual_decimal` settles 1.234 where nothing in the file does.

    Other columns alone cannot show that `unusual_thousands` groups thousands.
    """

    decimal: str | None = None
    missing: frozenset[str] = MISSING_TEXT
    usual_decimal: str | None = "."
    unusual_thousands: str | None = None


def cell_text(cell: object) -> str:
    """A cell as it would be typed: 2020 and not 2020.0, and nothing for an empty one."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if cell is None else unicodedata.normalize("NFC", str(cell).strip())


def is_value(text: str) -> bool:
    """Whether a cell is a number or a word for missing, as names are not."""
    return text.lower() in MISSING_TEXT or bool(NUMBER.match(text))


def tidy(text: pa.ChunkedArray, missing: frozenset[str] = MISSING_TEXT) -> pa.ChunkedArray:
    """The cells without stray spaces, and null where they spell a missing value."""
    text = pc.utf8_trim_whitespace(text)
    is_ascii = pc.all(pc.string_is_ascii(text), min_count=0).as_py()  # and so several times faster
    text = text if is_ascii else pc.utf8_normalize(text, "NFC")
    lowered = pc.ascii_lower(text) if is_ascii else pc.utf8_lower(text)
    is_missing = pc.is_in(lowered, pa.array(sorted(missing), text.type))
    return pc.if_else(is_missing, None, text) if pc.any(is_missing).as_py() else text


def yes_no(texts: Collection[str]) -> list[float] | None:
    """Distinct texts as 1 and 0, if all are yes or no. F beside N is an initial."""
    if not 0 < len(texts) <= len(_YES_NO):
        return None
    words = [fold(text) for text in texts]
    initials = {"y", "n"} & set(words) and {"t", "f"} & set(words)
    return None if initials or set(words) - _YES_NO.keys() else [_YES_NO[word] for word in words]


def to_number(value: object) -> float:
    """A plain number or a word for yes or no, so that 1, "1.0" and "Yes" agree. Anything else is NaN."""
    text = fold(str(value))
    return float(text) if re.match(_PLAIN_NUMBER, text) else _YES_NO.get(text, np.nan)


def to_numbers(values: Any) -> Floats:
    """Numbers, or text such as 1.5, with NaN for any other cell."""
    column = pd.Series(values)
    if column.dtype.kind in "biuf":
        return column.to_numpy(float, na_value=np.nan)
    text = pc.utf8_trim_whitespace(pa.array(column.astype("string[pyarrow]")))
    plain = pc.if_else(pc.match_substring_regex(text, _PLAIN_NUMBER), text, None)
    return plain.cast(pa.float64()).to_numpy(zero_copy_only=False)


def in_one_unit(texts: pd.Series) -> Floats | None:
    """Measurements such as "71.5 kg" as numbers; None unless all have the same unit."""
    if not (first := _MEASURED.fullmatch(texts.iloc[0])) or not texts.str.endswith(first[1]).all():
        return None
    numbers = to_numbers(texts.str.removesuffix(first[1]).str.strip())
    return None if np.isnan(numbers).any() else numbers


def resemble_numbers(texts: pd.Series) -> Flags:
    """Which texts were meant as numbers, such as "(1,5)"."""
    return texts.str.match(_LIKE_A_NUMBER).to_numpy(bool)


def lists_choices(texts: pa.ChunkedArray) -> bool:
    """Whether cells such as "1,3" could answer "choose all that apply": the same codes recur, once a cell."""
    if not all(pc.all(pc.match_substring_regex(part, _CHOICES)).as_py() for part in (texts[:_HEAD], texts)):
        return False
    lists = [text.replace(" ", "").split(",") for text in pc.unique(texts).drop_null().to_pylist()]
    later = {code for codes in lists for code in codes[1:]}
    recur = 2 * len(later & {codes[0] for codes in lists}) >= len(later) > 0
    return recur and all(len({*codes}) == len(codes) for codes in lists)


def typed(table: pa.Table, names: Collection[str], spelling: Spelling) -> pa.Table:
    """Some of a file's columns of text, each as numbers or ISO dates if all its cells are."""
    heads = (tidy(column[:_HEAD].combine_chunks()).drop_null() for column in table.columns)
    marks = ((_proven_mark(head), head) for head in heads)
    file_marks = {mark for mark, head in marks if mark and _mostly_numbers(head) and not lists_choices(head)}
    return pa.table({name: _typed(name, table[name], spelling, file_marks) for name in names})


def _typed(name: str, text: pa.ChunkedArray, spelling: Spelling, file_marks: set[str]) -> pa.ChunkedArray:
    if _has_dotted_codes(text):
        return tidy(text, spelling.missing)
    plain = _as_numbers(text)
    by_default = file_marks == {"."} if file_marks else spelling.usual_decimal == "."
    uses_point = spelling.decimal == "." if spelling.decimal else by_default
    if plain is not None and (uses_point or pa.types.is_integer(plain.type)):
        return plain
    text = tidy(text, spelling.missing)
    head = text.drop_null()[:_HEAD]
    if not _mostly_numbers(head):
        # Other spellings of a date can be ambiguous, which matters only if a study uses the column.
        return _cast(text, pa.timestamp("us")) or _cast(text, pa.timestamp("us", "UTC")) or text
    if uses_point and not spelling.decimal and lists_choices(text):
        return text
    mark = spelling.decimal or _proven_mark(head) or _settle_mark(name, text, spelling, file_marks)
    if not _holds(text, _OTHER_MARK[mark]) and (plain := _as_numbers(pc.replace_substring(text, mark, "."))):
        return plain
    if sum(_holds(text, unit) for unit in _UNITS) > 1:
        return text
    # Numbers beside a stray word are respelled too, so that the word is seen to be the odd one out.
    bare = pc.replace_substring_regex(text, f"[{_OTHER_MARK[mark]}{_SPACERS}{_UNITS}]", "")
    bare = pc.replace_substring(pc.replace_substring(bare, "\u2212", "-"), mark, ".")
    text = pc.if_else(_fits(text, mark), bare, text)
    return _as_numbers(text) or text


def _has_dotted_codes(text: pa.ChunkedArray) -> bool:
    """Whether codes such as 1.1 and 1.10, for a household and its member, would merge as numbers."""
    if not all(pc.all(pc.match_substring_regex(text[:rows], _DOTTED)).as_py() for rows in (20, _HEAD)):
        return False
    padded = text.filter(pc.and_not(pc.ends_with(text, "0"), pc.ends_with(text, ".0")))
    padded = padded.filter(pc.match_substring_regex(padded, _DOTTED))
    return bool(len(padded) and pc.any(pc.is_in(text, pc.unique(pc.utf8_rtrim(padded, "0")))).as_py())


def _holds(text: pa.ChunkedArray, part: str) -> bool:
    return bool(pc.any(pc.match_substring(text, part)).as_py())


def _fits(text: pa.ChunkedArray, mark: str) -> pa.ChunkedArray:
    return pc.match_substring_regex(text, _NUMBERS[mark])


def _mostly_numbers(text: pa.ChunkedArray) -> bool:
    return 2 * pc.sum(pc.match_substring_regex(text, NUMBER.pattern), min_count=0).as_py() >= len(text)


def _proven_mark(text: pa.ChunkedArray) -> str | None:
    """The mark that more cells need: 1.5 needs a point and 1,5 a comma, but 1.234 could have either."""
    if not pc.any(pc.match_substring_regex(text, "[.,]")).as_py():
        return None
    point, comma = (pc.sum(_fits(text, mark), min_count=0).as_py() for mark in ".,")
    return None if point == comma else "." if point > comma else ","


def _settle_mark(name: str, text: pa.ChunkedArray, spelling: Spelling, file_marks: set[str]) -> str:
    doubtful = text.filter(pc.match_substring_regex(text, r"\d[.,]\d"))
    doubtful = doubtful.filter(pc.match_substring_regex(doubtful, NUMBER.pattern))
    if not len(doubtful):
        return "."
    if mark := _proven_mark(doubtful):
        return mark
    example = doubtful[0].as_py()
    if len(file_marks) == 1:
        (mark,) = file_marks
        if mark in example or _OTHER_MARK[mark] != spelling.unusual_thousands:
            return mark
    if not file_marks and spelling.usual_decimal and spelling.usual_decimal in example:
        return spelling.usual_decimal
    raise InputError(
        f"Column {name!r} holds {example!r}, which could have decimals or thousands. "
        "Name the decimal mark with --decimal . or --decimal ,"
    )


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
