"""Anderson-Rubin confidence sets: the effects at which the instruments no longer move Y - effect * W."""

import math
from itertools import pairwise

import numpy as np
from scipy.special import fdtri

from civlearn.arrays import Floats, Interval
from civlearn.inference.least_squares import solve

EVERYTHING: Interval = (-math.inf, math.inf)

ConfidenceSet = tuple[Interval, ...]  # disjoint pieces in order; it may be empty or unbounded


def critical_value(dof: float, restrictions: int = 1) -> float:
    """The 95% point of a Wald statistic; for one restriction, the square of Student's t."""
    return float(restrictions * fdtri(restrictions, dof, 0.95))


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
            pieces.append((pieces.pop()[0] if pieces and pieces[-1][1] == low else low, high))
    return tuple(scaled(piece, float(np.sqrt(by_row[0, 0] / by_row[1, 0]))) for piece in pieces)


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
