"""One design and its options, with the work that several strategies share."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from civlearn.arrays import Flags
from civlearn.design.design import Design
from civlearn.effects.average import Fit, fit_scores
from civlearn.effects.scores import adjustment_scores
from civlearn.effects.treated import check_target
from civlearn.inference.least_squares import side_by_side
from civlearn.nuisance.controls import Controls
from civlearn.nuisance.interactions import with_interactions
from civlearn.nuisance.learners import check_learner_is_used
from civlearn.options import Options
from civlearn.strategies.answer import Answer
from civlearn.strategies.audit import Audit, audit


@dataclass(frozen=True, eq=False)
class Analysis:
    design: Design
    options: Options
    _done: dict[Any, Any] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        check_target(self.design, self.options)
        if self.options.learner is not None:
            check_learner_is_used(self.options.learner, self.design)

    @property
    def named(self) -> bool:
        """Whether the analyst has said which columns identify the effect."""
        return bool(self.design.instruments.features)

    def shared[T](self, work: Callable[[Analysis], T]) -> T:
        """`work` of this analysis, done once however many strategies ask."""
        if work not in self._done:
            self._done[work] = work(self)
        return self._done[work]

    def controls(self, excluded: Flags | None = None) -> Controls:
        """For all the covariates, or all but some features."""
        key = () if excluded is None else tuple(np.flatnonzero(excluded).tolist())
        if key not in self._done:
            options, linear = self.options, self.options.method.linear_controls
            controls = Controls(
                self.design,
                options.seed,
                linear,
                options.learner,
                excluded if key else None,
                target=options.target,
            )
            self._done[key] = with_interactions(controls)
        return self._done[key]

    @cached_property
    def audit(self) -> Audit:
        return audit(self.design, self.options, self.controls)

    @cached_property
    def adjusted(self) -> Fit:
        """If nothing is hidden. Adjusting for an instrument adds bias, so suggested ones are left out."""
        suggested = () if self.named else self.audit.suggested
        controls = self.controls(np.array([f.column in suggested for f in self.design.covariates.features]))
        if self.design.endogenous.features:
            # Other treatments are held fixed, and both groups of proxies are adjusted for.
            controls = replace(controls, given=lambda b: side_by_side(b.v, *[b.z] * self.options.proxies))
        return fit_scores(adjustment_scores(controls), controls, reweight=True)


@dataclass(frozen=True)
class Strategy:
    answer: Callable[[Analysis], Answer | None]  # None if it does not apply
    leads: Callable[[Analysis], bool] = lambda _analysis: False  # whether it is the headline
    listed: bool = True  # a row of `Result.answers`, even when another leads
