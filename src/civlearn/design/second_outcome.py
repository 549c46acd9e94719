"""Notice a default covariate that is another measure of the outcome. Adjusting for it would hide the effect.

Strength alone shows nothing, since a baseline measure predicts the outcome well and belongs in the study.
Four patterns do, because a cause of the outcome leaves it room to vary and does not act through it:

1. The column settles the outcome. On one side of it the outcome is at one end of its range without exception,
   though it varies freely on the other: all who died within 30 days died.
2. The column is the outcome plus noise. It follows the treatment, but no longer once the outcome is known.
3. One of the two is a cut or a monotone curve of the other, but for a few rows: survival time beside death,
   a score beside its pass flag.
4. The outcome is the exact sum, difference, product or ratio of two columns, so one is a part of it: a
   baseline and a change, or earnings and hours beside a wage.

Names count too. Follow-up time and its event flag are one outcome even when censoring hides that, and only
a name can tell a loosely tied later reading from a baseline.
"""

import re
from collections.abc import Sequence

import numpy as np

from civlearn.arrays import Flags, Floats
from civlearn.design.glimpse import Glimpse
from civlearn.design.occasions import named_as_later
from civlearn.design.scores import ranks, residual, standard
from civlearn.errors import InputError

_EXPECTED_EXCEPTIONS = 15  # none of so many turns up by chance once in three million
_TYPING_ERRORS = 0.002  # the share of the expected exceptions that may turn up all the same
_ECHO_SHARE = 0.8  # of the outcome's variance, beyond what the treatment and the other columns explain
_MOST_COLUMNS = 100  # to hold fixed in the second test
_OFF_THE_CURVE = 0.05  # of the disorder between unrelated columns; 2% of a flag's rows mistyped gives 0.04
_PROBES = 8
_ROUNDING = 0.05  # of a standard deviation, from the least error to the greatest
_LONGEST_LAG = 12  # rows
_MOST_CUTS = 5  # more dummies that exclude each other are a panel's units, which may lie far apart
_ENDPOINT = "fu|follow.?up|surv(ival)?|os|pfs|rfs|dfs|death|event"
_FOLLOW_UP = re.compile(
    rf"(({_ENDPOINT}|[dr]).?)?time|({_ENDPOINT}).?(days|weeks|months|years)|(time|days).?to.?({_ENDPOINT})",
    re.IGNORECASE,
)
_EVENT = re.compile(
    rf"(({_ENDPOINT}|vital).?)?(stat(us)?|event|death)|died|dead|relapse|cens(or(ed)?)?|delta", re.IGNORECASE
)


def refuse_second_outcomes(
    glimpse: Glimpse, suspects: Sequence[str], drivers: Sequence[str], outcome: str
) -> None:
    """Stop if one of `suspects` looks like a second outcome. `drivers` are the treatments and instruments."""
    y = glimpse.values(outcome).on_scale().numbers
    known = ~np.isnan(y + sum(glimpse.values(name).numbers for name in drivers))
    y = y[known]
    if len(y) < 2 * _EXPECTED_EXCEPTIONS or np.ptp(y) == 0:
        return
    columns = {name: glimpse.values(name) for name in suspects}
    found = []
    if np.unique(y, return_counts=True)[1].max() >= _EXPECTED_EXCEPTIONS:
        found = [name for name, column in columns.items() if _settles(column.numbers[known], y)]
    y_ranks = ranks(y)
    if cuts := [name for name, column in columns.items() if _on_one_curve(column.numbers[known], y_ranks)]:
        units = _one_of_many({name: column.numbers[known] for name, column in columns.items()}, cuts)
        found += [name for name in cuts if name not in units]
    found += [
        name
        for name in suspects
        if _times_the_event(glimpse, name, outcome) or _times_the_event(glimpse, outcome, name)
    ]
    numeric = {
        name: standard(column.numbers[known])
        for name, column in columns.items()
        if not column.is_category or len(column.levels) == 2
    }
    causes = np.column_stack([standard(glimpse.values(name).numbers[known]) for name in drivers])
    scores = standard(y)
    correlations = {name: float(column @ scores / len(y)) for name, column in numeric.items()}
    found += _echoes(numeric, correlations, causes, scores)
    later = named_as_later(dict.fromkeys(suspects, 0.0) | correlations, outcome, drivers)
    found += [name for name in later if not _is_a_lag(glimpse, name, outcome)]
    # Of a baseline and a change that add up to the outcome, the names may already have picked the change.
    amounts = {name: columns[name].numbers[known] for name in numeric if name not in found}
    found += _parts(amounts, y) or _factors(amounts, y)
    if found := [name for name in suspects if name in found]:
        listed, ending = ", ".join(map(repr, found)), "s" * (len(found) == 1)
        raise InputError(
            f"{listed} restate{ending} the outcome {outcome!r} or look{ending} like a second measure of it, "
            "and adjusting for an outcome hides the effect. Leave out every column that was measured after "
            "the treatment (--exclude), or name those that were fixed before it (--covariates)."
        )


def _is_a_lag(glimpse: Glimpse, name: str, outcome: str) -> bool:
    """Whether a column repeats the outcome of an earlier row, as `sales_2` does beside `sales_1`."""
    column, y = (glimpse.whole(one).numbers[: glimpse.count] for one in (name, outcome))

    def differ(lag: int) -> float:
        gaps = column[lag:] - y[: len(y) - lag]
        known = gaps[~np.isnan(gaps)]
        return float(np.mean(known != 0)) if len(known) >= _EXPECTED_EXCEPTIONS else 1.0

    return min(map(differ, range(1, _LONGEST_LAG + 1))) < differ(0) / 4


def _settles(column: Floats, y: Floats) -> bool:
    """The sides are the rows with and without a value, and those at and away from the commonest value."""
    missing = np.isnan(column)
    distinct, counts = np.unique(column[~missing], return_counts=True)
    if not len(distinct):
        return False
    usual = column == distinct[counts.argmax()]
    unusual = ~usual & ~missing
    return (
        _one_value(y[missing], y[~missing], could_persist=False)
        or _one_value(y[~missing], y[missing], could_persist=False)
        or _one_value(y[usual], y[unusual], could_persist=True)
        or _one_value(y[unusual], y[usual], could_persist=True)
    )


def _one_value(inside: Floats, outside: Floats, could_persist: bool) -> bool:
    """Whether the outcomes `inside` all agree, where those `outside` would lead one to expect exceptions."""
    if min(len(inside), len(outside)) < _EXPECTED_EXCEPTIONS:
        return False
    value = np.median(inside)
    if outside.min() < value < outside.max():  # as when both columns are figures for a whole region
        return False
    rate = np.mean(outside != value)
    if could_persist:  # A baseline that nearly always persists has few exceptions on either side.
        rate = min(rate, np.mean(outside != np.median(outside)))
    expected = rate * len(inside) * len(outside) / (len(inside) + len(outside))
    return bool(expected >= _EXPECTED_EXCEPTIONS and np.sum(inside != value) <= _TYPING_ERRORS * expected)


def _times_the_event(glimpse: Glimpse, time: str, event: str) -> bool:
    if not (_FOLLOW_UP.fullmatch(time.strip()) and _EVENT.fullmatch(event.strip())):
        return False
    times, events = (np.unique(glimpse.values(name).numbers) for name in (time, event))
    return len(times) > _EXPECTED_EXCEPTIONS and len(events) <= _MOST_CUTS


def _one_of_many(columns: dict[str, Floats], names: Sequence[str]) -> list[str]:
    """Those of `names` that are one level of a category which was spread over dummies."""
    dummies: dict[str, Flags] = {}
    for name, column in columns.items():
        distinct, counts = np.unique(column, return_counts=True)
        if len(distinct) == 2:
            dummies[name] = column == distinct[counts.argmin()]

    def is_level(own: Flags) -> bool:
        apart = [other for other in dummies.values() if not (other & own).any()]
        return len(apart) >= _MOST_CUTS and bool(np.any(apart, axis=0).mean() > 0.5)

    return [name for name in names if name in dummies and is_level(dummies[name])]


def _on_one_curve(column: Floats, y_ranks: Floats) -> bool:
    known = ~np.isnan(column)
    if known.sum() < 2 * _EXPECTED_EXCEPTIONS:
        return False
    x, y = ranks(column[known]), y_ranks[known] - y_ranks[known].mean()
    x *= np.sign(x @ y)
    if x @ y <= np.sort(x) @ np.sort(y) / 2:  # a quick way out: far from the closest that they could be
        return False
    return _rises_with(x, y) or _rises_with(y, x)


def _rises_with(x: Floats, y: Floats) -> bool:
    """Whether sorting by `x` nearly sorts `y`, by Spearman's footrule, with ties in the worst order."""
    found, ideal = y[np.lexsort((-y, x))], np.sort(y)
    if np.sum(y != ideal[len(y) // 2]) < _EXPECTED_EXCEPTIONS:
        return False
    by_chance = 2 * ideal @ np.linspace(-1, 1, len(y)) / len(y)  # Gini's mean difference
    # However close a baseline is, its noise puts about half of all neighbours in the wrong order.
    is_smooth = np.mean(np.diff(found) < 0) < 2 * _OFF_THE_CURVE
    return bool(is_smooth and np.abs(found - ideal).mean() < _OFF_THE_CURVE * by_chance)


def _parts(columns: dict[str, Floats], y: Floats) -> list[str]:
    """Two columns whose sum or difference is the outcome in every row, up to a constant and rounding."""
    names = [name for name, column in columns.items() if 2 * np.isnan(column).sum() < len(y)]
    # The steps between rows at the outcome's two ends rule out nearly every pair.
    order = np.argsort(y)[: np.count_nonzero(~np.isnan(y))]
    low, high, slack = order[:_PROBES], order[-_PROBES:], _ROUNDING * np.nanstd(y)
    some = np.array([columns[name][high] - columns[name][low] for name in names])
    for place, name in enumerate(names):
        for own, other_sign in ((1, 1), (1, -1), (-1, 1)):
            misses = np.abs(y[high] - y[low] - own * some[place] - other_sign * some[place + 1 :])
            for other in np.flatnonzero(~(misses > slack).any(axis=1)):
                first, second = columns[name], columns[partner := names[place + 1 + other]]
                known = ~np.isnan(gaps := y - own * first - other_sign * second)
                if 2 * known.sum() <= len(y):
                    continue
                if np.ptp(gaps[known]) < _ROUNDING * min(part[known].std() for part in (y, first, second)):
                    return [name, partner]
    return []


def _factors(columns: dict[str, Floats], y: Floats) -> list[str]:
    """Two columns whose product or ratio is the outcome, or has the outcome as its log."""

    def log(column: Floats) -> Floats:
        return np.log(np.where(column > 0, column, np.nan))

    logs = {name: log(column) for name, column in columns.items() if np.mean(column > 0) > 0.5}
    logs = {name: column for name, column in logs.items() if np.nanstd(column) > 0}
    return _parts(logs, y) or (_parts(logs, log(y)) if np.mean(y > 0) > 0.5 else [])


def _echoes(
    columns: dict[str, Floats], correlations: dict[str, float], causes: Floats, y: Floats
) -> list[str]:
    """The columns that the outcome screens off from the treatment, given the other columns.

    A baseline measure shows the opposite: knowing their common effect ties it to the treatment.
    """
    closeness = {name: correlation**2 for name, correlation in correlations.items()}
    close = [name for name in columns if closeness[name] > _ECHO_SHARE]
    if not close:
        return []
    others = sorted(columns.keys() - close, key=lambda name: (-closeness[name], name))
    held = np.column_stack(
        [np.ones(len(y)), *(columns[name] for name in others[: min(_MOST_COLUMNS, len(y) // 5)])]
    )
    y, causes = residual(y, held), residual(causes, held)
    found = []
    for name in close:
        column = residual(columns[name], held)
        share = _explained(residual(column, causes), residual(y, causes)[:, None])
        before = _explained(column, causes)
        after = _explained(residual(column, y[:, None]), residual(causes, y[:, None]))
        # Rows times a share is chi-square under no relation. An exact copy is left to a later check.
        vanishes = len(y) * after < 3 * causes.shape[1] + 6 and len(y) * before > 25 and after < before / 10
        if _ECHO_SHARE < share < 1 - 1e-9 and vanishes:
            found.append(name)
    return found


def _explained(target: Floats, columns: Floats) -> float:
    total = float(target @ target)
    return 1 - float(np.sum(residual(target, columns) ** 2)) / total if total > 1e-12 * len(target) else 1.0
