"""Recognise the columns that are not measurements: row numbers, identifiers, codes of groups and dates."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from civlearn.arrays import Floats
from civlearn.design.codes import are_codes, mostly_shared
from civlearn.design.glimpse import Glimpse
from civlearn.design.timeline import later_dates
from civlearn.errors import InputError
from civlearn.io.dates import names_a_date
from civlearn.io.values import parse

_UNITS = (
    "site|hospital|clinic|cent(er|re)|practice|ward|doctor|physician|provider|school|classroom|teacher|judge|"
    "examiner|interviewer|court|country|state|province|region|county|district|municipality|city|village|tract|"
    "zip|postcode|fips|geo|firm|company|plant|store|branch|industry|sector|occupation|household|family|person|"
    "subject|patient|participant|strat(um|a)|block|pair|cluster|group|batch|psu"
)
_ROW_NUMBER_NAME = re.compile(r"(unnamed: ?\d+|rownames?|index|\.\.\.1|__index_level_\d+__)?", re.IGNORECASE)
_IDENTIFIER_NAME = re.compile(
    rf"(?i:(.*[\W_])?(id|uuid|seqn)|id[\W_].*|(id)({_UNITS})|({_UNITS})[\W_]?(id|code|fips|no|nr))|.*[a-z](Id|ID)"
)
# These may name a measurement: `school` can be years of schooling. As a category it loses only precision.
_GROUP_NAME = re.compile(
    rf"({_UNITS})([\W_]?num(ber)?)?|.*[\W_]code"
    r"|(?!.*(aid|bid|acid|lipid|oid|fluid|liquid|grid|hybrid|valid|solid|covid|kid|humid|rapid|mid)$).*id",
    re.IGNORECASE,
)
# A trend or a rank is a real covariate, although it counts like row numbers.
_TREND_NAME = re.compile(
    r"(.*[\W_])?(year|yr|quarter|month|week|day|period|time|trend|t|age|rank)s?", re.IGNORECASE
)
_FEW_VALUES = 20  # a column with no more says too little about a row to identify it
_FEWEST_CLUSTERS = 5


@dataclass
class Recognised:
    """What to do with the columns that are not plain measurements."""

    groups: list[str] = field(default_factory=list)
    cluster: str | None = None
    left_out: dict[str, str] = field(default_factory=dict)  # column: the reason
    readings: dict[str, str] = field(default_factory=dict)  # column: the note on how it is used

    def use_as_groups(self, name: str, levels: int) -> None:
        """Make a column a category, with a note."""
        self.groups.append(name)
        self.readings[name] = f"{name!r} is read as {levels:,} groups, not as a quantity."


def recognise_named(glimpse: Glimpse, names: Sequence[str], found: Recognised) -> None:
    """Among the columns that the analyst named, read an identifier that repeats as groups."""
    for name in names:
        if _IDENTIFIER_NAME.fullmatch(name.strip()) and glimpse.frame[name].dtype.kind in "iuf":
            codes = parse(glimpse.frame[name], as_category=True).numbers
            if _repeats(codes) and _levels(codes) > 2 and _whole(glimpse.values(name).numbers):
                found.use_as_groups(name, _levels(codes))


def is_time(column: pd.Series) -> bool:
    """Whether a column holds dates, or numbers under a name such as `year`."""
    if column.dtype.kind in "iuf":
        return bool(_TREND_NAME.fullmatch(title := str(column.name).strip())) or names_a_date(title)
    with suppress(InputError):  # as labels, a mixture of numbers and text is no error
        return parse(column).is_date
    return False


def recognise_defaults(
    glimpse: Glimpse,
    names: Sequence[str],
    outcome: str,
    treatments: Sequence[str],
    instruments: Sequence[str],
    clustered: bool,
) -> Recognised:
    """Judge the columns that are covariates only by default.

    Args:
        clustered: Whether the analyst named clusters.
    """
    found, dates, assigning = Recognised(), [], {}
    drivers = [*treatments, *instruments]
    # Every treatment, and one of the instruments, must vary within groups that are to be fixed effects.
    assigned = [[treatment] for treatment in treatments] + [[*instruments]] * bool(instruments)
    for name in names:
        kind = _kind(glimpse, name, outcome, drivers)
        if kind == "a date":
            dates.append(name)
        elif kind in ("an identifier", "groups", "codes", "text"):
            values = parse(glimpse.frame[name], as_category=True)
            levels = len(values.levels)
            if levels <= 2:
                continue
            if levels > _FEW_VALUES and not _repeats(values.numbers):
                if kind in ("an identifier", "text"):
                    spaced = np.mean([" " in level for level in values.levels[:200]]) > 0.5
                    found.left_out[name] = "free text" if spaced else "an identifier"
            elif kind == "text":
                continue
            elif levels < _FEWEST_CLUSTERS or all(_vary(glimpse, part, values.numbers) for part in assigned):
                found.use_as_groups(name, levels)
            elif kind != "codes":
                assigning[name] = levels
        elif kind:
            found.left_out[name] = kind
    # Where whole groups were assigned, fixed effects would leave nothing to compare.
    found.left_out |= dict.fromkeys(assigning, "an identifier of groups that were assigned as wholes")
    if assigning and not clustered:
        found.cluster = name = min(assigning, key=assigning.__getitem__)
        found.readings[name] = f"Errors are clustered by {name!r}, since its groups were assigned as wholes."
    found.left_out |= later_dates(glimpse, dates, treatments[0], instruments)
    found.readings |= {
        name: f"{name!r} is a date, and is used as time." for name in dates if name not in found.left_out
    }
    return found


def _kind(glimpse: Glimpse, name: str, outcome: str, drivers: Sequence[str]) -> str | None:
    """What the glimpse suggests. Whether identifiers and text repeat takes the whole column."""
    title, is_numeric = name.strip(), glimpse.frame[name].dtype.kind in "iuf"
    is_identifier = bool(_IDENTIFIER_NAME.fullmatch(title))
    if is_identifier and not is_numeric:
        return "an identifier"
    values = glimpse.values(name)
    if values.is_date:
        return "a date"
    if _is_unit_of_assignment(glimpse, name, drivers):
        return "an identifier"
    if values.is_category:
        return "text" if len(values.levels) > max(_FEW_VALUES, glimpse.count / 4) else None
    numbers = values.numbers[~np.isnan(values.numbers)]
    if values.levels or not _whole(numbers):
        return None
    distinct = np.unique(numbers)
    if is_identifier:
        return "an identifier"
    if len(distinct) > _FEW_VALUES and not _TREND_NAME.fullmatch(title):
        if names_a_date(title):
            return "a date"
        if len(distinct) == len(numbers) and (kind := _kind_of_distinct(glimpse, title, distinct)):
            return kind
    if _GROUP_NAME.fullmatch(title):
        if title.lower().endswith("id"):
            return "an identifier"
        return "groups" if len(distinct) >= _FEWEST_CLUSTERS else None
    if len(distinct) > 2:
        rows = glimpse.with_ties(name)
        own, y, *others = (rows.values(column).numbers for column in (name, outcome, *drivers))
        if are_codes(own, y, others, may_be_even=bool(_TREND_NAME.fullmatch(title))):
            return "codes"
    return None


def _is_unit_of_assignment(glimpse: Glimpse, name: str, drivers: Sequence[str]) -> bool:
    """Whether the column's values are many groups, each with its own value of a treatment or an instrument.

    Numbers count only if that value jumps about from one to the next, as under a rule it would not.
    """
    values = glimpse.values(name)
    if values.ordered or not _whole(values.numbers) or _TREND_NAME.fullmatch(name.strip()):
        return False
    glimpse = glimpse.with_ties(name)
    values = glimpse.values(name)
    for driver in drivers:
        known = ~np.isnan(values.numbers + glimpse.values(driver).numbers)
        assigned = glimpse.values(driver).numbers[known]
        _, first, group = np.unique(values.numbers[known], return_index=True, return_inverse=True)
        if len(first) <= _FEW_VALUES or not _repeats(group) or (assigned[first][group] != assigned).any():
            continue
        _, rank, sizes = np.unique(assigned[first], return_inverse=True, return_counts=True)
        if len(first) - sizes.max() < _FEWEST_CLUSTERS:
            continue
        if values.is_category or np.mean(np.diff(rank) ** 2) > rank.var():  # von Neumann's ratio, as below
            return True
    return False


def _kind_of_distinct(glimpse: Glimpse, title: str, distinct: Floats) -> str | None:
    rows = len(glimpse.frame)
    # A measurement taken on only some rows can be distinct on each of them by chance.
    on_every_row = len(distinct) >= 0.9 * glimpse.count
    if _ROW_NUMBER_NAME.fullmatch(title) or (on_every_row and np.ptp(distinct) <= rows):
        return "row numbers"
    # Amounts such as incomes can also be distinct whole numbers, but they do not rise in small steps.
    serial = on_every_row and np.median(np.diff(distinct)) <= 2 * rows / glimpse.count
    return "an identifier" if serial else None


def _whole(numbers: Floats) -> bool:
    return not (np.floor(numbers) < numbers).any()


def _levels(codes: Floats) -> int:
    return int(np.nanmax(codes, initial=-1)) + 1


def _repeats(codes: Floats) -> bool:
    """Whether most rows share their code with another."""
    return mostly_shared(np.bincount(codes[~np.isnan(codes)].astype(int)))


def _vary(glimpse: Glimpse, names: Sequence[str], codes: Floats) -> bool:
    """Whether one of these columns takes two values within some group."""
    for name in names:
        numbers = glimpse.whole(name).numbers
        known = ~np.isnan(numbers + codes)
        group, one_value = codes[known].astype(int), np.empty(_levels(codes))
        one_value[group] = numbers[known]
        if (one_value[group] != numbers[known]).any():
            return True
    return False
