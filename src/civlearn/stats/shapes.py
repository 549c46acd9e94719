"""Nonlinear terms: bends of one feature and products of up to three."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from civlearn.arrays import Flags, Floats

BENDS = 7

Factor = tuple[int, int]  # a feature and its shape: 0 is the feature itself, 1 to BENDS are its bends
Term = tuple[Factor, ...]


@dataclass(frozen=True)
class Shapes:
    """For each continuous feature, orthonormal bends from smooth to sharp. They are flat in the far tails."""

    knots: Floats  # (features, 7): the two ends of the range, with five knots between
    mixing: Floats  # (features, BENDS + 2, BENDS); zero where a feature has too few values to bend

    @classmethod
    def fit(cls, x: Floats, continuous: Flags) -> "Shapes":
        knots = np.zeros((x.shape[1], 7))
        knots[:, 0], knots[:, -1] = -np.inf, np.inf
        mixing = np.zeros((x.shape[1], BENDS + 2, BENDS))
        for feature in np.flatnonzero(continuous):
            knots[feature] = np.quantile(x[:, feature], [0.002, 0.1, 0.3, 0.5, 0.7, 0.9, 0.998])
            raw = _raw_bends(x[:, feature], knots[feature])
            mixing[feature] = _orthonormal(raw.T @ raw / len(raw))[:, 2:]
        return cls(knots, mixing)

    def clipped(self, x: Floats) -> Floats:
        return np.clip(x, self.knots[:, 0], self.knots[:, -1])

    def bends(self, x: Floats, feature: int) -> Floats:
        return _raw_bends(x[:, feature], self.knots[feature]) @ self.mixing[feature]

    def evaluate(self, x: Floats, terms: Sequence[Term]) -> Floats:
        bent = {feature: self.bends(x, feature) for feature in {f for t in terms for f, shape in t if shape}}
        values = np.ones((len(x), len(terms)), order="F")
        for column, term in zip(values.T, terms, strict=True):
            for feature, shape in term:
                low, high = self.knots[feature, [0, -1]]
                column *= bent[feature][:, shape - 1] if shape else np.clip(x[:, feature], low, high)
        return values


def _raw_bends(values: Floats, knots: Floats) -> Floats:
    raw = np.empty((len(values), BENDS + 2), order="F")
    inside = np.clip(values, knots[0], knots[-1])
    raw[:, 0], raw[:, 1], raw[:, 2] = 1.0, inside, inside * inside
    raw[:, 3] = raw[:, 2] * inside
    # The knots come in an order that a change of sign leaves almost alone.
    for position, knot in enumerate(knots[[3, 2, 4, 1, 5]], start=4):
        np.abs(inside - knot, out=raw[:, position])
    return raw


def _orthonormal(gram: Floats) -> Floats:
    """Gram-Schmidt in coefficient space. A column that adds nothing becomes zero."""
    basis = np.zeros_like(gram)
    for position, vector in enumerate(np.eye(len(gram))):
        vector = vector - basis @ (basis.T @ gram @ vector)
        if (size := vector @ gram @ vector) > 1e-7 * max(gram[position, position], 1e-6):
            basis[:, position] = vector / np.sqrt(size)
    return basis
