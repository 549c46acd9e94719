"""The witnesses' evidence and the propensity's bend, joined into one distribution over the effect."""

from dataclasses import dataclass, replace

import numpy as np

from civlearn.arrays import Floats, Interval
from civlearn.inference.confidence import EVERYTHING
from civlearn.strategies.search.candidates import Candidate
from civlearn.strategies.search.evidence import Evidence, Scale, density, spike_variance

# Prior odds that 0, 1, 2, or more witnesses are valid. Without the bend to confirm it, a pair that agrees
# is nearly always chance, so the assumption asks for three. Naming candidates asserts that a group exists.
_WITH_CURVATURE = np.array([1.0, 1.5, 0.7, 1.5])
_WITHOUT_CURVATURE = np.array([0.8, 0.2, 0.015, 1.8])
_ASSERTED = np.array([0.0, 0.004, 0.3, 1.0])


@dataclass(frozen=True)
class Bend:
    """The propensity's bend as a witness, and the prior chance that it is invalid."""

    witness: Candidate
    doubt: float


@dataclass(frozen=True)
class Posterior:
    effects: Floats
    cell: Floats
    mass: Floats  # by effect; sums to 1 - unidentified
    unidentified: float  # the chance that nothing pins the effect down
    valid: Floats  # (witnesses, effects): the part of `mass` in which each witness is valid
    bend_valid: Floats

    def quantile(self, share: float) -> float:
        """Of the identified mass."""
        return float(np.interp(share * self.mass.sum(), np.cumsum(self.mass) - self.mass / 2, self.effects))

    def interval(self) -> Interval:
        """The shortest that holds 95% of the mass. What is unidentified counts as outside it."""
        if self.unidentified >= 0.049:
            return EVERYTHING
        spare = (0.05 - self.unidentified) / (1 - self.unidentified)
        choices = [
            (self.quantile(left), self.quantile(1 - spare + left))
            for left in spare * np.linspace(0.1, 0.9, 17)
        ]
        return min(choices, key=lambda ends: ends[1] - ends[0])

    def restricted(self, keep: Floats) -> "Posterior":
        return replace(
            self, mass=self.mass * keep, valid=self.valid * keep, bend_valid=self.bend_valid * keep
        )

    def modes(self) -> list["Posterior"]:
        """The separate peaks, heaviest first. Peaks with no deep valley between them are one."""
        height = self.mass / self.cell
        cuts, peak, valley = [0], 0, 0
        for position, value in enumerate(height):
            if height[valley] < 0.15 * min(value, height[peak]):
                cuts.append(valley)
                peak = valley = position
            elif value > height[peak]:
                peak = valley = position
            elif value < height[valley]:
                valley = position
        which = np.searchsorted(cuts, np.arange(len(height)), side="right")
        return sorted(
            (self.restricted(which == k) for k in np.unique(which)), key=lambda mode: -mode.mass.sum()
        )

    def updated(self, witnesses: tuple[int, ...], estimate: float, error: float) -> "Posterior":
        """Where all of `witnesses` are valid, put a second stage's estimate in place of the search's own."""
        theirs = np.minimum(self.valid[list(witnesses)].min(axis=0), self.mass)
        effects = np.union1d(self.effects, estimate + error * np.linspace(-5, 5, 101))
        cell = np.gradient(effects)
        rest = np.interp(effects, self.effects, (self.mass - theirs) / self.cell, left=0, right=0) * cell
        new = density(effects - estimate, error**2) * cell
        mass = rest * (self.mass - theirs).sum() / max(rest.sum(), 1e-300) + new * theirs.sum() / new.sum()
        return Posterior(
            effects, cell, mass, self.unidentified, np.empty((0, len(mass))), np.zeros(len(mass))
        )


def combine(evidence: Evidence, bend: Bend | None, scale: Scale, width: float, asserted: bool) -> Posterior:
    """`width` scales the prior on how far the effect lies from the adjusted estimate."""
    effects, count = evidence.effects, len(evidence.valid)

    def chances(odds: Floats) -> Floats:
        possible = odds * (np.arange(4) <= count)
        return possible / possible.sum() if count else np.eye(4)[0]

    if_valid, if_invalid = np.zeros(len(effects)), 1.0
    if bend is not None:
        on_outcome, on_treatment = bend.witness.slopes
        if_valid = (1 - bend.doubt) * density(
            on_outcome - effects * on_treatment, spike_variance(bend.witness, effects, scale)
        )
        if_invalid = bend.doubt * float(scale.prior(bend.witness.effect, 1.5)) / on_treatment

    prior = scale.prior(effects, width) * evidence.cell
    with_bend = np.outer(chances(_WITH_CURVATURE), if_valid * prior)
    without = np.outer(chances(_ASSERTED if asserted else _WITHOUT_CURVATURE), if_invalid * prior)
    # One valid witness among several looks like any other. A lone candidate is its own largest group.
    enough = 1 if asserted and count == 1 else 2
    unidentified = (without * evidence.likelihood)[:enough].sum()
    without[:enough] = 0.0
    mass = ((with_bend + without) * evidence.likelihood).sum(axis=0)
    total = mass.sum() + unidentified
    return Posterior(
        effects=effects,
        cell=evidence.cell,
        mass=mass / total,
        unidentified=float(unidentified / total),
        valid=(evidence.valid * (with_bend + without)).sum(axis=1) / total,
        bend_valid=(with_bend * evidence.likelihood).sum(axis=0) / total,
    )
