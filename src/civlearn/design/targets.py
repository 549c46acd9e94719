"""The treatment and the outcome as numbers, and the way back to their own units."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from civlearn.arrays import Floats
from civlearn.errors import InputError
from civlearn.io.frames import fold
from civlearn.io.values import Values, number_text, parse

MIN_ARM = 5  # rows with each value of a two-valued treatment; a robust error needs several

# Whole words, so that "novel" and "university" say nothing.
_MEANS_UNTREATED = re.compile(
    r"(no|non[a-z]*|not|never|without|didn.t|did not|un[a-z]+ed|controls?|ctrl|placebo|sham|"
    r"comparison|usual|standard|baseline|absent|negative)(?![a-z])"
)
_NEGATING_PREFIXES = ("un", "in", "dis")
_OPPOSITES = {"low": "high", "pre": "post", "before": "after"}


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
        rarer, count = min(((v, int((numbers == v).sum())) for v in (low, high)), key=lambda pair: pair[1])
        if role == "treatment" and count < MIN_ARM:
            raise InputError(
                f"Too few rows: the treatment {name!r} is {values.label(rarer)} in only {count}, "
                f"and each of its two values needs {MIN_ARM}."
            )
        if _first_is_one((low, high), values, name, one):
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


def _first_is_one(ends: tuple[float, float], values: Values, name: str, one: str | None) -> bool:
    labels = [values.label(end) for end in ends]
    first, second = map(fold, labels)
    if one is not None:
        # As numbers where they can be, so that 1, 1.0, True and "yes" all name the same level.
        wanted, *held = (_meaning(value, name) for value in (one, *labels))
        if wanted not in held:
            raise InputError(f"The treatment {name!r} holds {labels[0]!r} and {labels[1]!r}, not {one!r}.")
        return wanted == held[0]
    if not values.is_category:
        return False
    if _negates(first, second) != _negates(second, first):
        return _negates(second, first)
    return not values.declared and first > second


def _negates(label: str, other: str) -> bool:
    prefixed = any(label == prefix + other for prefix in _NEGATING_PREFIXES)
    return prefixed or _OPPOSITES.get(label) == other or bool(_MEANS_UNTREATED.match(label))


def _meaning(value: object, name: str) -> str:
    """A level's text, spelled one way if it is a number or a word for yes or no."""
    try:
        parsed = parse(pd.Series([str(value)], name=name))
    except InputError:  # such as "5%", which is only a label here
        return fold(str(value))
    return fold(str(value)) if parsed.is_category else number_text(parsed.numbers[0])
