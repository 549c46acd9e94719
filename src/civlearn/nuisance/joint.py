"""The instruments, the treatment and the outcome taken together.

A confounder moves them all, while their noise points elsewhere, so some sum shows it better than any one.
"""

import numpy as np
from scipy.linalg import solve_triangular

from civlearn.arrays import Floats
from civlearn.design.rows import Rows
from civlearn.inference.least_squares import residual, solve

_ROUNDING = 1e-8  # of a target's variance
_MATTERS = 0.5  # standard errors


def beyond_earlier(targets: Floats, basis: Floats, rows: Rows) -> Floats | None:
    """The last of the `targets` less its regression on the others; None if they leave nothing of it.

    A large effect would otherwise bury the outcome's own terms under the treatment's noise.
    """
    if targets.shape[1] == 1:
        return targets[:, 0]
    left = residual(basis, targets, rows)
    gram = rows.weigh(left).T @ left
    weights = np.append(-solve(gram[:-1, :-1], gram[:-1, -1]), 1.0)
    return targets @ weights if weights @ gram @ weights > _ROUNDING * gram[-1, -1] else None


def whitening(gram: Floats) -> Floats:
    """Each row takes one target beyond those before it, to a sum of squares of 1."""
    root = np.linalg.cholesky(gram + np.diag(_ROUNDING * np.diag(gram) + 1e-12))
    return np.asarray(solve_triangular(root, np.eye(len(root)), lower=True))


def clearest_sum(before: Floats, after: Floats, instruments: int, rows: Rows, total: int) -> Floats | None:
    """The weights of the targets' sum that some new terms explain best: their first canonical variate.

    `before` and `after` are the targets' residuals. None if the terms could not have moved the estimate from
    `total` rows, since they explain too little of both the first `instruments` targets and the others.
    """
    whole, left = (rows.weigh(one).T @ one for one in (before, after))
    scaling = whitening(left + np.diag(_ROUNDING * np.diag(whole)))
    explained = scaling @ (whole - left) @ scaling.T
    if np.linalg.norm(explained[:instruments, instruments:]) * np.sqrt(total) < _MATTERS:
        return None
    weights = scaling.T @ np.linalg.eigh(explained)[1][:, -1]
    return weights / np.linalg.norm(weights)
