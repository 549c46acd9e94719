"""Effects that vary with a fixed effect, or with a covariate that the fixed effects determine."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import civlearn


def states(seed, spread=1.0, gap=0.0, count=50, size=80):
    """Each state has an effect of its own, and coastal ones have `gap` more."""
    rng = np.random.default_rng(seed)
    state, (x, hidden, push, noise) = np.arange(count * size) // size, rng.normal(size=(4, count * size))
    level, own = rng.normal(size=(2, count))[:, state]
    effect, z = 1 + spread * own + gap * (state % 2), level + push
    w = z + hidden + 0.5 * x
    columns = {"coastal": state % 2, "x": x, "z": z, "w": w, "y": effect * w + level + x + hidden + noise}
    return pd.DataFrame({"state": [f"s{k}" for k in state]} | columns), effect


def fit(data, **options):
    return civlearn.estimate(data, "w", "y", instruments="z", **options)


def held(result, data, effect):
    low, high = result.effect_interval(data)
    return np.mean((low <= effect) & (effect <= high))


@pytest.mark.parametrize(
    "options",
    [{}, {"modifiers": "state"}, {"modifiers": "state", "absorb": "state", "cluster": "state"}],
    ids=["default", "named", "clustered"],
)
def test_each_absorbed_level_gets_its_own_effect(options):
    data, effect = states(0)
    result = fit(data, **options)
    assert result.absorbed == ("state",)
    assert held(result, data, effect) > 0.85
    assert np.std(result.effect(data) - effect) < 0.25
    low, high = result.average_effect(data[:80]).interval
    assert low < effect[0] < high


def test_levels_that_are_clusters_only_widen_the_intervals_unless_named():
    data, effect = states(0)
    result = fit(data.drop(columns="coastal"), cluster="state")
    assert held(result, data, effect) > 0.85
    assert np.std(result.effect(data)) < 0.1


def test_a_constant_effect_stays_constant_and_its_intervals_narrow():
    data, _ = states(0, spread=0)
    low, high = fit(data).effect_interval(data)
    assert np.mean(high - low) < 0.25


def test_an_unknown_level_gets_the_spread_of_them_all(tmp_path):
    data, effect = states(0)
    fit(data, modifiers="state").save(tmp_path / "model.civ")
    loaded = civlearn.load(tmp_path / "model.civ")
    assert_array_equal(loaded.effect(data), fit(data, modifiers="state").effect(data))
    for rows in (data.assign(state="new"), data.drop(columns="state")):
        assert np.ptp(loaded.effect(rows)) == 0
        assert held(loaded, rows, effect) > 0.85


@pytest.mark.parametrize("modifiers", [None, "coastal"])
def test_the_effect_varies_with_a_covariate_that_is_fixed_within_units(modifiers, tmp_path):
    data, effect = states(0, spread=0, gap=2, count=1_000, size=3)
    result = fit(data, absorb="state", cluster="state", modifiers=modifiers)
    assert np.std(result.effect(data) - effect) < 0.1
    assert result.effect_drivers.loc["coastal", "slope"] == pytest.approx(2, abs=0.2)
    result.report(tmp_path / "report.html")
