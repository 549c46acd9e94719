"""The linear factor model x = L f + e, with e independent across columns, fitted to a correlation matrix."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from civlearn.arrays import Floats, Ints
from civlearn.inference.least_squares import solve

_LEAST_NOISE = 1e-3  # of a column's variance
_TOLERANCE, _MOST_STEPS = 1e-4, 300


@dataclass(frozen=True)
class FactorModel:
    members: Ints  # the features that are readings or mixtures
    loadings: Floats  # L, (members, factors)
    noise: Floats  # the variance of each member's e
    # Members with one label are fitted together. For readings, the label is the factor that they read.
    labels: Ints

    @property
    def count(self) -> int:
        return self.loadings.shape[1]

    @cached_property
    def error(self) -> Floats:
        """The covariance of the error in `unbiased` scores: (L' inv(Var e) L)^-1."""
        return solve((self.loadings.T / self.noise) @ self.loadings, np.eye(self.count))

    @cached_property
    def unbiased(self) -> Floats:
        """Bartlett's weights, (members, factors). They give each factor plus an error."""
        return (self.loadings / self.noise[:, None]) @ self.error

    @property
    def reliability(self) -> Floats:
        """The share of each factor's variance that its score recovers."""
        return 1 / (1 + self.error.diagonal())

    def rotated(self, rotation: Floats) -> FactorModel:
        return replace(self, loadings=self.loadings @ rotation)

    def fitted(self, covariance: Floats) -> FactorModel:
        """Maximum likelihood, starting from here, by parameter-expanded EM (Liu, Rubin and Wu, 1998)."""
        covariance = covariance[np.ix_(self.members, self.members)] * (self.labels[:, None] == self.labels)
        own = self.labels[:, None] == np.arange(self.count)
        readings = own.any(axis=0).all()
        loadings, noise = self.loadings[own][:, None] if readings else self.loadings, self.noise
        for _ in range(_MOST_STEPS):
            if readings:
                loadings = _step_by_group(covariance, loadings[:, 0], noise, self.labels)[:, None]
            else:
                loadings = _step(covariance, loadings, noise)
            before, noise = noise, np.maximum(covariance.diagonal() - (loadings**2).sum(axis=1), _LEAST_NOISE)
            if np.abs(noise / before - 1).max() < _TOLERANCE:
                break
        return replace(self, loadings=loadings * own if readings else loadings, noise=noise)

    def coordinates(self, covariance: Floats) -> Floats:
        """From features to the best linear guess of each factor, and then to those that stand alone."""
        weights = np.zeros((len(covariance), self.count))
        weights[self.members] = self.unbiased
        return _calibrated(weights, self.error, np.delete(np.arange(len(weights)), self.members), covariance)


def _step(covariance: Floats, loadings: Floats, noise: Floats) -> Floats:
    """The new loadings: Cov(x, E[f | x]), for factors rescaled so that E[f f'] is the identity."""
    scaled = loadings / noise[:, None]
    uncertainty = np.linalg.inv(np.eye(loadings.shape[1]) + loadings.T @ scaled)  # Var(f | x)
    weights = scaled @ uncertainty  # E[f | x] = x @ weights
    crossed = covariance @ weights
    return crossed @ np.linalg.inv(np.linalg.cholesky(uncertainty + weights.T @ crossed)).T


def _step_by_group(covariance: Floats, loadings: Floats, noise: Floats, labels: Ints) -> Floats:
    """`_step` where each member has one loading, so that its matrices are diagonal."""
    uncertainty = 1 / (1 + np.bincount(labels, loadings**2 / noise))
    weights = loadings / noise * uncertainty[labels]
    crossed = covariance @ weights
    return crossed / np.sqrt(uncertainty + np.bincount(labels, weights * crossed))[labels]


def _calibrated(unbiased: Floats, error: Floats, alone: Ints, covariance: Floats) -> Floats:
    """Regression calibration: weights for E[f | b, s] with variance 1, and then for s itself.

    The scores b = x @ unbiased are f plus an error of covariance D, and s are the features `alone`. A
    regression on b would leak each noisy factor's slope into those correlated with it. One on
    E[f | b, s] = b - D [inv Var(b, s)]_b (b, s) does not, since its error is uncorrelated with itself.
    """
    count = len(error)
    both = np.c_[unbiased, np.eye(len(covariance))[:, alone]]
    precision = solve(both.T @ covariance @ both, np.eye(both.shape[1], count))
    scores = unbiased - both @ precision @ error
    both[:, :count] = scores / np.sqrt(np.sum(scores * (covariance @ scores), axis=0))
    return both


def unexplained(correlation: Floats) -> Floats:
    """The share of each column's variance that the others leave."""
    return 1 / solve(correlation, np.eye(len(correlation)), 1e-6).diagonal()


def first_guess(correlation: Floats, members: Ints, rows: float) -> FactorModel:
    """As many factors as the data demand, on arbitrary axes.

    Scaled by what the other columns leave unexplained, which is more than its own noise, a column's noise
    has eigenvalues below 1 (Guttman, 1954). Sampling lifts that to the Marchenko-Pastur edge.
    """
    part = correlation[np.ix_(members, members)]
    noise = np.maximum(unexplained(part), _LEAST_NOISE)
    values, vectors = np.linalg.eigh(part / np.sqrt(np.outer(noise, noise)))
    kept = np.flatnonzero(values > (1 + np.sqrt((len(members) + 8) / rows)) ** 2)[::-1]
    loadings = np.sqrt(noise)[:, None] * vectors[:, kept] * np.sqrt(values[kept] - 1)
    return FactorModel(members, loadings, noise, np.zeros(len(members), dtype=int))
