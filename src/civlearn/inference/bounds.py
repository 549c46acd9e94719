"""What the data say of an effect when little more is assumed than that the outcome is bounded.

The outcome is rescaled to lie from 0 to 1. A value between counts as that chance of a 1, which leaves every
mean as it is, so bounds for a yes/no outcome hold for any bounded one.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from civlearn.arrays import Floats, Interval
from civlearn.design.design import Design, RowFunction
from civlearn.inference.confidence import EVERYTHING

_SCALE_POINTS = 11  # as on a scale from 0 to 10
_LEAST_AT_AN_END = 0.01  # the highest value of a count is rare, and is no limit
_DOSES = 30  # the most values of a treatment that moves in steps
_LOOKED_AT = 4_000
_CONTENDER = 3.0  # standard errors; a bound that is looser by more is not the true one


def outcome_limits(design: Design) -> Interval | None:
    """The least and the most that `y` can be, if it is yes/no or a short scale."""
    outcome = design.outcome
    if outcome.binary:
        return 0.0, 1.0
    if outcome.levels:
        return -outcome.center / outcome.scale, (len(outcome.levels) - 1 - outcome.center) / outcome.scale
    values = _few_values(design, lambda block: block.y, _SCALE_POINTS)
    if (
        values is None
        or design.mean(lambda b: 1.0 * (b.y[:, None] == values[[0, -1]])).min() < _LEAST_AT_AN_END
    ):
        return None
    return float(values[0]), float(values[-1])


def possible_range(design: Design) -> Interval:
    """Where any average effect must lie, in the table's units: no step moves the outcome past its span."""
    if (limits := outcome_limits(design)) is None:
        return EVERYTHING
    doses = np.arange(2) if design.treatment.binary else _few_values(design, lambda block: block.w, _DOSES)
    if doses is None:
        return EVERYTHING
    most = float((limits[1] - limits[0]) / np.diff(doses).min() * design.unit)
    return -most, most


def _few_values(design: Design, column: RowFunction, most: int) -> Floats | None:
    """The column's values in order, if there are no more than `most`."""
    values = np.unique(column(design.subset(_LOOKED_AT)))
    if not 1 < len(values) <= most:
        return None
    return None if design.total(lambda block: (~np.isin(column(block), values)).sum(axis=0)) else values


def cells(w: Floats, y: Floats, wy: Floats, limits: Interval) -> Floats:
    """Each row's part in P(W = w, Y = y), in the order 00, 01, 10, 11, from its scores for W, Y and W Y."""
    low, high = limits
    y, wy = (y - low) / (high - low), (wy - low * w) / (high - low)
    return np.column_stack([1 - w - y + wy, y - wy, w - wy, wy])


@dataclass(frozen=True)
class Figures:
    """Estimates with each one's slope on the same underlying means, whose covariance is known."""

    values: Floats
    slopes: Floats  # (values, means)
    covariance: Floats
    dof: float

    def combined(self, weights: Floats, constant: float = 0.0) -> Figures:
        return Figures(weights @ self.values + constant, weights @ self.slopes, self.covariance, self.dof)

    @property
    def errors(self) -> Floats:
        return np.sqrt(np.maximum(np.einsum("ij,jk,ik->i", self.slopes, self.covariance, self.slopes), 0))

    def least_at_most(self, chance: float) -> float:
        """An upper limit for the least of the true values, which fails with at most this chance.

        The least of several estimates is too low. So each gets its own margin, and the chance is shared among
        those that could be the least (after Chernozhukov, Lee and Rosen, 2013, with Bonferroni's rule).
        """
        values, errors = np.unique(np.round([self.values, self.errors], 12), axis=1)
        contenders = np.sum(values - _CONTENDER * errors <= np.min(values + _CONTENDER * errors))
        return float(np.min(values - stdtrit(self.dof, chance / contenders) * errors))


@dataclass(frozen=True)
class Bounds:
    """The effect is at most each of `above`, and minus the effect is at most each of `below`."""

    below: Figures
    above: Figures

    @property
    def ends(self) -> Interval:
        return _ordered(-self.below.values.min(), self.above.values.min())

    def interval(self, level: float) -> Interval:
        """It holds both bounds, and so the effect, with at least this chance."""
        low, high = -self.below.least_at_most((1 - level) / 2), self.above.least_at_most((1 - level) / 2)
        return _ordered(min(low, self.ends[0]), max(high, self.ends[1]))


def _ordered(*ends: float) -> Interval:
    low, high = np.clip(sorted(ends), -1, 1)
    return float(low), float(high)


def ceilings(treatment: int, outcome: int, arms: int) -> Floats:
    """Weights on the arms' cells. Each row's sum is at least P(Y = outcome) if all had this treatment.

    With i the treatment, j the outcome, and z, z' two arms (Richardson and Robins, 2014):
        P(i, j | z) + P(W = 1 - i | z)
        P(i, j | z) + P(1 - i, 0 | z) + P(i, j | z') + P(1 - i, 1 | z')
    With one arm this is Manski's (1990) bound. With two, the least of the four is Balke and Pearl's (1997).
    """
    cell = np.eye(4 * arms).reshape(arms, 2, 2, -1)
    own, other = cell[:, treatment, outcome], cell[:, 1 - treatment]
    return np.array(
        [
            own[z] + other[z].sum(axis=0) if z == k else own[z] + other[z, 0] + own[k] + other[k, 1]
            for z in range(arms)
            for k in range(arms)
        ]
    )


def effect_bounds(arms: Figures) -> Bounds:
    """On everyone's effect, from the four cells in each arm of an instrument, or in the one arm of all rows.

    effect = P(Y(1) = 1) + P(Y(0) = 0) - 1, and -effect = P(Y(1) = 0) + P(Y(0) = 1) - 1.
    """
    count = len(arms.values) // 4
    sums = (ceilings(1, j, count)[:, None] + ceilings(0, 1 - j, count) for j in (0, 1))
    return Bounds(*(arms.combined(weights.reshape(-1, 4 * count), -1) for weights in sums))


def treated_bounds(everyone: Figures) -> Bounds:
    """On the effect on the treated, from the four cells of all rows: P(Y = 1 | W = 1) less 1, or less 0."""
    treated = everyone.values[2:].sum()
    risk = everyone.values[3] / treated
    slopes = (everyone.slopes[3] - risk * everyone.slopes[2:].sum(axis=0)) / treated
    above = Figures(np.array([risk]), slopes[None], everyone.covariance, everyone.dof)
    return Bounds(above.combined(-np.ones((1, 1)), 1), above)


def instrumental_inequality(arms: Figures) -> tuple[float, float]:
    """The largest of P(w, 0 | z) + P(w, 1 | z'), and the p-value that none exceeds 1 (Pearl, 1995).

    The four sum to 2, so at most two can be at the limit, and Bonferroni's factor is 2 (Wang, Robins and
    Richardson, 2017).
    """
    cell = np.eye(8).reshape(2, 2, 2, -1)
    excess = arms.combined(np.array([cell[z, w, 0] + cell[1 - z, w, 1] for z in (0, 1) for w in (0, 1)]), -1)
    statistic = np.max((excess.values - 1e-9) / np.maximum(excess.errors, 1e-12))
    return float(1 + excess.values.max()), min(1.0, 2 * float(stdtr(arms.dof, -statistic)))


def e_value(ratio: float) -> float:
    """The least risk ratio, with both treatment and outcome, by which a confounder could explain `ratio`.

    RR + sqrt(RR (RR - 1)), with RR at least 1 (VanderWeele and Ding, 2017).
    """
    ratio = math.inf if ratio == 0 else max(ratio, 1 / ratio)
    return ratio + math.sqrt(ratio * (ratio - 1))
