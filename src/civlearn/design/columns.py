"""A table's columns as numbers, with as few copies as possible."""

from dataclasses import replace

import numpy as np
import pandas as pd

from civlearn.arrays import Flags, Floats, Ints
from civlearn.design.fixed_effects import compact
from civlearn.design.roles import Roles
from civlearn.design.targets import check_scale
from civlearn.errors import InputError
from civlearn.io.values import Values, parse

Index = slice | Ints


def read_columns(frame: pd.DataFrame, roles: Roles) -> dict[str, Values]:
    """The treatment, the outcome and every column that makes terms."""
    values = {name: parse(frame[name]) for name in (roles.treatment, roles.outcome)}
    for name in (*roles.instruments, *roles.endogenous, *roles.covariates):
        column = frame[name]
        parsed = parse(column, as_category=name in roles.categorical)
        whole = isinstance(column.dtype, np.dtype) and column.dtype.kind in "biu"
        if whole and not (parsed.is_category or parsed.is_date):
            parsed = Values(column.to_numpy())  # as floats, hundreds of dummies would fill the memory
        if parsed.codes and name not in roles.covariates:
            known = ~np.isnan(values[roles.treatment].numbers + values[roles.outcome].numbers)
            role = "instrument" if name in roles.instruments else "column"
            check_scale(rows_of(parsed, flagged(known)), name, role)
            parsed = parsed.on_scale()
        values[name] = parsed
    return values


def read_weights(column: pd.Series) -> Floats:
    parsed = parse(column)
    if parsed.is_category or (parsed.numbers < 0).any():
        raise InputError(f"The weights {column.name!r} must be numbers, and none may be negative.")
    return parsed.numbers


def read_groups(column: pd.Series) -> Ints:
    """Each row's group, or -1 where it is missing. Numbers are not spelled out, which is slow."""
    if column.dtype.kind in "iuf":
        numbers = column.to_numpy()
        if (
            numbers.dtype.kind == "i"
            and len(numbers)
            and 0 <= numbers.min() <= numbers.max() < 2 * len(numbers)
        ):
            return compact(numbers)
        return np.asarray(pd.factorize(column)[0])
    return level_codes(parse(column, as_category=True))


def level_codes(values: Values) -> Ints:
    return np.where(np.isnan(values.numbers), -1, values.numbers).astype(np.intp)


def flagged(rows: Flags) -> Index:
    return slice(None) if rows.all() else np.flatnonzero(rows)


def rows_of(values: Values, index: Index) -> Values:
    return replace(values, numbers=values.numbers[index])
