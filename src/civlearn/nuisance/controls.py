"""The covariates that a fit adjusts for, and how it does so."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit

from civlearn.arrays import Flags, Floats, Ints
from civlearn.design.design import Design, RowFunction, Sample
from civlearn.inference.least_squares import logistic, residual, side_by_side, with_intercept
from civlearn.inference.projection import Projection, project, project_instruments
from civlearn.nuisance.boosting import MOST_BOOSTED_ROWS, boosted, neighbours_agree
from civlearn.nuisance.cross_fitting import Request, cross_fit
from civlearn.nuisance.learner_columns import named_columns
from civlearn.nuisance.learners import completed, cross_fit_learner, split_learner
from civlearn.nuisance.pattern_search import PatternSearch
from civlearn.nuisance.selection import TermFinder, structure_rows
from civlearn.nuisance.sieve import Sieve

_MOST_CURVED_INSTRUMENTS = 3
_NONLINEAR_SHARE = 0.1  # of what is left of an instrument; where the terms fit less, trees would add little
_EVENTS_PER_TERM = 3
_CLUSTER_SPECIFIC = 0.3  # a feature with this share of its variance in one cluster is lost with that cluster


@dataclass(frozen=True, eq=False)
class Controls:
    design: Design
    seed: int
    linear: bool = False  # plain least squares on the columns, as 2SLS does
    learner: Any = None
    excluded: Flags | None = None  # features of the covariates that are instruments instead
    given: RowFunction | None = None  # further columns, which enter linearly
    target: str = "all"  # whose effect is wanted
    by_level: tuple[RowFunction, ...] = ()  # terms of the basis in which a category's levels differ
    interactions: tuple[tuple[str, ...], ...] = ()  # their columns, and those of cells that are absorbed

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
        named = head.z[:].T[:_MOST_CURVED_INSTRUMENTS]
        targets = [*named, head.w, head.y, *head.v.T]
        given = [term(head) for term in self.by_level]
        return Sieve.fit(self.finder, targets, self.pattern_search(), max(len(named), 1), given)

    @property
    def pieces(self) -> list[tuple[str, ...]]:
        """For each term that the sieve added, the column of each of its features."""
        columns = [self.design.covariates.features[j].column for j in self.features]
        return [tuple(columns[j] for j in piece) for piece in self.sieve.pieces]

    def pattern_search(self) -> PatternSearch:
        """A new one, since a search keeps what it finds."""
        return copy(self._search)

    @cached_property
    def _search(self) -> PatternSearch:
        fixed = [*self.head.z[:].T[:_MOST_CURVED_INSTRUMENTS], self.head.w]
        return PatternSearch(self.finder.x, self.head.rows, fixed, self.design.count)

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
        return not (self.linear or self.design.absorbed or self.given or self.cluster_specific.any())

    @cached_property
    def projection(self) -> Projection:
        """The named instruments, the outcome and the treatment, less what the controls fit."""
        if self._learns and self.can_cross_fit:
            return self.partial_out(_own_columns)
        return project_instruments(self.design, self.regressors)

    @cached_property
    def projection_without_trees(self) -> Projection | None:
        """None if no trees were needed."""
        if not self._features_for_trees:
            return None
        return project_instruments(
            self.design, lambda block: side_by_side(self._basis(block), *self._given(block))
        )

    def partial_out(self, targets: RowFunction) -> Projection:
        """Columns less what the controls and the fixed effects fit."""
        if not self._learns:
            return project(self.design, self.regressors, targets)
        if not self.can_cross_fit:
            return project(self.design, self._with_learned(targets), targets)
        fitted = self._learned(targets)
        return project(self.design, lambda b: np.ones((b.count, 1)), lambda b: targets(b) - fitted(b))

    def predict(self, requests: Sequence[Request]) -> RowFunction:
        """A column for each request, from models that never saw the row."""
        if not self._learns:
            return self._cross_fit(requests)
        sample, (regressor, classifier) = self.design.in_memory("A learner"), split_learner(self.learner)
        columns = []
        for request in requests:
            learner = classifier if classifier is not None and _is_flag(request.target(sample)) else regressor
            if learner is None:
                columns.append(sample.values(self._cross_fit([request])))
                continue
            x = named_columns(sample, self.features, learner)
            learned = cross_fit_learner(learner, x, request, sample, self.seed)
            if self.can_cross_fit:  # otherwise the covariates join it in a projection
                learned = completed(sample, self._linear, request, learned, self.seed)
            columns.append(learned)
        return sample.lookup(side_by_side(*columns))

    @cached_property
    def regressors(self) -> RowFunction:
        """The basis and any trees, and the chance of each two-valued column, whose link no basis term has."""
        if self._learns:
            return self._with_learned(_own_columns)
        if self.linear or not len(self.features):
            return self._linear
        head = self.head
        basis, flags = self._flexible(head), [head.w] if head.treatment.binary else []
        if len(head.instruments.features) == 1 and not head.instruments.continuous[0]:
            flags.append((head.z[:][:, 0] > 0).astype(float))
        # With few rows for each term, a logistic fit separates the two values by chance.
        flags = [f for f in flags if min(f.sum(), (1 - f).sum()) >= _EVENTS_PER_TERM * basis.shape[1]]
        odds = np.reshape([logistic(basis, flag, head.rows.weights) for flag in flags], (-1, basis.shape[1]))

        def regressors(block: Sample) -> Floats:
            values = self._flexible(block)
            return side_by_side(values, expit(odds @ values.T).T, *self._given(block))

        return self.design.cached(regressors)

    @property
    def _learns(self) -> bool:
        return self.learner is not None and len(self.features) > 0

    def _cross_fit(self, requests: Sequence[Request]) -> RowFunction:
        """A chance ends up in a denominator, so it is not extrapolated into a feature's far tail."""
        width = len(self.features)

        def trimmed(block: Sample) -> Floats:
            values = np.array(self._flexible(block), order="F")
            values[:, 1 : 1 + width] = self.sieve.shapes.clipped(self.x(block))
            return values

        basis = trimmed if any(request.probability for request in requests) else self._flexible
        return cross_fit(self.design, basis, width, requests, self.seed)

    def _given(self, block: Sample) -> list[Floats]:
        return [] if self.given is None else [self.given(block)]

    def _linear(self, block: Sample) -> Floats:
        return with_intercept(self.x(block), *self._given(block))

    def _learned(self, targets: RowFunction) -> RowFunction:
        sample = self.design.in_memory("A learner")
        values = sample.values(targets)
        if sample.absorbed:
            # A learner cannot fit the fixed effects, so it gets each target without them.
            linear = project(sample, self._linear, targets)
            without = sample.values(lambda b: linear.residuals(b) + self._linear(b) @ linear.slopes)
            values = np.where([_is_flag(column) for column in values.T], values, without)
        return self.predict([Request(sample.lookup(column)) for column in values.T])

    def _with_learned(self, targets: RowFunction) -> RowFunction:
        """Where some controls must be fitted on all rows, the learner's predictions join them."""
        fitted = self._learned(targets)
        return lambda block: side_by_side(self._linear(block), fitted(block))

    def _basis(self, block: Sample) -> Floats:
        basis = self.sieve.expand(self.x(block))
        return side_by_side(basis, *(term(block) for term in self.by_level)) if self.by_level else basis

    @cached_property
    def _flexible(self) -> RowFunction:
        """The sieve's basis, and boosted trees if that clearly misses part of the instrument."""
        if not self._features_for_trees:
            return self._basis
        sample = self.design.in_memory("Boosting")
        x, curved = self.x(sample), self._features_for_trees
        # Trees find their own edges far better in the columns than in what the basis has left of them.
        straight = with_intercept(np.delete(x, curved, axis=1))
        trees = boosted(sample, x[:, curved], straight, list(_own_columns(sample).T), self.seed)
        return sample.lookup(side_by_side(sample.values(self._basis), trees))

    @cached_property
    def _features_for_trees(self) -> list[int]:
        sample, head = self.design, self.head
        if self.linear or self.learner is not None or not isinstance(sample, Sample):
            return []
        curved = sorted(self._search.features & set().union(*self.sieve.pieces))
        named = len(head.instruments.features)
        if sample.count > MOST_BOOSTED_ROWS or len(curved) < 2 or named > _MOST_CURVED_INSTRUMENTS:
            return []
        instruments = head.z[:] if named else head.w[:, None]
        linear, left = (residual(f(head), instruments, head.rows) for f in (self._linear, self._basis))
        left = left[:, linear.var(axis=0) > (1 + _NONLINEAR_SHARE) * left.var(axis=0)]
        if not left.size:
            return []
        tangled = self.sieve.is_patchwork or neighbours_agree(
            self.finder.x[:, curved], left, head, sample.count
        )
        return curved if tangled else []


def _own_columns(block: Sample) -> Floats:
    return side_by_side(block.z[:], block.y, block.w)


def _is_flag(values: Floats) -> bool:
    return bool(((values == values.min()) | (values == values.max())).all())
