"""One factor of a term, such as `log(x)` or `poly(x, 3)`, as stored expressions."""

import ast
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from civlearn.arrays import Floats
from civlearn.design.formula.expressions import FUNCTIONS, checked, column_of, evaluate, read
from civlearn.errors import InputError, unknown_name
from civlearn.io.frames import find_name

QUOTED = r"""`[^`]*`|"[^"]*"|'[^']*'"""
_ALIASES = {
    "asinh": "arcsinh",
    "ceiling": "ceil",
    "pmin": "minimum",
    "pmax": "maximum",
    "ifelse": "where",
    "factor": "C",
    "as_factor": "C",
    "standardize": "scale",
}
# As words, `&` and `|` bind more loosely than a comparison, as they do in R.
_FROM_R = {
    "^": "**",
    "&": " and ",
    "&&": " and ",
    "|": " or ",
    "||": " or ",
    "!": " not ",
    "%%": "%",
    "as.": "as_",
}
_SPECIAL = ("I", "C", "Q", "i", "poly", "bs", "scale", "center")
_MOST_COLUMNS = 30  # of a polynomial or a spline


@dataclass(frozen=True)
class Factor:
    columns: dict[str, str]  # name: expression
    is_category: bool = False
    reference: str | None = None  # the level that an interaction leaves out


def read_factor(text: str, frame: pd.DataFrame) -> list[Factor]:
    """More than one for `i(a, b)`, which is their product. Means and knots are learned from `frame`."""
    name, reader = text.replace("`", ""), _Reader(frame, text.replace("`", ""))
    tree = read(re.sub(rf"{QUOTED}|\^|&&?|\|\|?|!(?!=)|%%|\bas\.", _as_python, text))
    function = _function(tree)
    if function not in ("C", "i", "poly", "bs"):
        return [reader.single(tree, name)]
    assert isinstance(tree, ast.Call)
    if not tree.args:
        raise InputError(f"The term {name!r} needs a column.")
    if function in ("poly", "bs"):
        expressions = (reader.polynomial if function == "poly" else reader.spline)(tree)
        return [Factor({f"{name}[{j + 1}]": expression for j, expression in enumerate(expressions)})]
    parts = tree.args[: 1 + (function == "i")]
    reference = _settings(tree, len(parts), name, ref=None)["ref"]
    first, *rest = (reader.single(part, _plain(part)) for part in parts)
    columns = first.columns if function == "i" else {name: next(iter(first.columns.values()))}
    return [Factor(columns, True, None if reference is None else str(reference)), *rest]


class _Reader(ast.NodeTransformer):
    """Rewrites what the analyst wrote in the stored language."""

    def __init__(self, frame: pd.DataFrame, name: str) -> None:
        self.frame, self.name = frame, name

    def single(self, tree: ast.expr, name: str) -> Factor:
        expression = self.expression(tree)
        return Factor({name: expression}, evaluate(expression, self.frame, name).is_category)

    def expression(self, tree: ast.expr) -> str:
        try:
            checked(expression := ast.unparse(self.visit(tree)))
        except RecursionError as error:
            raise InputError("A term of the formula is nested too deeply.") from error
        return expression

    def visit_Name(self, node: ast.expr) -> ast.expr:
        name = ast.unparse(node)
        if name in ("TRUE", "FALSE") and name not in self.frame:
            return ast.Constant(int(name == "TRUE"))
        return self._column(name)

    visit_Attribute = visit_Name  # as R writes names: log.wage

    def visit_Call(self, node: ast.Call) -> ast.expr:
        if (column := column_of(node)) is not None:
            return self._column(column)
        function = _function(node) or ""
        if function in ("I", "scale", "center") and len(node.args) == 1 and not node.keywords:
            if function == "I":
                return self.visit(node.args[0])
            inner, x = self._numbers(node.args[0])
            scale = float(x.std(ddof=1)) if function == "scale" else 1.0
            return read(f"(({inner}) - {float(x.mean())!r}) / {scale!r}")
        if function in _SPECIAL and function != "C":
            raise InputError(f"In the term {self.name!r}, {function}() cannot be used in that way.")
        if function not in (*FUNCTIONS, "C"):
            raise unknown_name("formula function", function, [*FUNCTIONS, *_ALIASES, *_SPECIAL])
        return ast.Call(ast.Name(function), [self.visit(part) for part in node.args], node.keywords)

    def polynomial(self, call: ast.Call) -> list[str]:
        from formulaic.transforms import poly

        settings, (inner, x) = _settings(call, 1, self.name, degree=1, raw=False), self._numbers(call.args[0])
        degree = self._count(settings["degree"], x)
        if settings["raw"]:
            return [f"({inner}) ** {power + 1}" for power in range(degree)]
        state: dict[str, Any] = {}
        poly(x, degree, _state=state)
        centres, norms = ([float(state[key][k]) for k in sorted(state[key])] for key in ("alpha", "norms2"))
        return [f"orthogonal({inner}, {(*centres[:k],)}, {(*norms[: k + 1],)})" for k in range(1, degree + 1)]

    def spline(self, call: ast.Call) -> list[str]:
        settings, (inner, x) = _settings(call, 1, self.name, df=None, degree=3), self._numbers(call.args[0])
        degree = self._count(settings["degree"], x)
        count = self._count(settings["df"] or degree, x, least=degree)
        inside = np.quantile(x, np.linspace(0, 1, count - degree + 2))
        knots = tuple(np.pad(inside, degree, mode="edge").tolist())
        return [f"spline({inner}, {knots}, {tuple(row)})" for row in np.eye(count + 1)[1:].tolist()]

    def _column(self, name: str) -> ast.expr:
        return read(f"Q({find_name(name, self.frame.columns)!r})")

    def _numbers(self, tree: ast.expr) -> tuple[str, Floats]:
        """An expression, and its values where they are present."""
        inner = self.expression(tree)
        numbers = evaluate(f"+({inner})", self.frame, self.name).numbers
        numbers = numbers[~np.isnan(numbers)]
        if not len(numbers) or not np.ptp(numbers):
            raise InputError(f"The term {self.name!r} needs a column that varies.")
        return inner, numbers

    def _count(self, value: Any, x: Floats, least: int = 1) -> int:
        most = min(_MOST_COLUMNS, len(np.unique(x)) - 1)
        if not isinstance(value, int) or not least <= value <= most:
            raise InputError(
                f"The term {self.name!r} needs a whole number from {least} to {most}, not {value!r}."
            )
        return value


def _as_python(match: re.Match[str]) -> str:
    text = match.group()
    return f"Q({text[1:-1]!r})" if text[0] == "`" else _FROM_R.get(text, text)


def _function(tree: ast.expr) -> str | None:
    if not isinstance(tree, ast.Call):
        return None
    name = ast.unparse(tree.func).removeprefix("np.").removeprefix("numpy.")
    return _ALIASES.get(name, name)


def _plain(tree: ast.expr) -> str:
    return column_of(tree) or ast.unparse(tree)


def _settings(call: ast.Call, skipped: int, name: str, **defaults: Any) -> dict[str, Any]:
    """The constants that follow a call's first arguments, by position or by name."""
    given = dict(zip(defaults, call.args[skipped:], strict=False)) | {
        str(k.arg): k.value for k in call.keywords
    }
    if len(call.args) > skipped + len(defaults) or given.keys() - defaults.keys():
        raise InputError(f"The term {name!r} takes no settings but {' and '.join(defaults)}.")
    truths = {"TRUE": True, "T": True, "FALSE": False, "F": False}
    for key, node in given.items():
        try:
            defaults[key] = truths[node.id] if isinstance(node, ast.Name) else ast.literal_eval(node)
        except (KeyError, ValueError, TypeError) as error:
            raise InputError(f"In the term {name!r}, {key} must be a number or quoted text.") from error
    return defaults
