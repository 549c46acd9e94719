"""The baselines' one interface, and its bridge to tables."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from civlearn.arrays import Floats, Interval, Ints
from civlearn.comparison.problem import Fit, NotApplicable, Problem
from civlearn.design.design import Sample
from civlearn.design.prepare import prepare
from civlearn.design.roles import assign_roles


@dataclass(frozen=True)
class Arrays:
    """Standardised columns. A treatment, outcome or covariate with two values is coded 0 and 1."""

    x: Floats
    z: Floats  # no columns unless the baseline takes instruments
    w: Floats
    y: Floats
    groups: Ints  # which columns of x are dummies of one category, as the networks take it
    binary_treatment: bool

    @property
    def contrast(self) -> tuple[float, float]:
        """Two treatments one unit apart: 0 and 1, or half a standard deviation either side of the mean."""
        return (0.0, 1.0) if self.binary_treatment else (-0.5, 0.5)

    def require_binary_treatment(self) -> None:
        if not self.binary_treatment:
            raise NotApplicable("needs a binary treatment")


@dataclass(frozen=True)
class ArrayFit:
    effect: Callable[[Floats], Floats]
    estimate: float | None = None  # by default, the mean effect over the fitted rows
    interval: Interval | None = None


Baseline = Callable[[Arrays, int], ArrayFit]


def encode(problem: Problem, instrumented: bool) -> tuple[Sample, Arrays]:
    conditioning = problem.other_covariates if problem.conditioning is None else problem.conditioning
    roles = assign_roles(
        problem.data,
        treatment=problem.treatment,
        outcome=problem.outcome,
        covariates=conditioning if instrumented else problem.covariates,
        instruments=problem.instruments if instrumented else None,
        categorical=problem.categorical,
    )
    sample = prepare(problem.data, roles, problem.treated)
    x, groups = sample.covariates.for_networks(sample.x), sample.covariates.groups
    return sample, Arrays(x, sample.z, sample.w, sample.y, groups, sample.treatment.binary)


def fit_baseline(baseline: Baseline, problem: Problem, seed: int, *, instrumented: bool) -> Fit:
    sample, arrays = encode(problem, instrumented)
    if not arrays.x.shape[1]:
        raise NotApplicable("needs a covariate")
    fit, layout, unit = baseline(arrays, seed), sample.covariates, sample.unit
    estimate = np.mean(fit.effect(arrays.x)) if fit.estimate is None else fit.estimate
    return Fit(
        estimate=unit * float(estimate),
        interval=None if fit.interval is None else (unit * fit.interval[0], unit * fit.interval[1]),
        effect=lambda rows: unit * fit.effect(layout.for_networks(layout.encode(rows)[0])),
    )
