"""Strata that are the cells of two columns are controlled for, and designs that rest on cells are not."""

import numpy as np
import pandas as pd
import pytest
from hard_designs import confounded
from scipy.special import expit

import civlearn

COVARIATES = ["site", "period", "x"]


def stratified(seed, sites, periods, rows=3000):
    """The chance of an offer, and the outcome, differ from cell to cell. The effect is 1."""
    rng = np.random.default_rng(seed)
    site, period = rng.integers(sites, size=rows), rng.integers(periods, size=rows)
    risk, (x, u, noise) = rng.normal(size=(sites, periods))[site, period], rng.normal(size=(3, rows))
    z = 1 * (rng.random(rows) < expit(risk))
    w = 1 * (2 * z + u > 1)
    columns = {"site": np.char.add("s", site.astype(str)), "period": period, "x": x, "Z": z, "W": w}
    return pd.DataFrame(columns).assign(
        Y=w + risk + x + u + noise, cell=site * periods + period, k=rng.uniform(0.2, 3, rows)
    )


def fit(data, **options):
    return civlearn.estimate(data, "W", "Y", instruments="Z", covariates=COVARIATES, **options)


@pytest.mark.parametrize(
    ("sites", "periods", "options"),
    [
        (12, 2, {}),
        (20, 6, {"weights": "k"}),
        (20, 6, {"cluster": "site"}),
        (20, 6, {"cluster": "cell", "weights": "k"}),
        (60, 2, {"cluster": "site"}),
        (400, 4, {}),
    ],
)
def test_cells_are_controlled_for_as_if_they_had_been_named(sites, periods, options):
    data = stratified(0, sites, periods)
    found, named = fit(data, **options), fit(data, absorb="cell", method="linear", **options)
    assert found.estimate == pytest.approx(named.estimate, abs=named.std_error)
    assert found.std_error == pytest.approx(named.std_error, rel=0.25)
    assert fit(data, method="linear", **options).estimate > named.estimate + 2 * named.std_error


def test_the_summary_says_why_the_estimate_left_2sls_and_the_model_is_saved(tmp_path):
    data = stratified(1, 20, 6)
    result = fit(data)
    assert "site times period" in result.answers.loc["linear", "evidence"]
    result.save(tmp_path / "model")
    assert civlearn.load(tmp_path / "model").effect(data) == pytest.approx(result.effect(data))


@pytest.mark.parametrize("kind", ["region by year", "own trends", "rollout"])
def test_interactions_depend_on_no_names_units_or_order(kind):
    data = confounded(1, kind, 2000)
    changed = data.assign(place=data.place.str[::-1], year=12 * (data.year - 2000)).iloc[:, ::-1]
    first, second = (civlearn.estimate(one, "W", "Y", instruments="Z") for one in (data, changed))
    assert second.estimate == pytest.approx(first.estimate, abs=first.std_error / 20)


@pytest.mark.parametrize("whole_periods", [True, False])
def test_a_staggered_policy_is_not_absorbed_even_if_its_effect_grows(whole_periods):
    rng = np.random.default_rng(0)
    site, time, (x, noise) = rng.integers(25, size=6000), rng.uniform(0, 15, 6000), rng.normal(size=(2, 6000))
    time = time.round() if whole_periods else time
    since = time - rng.uniform(2, 20, 25)[site]
    data = pd.DataFrame({"site": np.char.add("s", site.astype(str)), "period": time, "x": x, "W": since > 0})
    data["Y"] = data.W * (1 + since / 4) + rng.normal(size=25)[site] + x + noise
    options = {"covariates": COVARIATES, "cluster": "site", "assume": "unconfounded"}
    found, plain = (civlearn.estimate(data, "W", "Y", **options, **own) for own in ({}, {"method": "linear"}))
    assert found.estimate == pytest.approx(plain.estimate, abs=plain.std_error / 2)
