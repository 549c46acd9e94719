"""Conditional effects by row and by group, and their held-out check."""

import pickle

import numpy as np
import pandas as pd
import pytest
from designs import draw_flag, table
from hard_designs import varying
from rates import varying_rates

import civlearn
from civlearn import InputError


def study(seed=0, rows=4000):
    """The effect is 1 + X1, and 2 more in the even stores. Stores also shift the outcome."""
    rng = np.random.default_rng(seed)
    x, (z, u, noise), store = (
        rng.normal(size=(rows, 2)),
        rng.normal(size=(3, rows)),
        rng.integers(20, size=rows),
    )
    w, effect = z + u, 1 + x[:, 0] + 2 * (store % 2 == 0)
    y = effect * w + u + 3 * rng.normal(size=20)[store] + noise
    return table(x, w, y, Z=z, store=store, plan=rng.choice(["free", "paid"], rows)), effect


def fit(data, **options):
    return civlearn.estimate(data, "W", "Y", instruments="Z", covariates=["X1", "X2", "plan"], **options)


@pytest.fixture(scope="module")
def fitted():
    data, effect = study()
    data.loc[::50, "Y"] = np.nan
    return data, effect, fit(data, cluster="store")


@pytest.mark.parametrize("kind", ["step", "corner", "category", "oblique"])
def test_intervals_hold_an_effect_that_is_a_step_or_a_subgroup(kind):
    measured = varying_rates(kind, 5000, range(6))
    assert measured.covered >= 0.85 and measured.width < 1 and measured.error < 0.25


def test_a_slope_is_seen_through_noise_that_grows_with_the_covariate():
    slopes, covered = [], []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        x, (z, u, noise) = rng.normal(size=(3000, 3)), rng.normal(size=(3, 3000))
        effect = 1 + 0.4 * x[:, 0]
        data = table(x, z + u, effect * (z + u) + u + 3 * np.exp(x[:, 0]) * noise, Z=z)
        result = civlearn.estimate(data, "W", "Y", instruments="Z")
        low, high = result.effect_interval(data)
        slopes.append(np.polyfit(x[:, 0], result.effect(data), 1)[0])
        covered.append(np.mean((low <= effect) & (effect <= high)))
        assert result.effect(data).mean() == pytest.approx(result.estimate, abs=result.std_error)
    assert np.mean(slopes) > 0.25 and np.mean(covered) > 0.85


def test_a_subgroup_is_saved_with_the_model(tmp_path):
    data, _ = varying(0, "corner", 5000)
    result = civlearn.estimate(data, "W", "Y", instruments="Z")
    result.save(tmp_path / "model.civ")
    assert result.parts.conditional.get().variation.basis.rules
    assert np.array_equal(civlearn.load(tmp_path / "model.civ").effect(data), result.effect(data))


def test_another_level_gives_the_intervals_of_a_fit_at_that_level(fitted):
    data, _, result = fitted
    other = fit(data, cluster="store", level=0.8)
    assert np.allclose(result.effect_interval(data, 0.8), other.effect_interval(data))
    assert result.average_effect(data, 0.8).interval == pytest.approx(other.average_effect(data).interval)
    with pytest.raises(InputError, match="between 0 and 1"):
        result.effect_interval(data, 95)


def test_the_average_over_some_rows_covers_theirs():
    errors = []
    for seed in range(20):
        data, effect = study(seed, 1000)
        average = fit(data).average_effect(data[data.X1 > 0])
        errors.append((average.estimate - effect[data.X1 > 0].mean()) / average.std_error)
    assert abs(np.mean(errors)) < 0.7 and 0.6 < np.std(errors) < 1.4


def test_effects_on_a_risk_stay_between_minus_one_and_one():
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(3000, 1)), rng.integers(2, size=3000)
    w = z * (rng.random(3000) < 0.8)
    result = civlearn.estimate(table(x, w, draw_flag(rng, w * 3 * x[:, 0]), Z=z), "W", "Y", instruments="Z")
    far = pd.DataFrame({"X1": [-30, 0, 30]})
    assert np.abs([result.effect(far), *result.effect_interval(far)]).max() == 1


def test_each_cluster_gets_its_own_effect(fitted):
    data, effect, result = fitted
    groups = result.effect_by("store")
    truth = pd.Series(effect).groupby(data.store.astype(str)).mean()[groups.index]
    assert truth.between(groups.low, groups.high).mean() >= 0.85
    assert (groups.high - groups.low).max() < 1.5


def test_any_values_group_the_rows_and_dropped_rows_are_skipped(fitted):
    data, _, result = fitted
    assert np.allclose(result.effect_by(data.plan).sort_index(), result.effect_by("plan").sort_index())
    both = result.effect_by(np.where(data.store % 2, "odd", "even"), "plan")
    assert both.rows.sum() == result.rows < len(data)
    assert np.allclose(both.effect["even"] - both.effect["odd"], 2, atol=0.6)
    assert result.effect_by(["X1", "plan"]).equals(result.effect_by("X1", "plan"))
    assert result.effect_by(data.Z > 0).effect.notna().all()
    assert result.effect_by(data.Z.where(data.index < 30).astype(str)).effect.count() == 1
    with pytest.raises(InputError, match="one for each row"):
        result.effect_by(data.plan[:-1])


def test_a_group_whose_instrument_never_varies_gets_no_estimate():
    data, _ = study()
    data["Z"] = (data.store + data.X2 * (data.store > 9)) % 3
    groups = fit(data, absorb="store").effect_by("store")
    assert groups.effect.isna().tolist() == [int(store) <= 9 for store in groups.index]


def test_a_saved_model_keeps_what_needs_no_rows(fitted, tmp_path):
    data, _, result = fitted
    result.save(tmp_path / "model.civ")
    for kept in (civlearn.load(tmp_path / "model.civ"), pickle.loads(pickle.dumps(result))):
        assert np.allclose(kept.effect_by("store"), result.effect_by("store"))
        assert kept.holdout.equals(result.holdout)
        for ways in (("X1", "plan"), (data.plan,)):
            with pytest.raises(InputError, match="holds no rows"):
                kept.effect_by(*ways)


def test_the_held_out_check_covers_the_sorted_effects_and_the_gains():
    # The means of a normal's fifths; then half of its mean absolute value, and its parts about -1.
    truth = [*(1 + np.array([-1.4, -0.532, 0, 0.532, 1.4])), 0.399, 0.083, 1.083]
    covered = []
    for seed in range(15):
        data, effect = study(seed, 3000)
        held = fit(data.assign(Y=data.Y - (effect - 1 - data.X1) * data.W), absorb="store").holdout
        covered.append((held.low <= truth) & (held.high >= truth))
        assert held.low.iloc[5] > 0
    assert np.mean(covered) >= 0.88


def test_too_few_rows_give_no_held_out_check():
    result = fit(study(rows=300)[0])
    assert "holdout" not in result.details
    with pytest.raises(InputError, match="400 rows"):
        _ = result.holdout
