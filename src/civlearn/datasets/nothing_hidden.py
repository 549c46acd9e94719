"""Studies in which adjustment is right, and something imitates an instrument."""

import numpy as np
from numpy.random import Generator

from civlearn.datasets.scenarios import Scenario, Study, assign, study


def noisy_outcome(rng: Generator, rows: int) -> Study:
    """One confounder implies an effect within the wide error of the propensity's curvature."""
    columns = rng.normal(size=(6, rows)).T
    x, noise = columns[:, :5], columns[:, 5]
    w = assign(rng, x @ [0.5, 0.5, -0.5, 0.3, 0])
    return study(x, w, w + x @ [0.5, 0.3, 0.2, -0.4, 0.5] + 2 * noise, 1.0)


def logistic_outcome(rng: Generator, rows: int) -> Study:
    """A yes/no outcome has curvature of its own, in nearly the propensity's direction. The effect is 0."""
    x = rng.normal(size=(5, rows)).T
    w = assign(rng, x @ [1, 0.8, 0.5, 0.3, 0.6])
    return study(x, w, assign(rng, x @ [0.4, 0.5, 0.15, 0.25, 0.2]), 0.0)


def equal_confounders(rng: Generator, rows: int) -> Study:
    """Three interchangeable confounders agree on a wrong effect."""
    columns = rng.normal(size=(7, rows)).T
    x = columns[:, :5]
    w = x @ [0.5, 0.5, 0.5, -0.5, 0.3] + columns[:, 5]
    return study(x, w, 2 * w + x @ np.array([1, 1, 1, 0.5, 2]) + columns[:, 6], 2.0)


NOTHING_HIDDEN: tuple[Scenario, ...] = (noisy_outcome, logistic_outcome, equal_confounders)
