"""The rule, cycle or grid that best explains what a fit has left."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product

import numpy as np

from civlearn.arrays import Floats
from civlearn.design.rows import Rows
from civlearn.nuisance.bins import Bins
from civlearn.nuisance.cycles import add_cycle
from civlearn.nuisance.edges import other_edges, with_more_weights
from civlearn.nuisance.forward import ForwardFit
from civlearn.nuisance.jumps import add_jumps
from civlearn.nuisance.patterns import Axis, Condition, Grid, Pattern, Rule, Wave, pattern_columns
from civlearn.nuisance.rules import MOST_CONDITIONS, sharpened

_MOST_AXES, _MOST_COARSE = 60, 120  # features come strongest first, so a wide table loses little
_SEEDS = 3
_MOST_TIMES, _LEAST_SUBGROUP = 3, 50  # features and rows, for a cycle within a subgroup
_LEAST_ROWS, _LEAST_CLUSTERS = 200, 100
_ROUGH = 0.75  # the share of its final gain that a rough rule shows already
_PROMISING = 0.3  # of the best rough rule's gain, for a pair of features to be tried together
_THOROUGH_ROUNDS = 3  # a slanting or round edge that matters is found early
_CYCLE_PRICE = 9.0  # the chi-squared that searching a thousand frequencies costs, beyond a rule's
_WEIGHT_PRICE = 3.0  # likewise, fitting one more weight of an oblique threshold
_FREE_LEAD = 1.4  # free weights can patch several plain rules roughly, so they must do clearly better


@dataclass(frozen=True)
class Proposal:
    margin: float  # of its squared score over its squared bar
    bar: float
    column: Floats  # on which it is tested
    pattern: Rule | Wave


class PatternSearch:
    def __init__(self, x: Floats, rows: Rows, fixed: Sequence[Floats], total: int) -> None:
        """`fixed` are the instruments and the treatment, and `total` counts the rows of the whole table."""
        self.x, self.total = x, total
        bins = (Bins(Axis((j,)), x) for j in range(min(x.shape[1], _MOST_AXES)) if len(x) >= _LEAST_ROWS)
        self._bins = [own for own in bins if own.occupied == 2 or _takes_patterns(own, rows, fixed)]
        self.features = {own.axis.features[0] for own in self._bins}
        self._graded = {own.axis.features[0] for own in self._bins if own.occupied > 2}
        self._slopes = x[:, :_MOST_AXES].astype(np.float32)
        self._coarse: list[Condition] = []
        self._steps = np.empty((len(x), 0), dtype=np.float32)
        self._add_steps(self._bins)

    def add_index(self, slopes: Floats) -> None:
        """Let a threshold fall on the weighted sum of the features that have the largest `slopes`."""
        usable = sorted(self.features)
        slopes = slopes[usable]
        kept = np.flatnonzero(np.abs(slopes) > 0.2 * np.abs(slopes).max(initial=0))
        if 1 < len(kept) <= 10:
            weights = slopes[kept] / np.linalg.norm(slopes[kept])
            axis = Axis(tuple(usable[j] for j in kept), tuple(weights.tolist()))
            self._bins = [*self._bins, Bins(axis, self.x)]

    def best_rule(
        self, fit: ForwardFit, found: Sequence[Pattern], bar: float, rival: float, *, thorough: bool
    ) -> Proposal | None:
        """None if no rough rule reaches the bar, and comes near the gain of a `rival` term."""
        if not (seeds := self._seeds(fit.pulls, found)):
            return None
        gains, inflation = fit.gains(pattern_columns(self.x, seeds))
        if gains[best := int(gains.argmax())] < max(bar**2, _ROUGH * rival):
            return None
        narrower = partial(self._narrower, pulls=fit.pulls)
        rules = [sharpened(fit, self.x, seeds[best], narrower, bar**2 * inflation[best])]
        if fit.is_small or (thorough and len(found) < _THOROUGH_ROUNDS):
            order = np.argsort(-gains, kind="stable")
            corners = rules + [seeds[j] for j in order if gains[j] > _PROMISING * gains[best]]
            rules += other_edges(fit, self.x, corners, self._graded, sorted(self.features - self._graded))
            rules = [with_more_weights(fit, self.x, rule, sorted(self.features)) for rule in rules]
        columns = pattern_columns(self.x, rules)
        least = np.array([bar**2 + _WEIGHT_PRICE * rule.free_weights for rule in rules])
        lead = np.array([_FREE_LEAD if rule.free_weights else 1.0 for rule in rules])
        best = int(np.argmax((fit.gains(columns)[0] - least) / lead)) if len(rules) > 1 else 0
        return _proposal(fit, rules[best], columns[:, best], least[best])

    def best_cycle(self, fit: ForwardFit, bar: float) -> Proposal | None:
        return self._best_cycle(fit, self._indices, [Rule(())], bar**2 + _CYCLE_PRICE)

    def hidden_cycle(self, fit: ForwardFit, bar: float) -> Wave | None:
        """One that shows only within a subgroup, since the others' cycles cancel it."""
        times = sorted(self._indices, key=lambda own: -own.occupied)[:_MOST_TIMES]
        least = bar**2 + _CYCLE_PRICE + 2 * np.log(1 + len(self._subgroups))
        best = self._best_cycle(fit, times, self._subgroups, least)
        return best.pattern if best and isinstance(best.pattern, Wave) else None

    def best_grid(self, fit: ForwardFit, used: Sequence[int]) -> tuple[float, Grid] | None:
        """`used` counts the terms that each feature has to itself."""
        pulls, best = fit.pulls, (0.0, 0, 0)
        for position, own in enumerate(self._bins):
            if len(own.axis.features) == 1 and (own.axis.frequency or own.is_index):
                taken = 0 if own.axis.frequency else used[own.axis.features[0]]
                best = max(best, (*own.best_grid(pulls, fit.rows, self.total, taken), position))
        return (best[0], self._bins[best[2]].grid(best[1])) if best[0] else None

    def add_cycle(self, fit: ForwardFit, first: Wave) -> list[Pattern]:
        """Add what matters of a cycle to the fit, and let later rules and grids use its phase."""
        added, phase = add_cycle(fit, self.x, first, self._bins_of(Axis((first.feature,))), self._subgroups)
        self._bins = [*self._bins, phase]
        self._add_steps([phase])
        return added

    def add_grid(self, fit: ForwardFit, grid: Grid, hats: Floats) -> list[Pattern]:
        """Add the grid, whose columns are `hats`, and the jumps that it blurs."""
        pulls = fit.pulls
        fit.add(hats)
        return [grid, *add_jumps(fit, self.x, self._bins_of(grid.axis), pulls)]

    @property
    def graded_axes(self) -> list[Bins]:
        return [self._bins_of(Axis((feature,))) for feature in sorted(self._graded)]

    @property
    def _indices(self) -> list[Bins]:
        return [own for own in self._bins if own.axis == Axis(own.axis.features[:1]) and own.is_index]

    @cached_property
    def _subgroups(self) -> list[Rule]:
        """The rows at each two-valued feature's rarer value, which is the farther from its mean of 0."""
        flags = [own for own in self._bins if own.occupied == 2 and len(own.axis.features) == 1]
        large = [own for own in flags if min(own.counts[own.counts > 0]) >= _LEAST_SUBGROUP]
        return [Rule((Condition(own.axis, 0.0, bool(own.counts[0] > own.counts[-1])),)) for own in large]

    def _best_cycle(
        self, fit: ForwardFit, axes: Sequence[Bins], subgroups: Sequence[Rule], least_gain: float
    ) -> Proposal | None:
        best = None
        for subgroup in subgroups if axes else ():
            pulls = fit.pulls * subgroup.columns(self.x)
            squares = float(pulls @ pulls) + 1e-300
            for own in axes:
                power, peak = own.best_cycle(own.sums(pulls), squares)
                if power > (best[0] if best else least_gain):
                    best = power, peak, own, subgroup, pulls, squares
        if best is None:
            return None
        _, peak, own, subgroup, pulls, squares = best
        frequency, order = own.fundamental(own.sums(pulls), squares, peak)
        first = Wave(own.axis.features[0], frequency)
        waves = replace(first, frequency=frequency * order, within=subgroup).columns(self.x)
        return _proposal(fit, first, waves @ (pulls @ waves), least_gain)

    def _bins_of(self, axis: Axis) -> Bins:
        return next(own for own in self._bins if own.axis == axis)

    def _add_steps(self, bins: Sequence[Bins]) -> None:
        """A few thresholds of each axis, standardised, whose products show where rules may lie."""
        cuts = [(own, float(cut)) for own in bins for cut in own.coarse_cuts()][:_MOST_COARSE]
        steps = np.empty((len(self.x), len(cuts)), dtype=np.float32, order="F")
        for column, (own, cut) in zip(steps.T, cuts, strict=True):
            column[:] = own.values > cut
            share = column.mean()
            column -= share
            column /= np.sqrt(share * (1 - share)) + 1e-12
        self._coarse = [*self._coarse, *(Condition(own.axis, cut) for own, cut in cuts)]
        self._steps = np.concatenate([self._steps, steps], axis=1) if self._steps.size else steps

    def _seeds(self, pulls: Floats, found: Sequence[Pattern]) -> list[Rule]:
        """The best thresholds, the corners of the best pairs, a change of slope, and parts of rules."""
        if not self._coarse:
            return []
        steps = [(*own.best_step(own.sums(pulls)), own.axis) for own in self._bins if own.occupied > 2]
        steps.sort(key=lambda step: -step[0])
        seeds = [Rule((Condition(axis, cut),)) for _, cut, axis in steps[:_SEEDS]]

        scores = np.abs(np.triu(self._steps.T @ (self._steps * pulls.astype(np.float32)[:, None]), 1))
        for place in np.argsort(-scores, axis=None, kind="stable")[: _SEEDS - 1]:
            pair = [self._coarse[j] for j in divmod(int(place), len(scores))]
            for sides in product((True, False), repeat=2):
                seeds.append(
                    Rule(tuple(replace(one, above=side) for one, side in zip(pair, sides, strict=True)))
                )

        pulled = self._slopes * pulls.astype(np.float32)[:, None]
        scores = np.abs(self._steps.T @ pulled) / np.sqrt(np.einsum("ij,ij->j", pulled, pulled) + 1e-20)
        step, slope = np.unravel_index(scores.argmax(), scores.shape)
        seeds.append(Rule((self._coarse[step],), int(slope)))

        for rule in [one for one in found if isinstance(one, Rule) and one.slope is None][-_SEEDS:]:
            if len(rule.conditions) < MOST_CONDITIONS:
                seeds.append(Rule((self._narrower(rule, pulls), *rule.conditions)))
            seeds.append(
                replace(
                    rule,
                    slope=int(
                        np.abs((rule.columns(self.x) * pulls).astype(np.float32) @ self._slopes).argmax()
                    ),
                )
            )
        return seeds

    def _narrower(self, rule: Rule, pulls: Floats) -> Condition:
        """The coarse threshold that best splits the residuals within a rule."""
        inside = np.flatnonzero(column := rule.columns(self.x))
        if not len(inside):
            return self._coarse[0]
        steps, own = self._steps[inside], (column * pulls)[inside]
        scores = ((own - own.mean()).astype(np.float32) @ steps) ** 2 / (steps.var(axis=0) + 1e-3)
        return self._coarse[int(scores.argmax())]


def _takes_patterns(own: Bins, rows: Rows, fixed: Sequence[Floats]) -> bool:
    """Patterns could learn a few clusters by heart, or absorb a policy that varies only by year.

    Such a design rests on the covariate's effect being smooth.
    """
    if rows.cluster is not None and own.is_constant_within(rows.cluster):
        return rows.units >= _LEAST_CLUSTERS
    return not any(map(own.determines, fixed))


def _proposal(fit: ForwardFit, pattern: Rule | Wave, column: Floats, least_gain: float) -> Proposal | None:
    margin = float(fit.gains(column[:, None])[0][0]) - least_gain
    return Proposal(margin, least_gain**0.5, column, pattern) if margin > 0 else None
