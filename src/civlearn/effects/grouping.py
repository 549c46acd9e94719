"""Ways to divide the rows: by a covariate, by any values of the analyst's, or by two of these."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any

import numpy as np

from civlearn.arrays import Floats, Ints
from civlearn.design.design import Sample
from civlearn.errors import InputError
from civlearn.io.values import Values

MOST_GROUPS = 10_000
_MOST_VALUES = 8  # a number with more distinct values is cut at its quartiles


@dataclass(frozen=True)
class Grouping:
    labels: tuple[Any, ...]  # text, or pairs of texts
    codes: Callable[[Sample], Ints]  # each row's position in `labels`, or -1 for a row in no group

    def crossed(self, other: Grouping) -> Grouping:
        _check_count(len(self.labels) * len(other.labels))
        return Grouping(
            tuple(product(self.labels, other.labels)),
            lambda block: self.codes(block) * len(other.labels) + other.codes(block),
        )


def by_covariate(head: Sample, column: str) -> Grouping:
    """Levels, or quartiles as they are in the rows of `head`."""
    layout = head.covariates
    own = [(j, feature) for j, feature in enumerate(layout.features) if feature.column == column]
    flags = [(j, feature) for j, feature in own if feature.kind in ("level", "missing")]
    place, first = own[0]
    if first.kind in ("number", "two_valued"):
        known = head.x[:, place][head.x[:, flags[0][0]] < 0] if flags else head.x[:, place]
        cuts, labels = _cuts(known * first.scale + first.center, first.scale)
    else:
        # Rows with no dummy set are the reference level, and any level that other columns determine.
        coded = {feature.level for _, feature in own}
        levels = enumerate(layout.levels.get(column, ("present",)))
        cuts, labels = np.empty(0), [" or ".join(level for code, level in levels if code not in coded)]
    labels += ["missing" if f.kind == "missing" else layout.levels[column][f.level] for _, f in flags]

    def codes(block: Sample) -> Ints:
        group = np.searchsorted(cuts, block.x[:, place] * first.scale + first.center)
        for code, (j, _) in enumerate(flags, start=len(cuts) + 1):
            group[block.x[:, j] > 0] = code
        return group

    return Grouping(tuple(labels), codes)


def by_values(sample: Sample, values: Values) -> Grouping:
    """`values` has an entry for each row of `sample`."""
    missing = np.isnan(values.numbers)
    if values.levels or missing.all():
        group, labels = np.nan_to_num(values.numbers).astype(int), list(values.levels)
    else:
        known = values.numbers[~missing]
        cuts, labels = _cuts(known, float(known.std()) or 1.0)
        group = np.searchsorted(cuts, values.numbers)
    _check_count(len(labels))
    lookup = sample.lookup(np.where(missing, len(labels), group))
    return Grouping((*labels, "missing"), lambda block: np.asarray(lookup(block), dtype=int))


def _check_count(groups: int) -> None:
    if groups > MOST_GROUPS:
        raise InputError(f"That makes {groups:,} groups, and the limit is {MOST_GROUPS:,}. Merge some.")


def _cuts(numbers: Floats, scale: float) -> tuple[Floats, list[str]]:
    """The upper ends of all groups but the last, and every group's label."""
    distinct = np.unique(numbers)
    if len(distinct) <= _MOST_VALUES:
        return (distinct[1:] + distinct[:-1]) / 2, [_number(value, scale) for value in distinct]
    cuts = np.unique(np.quantile(numbers, [0.25, 0.5, 0.75], method="lower"))
    edges = [_number(cut, scale) for cut in cuts]
    return cuts, [f"up to {edges[0]}", *(f"over {a} to {b}" for a, b in pairwise(edges)), f"over {edges[-1]}"]


def _number(value: float, scale: float) -> str:
    """Short, and free of the rounding error that standardising leaves."""
    return f"{round(float(value), 3 - int(np.floor(np.log10(scale)))) + 0.0:.12g}"
