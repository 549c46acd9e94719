"""How a comparison is shared among the clusters, and whether one of them holds all of it."""

from functools import partial

import numpy as np

from civlearn.arrays import Floats, Ints
from civlearn.design.design import Design, RowFunction, Sample
from civlearn.design.rows import Rows
from civlearn.inference.least_squares import side_by_side, solve
from civlearn.inference.projection import project

LOST = 100  # the growth in an instrument's variance, without one cluster, at which nothing is left of it
_DOMINANT = 0.25  # a share; the fixed effects hand only part of a cluster's variation to the others
_MOST_STEPS = 6


def cluster_shares(design: Design, instrument: RowFunction) -> list[Floats]:
    """For each way of clustering, each cluster's share of the instrument's sum of squares."""

    def squares(block: Sample) -> Floats:
        return block.rows.weigh(instrument(block) ** 2)

    found = [design.cluster_totals(lambda block: block.rows.unit_sums(squares(block)))]
    if len(design.clusters) == 2:
        sample = design.in_memory("Clustering two ways")
        found.append(np.bincount(_codes(sample, 1), sample.values(squares)))
    return [sums / max(sums.sum(), 1e-300) for sums in found]


def holds_all(
    design: Design, instrument: RowFunction, controls: RowFunction, way: int, shares: Floats
) -> bool:
    """Whether without some cluster the controls and the fixed effects would determine the instrument.

    Year effects spread one treated state's variation over every other state, so its share does not tell.
    """
    present = np.arange(len(shares))
    if way == 0 and isinstance(design, Sample):  # a subset skips some codes
        present = _codes(design, 0)[design.rows.starts]
    return any(
        _left_without(design, instrument, controls, way, code) * LOST < 1
        for code in present[shares > _DOMINANT]
    )


def by_second_way(design: Design) -> Sample:
    """The same rows with the two ways exchanged. It serves for sums of the design's own row functions."""
    sample = design.in_memory("Clustering two ways")
    order = np.argsort(_codes(sample, 1), kind="stable")
    rows = sample.rows.at(order)
    return sample.at(order, Rows(rows.count, rows.weights, rows.second_cluster, rows.cluster))


def _left_without(
    design: Design, instrument: RowFunction, controls: RowFunction, way: int, code: int
) -> float:
    """The share of the instrument's variation that is left, or a little more.

    Leaving rows out is the same as adjusting for every column that is zero outside them. The few such
    columns that matter are those of conjugate gradients: each is the last residual, cut to the cluster.
    """
    left, cuts, share = instrument, list[RowFunction](), 1.0

    def columns(sources: list[RowFunction], block: Sample) -> Floats:
        inside = _codes(block, way) == code
        return side_by_side(*(source(block) * inside for source in sources), instrument(block))

    for _ in range(_MOST_STEPS):
        cuts = [*cuts, left]
        found = project(design, controls, partial(columns, cuts))
        gram, last = found.gram, share
        mix = np.r_[-solve(gram[:-1, :-1], gram[:-1, -1]), 1.0]
        share = float(mix @ gram @ mix / gram[-1, -1]) if gram[-1, -1] > 0 else 1.0
        if share * LOST < 1 or share > 0.9 * last:
            break
        left = _mixed(found.residuals, mix)
    return share


def _mixed(columns: RowFunction, mix: Floats) -> RowFunction:
    return lambda block: columns(block) @ mix


def _codes(block: Sample, way: int) -> Ints:
    return np.asarray((block.rows.cluster, block.rows.second_cluster)[way])
