"""Simulated studies for the statistical tests. Unless a design says otherwise, the effect of W on Y is 1."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

import civlearn


def table(x, w, y, **others):
    return pd.DataFrame(x).rename(columns=lambda j: f"X{j + 1}").assign(W=w, Y=y, **others)


def draw_flag(rng, logit):
    return (rng.random(len(logit)) < expit(logit)).astype(float)


def covers(interval, truth):
    return interval[0] <= truth <= interval[1]


@dataclass(frozen=True)
class Named:
    """Four confounding covariates, and valid instruments Z1, Z2 and so on."""

    rows: int = 1000
    instruments: int = 1
    strength: float = 0.6
    hidden: float = 0.0  # the hidden confounder's effect on the outcome
    binary: bool = False  # both the instruments and the treatment
    unequal_noise: bool = False
    clusters: int = 0
    by_cluster: str = ""  # "Z", "X" or both: these are constant within a cluster
    weighted: bool = False  # rows are kept with a chance that depends on the outcome's noise

    def draw(self, seed):
        rng, units = np.random.default_rng(seed), self.clusters or self.rows
        cluster = rng.integers(units, size=self.rows) if self.clusters else np.arange(units)

        def shared(*shape):
            return rng.normal(size=(units, *shape))[cluster]

        def partly_shared(*shape):
            return (shared(*shape) + rng.normal(size=(self.rows, *shape))) / np.sqrt(2)

        x = shared(4) if "X" in self.by_cluster else partly_shared(4)
        if "Z" in self.by_cluster:
            z = shared(self.instruments)
        else:
            z = rng.normal(size=(self.rows, self.instruments)) + 0.3 * x[:, :1]
        z = (z > 0) * 1.0 if self.binary else z
        u = partly_shared()
        w = z.sum(axis=1) * self.strength / np.sqrt(self.instruments)
        w += 0.4 * x[:, :2].sum(axis=1) + u + 0.5 * partly_shared()
        w = (w > 0.5) * 1.0 if self.binary else w
        noise = partly_shared() * (0.3 + np.abs(z[:, 0]) if self.unequal_noise else 1)
        y = w + x.sum(axis=1) + self.hidden * u + noise
        data = table(x, w, y, **dict(zip(self.names, z.T, strict=True)))
        if self.clusters:
            data["site"] = cluster
        if self.weighted:
            chance = 0.1 + 0.8 * expit(2 * noise * (z[:, 0] - z[:, 0].mean()) + x[:, 0])
            data = data.assign(weight=1 / chance)[rng.random(self.rows) < chance]
        return data

    @property
    def names(self):
        return [f"Z{j + 1}" for j in range(self.instruments)]

    def fit(self, data, **options):
        cluster, weights = "site" if self.clusters else None, "weight" if self.weighted else None
        return civlearn.estimate(
            data, "W", "Y", instruments=self.names, cluster=cluster, weights=weights, **options
        )


def varying_effect(seed, rows=3000):
    """The effect is 5 + 2 X1, and the instrument Z moves those with a large effect most."""
    rng = np.random.default_rng(seed)
    x, (u, z, noise) = rng.normal(size=(rows, 4)), rng.normal(size=(3, rows))
    w = z * (1 + 0.3 * x[:, 0]) + 0.5 * x[:, 1] + u
    return table(x, w, (5 + 2 * x[:, 0]) * w + x.sum(axis=1) + 0.5 * u + noise, Z=z)


def with_direct_effects(seed, direct, rows=4000, correlation=0.0):
    """X1, X2 and so on move the treatment and have `direct` effects on Y. Two confounders follow."""
    rng = np.random.default_rng(seed)
    z = np.sqrt(1 - correlation) * rng.normal(size=(rows, len(direct)))
    z += np.sqrt(correlation) * rng.normal(size=(rows, 1))
    x, u = rng.normal(size=(rows, 2)), rng.normal(size=rows)
    w = z @ np.resize([0.5, 0.7, 0.35], len(direct)) + 0.4 * x.sum(axis=1) + u + rng.normal(size=rows)
    return table(np.c_[z, x], w, w + z @ direct + x @ [1, -1] + 2 * u + rng.normal(size=rows))
