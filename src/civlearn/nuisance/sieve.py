"""The default nuisance model's features: linear terms, those that stand out, and curves of each index."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from civlearn.arrays import Floats
from civlearn.inference.least_squares import least_squares, residual, side_by_side, with_intercept
from civlearn.nuisance.basis import Shapes, Term
from civlearn.nuisance.forward import ROWS_TO_SEE
from civlearn.nuisance.joint import beyond_earlier, clearest_sum
from civlearn.nuisance.pattern_search import PatternSearch
from civlearn.nuisance.patterns import Grid, Pattern, Rule, Staircase, Wave, pattern_columns
from civlearn.nuisance.selection import TermFinder

_INDEX_CURVES, _SMOOTH_CURVES = 3, 7
_UNITS_FOR_INDEX = 400  # an index fitted on fewer rows or clusters carries their noise across folds
_LEAST_CORRELATION = 0.1  # of a target with its index; over so short a range any link is straight
_LENIENCE = 0.6  # a needless control costs little, and a missing one biases
_PATCHWORK = 14  # patterns across features; about all that one search has rounds for
_TANGLED = 6  # pieces across features; even a large table then holds more, too faint to see
_AMPLE_ROWS = 300  # with fewer, a needless control does cost


@dataclass(frozen=True)
class Sieve:
    shapes: Shapes
    terms: tuple[Term, ...]
    indices: Floats  # each target's fitted slopes; a link function is a curve in such an index
    index_shapes: Shapes
    patterns: tuple[Pattern, ...] = ()
    is_patchwork: bool = False  # an instrument needed so many rules across features that it likely has more

    @classmethod
    def linear(cls, width: int) -> Sieve:
        straight = Shapes.fit(np.empty((0, width)), np.zeros(width, dtype=bool))
        return cls(straight, (), np.empty((width + 1, 0)), straight)

    @classmethod
    def fit(
        cls,
        finder: TermFinder,
        targets: Sequence[Floats],
        search: PatternSearch | None = None,
        instruments: int = 0,
        given: Sequence[Floats] = (),
    ) -> Sieve:
        """Terms that explain any of the `targets`, beyond what is `given`. With no `search` all are smooth.

        Bias needs a miss in both an instrument and the outcome, so only the first targets, which serve as
        `instruments`, get a thorough search. If the terms matter, the sum of targets that shows them best is
        searched afresh: it places edges more exactly, and finds parts too faint in each target alone.
        """
        if not finder.x.shape[1]:
            return cls.linear(0)
        sieve, rows, every = cls._with_indices(finder, (), (), targets), finder.rows, side_by_side(*targets)
        search = search or PatternSearch(finder.x[:, :0], rows, [], 0)
        basis = first = side_by_side(sieve.expand(finder.x), *given)
        ample = len(basis) >= _AMPLE_ROWS
        for slopes in sieve.indices.T:
            search.add_index(slopes[1:])

        def extended(base: Floats, target: Floats, *, thorough: bool) -> Sieve:
            terms, found = finder.select_with_patterns(
                base, target, search, _LENIENCE * ample, thorough=ample and thorough
            )
            if not terms and not found:
                return sieve
            smooth, patterns = tuple(dict.fromkeys((*sieve.terms, *terms))), (*sieve.patterns, *found)
            smooth = _filled_in(smooth, patterns) if ample else smooth
            patched = thorough and sum(len(one.features) > 1 for one in found) >= _PATCHWORK
            wider = cls._with_indices(finder, smooth, patterns, targets)
            return replace(wider, is_patchwork=sieve.is_patchwork or patched)

        for position in range(len(targets)):
            if (target := beyond_earlier(every[:, : position + 1], basis, rows)) is None:
                continue
            if (wider := extended(basis, target, thorough=position < instruments)) is not sieve:
                sieve, basis = wider, side_by_side(wider.expand(finder.x), *given)
        tangled = sum(len(piece) > 1 for piece in sieve.pieces) >= _TANGLED
        if not (ample and instruments and (tangled or len(basis) <= ROWS_TO_SEE)):
            return sieve
        straight = with_intercept(finder.x, *given)
        before, after = (residual(one, every, rows) for one in (straight, basis))
        weights = clearest_sum(before, after, instruments, rows, search.total)
        if weights is None:
            return sieve
        search.add_index(least_squares(straight, every @ weights, rows)[1 : 1 + finder.x.shape[1]])
        # Terms of time are many and lightly tested. Chosen on a sum, they would fit the noise that it shares.
        kept = [one for one in sieve.patterns if isinstance(one, Wave | Grid | Staircase)]
        return extended(side_by_side(first, pattern_columns(finder.x, kept)), every @ weights, thorough=True)

    @classmethod
    def _with_indices(
        cls,
        finder: TermFinder,
        terms: tuple[Term, ...],
        patterns: tuple[Pattern, ...],
        targets: Sequence[Floats],
    ) -> Sieve:
        features = with_intercept(
            finder.x, finder.shapes.evaluate(finder.x, terms), pattern_columns(finder.x, patterns)
        )
        slopes = least_squares(features, side_by_side(*targets), finder.rows)
        fitted = (slopes.T @ features.T).T
        slopes[0] -= fitted.mean(axis=0)
        spread = fitted.std(axis=0)
        kept = (spread > _LEAST_CORRELATION * np.std(targets, axis=1)) & (
            finder.rows.units >= _UNITS_FOR_INDEX
        )
        slopes = slopes[:, kept] / spread[kept]
        # Rounding makes rows with equal covariates exactly equal, so that they share a side of each knot.
        indices = (slopes.T @ features.T).T.round(9)
        index_shapes = Shapes.fit(indices, np.ones(slopes.shape[1], dtype=bool), _INDEX_CURVES)
        return cls(finder.shapes, terms, slopes, index_shapes, patterns)

    @property
    def pieces(self) -> list[list[int]]:
        """The features of each term and pattern."""
        smooth = [[feature for feature, _ in term] for term in self.terms]
        return smooth + [sorted(pattern.features) for pattern in self.patterns]

    def expand(self, x: Floats) -> Floats:
        features = with_intercept(x, self.shapes.evaluate(x, self.terms), pattern_columns(x, self.patterns))
        if not self.indices.shape[1]:
            return features
        indices = (self.indices.T @ features.T).T
        curves = (self.index_shapes.curves(indices, j, _INDEX_CURVES) for j in range(indices.shape[1]))
        return side_by_side(features, *curves)


def _filled_in(terms: Sequence[Term], patterns: Sequence[Pattern]) -> tuple[Term, ...]:
    """A feature with several curves or steps has more, too small to see, so it gets all the smooth ones."""
    curves = Counter(term[0][0] for term in terms if len(term) == 1)
    steps = (rule.features for rule in patterns if isinstance(rule, Rule))
    curves.update(min(features) for features in steps if len(features) == 1)
    smooth = [
        ((feature, shape + 1),)
        for feature in curves
        if curves[feature] > 1
        for shape in range(_SMOOTH_CURVES)
    ]
    return tuple(dict.fromkeys((*terms, *smooth)))
