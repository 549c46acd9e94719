"""Panels in which few units carry the comparison, or the unit is also the cluster."""

import numpy as np
import pandas as pd
import pytest

import civlearn

INSTRUMENTED = {"treatment": "w", "outcome": "y", "instruments": "law"}
DIFFERENCES = {"treatment": "law", "outcome": "direct", "assume": "unconfounded"}
ANALYSES = {
    "instrument": INSTRUMENTED,
    "linear": INSTRUMENTED | {"method": "linear"},
    "differences": DIFFERENCES,
    "on the treated": DIFFERENCES | {"target": "treated"},
    "two ways": DIFFERENCES | {"cluster": ["state", "year"]},
}


def states(seed, treated, staggered=False):
    """Forty states over twenty years, with shocks that last. Every effect is 1."""
    rng = np.random.default_rng(seed)
    state, year = np.divmod(np.arange(800), 20)
    start = rng.integers(4, 17, 40)[state] if staggered else 10
    law, shock = 1 * ((state < treated) & (year >= start)), rng.normal(size=(40, 20))
    for t in range(1, 20):
        shock[:, t] = 0.7 * (shock[:, t - 1] + shock[:, t])
    x, hidden, noise = rng.normal(size=(3, 800))
    rest = rng.normal(size=40)[state] + rng.normal(size=20)[year] + x + shock.ravel()
    w = 2 * law + 0.3 * (hidden + noise)
    columns = {"law": law, "w": w, "y": w + rest + 0.3 * hidden, "direct": law + rest}
    return pd.DataFrame({"state": state, "year": year, "x": x} | columns)


def fit(data, analysis, **options):
    roles = {"covariates": "x", "absorb": ["state", "year"], "cluster": "state"}
    return civlearn.estimate(data, **roles | ANALYSES[analysis] | options)


@pytest.mark.parametrize("analysis", ANALYSES)
@pytest.mark.parametrize("treated", [1, 39])
def test_one_treated_or_untreated_state_is_refused(treated, analysis):
    with pytest.raises(civlearn.InputError, match="single cluster of 'state'"):
        fit(states(0, treated), analysis)


def test_one_treated_state_is_refused_in_a_small_uneven_panel():
    data = states(0, 1).query("state < 7").sample(frac=0.7, random_state=0)
    with pytest.raises(civlearn.InputError, match="single cluster of 'state'"):
        fit(data.assign(k=1 + 5 * (data["state"] == 0)), "differences", weights="k")


def test_the_treated_of_one_cluster_are_refused_without_fixed_effects():
    with pytest.raises(civlearn.InputError, match="single cluster of 'state'"):
        fit(states(0, 1), "on the treated", absorb=None)


@pytest.mark.parametrize("analysis", ["instrument", "on the treated", "two ways"])
@pytest.mark.parametrize(("treated", "staggered"), [(2, False), (3, False), (39, True)])
def test_a_few_treated_or_untreated_states_are_covered(treated, staggered, analysis):
    results = [fit(states(seed, treated, staggered), analysis) for seed in range(25)]
    assert sum(1 in result.confidence_set for result in results) >= 23
