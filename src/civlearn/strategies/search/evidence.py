"""The posterior over the effect, weighing every choice of which witnesses are valid.

A valid witness has no direct effect on the outcome. An invalid one draws its direct effect from a slab, whose
centre leans along the witness's first-stage slope, because confounders tend to move W and Y together. The
slab's lean and width, and the share of valid witnesses, are summed over grids: nothing here is random.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import comb

import numpy as np

from civlearn.arrays import Floats
from civlearn.strategies.search.candidates import Candidate

_SHARES = np.array([0.15, 0.35, 0.6, 0.85])
_SLAB_WIDTHS = np.geomspace(0.15, 12, 10)
_SLAB_LEANS = np.linspace(-4, 4, 9)
_GAP = 0.4  # direct effects within this fraction of the slab's width are rare
TOLERANCE = 0.004
_FACTOR_ODDS = 0.1  # many readings of one hidden variable are more often a confounder's than an instrument's


@dataclass(frozen=True)
class Scale:
    """What adjustment gives, and the size of bias that strong hidden confounding would add to it."""

    adjusted: float
    spread: float

    def prior(self, effects: Floats | float, width: float = 1.0) -> Floats:
        """The density that a uniform correlation between the two noise terms implies."""
        spread = self.spread * width
        return 0.5 / spread * (1 + ((effects - self.adjusted) / spread) ** 2) ** -1.5


@dataclass(frozen=True)
class Evidence:
    """Likelihoods over a grid of effects, given that 0, 1, 2, or more of the witnesses are valid."""

    effects: Floats
    cell: Floats  # the width of the grid around each effect
    likelihood: Floats  # (4, effects)
    valid: Floats  # (witnesses, 4, effects): the part of each likelihood in which that witness is valid


def effect_grid(witnesses: Sequence[Candidate], scale: Scale) -> Floats:
    """Fine near each witness's effect and coarse elsewhere."""
    correlation = np.linspace(-0.995, 0.995, 161)
    points = [scale.adjusted + scale.spread * correlation / np.sqrt(1 - correlation**2)]
    steps = [np.gradient(points[0])]
    for witness in witnesses:
        error = implied_error(witness, scale)
        points.append(witness.effect + error * np.linspace(-5, 5, 51))
        steps.append(np.full(51, error / 5))
    order = np.argsort(np.concatenate(points))
    grid: list[float] = []
    for point, step in zip(np.concatenate(points)[order], np.concatenate(steps)[order], strict=True):
        if not grid or point - grid[-1] > step / 2:
            grid.append(point)
    return np.array(grid)


def spike_variance(witness: Candidate, effects: Floats | float, scale: Scale) -> Floats:
    """Valid witnesses may differ by a trifle, which matters only on very large tables."""
    return witness.variance(effects) + (TOLERANCE * scale.spread * witness.slopes[1]) ** 2


def implied_error(witness: Candidate, scale: Scale) -> float:
    """The standard error of the effect that a witness implies."""
    return float(np.sqrt(spike_variance(witness, witness.effect, scale)) / witness.slopes[1])


def density(values: Floats, variance: Floats | float) -> Floats:
    return np.exp(-0.5 * values**2 / variance) / np.sqrt(2 * np.pi * variance)


def weigh(
    eligible: Sequence[Candidate], refuted: Sequence[Candidate], effects: Floats, scale: Scale
) -> Evidence:
    """Barred witnesses cannot be valid, but they show how large direct effects tend to be."""
    count, cell = len(eligible), np.gradient(effects)
    if not eligible:
        return Evidence(
            effects, cell, np.outer(np.eye(4)[0], np.ones(len(effects))), np.zeros((0, 4, len(effects)))
        )
    widths, leans, log_prior = _slabs([*eligible, *refuted], scale)
    log_weight = log_prior + np.zeros((len(effects), 1))
    for witness in refuted:
        log_weight += np.log(_slab(witness, widths, leans) + 1e-200)

    # totals[k] sums, over every choice of k valid witnesses, the odds of that choice against none.
    shares = _SHARES[:, None, None]
    totals = np.zeros((4, len(_SHARES), *log_weight.shape))
    totals[0] = 1.0
    odds = []
    for witness in eligible:
        spike, slab = _spike_and_slab(witness, effects, widths, leans, scale)
        slab = np.maximum(slab, 1e-9 * spike)
        larger = np.maximum(spike, slab)
        log_weight += np.log(larger)
        if_valid = totals * (shares * (spike / larger))
        totals *= (1 - shares) * (slab / larger)
        totals[1:] += if_valid[:-1]
        totals[-1] += if_valid[-1]
        odds.append(spike / slab)
    totals *= np.exp(log_weight - log_weight.max())

    everything = totals.sum(axis=0)
    valid = np.zeros((count, 4, len(effects)))
    for parts, ratio in zip(valid, odds, strict=True):
        ratio = ratio * (shares / (1 - shares))
        alone = totals[0] * ratio
        paired = (totals[1] - alone) * ratio
        parts[1:] = [part.sum(axis=(0, 2)) for part in (alone, paired, everything * ratio / (1 + ratio))]
        parts[3] -= parts[1] + parts[2]
    chances = [comb(count, k) * (_SHARES**k * (1 - _SHARES) ** (count - k)).sum() for k in range(3)]
    chances.append(len(_SHARES) - sum(chances))
    given = np.where(np.arange(4) <= count, 1 / np.maximum(chances, 1e-300), 0.0)[:, None]
    return Evidence(effects, cell, totals.sum(axis=(1, 3)) * given, np.maximum(valid, 0) * given)


def _slabs(witnesses: Sequence[Candidate], scale: Scale) -> tuple[Floats, Floats, Floats]:
    """A grid of slabs: their widths, the effects that they lean towards, and their log prior."""
    outcome, treatment = np.array([witness.slopes for witness in witnesses]).T
    size = np.linalg.norm(treatment)
    widths = np.repeat(_SLAB_WIDTHS * scale.spread * size / np.sqrt(len(witnesses)), len(_SLAB_LEANS))
    centre = outcome @ treatment / size**2
    steps = np.sqrt(widths**2 + np.mean([witness.variance(centre) for witness in witnesses])) / size
    leans = centre + np.tile(_SLAB_LEANS, len(_SLAB_WIDTHS)) * steps
    return widths, leans, np.log(scale.prior(leans, 2.0) * np.minimum(steps, 4 * scale.spread))


def _slab(witness: Candidate, widths: Floats, leans: Floats) -> Floats:
    return density(witness.slopes[0] - leans * witness.slopes[1], widths**2 + witness.variance(leans))


def _spike_and_slab(
    witness: Candidate, effects: Floats, widths: Floats, leans: Floats, scale: Scale
) -> tuple[Floats, Floats]:
    """The witness's likelihood if it is valid, (effects, 1), and if it is not, (effects, slabs)."""
    on_outcome, on_treatment = witness.slopes
    direct = (on_outcome - effects * on_treatment)[:, None]
    variance = spike_variance(witness, effects, scale)[:, None]
    gap = (_GAP * widths) ** 2
    removed = np.sqrt(2 * np.pi * gap)
    slab = _slab(witness, widths, leans) * (1 - removed * density(direct, gap + variance))
    slab /= 1 - removed * density((effects[:, None] - leans) * on_treatment, widths**2 + gap)
    return density(direct, variance) * (_FACTOR_ODDS if len(witness.whole) > 2 else 1.0), slab + 1e-200
