"""From a formula to the columns that it derives, and their roles."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from civlearn.design.formula.expressions import checked, column_of, evaluate, inputs
from civlearn.design.formula.factors import Factor, read_factor
from civlearn.design.formula.syntax import Term, read_parts
from civlearn.design.layout import MAX_WIDTH
from civlearn.errors import InputError
from civlearn.io.frames import Names, find_names
from civlearn.io.values import meaning
from civlearn.io.words import control_among


@dataclass(frozen=True)
class Model:
    """The arguments that a formula stands for."""

    outcome: str
    treatments: tuple[str, ...]
    covariates: tuple[str, ...]
    instruments: tuple[str, ...]
    absorb: tuple[str, ...]
    categorical: tuple[str, ...]
    derived: dict[str, str]  # name: expression, for each column that the table lacks


def read_model(
    formula: str, frame: pd.DataFrame, treatment: Names | None = None, coded: Sequence[str] = ()
) -> Model:
    """With no instruments, the first term is the treatment, unless `treatment` names another."""
    parts = read_parts(formula)
    if parts.endogenous and treatment is not None:
        raise InputError("The formula's last part names the treatment, so leave `treatment` out.")
    if not (parts.endogenous or parts.covariates):
        raise InputError("The formula has no treatment: write 'y ~ w + x', or 'y ~ x | w ~ z'.")
    others = [parts.outcome, *parts.covariates, *parts.endogenous, *parts.instruments]
    columns = _Columns(frame, others, coded)
    outcome = columns.of([parts.outcome])
    if len(outcome) != 1:
        raise InputError(f"A formula takes one outcome, and {parts.outcome[0]!r} makes {len(outcome)}.")
    covariates = columns.of(parts.covariates)
    if parts.endogenous:
        treatments = columns.of(parts.endogenous, arms=True)
    else:
        chosen = columns.of(parts.covariates[:1]) if treatment is None else treatment
        treatments = find_names(chosen, covariates)
        covariates = tuple(name for name in covariates if name not in treatments)
    instruments = columns.of(parts.instruments)
    absorb = tuple(columns.effect(term) for term in parts.effects)
    for target in (*outcome, *treatments):
        for name in (*covariates, *instruments):
            if name != target and {*columns.inputs(target)} <= {*columns.inputs(name)}:
                raise InputError(
                    f"The term {name!r} is worked out from {target!r}, so it cannot be held fixed. A term "
                    "that holds the treatment is instrumented with it: 'y ~ x | w + w:x ~ z + z:x'."
                )
    return Model(
        outcome[0], treatments, covariates, instruments, absorb, (*columns.categorical,), columns.derived
    )


class _Columns:
    """Gives each term its columns, and keeps the expressions of those that are new."""

    def __init__(self, frame: pd.DataFrame, terms: Sequence[Term], coded: Sequence[str]) -> None:
        self.frame = frame
        self.derived: dict[str, str] = {}
        self.categorical: dict[str, None] = {}
        self._factors = {
            text: read_factor(f"C({text})" if text.strip("`") in coded else text, frame)
            for text in dict.fromkeys(t for term in terms for t in term)
        }
        alone = [self._factors[term[0]] for term in terms if len(term) == 1]
        numbers = [found[0] for found in alone if len(found) == 1 and not found[0].is_category]
        self._quantities = {expression for factor in numbers for expression in factor.columns.values()}

    def of(self, terms: Sequence[Term], arms: bool = False) -> tuple[str, ...]:
        """With `arms`, a category of three levels or more gives a yes/no column for each but the control."""
        names: list[str] = []
        for term in terms:
            factors = [factor for text in term for factor in self._factors[text]]
            categories = [factor for factor in factors if factor.is_category]
            if factors == categories and not (arms and len(self._levels(categories)) > 2):
                names.append(self._category(categories))
                continue
            choices = [list(factor.columns.items()) for factor in factors if not factor.is_category]
            if categories:
                # One level is left out where the term's numbers, or the intercept, stand by themselves too.
                main = " * ".join(f"({choice[0][1]})" for choice in choices)
                spanned = not choices or main[1:-1] in self._quantities or main in self.derived.values()
                choices.insert(
                    0 if factors[0].is_category else len(choices),
                    self._dummies(categories, spanned, arms and not choices),
                )
            if len(self.derived) + np.prod([len(choice) for choice in choices]) > MAX_WIDTH:
                raise InputError(f"The formula makes over {MAX_WIDTH:,} terms, which is the limit.")
            for chosen in product(*choices):
                labels, expressions = zip(*chosen, strict=True)
                expression = " * ".join(f"({one})" for one in expressions) if chosen[1:] else expressions[0]
                names.append(self._add(":".join(labels), expression))
        return tuple(dict.fromkeys(names))

    def effect(self, term: Term) -> str:
        return self._category([factor for text in term for factor in read_factor(text, self.frame)], "^")

    def inputs(self, name: str) -> tuple[str, ...]:
        return inputs(self.derived[name]) if name in self.derived else (name,)

    def _category(self, factors: Sequence[Factor], joint: str = ":") -> str:
        label, expression = _crossed(factors, joint)
        inner = expression[2:-1]
        if len(factors) == 1 and inner in self._quantities:
            label = label if label.startswith("C(") else f"C({label})"
        elif len(factors) == 1 and column_of(checked(inner)):
            expression = inner  # the column itself, so that `effect_by` knows its name
        name = self._add(label, expression)
        self.categorical[name] = None
        return name

    def _levels(self, factors: Sequence[Factor]) -> tuple[str, ...]:
        label, expression = _crossed(factors)
        return evaluate(expression, self.frame, label).levels

    def _dummies(self, factors: Sequence[Factor], spanned: bool, arms: bool) -> list[tuple[str, str]]:
        (label, expression), levels = _crossed(factors), list(self._levels(factors))
        if (reference := factors[0].reference) is not None and len(factors) == 1:
            if meaning(reference) not in map(meaning, levels):
                raise InputError(f"The reference {reference!r} is not a level of {label!r}.")
            levels = [level for level in levels if meaning(level) != meaning(reference)]
        elif arms:
            levels.remove(control_among(levels))
        elif spanned:
            levels = levels[1:]
        label = column_of(checked(expression[2:-1])) or label
        return [(f"{label}[{level}]", f"{expression} == {level!r}") for level in levels]

    def _add(self, name: str, expression: str) -> str:
        if (column := column_of(checked(expression))) is not None:
            return column
        if not inputs(expression):
            raise InputError(f"The term {name!r} holds no column.")
        if self.derived.setdefault(name, expression) != expression:
            raise InputError(f"Two terms of the formula are both named {name!r}.")
        return name


def _crossed(factors: Sequence[Factor], joint: str = ":") -> tuple[str, str]:
    """The name and the expression of the category of all their combinations."""
    labels, expressions = zip(*(item for factor in factors for item in factor.columns.items()), strict=True)
    return joint.join(labels), f"C({', '.join(expressions)})"
