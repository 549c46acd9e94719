"""Ordinary studies on which a careless default is confidently wrong. Each gives (table, effect, options)."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import civlearn

RUNS = 12


def _noise(seed, count, rows):
    rng = np.random.default_rng(seed)
    return rng, rng.normal(size=(count, rows))


def _table(x, w, y):
    return pd.DataFrame(x).add_prefix("x").assign(W=w, Y=y)


def fixed_effects(seed):
    """Fixed effects and clusters on one column."""
    rng, (x, u, e1, e2, e3) = _noise(seed, 5, 2000)
    state = np.arange(2000) % 50
    level = rng.normal(size=50)[state]
    z = level + e1
    w = z + level + u + x + e2
    table = pd.DataFrame(
        {"Z": z, "x": x, "state": [f"s{k}" for k in state], "W": w, "Y": w + 2 * level + u + x + e3}
    )
    return table, 1.0, {"instruments": "Z", "covariates": ["x", "state"], "cluster": "state"}


def separated_units(seed):
    """One unit holds the largest doses."""
    rng, (z, u, e1, e2) = _noise(seed, 4, 500)
    state = np.arange(500) % 50
    w = rng.normal(size=50)[state] + 0.1 * (z + u + e1)
    table = pd.DataFrame(
        {
            "Z": z,
            "state": [f"s{k}" for k in state],
            "W": w,
            "Y": w + rng.normal(size=50)[state] + 0.1 * (u + e2),
        }
    )
    return table, 1.0, {"instruments": "Z"}


def missing_covariate(seed):
    """A fifth of the instrument's confounder is missing at random."""
    rng, (x, u, e1, e2, e3) = _noise(seed, 5, 2000)
    z = x + e1
    w = z + u + e2
    table = pd.DataFrame(
        {"x": np.where(rng.random(2000) < 0.2, np.nan, x), "Z": z, "W": w, "Y": w + x + u + e3}
    )
    return table, 1.0, {"instruments": "Z"}


def stratum_id(seed):
    """Assignment rates differ by `site_id`."""
    rng, (u, e) = _noise(seed, 2, 2000)
    site = rng.integers(0, 40, 2000)
    rate = rng.uniform(0.2, 0.8, 40)[site]
    z = 1 * (rng.random(2000) < rate)
    w = z * (u > -0.5)
    return (
        pd.DataFrame({"site_id": site, "Z": z, "W": w, "Y": w + 3 * rate + u + e}),
        1.0,
        {"instruments": "Z"},
    )


def dated_trend(seed):
    """The instrument and the outcome both trend with the date."""
    rng, (x, u, e1, e2) = _noise(seed, 4, 2000)
    day = rng.integers(0, 1000, 2000)
    z = day / 300 + e1
    w = z + u + e2
    table = pd.DataFrame(
        {
            "date": pd.Timestamp("2020") + pd.to_timedelta(day, "D"),
            "x": x,
            "Z": z,
            "W": w,
            "Y": w + day / 300 + u,
        }
    )
    return table, 1.0, {"instruments": "Z"}


def eligibility_rule(seed):
    """A yes/no instrument whose rate follows two thresholds."""
    rng, (*x, u, e) = _noise(seed, 7, 20_000)
    rule = ((x[0] > 0) & (x[1] > 0)) * 2.3 - 0.58
    z = 1 * (rng.random(20_000) < expit(rule))
    w = 1 * (2 * z - 1 + u > 0)
    return _table(np.transpose(x), w, w + rule + u + e).assign(Z=z), 1.0, {"instruments": "Z"}


def many_judges(seed):
    """Two hundred judges as instruments."""
    rng, (x, u, e) = _noise(seed, 3, 10_000)
    judge = rng.integers(0, 200, 10_000)
    w = 1 * (rng.normal(0, 0.7, 200)[judge] + u + 0.3 * x > 0)
    table = pd.DataFrame({"judge": judge, "x": x, "W": w, "Y": w + u + x + 0.5 * e})
    return table, 1.0, {"instruments": "judge", "categorical": ["judge"]}


@pytest.mark.parametrize(
    "design",
    [
        fixed_effects,
        separated_units,
        missing_covariate,
        stratum_id,
        dated_trend,
        eligibility_rule,
        many_judges,
    ],
    ids=lambda design: design.__name__,
)
def test_the_interval_is_bounded_and_holds_the_effect(design):
    results = []
    for seed in range(RUNS):
        table, effect, options = design(seed)
        results.append(civlearn.estimate(table, "W", "Y", **options))
    assert sum(effect in one.confidence_set and one.confidence_set.is_bounded for one in results) >= RUNS - 2
    assert abs(np.median([(one.estimate - effect) / one.std_error for one in results])) < 1
