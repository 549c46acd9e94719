"""The outcome and the treatment regressed on the same features, with their joint robust covariance."""

from dataclasses import dataclass

import numpy as np

from civlearn.arrays import Floats
from civlearn.design.rows import BlockFunction, Rows
from civlearn.inference.least_squares import solve


@dataclass(frozen=True)
class ReducedForm:
    """Throughout, position 0 of a length-2 axis is the outcome and position 1 the treatment."""

    slopes: Floats  # (2, features)
    covariance: Floats  # (2, features, 2, features), robust
    bread: Floats  # the inverse of the features' Gram matrix
    noise: Floats  # (2, 2), the residuals' covariance
    gram: Floats  # of the features

    def at(self, effect: float) -> tuple[Floats, Floats]:
        """The slopes of Y - effect * W, and their covariance."""
        contrast = np.array([1.0, -effect])
        return contrast @ self.slopes, np.einsum("a,aibj,b->ij", contrast, self.covariance, contrast)


def reduced_form(
    features: BlockFunction, y: Floats, w: Floats, rows: Rows, *, controls: int = 0, absorbed: int = 0
) -> ReducedForm:
    """The first `controls` features are adjusted for and not reported; `absorbed` were removed earlier."""
    moments = rows.gram(lambda block: np.c_[features(block), y[block], w[block]])
    gram, crossed = moments[:-2, :-2], moments[:-2, -2:]
    bread = solve(gram, np.eye(len(gram)))
    slopes = bread @ crossed
    parameters = len(gram) + absorbed

    def scores(block: slice) -> Floats:
        values = features(block)
        left = np.c_[y[block], w[block]] - values @ slopes
        influence = values @ bread[:, controls:]
        return np.concatenate([influence * left[:, :1], influence * left[:, 1:]], axis=1)

    width = len(gram) - controls
    return ReducedForm(
        slopes=slopes[controls:].T,
        covariance=rows.score_covariance(scores).reshape(2, width, 2, width) * rows.correction(parameters),
        bread=bread[controls:, controls:],
        noise=(moments[-2:, -2:] - crossed.T @ slopes) / (rows.count - parameters),
        gram=gram,
    )
