"""Notice a default covariate that is the treatment times another column, as made for a regression.

Beside it the treatment's coefficient is the effect where the other column is 0, and nothing instruments it.
"""

from collections.abc import Sequence

import numpy as np

from civlearn.arrays import Flags, Floats
from civlearn.design.glimpse import Glimpse

_PROBED_ROWS, _PROBES = 500, 8
_FEWEST_ROWS = 15  # to show that the product is no accident


def interactions(glimpse: Glimpse, names: Sequence[str], treatment: str) -> dict[str, str]:
    """Each such column with the reason. One factor must have two values, or the other could be a ratio."""
    w = glimpse.values(treatment).on_scale().numbers
    columns = {name: glimpse.values(name).numbers for name in names if not glimpse.values(name).is_category}
    if not _is_a_flag(w):
        factors = [name for name, column in columns.items() if _is_a_flag(column)]
    else:
        factors = list(columns)
    if not factors:
        return {}
    some = np.linspace(0, len(w) - 1, min(len(w), _PROBED_ROWS), dtype=int)
    probed, found = np.transpose([w[some] * columns[name][some] for name in factors]), {}
    for name, column in columns.items():
        rows = np.flatnonzero(np.abs(column[some]) > 0)[:_PROBES]
        if not len(rows):
            continue
        for place in np.flatnonzero(~_differ(column[some][rows, None], probed[rows]).any(axis=0)):
            other = columns[factors[place]]
            shown = np.count_nonzero(np.abs(column * other * w) > 0), _differ(column, other).sum()
            if min(*shown, _differ(column, w).sum()) >= _FEWEST_ROWS and not _differ(column, w * other).any():
                found[name] = f"the treatment times {factors[place]!r}"
    return found


def _is_a_flag(numbers: Floats) -> bool:
    return not ((numbers != 0) & (np.abs(numbers - 1) > 0)).any()


def _differ(first: Floats, second: Floats) -> Flags:
    """Beyond single precision. A gap differs from nothing."""
    return np.asarray(np.abs(first - second) > 1e-5 * np.abs(first))
