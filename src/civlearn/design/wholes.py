"""Whether a treatment or an instrument was assigned to groups as wholes. They are then clusters."""

import numpy as np

from civlearn.arrays import Floats, Ints
from civlearn.design.codes import mostly_shared
from civlearn.design.design import MIN_CLUSTERS, MIN_ROWS

_STRAYS = 0.05  # of the rows that the assignment sets apart


def is_constant_within(codes: Floats, assigned: Floats, is_instrument: bool) -> bool:
    """Whether each group has one value.

    An instrument may have a few movers or slips, too few for a study of their own. A column that nearly
    determines a treatment, though, may be its strongest confounder.
    """
    known = ~np.isnan(codes + assigned)
    group, assigned = codes[known].astype(np.intp), assigned[known]
    mixed = np.zeros(group.max(initial=0) + 1, dtype=bool)
    mixed[group[_one_of_each(group, assigned)[group] != assigned]] = True
    if not mixed.any():
        return True
    if not is_instrument or mixed.sum() >= MIN_ROWS:
        return False
    strays = 0
    for code in np.flatnonzero(mixed):
        if (strays := strays + _off_the_mode(assigned[group == code])) >= MIN_ROWS:
            return False
    return strays <= _STRAYS * _off_the_mode(assigned)


def were_assigned(
    numbers: Floats, assigned: Floats, is_instrument: bool, fewest: int, in_order: bool
) -> bool:
    """Whether a column's values are at least `fewest` groups, each with its own value of `assigned`.

    Args:
        in_order: Whether the numbers have an order. The value must then jump about from one to the next,
            as under a rule it would not.
    """
    known = ~np.isnan(numbers + assigned)
    _, group, sizes = np.unique(numbers[known], return_inverse=True, return_counts=True)
    if len(sizes) < fewest or not mostly_shared(sizes):
        return False
    if not is_constant_within(group * 1.0, assigned[known], is_instrument):
        return False
    values = _one_of_each(group, assigned[known])
    if _off_the_mode(values) < min(MIN_CLUSTERS, fewest // 2):
        return False
    rank = np.unique(values, return_inverse=True)[1]
    return not in_order or bool(np.mean(np.diff(rank) ** 2) > rank.var())  # von Neumann's ratio


def _one_of_each(group: Ints, values: Floats) -> Floats:
    found = np.empty(group.max(initial=0) + 1)
    found[group] = values
    return found


def _off_the_mode(values: Floats) -> int:
    return len(values) - int(np.unique(values, return_counts=True)[1].max())
