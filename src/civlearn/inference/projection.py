"""Columns less their least-squares fit on the controls and the fixed effects."""

from dataclasses import dataclass

import numpy as np

from civlearn.arrays import Floats
from civlearn.design.design import Design, RowFunction, Sample
from civlearn.inference.least_squares import side_by_side, solve


@dataclass(frozen=True)
class Projection:
    residuals: RowFunction
    gram: Floats  # of the residuals
    regressors: RowFunction  # less the fixed effects
    bread: Floats  # the inverse of their Gram matrix
    slopes: Floats  # (regressors, columns)
    parameters: int  # used up, apart from the fixed effects


def project(design: Design, regressors: RowFunction, targets: RowFunction) -> Projection:
    """The first regressor is the intercept."""
    columns = design.within(lambda block: side_by_side(regressors(block), targets(block)))
    moments, width = design.gram(columns), design.width(regressors)
    gram, crossed = moments[:width, :width], moments[:width, width:]
    bread = solve(gram, np.eye(width))
    slopes = bread @ crossed
    slopes += bread @ (crossed - gram @ slopes)  # undoes the ridge in `solve`

    def residuals(block: Sample) -> Floats:
        if design.absorbed:
            controls, values = np.hsplit(columns(block), [width])
        else:
            controls, values = regressors(block), targets(block)
        return values - (slopes.T @ controls.T).T

    return Projection(
        residuals=design.cached(residuals),
        gram=moments[width:, width:] - crossed.T @ slopes,
        regressors=(lambda block: columns(block)[:, :width]) if design.absorbed else regressors,
        bread=bread,
        slopes=slopes,
        parameters=round(float(np.sum(bread * gram))) + bool(design.absorbed),
    )
