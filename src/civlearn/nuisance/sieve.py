"""The default nuisance model's features: linear terms, those that stand out, and bends of each index."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from civlearn.arrays import Floats
from civlearn.inference.least_squares import least_squares, with_intercept
from civlearn.nuisance.basis import Shapes, Term
from civlearn.nuisance.selection import TermFinder

_INDEX_BENDS, _SMOOTH_BENDS = 3, 7
_UNITS_FOR_INDEX = 400  # an index fitted on fewer rows or clusters carries their noise across folds
_LENIENCE = 0.6  # a needless control costs little, and a missing one biases


@dataclass(frozen=True)
class Sieve:
    shapes: Shapes
    terms: tuple[Term, ...]
    indices: Floats  # each target's fitted slopes; a link function is a bend of such an index
    index_shapes: Shapes

    @classmethod
    def linear(cls, width: int) -> "Sieve":
        unbent = Shapes.fit(np.empty((0, width)), np.zeros(width, dtype=bool))
        return cls(unbent, (), np.empty((width + 1, 0)), unbent)

    @classmethod
    def fit(cls, finder: TermFinder, targets: Sequence[Floats]) -> "Sieve":
        if not finder.x.shape[1]:
            return cls.linear(0)
        sieve = cls._with_indices(finder, (), targets)
        for target in targets:
            found, _ = finder.select(sieve.expand(finder.x), target, lenience=_LENIENCE)
            if found:
                sieve = cls._with_indices(finder, _filled_in((*sieve.terms, *found)), targets)
        return sieve

    @classmethod
    def _with_indices(cls, finder: TermFinder, terms: tuple[Term, ...], targets: Sequence[Floats]) -> "Sieve":
        features = with_intercept(finder.x, finder.shapes.evaluate(finder.x, terms))
        slopes = least_squares(features, np.column_stack(targets), finder.rows)
        slopes[0] -= (features @ slopes).mean(axis=0)
        slopes /= (features @ slopes).std(axis=0) + 1e-12
        if finder.rows.units < _UNITS_FOR_INDEX:
            slopes = slopes[:, :0]
        # Rounding makes rows with equal covariates exactly equal, so that they share a side of each knot.
        indices = (features @ slopes).round(9)
        return cls(finder.shapes, terms, slopes, Shapes.fit(indices, np.ones(slopes.shape[1], dtype=bool)))

    def expand(self, x: Floats) -> Floats:
        features = with_intercept(x, self.shapes.evaluate(x, self.terms))
        if not self.indices.shape[1]:
            return features
        indices = features @ self.indices
        bends = (self.index_shapes.bends(indices, j, _INDEX_BENDS) for j in range(indices.shape[1]))
        return np.concatenate([features, *bends], axis=1)


def _filled_in(terms: Sequence[Term]) -> tuple[Term, ...]:
    """A feature with several bends has more that are too small to see, so it gets all the smooth ones."""
    bends = Counter(term[0][0] for term in terms if len(term) == 1)
    smooth = [
        ((feature, shape + 1),) for feature in bends if bends[feature] > 1 for shape in range(_SMOOTH_BENDS)
    ]
    return tuple(dict.fromkeys((*terms, *smooth)))
