"""Clusters and fixed effects, from the columns that name them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from civlearn.arrays import Ints
from civlearn.design.columns import Index, level_codes
from civlearn.design.design import MIN_CLUSTERS
from civlearn.design.fixed_effects import FixedEffects, is_nested
from civlearn.design.roles import Roles
from civlearn.design.tally import in_order_met
from civlearn.errors import InputError
from civlearn.io.values import Values
from civlearn.options import Options

MOST_DUMMIES = 30  # a category with more levels is absorbed
_MOST_ABSORBED = 8  # categories; the work grows with their square, so the smaller ones stay as dummies


@dataclass(frozen=True, eq=False)
class Factors(FixedEffects):
    """A table's fixed effects. Some may stand for dummies, which a covariance counts even within clusters."""

    dummies: tuple[str, ...] = ()

    def parameters(self, clusters: Sequence[Ints] = ()) -> int:
        return sum(
            FixedEffects((name,), (codes,)).parameters(() if name in self.dummies else clusters)
            for name, codes in zip(self.columns, self.codes, strict=True)
        )


def categories_to_absorb(
    values: Mapping[str, Values],
    groups: Mapping[str, Ints],
    usable: Index,
    roles: Roles,
    options: Options | None,
    notes: list[str],
) -> tuple[dict[str, Ints], list[str]]:
    """The covariates that become fixed effects, with their codes; and those that finer ones determine.

    They are the large categories, and those within the clusters, whose levels no held-out fold has seen.
    """
    if options is None or options.method.second_stage == "deepiv":
        return {}, []
    clusters = [] if options.method.linear_controls else [groups[name][usable] for name in roles.clusters]
    found, sizes, determined = {}, {}, []
    for name in roles.covariates:
        if values[name].is_category and name not in roles.candidates:
            codes = level_codes(values[name])
            codes[codes < 0] = len(values[name].levels)  # gaps that were kept make a level
            sizes[name] = np.count_nonzero(np.bincount(codes[usable]))
            if sizes[name] > MOST_DUMMIES or any(is_nested(codes[usable], cluster) for cluster in clusters):
                found[name] = codes
    for name in sorted(found, key=lambda name: -sizes[name])[_MOST_ABSORBED:]:
        del found[name]
    for name in reversed([*found]):
        others = [groups[other] for other in roles.absorb] + [c for n, c in found.items() if n != name]
        if any(is_nested(codes[usable], found[name][usable]) for codes in others):
            notes.append(f"Left out {name!r}: the fixed effects determine it.")
            determined.append(name)
            del found[name]
        elif not (roles.instruments or roles.candidates or options.assume in ("randomised", "unconfounded")):
            notes.append(f"{name!r} is taken as fixed effects, so it is not searched as an instrument.")
    return found, determined


def as_dummies(absorbed: Iterable[str], options: Options | None) -> tuple[str, ...]:
    """The absorbed covariates that must give what dummies would: lone rows stay, and all levels count."""
    return tuple(absorbed) if options and options.method.second_stage in ("2sls", "liml") else ()


def sorted_clusters(
    ways: Mapping[str, Ints],
) -> tuple[tuple[str, ...], Index, tuple[Ints | None, Ints | None]]:
    """The columns with the fewer clusters first, the order that sorts by it, and both ways' codes."""
    codes = {name: _renumbered(way) for name, way in ways.items()}
    names = tuple(sorted(codes, key=lambda name: codes[name].max()))
    if not names:
        return (), slice(None), (None, None)
    check_clusters(names[0], int(codes[names[0]].max()) + 1)
    order = sorting(codes[names[0]])
    return names, order, (codes[names[0]][order], codes[names[1]][order] if names[1:] else None)


def _renumbered(codes: Ints) -> Ints:
    """As 0, 1, ... in the order that the rows meet them, so that no spelling matters."""
    highest = np.maximum.accumulate(codes)
    if codes[0] == 0 and np.diff(highest).max() <= 1:
        return codes
    met = in_order_met(codes)
    number = np.empty(highest[-1] + 1, dtype=np.intp)
    number[met] = np.arange(len(met))
    return number[codes]


def check_clusters(name: str, count: int) -> None:
    if count < MIN_CLUSTERS:
        raise InputError(f"Too few clusters: {name!r} has {count}, and {MIN_CLUSTERS} are needed.")


def sorting(codes: Ints) -> Ints | slice:
    """A stable order. Sorting each code with its row's number is several times faster than argsort."""
    if (codes[1:] >= codes[:-1]).all():
        return slice(None)
    keys = codes.astype(np.int64) << 32
    keys |= np.arange(len(codes))
    keys.sort()
    keys &= 2**32 - 1
    return keys
