"""The built-in controls follow rules, cycles and strata, and leave alone what they should."""

import numpy as np
import pandas as pd
import pytest
from designs import Named, draw_flag, table
from hard_designs import CONFOUNDERS, confounded

import civlearn
from civlearn.nuisance import controls


def fit(data, **options):
    covariates = [name for name in data if name not in ("Z", "W", "Y", "k", "g")]
    return civlearn.estimate(data, "W", "Y", covariates=covariates, **options)


def errors(tables, **options):
    """In standard errors."""
    return np.array(
        [(result.estimate - 1) / result.std_error for result in (fit(t, **options) for t in tables)]
    )


@pytest.mark.parametrize("kind", CONFOUNDERS)
def test_a_confounder_that_follows_a_pattern_is_removed(kind):
    """Judged against a fit that is given the confounder, which has the same sampling error."""
    gaps = []
    for seed, named in enumerate([True, True, False]):
        data = confounded(seed, kind, 2000, named, shown=True)
        options = {"instruments": "Z"} if named else {"assume": "unconfounded"}
        known = fit(data, method="linear", **options)
        fits = (fit(data.drop(columns="confounder"), method=one, **options) for one in ("auto", "linear"))
        gaps.append([abs(one.estimate - known.estimate) / known.std_error for one in fits])
    flexible, linear = np.mean(gaps, axis=0)
    assert flexible < 1 and linear > 2


@pytest.mark.parametrize(
    ("kind", "rows"),
    [
        ("month", 2000),
        ("month", 12_000),
        ("oblique", 12_000),
        ("disc", 6000),
        ("ripples", 4000),
        ("threshold by group", 12_000),
    ],
)
@pytest.mark.long
def test_sharp_edges_are_found_about_as_well_as_if_they_were_known(kind, rows):
    found = errors([confounded(seed, kind, rows) for seed in range(6)], instruments="Z")
    known = [confounded(seed, kind, rows, shown=True) for seed in range(6)]
    assert np.median(found - errors(known, instruments="Z", method="linear")) < 0.4


def test_rules_are_found_with_clusters_weights_and_fixed_effects():
    rng = np.random.default_rng(0)
    g = rng.integers(60, size=4000)
    data = confounded(0, "eligibility", 4000).assign(g=g, k=rng.uniform(0.2, 3, 4000))
    data["Y"] += 3 * rng.normal(size=60)[g]
    options = {"instruments": "Z", "cluster": "g", "weights": "k", "absorb": "g"}
    assert abs(errors([data], **options)) < 2.5 < errors([data], **options, method="linear") / 2


@pytest.mark.parametrize(
    "kind", ["eligibility", "season", "month", "oblique", "threshold by group", "ripples"]
)
def test_patterns_depend_on_no_units_or_order(kind):
    data = confounded(1, kind, 2000)
    changed = data.assign(
        **{c: 7 * data[c] + 100 for c in data.select_dtypes("number") if c not in ("W", "Y")}
    ).iloc[:, ::-1]
    result = fit(data, instruments="Z")
    assert fit(changed, instruments="Z").estimate == pytest.approx(result.estimate, abs=result.std_error / 20)


def test_a_large_effect_does_not_hide_the_outcome_s_own_terms():
    data = confounded(0, "tree", 2000)
    small, large = (fit(data.assign(Y=data.Y + more * data.W), instruments="Z") for more in (0, 20))
    assert large.estimate - 20 == pytest.approx(small.estimate, abs=small.std_error / 2)


def test_a_policy_that_varies_only_by_year_is_not_absorbed_by_the_year():
    rng = np.random.default_rng(0)
    year, (u, noise) = rng.integers(40, size=4000), rng.normal(size=(2, 4000))
    z = rng.normal(size=40)[year]
    result = fit(
        pd.DataFrame({"year": year, "Z": z, "W": z + u, "Y": z + 2 * u + year / 10 + noise}), instruments="Z"
    )
    assert result.estimate == pytest.approx(1, abs=0.1) and result.verdict == "identified"


def test_adjusting_a_small_trial_costs_no_precision():
    ratios = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        data = table(rng.normal(size=(300, 10)), rng.integers(2, size=300), rng.normal(size=300))
        result = fit(data, assume="randomised")
        ratios.append(result.std_error / result.raw.std_error)
    assert np.mean(ratios) < 1.05


def test_a_rare_event_is_not_mistaken_for_a_pattern():
    rng = np.random.default_rng(0)
    x, u = rng.normal(size=(3000, 3)), rng.normal(size=3000)
    z = draw_flag(rng, np.full(3000, -3.0))
    result = fit(table(x, 2 * z + u, 2 * z + 2 * u + rng.normal(size=3000), Z=z), instruments="Z")
    assert result.parts.fitted_rows.stage.scores.absorbed < 20


def test_trees_are_grown_only_for_what_the_terms_miss(monkeypatch):
    monkeypatch.setattr(controls, "boosted", lambda *given: pytest.fail("A corner needs no trees."))
    fit(confounded(0, "corner", 3000), instruments="Z")


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.long
def test_the_interval_allows_for_controls_that_have_not_settled(named):
    rng = np.random.default_rng(0)
    x, (u, push, noise) = rng.normal(size=(5000, 5)), rng.normal(size=(3, 5000))
    cells = 2 * rng.normal(size=32)[(x > 0) @ 2 ** np.arange(5)]
    data = table(x, cells + push + u, 2 * cells + push + (1 + named) * u + noise, Z=cells + push)
    options = {"instruments": "Z"} if named else {"assume": "unconfounded"}
    result, linear = fit(data, **options), fit(data, method="linear", **options)
    assert result.interval[0] < 1 < result.interval[1] < linear.interval[0]
    assert "widened" in result.covariance and "widened" not in linear.covariance


def test_the_adjusted_estimate_holds_the_other_treatment_fixed():
    data = Named(instruments=2).draw(0)
    data["V"] = data.W + data.Z2 + np.random.default_rng(1).normal(size=len(data))
    data["Y"] += 2 * data.V
    adjusted = civlearn.estimate(data, ["W", "V"], "Y", instruments=["Z1", "Z2"])["W"].adjusted
    assert adjusted.estimate == pytest.approx(1, abs=3 * adjusted.std_error) and adjusted.std_error < 0.1
