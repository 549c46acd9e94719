"""Clusters that have effects of their own: few, unequal, assigned whole, or crossed."""

import numpy as np
import pandas as pd
import pytest
from linearmodels import IV2SLS

import civlearn


def few_clusters(seed):
    """Fifteen of unequal size, with the instrument and five controls fixed within each."""
    rng = np.random.default_rng(seed)
    group = np.repeat(np.arange(15), np.ceil(25 * rng.lognormal(0, 0.8, 15)).astype(int))
    x, (z, shock) = rng.normal(size=(15, 5))[group], rng.normal(size=(2, 15))[:, group]
    hidden, *noise = rng.normal(size=(3, len(group)))
    w = z + hidden + noise[0]
    return pd.DataFrame(x).add_prefix("x").assign(z=z, w=w, y=w + shock + hidden + noise[1], group=group)


def assigned(seed, count):
    rng = np.random.default_rng(seed)
    group, (x, hidden, noise) = rng.integers(0, 30, 900), rng.normal(size=(3, 900))
    w = 1 * (group < count) * (hidden > -0.5)
    y = w + hidden + x + rng.normal(0, 0.5, 30)[group] + noise
    return pd.DataFrame({"group": group, "x": x, "z": 1 * (group < count), "w": w, "y": y})


def crossed(seed):
    """Firms and years each shock both the instrument and the outcome."""
    rng = np.random.default_rng(seed)
    firm, year = rng.integers(0, 40, 1_200), rng.integers(0, 30, 1_200)
    z, shock = rng.normal(size=(2, 40))[:, firm] + rng.normal(size=(2, 30))[:, year]
    x, hidden, noise = rng.normal(size=(3, 1_200))
    w = z + hidden + x
    weight = rng.uniform(0.5, 2, 1_200)
    return pd.DataFrame(
        {"firm": firm, "year": year, "x": x, "z": z, "w": w, "y": w + shock + hidden + noise, "k": weight}
    )


def fit(data, **options):
    return civlearn.estimate(data, "w", "y", **{"instruments": "z", "cluster": "group"} | options)


@pytest.mark.parametrize("method", ["linear", "auto"])
def test_few_unequal_clusters_are_covered(method):
    results = [fit(few_clusters(seed), method=method) for seed in range(80)]
    assert np.mean([1 in result.confidence_set for result in results]) >= 0.92
    assert np.mean([result.confidence_set.is_bounded for result in results]) >= 0.85


@pytest.mark.parametrize("options", [{}, {"method": "linear"}, {"instruments": None, "covariates": "x"}])
def test_one_assigned_cluster_is_refused(options):
    with pytest.raises(civlearn.InputError, match="single cluster of 'group'"):
        fit(assigned(0, 1), **options)


@pytest.mark.parametrize("count", [2, 3])
def test_a_few_assigned_clusters_widen_the_interval(count):
    assert np.mean([1 in fit(assigned(seed, count)).confidence_set for seed in range(60)]) >= 0.92


def test_two_ways_are_covered_where_one_is_not():
    def coverage(cluster):
        results = (fit(crossed(seed), cluster=cluster, covariates="x", weights="k") for seed in range(80))
        return np.mean([1 in result.confidence_set for result in results])

    assert coverage(["firm", "year"]) >= 0.9 > coverage("firm")


def test_the_two_way_error_is_that_of_the_three_one_way_errors():
    data = crossed(0).assign(one=1.0)
    model = IV2SLS(data["y"], data[["one", "x"]], data["w"], data["z"], weights=data["k"])
    firm, year, both = (
        model.fit(cov_type="clustered", clusters=codes).cov.loc["w", "w"]
        for codes in (data["firm"], data["year"], 30 * data["firm"] + data["year"])
    )
    expected = np.sqrt((firm + year - both) * 30 / 29 * 1_199 / 1_197)
    for order in (["firm", "year"], ["year", "firm"]):
        result = fit(data, cluster=order, covariates="x", weights="k", method="linear")
        assert result.std_error == pytest.approx(expected, rel=1e-7)
        assert result.clusters == 30


def courts(seed):
    """Sixty judges, each in one of twelve courts, but for a few cases heard next door."""
    rng = np.random.default_rng(seed)
    judge, year = rng.integers(0, 60, 2_400), rng.integers(0, 4, 2_400)
    court = (judge // 5 + (rng.random(2_400) < 0.01)) % 12
    x, hidden, noise = rng.normal(size=(3, 2_400))
    w = 1 * (rng.normal(0, 0.4, 60)[judge] + hidden > 0)
    y = w + hidden + 0.5 * noise + rng.normal(size=48)[4 * court + year]
    return pd.DataFrame({"judge": judge, "court": court, "term": 4 * court + year, "x": x, "w": w, "y": y})


@pytest.mark.parametrize("method", ["auto", "ujive"])
@pytest.mark.parametrize("cluster", ["court", "judge"])
def test_judges_within_clusters_leave_out_rows_whatever_the_controls(cluster, method):
    roles = {"instruments": "judge", "categorical": "judge", "absorb": "term", "covariates": "x"}
    estimates = [fit(courts(seed), cluster=cluster, method=method, **roles).estimate for seed in range(20)]
    assert np.mean(estimates) == pytest.approx(1, abs=0.15)  # 2SLS gives 1.45
    assert np.std(estimates) < 0.4
