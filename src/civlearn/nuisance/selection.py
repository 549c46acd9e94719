"""Forward selection of the nonlinear terms that stand out."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr, stdtrit

from civlearn.arrays import Flags, Floats
from civlearn.design.rows import Rows
from civlearn.inference.least_squares import side_by_side
from civlearn.nuisance.basis import CURVES, Shapes, Term
from civlearn.nuisance.forward import ForwardFit
from civlearn.nuisance.overlaps import add_cells, add_completions
from civlearn.nuisance.pattern_search import PatternSearch
from civlearn.nuisance.patterns import Grid, Pattern, Rule
from civlearn.nuisance.surfaces import add_surfaces

_ROUNDS, _MOST_PATTERNS = 5, 12
_SHORTLIST, _RIVALS = 24, 3
_MAX_PAIRED = 150
RULE_PRICE = 1.0  # standard errors that searching over thresholds adds to the largest score of noise
_GRID_LEAD = 3  # a grid goes first only if it explains this many times more than any single term


def structure_rows(width: int) -> int:
    """How many rows are enough to choose terms, at a cost that does not grow with the table."""
    return int(np.clip(1_200_000 // max(width, 1), 20_000, 40_000))


class TermFinder:
    """Scores every curve and product against a residual at once, and tests the best few exactly."""

    def __init__(self, x: Floats, continuous: Flags, rows: Rows) -> None:
        self.x, self.rows = x, rows
        self.shapes = Shapes.fit(x, continuous)
        curved = np.flatnonzero(continuous).tolist()
        self._clipped = self.shapes.clipped(x).astype(np.float32)
        self._curve_terms: list[Term] = [((j, s + 1),) for j in curved for s in range(CURVES)]
        self._curves = np.empty((len(x), len(self._curve_terms)), dtype=np.float32, order="F")
        for position, feature in enumerate(curved):
            self._curves[:, position * CURVES : (position + 1) * CURVES] = self.shapes.curves(x, feature)
        width = x.shape[1]
        # About the largest score that noise alone would reach among this many terms.
        self.threshold = float(np.sqrt(2 * np.log(len(self._curve_terms) + width * width / 2 + 10)) + 0.5)

    def select(
        self, base: Floats, target: Floats, *, extra: Floats | None = None, lenience: float = 0.0
    ) -> tuple[list[Term], list[int]]:
        """The smooth terms, and the columns of `extra`, that explain `target` beyond those of `base`."""
        extra = np.empty((len(target), 0)) if extra is None else extra
        fit, room = ForwardFit(base, target, self.rows), _room(base)
        terms: list[Term] = []
        chosen: list[int] = []
        for _ in range(_ROUNDS):
            shortlist = self._shortlist(fit.pulls, terms)
            extras = [int(j) for j in _best(_scores(extra, fit.pulls), 8)]
            values = side_by_side(extra[:, extras], self.shapes.evaluate(self.x, shortlist))
            bars = np.full(values.shape[1], self.threshold - lenience)
            if not len(bars) or not (picks := fit.pick(values, bars, room - len(terms) - len(chosen))):
                break
            chosen += [extras[pick] for pick in picks if pick < len(extras)]
            terms += [shortlist[pick - len(extras)] for pick in picks if pick >= len(extras)]
            fit.add(values[:, picks])
        return terms, chosen

    def select_with_patterns(
        self,
        base: Floats,
        target: Floats,
        search: PatternSearch,
        lenience: float,
        *,
        only_rules: bool = False,
        thorough: bool = True,
    ) -> tuple[list[Term], list[Pattern]]:
        """The smooth terms and the patterns that explain `target`. The two kinds compete in each round.

        A `thorough` search also tries the costly shapes.
        """
        fit, room, bar = ForwardFit(base, target, self.rows), _room(base), self.threshold - lenience
        terms: list[Term] = []
        patterns: list[Pattern] = []
        smooth_rounds = 0
        for _ in range(_ROUNDS + _MOST_PATTERNS):
            if patterns and fit.design.shape[1] > len(target) / 4:
                break
            shortlist = self._shortlist(fit.pulls, terms) if smooth_rounds < _ROUNDS else []
            values, bars = self.shapes.evaluate(self.x, shortlist), np.full(len(shortlist), bar)
            rival = fit.gains(values[:, :_RIVALS])[0].max(initial=0)
            proposals = [search.best_rule(fit, patterns, bar + RULE_PRICE, rival, thorough=thorough)]
            proposals += [] if only_rules else [search.best_cycle(fit, bar + RULE_PRICE)]
            best = max(filter(None, proposals), key=lambda proposal: proposal.margin, default=None)
            if best is not None:
                values = side_by_side(values, best.column)
                bars = np.append(bars, among_clusters(best.bar, self.rows.units))
            picks = (
                fit.pick(values, bars, room - len(terms) - len(patterns), len(shortlist)) if len(bars) else []
            )

            grid = None if only_rules else search.best_grid(fit, self._terms_by_feature(terms, patterns))
            if grid and _goes_first(fit, grid[0], hats := grid[1].columns(self.x), values[:, picks[:1]]):
                patterns += search.add_grid(fit, grid[1], hats)
                continue
            if not picks:
                if only_rules or not thorough or not (hidden := search.hidden_cycle(fit, bar + RULE_PRICE)):
                    break
                patterns += search.add_cycle(fit, hidden)
                continue
            if smooth := [pick for pick in picks if pick < len(shortlist)]:
                terms += [shortlist[pick] for pick in smooth]
                fit.add(values[:, smooth])
            if best is None or len(smooth) == len(picks):
                smooth_rounds += 1
            elif isinstance(best.pattern, Rule):
                patterns.append(best.pattern)
                fit.add(best.column[:, None])
            else:
                patterns += search.add_cycle(fit, best.pattern)
        if only_rules:
            return terms, patterns
        pieces = [{feature for feature, _ in term} for term in terms] + [one.features for one in patterns]
        patterns += add_completions(fit, self.x, patterns)
        if thorough:
            patterns += add_cells(fit, self.x, patterns)
            patterns += add_surfaces(fit, self.x, search.graded_axes, pieces)
        return terms, patterns

    def _terms_by_feature(self, terms: Sequence[Term], patterns: Sequence[Pattern]) -> list[int]:
        counts = [2] * self.x.shape[1]  # the intercept and the slope
        for term in terms:
            counts[term[0][0]] += len(term) == 1
        for pattern in patterns:
            if isinstance(pattern, Grid):
                counts[pattern.axis.features[0]] += len(pattern.knots)
        return counts

    def _shortlist(self, left: Floats, chosen: Sequence[Term]) -> list[Term]:
        left = left.astype(np.float32)
        found = {}
        scores = _scores(self._curves, left)
        for position in _best(scores, _SHORTLIST):
            found[self._curve_terms[position]] = scores[position]
        # Features come strongest first, so a wide table loses only unlikely pairs.
        parents: list[Term] = [((j, 0),) for j in range(min(self.x.shape[1], _MAX_PAIRED))]
        growing = [term for term in chosen if len(term) < 3]
        values = np.c_[
            self._clipped[:, : len(parents)], self.shapes.evaluate(self.x, growing).astype(np.float32)
        ]
        parents += growing
        scores = _scores(self._clipped, values * left[:, None])
        for position in _best(scores.ravel(), 2 * _SHORTLIST):
            feature, parent = divmod(int(position), len(parents))
            if all(feature != other for other, _ in parents[parent]):
                found[tuple(sorted((*parents[parent], (feature, 0))))] = scores[feature, parent]
        return sorted(found.keys() - set(chosen), key=lambda term: -found[term])[:_SHORTLIST]


def _room(base: Floats) -> int:
    return min(60, (len(base) - base.shape[1]) // 25)


def _goes_first(fit: ForwardFit, gain: float, grid: Floats, rival: Floats) -> bool:
    """Whether there is room for a grid, it far outdoes any `rival`, and it gives what its bins promised."""
    if fit.design.shape[1] + grid.shape[1] > len(grid) / 4:
        return False
    return gain > _GRID_LEAD * fit.gains(rival)[0].sum() and fit.explained(grid) > gain * fit.noise / 2


def among_clusters(bar: float, units: int) -> float:
    """A robust score cannot exceed the root of the clusters, so its bar comes from Student's t."""
    t = stdtrit(units - 1, ndtr(-bar))
    return float(t * np.sqrt(units / (t * t + units - 1)))


def _scores(features: Floats, left: Floats) -> Floats:
    squares = np.square(left)
    # In slices, since squaring a wide table's curves at once would double the memory.
    spread = [np.square(part) @ squares for part in np.array_split(features.T, 1 + features.shape[1] // 64)]
    return np.abs(features.T @ left) / np.sqrt(np.concatenate(spread) + 1e-20)


def _best(scores: Floats, count: int) -> np.ndarray:
    order = np.argsort(-scores, kind="stable")[:count]
    return order[scores[order] > 2.0]
