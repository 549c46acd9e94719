"""The covariance from leaving out each cluster and fitting again, controls included (CR3).

The usual one is too small when clusters are few, unequal, or unequally informative.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from civlearn.arrays import Floats
from civlearn.design.design import Design, Sample
from civlearn.inference.influential import LOST, by_second_way, cluster_shares, holds_all
from civlearn.inference.least_squares import side_by_side
from civlearn.inference.reduced_form import ReducedForm
from civlearn.inference.scores import Scores

# Past these sizes each cluster is a small part of the controls' fit, and then of the instruments'.
_MOST_REFITS, _MOST_CELLS = 2_000, 10_000_000
_FEW_ROWS = 30  # effective ones, below which HC1 is too small


@dataclass(frozen=True)
class Jackknife:
    form: ReducedForm
    dof: float
    applied: bool = False  # else `form` has the usual covariance
    rests_on_one_cluster: bool = False
    way: int = 0  # of clustering: the one whose clusters were left out


def jackknife(form: ReducedForm, scores: Scores) -> Jackknife:
    """Of two ways of clustering, it leaves out the one in which fewer clusters carry the comparison."""
    design, count = scores.design, scores.count
    usual = Jackknife(form, design.dof(scores.absorbed + count))
    if not design.clusters:
        return _for_few_rows(usual, scores) if count == 1 else usual
    if count > 1 or not (design.absorbed or design.clusters[1:] or scores.is_weighted):
        return _leaving_out(usual, scores, design)
    instrument, controls = scores.comparison()
    shares = cluster_shares(design, instrument)
    for way, own in enumerate(shares):
        if controls is not None and holds_all(design, instrument, controls, way, own):
            return replace(usual, rests_on_one_cluster=True, way=way)
    way = int(np.argmax([own @ own for own in shares]))
    grouped = by_second_way(design) if way else design
    return replace(_leaving_out(usual, scores, grouped, shares[way] if scores.is_weighted else None), way=way)


def _leaving_out(
    usual: Jackknife, scores: Scores, grouped: Design, shares: Floats | None = None
) -> Jackknife:
    """Leaving out cluster g of `grouped` moves the slopes by (X'X - Xg'Xg)^-1 Xg'eg.

    Weighted scores do not show what part of X'X each cluster has, so they come with its `shares`.
    """
    design, count, form, units = scores.design, scores.count, usual.form, grouped.units
    if units * (count + 2) ** 2 > _MOST_CELLS:
        return usual
    width = count + 2 + (design.width(scores.regressors) if scores.regressors else 0)
    refit = units <= _MOST_REFITS and units * width**2 <= _MOST_CELLS
    controls = scores.regressors if refit else None

    def cluster_grams(block: Sample) -> Floats:
        values = scores.columns(block)
        z = values[:, :-2]
        values = side_by_side(*([controls(block)] if controls else []), z, values[:, -2:] - z @ form.slopes.T)
        values = block.rows.weigh(values, power=0.5)
        if not refit:
            return np.stack([block.rows.unit_sums(values * column[:, None]) for column in values.T], axis=1)
        cuts = [*block.rows.starts, block.count]
        return np.array([(own := values[start:stop]).T @ own for start, stop in pairwise(cuts)])

    totals = grouped.cluster_totals(cluster_grams)
    grams, pulls = totals[:, :-2, :-2], totals[:, :-2, -2:]
    whole = grams.sum(axis=0)
    if shares is not None:
        grams = shares[:, None, None] * whole
    # The trace of ridge drops a control that only the missing cluster has.
    ridge = np.diag(1e-9 * np.diag(whole) + 1e-12)
    others = whole - grams + ridge
    inverse = np.linalg.solve(others, np.eye(len(whole))[None, :, -count:]).transpose(0, 2, 1)
    # A leave-out instrument is not quite free of the controls, so `form.bread` would not do here.
    with_all = np.linalg.inv(whole + ridge)
    growth = np.einsum("gii->gi", inverse[:, :, -count:]) / np.diag(with_all)[-count:] - 1
    if (growth > LOST).any():
        return replace(usual, rests_on_one_cluster=True)

    if not (growth > 0).any():  # the instrument is all zeros
        return usual

    def spread(moves: Floats) -> Floats:
        flat = moves.transpose(0, 2, 1).reshape(len(moves), -1)
        return flat.T @ flat

    inflation, dof = _satterthwaite(np.maximum(growth, 0).mean(axis=1))
    # A cluster that alone predicts some treated rows is fitted exactly, so its move has no excess to remove.
    covariance = spread(inverse @ pulls) / (inflation if shares is None else 1.0)
    if controls is None:
        covariance *= design.correction(scores.absorbed + count) / design.correction(1)
    else:
        covariance *= design.correction(1) / design.correction(1, fixed_effects=False)
    if len(design.clusters) == 2:
        # Only what the second way adds is kept, since the difference can be negative by chance.
        one_way = spread(form.bread @ pulls[:, -count:]) * design.correction(scores.absorbed + count)
        sizes, axes = np.linalg.eigh(form.covariance.reshape(one_way.shape) - one_way)
        covariance += (axes * np.maximum(sizes, 0)) @ axes.T
    return Jackknife(
        replace(form, covariance=covariance.reshape(form.covariance.shape)), min(dof, usual.dof), True
    )


def _for_few_rows(usual: Jackknife, scores: Scores) -> Jackknife:
    """A small arm or a few heavy weights leave few rows to show the noise (Bell and McCaffrey, 2002)."""
    instrument, _ = scores.comparison()

    def powers(block: Sample) -> Floats:
        squares = block.rows.weigh(instrument(block)) ** 2
        return np.array([squares.sum(), squares @ squares])

    total, fourth = scores.design.total(powers)
    rows = max(total**2 / max(fourth, 1e-300), 2.0)
    if rows >= min(_FEW_ROWS, usual.dof / 5):  # a small table's rows are counted already
        return usual
    return Jackknife(replace(usual.form, covariance=usual.form.covariance * rows / (rows - 1)), rows - 1)


def _satterthwaite(growth: Floats) -> tuple[float, float]:
    """The jackknife's expected excess, and its degrees of freedom, after Hansen (2022).

    If leaving out cluster g raises the slope's variance by the share r, its move has r times that variance.
    The sum of squared moves then has mean sum(r), and about sum(r^2) + sum(r^2)^2 - sum(r^4) for half its
    variance. Equal clusters give G / (G - 1), and G - 1 degrees of freedom.
    """
    squares, total = np.sum(growth**2), np.sum(growth)
    dependence = squares**2 - np.sum(growth**4)
    return float(total), float(max(total**2 / (squares + dependence), 1))
