"""From a design to its linear factors, and the sampling error that estimating them adds."""

from dataclasses import dataclass

import numpy as np

from civlearn.arrays import Flags, Floats, Ints
from civlearn.design.design import Design, Sample
from civlearn.inference.least_squares import side_by_side
from civlearn.nuisance.selection import structure_rows
from civlearn.strategies.search.factors.discovery import (
    FEWEST_READINGS,
    Moments,
    find_mixtures,
    find_readings,
    linked,
)
from civlearn.strategies.search.factors.independence import make_independent, nearest_rotation
from civlearn.strategies.search.factors.model import FactorModel, first_guess

_ROWS_PER_FEATURE = 10
_REPLICATES = 32


@dataclass(frozen=True)
class LinearFactors:
    head: Sample  # the rows that they were learned on
    model: FactorModel  # largest factor first
    mixed: bool  # the members are mixtures, not readings
    identified: Flags  # factors that are not identified come last, and count as one
    weights: Floats  # (features, factors): their scores, each with variance 1
    alone: Ints  # the other features
    slope_covariance: Floats  # (2, factors + alone, 2, factors + alone)


def find_factors(design: Design) -> LinearFactors | None:
    """None unless the data show that some columns have fewer causes, and fix which causes those are."""
    features = design.covariates.features
    eligible = np.flatnonzero([feature.kind in ("number", "two_valued") for feature in features])
    if len(eligible) < FEWEST_READINGS:
        return None
    head = design.subset(structure_rows(len(features)))
    rows = head.rows
    effective = (rows.count - rows.absorbed) / (1 if rows.weights is None else np.mean(rows.weights**2))
    if effective < _ROWS_PER_FEATURE * len(features):
        return None
    values = centred(head, side_by_side(head.x, head.y, head.w))
    covariance = rows.gram(lambda block: values[block]) / rows.count + 1e-12 * np.eye(values.shape[1])
    scale = np.sqrt(covariance.diagonal())
    moments = Moments(covariance / np.outer(scale, scale), effective)
    members = linked(moments, eligible)
    if len(members) < FEWEST_READINGS or not (guess := first_guess(moments.features, members, effective)).count:
        return None

    model, found = find_readings(moments, guess), None
    if (model is None or model.count < guess.count) and (mixtures := find_mixtures(moments, guess)):
        x = values[:, mixtures.members] / scale[mixtures.members]
        found = make_independent(mixtures, x, rows, effective)
    model = model if found is None else found.model
    if model is None:
        return None

    identified = np.ones(model.count, dtype=bool) if found is None else found.identified
    order = np.lexsort((-np.sum(model.loadings**2, axis=0), ~identified))
    turn = (np.eye(model.count) * np.where(model.loadings.sum(axis=0) < 0, -1, 1))[:, order]
    model = model.rotated(turn)
    x = values[:, :-2] / scale[:-2]
    moves = _slope_replicates(head, x, moments, model, None if found is None else found.contrasts @ turn)

    # Back from unit variances to the design's own, which differ with fixed effects or on a subset.
    alone = np.delete(np.arange(len(features)), model.members)
    weights = model.coordinates(moments.features)[:, : model.count] / scale[:-2, None]
    spread = np.sqrt(rows.mean((head.x @ weights) ** 2))
    moves *= np.outer(scale[-2:], np.r_[spread, 1 / scale[alone]])
    extra = np.einsum("gai,gbj->aibj", moves, moves, optimize=True) / (len(moves) - 1)
    return LinearFactors(head, model, found is not None, identified[order], weights / spread, alone, extra)


def centred(head: Sample, values: Floats) -> Floats:
    """Less their means, and any fixed effects."""
    return head.rows.within(values - head.rows.mean(values))


def _slope_replicates(
    head: Sample, x: Floats, moments: Moments, model: FactorModel, contrasts: Floats | None
) -> Floats:
    """How the slopes of Y and W move when the factors are refitted, (replicates, 2, coordinates).

    Each replicate gives one random group of rows, or of clusters, enough extra weight to move the moments
    by their own sampling error. The rows behind the slopes stay as they are: the search allows for those.
    """
    rows, correlation = head.rows, moments.features
    count = min(_REPLICATES, rows.units)
    groups, weighted = rows.folds(count, 0), rows.weigh(x, power=0.5)
    shares = np.bincount(groups, rows.weights) / rows.count

    def nudged(left: Floats, right: Floats, mean: Floats, group: int) -> Floats:
        own = groups == group
        return mean + np.sqrt(count) * (left[own].T @ right[own] / rows.count - shares[group] * mean)

    if contrasts is not None:
        members, contrasts = weighted[:, model.members], rows.weigh(contrasts, power=0.5)
        crossed = members.T @ contrasts / rows.count
    slopes = []
    for group in range(count):
        covariance = nudged(weighted, weighted, correlation, group)
        refitted = model.fitted(covariance)
        if contrasts is not None:
            refitted = refitted.rotated(
                nearest_rotation(refitted.unbiased.T @ nudged(members, contrasts, crossed, group))
            )
        coordinates = refitted.coordinates(covariance)
        # A factor's scale is arbitrary, and cancels in the effect that it implies.
        coordinates /= np.sqrt(np.sum(coordinates * (correlation @ coordinates), axis=0))
        slopes.append(moments.slopes(coordinates).T)
    return np.array(slopes) - np.mean(slopes, axis=0)
