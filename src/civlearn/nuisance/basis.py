"""Nonlinear terms: curves of one feature and products of up to three."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from civlearn.arrays import Flags, Floats

CURVES = 12

Factor = tuple[int, int]  # a feature and its shape: 0 is the feature itself, 1 to CURVES are its curves
Term = tuple[Factor, ...]


@dataclass(frozen=True)
class Shapes:
    """For each continuous feature, orthonormal curves from smooth to sharp, flat in the far tails."""

    knots: Floats  # (features, 7): the two ends of the range, with five knots between
    mixing: Floats  # (features, CURVES + 2, CURVES); zero where a feature has too few values to curve

    @classmethod
    def fit(cls, x: Floats, continuous: Flags, count: int = CURVES) -> Shapes:
        """With only the `count` smoothest curves."""
        knots = np.zeros((x.shape[1], 7))
        knots[:, 0], knots[:, -1] = -np.inf, np.inf
        mixing = np.zeros((x.shape[1], CURVES + 2, CURVES))
        for feature in np.flatnonzero(continuous):
            knots[feature] = np.quantile(np.sort(x[:, feature]), [0.002, 0.1, 0.3, 0.5, 0.7, 0.9, 0.998])
            raw = _raw_curves(x[:, feature], knots[feature], count)
            mixing[feature, : count + 2, :count] = _orthonormal(raw.T @ raw / len(raw))[:, 2:]
        return cls(knots, mixing)

    def clipped(self, x: Floats) -> Floats:
        return np.clip(x, self.knots[:, 0], self.knots[:, -1])

    def curves(self, x: Floats, feature: int, count: int = CURVES) -> Floats:
        """The `count` smoothest."""
        raw = _raw_curves(x[:, feature], self.knots[feature], count)
        return (self.mixing[feature, : count + 2, :count].T @ raw.T).T

    def evaluate(self, x: Floats, terms: Sequence[Term]) -> Floats:
        sharpest = dict(sorted(factor for term in terms for factor in term if factor[1]))
        curved = {feature: self.curves(x, feature, count) for feature, count in sharpest.items()}
        values = np.ones((len(x), len(terms)), order="F")
        for column, term in zip(values.T, terms, strict=True):
            for feature, shape in term:
                low, high = self.knots[feature, [0, -1]]
                column *= curved[feature][:, shape - 1] if shape else np.clip(x[:, feature], low, high)
        return values


def _raw_curves(values: Floats, knots: Floats, count: int = CURVES) -> Floats:
    """A cubic, then a cubic spline, then kinks at the same knots, with the middle knot first."""
    raw = np.empty((len(values), count + 2), order="F")
    inside = np.clip(values, knots[0], knots[-1])
    raw[:, 0] = 1.0
    for position in range(1, count + 2):
        if position < 4:
            np.multiply(raw[:, position - 1], inside, out=raw[:, position])
            continue
        kink = np.abs(inside - knots[(3, 2, 4, 1, 5)[(position - 4) % 5]])
        raw[:, position] = kink * kink * kink if position < 9 else kink
    return raw


def _orthonormal(gram: Floats) -> Floats:
    """Gram-Schmidt in coefficient space. A column that adds nothing becomes zero."""
    basis = np.zeros_like(gram)
    for position, vector in enumerate(np.eye(len(gram))):
        vector = vector - basis @ (basis.T @ gram @ vector)
        if (size := vector @ gram @ vector) > 1e-7 * max(gram[position, position], 1e-6):
            basis[:, position] = vector / np.sqrt(size)
    return basis
