"""How often a column is suggested in simulated tables. Run this file to print the figures in the docs."""

from functools import partial

import numpy as np
import pandas as pd
from hard_designs import CONFOUNDERS, confounded
from scipy.special import expit

import civlearn
from civlearn.datasets.nothing_hidden import NOTHING_HIDDEN
from civlearn.datasets.scenarios import CORE
from civlearn.datasets.simulation import simulate
from civlearn.datasets.stress import STRESS
from civlearn.datasets.worlds import world


def parts(study):
    return study.data, study.instruments, study.effect.mean()


def fixed(scenarios, seed):
    return parts(simulate(scenarios[seed % len(scenarios)].__name__, 14_000, seed))


def lottery(kind, seed):
    """Z is drawn by lot, and the covariates are correlated in every other table. The effect is 1."""
    rng = np.random.default_rng(seed)
    rows, width = rng.choice([1000, 4000, 14_000]), rng.integers(3, 9)
    x = rng.normal(size=(rows, width)) + 0.7 * (seed % 2) * rng.normal(size=(rows, 1))
    z, u, draw = 1 * (rng.random(rows) < 0.6), rng.normal(size=rows), rng.random(rows)
    keen = x @ rng.normal(0, 0.3, width) + rng.uniform(0.5, 1.5) * u * (kind != "condition")
    w = 1 * (draw < (expit(keen + 3 * z - 1.5) if kind == "two-sided" else z * expit(keen + 0.5)))
    y = w + x @ rng.normal(0, 0.6, width) + rng.uniform(0.5, 2) * u + rng.normal(size=rows)
    y += z * rng.uniform(0.3, 2) * rng.choice([-1, 1]) * (kind == "condition")
    return pd.DataFrame(x).add_prefix("X").assign(Z=z, W=w, Y=y), () if kind == "condition" else ("Z",), 1.0


def dominant(seed):
    """Nothing is hidden. Z is a confounder, independent of the others, and the treatment's main cause."""
    rng = np.random.default_rng(seed)
    rows, width = rng.choice([1000, 4000, 14_000]), rng.integers(1, 9)
    x = rng.normal(size=(rows, width)) + rng.choice([0, 0.7]) * rng.normal(size=(rows, 1))
    z = rng.normal(size=rows) if seed % 2 else rng.choice([-1.0, 1.0], rows)
    w = rng.uniform(0.5, 1.5) * z + x @ rng.normal(0, 0.15, width) + rng.normal(size=rows)
    w = 1.0 * (w > 0) if rng.random() < 0.5 else w
    y = w + rng.uniform(0.1, 1) * rng.choice([-1, 1]) * z + x @ rng.normal(0, 0.6, width)
    return pd.DataFrame(x).add_prefix("X").assign(Z=z, W=w, Y=y + rng.normal(0, 1.5, rows)), (), 1.0


def ruled(seed):
    return confounded(seed, CONFOUNDERS[seed % len(CONFOUNDERS)], 2000, named=False), (), 1.0


TABLES = {
    **{
        f"`{kind}` worlds": (count, lambda seed, kind=kind: parts(world(kind, seed)))
        for kind, count in (("clean", 300), ("confounded", 300), ("one", 100), ("several", 100))
    },
    "nothing hidden": (90, partial(fixed, NOTHING_HIDDEN)),
    "core and stress scenarios": (190, partial(fixed, (*CORE, *STRESS))),
    "rules and cycles": (200, ruled),
    "dominant": (200, dominant),
    **{kind: (100, partial(lottery, kind)) for kind in ("one-sided", "two-sided", "condition")},
}


def measure(data, valid, effect):
    # Linear controls are quick, and suggest whatever flexible ones do. Only then is the full fit needed.
    result = civlearn.estimate(data, "W", "Y", assume="unconfounded", method="linear")
    if {*result.suggested} - {*valid}:
        result = civlearn.estimate(data, "W", "Y", assume="unconfounded")
    wrong, harm = bool({*result.suggested} - {*valid}), False
    if wrong:
        left_out, kept = (result.details["both_ways"].estimate - effect).abs()
        harm = left_out > kept + 3 * result.details["both_ways"].std_error.iloc[1]
    first, found = result.candidates.index[0] in valid, bool({*result.suggested} & {*valid})
    return {"valid first": first, "valid suggested": found, "invalid suggested": wrong, "harm": harm}


if __name__ == "__main__":
    rates = {
        (name, count): pd.DataFrame([measure(*draw(1000 + j)) for j in range(count)]).mean()
        for name, (count, draw) in TABLES.items()
    }
    print(pd.DataFrame(rates).T.round(3).to_string())
