"""A formula's parts, and each part's terms."""

import math
import re
from dataclasses import dataclass

from civlearn.design.formula.factors import QUOTED
from civlearn.errors import InputError

Term = tuple[str, ...]  # the text of each factor

_SHAPE = "outcome ~ covariates | fixed effects | treatment ~ instruments"
_NAME = r"`[^`]*`|[^\W\d][\w.]*|\.\w[\w.]*"
_TOKEN = re.compile(rf"\s*(?:({_NAME})(\s*\()?|(\*\*|\d+|\S))")
_POWER = re.compile(r"\s*(?:\^|\*\*)\s*(-?\d*\.?\d+)")
_MOST_TERMS = 5_000


@dataclass(frozen=True)
class Parts:
    outcome: Term
    covariates: list[Term]
    effects: list[Term]
    endogenous: list[Term]
    instruments: list[Term]


def read_parts(formula: str) -> Parts:
    if not isinstance(formula, str):
        raise InputError(f"The formula must be text, such as 'y ~ x | w ~ z', not {formula!r}.")
    first, *rest = (_split(part, "~") for part in _split(formula, "|"))
    instrumented = rest.pop() if rest and len(rest[-1]) == 2 else None
    if len(first) != 2 or [len(part) for part in rest] not in ([], [1]):
        raise InputError(
            f"The formula {formula!r} does not have the shape '{_SHAPE}'. Only its first part is needed."
        )
    outcome = _terms(first[0])
    if len(outcome) != 1 or len(outcome[0]) != 1:
        raise InputError(f"A formula takes one outcome, not {first[0].strip()!r}. Put arithmetic in I().")
    effects = _terms(rest[0][0], crossing=True, constant=False) if rest else []
    endogenous, instruments = (_terms(side) for side in instrumented) if instrumented else ([], [])
    if instrumented and not (endogenous and instruments):
        raise InputError("A formula's last part needs a treatment and an instrument: 'w ~ z'.")
    return Parts(outcome[0], _terms(first[1], constant=not effects), effects, endogenous, instruments)


def _marks(text: str, start: int = 0) -> list[tuple[int, str, int]]:
    """The place, character and depth of each bracket, bar and tilde that lies outside quotes."""
    found, depth = [], 0
    for match in re.compile(rf"{QUOTED}|[()|~]").finditer(text, start):
        if len(mark := match.group()) == 1:
            depth += (mark == "(") - (mark == ")")
            found.append((match.start(), mark, depth))
    return found


def _split(text: str, separator: str) -> list[str]:
    marks = _marks(text)
    if marks and (marks[-1][2] or min(depth for *_, depth in marks) < 0):
        raise InputError(f"The brackets in the formula {text!r} do not match.")
    cuts = [place for place, mark, depth in marks if mark == separator and not depth]
    return [text[start + 1 : end] for start, end in zip([-1, *cuts], [*cuts, len(text)], strict=True)]


def _terms(text: str, *, crossing: bool = False, constant: bool = True) -> list[Term]:
    """With `crossing`, a^b combines two factors. With `constant`, the intercept may not be removed."""
    from formulaic import Formula
    from formulaic.errors import FormulaicError

    if not text.strip():
        raise InputError(
            f"A part of the formula is empty. Its shape is '{_SHAPE}'; write 1 for no covariates."
        )
    skeleton, factors = _skeleton(text, crossing)
    if _most_terms(skeleton) > _MOST_TERMS:
        raise InputError(f"The formula's part {text.strip()[:80]!r} crosses too many terms.")
    try:
        terms = [[factor.expr for factor in term.factors] for term in Formula(skeleton, _ordering="none")]
    except FormulaicError as error:
        raise InputError(f"The formula's part {text.strip()!r} cannot be read.") from error
    if constant and ["1"] not in terms:
        raise InputError("Every model has an intercept: the formula cannot remove it with 0 or -1.")
    if any(name not in factors for term in terms if term != ["1"] for name in term):
        raise InputError(f"The formula's part {text.strip()!r} holds a bare number. Put arithmetic in I().")
    return [tuple(factors[name] for name in term) for term in terms if term != ["1"]]


def _skeleton(text: str, crossing: bool) -> tuple[str, dict[str, str]]:
    """The part with a plain name for each factor, so that formulaic never sees an expression."""
    names: dict[str, str] = {}
    words, place = [], 0
    while match := _TOKEN.match(text, place):
        name, call, other = match.groups()
        place = match.end()
        if other:
            if not (other.isdigit() or other in ("+", "-", "*", ":", "/", "(", ")", "^", "**")):
                hint = {"[": " Varying slopes are written as terms: C(firm):year.", ".": " Name each term."}
                raise InputError(
                    f"A formula cannot hold {other!r}, as {text.strip()!r} does.{hint.get(other, '')}"
                )
            words.append(":" if crossing and other == "^" else other)
            continue
        if call:
            place = 1 + next(end for end, _, depth in _marks(text, place - 1) if not depth)
        factor = text[match.start(1) : place] if call else f"`{name.strip('`')}`"
        if power := _POWER.match(text, place):  # in fixest, x^2 is the square
            factor, place = f"{factor}^{power.group(1)}", power.end()
        words.append(names.setdefault(factor, f"f{len(names)}"))
    return " ".join(words), {name: factor for factor, name in names.items()}


def _most_terms(skeleton: str) -> float:
    """A bound on what `*` and `^` can make, so that a slip is refused before it is expanded."""
    while "(" in skeleton:
        skeleton, changed = re.subn(
            r"\(([^()]*)\)", lambda m: f"n{min(_most_terms(m[1]), 1e6):.0f}", skeleton
        )
        if not changed:
            break
    total = 0.0
    for product in re.split(r"[-+]", skeleton):
        sizes = re.findall(r"([nf])(\d+)(?: (?:\^|\*\*) (\d+))?", product)
        logs = [
            math.log(int(size) + 1 if kind == "n" else 2) * int(power or 1) for kind, size, power in sizes
        ]
        total += math.exp(min(sum(logs), 50)) - 1
    return total
