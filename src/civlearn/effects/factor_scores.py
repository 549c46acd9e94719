"""Learned factors as functions of the features, so that new rows can be scored."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from civlearn.arrays import Floats, Ints
from civlearn.design.layout import Layout
from civlearn.inference.least_squares import side_by_side
from civlearn.neural.fitted import ReadingEncoders

_STEP, _STEPS = 0.2, 15  # the width of a bin on the normal scale, and how many lie on each side of zero
_FAR = 8.0  # stands for infinity on that scale


@dataclass(frozen=True, eq=False)
class NormalScale:
    """A column read as ordered slices of a standard normal variable, whatever its own shape."""

    cuts: Floats  # between its bins, in its own standardised units
    edges: Floats  # of the slices

    @classmethod
    def fit(cls, column: Floats, weights: Floats | None) -> NormalScale:
        values, which = np.unique(column, return_inverse=True)
        shares = np.bincount(which, weights)
        shares = shares / shares.sum()
        below = np.cumsum(shares)
        bins = np.round(ndtri(np.minimum(below - shares / 2, 1)) / _STEP).clip(-_STEPS, _STEPS)
        last = np.flatnonzero(np.diff(bins))
        return cls((values[last] + values[last + 1]) / 2, np.r_[-_FAR, ndtri(below[last]), _FAR])

    def bins(self, column: Floats) -> Ints:
        return np.searchsorted(self.cuts, column)

    def scores(self, column: Floats) -> Floats:
        """The mean of each value's slice."""
        density = np.exp(-0.5 * self.edges**2) / np.sqrt(2 * np.pi)
        return (-np.diff(density) / np.diff(ndtr(self.edges)))[self.bins(column)]


@dataclass(frozen=True, eq=False)
class JointPosterior:
    """Joins what each factor's own readings say of it with what the other factors and features do."""

    encoders: ReadingEncoders  # under a standard normal prior
    slopes: Floats  # (features that stand alone, factors): the prior mean given those features
    precision: Floats  # the prior's

    def mean(self, readings: Floats, alone: Floats) -> Floats:
        """(P + diag(1 / v - 1))^-1 (m / v + P mu), for each row's own means m and variances v."""
        mean, variance = self.encoders(readings)
        told = np.maximum(1 / variance - 1, 0)[:, :, None] * np.eye(len(self.precision))
        pull = mean / variance + alone @ self.slopes @ self.precision
        return np.linalg.solve(self.precision + told, pull[:, :, None])[:, :, 0]


@dataclass(frozen=True, eq=False)
class FactorScores:
    """Maps the features to a score for each factor, followed by the features that stand alone."""

    layout: Layout  # of what it gives
    members: Ints  # the features that are readings or mixtures
    alone: Ints
    scales: tuple[NormalScale, ...]  # one for each member; none if they are taken as they are
    posterior: JointPosterior | None  # the DVAE's
    weights: Floats  # on its means; or without it, on the members and then the other features
    offset: Floats

    def readings(self, x: Floats) -> Floats:
        if not self.scales:
            return x[:, self.members]
        pairs = zip(self.scales, self.members, strict=True)
        return side_by_side(*(scale.scores(x[:, j]) for scale, j in pairs))

    def __call__(self, x: Floats) -> Floats:
        parts = self.readings(x), x[:, self.alone]
        inputs = side_by_side(*parts) if self.posterior is None else self.posterior.mean(*parts)
        return side_by_side(inputs @ self.weights - self.offset, parts[1])
