"""The covariates that a fit adjusts for, and how it does so."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit

from civlearn.arrays import Flags, Floats, Ints
from civlearn.design.design import Design, RowFunction, Sample
from civlearn.inference.least_squares import logistic, side_by_side, with_intercept
from civlearn.inference.projection import Projection, project, project_instruments
from civlearn.nuisance.boosting import boosted, needs_boosting
from civlearn.nuisance.cross_fitting import Request, cross_fit, cross_fit_learner, split_learner
from civlearn.nuisance.pattern_search import PatternSearch
from civlearn.nuisance.selection import TermFinder, structure_rows
from civlearn.nuisance.sieve import Sieve

_MOST_CURVED_INSTRUMENTS = 3
_CLUSTER_SPECIFIC = 0.3  # a feature with this share of its variance in one cluster is lost with that cluster


@dataclass(frozen=True, eq=False)
class Controls:
    design: Design
    seed: int
    linear: bool = False  # plain least squares on the columns, as 2SLS does
    learner: Any = None
    excluded: Flags | None = None  # features of the covariates that are instruments instead

    @cached_property
    def features(self) -> Ints:
        """The positions among the covariates' features that are adjusted for."""
        width = len(self.design.covariates.features)
        return np.arange(width) if self.excluded is None else np.flatnonzero(~self.excluded)

    def x(self, block: Sample) -> Floats:
        return block.x if self.excluded is None else block.x[:, self.features]

    @cached_property
    def head(self) -> Sample:
        """The rows on which nonlinear terms are chosen."""
        return self.design.subset(structure_rows(len(self.design.covariates.features)))

    @cached_property
    def finder(self) -> TermFinder:
        continuous = self.design.covariates.continuous[self.features]
        return TermFinder(np.asfortranarray(self.x(self.head)), continuous, self.head.rows)

    @cached_property
    def sieve(self) -> Sieve:
        if self.linear:
            return Sieve.linear(len(self.features))
        head = self.head
        targets = [*head.z[:].T[:_MOST_CURVED_INSTRUMENTS], head.w, head.y, *head.v.T]
        return Sieve.fit(self.finder, targets, self.pattern_search())

    def pattern_search(self) -> PatternSearch:
        head = self.head
        fixed = [*head.z.T[:_MOST_CURVED_INSTRUMENTS], head.w]
        return PatternSearch(self.finder.x, range(len(self.features)), fixed, self.design.count)

    @cached_property
    def cluster_specific(self) -> Flags:
        """Features, such as a cluster's own indicator, that a fit without that cluster cannot learn."""
        x, rows = self.x(self.head), self.head.rows
        if rows.cluster is None:
            return np.zeros(x.shape[1], dtype=bool)
        squares = rows.unit_sums((x - x.mean(axis=0)) ** 2)
        return squares.max(axis=0) > _CLUSTER_SPECIFIC * squares.sum(axis=0)

    @property
    def can_cross_fit(self) -> bool:
        """Whether a row can be predicted from the other folds alone."""
        return not (self.linear or self.design.absorbed or self.cluster_specific.any())

    @cached_property
    def projection(self) -> Projection:
        """The named instruments, the outcome and the treatment, less what the controls fit."""
        if self.learner is None:
            return project_instruments(self.design, self._regressors)
        return self.partial_out(lambda block: side_by_side(block.z, block.y, block.w))

    def partial_out(self, targets: RowFunction) -> Projection:
        """Columns less what the controls and the fixed effects fit."""
        if self.learner is None or not len(self.features):
            return project(self.design, self._regressors, targets)
        sample = self.design.in_memory("A learner")
        values = sample.rows.within(sample.values(targets))
        fitted = self.predict([Request(sample.lookup(column)) for column in values.T])
        left, specific = sample.lookup(values - sample.values(fitted)), self.cluster_specific
        return project(sample, lambda block: with_intercept(self.x(block)[:, specific]), left)

    def predict(self, requests: Sequence[Request]) -> RowFunction:
        """A column for each request, from models that never saw the row."""
        learners = [self._learner_for(request) for request in requests]
        if all(learner is None for learner in learners):
            return cross_fit(self.design, self._basis, len(self.features), requests, self.seed)
        sample = self.design.in_memory("A learner")
        columns = [
            sample.values(cross_fit(sample, self._basis, len(self.features), [request], self.seed))
            if learner is None
            else cross_fit_learner(learner, self.x(sample), request, sample, self.seed)
            for learner, request in zip(learners, requests, strict=True)
        ]
        return sample.lookup(side_by_side(*columns))

    def _basis(self, block: Sample) -> Floats:
        return self.sieve.expand(self.x(block))

    @cached_property
    def _regressors(self) -> RowFunction:
        """The basis; the chance of each two-valued column, whose link no basis term has; and any trees."""
        if self.linear or not len(self.features):
            return lambda block: with_intercept(self.x(block))
        head = self.head
        basis, z = self._basis(head), head.z[:]
        flags = [head.w] if head.treatment.binary else []
        if z.shape[1] == 1 and not head.instruments.continuous[0]:
            flags.append((z[:, 0] > 0).astype(float))
        odds = np.reshape([logistic(basis, flag, head.rows.weights) for flag in flags], (-1, basis.shape[1]))
        trees = []
        if needs_boosting(self.design, self.finder, self.sieve):
            sample = self.design.in_memory("Boosting")
            trees = [sample.lookup(boosted(sample, self.x(sample), self.seed))]

        def regressors(block: Sample) -> Floats:
            values = self._basis(block)
            return side_by_side(values, expit(values @ odds.T), *(fitted(block) for fitted in trees))

        return self.design.cached(regressors)

    def _learner_for(self, request: Request) -> Any:
        if self.learner is None or not len(self.features):
            return None
        regressor, classifier = split_learner(self.learner)
        two_valued = np.isin(request.target(self.head), (0, 1)).all()
        return classifier if two_valued and classifier is not None else regressor
