"""Which columns are readings or mixtures of fewer causes, and which stand alone.

Correlated columns are not enough: nearly every table has those. A reading or mixture must also have nothing
to say about any other column, the treatment or the outcome, once its factors are known.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from civlearn.arrays import Flags, Floats, Ints
from civlearn.design.design import Sample
from civlearn.inference.least_squares import side_by_side, solve
from civlearn.strategies.search.factors.model import FactorModel, first_guess, unexplained

_FEWEST_READINGS = 3  # fewer do not fix their factor's reliability
FEWEST_MEMBERS = 4  # one factor fits any three columns, so they cannot test it
_LEAST_SHARED = 0.05  # of a column's variance, with the others
_SAME_FACTOR = 0.85  # the correlation of two columns' common parts
_LEAST_LOADING, _LEAST_RELIABLE = 0.4, 0.6
_MISFIT = 0.1  # a residual correlation
_DIRECT = 0.5  # a column's own slope, as a share of the slope that it carries for its factors
_MOST_MIXED = 30  # factors; a spectrum that tails off, as in a time series, asks for ever more
_AT_ONCE = 8  # one member in so many leaves its group in each round
_MOST_LOST = 1 / 3  # of a group; past this, those that still fit were picked by chance


@dataclass(frozen=True)
class Moments:
    """The correlations of the features, and then of the outcome and the treatment."""

    joint: Floats
    scale: Floats  # their standard deviations
    rows: float  # their effective number

    @classmethod
    def of(cls, head: Sample, x: Floats) -> Moments:
        rows, values = head.rows, centred(head, side_by_side(x, head.y, head.w))
        covariance = rows.gram(lambda block: values[block]) / rows.count + 1e-12 * np.eye(values.shape[1])
        scale = np.sqrt(covariance.diagonal())
        return cls(covariance / np.outer(scale, scale), scale, effective_rows(head))

    @property
    def features(self) -> Floats:
        return self.joint[:-2, :-2]

    def slopes(self, coordinates: Floats) -> Floats:
        """Of the outcome and the treatment on the features in other coordinates, (coordinates, 2)."""
        return solve(coordinates.T @ self.features @ coordinates, coordinates.T @ self.joint[:-2, -2:])

    def left(self, coordinates: Floats) -> Floats:
        """`joint` for the residuals from those coordinates."""
        crossed = self.joint[:, :-2] @ coordinates
        return self.joint - crossed @ solve(coordinates.T @ crossed[:-2], crossed.T)

    def noise(self, coordinates: Floats) -> float:
        """How much of the outcome and the treatment they leave: a determinant."""
        return float(np.linalg.det(self.left(coordinates)[-2:, -2:]))


def effective_rows(head: Sample) -> float:
    rows = head.rows
    return float((rows.count - rows.absorbed) / (1 if rows.weights is None else np.mean(rows.weights**2)))


def centred(head: Sample, values: Floats) -> Floats:
    """Less their means, and any fixed effects."""
    return head.rows.within(values - head.rows.mean(values))


def linked(moments: Moments, eligible: Ints) -> Ints:
    """The features that share a fair part of their variance with the others."""
    left = unexplained(moments.features[np.ix_(eligible, eligible)])
    return eligible[left < (1 - _LEAST_SHARED) * (1 - len(eligible) / moments.rows)]


def find_readings(moments: Moments, members: Ints) -> FactorModel | None:
    """Simple structure: groups of columns that each read one factor. The factors may be correlated."""

    def fit(members: Ints, labels: Ints) -> FactorModel | None:
        _, labels = np.unique(labels, return_inverse=True)
        own = labels[:, None] == np.arange(labels.max() + 1)
        leaders = members[np.argmax(own, axis=0)]
        start = own * np.sign(moments.features[np.ix_(members, leaders)]) * np.sqrt(0.5)
        return FactorModel(members, start, np.full(len(members), 0.5), labels).fitted(moments.features)

    def misfits(model: FactorModel) -> Floats:
        faint = _LEAST_LOADING / (np.abs(model.loadings).sum(axis=1) + 1e-12)
        misfit = np.maximum(faint, _misfits(moments, model, within_groups=False))
        return np.where(model.reliability[model.labels] < _LEAST_RELIABLE, np.inf, misfit)

    guess = first_guess(moments.features, members, moments.rows)
    return _pruned(members, _parallel_rows(guess.loadings), fit, misfits)


def find_mixtures(moments: Moments, members: Ints) -> FactorModel | None:
    """Uncorrelated factors that all the members mix, on arbitrary axes."""

    def fit(members: Ints, _labels: Ints) -> FactorModel | None:
        start = first_guess(moments.features, members, moments.rows)
        # With fewer columns the noise is not identified (Anderson and Rubin, 1956).
        return (
            start.fitted(moments.features)
            if 1 < start.count < min(len(members) / 2, _MOST_MIXED + 1)
            else None
        )

    model = _pruned(members, 0 * members, fit, lambda model: _misfits(moments, model, within_groups=True))
    return model if model and np.median(model.reliability) > _LEAST_RELIABLE else None


def _parallel_rows(loadings: Floats) -> Ints:
    """A label for each row, shared by rows that point the same way."""
    sizes = np.linalg.norm(loadings, axis=1) + 1e-12
    alike = np.abs(loadings @ loadings.T) > _SAME_FACTOR * np.outer(sizes, sizes)
    labels = np.full(len(sizes), -1)
    for leader in np.lexsort((-sizes, -alike.sum(axis=1))):
        if labels[leader] < 0:
            labels[alike[leader] & (labels < 0)] = labels[leader] = leader
    return labels


def _pruned(
    members: Ints,
    labels: Ints,
    fit: Callable[[Ints, Ints], FactorModel | None],
    misfits: Callable[[FactorModel], Floats],
) -> FactorModel | None:
    """Let the worst-fitting members of each group stand alone, until all the rest fit."""
    needed = np.maximum(_FEWEST_READINGS, (1 - _MOST_LOST) * np.bincount(labels))
    while True:
        whole = (np.bincount(labels, minlength=len(needed)) >= needed)[labels]
        members, labels = members[whole], labels[whole]
        model = fit(members, labels) if len(members) >= FEWEST_MEMBERS else None
        if model is None or (misfit := misfits(model)).max() <= 1:
            return model
        kept = ~_worst(misfit, labels)
        members, labels = members[kept], labels[kept]


def _worst(misfit: Floats, labels: Ints) -> Flags:
    """A few of each group at a time, since one stray column makes a small group all fit badly."""
    same = labels[:, None] == labels
    worse = (same & (misfit > misfit[:, None])).sum(axis=1)
    sizes, misfitting = same.sum(axis=1), (same & (misfit > 1)).sum(axis=1)
    hopeless = misfitting > np.maximum(sizes / 2, _AT_ONCE)
    return hopeless | ((misfit > 1) & (worse < sizes / _AT_ONCE))


def _misfits(moments: Moments, model: FactorModel, *, within_groups: bool) -> Floats:
    """How far each member is from fitting. Above 1, the misfit is both beyond chance and large."""
    members, loadings, correlation = model.members, model.loadings, moments.features
    residual = correlation[members] - loadings @ model.unbiased.T @ correlation[members]
    residual[:, members] -= np.diag(model.noise) - loadings @ model.error @ loadings.T
    if not within_groups:  # items of like skew or wording share a little more than their factor
        residual[:, members] *= model.labels[:, None] != model.labels
    with_columns = np.abs(residual).max(axis=1) / np.sqrt(model.noise) / (_MISFIT + 2 / np.sqrt(moments.rows))
    return np.maximum(with_columns, _direct_slopes(moments, model))


def _direct_slopes(moments: Moments, model: FactorModel) -> Floats:
    """The same for each member's slopes on Y and W given the factors, in units of those two's noise."""
    members, coordinates = model.members, model.coordinates(moments.features)
    left = moments.left(coordinates)
    whiten = np.linalg.inv(np.linalg.cholesky(left[-2:, -2:] + 1e-9 * np.eye(2))).T
    own = np.maximum(left.diagonal()[members], 1e-9)
    direct = left[members, -2:] @ whiten / own[:, None]
    of_factors = moments.slopes(coordinates)[: model.count] @ whiten
    shares = model.loadings / np.maximum(np.sum(model.loadings**2, axis=0), 2)  # its weight in each factor
    carried = np.sqrt(shares**2 @ np.sum(of_factors**2, axis=1))
    chance = np.sqrt(2 * np.log(1000 * len(members)) / (moments.rows * own))  # chi-squared(2), Bonferroni

    # A slope in its factors' own direction means only that the member has the wrong weight, so half counts.
    along = model.loadings @ of_factors
    along /= np.linalg.norm(along, axis=1, keepdims=True) + 1e-12
    size = np.linalg.norm(direct - along * np.sum(direct * along, axis=1, keepdims=True) / 2, axis=1)
    return np.minimum(np.linalg.norm(direct, axis=1) / chance, size / (_DIRECT * carried + 1e-12))
