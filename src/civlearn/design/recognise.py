"""Recognise the columns that are not measurements: row numbers, identifiers, codes of groups and dates."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from civlearn.arrays import Floats
from civlearn.design.codes import FEWEST_CODES, are_alike_within, are_amounts, are_codes, mostly_shared
from civlearn.design.design import MIN_CLUSTERS
from civlearn.design.glimpse import Glimpse
from civlearn.design.timeline import later_dates, orders_in_time
from civlearn.design.wholes import is_constant_within, were_assigned
from civlearn.errors import InputError
from civlearn.io.dates import names_a_date, period_days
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
_SOME = 0.1  # of the rows; fewer that share an identifier are duplicates or twins, and no design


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


def only_labels_rows(frame: pd.DataFrame, name: str) -> bool:
    """Whether a column came from a pandas index, and is neither time nor groups."""
    if name not in frame.attrs.get("from_index", ()) or is_time(frame[name]):
        return False
    return not mostly_shared(frame[name].value_counts().to_numpy())


def recognise_defaults(
    glimpse: Glimpse,
    names: Sequence[str],
    outcome: str,
    treatments: Sequence[str],
    instruments: Sequence[str],
    clusters: Sequence[str],
    absorbed: Sequence[str],
) -> Recognised:
    """Judge the columns that are covariates only by default, given those that the analyst named."""
    found, drivers = Recognised(), {name: name in instruments for name in (*treatments, *instruments)}
    kinds = {name: _kind(glimpse, name, outcome, drivers) for name in names}
    dates = [name for name in names if kinds[name] == "a date"]
    found.left_out |= later_dates(glimpse, dates, treatments[0], instruments)
    for name in dates:
        if name not in found.left_out:
            found.readings[name] = f"{name!r} is a date, and is used as time."
            kinds[name] = "amounts" if _is_unit_of_assignment(glimpse, name, drivers) else None

    units = [*clusters, *absorbed, *(name for name in names if kinds[name] in ("an identifier", "groups"))]
    numbered = [name for name in names if kinds[name] == "codes"]
    assigning = {}
    for name, kind in kinds.items():
        if kind in ("row numbers", "an identifier") and _is_an_order(glimpse, name, outcome, drivers):
            found.readings[name] = f"{name!r} counts the rows in an order that the instrument depends on."
            continue
        if kind == "row numbers":
            found.left_out[name] = kind
        if kind in (None, "a date", "row numbers"):
            continue
        if kind in ("codes", "amounts") and _describes(glimpse, name, units, numbered):
            continue
        values = parse(glimpse.frame[name], as_category=True)
        if (levels := len(values.levels)) <= 2:
            continue
        rare = levels > _FEW_VALUES and not _repeats(values.numbers)
        if rare and not (
            kind == "an identifier" and _ties_confound(glimpse, values.numbers, outcome, instruments)
        ):
            if kind in ("an identifier", "text"):
                spaced = np.mean([" " in level for level in values.levels[:200]]) > 0.5
                found.left_out[name] = "free text" if spaced else "an identifier"
        elif kind == "text":
            continue
        elif levels >= MIN_CLUSTERS and _leave_no_comparison(glimpse, values.numbers, drivers):
            assigning[name] = levels
            if kind not in ("codes", "amounts"):  # Those may measure something that confounds.
                found.left_out[name] = "an identifier of groups that were assigned as wholes"
        elif kind != "amounts":
            found.use_as_groups(name, levels)
    if assigning and not clusters:
        found.cluster = name = min(assigning, key=assigning.__getitem__)
        found.readings[name] = f"Errors are clustered by {name!r}, since its groups were assigned as wholes."
    return found


def _is_an_order(glimpse: Glimpse, name: str, outcome: str, drivers: Mapping[str, bool]) -> bool:
    """Whether distinct numbers, which no name marks as labels, stand for time, as an order of entry does."""
    if glimpse.frame[name].dtype.kind not in "iuf" or not any(drivers.values()):
        return False
    if any(pattern.fullmatch(name.strip()) for pattern in (_ROW_NUMBER_NAME, _IDENTIFIER_NAME, _GROUP_NAME)):
        return False
    numbers = glimpse.values(name).numbers
    instruments = [driver for driver in drivers if drivers[driver]]
    is_distinct = len(np.unique(numbers, equal_nan=False)) == len(numbers)
    return is_distinct and orders_in_time(glimpse, name, next(iter(drivers)), outcome, instruments)


def _ties_confound(glimpse: Glimpse, codes: Floats, outcome: str, instruments: Sequence[str]) -> bool:
    """Whether the minority of rows that share an identifier are alike in an instrument and the outcome."""
    sizes = np.bincount(codes[~np.isnan(codes)].astype(int))
    if sizes[sizes > 1].sum() < _SOME * len(codes):
        return False
    alike = (are_alike_within(codes, glimpse.whole(name).numbers) for name in (outcome, *instruments))
    return next(alike) and any(alike)


def _describes(glimpse: Glimpse, name: str, units: Sequence[str], numbered: Sequence[str]) -> bool:
    """Whether the column is an attribute of another's groups: it has about one value for each of them.

    Of two columns of codes that mark the same groups, the identifier has more values, or closer ones.
    """
    rows = glimpse.with_ties(name)

    def closeness(column: str) -> tuple[int, float]:
        distinct = np.unique((numbers := rows.values(column).numbers)[~np.isnan(numbers)])
        return len(distinct), -np.ptp(distinct)

    rivals = [other for other in numbered if name not in numbered or closeness(other) > closeness(name)]
    for other in (*units, *rivals):
        pairs = pd.DataFrame({0: rows.cells(other).array, 1: rows.values(name).numbers}).dropna()
        groups = pairs[0].nunique()
        if len(pairs.drop_duplicates()) == groups < min(1.5 * pairs[1].nunique(), len(pairs)):
            return True
    return False


def _kind(glimpse: Glimpse, name: str, outcome: str, drivers: Mapping[str, bool]) -> str | None:
    """What the glimpse suggests. Whether identifiers and text repeat takes the whole column.

    Args:
        drivers: The treatments and instruments, and whether each is an instrument.
    """
    title, is_numeric = name.strip(), glimpse.frame[name].dtype.kind in "iuf"
    is_identifier = bool(_IDENTIFIER_NAME.fullmatch(title))
    if is_identifier and not is_numeric:
        return "an identifier"
    try:
        values = glimpse.values(name)
    except InputError:
        if _GROUP_NAME.fullmatch(title):  # wards 9, 9A and 10
            return "an identifier"
        raise
    if values.is_date:
        return "a date"
    if not _TREND_NAME.fullmatch(title) and _is_unit_of_assignment(glimpse, name, drivers):
        if values.is_category or is_identifier or _GROUP_NAME.fullmatch(title):
            return "an identifier"
        if are_amounts(values.numbers):
            return "amounts"
        taken = np.unique(values.numbers[~np.isnan(values.numbers)])
        return "an identifier" if len(taken) > 0.9 * np.ptp(taken) else "codes"  # numbered 1, 2, 3, ...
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
        return "groups" if len(distinct) >= MIN_CLUSTERS else None
    if len(distinct) > 2:
        rows = glimpse.with_ties(name)
        own, y, *others = (rows.values(column).numbers for column in (name, outcome, *drivers))
        if are_codes(own, y, others, may_be_even=bool(_TREND_NAME.fullmatch(title))):
            return "codes"
    return None


def _is_unit_of_assignment(glimpse: Glimpse, name: str, drivers: Mapping[str, bool]) -> bool:
    values = glimpse.values(name)
    if values.ordered or not _whole(values.numbers):
        return False
    rows = glimpse.with_ties(name)
    numbers, in_order = rows.values(name).numbers, not values.is_category
    if values.is_category and (days := period_days(pd.Series(values.levels))) is not None:
        numbers, in_order = np.append(days, np.nan)[np.nan_to_num(numbers, nan=-1).astype(int)], True
    is_unit = _GROUP_NAME.fullmatch(name.strip())
    for driver, is_instrument in drivers.items():
        fewest = MIN_CLUSTERS if is_unit else FEWEST_CODES if is_instrument else _FEW_VALUES + 1
        if were_assigned(numbers, rows.values(driver).numbers, is_instrument, fewest, in_order):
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


def _leave_no_comparison(glimpse: Glimpse, codes: Floats, drivers: Mapping[str, bool]) -> bool:
    """Whether, as fixed effects, these groups would absorb a treatment or every instrument."""
    fixed: dict[bool, list[bool]] = {True: [], False: []}
    for name, is_instrument in drivers.items():
        fixed[is_instrument].append(is_constant_within(codes, glimpse.whole(name).numbers, is_instrument))
    return any(fixed[False]) or all(fixed[True] or [False])
