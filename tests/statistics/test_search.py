"""With no instrument named: the right effect, or no confident answer."""

import numpy as np
import pytest
from designs import covers, draw_flag, table, with_direct_effects
from linearmodels.iv import IV2SLS
from scipy.special import expit

import civlearn


def search(data, **options):
    return civlearn.estimate(data, "W", "Y", method="search", **options)


def among_candidates(direct, seeds=20, **design):
    candidates = [f"X{j + 1}" for j in range(len(direct))]
    return [
        search(with_direct_effects(seed, direct, **design), candidates=candidates) for seed in range(seeds)
    ]


def coverage(results, truth=1):
    return np.mean([covers(result.interval, truth) for result in results])


def share(results, verdict):
    return np.mean([result.verdict == verdict for result in results])


@pytest.mark.parametrize(("direct", "correlation"), [([0, 0, 0, 0.6, -0.5], 0.6), ([0, 0, 0.7], 0), ([0], 0)])
def test_the_largest_group_of_candidates_gives_the_effect(direct, correlation):
    results = among_candidates(direct, correlation=correlation)
    assert share(results, "identified") >= 0.85
    assert coverage(results) >= 0.8
    assert np.median([abs(result.estimate - 1) for result in results]) < 0.1


def test_candidates_that_all_disagree_identify_nothing():
    results = among_candidates([0.5, -0.5, 1.2, 2], seeds=10)
    assert share(results, "not_identified") == 1
    assert all(result.estimate == result.adjusted.estimate for result in results)


def test_two_equal_groups_of_candidates_are_both_covered():
    results = among_candidates([0, 0, 0, 0.8, 0.8, 0.8], seeds=30)
    assert share(results, "identified") <= 0.1
    assert min(coverage(results), coverage(results, truth=2.6)) >= 0.85


def test_rival_explanations_are_listed_and_not_averaged():
    result = search(with_direct_effects(0, [0, 0, 0, 0.8, 0.8, 0.8], rows=10_000))
    found = {explanation.columns: explanation.effect for explanation in result.explanations[:2]}
    assert found == pytest.approx({("X1", "X2", "X3"): 1, ("X4", "X5", "X6"): 2.6}, abs=0.1)
    assert result.verdict != "identified"
    assert abs(result.estimate - 1.8) > 0.1


@pytest.mark.parametrize("trap", ["no_instrument", "proxies", "scattered"])
def test_traps_are_not_identified(trap):
    results = [search(civlearn.simulate(trap, 3000, seed).data) for seed in range(20)]
    assert share(results, "identified") <= 0.05
    assert share(results, "not_identified") >= 0.7
    assert coverage(results) >= 0.9


def shared_bends(rng, x):
    bends = np.sin(2 * x[:, 0]) + 0.5 * x[:, 1] ** 2 + np.abs(x[:, 2]) + 0.5 * x[:, 3] * x[:, 4]
    w = bends + x @ rng.uniform(-0.6, 0.6, 6) + rng.normal(size=len(x))
    return w, bends + x @ rng.uniform(-1.2, 1.2, 6), 1.0


def equal_loadings(rng, x):
    index = x @ (1 / np.arange(1, 7))
    return index + rng.normal(size=len(x)), index, 1.0


def effect_follows_the_propensity(rng, x):
    index = x @ rng.uniform(0.3, 0.9, 6)
    return draw_flag(rng, index), x @ rng.uniform(-1.2, 1.2, 6), 1 + np.abs(index)


def chernozhukov(rng, x):
    w = x[:, 0] + 0.25 * expit(x[:, 2]) + rng.normal(size=len(x))
    return w, expit(x[:, 0]) + 0.25 * x[:, 2], 0.5


def experiment(rng, x):
    return draw_flag(rng, np.zeros(len(x))), x.sum(axis=1), 1.0


@pytest.mark.parametrize(
    "design", [shared_bends, equal_loadings, effect_follows_the_propensity, chernozhukov, experiment]
)
def test_textbook_studies_with_nothing_hidden_keep_the_adjusted_answer(design):
    errors, covered = [], []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(5000, 6))
        w, rest, effect = design(rng, x)
        result = search(table(x, w, effect * w + rest + rng.normal(size=5000)))
        errors.append(abs(result.estimate - np.mean(effect)))
        covered.append(covers(result.interval, np.mean(effect)))
    assert np.mean(covered) >= 0.8
    assert np.median(errors) < 0.15


def test_mostly_binary_columns():
    results = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        x, u = (rng.random((10_000, 12)) < 0.4) - 0.4, rng.normal(size=10_000)
        on_w, on_y = rng.uniform(0.8, 1.5, (2, 8)) * rng.choice([-1, 1], (2, 8))
        w = draw_flag(rng, x[:, :8] @ on_w + u)
        results.append(search(table(x, w, w + x[:, 4:] @ on_y + 1.5 * u + rng.normal(size=10_000))))
    assert coverage(results) >= 0.8
    assert np.median([abs(result.estimate - 1) for result in results]) < 0.2


def test_weights_undo_selection_on_the_outcome():
    data = with_direct_effects(0, [0, 0, 0, 0, 0.8, -0.7], rows=60_000)
    chance = 0.2 + 0.7 * expit(-data.Y)
    kept = data.assign(weight=1 / chance)[np.random.default_rng(1).random(len(data)) < chance]
    result = search(kept, weights="weight")
    assert result.instruments == ("X1", "X2", "X3", "X4")
    assert result.estimate == pytest.approx(1, abs=0.05)


def test_copied_rows_in_one_cluster_add_no_evidence():
    data = with_direct_effects(0, [0, 0, 0, 0, 0.8, -0.7]).assign(person=range(4000))
    once, copied = (search(rows, cluster="person") for rows in (data, data.loc[data.index.repeat(4)]))
    assert copied.verdict == once.verdict == "identified"
    assert copied.interval == pytest.approx(once.interval, abs=0.2 * np.ptp(once.interval))


def test_the_learned_instrument_serves_an_outside_estimator():
    data = civlearn.simulate("paper_figure", 114_000, 0).data
    fresh = data[14_000:]
    learned = civlearn.estimate(data[:14_000], "W", "Y").transform(fresh)
    given = learned.filter(regex="^[CF]").assign(one=1)
    outside = IV2SLS(fresh.Y, given, fresh.W, learned.filter(like="S")).fit()
    assert outside.params["W"] == pytest.approx(2, abs=0.35)
