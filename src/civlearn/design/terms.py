"""Which terms the columns make, and in what order."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from civlearn import phrases
from civlearn.arrays import Floats
from civlearn.design.layout import MAX_LEVELS, MAX_WIDTH, Feature, Layout
from civlearn.design.roles import Roles
from civlearn.design.tally import Tally
from civlearn.design.targets import MIN_ARM
from civlearn.errors import InputError
from civlearn.io.values import Values

ORDERING_ROWS = 4_000


def lay_out(
    tallies: Mapping[str, Tally],
    few: Mapping[str, Values],
    targets: Floats,
    roles: Roles,
    header: Sequence[str],
    derived: Mapping[str, str],
    notes: list[str],
) -> tuple[Layout, Layout, Layout]:
    """The covariates, the instruments and the endogenous columns.

    Each are sorted by how they move with `targets` in a `few` rows, so names and order change nothing.
    """
    _check_size(tallies)
    features = {name: describe(tally, name) for name, tally in tallies.items()}
    for name, found in features.items():
        if not found and name in roles.endogenous:
            raise InputError(f"Column {name!r} is constant in the usable rows.")
        if not found:
            notes.append(f"Left out {name!r}: it is constant.")
        elif found[-1].kind == "missing":
            rows = phrases.counted(tallies[name].missing, "row")
            notes.append(f"{name!r} is missing in {rows}, kept and flagged.")
    _refuse_rare_instruments({name: tallies[name] for name in roles.instruments if features[name]})
    levels = {name: tally.commonest_first for name, tally in tallies.items() if tally.levels is not None}
    unfitted = {name: tuple(sorted({*few[name].levels} - {*own})) for name, own in levels.items()}
    unfitted = {name: own for name, own in unfitted.items() if 0 < len(own) <= MAX_LEVELS}
    array_width = len(header) if all(map(str.isdigit, header)) else 0
    whole = Layout((), levels, roles.covariates, array_width, dict(derived), unfitted)
    centred = targets - targets.mean(axis=0)

    def relevance(name: str) -> float:
        first = replace(whole, features=(features[name][0],)).fill(few, len(targets))
        return float(np.abs(first.T @ centred).sum())

    def part(names: tuple[str, ...], by_content: bool = True) -> Layout:
        order = [name for name in names if features.get(name)]
        order = sorted(order, key=relevance, reverse=True) if by_content else order
        return replace(whole, features=tuple(feature for name in order for feature in features[name]))

    return part(roles.covariates), part(roles.instruments), part(roles.endogenous, by_content=False)


def describe(tally: Tally, column: str) -> list[Feature]:
    """The features of one column; none if it is constant."""

    def flag(kind: str, share: float, level: int = -1) -> Feature:
        return Feature(column, kind, share, float(np.sqrt(share * (1 - share))), level)

    features = []
    if tally.levels is not None:
        shares = [tally.levels[level] / tally.count for level in tally.commonest_first]
        features = [flag("level", share, level) for level, share in enumerate(shares) if level]
    elif tally.low < tally.high:
        scale = float(np.sqrt(tally.squares / tally.count))
        if not 0 < scale < np.inf:
            raise InputError(
                f"The values of column {column!r} are too large or too small to square. Rescale it."
            )
        kind, step = ("two_valued", tally.high - tally.low) if tally.two_valued else ("number", 1.0)
        features = [Feature(column, kind, tally.mean, scale, step=step)]
    if tally.missing and tally.count:
        features.append(flag("missing", tally.missing / (tally.missing + tally.count)))
    return features


def _check_size(tallies: Mapping[str, Tally]) -> None:
    width = rows = 0
    for name, tally in tallies.items():
        if tally.levels is not None and len(tally.levels) > MAX_LEVELS:
            raise InputError(
                f"Column {name!r} has {len(tally.levels):,} categories, and the limit is {MAX_LEVELS:,}. "
                "Only fixed effects (--absorb) may have more."
            )
        width += tally.low < tally.high if tally.levels is None else len(tally.levels) - 1
        rows = tally.count + tally.missing
    if width > MAX_WIDTH:
        raise InputError(
            f"The columns and their categories make {width:,} terms, and the limit is {MAX_WIDTH:,}."
        )
    if width and rows < width + 10:
        raise InputError(f"Too few rows: {rows} can be used, and {width} terms need at least {width + 10}.")


def _refuse_rare_instruments(tallies: Mapping[str, Tally]) -> None:
    """A few rows fit themselves exactly, so a robust error sees no noise in them."""

    def set_apart(tally: Tally) -> int:
        if tally.levels is not None:
            return tally.count - max(tally.levels.values())
        share = (tally.mean - tally.low) / (tally.high - tally.low)
        return round(tally.count * min(share, 1 - share)) if tally.two_valued else tally.count

    if tallies and (rows := sum(map(set_apart, tallies.values()))) < MIN_ARM:
        raise InputError(
            f"The instrument {', '.join(map(repr, tallies))} sets only {phrases.counted(rows, 'row')} apart, "
            f"and {MIN_ARM} are needed."
        )
