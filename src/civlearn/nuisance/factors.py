"""Covariates that sort the rows into levels, and the terms in which each level goes its own way."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from civlearn.arrays import Floats, Ints
from civlearn.design.design import RowFunction, Sample
from civlearn.nuisance.bins import Bins
from civlearn.nuisance.controls import Controls
from civlearn.nuisance.forward import ForwardFit

MOST_VALUES = 64  # of a number that may be a code or a period
_REACH = 4.0  # standard deviations, beyond which a slope is flat
_SWEEPS = 8


@dataclass(frozen=True)
class Factor:
    columns: tuple[str, ...]
    codes: RowFunction  # each row's level, from 0
    levels: int
    fitted: int  # the levels whose own means the controls are known to hold

    def crossed(self, other: Factor) -> Factor:
        return Factor(
            (*self.columns, *other.columns),
            lambda block: self.codes(block) * other.levels + other.codes(block),
            self.levels * other.levels,
            self.fitted + other.fitted - 1,
        )

    def indicators(self, block: Sample) -> Floats:
        return 1.0 * (self.codes(block) == np.arange(self.levels)[:, None]).T


@dataclass(frozen=True)
class Graded:
    """A covariate with more than two values."""

    column: str
    feature: int  # among all of the design's
    bins: Bins

    def values(self, block: Sample) -> Floats:
        return block.x[:, self.feature]

    def sliced(self, count: int) -> Factor:
        """At its values, if it has no more than `count`; else in that many parts of about equal size."""
        knots = self.bins.grid(count + 1).knots
        cuts = (knots[1:] + knots[:-1]) / 2 if self.bins.occupied <= count else knots[1:-1]
        return Factor(
            (self.column,), lambda block: np.searchsorted(cuts, self.values(block)), len(cuts) + 1, 2
        )


def graded_covariates(controls: Controls) -> list[Graded]:
    axes, layout = controls.pattern_search().graded_axes, controls.design.covariates
    features = [int(controls.features[own.axis.features[0]]) for own in axes]
    return [
        Graded(layout.features[j].column, j, own)
        for j, own in zip(features, axes, strict=True)
        if layout.features[j].kind == "number"
    ]


def categories(controls: Controls) -> list[Factor]:
    """The fixed effects, and then the categories and two-valued columns, strongest first."""
    design, dummies, found = controls.design, dict[object, list[int]](), []
    if isinstance(design, Sample) and (effects := design.rows.fixed_effects) is not None:
        for name, codes, levels in zip(effects.columns, effects.codes, effects.levels, strict=True):
            found.append(Factor((name,), design.lookup(codes), levels, levels))
    features = design.covariates.features
    for j in controls.features.tolist():
        if features[j].kind != "number":
            dummies.setdefault(features[j].column if features[j].kind == "level" else j, []).append(j)
    for own in dummies.values():
        found.append(Factor((features[own[0]].column,), partial(_level, own), len(own) + 1, len(own) + 1))
    return found


def _level(dummies: list[int], block: Sample) -> Ints:
    codes = np.zeros(block.count, dtype=np.intp)
    for level, feature in enumerate(dummies, 1):
        codes[block.x[:, feature] > 0] = level
    return codes


def own_slopes(factor: Factor, graded: Graded) -> RowFunction:
    return lambda block: factor.indicators(block) * np.clip(graded.values(block), -_REACH, _REACH)[:, None]


def own_thresholds(factor: Factor, graded: Graded, fit: ForwardFit, head: Sample) -> RowFunction:
    """One step that each level takes at a place of its own, as regions take up a programme in turn."""
    codes, values = factor.codes(head), graded.values(head)
    order = np.lexsort((values, codes))
    level, place = codes[order], values[order]
    sizes = np.bincount(codes, minlength=factor.levels)
    last = np.cumsum(sizes)[level] - 1
    above = last - np.arange(len(order))
    spread = above * (1 - above / sizes[level])
    usable = (np.diff(place, append=np.inf) > 1e-9) & (above > 0)
    middle = (place + np.roll(place, -1)) / 2

    def cuts(pulls: Floats, jump: float) -> Floats:
        """Least squares for a known `jump`. A level that gains from no cut never takes the step."""
        means = np.bincount(codes, pulls, factor.levels) / np.maximum(sizes, 1)
        running = np.cumsum(pulls[order] - means[level])
        gains = np.where(usable, -2 * jump * running - jump**2 * spread, 0.0)
        best = np.lexsort((gains, level))[np.unique(last)]
        found = np.full(factor.levels, np.inf)
        found[level[best]] = np.where(gains[best] > 0, middle[best], np.inf)
        return found

    def settled(jump: float) -> tuple[float, Floats]:
        pulls, gain, found = fit.pulls, 0.0, np.empty(0)
        for _ in range(_SWEEPS):
            step = 1.0 * (values > (found := cuts(pulls, jump))[codes])
            fresh = fit.fresh(step[:, None])[:, 0]
            jump = float(fit.left @ fresh / (fresh @ fresh + 1e-300))
            gain = jump**2 * float(fresh @ fresh)
            pulls = fit.rows.weigh(fit.left - jump * fresh, power=0.5) + jump * fit.rows.weigh(step)
        return gain, found

    starts = (settled(sign * fit.noise**0.5 / 2) for sign in (1, -1))
    best = max(starts, key=lambda start: start[0])[1]
    return lambda block: 2.0 * (graded.values(block) > best[factor.codes(block)])[:, None]
