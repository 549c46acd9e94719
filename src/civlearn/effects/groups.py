"""The effect within groups of rows, with no model of how it varies."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from civlearn.arrays import Flags, Floats, Ints
from civlearn.design.design import MIN_CLUSTERS, Sample
from civlearn.effects.grouping import Grouping
from civlearn.inference.confidence import EVERYTHING, critical_value, single_instrument_interval
from civlearn.inference.least_squares import side_by_side
from civlearn.inference.second_stage import SecondStage

LEAST_ROWS = 20
_MOST_CELLS = 1_000_000  # groups times clusters; past it clusters are merged, which keeps them independent
_LEAST_SPREAD = 2.0  # the sum of squares of a yes/no treatment with about three rows in its smaller arm


@dataclass(frozen=True)
class Groups:
    labels: tuple[Any, ...]
    rows: Ints
    effects: Floats  # (groups, 3): the effect and the ends of its interval


def group_effects(stage: SecondStage, groupings: Sequence[Grouping], level: float) -> list[Groups]:
    """In each group sum(z y) / sum(z w), with its Anderson-Rubin interval. It takes two passes in all."""
    if not groupings:
        return []
    tally = _Tally(stage, groupings)
    counts, means, comparable = tally.means()
    if stage.scores.doubly_robust:
        means = np.zeros_like(means)  # these scores are contrasts already
    sums, by_way = tally.products(means)

    effects = np.tile([np.nan, *EVERYTHING], (len(counts), 1))
    for group in np.flatnonzero(comparable & (counts >= LEAST_ROWS) & (sums[:, 1] != 0)):
        totals, squares = sums[group, :2], sums[group, 2:].reshape(2, 2)
        effects[group, 0] = totals[0] / totals[1]
        covariance, units = _covariance(totals, squares, counts[group], [cells[group] for cells in by_way])
        if units >= MIN_CLUSTERS:
            effects[group, 1:] = single_instrument_interval(
                totals, covariance, critical_value(units - 1, level)
            )
    found = []
    for grouping, (start, stop) in zip(groupings, pairwise(tally.starts), strict=True):
        present = start + np.flatnonzero(counts[start:stop])
        labels = tuple(grouping.labels[group - start] for group in present)
        found.append(Groups(labels, counts[present], effects[present]))
    return found


def assigned(block: Sample) -> Floats:
    """The treatment, and a mix of any named instruments: a group has a comparison only if both vary."""
    # Irrational multiples keep one instrument's changes from cancelling another's.
    named = block.z[:] @ np.sqrt(2 + np.arange(block.z.shape[1])) if block.z.shape[1] else block.w
    return side_by_side(block.w, named)


def _covariance(totals: Floats, squares: Floats, rows: int, by_way: list[Floats]) -> tuple[Floats, int]:
    """Of a group's two sums, and the independent draws behind it.

    A group that is a single cluster is described as it is, own shock included, so its rows are the draws.
    """
    by_row = (squares - np.outer(totals, totals) / rows) * rows / (rows - 2)
    ways = [cells for cells in (cells[cells.any(axis=1)] for cells in by_way) if len(cells) > 1]
    if not ways:
        return by_row, rows
    covariance, *second = (np.cov(cells.T) * len(cells) for cells in ways)
    if second:
        sizes, axes = np.linalg.eigh(second[0] - by_row)
        covariance = covariance + (axes * np.maximum(sizes, 0)) @ axes.T
    return covariance, min(map(len, ways))


class _Tally:
    """Sums within the groups of several groupings, which are numbered one after another."""

    def __init__(self, stage: SecondStage, groupings: Sequence[Grouping]) -> None:
        self.stage, self.groupings = stage, groupings
        self.starts = np.cumsum([0, *(len(grouping.labels) for grouping in groupings)])

    def means(self) -> tuple[Ints, Floats, Flags]:
        """Each group's rows, its mean scores, and whether its treatment and named instruments vary."""
        design = self.stage.design

        def sums(block: Sample) -> Floats:
            raw, ones = assigned(block), np.ones(block.count)
            values = side_by_side(
                ones, raw, raw**2, block.rows.weigh(side_by_side(ones, self._scores(block)))
            )
            return np.vstack([_sums(codes, values, size) for codes, size, _ in self._codes(block)])

        counts, raw, squares, weights, scores = np.hsplit(design.total(sums), [1, 3, 5, 6])
        spread = squares - raw**2 / np.maximum(counts, 1)
        varies = (spread > 1e-9 * counts).all(axis=1)
        if design.treatment.binary:
            varies &= spread[:, 0] >= _LEAST_SPREAD
        return counts[:, 0].astype(int), scores / np.maximum(weights, 1e-300), varies

    def products(self, means: Floats) -> tuple[Floats, list[Floats]]:
        """Each group's sums of (z y, z w) and of their products; and the first two within each cluster."""
        design, groups = self.stage.design, int(self.starts[-1])
        ways, cells = len(design.clusters), min(design.units, max(_MOST_CELLS // groups, 100))

        def sums(block: Sample) -> Floats:
            scores, parts = self._scores(block), []
            clusters = [c % cells for c in (block.rows.cluster, block.rows.second_cluster) if c is not None]
            for codes, size, start in self._codes(block):
                centred = scores - means[start : start + size][codes]
                a, b = block.rows.weigh(centred[:, 1:] * centred[:, :1]).T
                values = side_by_side(a, b, a * a, a * b, a * b, b * b)
                by_cluster = (_sums(codes * cells + c, values[:, :2], size * cells) for c in clusters)
                parts.append(
                    np.hstack([_sums(codes, values, size), *(s.reshape(size, -1) for s in by_cluster)])
                )
            return np.vstack(parts)

        totals = design.total(sums)
        return totals[:, :6], list(totals[:, 6:].reshape(groups, ways, cells, 2).swapaxes(0, 1))

    def _scores(self, block: Sample) -> Floats:
        return side_by_side(self.stage.instrument(block), self.stage.scores.outcomes(block))

    def _codes(self, block: Sample) -> Iterator[tuple[Ints, int, int]]:
        for grouping, start in zip(self.groupings, self.starts, strict=False):
            yield grouping.codes(block), len(grouping.labels), start


def _sums(codes: Ints, values: Floats, size: int) -> Floats:
    """A negative code is skipped."""
    places = np.maximum(codes + 1, 0)
    return np.array([np.bincount(places, column, size + 1)[1:] for column in values.T]).T
