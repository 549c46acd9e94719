"""Columns on a common scale, for the checks that compare them."""

import numpy as np

from civlearn.arrays import Floats


def ranks(numbers: Floats) -> Floats:
    """Centred, with ties at their mean."""
    _, level, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - (counts + len(numbers)) / 2)[level]


def standard(numbers: Floats) -> Floats:
    """Mean 0 and variance 1, with 0 where a value is missing."""
    known = numbers[~np.isnan(numbers)]
    if not len(known) or np.ptp(known) == 0:
        return np.zeros(len(numbers))
    low, width = known.min(), np.ptp(known)
    unit = (known - low) / width  # so that no square overflows
    return np.nan_to_num(((numbers - low) / width - unit.mean()) / unit.std())


def residual(target: Floats, columns: Floats) -> Floats:
    return target - columns @ np.linalg.lstsq(columns, target)[0]
