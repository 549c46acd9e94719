"""civlearn's own methods, behind the baselines' interface."""

from dataclasses import replace
from typing import Any

import numpy as np

from civlearn.api import estimate
from civlearn.comparison.problem import Fit, Problem
from civlearn.presentation import Result


def _estimate(problem: Problem, seed: int, **options: Any) -> Result:
    return estimate(
        problem.data,
        treatment=problem.treatment,
        outcome=problem.outcome,
        categorical=problem.categorical,
        treated=problem.treated,
        seed=seed,
        **{"covariates": problem.covariates, **options},
    )


def _fit(result: Result) -> Fit:
    return Fit(result.estimate, result.interval, result.effect, result.verdict, result.adjusted)


def civlearn(problem: Problem, seed: int) -> Fit:
    return _fit(_estimate(problem, seed))


def instrument(problem: Problem, seed: int) -> Fit:
    return _fit(_estimate(problem, seed, assume="instrument"))


def search(problem: Problem, seed: int) -> Fit:
    return _fit(_estimate(problem, seed, method="search"))


def paper(problem: Problem, seed: int) -> Fit:
    # The recipe has no interval. Its result's unbounded one would count as covering the truth.
    return replace(_fit(_estimate(problem, seed, method="paper")), interval=None)


def oracle(problem: Problem, seed: int) -> Fit:
    return _fit(
        _estimate(problem, seed, covariates=problem.other_covariates, instruments=problem.instruments)
    )


def adjustment(problem: Problem, seed: int) -> Fit:
    adjusted = _estimate(problem, seed, assume="unconfounded").adjusted
    return Fit(adjusted.estimate, adjusted.interval, lambda rows: np.full(len(rows), adjusted.estimate))
