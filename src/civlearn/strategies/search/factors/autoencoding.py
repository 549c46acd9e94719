"""Scoring readings that are not normal with the DVAE, where that tells more than the linear scores do."""

from dataclasses import replace

import numpy as np

from civlearn.arrays import Floats
from civlearn.design.design import Sample
from civlearn.effects.factor_scores import JointPosterior
from civlearn.inference.least_squares import residual, solve, with_intercept
from civlearn.neural.batches import RowSampler
from civlearn.neural.fitted import ReadingEncoders
from civlearn.neural.settings import READINGS
from civlearn.strategies.search.factors.learning import Factors, mean_and_spread, normal_scales, skewed

_FEW_VALUES = 7  # with more, rounding costs a reading next to nothing
_LEAST_VARIANCE = 0.02  # of any mix of the factors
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
    readings, alone = scores.readings(head.x), head.x[:, scores.alone]
    encoders = fit_readings(
        readings,
        (low, high),
        model.labels,
        model.loadings.sum(axis=1),
        RowSampler(np.flatnonzero(~held_out), head.rows.weights),
        settings=READINGS,
        seed=seed,
    )
    posterior = _joined(head, encoders, readings, alone)
    offset, spread = mean_and_spread(head, posterior.mean(readings, alone))
    scores = replace(scores, posterior=posterior, weights=np.diag(1 / spread), offset=offset / spread)

    test = head.at(np.flatnonzero(held_out))
    better = _noise(test, scores(test.x)) < _noise(test, linear(test.x))
    return replace(factors, scores=scores) if better else factors


def _noise(sample: Sample, x: Floats) -> float:
    left = residual(with_intercept(x), np.c_[sample.y, sample.w], sample.rows)
    return float(np.linalg.det(left.T @ sample.rows.weigh(left)))


def _joined(head: Sample, encoders: ReadingEncoders, readings: Floats, alone: Floats) -> JointPosterior:
    """The factors' prior given the other features, from the moments of their separate posterior means."""
    mean, variance = encoders(readings)
    count, covariance = mean.shape[1], np.cov(np.c_[mean, alone].T, aweights=head.rows.weights, ddof=0)
    covariance = np.atleast_2d(covariance)
    # A posterior mean of reliability r, scaled to variance 1 / r, is its factor plus an unrelated error.
    explained = covariance.diagonal()[:count]
    scale = np.r_[np.sqrt(explained + head.rows.mean(variance)) / explained, np.ones(alone.shape[1])]
    covariance = covariance * np.outer(scale, scale)
    covariance[np.diag_indices(count)] = 1.0
    slopes = solve(covariance[count:, count:], covariance[count:, :count])
    values, vectors = np.linalg.eigh(covariance[:count, :count] - covariance[:count, count:] @ slopes)
    return JointPosterior(encoders, slopes, vectors / np.maximum(values, _LEAST_VARIANCE) @ vectors.T)
