"""The covariance from leaving out each cluster and fitting again, controls included (CR3).

The usual one is too small when clusters are few, unequal, or unequally informative.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from civlearn.arrays import Floats
from civlearn.design.design import Sample
from civlearn.inference.least_squares import side_by_side
from civlearn.inference.reduced_form import ReducedForm
from civlearn.inference.scores import Scores

# Past these sizes each cluster is a small part of the controls' fit, and then of the instruments'.
_MOST_REFITS, _MOST_CELLS = 2_000, 10_000_000
_LOST = 1e4  # the growth in an instrument's variance, without one cluster, at which nothing is left of it


@dataclass(frozen=True)
class Jackknife:
    form: ReducedForm
    dof: float
    applied: bool = False  # else `form` has the usual covariance
    rests_on_one_cluster: bool = False


def jackknife(form: ReducedForm, scores: Scores) -> Jackknife:
    """Leaving out cluster g moves the slopes by (X'X - Xg'Xg)^-1 Xg'eg."""
    design, count = scores.design, scores.count
    usual = Jackknife(form, design.dof(scores.absorbed + count))
    if not design.clusters or design.units * (count + 2) ** 2 > _MOST_CELLS:
        return usual
    refit = design.units <= _MOST_REFITS and design.units * (scores.absorbed + count + 2) ** 2 <= _MOST_CELLS
    controls = scores.regressors if refit else None

    def cluster_grams(block: Sample) -> Floats:
        values = scores.columns(block)
        z = values[:, :-2]
        values = side_by_side(*([controls(block)] if controls else []), z, values[:, -2:] - z @ form.slopes.T)
        values = block.rows.weigh(values, power=0.5)
        if not refit:
            return np.stack([block.rows.unit_sums(values * column[:, None]) for column in values.T], axis=1)
        cuts = [*np.flatnonzero(np.diff(block.rows.cluster, prepend=-1)), block.count]
        return np.array([(own := values[start:stop]).T @ own for start, stop in pairwise(cuts)])

    totals = design.cluster_totals(cluster_grams)
    grams, pulls = totals[:, :-2, :-2], totals[:, :-2, -2:]
    whole = grams.sum(axis=0)
    # The trace of ridge drops a control that only the missing cluster has.
    others = whole - grams + np.diag(1e-9 * np.diag(whole) + 1e-12)
    inverse = np.linalg.solve(others, np.eye(len(whole))[None, :, -count:]).transpose(0, 2, 1)
    if (np.einsum("gii->gi", inverse[:, :, -count:]) > _LOST * np.diag(form.bread)).any():
        return replace(usual, rests_on_one_cluster=True)

    def spread(moves: Floats) -> Floats:
        flat = moves.transpose(0, 2, 1).reshape(len(moves), -1)
        return flat.T @ flat

    shares = np.einsum("gij,ji->g", grams[:, -count:, -count:], form.bread) / count
    inflation, dof = _satterthwaite(shares)
    covariance = spread(inverse @ pulls) / inflation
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


def _satterthwaite(shares: Floats) -> tuple[float, float]:
    """The jackknife's expected excess, and its degrees of freedom, after Hansen (2022).

    Clusters' scores have covariance diag(s) - ss', for s their shares of the instrument's variation, and the
    jackknife divides each by 1 - s. With r = s / (1 - s) its mean is sum(r), and half its variance is
    sum(r^2) + sum(r^2)^2 - sum(r^4). Equal shares give G / (G - 1), and G - 1 degrees of freedom.
    """
    odds = shares / np.maximum(1 - shares, 1e-9)
    squares = np.sum(odds**2)
    return float(odds.sum()), float(odds.sum() ** 2 / (squares + squares**2 - np.sum(odds**4)))
