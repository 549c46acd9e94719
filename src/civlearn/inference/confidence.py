"""Anderson-Rubin confidence sets: the effects at which the instruments no longer move Y - effect * W."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real

import numpy as np
from scipy.special import fdtri

from civlearn import phrases
from civlearn.arrays import Floats, Interval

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

    def __new__(cls, pieces: Iterable[Iterable[float]] = ()) -> ConfidenceSet:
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

    def scaled(self, unit: float) -> ConfidenceSet:
        """The set in other units; `unit` is positive."""
        return ConfidenceSet(scaled(piece, unit) for piece in self)

    def holding(self, effect: float) -> ConfidenceSet:
        """The set, with its nearest piece stretched to `effect` if that lies outside."""
        nearest = min(self, key=lambda piece: max(piece[0] - effect, effect - piece[1]))
        return ConfidenceSet([*self, hull(nearest, (effect, effect))])

    def clipped(self, ends: Interval) -> ConfidenceSet:
        """The part of the set between `ends`; or the nearer end, if there is none."""
        inside = [piece for piece in self if piece[0] <= ends[1] and piece[1] >= ends[0]] or self[:1]
        return ConfidenceSet(np.clip(piece, *ends) for piece in inside)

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

    def clipped(self, ends: Interval) -> Estimate:
        """With the estimate and the interval kept between `ends`."""
        estimate, low, high = np.clip([self.estimate, *self.interval], *ends).tolist()
        return Estimate(estimate, self.std_error, (low, high))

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
    """For one instrument: `slopes` (2,) and `covariance` (2, 2) of the outcome and the treatment on it."""
    return quadratic_set(critical * covariance.reshape(2, 2) - np.outer(slopes, slopes))


def quadratic_set(form: Floats) -> ConfidenceSet:
    """The effects at which (1, -effect) form (1, -effect)' is not negative."""
    constant, half, square = float(form[0, 0]), float(form[0, 1]), float(form[1, 1])
    discriminant = half**2 - constant * square
    if discriminant < 0 or not (half or square):
        return ConfidenceSet([EVERYTHING] if constant >= 0 else [])
    # This way of writing the roots stays accurate as the square term vanishes.
    far = half + math.copysign(math.sqrt(discriminant), half)
    low, high = sorted(
        [far / square if square else math.copysign(math.inf, -far), constant / far if far else 0.0]
    )
    return ConfidenceSet([(low, high)] if square <= 0 else [(-math.inf, low), (high, math.inf)])


def single_instrument_interval(slopes: Floats, covariance: Floats, critical: float) -> Interval:
    """The smallest interval around `anderson_rubin`'s set."""
    pieces = anderson_rubin(slopes, covariance, critical)
    return pieces.hull if pieces else EVERYTHING
