"""A study whose causes are known only through a questionnaire."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from civlearn.arrays import Floats
from civlearn.datasets.scenarios import Study, signed, study

_CAUSES, _VALID, _ITEMS = 7, 3, 4

_ANSWERS: tuple[Callable[[Generator, Floats], Floats], ...] = (
    lambda rng, v: 1.0 * (v > rng.uniform(-1, 1)),  # yes or no
    lambda rng, v: 1.0 * np.digitize(v, np.array([-1.2, -0.4, 0.4, 1.2]) + rng.uniform(-1, 1)),  # one to five
    lambda rng, v: np.exp(rng.uniform(0.8, 1.4) * v),  # an amount, such as spending
    lambda rng, v: np.floor(np.exp(rng.uniform(0.8, 1.4) * v)),  # a count, half of them zero
)


def questionnaire(rng: Generator, rows: int) -> Study:
    """Seven correlated traits, three of them valid, each read by four yes/no, ordinal or skewed items."""
    traits = rng.normal(size=(rows, _CAUSES)) + rng.normal(size=(rows, 1)) * signed(rng, _CAUSES, 0.3, 0.9)
    traits /= traits.std(axis=0)
    loadings = rng.uniform(0.7, 0.9, _CAUSES * _ITEMS)
    felt = np.repeat(traits, _ITEMS, axis=1) * loadings
    felt += np.sqrt(1 - loadings**2) * rng.normal(size=felt.shape)
    x = np.column_stack([_ANSWERS[rng.integers(len(_ANSWERS))](rng, item) for item in felt.T])
    u = rng.normal(size=rows)
    w = traits @ np.r_[signed(rng, _VALID, 0.6, 1), signed(rng, _CAUSES - _VALID, 0.4, 0.9)] + u
    w += rng.normal(size=rows)
    y = w + traits[:, _VALID:] @ signed(rng, _CAUSES - _VALID) + 2 * u + rng.normal(size=rows)
    return study(x, w, y, 1.0)
