"""The plurality model, on slopes whose truth is known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from civlearn.benchmarks.mendelian import mendelian_benchmark
from civlearn.inference.plurality import weigh
from civlearn.inference.shrinkage import shrink


def measured(rng, first, direct=0.0, effect=0.5, correlation=0.0):
    covariance = np.array([[1, correlation], [correlation, 1.0]])
    noise = rng.multivariate_normal([0, 0], covariance, len(first))
    return np.c_[effect * first + direct, first] + noise, np.tile(covariance, (len(first), 1, 1))


@pytest.mark.parametrize("correlation", [0.0, -0.7])
def test_a_thousand_weak_candidates_give_no_bias(correlation):
    rng = np.random.default_rng(0)
    slopes, covariances = measured(rng, rng.laplace(size=1000), effect=1.0, correlation=correlation)
    low, high = weigh(slopes, covariances).interval(0.99)
    two_stage = slopes[:, 0] @ slopes[:, 1] / (slopes[:, 1] @ slopes[:, 1])
    assert two_stage < 0.75 < low < 1 < high < 1.3


def test_candidates_that_act_through_a_confounder_are_found():
    rng = np.random.default_rng(1)
    first, invalid = rng.uniform(8, 20, 60), np.arange(60) < 20
    found = weigh(*measured(rng, first, invalid * first))
    assert found.quantile(0.5) == pytest.approx(0.5, abs=0.04)
    assert ((found.chance_valid < 0.5) == invalid).all()


def test_two_equal_groups_are_both_covered():
    rng = np.random.default_rng(2)
    first = rng.uniform(15, 40, 40)
    low, high = weigh(*measured(rng, first, (np.arange(40) < 20) * first)).interval(0.95)
    assert low < 0.52 and high > 1.48


def test_candidates_that_move_nothing_bound_nothing():
    found = weigh(*measured(np.random.default_rng(3), np.zeros(50), correlation=0.7))
    assert found.interval(0.95) == (-np.inf, np.inf) and found.p_value() > 0.05


def test_the_p_value_inverts_the_interval():
    rng = np.random.default_rng(4)
    found = weigh(*measured(rng, rng.uniform(2, 6, 30)))
    assert [found.p_value(end) for end in found.interval(0.9)] == pytest.approx([0.1, 0.1], abs=1e-6)


def test_shrinking_undoes_the_winners_curse():
    rng = np.random.default_rng(5)
    true = rng.normal(0, 2, 60_000)
    scores = rng.normal(true)
    true, scores = true[np.abs(scores) > 5], scores[np.abs(scores) > 5]
    mean = shrink(scores, 5.0).mean
    assert true @ scores / (scores @ scores) < 0.85
    assert true @ mean / (mean @ mean) == pytest.approx(1, abs=0.04)


@settings(max_examples=6, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.sampled_from([1e-6, -3.0]), st.sampled_from([-1e5, 0.2]), st.floats(-2, 2))
def test_signs_order_units_and_shifts_change_nothing(seed, y_unit, x_unit, shift):
    rng = np.random.default_rng(seed)
    slopes, covariances = measured(rng, rng.uniform(2, 9, 25), (np.arange(25) < 6) * 5.0, correlation=0.4)
    change, order = np.array([[y_unit, y_unit * shift], [0, x_unit]]), rng.permutation(25)
    flipped = slopes * rng.choice([-1, 1], (25, 1))
    before = weigh(slopes, covariances)
    after = weigh((flipped @ change.T)[order], (change @ covariances @ change.T)[order])
    ends = np.sort(np.array(after.interval(0.95)) * x_unit / y_unit - shift)
    assert ends == pytest.approx(before.interval(0.95), abs=1e-6)
    assert after.chance_valid == pytest.approx(before.chance_valid[order], abs=1e-6)


@pytest.mark.long
def test_it_covers_and_beats_the_weighted_median():
    benchmark = mendelian_benchmark(repeats=4, first_seed=0)
    pooled = {row["method"]: row for row in benchmark.records() if row["pleiotropy"] == "all"}
    assert pooled["plurality"]["coverage"] >= 0.85 and pooled["plurality"]["median_width"] < 0.3
    assert pooled["plurality"]["mean_error"] < 0.8 * pooled["weighted_median"]["mean_error"]
    assert len(benchmark.tables()[0].rows) == 11


def test_the_interval_allows_for_a_direct_effect_of_one_sign_in_every_snp():
    covered = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        low, high = weigh(*measured(rng, rng.uniform(5, 15, 60), rng.uniform(0, 10, 60))).interval(0.95)
        covered.append(low < 0.5 < high < low + 2)
    assert sum(covered) >= 10
