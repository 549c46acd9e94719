"""The outcome and the treatment regressed on the same features, with their joint robust covariance."""

from dataclasses import dataclass

import numpy as np

from civlearn.arrays import Floats
from civlearn.design.design import Design, RowFunction, Sample
from civlearn.inference.least_squares import side_by_side, solve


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


def reduced_form(design: Design, features: RowFunction, *, controls: int = 0) -> ReducedForm:
    """The first `controls` features are adjusted for and not reported. Fixed effects are removed."""
    columns = design.within(lambda block: side_by_side(features(block), block.y, block.w))
    return regress(design, columns, design.gram(columns), controls=controls)


def regress(
    design: Design,
    columns: RowFunction,
    moments: Floats,
    *,
    controls: int = 0,
    absorbed: int = 0,
    covariance: Floats | None = None,
) -> ReducedForm:
    """The last two `columns` on the others, given their Gram matrix; `absorbed` were removed earlier."""
    gram, crossed = moments[:-2, :-2], moments[:-2, -2:]
    bread = solve(gram, np.eye(len(gram)))
    slopes = bread @ crossed
    slopes += bread @ (crossed - gram @ slopes)  # undoes the ridge in `solve`

    def scores(block: Sample) -> Floats:
        values = columns(block)
        left = values[:, -2:] - values[:, :-2] @ slopes
        influence = (bread[controls:] @ values[:, :-2].T).T
        return side_by_side(influence * left[:, :1], influence * left[:, 1:])

    width = len(gram) - controls
    if covariance is None:
        covariance = design.score_covariance(scores) * design.correction(len(gram) + absorbed)
    return ReducedForm(
        slopes=slopes[controls:].T,
        covariance=covariance.reshape(2, width, 2, width),
        bread=bread[controls:, controls:],
        noise=(moments[-2:, -2:] - crossed.T @ slopes) / (design.count - design.fitted(len(gram) + absorbed)),
        gram=gram,
    )
