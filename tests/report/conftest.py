"""One small fit of each kind, shared by the report's tests."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import civlearn

ODD_NAMES = (
    "<script>alert(1)</script>",
    r"$\frac{$ and $x^$",
    "_hidden | *bold* [a](b)",
    "年齢と所得の区分" * 6,
    "very_long_" * 30,
    "bell\x07 and\nline",
)
TREATMENT, OUTCOME, INSTRUMENT = "</title><b>took $1$ & 50%", r"\input{x} #pay_$ $\oops$", '_offer "$\\z$"'


def study(rows=1_500, columns=3, strength=2.0):
    """The effect is 2 + x0, and z is a valid instrument."""
    rng = np.random.default_rng(0)
    x, hidden, z = rng.normal(size=(rows, columns)), rng.normal(size=rows), rng.integers(2, size=rows)
    w = (strength * (z - 0.5) + hidden + 0.4 * x[:, 0] + rng.normal(size=rows) > 0).astype(int)
    y = (2 + x[:, 0]) * w + x[:, 0] + hidden + rng.normal(size=rows)
    return pd.DataFrame(x).add_prefix("x").assign(z=z, w=w, y=y)


@pytest.fixture(scope="session")
def named():
    return civlearn.estimate(study(), "w", "y", instruments="z")


@pytest.fixture(scope="session")
def weak():
    return civlearn.estimate(study(strength=0), "w", "y", instruments="z", method="linear")


@pytest.fixture(scope="session")
def in_pieces(weak):
    pieces = ((-math.inf, -3.0), (5.0, math.inf))
    return replace(weak, estimate=9.0, interval=(-math.inf, math.inf), confidence_set=pieces)


@pytest.fixture(scope="session")
def found():
    data = civlearn.simulate("plurality", rows=6_000).data
    return civlearn.estimate(data, "W", "Y", method="search")


@pytest.fixture(scope="session")
def not_identified():
    return civlearn.estimate(study().drop(columns="z"), "w", "y", method="search")


@pytest.fixture(scope="session")
def bare():
    return civlearn.estimate(study()[["z", "w", "y"]], "w", "y", instruments="z", method="linear")


@pytest.fixture(scope="session")
def wide():
    return civlearn.estimate(study(columns=120), "w", "y", instruments="z", method="linear")


@pytest.fixture(scope="session")
def paper():
    """With a continuous treatment, this one fit has both a training loss and a dose-response curve."""
    data = study(rows=400).assign(w=lambda frame: frame["w"] + frame["x1"])
    brief = {"min_steps": 50, "max_steps": 50}
    network, deepiv = civlearn.NetworkSettings(**brief), civlearn.DeepIVSettings(**brief, tuned=False)
    return civlearn.estimate(data, "w", "y", method="paper", network=network, deepiv=deepiv)


@pytest.fixture(scope="session")
def odd():
    data = study(columns=len(ODD_NAMES))
    data["x0"] = np.where(data["x0"] > 0, r"<i>$\high$</i>", "_low")
    data["w"] = data["w"].map({0: "<no>", 1: "<yes>"})
    data.columns = [*ODD_NAMES, INSTRUMENT, TREATMENT, OUTCOME]
    return civlearn.estimate(data, TREATMENT, OUTCOME, instruments=INSTRUMENT)
