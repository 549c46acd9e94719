"""The sensitivity formulas, against variables that are really omitted and direct effects really added."""

import numpy as np
import pytest
from designs import Named, covers, table, varying_effect

import civlearn


def partial_r2(target, added, given):
    before, after = (
        np.linalg.lstsq(np.c_[np.ones(len(target)), *columns], target)[1][0]
        for columns in (given, [*given, added])
    )
    return 1 - after / before


def confounded_instrument(seed):
    """U reaches Z, W and Y, and is half as strong as X1."""
    rng = np.random.default_rng(seed)
    x, u = rng.normal(size=(3000, 2)), rng.normal(size=3000)
    z = 0.3 * x[:, 0] + 0.15 * u + rng.normal(size=3000)
    w = z + 0.4 * x[:, 0] + 0.2 * u + rng.normal(size=3000)
    return table(x, w, w + 2 * x[:, 0] + x[:, 1] + u + rng.normal(size=3000), Z=z, U=u)


def fit(data, **options):
    return civlearn.estimate(data, "W", "Y", instruments="Z", **{"method": "linear", **options})


def test_cards_published_values(card):
    omitted = card.sensitivity.instrumented
    assert omitted.robustness_value == pytest.approx(0.006666, abs=5e-7)
    assert omitted.interval(0, 0) == pytest.approx(card.classical_set[0], abs=1e-4)
    assert omitted.interval(omitted.robustness_value, omitted.robustness_value)[0] == pytest.approx(
        0, abs=1e-9
    )


@pytest.mark.parametrize("seed", range(3))
def test_adjusted_bound_is_the_interval_with_the_variable_put_back(seed):
    data = confounded_instrument(seed)
    x = [data.X1, data.X2]
    omitted = fit(data.drop(columns="U")).sensitivity.adjusted
    bound = omitted.interval(partial_r2(data.W, data.U, x), partial_r2(data.Y, data.U, [*x, data.W]))
    assert bound[0] == pytest.approx(fit(data).sensitivity.adjusted.interval(0, 0)[0], abs=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_instrumented_bound_is_the_set_with_the_variable_put_back(seed):
    data = confounded_instrument(seed)
    x, short, low = [data.X1, data.X2], fit(data.drop(columns="U")), fit(data).classical_set[0][0]
    strengths = partial_r2(data.Z, data.U, x), partial_r2(data.Y - low * data.W, data.U, [*x, data.Z])
    assert not covers(short.interval, 1)
    assert short.sensitivity.instrumented.interval(*strengths)[0] == pytest.approx(low, abs=1e-4)


@pytest.mark.parametrize("method", ["linear", "auto"])
def test_a_stronger_observed_column_is_a_safe_benchmark(method):
    result = fit(confounded_instrument(0).drop(columns="U"), method=method)
    benchmarks = result.sensitivity.instrumented.benchmarks
    assert benchmarks.index[0] == "X1"
    assert covers(benchmarks.loc["X1", ["low", "high"]].to_numpy(), 1)


def test_a_direct_effect_is_undone_in_the_instruments_own_units():
    data = confounded_instrument(0).eval("Z = 1000 * Z + 7")
    spoiled = fit(data.eval("Y = Y + 0.0004 * Z")).sensitivity.direct_effect
    assert spoiled.interval(0.0004) == pytest.approx(fit(data).interval)
    assert spoiled.interval(0, 0.0004) == pytest.approx((fit(data).interval[0], spoiled.interval(0)[1]))
    assert spoiled.interval(spoiled.to_overturn)[0] == pytest.approx(0, abs=1e-9)
    explained = data.assign(Y=data.Y + (0.0004 - spoiled.to_explain_away) * data.Z)
    assert fit(explained).estimate == pytest.approx(0, abs=1e-8)


@pytest.mark.parametrize(
    "design",
    [Named(), Named(binary=True, strength=1.5), Named(weighted=True), Named(clusters=15, strength=1.5)],
)
def test_no_violation_gives_the_results_own_interval(design):
    result = design.fit(design.draw(1))
    found = result.sensitivity
    assert found.adjusted.interval(0, 0) == pytest.approx(result.adjusted.interval, abs=1e-3)
    assert found.instrumented.interval(0, 0) == pytest.approx(result.interval, abs=1e-3)
    assert found.direct_effect.interval(0) == pytest.approx(result.interval)


def test_no_violation_gives_the_adjusted_interval_when_the_effect_varies():
    result = fit(varying_effect(0), method="auto")
    assert result.sensitivity.adjusted.interval(0, 0) == pytest.approx(result.adjusted.interval, abs=1e-3)


@pytest.mark.parametrize("strengths", [(1, 0.5), (-0.1, 0.5), (0.5, 1.1), (np.nan, 0.1)])
def test_impossible_strengths_are_refused(card, strengths):
    with pytest.raises(civlearn.InputError, match="partial R-squared"):
        card.sensitivity.adjusted.interval(*strengths)
