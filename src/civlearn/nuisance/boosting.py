"""Boosted trees for what the basis terms miss, used only when other rows' residuals show that there is some.

What is left of E[Z | X] in the instrument biases the estimate, so there the extra seconds are worth paying.
"""

from collections.abc import Sequence

import numpy as np

from civlearn.arrays import Floats
from civlearn.design.design import Sample
from civlearn.inference.least_squares import least_squares, side_by_side
from civlearn.nuisance.cross_fitting import Request
from civlearn.nuisance.learners import cross_fit_learner

MOST_BOOSTED_ROWS = 300_000
_LEAF, _TREES, _CHECKED_ROWS = 16, 4, 16_384
_BAR = 4.0
_LEAST_BIAS = 1.0  # standard errors, were the outcome to share all that is missed


def neighbours_agree(x: Floats, left: Floats, head: Sample, total: int) -> bool:
    """Whether a row's residuals are predicted by those of rows like it, in other clusters.

    Rows are alike if they share a leaf of a tree that splits at the medians of features drawn at random.
    """
    depth = int(np.log2(min(head.count, _CHECKED_ROWS) / _LEAF))
    rng, leaves = np.random.default_rng(0), []
    for _ in range(_TREES):
        order = rng.permutation(head.count)[: min(head.count, _CHECKED_ROWS) >> depth << depth][None]
        for _ in range(depth):
            values = x[order, rng.integers(x.shape[1], size=(len(order), 1))]
            halves = np.argpartition(values, order.shape[1] // 2, axis=1)
            order = np.take_along_axis(order, halves, axis=1).reshape(2 * len(order), -1)
        leaves.append(order)
    first, second = (
        np.concatenate(leaves)[:, side].ravel() for side in np.triu_indices(leaves[0].shape[1], 1)
    )
    pairs = np.sort(np.minimum(first, second) * head.count + np.maximum(first, second))
    first, second = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], head.count)
    unit = np.arange(head.count) if head.rows.cluster is None else head.rows.cluster
    first, second = (side[unit[first] != unit[second]] for side in (first, second))
    if not len(first):
        return False
    products = head.rows.weigh(left)[first] * head.rows.weigh(left)[second]
    if head.rows.cluster is not None:
        _, between = np.unique(unit[first].astype(np.int64) * head.units + unit[second], return_inverse=True)
        products = np.array([np.bincount(between, column) for column in products.T]).T
    totals = products.sum(axis=0)
    missed = totals / len(first) / (head.rows.mean(left**2) + 1e-300)
    clear = totals > _BAR * np.sqrt((products**2).sum(axis=0))
    return bool((clear & (missed * np.sqrt(total) > _LEAST_BIAS)).any())


def boosted(sample: Sample, x: Floats, basis: Floats, targets: Sequence[Floats], seed: int) -> Floats:
    """Cross-fitted predictions of what `basis` leaves of each target, scaled to variance 1."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    trees = HistGradientBoostingRegressor(
        max_iter=300, max_leaf_nodes=16, early_stopping=True, random_state=0
    )
    values = side_by_side(*targets)
    left = sample.rows.within(values - basis @ least_squares(basis, values, sample.rows))
    fitted = side_by_side(
        *(cross_fit_learner(trees, x, Request(sample.lookup(c)), sample, seed) for c in left.T)
    )
    return fitted / (fitted.std(axis=0) + 1e-12)
