"""Rotating mixed factors until they are independent, which singles out those that are not normal.

This is FastICA with each factor's score function estimated from the data. For a factor's score b_i and any
function h, independence and normal noise give E[h(b_i) b_j] = E[h'(b_i)] Cov(b_i, b_j), so the noise in the
scores does not bias it (Hyvarinen, 1999, "Gaussian moments for noisy independent component analysis").
"""

from dataclasses import dataclass

import numpy as np

from civlearn.arrays import Flags, Floats
from civlearn.design.rows import Rows
from civlearn.strategies.search.factors.model import FactorModel

_LEAST_INFORMATION = 500  # in all the rows; the best of many normal directions can pass 300 by chance
_DEPENDENT = 0.1  # a correlation between two factors' sizes
_TOLERANCE, _MOST_STEPS, _TRIAL_STEPS = 1e-3, 60, 6


@dataclass(frozen=True)
class Independent:
    model: FactorModel
    contrasts: Floats  # (rows, factors): each is uncorrelated with every factor but its own
    identified: Flags  # normal factors can be rotated among themselves, unless there is only one


def make_independent(model: FactorModel, x: Floats, rows: Rows, effective: float) -> Independent | None:
    """`x` holds the model's members. None if the factors are all normal, or no rotation frees them."""
    scores, rotation = x @ model.unbiased, np.eye(model.count)
    for step in range(_MOST_STEPS):
        contrasts, information = _contrasts(scores @ rotation, rows)
        normal = information * effective < _LEAST_INFORMATION
        if step >= _TRIAL_STEPS:
            if normal.all():
                return None
            contrasts[:, normal] = 1e-6 * scores @ rotation[:, normal]  # only to hold them still
        before, rotation = rotation, nearest_rotation(rows.weigh(scores).T @ contrasts)
        if step >= _TRIAL_STEPS and np.abs(rotation - before).max() < _TOLERANCE:
            break
    else:
        return None
    sizes = np.abs(scores @ rotation)
    covariance = np.cov(sizes.T, aweights=rows.weights)
    related = np.abs(covariance) / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
    if np.triu(related, 1).max() > _DEPENDENT + 2 / np.sqrt(effective):
        return None
    return Independent(model.rotated(rotation), contrasts, ~normal | (normal.sum() == 1))


def nearest_rotation(matrix: Floats) -> Floats:
    left, _, right = np.linalg.svd(matrix)
    return left @ right


def _contrasts(scores: Floats, rows: Rows) -> tuple[Floats, Floats]:
    """For each column, J b - h(b), and J: h is the nonlinear part of its score function, and J = E[h']."""
    contrasts, information = np.empty_like(scores), np.empty(scores.shape[1])
    for j, b in enumerate(np.ascontiguousarray(scores.T)):
        bump, step = np.exp(-0.5 * b * b), np.tanh(2 * b)
        basis = np.array([bump, b * bump, step])
        slopes = rows.mean(np.array([-basis[1], bump - b * basis[1], 2 - 2 * step * step]).T)
        basis -= rows.mean(basis.T)[:, None]
        linear = rows.mean((basis * b).T) / rows.mean(b * b)
        basis -= np.outer(linear, b)
        # Score matching: the best h has E[h g] = E[g'] for every g in the basis.
        mix = np.linalg.solve(basis @ rows.weigh(basis.T) / rows.count + 1e-6 * np.eye(3), slopes - linear)
        information[j] = mix @ (slopes - linear)
        contrasts[:, j] = information[j] * b - mix @ basis
    return contrasts, information
