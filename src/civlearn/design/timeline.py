"""Which of a table's dates are the study's time, and which may be effects of the treatment.

Leaving out time that the assignment depends on biases the effect, and so does adjusting for a later event.
Names and the order of the dates settle most. For the rest, an effect shows in how long it took from an
earlier date, while time shows in the calendar. If neither does and the instrument depends on it, we ask.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from civlearn.arrays import Floats
from civlearn.design.glimpse import Glimpse
from civlearn.design.scores import ranks, residual, standard
from civlearn.errors import InputError
from civlearn.io.names import words

_EVENT = re.compile(r"death|dth|died|discharge|dsch|follow|censor|outcome")
_ENDING = re.compile(r"\b(end|exit|last|lst|stop|event)")  # of a treatment, or just as well of a survey
_PERIOD = r"(week|wk|month|quarter|qtr|year|yr|fy|period) ?end(ing|ed|s)?"
_CALENDAR = re.compile(
    rf"^((fiscal|financial|calendar|tax|pay|reporting|accounting|date) )?{_PERIOD}( da?te?)?$"
)
_BEFORE_TREATMENT = re.compile(r"^((date|dt|of) ?)*(randomi[sz]|rand ?d|rand$|allocat|baseline)")
_BIRTH = re.compile("birth|born|dob")
_LONGEST_STUDY = 3_652  # days; a date that lies further before another is a birth, not an entry
_FEWEST_ROWS = 20
_MOST_HELD = 3  # dates, to bound the work
_EVIDENCE = 0.001  # a p-value
_LITTLE = 1 / 3  # of the evidence for one date, if the other only stands in for it
_SORTED = 0.2  # von Neumann's ratio, which is 2 for rows in no order
_LATER = "the date of an event that may follow the treatment"


@dataclass(frozen=True, eq=False)
class _Date:
    name: str
    words: str
    days: Floats

    def says(self, *patterns: re.Pattern[str]) -> bool:
        return any(pattern.search(self.words) for pattern in patterns)

    def entries(self, time: Sequence[_Date]) -> list[_Date]:
        """The dates, other than births, that this one follows in nearly every row."""
        return [other for other in time if not other.says(_BIRTH) and _is_a_wait(self.days - other.days)]


def later_dates(
    glimpse: Glimpse, names: Sequence[str], treatment: str, instruments: Sequence[str]
) -> dict[str, str]:
    """The dates that are not the study's time, each with the reason.

    Raises:
        InputError: An instrument depends on a date that could be either.
    """
    if not names:
        return {}
    w = glimpse.values(treatment).numbers
    dates = [_Date(name, " ".join(words(name)), glimpse.values(name).numbers) for name in names]
    found = {date.name: _LATER for date in dates if _befalls_some(date.days, w)}
    assigned = _scores(glimpse, instruments or [treatment])
    taken = _scores(glimpse, [treatment]) if instruments else None
    time: list[_Date] = []
    later: list[_Date] = []
    for date in sorted((date for date in dates if date.name not in found), key=lambda d: np.nanmean(d.days)):
        (time if _is_time(date, date.entries(time), assigned, taken) else later).append(date)
    for date in later:
        if taken is not None and _is_in_doubt(date, time, assigned, taken):
            raise InputError(
                f"The instrument depends on the date {date.name!r}, which may be the study's time or an "
                "event after the treatment. If the treatment cannot have moved it, name it with the other "
                "covariates (--covariates). If it can, leave it out (--exclude), and give the date of entry."
            )
        found[date.name] = _LATER
        if (entries := date.entries(time)) and not date.says(_EVENT, _ENDING):
            found[date.name] = f"a date after {entries[-1].name!r}, so it may follow the treatment"
    return {name: found[name] for name in names if name in found}


def orders_in_time(
    glimpse: Glimpse, name: str, treatment: str, outcome: str, instruments: Sequence[str]
) -> bool:
    """Whether the instruments drift along a serial number, and not because the rows were sorted."""
    serial = glimpse.values(name).numbers
    for column in _scores(glimpse, [treatment, outcome, *instruments])[np.argsort(serial)].T:
        if np.mean(np.diff(order := ranks(column)) ** 2) < _SORTED * order.var():
            return False
    as_time, as_effect = _direct(_scores(glimpse, instruments), _scores(glimpse, [treatment]), serial, [])
    return as_time > max(1, as_effect)


def _scores(glimpse: Glimpse, names: Sequence[str]) -> Floats:
    return np.column_stack([standard(glimpse.values(name).numbers) for name in names])


def _direct(instruments: Floats, treatment: Floats, days: Floats, held: Sequence[Floats]) -> list[float]:
    """The evidence that the instruments follow a date given the treatment, and the reverse.

    Time reaches the treatment through the instruments, and they reach an effect through the treatment.
    """
    pairs = (instruments, treatment), (treatment, instruments)
    return [_evidence(residual(own, other), [days], held) for own, other in pairs]


def _befalls_some(days: Floats, treatment: Floats) -> bool:
    """Whether most rows lack the date, or only the untreated do."""
    undated = treatment[np.isnan(days)]
    return bool(2 * len(undated) > len(days) or (len(undated) > _FEWEST_ROWS and np.ptp(undated) == 0))


def _is_a_wait(gaps: Floats) -> bool:
    known = gaps[~np.isnan(gaps)]
    return bool(
        2 * len(known) > len(gaps) and (known >= 0).mean() > 0.99 and 0 < known.mean() < _LONGEST_STUDY
    )


def _is_time(date: _Date, entries: Sequence[_Date], assigned: Floats, treatment: Floats | None) -> bool:
    """`treatment` is None if it is itself what was `assigned`."""
    if date.says(_EVENT):
        return False
    if date.says(_CALENDAR, _BEFORE_TREATMENT):
        return True
    ends = bool(_ENDING.search(re.sub(_PERIOD, "", date.words)))
    if not entries or (ends and treatment is None):
        return not ends
    if treatment is not None:
        as_time, as_effect = _direct(assigned, treatment, date.days, [entries[-1].days])
        if as_time < as_effect * _LITTLE:
            return False
    # The assignment must depend on the date itself, so that neither the entry nor the wait can stand in.
    others = [entries[-1].days, date.days - entries[-1].days]
    beyond = min(_evidence(assigned, [date.days], [other]) for other in others)
    return beyond > 1 and _evidence(assigned, others, [date.days]) < max(1, beyond * _LITTLE)


def _is_in_doubt(date: _Date, time: Sequence[_Date], instruments: Floats, treatment: Floats) -> bool:
    """Whether the instruments depend on a date that is left out, and nothing shows it to be an effect."""
    entries, is_event = date.entries(time), date.says(_EVENT)
    if entries and (is_event or any(entry.says(_BEFORE_TREATMENT) for entry in entries)):
        return False
    own, held = [date.days], [other.days for other in time[-_MOST_HELD:]]
    # An instrument reaches an effect through the treatment, so it is usually the less related of the two.
    bar = _evidence(treatment, own, held) if is_event or entries else 0.0
    if (evidence := _evidence(instruments, own, held)) < max(1, bar):
        return False
    # If it is the wait that matters, the entry adds about as much to the date as the date to the entry.
    return not entries or _evidence(instruments, held, own) < evidence * _LITTLE


def _evidence(targets: Floats, added: Sequence[Floats], held: Sequence[Floats]) -> float:
    """That curves in the `added` columns predict a target beyond those in `held`. Over 1 is significant."""
    known = ~np.isnan(sum(added) + sum(held))
    if (rows := int(known.sum())) < _FEWEST_ROWS:
        return 0.0
    targets, found = targets[known], 0.0
    # A line finds a trend in few rows, and many pieces find steps and seasons.
    for pieces in {1, min(4, rows // 50 + 1), min(24, rows // 100 + 1)}:
        fixed = np.column_stack([np.ones(rows), *(_pieces(column[known], max(pieces, 4)) for column in held)])
        new = np.column_stack([_pieces(column[known], pieces) for column in added])
        before, after = (np.sum(residual(targets, part) ** 2, axis=0) for part in (fixed, np.c_[fixed, new]))
        gain = np.max((before - after) / np.maximum(after, 1e-9 * rows))
        statistic = (rows - fixed.shape[1] - new.shape[1]) * gain
        found = max(found, statistic / chdtri(new.shape[1], _EVIDENCE / targets.shape[1]))
    return float(found)


def _pieces(days: Floats, count: int) -> Floats:
    """A linear spline with knots at the quantiles."""
    scaled = standard(days)
    return np.maximum(scaled[:, None] - np.quantile(scaled, np.arange(count) / count), 0.0)
