"""The covariates that a fit adjusts for, and how it does so."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from civlearn.arrays import Flags, Floats, Ints
from civlearn.design.design import Sample
from civlearn.design.rows import Rows
from civlearn.inference.least_squares import solve, with_intercept
from civlearn.nuisance.cross_fitting import Request, cross_fit, cross_fit_learner, split_learner
from civlearn.nuisance.selection import TermFinder, structure_rows
from civlearn.nuisance.sieve import Sieve

_MOST_BENT_INSTRUMENTS = 3


@dataclass(frozen=True, eq=False)
class Controls:
    sample: Sample
    seed: int
    linear: bool = False  # plain least squares on all rows, as 2SLS does
    learner: Any = None
    excluded: Flags | None = None  # features of `sample.x` that are instruments instead

    @cached_property
    def features(self) -> Ints:
        """The positions in `sample.x` that are adjusted for."""
        return np.arange(self.sample.x.shape[1]) if self.excluded is None else np.flatnonzero(~self.excluded)

    def x(self, rows: slice | Ints) -> Floats:
        values = self.sample.x[rows]
        return values if self.excluded is None else values[:, self.features]

    @cached_property
    def head_rows(self) -> tuple[slice | Ints, Rows]:
        """The rows on which nonlinear terms are chosen."""
        return self.sample.rows.subset(structure_rows(self.sample.x.shape[1]))

    @cached_property
    def finder(self) -> TermFinder:
        index, rows = self.head_rows
        return TermFinder(
            np.asfortranarray(self.x(index)), self.sample.covariates.continuous[self.features], rows
        )

    @cached_property
    def sieve(self) -> Sieve:
        if self.linear:
            return Sieve.linear(len(self.features))
        sample, (index, _) = self.sample, self.head_rows
        targets = [*sample.z.T[:_MOST_BENT_INSTRUMENTS], sample.w, sample.y]
        return Sieve.fit(self.finder, [target[index] for target in targets])

    @property
    def absorbed(self) -> int:
        """Degrees of freedom that the adjustment uses up. Cross-fitted residuals have paid already."""
        return len(self.features) + 1 if self.linear else 1

    def predict(self, requests: Sequence[Request]) -> Floats:
        """One column for each request."""
        rows = self.sample.rows
        if self.linear:
            return self._least_squares([request.target for request in requests])
        learners = [self._learner_for(request) for request in requests]
        predictions = np.empty((rows.count, len(requests)), order="F")
        if own := [position for position, learner in enumerate(learners) if learner is None]:
            wanted = [requests[position] for position in own]
            predictions[:, own] = cross_fit(
                lambda index: self.sieve.expand(self.x(index)), len(self.features), wanted, rows, self.seed
            )
        for position, (learner, request) in enumerate(zip(learners, requests, strict=True)):
            if learner is not None:
                predictions[:, position] = cross_fit_learner(
                    learner, self.x(slice(None)), request, rows, self.seed
                )
        return predictions

    def _learner_for(self, request: Request) -> Any:
        if self.learner is None or not len(self.features):
            return None
        regressor, classifier = split_learner(self.learner)
        two_valued = ((request.target == 0) | (request.target == 1)).all()
        return classifier if two_valued and classifier is not None else regressor

    def _least_squares(self, targets: Sequence[Floats]) -> Floats:
        rows, width = self.sample.rows, len(self.features) + 1
        moments = rows.gram(
            lambda block: with_intercept(self.x(block), *(target[block] for target in targets))
        )
        slopes = solve(moments[:width, :width], moments[:width, width:])
        return (slopes[1:].T @ self.x(slice(None)).T).T + slopes[0]
