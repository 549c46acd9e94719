"""Clusters and fixed effects, from the columns that name them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from civlearn.arrays import Flags, Ints
from civlearn.design.columns import level_codes
from civlearn.design.design import MIN_CLUSTERS
from civlearn.design.fixed_effects import FixedEffects, is_nested
from civlearn.design.tally import in_order_met
from civlearn.errors import InputError
from civlearn.io.values import Values

MOST_DUMMIES = 30  # a category with more levels is absorbed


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
    categories: Mapping[str, Values], usable: Flags, clusters: Sequence[Ints]
) -> dict[str, Ints]:
    """Those that are large, or that lie within the clusters, so that a held-out cluster's are never seen."""
    found = {}
    for name, values in categories.items():
        codes = level_codes(values)
        codes[codes < 0] = len(values.levels)  # gaps that were kept make a level
        used = codes[usable]
        levels = np.count_nonzero(np.bincount(used))
        if levels > MOST_DUMMIES or any(is_nested(used, cluster[usable]) for cluster in clusters):
            found[name] = codes
    return found


def renumbered(codes: Ints) -> Ints:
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
