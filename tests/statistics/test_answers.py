"""The rows that need no instrument: randomised, unconfounded and bounded confounding; and balance."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import civlearn


def fit(data, assume="unconfounded", **options):
    return civlearn.estimate(data, "W", "Y", assume=assume, **{"method": "linear", **options})


def table(x, **columns):
    return pd.DataFrame(x).add_prefix("x").assign(**columns)


def bounded(result):
    return tuple(result.answers.loc["bounded_confounding", ["low", "high"]])


def test_the_nsw_experiment_is_identified_and_its_balance_is_the_usual_one():
    study = civlearn.datasets.nsw()
    result = civlearn.estimate(study.data, "train", "re78", assume="randomised")
    assert result.verdict == "identified"
    assert 0 < result.interval[0] < study.reference < result.interval[1] < 3.5
    arms = study.data.groupby("train")[study.covariates]
    usual = arms.mean().diff().iloc[1] / np.sqrt(arms.var(ddof=0).mean())
    assert result.details["balance"].std_difference[usual.index].tolist() == pytest.approx(usual.tolist())
    assert 0.02 < result.diagnostics["balance"].p_value < 0.05  # the F test gives 0.033


def test_with_equal_arms_the_joint_test_is_the_f_test():
    rng = np.random.default_rng(0)
    x, w = rng.normal(size=(200, 5)), np.arange(200) % 2
    r2 = 1 - np.linalg.lstsq(np.c_[np.ones(200), x], w)[1][0] / 50
    found = fit(table(x, W=w, Y=rng.normal(size=200)), "randomised").diagnostics["balance"]
    assert found.p_value == pytest.approx(stats.f.sf(r2 / 5 / (1 - r2) * 194, 5, 194), abs=0.005)


def experiment(seed, kind):
    """The covariates differ between groups, and so may the chance of treatment."""
    rng = np.random.default_rng(seed)
    group = np.arange(600) % 20
    level = rng.normal(size=(20, 4))
    x = rng.normal(size=(600, 4)) + level[group]
    w = {
        "rows": rng.random(600) < 0.5,
        "rare": rng.random(600) < 0.08,
        "weights": rng.random(600) < 0.3,
        "cluster": (rng.permutation(20) < 10)[group],
        "absorb": rng.random(600) < expit(level[:, 0])[group],
    }[kind]
    if kind == "rare":
        x = 1.0 * (x > 2.5)
    data = table(x, W=w, Y=rng.normal(size=600), g=group, k=rng.lognormal(size=600))
    options = {"weights": {"weights": "k"}, "cluster": {"cluster": "g"}, "absorb": {"absorb": "g"}}
    return data, {"covariates": ["x0", "x1", "x2", "x3"], **options.get(kind, {})}


@pytest.mark.parametrize("kind", ["rows", "rare", "weights", "cluster", "absorb"])
def test_a_lottery_passes_the_balance_check(kind):
    results = [
        fit(data, "randomised", **options) for data, options in (experiment(s, kind) for s in range(60))
    ]
    p_values = np.array([result.checks["balance"].p_value for result in results])
    assert np.mean(p_values < 0.05) < 0.12 and 0.35 < p_values.mean() < 0.7
    assert sum(result.verdict != "identified" for result in results) <= 1


@pytest.mark.parametrize("kind", ["cluster", "absorb"])
def test_the_same_lottery_fails_if_its_groups_are_ignored(kind):
    data, options = experiment(0, kind)
    result = fit(data, "randomised", covariates=options["covariates"])
    assert result.verdict == "contradictory"
    assert "does not look randomised" in result.reason


@pytest.mark.parametrize("assume", ["randomised", "randomized", "unconfounded"])
def test_with_no_covariates_it_is_the_difference_in_means(assume):
    data = experiment(0, "rows")[0][["W", "Y"]]
    result = civlearn.estimate(data, "W", "Y", assume=assume)
    assert result.verdict == "identified"
    assert result.estimate == pytest.approx(data.groupby("W").Y.mean().diff().iloc[1], abs=0.002)
    assert "bounded_confounding" not in result.answers.index
    assert result.candidates.empty and result.suggested == () and "covariate" in str(result)


def test_the_assumption_leads_when_instruments_are_named_too():
    study = civlearn.datasets.pension()
    result = civlearn.estimate(
        study.data, "p401k", "nettfa", instruments="e401k", assume="unconfounded", method="linear"
    )
    assert (result.strategy, result.estimate) == ("unconfounded", result.adjusted.estimate)
    assert result.answers.estimate["named"] == pytest.approx(8.3975, abs=1e-4)


def twin(seed, rows=4000, slope=0.6):
    """The hidden variable is exactly as strong as x0. The effect is 1."""
    rng = np.random.default_rng(seed)
    x, u = rng.normal(size=(rows, 2)), rng.normal(size=rows)
    w = slope * (x[:, 0] + u) + 0.2 * x[:, 1] + rng.normal(size=rows)
    return table(x, W=w, Y=w + 2 * (x[:, 0] + u) + x[:, 1] + rng.normal(size=rows))


@pytest.mark.parametrize(
    "options", [{}, {"method": "auto"}, {"weights": "k"}, {"cluster": "g"}, {"absorb": "g"}]
)
def test_the_range_just_reaches_the_truth_when_a_twin_is_hidden(options):
    rng = np.random.default_rng(1)
    data = twin(0, 20_000).assign(k=rng.lognormal(size=20_000), g=rng.integers(500, size=20_000))
    result = fit(data, covariates=["x0", "x1"], **options)
    assert result.estimate > 1.8
    assert 0.85 < bounded(result)[0] < 1.02
    assert "x0" in result.answers.assumption["bounded_confounding"]


def test_repeating_rows_within_clusters_leaves_the_range_alone():
    data = twin(0, 500)
    repeated = pd.concat([data.assign(g=data.index)] * 9)
    assert bounded(fit(repeated, cluster="g")) == pytest.approx(bounded(fit(data)), abs=0.03)


def test_the_range_is_in_the_outcomes_units():
    data = twin(0)
    low, high = bounded(fit(data))
    assert bounded(fit(data.eval("Y = 7 - 10 * Y").eval("W = 2 * W"))) == pytest.approx((-5 * high, -5 * low))


def test_near_copies_are_one_benchmark():
    data = twin(0)
    copied = data.assign(again=data.x0 + np.random.default_rng(1).normal(0, 0.1, 4000))
    assert bounded(fit(copied)) == pytest.approx(bounded(fit(data)), abs=0.02)


def test_the_range_is_sane_when_a_covariate_nearly_fixes_the_treatment():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4000, 1))
    w = 4 * x[:, 0] + rng.normal(size=4000)
    result = fit(table(x, W=w, Y=w + 3 * x[:, 0] + rng.normal(size=4000)))
    assert bounded(result) == pytest.approx((0, 2), abs=0.1)  # 1 +- sd(Y's noise) / sd(W's noise)
    assert "the most allowed" in result.answers.evidence["bounded_confounding"]


def test_the_401k_range_is_in_thousands_of_dollars_not_millions():
    low, high = bounded(fit(civlearn.datasets.pension().data.rename(columns={"p401k": "W", "nettfa": "Y"})))
    assert -15 < low < 9.4 < high < 40


@pytest.mark.parametrize(("slope", "shift", "poor"), [(3, -4, True), (0.5, 0, False), (0, -4.5, False)])
def test_poor_overlap_is_in_the_summary_but_a_rare_treatment_is_not(slope, shift, poor):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(5000, 2))
    w = rng.random(5000) < expit(slope * x[:, 0] + shift)
    result = fit(table(x, W=w, Y=w + 2 * x[:, 0] + rng.normal(size=5000)), method="auto")
    assert ("Poor overlap" in str(result), 'target="treated"' in str(result)) == (poor, poor)


@pytest.mark.parametrize(
    "options", [{}, {"method": "auto"}, {"weights": "k", "cluster": "g"}, {"absorb": "g", "cluster": "g"}]
)
def test_the_compliers_are_described(options):
    rng = np.random.default_rng(0)
    x, z, draw = rng.normal(size=(12_000, 2)), rng.random(12_000) < 0.5, rng.random(12_000)
    complier = draw < expit(x[:, 0])
    w = np.where(complier, z, rng.random(12_000) < 0.3)
    k = np.exp(0.5 * x[:, 1])
    data = table(10 + 3 * x, Z=z, W=w, Y=w + rng.normal(size=12_000), k=k, g=np.arange(12_000) % 300)
    result = civlearn.estimate(
        data, "W", "Y", instruments="Z", covariates=["x0", "x1"], **{"method": "linear", **options}
    )
    found, weights = result.details["compliers"], k if "weights" in options else np.ones(12_000)
    means = np.average(data[["x0", "x1"]], axis=0, weights=weights * complier)
    truth = pd.Series([np.average(complier, weights=weights), *means], ["share of rows", "x0", "x1"])
    assert ((found.compliers - truth).abs() < 3 * found.std_error).all()
    assert found.p_value["x0"] < 1e-6 < found.p_value["x1"]
    assert result.details["instrument_balance"].std_difference.abs().max() < 0.06


def test_the_treated_compliers_of_an_offer_are_the_treated():
    data = civlearn.datasets.pension().data
    result = civlearn.estimate(
        data, "p401k", "nettfa", instruments="e401k", target="treated", method="linear"
    )
    assert result.details["compliers"].compliers["inc"] == pytest.approx(data.inc[data.p401k == 1].mean())


def test_a_linear_fit_has_the_coefficients_of_least_squares():
    data = twin(0, 300)
    usual = np.linalg.lstsq(np.c_[np.ones(300), data[["W", "x0", "x1"]]], data.Y)[0][1:]
    assert fit(data).details["coefficients"].iloc[:, 0][["W", "x0", "x1"]].tolist() == pytest.approx(usual)


def test_least_squares_is_given_where_flexible_controls_differ_from_it():
    x, *noise = np.random.default_rng(0).normal(size=(3, 2_000))
    data = pd.DataFrame({"x": x, "w": x**2 + noise[0], "y": 2 * x**2 + noise[0] + noise[1]})
    ols = civlearn.estimate(data, "w", "y", assume="unconfounded", method="linear").estimate
    flexible = civlearn.estimate(data, "w", "y", assume="unconfounded")
    assert flexible.estimate == pytest.approx(1, abs=0.1)
    assert f"(OLS) it is {ols:.4g} " in flexible.reason


def test_an_estimate_that_is_cut_to_the_possible_range_stays_in_its_interval():
    for seed in range(80):
        rng = np.random.default_rng(seed)
        z, w = rng.integers(2, size=(2, 200))
        data = pd.DataFrame({"Z": z, "W": w, "Y": 1 * (rng.random(200) < 0.85 - 0.8 * w + 0.1 * z)})
        result = civlearn.estimate(data, "W", "Y", instruments="Z", method="linear")
        assert -1 <= result.interval[0] <= result.estimate <= result.interval[1] <= 1
