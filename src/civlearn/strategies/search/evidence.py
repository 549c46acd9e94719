"""The likelihood of each effect, summed over every choice of which candidates are valid.

This is the plurality rule of Guo, Kang, Cai and Small (2018) as a mixture. With slopes G on Y and g on W,

    valid, with chance `share`:   G - effect * g ~ N(0, its sampling variance)
    invalid:                      G - lean * g ~ N(0, width^2 + that variance), with a dip at G = effect * g

The slab leans along g because confounders tend to move W and Y together. Candidates count as independent.
The lean, the width and the share are summed over grids, so nothing here is random.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from math import comb

import numpy as np
from scipy.special import logsumexp

from civlearn.arrays import Floats
from civlearn.strategies.search.candidates import Candidate, Screening
from civlearn.strategies.search.settings import SETTINGS

_SHARES = np.array([0.15, 0.35, 0.6, 0.85])
_SLAB_WIDTHS = np.geomspace(0.15, 12, 10)
_SLAB_LEANS = np.linspace(-4, 4, 9)
_CLUMP_SIZES = np.geomspace(0.1, 6, 20)  # relative to the middle slab's width


@dataclass(frozen=True)
class Scale:
    """What adjustment gives, and the size of bias that strong hidden confounding would add to it."""

    adjusted: float
    error: float  # its standard error
    spread: float

    def prior(self, effects: Floats | float, width: float = 1.0) -> Floats:
        """The bias is spread * r / sqrt(1 - r^2); this is its density for a uniform noise correlation r."""
        spread = self.spread * width
        return 0.5 / spread * (1 + ((effects - self.adjusted) / spread) ** 2) ** -1.5

    def variance(self, candidate: Candidate, effects: Floats | float) -> Floats:
        """Of a valid candidate's moment."""
        return candidate.variance(effects) + (SETTINGS.tolerance * self.spread * candidate.slopes[1]) ** 2

    def implied_error(self, candidate: Candidate) -> float:
        """The standard error of the effect that a candidate implies."""
        return float(np.sqrt(self.variance(candidate, candidate.effect)) / candidate.slopes[1])

    def if_valid(self, candidate: Candidate, effects: Floats) -> Floats:
        on_outcome, on_treatment = candidate.slopes
        return density(on_outcome - effects * on_treatment, self.variance(candidate, effects))


@dataclass(frozen=True)
class Evidence:
    """Likelihoods over a grid of effects, given that 0, 1, 2, or more of the candidates are valid."""

    effects: Floats
    likelihood: Floats  # (4, effects)
    valid: Floats  # (candidates, 4, effects): the part of each likelihood in which that candidate is valid
    lookalikes: tuple[int, ...] = ()  # candidates that agree, but as confounders that act alike would

    @property
    def cell(self) -> Floats:
        """The width of the grid around each effect."""
        return np.gradient(self.effects)


def density(values: Floats, variance: Floats | float) -> Floats:
    return np.exp(-0.5 * values**2 / variance) / np.sqrt(2 * np.pi * variance)


def effect_grid(candidates: Sequence[Candidate], scale: Scale) -> Floats:
    """Fine near the adjusted effect and each candidate's, and coarse elsewhere."""
    correlation = np.linspace(-0.995, 0.995, 121)
    points = [scale.adjusted + scale.spread * correlation / np.sqrt(1 - correlation**2)]
    steps = [np.gradient(points[0])]
    peaks = [(scale.adjusted, scale.error), *((one.effect, scale.implied_error(one)) for one in candidates)]
    for effect, error in peaks:
        points.append(effect + error * np.linspace(-5, 5, 51))
        steps.append(np.full(51, error / 5))
    order = np.argsort(np.concatenate(points))
    grid: list[float] = []
    for point, step in zip(np.concatenate(points)[order], np.concatenate(steps)[order], strict=True):
        if not grid or point - grid[-1] > step / 2:
            grid.append(point)
    return np.array(grid)


def weigh(screening: Screening, effects: Floats, scale: Scale) -> Evidence:
    """Refuted candidates cannot be valid, but they show how large direct effects tend to be."""
    eligible, count = screening.eligible, len(screening.eligible)
    if not eligible:
        return Evidence(
            effects, np.outer(np.eye(4)[0], np.ones(len(effects))), np.zeros((0, 4, len(effects)))
        )
    widths, leans, log_prior = _slabs([*eligible, *screening.refuted], scale)
    log_weight = log_prior + np.zeros((len(effects), 1))
    for candidate in screening.refuted:
        log_weight += np.log(_slab(candidate, widths, leans) + 1e-200)

    # totals[k] is the coefficient of t^k in prod((1 - share) slab + t share spike); the last has the rest.
    shares = _SHARES[:, None, None]
    totals = np.zeros((4, len(_SHARES), *log_weight.shape))
    totals[0] = 1.0
    odds = []
    for candidate in eligible:
        spike = candidate.odds * scale.if_valid(candidate, effects)[:, None]
        slab = np.maximum(_dipped_slab(candidate, effects, widths, leans, scale), 1e-9 * spike)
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
    likelihood = totals.sum(axis=(1, 3)) * given
    clumped = _clumped([*eligible, *screening.refuted], float(np.median(widths)), scale) - log_weight.max()
    likelihood[0] += SETTINGS.clumped_odds * len(_SLAB_WIDTHS) * np.exp(min(clumped, 300))
    return Evidence(effects, likelihood, np.maximum(valid, 0) * given)


def allowing_lookalikes(evidence: Evidence, screening: Screening, scale: Scale, rows: int) -> Evidence:
    """Confounders agree as well as instruments do if they are copies, or if one score drives both W and Y.

    So the likelihood that no column is valid gains that of the likeliest group, at whatever ratio, times the
    odds of those two accounts. One score would leave no column that plainly disagrees.
    """
    group = evidence.likelihood[3]
    likeliest = int(np.argmax(group))
    members = np.flatnonzero(evidence.valid[:, 3, likeliest] > group[likeliest] / 2)
    if len(members) < 3:
        return evidence
    effect, everyone = evidence.effects[likeliest], [*screening.eligible, *screening.refuted]
    unanimous = all(
        abs(one.effect - effect) < SETTINGS.dissent * scale.implied_error(one) for one in everyone
    )
    copies = _copies_factor([screening.eligible[j] for j in members], rows)
    odds = SETTINGS.copies_odds * copies + SETTINGS.one_score_odds * unanimous
    anywhere = scale.prior(evidence.effects, 2.0) * evidence.cell
    added = odds * evidence.valid[members, 3].max(axis=0) @ anywhere
    alike = tuple(members.tolist()) if odds > 1 and added > evidence.likelihood[0] @ anywhere else ()
    return replace(evidence, likelihood=evidence.likelihood + np.eye(4)[:, :1] * added, lookalikes=alike)


def _copies_factor(group: Sequence[Candidate], rows: int) -> float:
    """The Bayes factor that the group's log slopes on W are one number, not several over a range of 1.

    Three or more may be copies, and the others agree with them by chance.
    """
    least = np.median([one.strength for one in group]) / 4  # a far weaker column agrees with anything
    group = sorted((one for one in group if one.strength > least), key=lambda one: one.slopes[1])
    logs = np.log([one.slopes[1] for one in group])
    variances = np.array([1 / one.strength + 1 / rows for one in group])  # a column's scale errs too
    factor = 0.0
    for first, last in combinations(range(len(group)), 2):
        if last - first > 1:
            own, spread = logs[first : last + 1], variances[first : last + 1]
            pooled = 1 / (1 / spread).sum()
            alike = density(own - pooled * own @ (1 / spread), spread).prod() * np.sqrt(2 * np.pi * pooled)
            factor += alike * SETTINGS.stray ** (len(group) - len(own))
    return float(factor)


def _slabs(candidates: Sequence[Candidate], scale: Scale) -> tuple[Floats, Floats, Floats]:
    """A grid of slabs: their widths, the effects that they lean towards, and their log prior."""
    outcome, treatment = np.array([candidate.slopes for candidate in candidates]).T
    size = np.linalg.norm(treatment)
    widths = np.repeat(_SLAB_WIDTHS * scale.spread * size / np.sqrt(len(candidates)), len(_SLAB_LEANS))
    centre = outcome @ treatment / size**2
    steps = np.sqrt(widths**2 + np.mean([candidate.variance(centre) for candidate in candidates])) / size
    leans = centre + np.tile(_SLAB_LEANS, len(_SLAB_WIDTHS)) * steps
    return widths, leans, np.log(scale.prior(leans, 2.0) * np.minimum(steps, 4 * scale.spread))


def _slab(candidate: Candidate, widths: Floats, leans: Floats) -> Floats:
    return density(candidate.slopes[0] - leans * candidate.slopes[1], widths**2 + candidate.variance(leans))


def _clumped(candidates: Sequence[Candidate], width: float, scale: Scale) -> float:
    """The log likelihood that none is valid, and that their direct effects have either sign and a like size.

    Their implied effects then fall in two clumps, within which some agree far more often than a slab expects.
    """
    effects, sizes = effect_grid([], scale)[:, None], width * _CLUMP_SIZES
    total = np.log(scale.prior(effects) * np.gradient(effects, axis=0) / len(sizes))
    for one in candidates:
        direct = one.slopes[0] - effects * one.slopes[1]
        variance = (SETTINGS.clump_spread * sizes) ** 2 + scale.variance(one, effects)
        either = density(direct - sizes, variance) + density(direct + sizes, variance)
        total = total + np.log(either / 2 + 1e-200)
    return float(logsumexp(total))


def _dipped_slab(
    candidate: Candidate, effects: Floats, widths: Floats, leans: Floats, scale: Scale
) -> Floats:
    """(effects, slabs): the slab times 1 - exp(-direct^2 / 2 gap^2), blurred by noise and renormalised."""
    on_outcome, on_treatment = candidate.slopes
    direct, variance = (on_outcome - effects * on_treatment)[:, None], scale.variance(candidate, effects)
    gap = (SETTINGS.slab_gap * widths) ** 2
    removed = np.sqrt(2 * np.pi * gap)
    slab = _slab(candidate, widths, leans) * (1 - removed * density(direct, gap + variance[:, None]))
    return slab / (1 - removed * density((effects[:, None] - leans) * on_treatment, widths**2 + gap)) + 1e-200
