"""The treatment and the outcome as numbers, and the way back to their own units."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from civlearn.arrays import Floats
from civlearn.errors import InputError
from civlearn.io.cells import to_numbers
from civlearn.io.names import fold
from civlearn.io.scales import off_the_scale
from civlearn.io.values import Values, meaning, number_text
from civlearn.io.words import negates

MIN_ARM = 5  # rows with each value of a two-valued treatment; a robust error needs several


@dataclass(frozen=True)
class Target:
    """How the treatment or the outcome was coded: its own value is `center` plus `scale` times the code."""

    name: str
    center: float  # zero for a two-valued column, which is coded 0 and 1
    scale: float
    levels: tuple[str, ...] = ()  # what 0 and 1 stand for, or the scores of an ordered category
    binary: bool = False


def encode_target(values: Values, name: str, role: str, one: str | None = None) -> tuple[Target, Floats]:
    """Code a two-valued column as 0 and 1 and standardise any other.

    Args:
        values: The column, without missing values.
        role: "treatment" or "outcome".
        one: The value to code as 1, by its label or its stored number: the treated level or the event.
    """
    numbers = values.numbers
    low, high = float(numbers.min()), float(numbers.max())
    if low == high:
        raise InputError(f"The {role} {name!r} is constant: every usable row holds {values.label(low)}.")
    if ((numbers == low) | (numbers == high)).all():
        return _two_valued(_with_numeric_levels(values), (low, high), name, role, one)
    if one is not None:
        option = (
            "`treated` applies to a treatment" if role == "treatment" else "`event` applies to an outcome"
        )
        raise InputError(f"{option} with two values, and {name!r} has more.")
    values = _with_numeric_levels(values) if values.ordered else values
    check_scale(values, name, role)
    values = values.on_scale()
    if values.is_category and not values.ordered:
        raise InputError(_no_order(values, name, role))
    center, scale = float(values.numbers.mean()), float(values.numbers.std())
    if not 0 < scale < np.inf:
        raise InputError(
            f"The values of the {role} {name!r} are too large or too small to square. Rescale it."
        )
    return Target(name, center, scale, values.levels), (values.numbers - center) / scale


def check_scale(values: Values, name: str, role: str) -> None:
    """Refuse a labelled or ordered category that holds a code which is no step of its scale."""
    if not (values.is_category and (values.codes or values.ordered)):
        return
    held = np.flatnonzero(np.bincount(values.numbers[~np.isnan(values.numbers)].astype(int)))
    codes = {values.levels[level]: values.codes[level] if values.codes else float(level) for level in held}
    if strays := off_the_scale(codes):
        others = ", ".join(map(repr, [label for label in codes if label not in strays][:4]))
        way = (
            "a category (--categorical)" if role == "instrument" else "a yes/no column for each, on every row"
        )
        raise InputError(
            f"The {role} {name!r} holds {', '.join(map(repr, strays))} beside {others}, so its codes are not "
            f"read as amounts. If a label means that the value is not known, declare it: "
            f"--missing={strays[0]!r}, or `missing` in `civlearn.read`. If all are answers, make them {way}, "
            "or recode them as numbers."
        )


def contrast(treatment: Target, start: Any, end: Any) -> Floats:
    """The distance between two values of the treatment, in the units that its effect is given per.

    Each may be one value or an array. None is the untreated level for `start` and the treated for `end`, or
    for a dose 0 and 1.
    """

    def position(given: Any, default: float) -> Floats:
        if given is None:
            return np.array([default])
        codes, distinct = pd.factorize(np.ravel(given), use_na_sentinel=False)
        if treatment.levels:
            column = f"The treatment {treatment.name!r}"
            return np.array([_named(value, list(treatment.levels), [], column) for value in distinct], float)[
                codes
            ]
        doses = to_numbers(distinct)
        if not np.isfinite(doses).all():
            raise InputError(f"The values of the treatment {treatment.name!r} must be finite numbers.")
        return doses[codes]

    return position(end, 1.0) - position(start, 0.0)


def _with_numeric_levels(values: Values) -> Values:
    """Levels that are themselves numbers, as in R's `factor(c(0, 6, 12))`, are their own codes."""
    if values.codes or not values.is_category:
        return values
    numbers = to_numbers(values.levels)
    return replace(values, codes=tuple(numbers.tolist())) if np.isfinite(numbers).all() else values


def _no_order(values: Values, name: str, role: str) -> str:
    shown = ", ".join(map(repr, values.levels[:4]))
    found = f"The {role} {name!r} has {len(np.unique(values.numbers))} levels with no order ({shown}). "
    if role == "outcome":
        return (
            found + "Make a yes/no column of the level that matters, on every row, or recode it as numbers."
        )
    return found + (
        'If it is what a lottery assigned, assume="randomised" compares each arm with the control. If it is '
        "what people took, make a yes/no column for each arm but the control, and pass them together "
        "(treatment=[...]) with at least as many named instruments; or recode it as a numeric dose. Keep "
        "every row: dropping those who took an arm biases the effect."
    )


def _two_valued(
    values: Values, ends: tuple[float, float], name: str, role: str, one: str | None
) -> tuple[Target, Floats]:
    is_high = values.numbers == ends[1]
    labels = [values.label(end) for end in ends]
    counts = [int((~is_high).sum()), int(is_high.sum())]
    if role == "treatment" and min(counts) < MIN_ARM:
        raise InputError(
            f"Too few rows: the treatment {name!r} is {labels[np.argmin(counts)]} in only {min(counts)}, "
            f"and each of its two values needs {MIN_ARM}."
        )
    stored = [values.codes[int(end)] for end in ends] if values.codes else []
    scale = 1.0
    if one is not None:
        first_is_one = _named(one, labels, stored, f"The {role} {name!r}") == 0
    elif stored and (min(stored) == 0 or max(stored) == 1):
        first_is_one, scale = stored[0] > stored[1], max(stored) if min(stored) == 0 else 1.0
    elif not values.is_category:
        first_is_one, scale = False, 1.0 if values.levels else ends[1] - ends[0]
    elif negates(*labels) != negates(*labels[::-1]):  # Codes such as 1 and 2 run either way.
        first_is_one = negates(*labels[::-1])
    elif stored:
        first_is_one = stored[0] > stored[1]
    else:
        first_is_one = not values.declared and fold(labels[0]) > fold(labels[1])
    # A numeric outcome keeps its units, so that rescaling it rescales the effect.
    target = Target(name, 0.0, scale if role == "outcome" else 1.0, tuple(labels), binary=True)
    if first_is_one:
        return replace(target, levels=target.levels[::-1]), (~is_high).astype(float)
    return target, is_high.astype(float)


def _named(one: object, labels: list[str], stored: list[float], column: str) -> int:
    """Which level the user means: by label, by stored number, or as 1, True and "yes" agree."""
    codes = [number_text(code) for code in stored]
    for wanted, held in (
        (fold(str(one)), [fold(label) for label in labels]),
        (fold(str(one)).removesuffix(".0"), codes),
        (meaning(one), [meaning(label) for label in labels]),
        (meaning(one), codes),
    ):
        if wanted in held:
            return held.index(wanted)
    raise InputError(f"{column} holds {' and '.join(map(repr, labels))}, not {one!r}.")
