"""The sampling error that estimating the factors adds to the slopes on them."""

import numpy as np

from civlearn.arrays import Floats
from civlearn.design.design import Sample
from civlearn.strategies.search.factors.discovery import Moments, centred
from civlearn.strategies.search.factors.independence import nearest_rotation
from civlearn.strategies.search.factors.model import FactorModel

_REPLICATES = 32


def slope_replicates(
    head: Sample, x: Floats, moments: Moments, model: FactorModel, contrasts: Floats | None
) -> Floats:
    """How the slopes of Y and W move when the factors are refitted, (replicates, 2, coordinates).

    Each replicate gives one random group of rows, or of clusters, enough extra weight to move the moments
    by their own sampling error. The rows behind the slopes stay as they are: the search allows for those.
    Mixed factors are rotated afresh, by their `contrasts`.
    """
    rows, correlation = head.rows, moments.features
    count = min(_REPLICATES, rows.units)
    groups, x = rows.folds(count, 0), rows.weigh(centred(head, x) / moments.scale[:-2], power=0.5)
    shares = np.bincount(groups, rows.weights) / rows.count
    others = x[:, :0] if contrasts is None else rows.weigh(contrasts, power=0.5)
    whole = np.c_[correlation, x.T @ others / rows.count]
    slopes = []
    for group, share in enumerate(shares):
        own = np.flatnonzero(groups == group)
        part = x[own].T @ np.c_[x[own], others[own]] / rows.count
        covariance, crossed = np.hsplit(whole + np.sqrt(count) * (part - share * whole), [len(whole)])
        refitted = model.fitted(covariance)
        if contrasts is not None:
            refitted = refitted.rotated(nearest_rotation(refitted.unbiased.T @ crossed[model.members]))
        coordinates = refitted.coordinates(covariance)
        # A factor's scale is arbitrary, and cancels in the effect that it implies.
        coordinates /= np.sqrt(np.sum(coordinates * (correlation @ coordinates), axis=0))
        slopes.append(moments.slopes(coordinates).T)
    return np.array(slopes) - np.mean(slopes, axis=0)
