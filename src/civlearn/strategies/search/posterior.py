"""The candidates' evidence and the propensity's curvature, joined into one distribution over the effect."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from civlearn.arrays import Floats, Interval
from civlearn.inference.confidence import EVERYTHING
from civlearn.strategies.search.evidence import Evidence, density
from civlearn.strategies.search.measure import Measured
from civlearn.strategies.search.settings import SETTINGS

_VALLEY = 0.15  # of the lower peak; a shallower dip does not part two peaks


@dataclass(frozen=True)
class Posterior:
    """Over a grid of effects, given that a confounder is hidden. `mass` and `loose` together sum to 1."""

    effects: Floats
    mass: Floats  # where something pins the effect down
    loose: Floats  # where nothing does
    valid: Floats  # (candidates, effects): the part of `mass` in which each candidate is valid
    curvature_valid: Floats
    hidden: float = 1.0  # the chance that a confounder is hidden at all
    unbounded: float = 0.0  # the p-value of an infinite effect, if the candidates may all be irrelevant

    @classmethod
    def normal(cls, estimate: float, error: float) -> Posterior:
        steps = np.linspace(-6, 6, 121)
        mass, nothing = density(steps, 1.0), np.zeros(len(steps))
        return cls(estimate + error * steps, mass / mass.sum(), nothing, np.zeros((0, len(steps))), nothing)

    @property
    def cell(self) -> Floats:
        return np.gradient(self.effects)

    @property
    def unidentified(self) -> float:
        return float(self.loose.sum())

    @property
    def chance(self) -> float:
        """That a confounder is hidden, and that the effect is pinned down within `mass`."""
        return float(self.hidden * self.mass.sum())

    @property
    def likely_valid(self) -> tuple[int, ...]:
        shares = self.valid.sum(axis=1) / self.mass.sum()
        return tuple(np.flatnonzero(shares > SETTINGS.likely_valid).tolist())

    def quantile(self, share: float) -> float:
        total = self.mass + self.loose
        return float(np.interp(share * total.sum(), np.cumsum(total) - total / 2, self.effects))

    def interval(self, level: float) -> Interval:
        """With equal tails."""
        if self.unbounded > 1 - level:
            return EVERYTHING
        return self.quantile((1 - level) / 2), self.quantile((1 + level) / 2)

    def p_value(self, effect: float = 0.0) -> float:
        """One less the lowest level whose interval holds `effect`."""
        total = (self.mass + self.loose) / (self.mass + self.loose).sum()
        tails = np.cumsum(total) - total / 2, np.cumsum(total[::-1])[::-1] - total / 2
        return float(np.clip(2 * min(np.interp(effect, self.effects, t) for t in tails), self.unbounded, 1))

    def restricted(self, keep: Floats) -> Posterior:
        """The pinned mass at some effects only."""
        parts = {name: getattr(self, name) * keep for name in ("mass", "valid", "curvature_valid")}
        return replace(self, loose=np.zeros(len(keep)), **parts)

    def peaks(self) -> list[Posterior]:
        """The separate peaks of the pinned mass, heaviest first."""
        height = self.mass / self.cell
        cuts, peak, valley = [0], 0, 0
        for position, value in enumerate(height):
            if height[valley] < _VALLEY * min(value, height[peak]):
                cuts.append(valley)
                peak = valley = position
            elif value > height[peak]:
                peak = valley = position
            elif value < height[valley]:
                valley = position
        which = np.searchsorted(cuts, np.arange(len(height)), side="right")
        found = (self.restricted(which == k) for k in np.unique(which))
        return sorted((one for one in found if one.mass.any()), key=lambda one: -one.mass.sum())

    def updated(self, group: Sequence[int], estimate: float, error: float) -> Posterior:
        """Where all of `group` are valid, put a second stage's estimate in place of the search's own."""
        theirs = np.minimum(self.valid[list(group)].min(axis=0), self.mass)
        effects = np.union1d(self.effects, self.normal(estimate, error).effects)
        cell = np.gradient(effects)

        def regridded(mass: Floats) -> Floats:
            moved = np.interp(effects, self.effects, mass / self.cell, left=0, right=0) * cell
            return moved * mass.sum() / max(moved.sum(), 1e-300)

        new = density(effects - estimate, error**2) * cell
        mass = regridded(self.mass - theirs) + new * theirs.sum() / new.sum()
        nothing = np.zeros((0, len(mass))), np.zeros(len(mass))
        return Posterior(effects, mass, regridded(self.loose), *nothing, self.hidden)


def combine(
    evidence: Evidence, measured: Measured, counts: Sequence[float], width: float, *, enough: int
) -> Posterior:
    """Prior times likelihood, summed over whether the curvature is valid and how many candidates are.

    `counts` are the prior odds that 0, 1, 2 or more candidates are valid, and `width` is the effect's
    prior's. The curvature pins the effect down if it is valid, and so do `enough` valid candidates.
    """
    effects, scale, curvature = evidence.effects, measured.scale, measured.curvature
    if_valid, if_invalid = np.zeros(len(effects)), 1.0
    if curvature is not None:
        if_valid = (1 - measured.doubt) * scale.if_valid(curvature, effects)
        anywhere = scale.prior(curvature.effect, SETTINGS.interval_prior) / curvature.slopes[1]
        if_invalid = measured.doubt * float(anywhere)

    odds = (np.array(counts) + 1e-100)[:, None] * (np.arange(4) <= len(evidence.valid))[:, None]
    prior, pins = scale.prior(effects, width) * evidence.cell, (np.arange(4) >= enough)[:, None]
    pinned = odds * prior * (if_valid + if_invalid * pins)
    mass = (pinned * evidence.likelihood).sum(axis=0)
    loose = (odds * prior * if_invalid * ~pins * evidence.likelihood).sum(axis=0)
    total, either = mass.sum() + loose.sum(), (odds * evidence.likelihood).sum(axis=0)

    # If nothing is hidden, the effect is the adjusted one up to its own error.
    adjusted = density(effects - scale.adjusted, scale.error**2) * evidence.cell
    nothing_hidden = SETTINGS.nothing_hidden * adjusted @ (either * (if_valid + if_invalid)) / adjusted.sum()
    hidden = (1 - SETTINGS.nothing_hidden) * total
    return Posterior(
        effects=effects,
        mass=mass / total,
        loose=loose / total,
        valid=(evidence.valid * pinned).sum(axis=1) / total,
        curvature_valid=prior * if_valid * either / total,
        hidden=float(hidden / (hidden + nothing_hidden)),
    )
