"""Least squares and logistic regression on standardised features."""

import numpy as np
from scipy.special import expit

from civlearn.arrays import Floats, Ints
from civlearn.design.rows import Rows


def side_by_side(*columns: Floats) -> Floats:
    """Columns and matrices as one matrix, stored by column, which makes its products quick."""
    parts = [part[:, None] if part.ndim == 1 else part for part in columns]
    joined = np.empty((len(parts[0]), sum(part.shape[1] for part in parts)), order="F")
    return np.concatenate(parts, axis=1, out=joined)


def with_intercept(*features: Floats) -> Floats:
    """The given columns side by side, after a column of ones."""
    return side_by_side(np.ones(len(features[0])), *features)


def solve(gram: Floats, moments: Floats, ridge: Floats | float = 0.0) -> Floats:
    """Solve the normal equations. A trace of ridge keeps repeated features from making them singular."""
    return np.linalg.solve(gram + np.diag(ridge + 1e-11 * np.diag(gram) + 1e-12), moments)


def least_squares(features: Floats, targets: Floats, rows: Rows) -> Floats:
    features = rows.within(features)
    weighted = rows.weigh(features)
    return solve(weighted.T @ features, weighted.T @ targets)


def residual(features: Floats, targets: Floats, rows: Rows) -> Floats:
    return rows.within(targets - features @ least_squares(features, targets, rows))


def partial(gram: Floats, given: Ints) -> Floats:
    """The Gram matrix of the residuals after regressing every column on the columns `given`."""
    return gram - gram[:, given] @ solve(gram[np.ix_(given, given)], gram[given])


def logistic(
    features: Floats,
    target: Floats,
    weights: Floats | None,
    ridge: Floats | float = 0.25,
) -> Floats:
    """Newton's method. The ridge keeps a separated group's coefficient finite."""
    weights = np.ones(len(target)) if weights is None else weights

    def loss(slopes: Floats) -> float:
        index = features @ slopes
        return float(weights @ (np.logaddexp(0, index) - target * index) + (ridge * slopes) @ slopes / 2)

    slopes = np.zeros(features.shape[1])
    current = loss(slopes)
    for _ in range(40):
        chance = expit(features @ slopes)
        scaled = features * np.sqrt(weights * chance * (1 - chance))[:, None]
        gradient = features.T @ (weights * (target - chance)) - ridge * slopes
        step = solve(scaled.T @ scaled, gradient, ridge)
        if gradient @ step < 1e-2:
            return slopes + step
        while (trial := loss(slopes + step)) > current:
            step = step / 2
        slopes, current = slopes + step, trial
    return slopes
