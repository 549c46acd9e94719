"""Scoring readings that are not normal with the DVAE, where that tells more than the linear scores do."""

from dataclasses import replace

import numpy as np

from civlearn.arrays import Floats
from civlearn.design.design import Sample
from civlearn.inference.least_squares import residual, with_intercept
from civlearn.neural.batches import RowSampler
from civlearn.neural.settings import READINGS
from civlearn.strategies.search.factors.discovery import Moments
from civlearn.strategies.search.factors.learning import Factors, mean_and_spread, normal_scales, skewed
from civlearn.strategies.search.factors.model import calibrated

_FEW_VALUES = 7  # with more, rounding costs a reading next to nothing
_HELD_OUT = 4  # one row or cluster in this many


def not_normal(factors: Factors) -> bool:
    """Whether there is a yes/no, ordinal or skewed reading that the DVAE could use."""
    head, model = factors.head, factors.model
    if factors.mixed or head.absorbed:  # the DVAE has no place for fixed effects
        return False
    coarse = any(len(np.unique(head.x[:, j])) <= _FEW_VALUES for j in model.members)
    return coarse or bool(skewed(head, model.members).any())


def autoencoded(factors: Factors, seed: int) -> Factors:
    """With the DVAE's scores if they leave less of W and Y unexplained on held-out rows; else unchanged."""
    from civlearn.neural.readings import fit_readings

    head, model, linear = factors.head, factors.model, factors.scores
    scores = replace(linear, scales=linear.scales or normal_scales(head, model.members))
    edges = [
        scale.edges[scale.bins(head.x[:, j]) + np.array([[0], [1]])]
        for scale, j in zip(scores.scales, model.members, strict=True)
    ]
    low, high = np.stack(edges, axis=-1)
    held_out = head.rows.folds(_HELD_OUT, seed) == 0
    encoders, uncertain = fit_readings(
        scores.readings(head.x),
        (low, high),
        model.labels,
        model.loadings.sum(axis=1),
        RowSampler(np.flatnonzero(~held_out), head.rows.weights),
        settings=READINGS,
        seed=seed,
    )
    scores = replace(scores, encoders=encoders)

    # A posterior mean of reliability r, scaled to variance 1 / r, is its factor plus an error.
    inputs = scores.inputs(head.x)
    moments, count = Moments.of(head, inputs), model.count
    reliability = 1 / (1 + uncertain / moments.scale[:count] ** 2)
    unbiased = np.eye(inputs.shape[1], count) / np.sqrt(reliability)
    alone = np.arange(count, inputs.shape[1])
    weights = calibrated(unbiased, np.diag(1 / reliability - 1), alone, moments.features)[:, :count]
    weights /= moments.scale[:-2, None]
    offset, spread = mean_and_spread(head, inputs @ weights)
    scores = replace(scores, weights=weights / spread, offset=offset / spread)

    test = head.at(np.flatnonzero(held_out))
    better = _noise(test, scores(test.x)) < _noise(test, linear(test.x))
    return replace(factors, scores=scores) if better else factors


def _noise(sample: Sample, x: Floats) -> float:
    left = residual(with_intercept(x), np.c_[sample.y, sample.w], sample.rows)
    return float(np.linalg.det(left.T @ sample.rows.weigh(left)))
