"""Intervals cover and tests keep their size. The bounds allow for simulation error."""

import numpy as np
import pytest
from designs import Named, covers, draw_flag, table, varying_effect
from rates import DESIGNS, rates
from scipy.special import expit

import civlearn


@pytest.mark.parametrize("name", DESIGNS)
@pytest.mark.long
def test_every_interval_and_test_keeps_its_level(name):
    measured = rates(DESIGNS[name], range(25))
    assert measured.min() >= 0.75 and measured.mean() >= 0.9, measured


@pytest.mark.parametrize(
    ("design", "column"),
    [(Named(clusters=40, by_cluster="Z"), "site"), (Named(rows=2000, weighted=True), "weight")],
)
def test_those_designs_fail_if_clusters_or_weights_are_ignored(design, column):
    tables = (design.draw(seed).drop(columns=column) for seed in range(15))
    results = (civlearn.estimate(data, "W", "Y", instruments="Z1") for data in tables)
    assert np.mean([covers(result.interval, 1) for result in results]) < 0.7


def test_an_irrelevant_instrument_is_weak_and_unbounded():
    design = Named(strength=0, hidden=2)
    results = [design.fit(design.draw(seed)) for seed in range(30)]
    assert {result.verdict for result in results} == {"weak"}
    assert np.mean([np.isinf(result.interval).all() for result in results]) >= 0.8


@pytest.fixture(scope="module")
def varying():
    return [civlearn.estimate(varying_effect(seed), "W", "Y", instruments="Z") for seed in range(40)]


def test_a_varying_effect_is_averaged_over_everyone(varying):
    assert np.mean([result.estimate for result in varying]) == pytest.approx(5, abs=0.03)
    assert np.mean([covers(result.interval, 5) for result in varying]) >= 0.85


def test_drivers_have_errors_of_the_right_size(varying):
    slopes, errors = np.array(
        [result.effect_drivers.loc["X1", ["slope", "std_error"]] for result in varying]
    ).T
    assert slopes.mean() == pytest.approx(2, abs=0.03)
    assert 0.75 < errors.mean() / slopes.std() < 1.5


def test_rows_and_groups_follow_a_varying_effect(varying):
    result, fresh = varying[0], varying_effect(999)
    assert np.sqrt(np.mean((result.effect(fresh) - 5 - 2 * fresh.X1) ** 2)) < 0.2
    assert result.effect_by("X1").effect.is_monotonic_increasing
    assert result.variation_test.p_value < 1e-6


def test_adjustment_gives_everyones_effect_under_moderate_overlap():
    covered = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(10_000, 6))
        w, risk = draw_flag(rng, x @ rng.uniform(0.3, 1, 6)), x @ rng.uniform(0.3, 1, 6)
        result = civlearn.estimate(table(x, w, draw_flag(rng, risk + w)), "W", "Y", assume="unconfounded")
        covered.append(covers(result.adjusted.interval, np.mean(expit(risk + 1) - expit(risk))))
    assert np.mean(covered) >= 0.75


def test_a_binary_instrument_gives_the_compliers_effect():
    rng = np.random.default_rng(0)
    x, kind = rng.normal(size=(20_000, 2)), rng.integers(3, size=20_000)  # never, compliers, always
    z = draw_flag(rng, 0.5 * x[:, 0])
    w = np.choose(kind, [0, z, 1])
    y = np.array([0, 1, 5])[kind] * w + kind + x[:, 0] + rng.normal(size=20_000)
    result = civlearn.estimate(table(x, w, y, Z=z), "W", "Y", instruments="Z")
    assert result.estimate == pytest.approx(1, abs=3 * result.std_error)
    assert result.std_error < 0.2
    assert result.estimand.startswith("The compliers'")


def test_the_checks_notice_hidden_confounding_and_an_invalid_instrument():
    design = Named(rows=4000, instruments=2, hidden=2)
    data = design.draw(0)
    assert design.fit(data).diagnostics["difference"].p_value < 1e-4
    result = design.fit(data.assign(Y=data.Y + data.Z2))
    assert result.diagnostics["overidentification"].p_value < 1e-6
    assert result.verdict == "contradictory"
    assert covers(result.interval, 1)
