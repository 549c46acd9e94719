"""The expressions that a model stores for its derived columns, and their values on any rows.

An expression is arithmetic on columns, written `Q('name')`, with the functions listed here. Whatever was
learned from the fitted rows, such as a mean or a spline's knots, stands in it as plain numbers.
"""

import ast
from collections.abc import Callable, Mapping
from functools import lru_cache, reduce
from typing import Any

import numpy as np
import pandas as pd

from civlearn.arrays import Floats
from civlearn.errors import InputError
from civlearn.io.frames import find_name
from civlearn.io.values import Values, meaning, parse

_LONGEST = 20_000  # characters
_DEEPEST = 100


def _orthogonal(x: Floats, centres: Floats, norms: Floats) -> Floats:
    """P(k+1) = (x - centres[k]) P(k) - norms[k] / norms[k-1] P(k-1), as in R's `poly`."""
    before, current = np.zeros_like(x), np.ones_like(x)
    for k, centre in enumerate(centres):
        before, current = current, (x - centre) * current - norms[k] / norms[k - 1] * before
    return current / np.sqrt(norms[-1])


def _spline(x: Floats, knots: Floats, coefficients: Floats) -> Floats:
    """A B-spline, level beyond the fitted range."""
    from scipy.interpolate import BSpline

    return BSpline(knots, coefficients, len(knots) - len(coefficients) - 1)(np.clip(x, knots[0], knots[-1]))


_OF_ONE = "log log2 log10 log1p exp expm1 sqrt abs sign floor ceil round sin cos tan tanh arcsinh square"
FUNCTIONS: dict[str, tuple[Callable[..., Floats], int]] = {  # each with its number of arguments
    **{name: (getattr(np, name), 1) for name in _OF_ONE.split()},
    "minimum": (np.minimum, 2),
    "maximum": (np.maximum, 2),
    "where": (lambda test, yes, no: np.where(np.isnan(test), np.nan, np.where(test != 0, yes, no)), 3),
    "orthogonal": (_orthogonal, 3),
    "spline": (_spline, 3),
}
_ARITHMETIC: dict[type, Callable[..., Floats]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_TESTS: dict[type, Callable[..., Floats]] = {
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.Not: np.logical_not,
    ast.Invert: np.logical_not,
}


def read(text: str) -> ast.expr:
    try:
        if len(text) > _LONGEST:
            raise ValueError
        return ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise InputError(f"The formula's term {text[:80]!r} cannot be read.") from error


@lru_cache(maxsize=4_096)
def checked(expression: str) -> ast.expr:
    """The expression's tree, or an `InputError` if any part lies outside the language."""

    def check(node: ast.expr, depth: int) -> None:
        if depth > _DEEPEST:
            raise InputError("A term of the formula is nested too deeply.")
        for operand in _operands(node):
            check(operand, depth + 1)

    check(tree := read(expression), 0)
    return tree


def inputs(expression: str) -> tuple[str, ...]:
    """The table's columns that an expression reads."""
    return tuple(dict.fromkeys(filter(None, map(column_of, ast.walk(checked(expression))))))


def column_of(node: ast.AST) -> str | None:
    match node:
        case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=str(name))], keywords=[]):
            return name
    return None


def derive(frame: pd.DataFrame, derived: Mapping[str, str]) -> pd.DataFrame:
    """The frame with a further column for each name and expression."""
    if not derived:
        return frame
    columns = {}
    for name, expression in derived.items():
        found = evaluate(expression, frame, name)
        columns[name] = found.numbers
        if found.is_category:
            codes = np.nan_to_num(found.numbers, nan=-1).astype(int)
            columns[name] = pd.Categorical.from_codes(codes, pd.Index(found.levels))
    others = frame.drop(columns=[name for name in columns if name in frame])
    return pd.concat([others, pd.DataFrame(columns, index=frame.index, copy=False)], axis=1)


def evaluate(expression: str, frame: pd.DataFrame, name: str) -> Values:
    """`name` is the term as the analyst wrote it."""
    try:
        with np.errstate(all="ignore"):
            found = _Interpreter(frame, name).values(checked(expression))
        if not found.is_category:
            found = Values(np.broadcast_to(found.numbers, len(frame)))
    except InputError:
        raise
    except (ValueError, TypeError, IndexError, OverflowError) as error:
        raise InputError(f"The term {name!r} cannot be worked out: {error}") from error
    return found


def _operands(node: ast.expr) -> list[ast.expr]:
    match node:
        case ast.Constant(value=int() | float() | str()):
            return []
        case ast.Call() if column_of(node) is not None:
            return []
        case ast.Call(func=ast.Name(id="C"), args=[_, *_] as operands, keywords=[]):
            return operands
        case ast.Call(func=ast.Name(id=name), args=operands, keywords=[]) if name in FUNCTIONS:
            if len(operands) != FUNCTIONS[name][1]:
                raise InputError(f"In a formula, {name}() takes {FUNCTIONS[name][1]} argument(s).")
            return operands
        case ast.Tuple(elts=operands):
            return operands
        case ast.UnaryOp(operand=operand):
            return [operand]
        case ast.BoolOp(values=operands):
            return operands
        case ast.BinOp(left=left, op=op, right=right) | ast.Compare(left=left, ops=[op], comparators=[right]):
            if type(op) in _ARITHMETIC or type(op) in _TESTS:
                return [left, right]
    raise InputError(
        f"A formula cannot hold {ast.unparse(node)[:80]!r}. It takes arithmetic, comparisons, and the "
        "functions listed in its documentation."
    )


class _Interpreter:
    def __init__(self, frame: pd.DataFrame, name: str) -> None:
        self.frame, self.name = frame, name

    def values(self, node: ast.expr, as_category: bool = False) -> Values:
        if (column := column_of(node)) is not None:
            try:
                cells = self.frame[find_name(column, self.frame.columns)]
            except InputError as error:
                raise InputError(
                    f"The model needs the column {column!r}, which the new data lacks."
                ) from error
            return parse(cells, as_category=as_category)
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "C":
            return reduce(_crossed, (self.values(operand, as_category=True) for operand in node.args))
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            return parse(pd.Series([node.value], name=self.name))
        numbers = self._calculate(node)
        return parse(pd.Series(numbers, name=self.name), as_category=True) if as_category else Values(numbers)

    def _calculate(self, node: Any) -> Floats:
        if isinstance(node, ast.Constant):
            return np.array([node.value], dtype=float)
        found = [self.values(operand) for operand in _operands(node)]
        if isinstance(node, ast.Tuple):
            return np.concatenate([self._numbers(part) for part in found])
        if isinstance(node, ast.Call):
            return self._defined(FUNCTIONS[ast.unparse(node.func)][0], [*map(self._numbers, found)])
        kind = type(node.ops[0] if isinstance(node, ast.Compare) else node.op)
        if kind in _ARITHMETIC:
            return self._defined(_ARITHMETIC[kind], [*map(self._numbers, found)])
        if (
            kind in (ast.Eq, ast.NotEq)
            and found[0].is_category
            and isinstance(node.comparators[0], ast.Constant)
        ):
            wanted = meaning(node.comparators[0].value)
            codes = found[0].codes or found[0].levels
            same = [wanted in map(meaning, pair) for pair in zip(found[0].levels, codes, strict=True)]
            by_level = np.append(np.equal(same, kind is ast.Eq), np.nan)
            return by_level[np.nan_to_num(found[0].numbers, nan=-1).astype(int)]
        numbers = [*map(self._numbers, found)]
        holds = reduce(_TESTS[kind], numbers) if numbers[1:] else _TESTS[kind](*numbers)
        return np.where(reduce(np.logical_or, map(np.isnan, numbers)), np.nan, holds)

    def _numbers(self, values: Values) -> Floats:
        if (values := values.on_scale()).is_category:
            raise InputError(f"The term {self.name!r} needs numbers, and meets {values.levels[0]!r}.")
        return values.numbers

    def _defined(self, function: Callable[..., Floats], arguments: list[Floats]) -> Floats:
        """A value that the arithmetic loses is no gap: dropping such rows would select on them."""
        result = function(*arguments)
        by_row = [np.isnan(part) for part in arguments if len(part) == len(result)]
        lost = ~np.isfinite(result) & ~np.any(by_row, axis=0)
        if lost.any():
            raise InputError(
                f"The term {self.name!r} is infinite or undefined in data row {lost.argmax() + 1}, as is the "
                "log of zero. Use a function that suits every row, such as log1p or asinh."
            )
        return result


def _crossed(first: Values, second: Values) -> Values:
    """A level for each pair that occurs."""
    codes, pairs = pd.factorize(first.numbers * len(second.levels) + second.numbers, sort=True)
    left, right = np.divmod(pairs.astype(np.int64), max(len(second.levels), 1))
    escaped = [level.replace("\\", "\\\\").replace(":", "\\:") for level in second.levels]
    levels = tuple(
        f"{first.levels[a]}:{escaped[b]}" for a, b in zip(left.tolist(), right.tolist(), strict=True)
    )
    return Values(np.where(codes < 0, np.nan, codes), levels, is_category=True)
