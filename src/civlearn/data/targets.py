"""The treatment and the outcome as numbers, and the way back to their own units."""

import re
from dataclasses import dataclass

import numpy as np

from civlearn.arrays import Floats
from civlearn.data.table import fold
from civlearn.data.values import Values, number_text
from civlearn.errors import InputError

_MEANS_UNTREATED = re.compile(r"(no|non|not|un|never|without|control|placebo|comparison|absent|negative)")


@dataclass(frozen=True)
class Target:
    name: str
    center: float  # zero for a two-valued column, which is coded 0 and 1
    scale: float
    levels: tuple[str, ...] = ()  # what 0 and 1 stand for, or the scores of an ordered category
    binary: bool = False


def encode_target(values: Values, name: str, role: str, one: str | None = None) -> tuple[Target, Floats]:
    """Code a two-valued column as 0 and 1 and standardise any other. `one` names the level coded 1."""
    numbers = values.numbers
    low, high = float(numbers.min()), float(numbers.max())
    if low == high:
        raise InputError(f"The {role} {name!r} is constant: every usable row holds {values.label(low)}.")
    if ((numbers == low) | (numbers == high)).all():
        labels = values.label(low), values.label(high)
        if _first_is_one(labels, values, name, one):
            return Target(name, 0.0, 1.0, labels[::-1], binary=True), (numbers == low).astype(float)
        # A numeric outcome keeps its units, so that rescaling it rescales the effect.
        scale = high - low if role == "outcome" and not values.levels else 1.0
        return Target(name, 0.0, scale, labels, binary=True), (numbers == high).astype(float)
    if one is not None:
        raise InputError(f"`treated` applies to a treatment with two values, and {name!r} has more.")
    if values.is_category and not values.ordered:
        shown = ", ".join(map(repr, values.levels[:4]))
        raise InputError(
            f"The {role} {name!r} has {len(np.unique(numbers))} levels with no order ({shown}). "
            "Keep the rows of two levels, or recode it as numbers."
        )
    center, scale = float(numbers.mean()), float(numbers.std())
    if not 0 < scale < np.inf:
        raise InputError(
            f"The values of the {role} {name!r} are too large or too small to square. Rescale it."
        )
    return Target(name, center, scale, values.levels), (numbers - center) / scale


def _first_is_one(labels: tuple[str, str], values: Values, name: str, one: str | None) -> bool:
    first, second = map(fold, labels)
    if one is not None:
        wanted = fold(number_text(one) if isinstance(one, float) else str(one))
        if wanted not in (first, second):
            raise InputError(f"The treatment {name!r} holds {labels[0]!r} and {labels[1]!r}, not {one!r}.")
        return wanted == first
    if not values.is_category or values.ordered:
        return False
    first_untreated, second_untreated = (bool(_MEANS_UNTREATED.match(label)) for label in (first, second))
    return second_untreated if first_untreated != second_untreated else first > second
