"""What a column's name says of when it was measured, as `sbp_baseline`, `sbp_12m` and `sbp_change` do.

A later reading of the outcome and its baseline can have the same joint distribution with everything else in
the table, so only their names tell them apart.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from civlearn.io.names import words

_DAYS = {
    "h|hrs?|hours?": 1 / 24,
    "d|days?": 1.0,
    "w|wks?|weeks?": 7.0,
    "m|mos?|mths?|mon|months?": 30.4375,
    "y|yrs?|years?": 365.25,
}
_UNIT = "|".join(_DAYS)
# Tried in this order, each on the words that the earlier ones leave.
_MARKS = {
    "change": r"(change|chg|delta|diff(erence)?|gain|growth|improvement|reduction|increase|decrease|decline)"
    r"( (from|since|vs) (baseline|base|bl))?|cfb",
    "before": r"pre|prior|prev(ious)?|past|before|baseline|base|bl|initial|screening|lag(ged)?|minus|ago"
    r"|last(?= \d)",
    "after": r"post|after|final|end(line|point)?|follow ?up|fup?|discharge|exit",
    "ahead": r"next|lead",  # says nothing of another measure, since `soil_lead` is no later than `blood_lead`
    "elapsed": rf"\d{{1,3}} ({_UNIT})(?! \d)",
    "numbered": rf"(?<=\w )({_UNIT}) \d{{1,3}}|^({_UNIT}) \d{{1,3}}(?= [a-z])",
    "filler": r"log|ln|at|of|in|to|pct|percent|abs|mean|avg|t|time|visit|wave|round|tx|treatment",
}
_JOINED = re.compile(r"\b(pre|post)(?=test|score|treatment|tx)")
_ANONYMOUS = re.compile(r"[a-xz]|var|col(umn)?|item|feat(ure)?|question|unnamed|pc")  # as in V1, V2, V3
_RELATED = 0.1  # a correlation


@dataclass(frozen=True)
class _Occasion:
    measure: str
    marks: frozenset[str]
    days: float | None  # since the study's start
    is_first: bool  # `day1` and `year3` count periods, which need not start at the treatment
    numbers: tuple[int, ...]  # any others, such as a wave or a calendar year


def named_as_later(correlations: Mapping[str, float], outcome: str, drivers: Sequence[str]) -> list[str]:
    """The columns that are named as the outcome after the treatment, or as measured along with it.

    Args:
        correlations: Of each column with the outcome. A name that only hints needs their support.
    """
    target = _occasion(outcome)
    if not target.measure or _ANONYMOUS.fullmatch(target.measure):
        return []
    # Numbers that the treatment's name shares only tell columns apart.
    numbered = all(_occasion(name).measure != target.measure for name in drivers)
    return [name for name, r in correlations.items() if _is_later(_occasion(name), target, r, numbered)]


def _is_later(column: _Occasion, outcome: _Occasion, correlation: float, numbered: bool) -> bool:
    if not column.measure or "before" in column.marks or column.days == 0:
        return False
    if column.measure != outcome.measure:
        if column.days is None or outcome.days is None:
            together = "after" in column.marks & outcome.marks
        else:
            together = column.days == outcome.days and not column.is_first
        return together and abs(correlation) > _RELATED
    if column.numbers and len(column.numbers) == len(outcome.numbers) and column.numbers != outcome.numbers:
        return numbered and column.numbers > outcome.numbers and correlation > _RELATED
    if column.days is not None and column.is_first and "change" not in column.marks:
        return outcome.days is not None and column.days > outcome.days
    return column.days is not None or bool(column.marks & {"change", "after", "ahead"})


def _occasion(name: str) -> _Occasion:
    text = " ".join(words(re.sub(r"(?<![^\W_])-(?=\d)", " minus ", name)))
    text, found = _JOINED.sub(r"\1 ", text), {}
    for mark, pattern in _MARKS.items():
        if match := re.search(rf"\b({pattern})\b", text):
            found[mark], text = match[0], re.sub(rf"\b({pattern})\b", " ", text)
    days, is_first = None, False
    if period := found.get("elapsed") or found.get("numbered"):
        count, unit = sorted(period.split())
        length = next(length for pattern, length in _DAYS.items() if re.fullmatch(pattern, unit))
        days, is_first = int(count) * length, "elapsed" not in found and (int(count) == 1 or length > 31)
    measure = " ".join(word for word in text.split() if not word.isdecimal())
    return _Occasion(measure, frozenset(found), days, is_first, tuple(map(int, re.findall(r"\d+", text))))
