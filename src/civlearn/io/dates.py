"""Dates, however they are typed or spelled, as days since 1970."""

import re

import numpy as np
import pandas as pd

from civlearn.arrays import Floats
from civlearn.errors import InputError
from civlearn.io.cells import to_numbers

_CLOCK = r"(?:[ T,:]+(\d\d?[:.h]\d\d(?:[:.]\d\d(?:[.,]\d+)?)? ?(?:[ap]m)?) ?(?:z|utc|gmt|[-+]\d\d:?\d\d)?)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY, _YEAR = r"\d\d?(?:st|nd|rd|th)?", r"\d\d(?:\d\d)?"
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(\d{{4}}[-/. ](?:\d\d?|{_MONTH})[-/. ]\d\d?"  # 2024/02/01
    rf"|\d\d?[-/.] ?\d\d?[-/.] ?{_YEAR}"  # 01/02/2024
    rf"|{_DAY}\.?[-/ ]?{_MONTH},?[-/ ]?{_YEAR}"  # 1 Feb 24, 01feb2024
    rf"|{_MONTH}[-/ ]{_DAY},?[-/ ]{_YEAR}){_CLOCK}",  # Feb 1, 2024
    re.IGNORECASE,
)
# How the months start in German, Dutch and the Romance languages, where English starts them otherwise.
_MONTHS_ABROAD = {
    "jan": "jän|ene|gen",
    "feb": "f[eé]v",
    "mar": "mär|mrz|maa|mrt",
    "apr": "a[vb]r",
    "may": "mai|mag|mei",
    "jun": "juin|giu",
    "jul": "juil|lug",
    "aug": "ao[uû]|ago",
    "sep": "set",
    "oct": "o[ktu]t",
    "dec": "dez|d[éi]c",
}
# Other spellings differ from those in where the clock stands, in words that add nothing, and in their marks.
_RESPELLINGS = (
    (r"\([^\d)]*\)|(?<=[ap])\.(?=m\b)|'", ""),
    *((rf"\b(?:{starts})[^\W\d]*", month) for month, starts in _MONTHS_ABROAD.items()),
    (r"\b(?:at|of|the|del?|um|à|(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*)\b|[_年月日년월일]", " "),
    (r"^(\d{4})(\d\d)(\d\d)(?=[t ]\d)", r"\1-\2-\3"),
    (r"(?<=\d)[t ](\d\d)(\d\d)(\d\d)z?$", r" \1:\2:\3"),
    (r"(?<=\d)[- ](\d\d)\.(\d\d)\.(\d\d)(?:\.\d+)?$", r" \1:\2:\3"),
    (r" (\d\d?) ?([ap]m)$", r" \1:00\2"),
    (r"(:\d\d(?:\.\d+)?(?: ?[ap]m)?)(?: ?[-+]\d\d(?::?\d\d)?| (?:[a-z]{1,3}t|utc)\b(?:[-+][\d:]+)?)+", r"\1"),
    (r"^(.*?)t?(?<![\d:])(\d\d?:\d\d(?::\d\d)?)(?:\.\d+)? ?([ap]m)?(.*)$", r"\1 \4 \2\3"),
    (r"(?<=\d)(?=(?!st|nd|rd|th)[a-z]{3})|(?<=[a-z]{3})(?=\d)|[-/., ]+", " "),
    (r"^([a-z]+ \d\d)(\d{4})", r"\1 \2"),
    (r"^ ?(\d\d?) +(\d\d?) +(\d+)", r"\1/\2/\3"),
)
_COULD_BE_A_DATE = re.compile(r"(?=.*((19|20)\d\d|\d:\d\d|[^\W\d]{3}))(?=.*\d\D+\d|.*\d{6}).{6,70}")
_PERIOD = re.compile(rf"\d{{4}}(?:[-/m]\d\d?|[- ]?q[1-4]|[- ]?w\d\d?)|{_MONTH}[- ]{_YEAR}", re.IGNORECASE)
_HOURS = re.compile(r"(\d{1,3}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?(?:([ap])m)?", re.IGNORECASE)
_DATE_NAME = re.compile(r"(?!.*(to.?date|candidate|mandate)$)(date[\W_].*|.*(date|dte))", re.IGNORECASE)
_LAST_SHORT_YEAR = 2040  # "41" is 1941


def to_days(dates: pd.Series, spelling: str | None = None) -> Floats:
    """Typed dates, or text in one spelling, as days since 1970."""
    typed = pd.to_datetime(dates, format=spelling, utc=True, errors="coerce").dt.tz_localize(None).to_numpy()
    return np.asarray((typed - np.datetime64(0, "s")) / np.timedelta64(1, "D"))


def clock_hours(texts: pd.Series) -> Floats | None:
    """Times of day or durations, such as "9:30 pm" or "26:15:02", as hours; None unless all are."""
    if _share(_some(texts), _HOURS) < 1:
        return None
    parts = texts.str.extract(f"^{_HOURS.pattern}$", flags=re.IGNORECASE)
    hours, minutes, seconds = parts[[0, 1, 2]].astype(float).to_numpy().T
    if np.isnan(hours).any() or 0 < np.isnan(seconds).mean() < 1:  # "59:10" beside "1:02:03" is minutes
        return None
    hours = np.where(parts[3].isna(), hours, hours % 12 + 12 * parts[3].isin(["p", "P"]))
    return np.asarray(hours + minutes / 60 + np.nan_to_num(seconds) / 3600)


def names_a_date(name: str) -> bool:
    """Whether a column's name, such as `visit_date`, says that its numbers are dates."""
    return bool(_DATE_NAME.fullmatch(name.strip()))


def packed_days(numbers: Floats, name: str) -> Floats | None:
    """Numbers such as 20240201 or 31012024 as days, or None unless every one is such a date."""
    codes, distinct = pd.factorize(numbers)
    if not len(distinct) or not ((distinct % 1 == 0) & (distinct > 1e6) & (distinct < 32e6)).all():
        return None
    texts = pd.Series(distinct.astype(int).astype(str)).str.zfill(8)
    if texts.str.fullmatch(r"(1[7-9]|2[01])\d\d(0\d|1[0-2])\d\d").all():
        days = to_days(texts, "%Y%m%d")
    elif texts.str.fullmatch(r"\d{4}(19|20)\d\d").all():
        days = _calendar_days(texts.str.replace(r"^(..)(..)", r"\1/\2/", regex=True), name)
    else:
        return None
    return None if np.isnan(days).any() else np.append(days, np.nan)[codes]


def written_days(texts: pd.Series, name: str) -> Floats | None:
    """Distinct texts as days, NaN where one is no date; None unless most are dates.

    Raises:
        InputError: Every date could have its day or its month first.
    """
    if re.fullmatch(r"\d{4}-W\d\d-\d", texts.iloc[0]):
        return to_days(texts, "%G-W%V-%u")
    share = _share(tried := _some(texts), _DATE)
    doubtful = share < 1 and _share(tried, _COULD_BE_A_DATE) > 0.5
    if doubtful and (respelled := _share(tried.map(_respelled), _DATE)) > max(share, 0.5):
        texts, share = texts.map(_respelled), respelled
    if share <= 0.5:
        return None
    if texts.iloc[0][:4].isdigit() and not np.isnan(days := to_days(texts, "ISO8601")).any():
        return days
    parts = texts.str.extract(f"^{_DATE.pattern}$", flags=re.IGNORECASE)
    codes, written = pd.factorize(parts[0])
    days = np.append(_calendar_days(pd.Series(written), name), np.nan)[codes]
    if 2 * np.isnan(days).sum() >= len(days):
        return None  # codes such as 45-67-89
    codes, clocks = pd.factorize(parts[1].str.replace(r"(?i)^(\d+)[.h](\d+)", r"\1:\2", regex=True))
    clocks = pd.Series(clocks, dtype=str).str.replace(r"^(\d+:\d+)\.", r"\1:", regex=True)
    return days + np.append(to_days("1970-01-01 " + clocks, "mixed"), 0.0)[codes]


def period_days(texts: pd.Series) -> Floats | None:
    """Weeks, months or quarters, such as "2024-02" or "2024q1", as their first days; None unless all are."""
    if _share(_some(texts), _PERIOD) <= 0.5:
        return None
    texts = texts.str.upper()
    if "W" in texts.iloc[0]:
        weeks = texts.str.extract(r"^(\d{4})[- ]?W(\d\d?)$")
        days = to_days(weeks[0], "%Y") + 7 * (to_numbers(weeks[1]) - 1)
    elif texts.iloc[0][0].isalpha():
        days = _calendar_days("1 " + texts, str(texts.name))
    else:
        days = to_days(texts.str.replace(r"(?<=\d)M| (?=Q)", "-", regex=True), "mixed")
    return None if np.isnan(days).any() else days


def _some(texts: pd.Series) -> pd.Series:
    return texts.iloc[:: max(1, len(texts) // 200)]


def _share(texts: pd.Series, pattern: re.Pattern[str]) -> float:
    return sum(bool(pattern.fullmatch(text)) for text in texts) / len(texts)


def _respelled(text: str) -> str:
    text = text.lower()
    for pattern, replacement in _RESPELLINGS:
        text = re.sub(pattern, replacement, text)
    return " ".join(text.split())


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
