"""Further simulated studies, each with a feature of real tables that the core ten lack."""

import numpy as np
import pandas as pd
from numpy.random import Generator

from civlearn.datasets.scenarios import Scenario, Study, assign, signed, study


def skewed_noise(rng: Generator, rows: int) -> Study:
    """Log-normal columns and noise whose spread follows an instrument; four valid columns."""
    x, u = rng.normal(size=(rows, 9)), rng.exponential(size=rows) - 1
    x[:, [1, 5, 8]] = np.exp(0.6 * x[:, [1, 5, 8]])
    w = x[:, :7] @ signed(rng, 7, 0.4, 0.7) + u + rng.normal(size=rows)
    noise = (rng.lognormal(0, 0.8, rows) - np.exp(0.32)) * np.exp(0.4 * x[:, 0])
    return study(x, w, w + x[:, 4:] @ signed(rng, 5) + 2 * u + noise, 1.0, range(4))


def categories(rng: Generator, rows: int) -> Study:
    """Three valid columns (a category, a flag, a number) and a confounding category of eight levels."""
    office, region, flags = (
        rng.integers(4, size=rows),
        rng.integers(8, size=rows),
        rng.random((rows, 2)) < 0.4,
    )
    x, u = rng.normal(size=(rows, 3)), rng.normal(size=rows)
    by_region = rng.normal(0, 0.6, 8)[region]
    logit = np.array([-1, -0.3, 0.4, 1])[office] + flags @ [1.4, 0.8] + x @ [0.7, 0.6, 0] + by_region
    w = assign(rng, logit + u - 1)
    y = 2 * w + 2 * by_region + np.c_[flags[:, 1], x[:, 1:]] @ signed(rng, 3) + 2 * u + rng.normal(size=rows)
    columns = [
        np.array(list("ABCD"))[office],
        flags[:, 0],
        *x.T,
        flags[:, 1],
        np.array(list("STUVWXYZ"))[region],
    ]
    return study(pd.DataFrame({f"X{j + 1}": column for j, column in enumerate(columns)}), w, y, 2.0, range(3))


def correlated(rng: Generator, rows: int) -> Study:
    """Neighbouring columns correlate at 0.5; four valid columns among seven relevant."""
    lags = np.abs(np.subtract.outer(np.arange(9), np.arange(9)))
    x, u = rng.normal(size=(rows, 9)) @ np.linalg.cholesky(0.5**lags).T, rng.normal(size=rows)
    w = x[:, :7] @ signed(rng, 7, 0.4, 0.7) + u + rng.normal(size=rows)
    return study(x, w, w + x[:, 4:] @ signed(rng, 5) + 2 * u + rng.normal(size=rows), 1.0, range(4))


def weak_instruments(rng: Generator, rows: int) -> Study:
    """Four valid columns that barely move the treatment, beside four strong confounders."""
    x, u = rng.normal(size=(rows, 8)), rng.normal(size=rows)
    w = (
        x[:, :4] @ signed(rng, 4, 0.03, 0.08)
        + x[:, 4:] @ signed(rng, 4, 0.3, 0.6)
        + u
        + rng.normal(size=rows)
    )
    return study(x, w, w + x[:, 4:] @ signed(rng, 4) + 2 * u + rng.normal(size=rows), 1.0, range(4))


def nonlinear(rng: Generator, rows: int) -> Study:
    """Four valid columns that act through waves, and an outcome that is a small network of twelve others."""
    x, u = rng.normal(size=(rows, 16)), rng.normal(size=rows)
    waves = np.sin(2 * x[:, :4]) @ signed(rng, 4, 0.3, 0.6)
    w = x[:, :7] @ signed(rng, 7, 0.3, 0.6) + waves + u + rng.normal(size=rows)
    nonlinear = np.abs(x[:, 4:] @ rng.normal(0, 0.3, (12, 4))) @ signed(rng, 4, 2, 3)
    return study(
        x, w, w + x[:, 4:] @ signed(rng, 12) + nonlinear + u + 0.5 * rng.normal(size=rows), 1.0, range(4)
    )


def unconfounded(rng: Generator, rows: int) -> Study:
    """Nothing is hidden and no column is an instrument, so adjustment is right."""
    x = rng.normal(size=(rows, 6))
    w = assign(rng, x @ signed(rng, 6, 0.3, 0.8))
    return study(x, w, 2 * w + x @ signed(rng, 6) + rng.normal(size=rows), 2.0)


def unconfounded_dose(rng: Generator, rows: int) -> Study:
    """Nothing is hidden, and the same curves enter the continuous treatment and the outcome."""
    x = rng.normal(size=(rows, 6))
    shared = np.sin(2 * x[:, 0]) + 0.5 * x[:, 1] ** 2
    w = x @ signed(rng, 6, 0.3, 0.6) + shared + rng.normal(size=rows)
    return study(x, w, w + x @ signed(rng, 6) + shared + rng.normal(size=rows), 1.0)


def scattered(rng: Generator, rows: int) -> Study:
    """Trap: as `plurality`, but every column is a confounder, with direct effects of either sign."""
    x, u = rng.normal(size=(rows, 7)), rng.normal(size=rows)
    w = x @ signed(rng, 7, 0.3, 0.6) + u + rng.normal(size=rows)
    return study(x, w, w + x @ signed(rng, 7) + 2 * u + rng.normal(size=rows), 1.0)


def saturating(rng: Generator, rows: int) -> Study:
    """Trap: no valid column, and the outcome levels off along nearly the propensity's own direction."""
    x, u = rng.normal(size=(rows, 6)), rng.normal(size=rows)
    w = assign(rng, x @ rng.uniform(0.4, 1.0, 6) + u)
    y = 2 * w + 4 * np.tanh(x @ rng.uniform(0.1, 0.4, 6)) + 2 * u + rng.normal(size=rows)
    return study(x, w, y, 2.0)


STRESS: tuple[Scenario, ...] = (
    *(skewed_noise, categories, correlated, weak_instruments, nonlinear),
    *(unconfounded, unconfounded_dose, scattered, saturating),
)
