"""Anderson-Rubin confidence sets: the effects at which the instruments no longer move Y - effect * W."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from numbers import Real

import numpy as np
from scipy.special import fdtri

from civlearn import phrases
from civlearn.arrays import Floats, Interval
from civlearn.inference.least_squares import solve

EVERYTHING: Interval = (-math.inf, math.inf)


class ConfidenceSet(tuple[Interval, ...]):
    """The effects that a test does not reject: a tuple of disjoint `(low, high)` pieces, in order.

    With a weak instrument it may be unbounded or in several pieces.

    Examples:
        >>> pieces = ConfidenceSet([(-float("inf"), -2.0), (0.5, float("inf"))])
        >>> 1.0 in pieces, 0.0 in pieces, pieces.hull, len(pieces)
        (True, False, (-inf, inf), 2)
        >>> print(pieces)
        -inf to -2, or 0.5 to inf
    """

    def __new__(cls, pieces: Iterable[Iterable[float]] = ()) -> "ConfidenceSet":
        """Pieces that overlap are joined."""
        joined: list[Interval] = []
        for low, high in sorted(map(tuple, pieces)):
            if joined and low <= joined[-1][1]:
                low, high = joined[-1][0], max(joined.pop()[1], high)
            joined.append((float(low), float(high)))
        return super().__new__(cls, joined)

    @property
    def hull(self) -> Interval:
        """The smallest interval around the set."""
        return hull(*self)

    @property
    def is_bounded(self) -> bool:
        """Whether every end is finite."""
        return all(math.isfinite(high - low) for low, high in self)

    def scaled(self, unit: float) -> "ConfidenceSet":
        """The set in other units; `unit` is positive."""
        return ConfidenceSet(scaled(piece, unit) for piece in self)

    def __contains__(self, effect: object) -> bool:
        if isinstance(effect, Real):
            return any(low <= float(effect) <= high for low, high in self)
        return super().__contains__(effect)

    def __str__(self) -> str:
        return ", or ".join(map(phrases.interval, self)) or "empty"

    def __repr__(self) -> str:
        return f"ConfidenceSet({list(self)})"


@dataclass(frozen=True, repr=False)
class Estimate:
    """A number with its standard error, and its interval at the fit's level."""

    estimate: float
    std_error: float
    interval: Interval

    def __repr__(self) -> str:
        error, ends = phrases.number(self.std_error), phrases.interval(self.interval)
        return f"{phrases.number(self.estimate)} (standard error {error}; {ends})"


def critical_value(dof: float, level: float, restrictions: int = 1) -> float:
    """Of a Wald statistic; for one restriction, the square of Student's t."""
    return float(restrictions * fdtri(restrictions, dof, level))


def hull(*intervals: Interval) -> Interval:
    return min(low for low, _ in intervals), max(high for _, high in intervals)


def scaled(interval: Interval, unit: float) -> Interval:
    return float(interval[0] * unit), float(interval[1] * unit)


def anderson_rubin(slopes: Floats, covariance: Floats, critical: float) -> ConfidenceSet:
    """`slopes` is (2, k) and `covariance` (2, k, 2, k), with the outcome first and the treatment second."""
    # Work in units in which both rows, and every instrument, are of size one.
    squares = slopes**2 + np.abs(np.einsum("aiai->ai", covariance)) + 1e-300
    by_row = squares.sum(axis=1, keepdims=True)
    size = np.sqrt(by_row * (squares / by_row).sum(axis=0))
    slopes, covariance = slopes / size, covariance / np.multiply.outer(size, size)
    # The statistic equals `critical` exactly where this matrix, quadratic in the effect, is singular.
    gap = critical * covariance - np.einsum("ai,bj->aibj", slopes, slopes)
    constant, linear, square = gap[0, :, 0], -gap[0, :, 1] - gap[1, :, 0], gap[1, :, 1]
    roots = _singular_points(constant, linear, square)

    def accepted(effect: float) -> bool:
        contrast = np.array([1.0, -effect])
        moment = contrast @ slopes
        return bool(
            moment @ solve(np.einsum("a,aibj,b->ij", contrast, covariance, contrast), moment) <= critical
        )

    pieces: list[Interval] = []
    for low, high in pairwise([-math.inf, *roots, math.inf]):
        ends = [end for end in (low, high) if math.isfinite(end)] or [0.0]
        inside = float(np.mean(ends)) + (math.isinf(high) - math.isinf(low)) * (1 + abs(ends[0]))
        if accepted(inside):
            pieces.append((low, high))
    return ConfidenceSet(pieces).scaled(float(np.sqrt(by_row[0, 0] / by_row[1, 0])))


def _singular_points(constant: Floats, linear: Floats, square: Floats) -> list[float]:
    if len(square) == 1:
        values = np.roots([square[0, 0], linear[0, 0], constant[0, 0]])
    else:
        from scipy.linalg import eigvals

        zero, one = np.zeros_like(square), np.eye(len(square))
        values = eigvals(
            np.block([[zero, one], [-constant, -linear]]), np.block([[one, zero], [zero, square]])
        )
    real = np.isfinite(values) & (np.abs(values.imag) <= 1e-9 * (1 + np.abs(values.real)))
    return sorted(values[real].real.tolist())


def single_instrument_interval(slopes: Floats, covariance: Floats, critical: float) -> Interval:
    """The smallest interval around the set for one instrument: `slopes` is (2,), `covariance` (2, 2)."""
    pieces = anderson_rubin(slopes[:, None], covariance[:, None, :, None], critical)
    return hull(*pieces) if pieces else EVERYTHING
