"""Notice a number such as 999 or -99 that stands for a gap, in a table that has no labels to say so."""

import re
from collections.abc import Iterable

import numpy as np

from civlearn.arrays import Floats
from civlearn.design.glimpse import Glimpse
from civlearn.errors import InputError
from civlearn.io.values import number_text

_NINES = re.compile(r"-?9+[789]|-?9+\.9+|-[789]")
_MOST_CODES = 3  # at each end: refused, not known, not asked
_MANY = 10  # values; a few with room between them may be doses or prices


def refuse_sentinels(glimpse: Glimpse, names: Iterable[str]) -> None:
    """Stop if one of these columns holds such a code. As an amount it would swamp the real values."""
    for name in names:
        values = glimpse.values(name)
        if not (values.levels or values.is_date) and (codes := _sentinels(values.numbers)):
            listed = ",".join(map(number_text, codes))
            raise InputError(
                f"Column {name!r} holds {listed}, apart from all its other values, as a code for a missing "
                f"value would. Declare it (--missing={listed}, or `missing` in `civlearn.read`) or blank "
                "it. If it is a real value, name the covariates (--covariates), or rescale the column."
            )


def _sentinels(numbers: Floats) -> list[float]:
    distinct, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    if len(distinct) == 3 and distinct.tolist() in ([0, 1, 9], [1, 2, 9]):
        return [9.0]
    ends = {*distinct[:_MOST_CODES], *distinct[-_MOST_CODES:]}
    codes = sorted(end for end in ends if _NINES.fullmatch(number_text(end)))
    rest = distinct[~np.isin(distinct, codes)]
    if not codes or len(rest) < 2 or (len(rest) < _MANY and (np.diff(rest) != 1).any()):
        return []
    low, high, span = rest[0], rest[-1], np.ptp(rest)
    apart = [code for code in codes if code > high + span or code < low - span or code < 0 <= low]
    return apart if counts[np.isin(distinct, apart)].sum() > 1 else []
