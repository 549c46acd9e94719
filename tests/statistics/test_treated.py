"""The effect on the treated, where it differs from everyone's."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from designs import covers, draw_flag, table
from sklearn.linear_model import LinearRegression, LogisticRegression

import civlearn

NSW = Path(__file__).parents[3] / "shared" / "data" / "nsw_cps.csv"
ADJUSTED = {"assume": "unconfounded", "target": "treated"}


def selected_on_gains(seed, rows=2000):
    """Those with most to gain are most often treated, and many rows never would be."""
    rng = np.random.default_rng(seed)
    x, site, weight = rng.normal(size=(rows, 3)), rng.integers(40, size=rows), rng.uniform(0.3, 2, rows)
    w, effect = draw_flag(rng, 1.5 * x[:, 0] + 0.5 * x[:, 1] - 2), 1 + x[:, 0] + weight
    y = effect * w + x.sum(axis=1) + rng.normal(size=40)[site] + rng.normal(size=rows)
    return table(x, w, y, site=site, weight=weight), effect


@pytest.mark.parametrize(
    "options",
    [{}, {"method": "linear"}, {"absorb": "site", "cluster": "site", "weights": "weight"}],
    ids=["doubly robust", "linear", "absorbed"],
)
def test_the_adjusted_interval_covers_the_effect_on_the_treated(options):
    errors, covered = [], []
    for seed in range(20):
        data, effect = selected_on_gains(seed)
        truth = np.average(effect, weights=data.W * (data.weight if "weights" in options else 1))
        result = civlearn.estimate(data, "W", "Y", covariates=["X1", "X2", "X3"], **ADJUSTED, **options)
        errors.append(result.estimate - truth)
        covered.append(covers(result.interval, truth))
    assert result.estimand.startswith("The treated's")
    assert truth > effect.mean() + 0.7
    assert abs(np.mean(errors)) < 0.07 and np.mean(covered) >= 0.85


def test_a_learner_serves_the_treated_too():
    data, effect = selected_on_gains(0, 5000)
    learner = LinearRegression(), LogisticRegression()
    result = civlearn.estimate(data, "W", "Y", covariates=["X1", "X2", "X3"], learner=learner, **ADJUSTED)
    assert result.estimate == pytest.approx(effect[data.W == 1].mean(), abs=3 * result.std_error)


def test_staggered_adoption_is_imputed_from_the_untreated_and_skips_the_always_treated():
    rng = np.random.default_rng(0)
    unit, year = np.divmod(np.arange(1000), 10)
    start = rng.choice([0, 2, 5, 8, 99], 100)[unit]
    w, effect = 1 * (year >= start), 1.0 + year - start
    y = w * effect + rng.normal(size=100)[unit] + rng.normal(size=10)[year]
    data = pd.DataFrame({"unit": unit, "year": year, "W": w, "Y": y})
    result = civlearn.estimate(data, "W", "Y", absorb=["unit", "year"], cluster="unit", **ADJUSTED)
    assert result.estimate == pytest.approx(effect[(w == 1) & (start > 0)].mean(), abs=1e-3)
    assert f"{np.mean(start[w == 1] == 0):.0%}" in result.estimand


@pytest.mark.parametrize("method", ["auto", "linear"])
def test_a_yes_no_instrument_gives_the_treated_compliers_however_it_is_coded(method):
    rng = np.random.default_rng(0)
    x, kind = (
        rng.normal(size=(20_000, 2)),
        rng.choice(3, 20_000, p=[0.2, 0.6, 0.2]),
    )  # never, compliers, always
    z = draw_flag(rng, x[:, 0] - 1)
    w, effect = np.choose(kind, [0, z, 1]), np.choose(kind, [0, 1 + x[:, 0], 5])
    data = table(x, w, effect * w + kind + x[:, 0] + rng.normal(size=20_000), Z=z)
    result, flipped = (
        civlearn.estimate(data.assign(Z=coded), "W", "Y", instruments="Z", target="treated", method=method)
        for coded in (z, 1 - z)
    )
    assert result.estimate == pytest.approx(effect[(kind == 1) & (w == 1)].mean(), abs=3 * result.std_error)
    assert result.std_error < 0.1 and result.estimand.startswith("The treated compliers'")
    assert flipped.estimate == pytest.approx(result.estimate, abs=1e-3)
    assert flipped.first_stage.estimate == pytest.approx(-0.6, abs=0.03)


def test_a_continuous_instrument_averages_the_variation_over_the_treated():
    rng = np.random.default_rng(0)
    x, (z, u) = rng.normal(size=(20_000, 2)), rng.normal(size=(2, 20_000))
    w, effect = 1 * (z + x[:, 0] + u > 0.5), 1 + x[:, 0]
    data = table(x, w, effect * w + u, Z=z)
    result = civlearn.estimate(data, "W", "Y", instruments="Z", target="treated")
    assert result.estimate == pytest.approx(effect[w == 1].mean(), abs=0.12)
    assert result.estimand.startswith("The treated's, if")


def test_a_continuous_treatment_has_no_treated():
    data, _ = selected_on_gains(0)
    with pytest.raises(civlearn.InputError, match="needs a treatment with two values"):
        civlearn.estimate(data, "X1", "Y", **ADJUSTED)


def test_under_poor_overlap_the_default_does_not_claim_everyones_effect():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 2))
    w = draw_flag(rng, 3 * x[:, 0])
    result = civlearn.estimate(
        table(x, w, w + x[:, 0] + rng.normal(size=3000)), "W", "Y", assume="unconfounded"
    )
    assert "most weight" in result.estimand


@pytest.mark.skipif(not NSW.exists(), reason="needs the NSW data")
def test_nsw_with_cps_controls_recovers_the_experiment():
    result = civlearn.estimate(NSW, "treat", "re78", exclude="data_id", **ADJUSTED)
    assert result.estimate == pytest.approx(1794, abs=result.std_error)
    assert result.std_error < 1200
