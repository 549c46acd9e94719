"""Dates, however they are written, as days since 1970."""

import re

import numpy as np
import pandas as pd

from civlearn.arrays import Floats
from civlearn.errors import InputError

_CLOCK = r"(?:[ T,:]+(\d\d?:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[ap]m)?) ?(?:z|utc|gmt|[-+]\d\d:?\d\d)?)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY, _YEAR = r"\d\d?(?:st|nd|rd|th)?", r"\d\d(?:\d\d)?"
_WRITTEN = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(\d{{4}}[-/. ](?:\d\d?|{_MONTH})[-/. ]\d\d?"  # 2024/02/01
    rf"|\d\d?[-/.] ?\d\d?[-/.] ?{_YEAR}"  # 01/02/2024
    rf"|{_DAY}\.?[-/ ]?{_MONTH},?[-/ ]?{_YEAR}"  # 1 Feb 24, 01feb2024
    rf"|{_MONTH}[-/ ]{_DAY},?[-/ ]{_YEAR}){_CLOCK}",  # Feb 1, 2024
    re.IGNORECASE,
)
_PERIOD = re.compile(rf"\d{{4}}(?:[-/m]\d\d?|[- ]?q[1-4])|{_MONTH}[- ]\d{{4}}", re.IGNORECASE)
_DATE_NAME = re.compile(r"(?!.*(to.?date|candidate|mandate)$)(date[\W_].*|.*(date|dte))", re.IGNORECASE)
_EPOCH = pd.Timestamp(0, tz="UTC")
_LAST_SHORT_YEAR = 2040  # "41" is 1941
_TRIED = 200


def to_days(dates: pd.Series) -> Floats:
    """Typed dates as days since 1970."""
    return ((pd.to_datetime(dates, utc=True) - _EPOCH) / pd.Timedelta(days=1)).to_numpy(
        float, na_value=np.nan
    )


def names_a_date(name: str) -> bool:
    """Whether a column's name, such as `visit_date`, says that its numbers are dates."""
    return bool(_DATE_NAME.fullmatch(name.strip()))


def packed_days(numbers: Floats) -> Floats | None:
    """Numbers such as 20240201 as days, or None unless every one is such a date."""
    codes, distinct = pd.factorize(numbers)
    if not len(distinct) or not ((distinct % 1 == 0) & (distinct > 17e6) & (distinct < 22e6)).all():
        return None
    days = _read(pd.Series(distinct.astype(int).astype(str)), "%Y%m%d")
    return None if np.isnan(days).any() else np.append(days, np.nan)[codes]


def written_days(texts: pd.Series, name: str) -> Floats | None:
    """Distinct texts as days, NaN where one is no date; None unless most are dates.

    Raises:
        InputError: Every date could have its day or its month first.
    """
    if not _mostly(texts, _WRITTEN):
        return None
    if texts.iloc[0][:4].isdigit() and not np.isnan(days := _read(texts, "ISO8601")).any():
        return days
    parts = texts.str.extract(f"^{_WRITTEN.pattern}$", flags=re.IGNORECASE)
    codes, written = pd.factorize(parts[0])
    days = np.append(_calendar_days(pd.Series(written), name), np.nan)[codes]
    if 2 * np.isnan(days).sum() >= len(days):
        return None  # codes such as 45-67-89
    codes, clocks = pd.factorize(parts[1])
    return days + np.append(_read("1970-01-01 " + pd.Series(clocks, dtype=str), "mixed"), 0.0)[codes]


def period_days(texts: pd.Series) -> Floats | None:
    """Months or quarters, such as "2024-02" or "2024q1", as their first days; None unless all are."""
    if not _mostly(texts, _PERIOD):
        return None
    days = _read(texts.str.upper().str.replace(r"(?<=\d)M| (?=Q)", "-", regex=True), "mixed")
    return None if np.isnan(days).any() else days


def _mostly(texts: pd.Series, pattern: re.Pattern[str]) -> bool:
    tried = texts.iloc[:: max(1, len(texts) // _TRIED)]
    return 2 * sum(bool(pattern.fullmatch(text)) for text in tried) > len(tried)


def _read(texts: pd.Series, spelling: str) -> Floats:
    return to_days(pd.to_datetime(texts, format=spelling, utc=True, errors="coerce"))


def _calendar_days(written: pd.Series, name: str) -> Floats:
    """One order of day and month serves the whole column: the one that makes the most dates."""
    # Three fields between spaces, with a month's name cut to three letters.
    fields = written.str.replace(r"(?i)(?<=\d)(st|nd|rd|th)", "", regex=True)
    fields = fields.str.replace(r"(?i)([a-z]{3})[a-z]*", r" \1 ", regex=True)
    fields = fields.str.replace(r"\W+", " ", regex=True).str.strip()

    def first_of(*spellings: str) -> Floats:
        days = np.full(len(fields), np.nan)
        for spelling in spellings:
            dates = pd.to_datetime(fields, format=spelling, errors="coerce")
            if "%y" in spelling:
                dates = dates.mask(dates.dt.year > _LAST_SHORT_YEAR, dates - pd.DateOffset(years=100))
            days = np.where(np.isnan(days), to_days(dates), days)
        return days

    plain = first_of("%Y %m %d", "%Y %b %d", "%d %b %Y", "%b %d %Y", "%d %b %y", "%b %d %y")
    day_first, month_first, year_first = (
        np.where(np.isnan(plain), first_of(*spellings), plain)
        for spellings in (("%d %m %Y", "%d %m %y"), ("%m %d %Y", "%m %d %y"), ("%y %m %d",))
    )
    best, other = sorted((day_first, month_first), key=lambda days: np.isnan(days).sum())
    differ = ~np.isnan(best) & (best != other)
    if differ.any() and np.isnan(best).sum() == np.isnan(other).sum():
        raise InputError(
            f"Column {name!r} holds dates such as {written[differ].iloc[0]!r}, which could have the day or "
            "the month first. Write them as 2024-02-01, or make each date a group with --categorical."
        )
    # Days read as two-digit years would spread 24-02-01 and its like over three decades.
    if not np.isnan(year_first).any() and (np.isnan(best).any() or np.ptp(year_first) < np.ptp(best)):
        return year_first
    return best
