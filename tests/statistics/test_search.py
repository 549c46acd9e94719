"""With no instrument named: the right effect, or no confident answer."""

import pickle

import numpy as np
import pytest
from designs import covers, draw_flag, table, with_direct_effects
from linearmodels.iv import IV2SLS
from scipy.special import expit

import civlearn
from civlearn.effects import representation
from civlearn.strategies.search import instrumenting

TWO_GROUPS = [0, 0, 0, 0.8, 1.12, 0.56]  # the last three imply 2.6
FOUR_VALID = [0, 0, 0, 0, 0.8, -0.7]


def search(data, **options):
    return civlearn.estimate(data, "W", "Y", **options)


def among_candidates(direct, seeds=12, **design):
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
    results = among_candidates([0.5, -0.5, 1.2, 3], seeds=6)
    assert share(results, "not_identified") == 1
    assert all(result.estimate == result.adjusted.estimate for result in results)


def test_two_equal_groups_of_candidates_are_both_covered():
    results = among_candidates(TWO_GROUPS, seeds=15)
    assert share(results, "identified") <= 0.1
    assert min(coverage(results), coverage(results, truth=2.6)) >= 0.85


def test_rival_explanations_are_listed_and_not_averaged():
    result = search(with_direct_effects(0, TWO_GROUPS, rows=10_000))
    found = {explanation.columns: explanation.effect for explanation in result.explanations[:2]}
    assert found == pytest.approx({("X1", "X2", "X3"): 1, ("X4", "X5", "X6"): 2.6}, abs=0.1)
    assert result.verdict != "identified"
    assert abs(result.estimate - 1.8) > 0.1


@pytest.mark.parametrize("trap", ["no_instrument", "proxies", "scattered"])
def test_traps_are_not_identified(trap):
    results = [search(civlearn.simulate(trap, 3000, seed).data) for seed in range(8)]
    assert share(results, "identified") == 0
    assert share(results, "not_identified") >= 0.7
    assert coverage(results) >= 0.9


def shared_curves(rng, x):
    curves = np.sin(2 * x[:, 0]) + 0.5 * x[:, 1] ** 2 + np.abs(x[:, 2]) + 0.5 * x[:, 3] * x[:, 4]
    w = curves + x @ rng.uniform(-0.6, 0.6, 6) + rng.normal(size=len(x))
    return w, curves + x @ rng.uniform(-1.2, 1.2, 6), 1.0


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
    "design", [shared_curves, equal_loadings, effect_follows_the_propensity, chernozhukov, experiment]
)
def test_textbook_studies_with_nothing_hidden_keep_the_adjusted_answer(design):
    errors, covered = [], []
    for seed in range(6):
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
    for seed in range(5):
        rng = np.random.default_rng(seed)
        x, u = (rng.random((10_000, 12)) < 0.4) - 0.4, rng.normal(size=10_000)
        on_w, on_y = rng.uniform(0.8, 1.5, (2, 8)) * rng.choice([-1, 1], (2, 8))
        w = draw_flag(rng, x[:, :8] @ on_w + u)
        results.append(search(table(x, w, w + x[:, 4:] @ on_y + 1.5 * u + rng.normal(size=10_000))))
    assert coverage(results) >= 0.8
    assert np.median([abs(result.estimate - 1) for result in results]) < 0.2


def test_weights_undo_selection_on_the_outcome():
    data = with_direct_effects(0, FOUR_VALID, rows=30_000)
    chance = 0.2 + 0.7 * expit(-data.Y)
    kept = data.assign(weight=1 / chance)[np.random.default_rng(1).random(len(data)) < chance]
    result = search(kept, weights="weight")
    assert result.instruments == ("X1", "X2", "X3", "X4")
    assert result.estimate == pytest.approx(1, abs=0.05)


def test_copied_rows_in_one_cluster_add_no_evidence():
    data = with_direct_effects(0, FOUR_VALID).assign(person=range(4000))
    once, copied = (search(rows, cluster="person") for rows in (data, data.loc[data.index.repeat(4)]))
    assert copied.instruments == once.instruments == ("X1", "X2", "X3", "X4")
    assert copied.interval == pytest.approx(once.interval, abs=0.2 * np.ptp(once.interval))


def test_the_learned_instrument_serves_an_outside_estimator():
    data = civlearn.simulate("paper_figure", 114_000, 0).data
    fresh = data[14_000:]
    learned = search(data[:14_000], assume="instrument").transform(fresh)
    given = learned.filter(regex="^[CF]").assign(one=1)
    outside = IV2SLS(fresh.Y, given, fresh.W, learned.filter(like="S")).fit()
    assert outside.params["W"] == pytest.approx(2, abs=0.35)


def harmed(result, truth):
    usual = abs(result.adjusted.estimate - truth)
    return abs(result.estimate - truth) > usual + 3 * result.adjusted.std_error


@pytest.mark.parametrize(
    "name", ["noisy_outcome", "logistic_outcome", "equal_confounders", "placebo", "clean"]
)
def test_with_nothing_hidden_the_default_does_no_harm(name):
    studies = [civlearn.simulate(name, 6000, seed) for seed in range(8)]
    assert sum(harmed(search(study.data), study.effect.mean()) for study in studies) <= 1


@pytest.mark.long
def test_several_valid_columns_halve_adjustments_error():
    halved = []
    for seed in range(12):
        study = civlearn.simulate("several", 6000, seed)
        result, truth = search(study.data), study.effect.mean()
        halved.append(abs(result.estimate - truth) < abs(result.adjusted.estimate - truth) / 2)
    assert sum(halved) >= 9


def test_copies_are_named_and_not_believed():
    result = search(civlearn.simulate("equal_confounders", 10_000, 0).data)
    assert result.is_adjusted and result.reason.startswith("X1, X2 and X3 agree")


def test_copies_are_not_believed_when_another_column_happens_to_agree():
    for seed in range(6):
        rng = np.random.default_rng(seed)
        x, (push, noise) = rng.normal(size=(10_000, 7)), rng.normal(size=(2, 10_000))
        w = x @ [0.6, 0.6, 0.6, 0.6, 0.3, 0.5, -0.4] + push
        result = search(table(x, w, w + x @ [0.6, 0.6, 0.6, 0.6, 0.3, -1, -1.5] + 2 * noise))
        assert result.verdict != "identified" and covers(result.interval, 1)


def test_confounders_of_like_size_are_seldom_taken_for_instruments():
    studies = [civlearn.simulate("scattered", 14_000, seed) for seed in (16, 19, 21, 49, 125, 127, 152, 161)]
    assert sum(harmed(search(study.data), 1) for study in studies) <= 4  # in each, three agree by chance


@pytest.mark.parametrize("binary", [False, True])
def test_a_varying_effect_is_found_beside_fixed_effects(binary):
    errors = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        level = rng.normal(size=300)[site := rng.integers(300, size=14_000)]
        x = rng.normal(size=(14_000, 6)) + 0.4 * np.outer(level, rng.normal(size=6))
        u, push, noise = rng.normal(size=(3, 14_000))
        w = x[:, :5] @ [0.9, 0.75, 0.6, 0.6, -0.6] + u + 0.7 * level
        w, effect = draw_flag(rng, w) if binary else w + push, 2 + x[:, 3]
        y = effect * w + x[:, 3:] @ [0.7, 1.1, -0.5] + 2 * u + level + noise
        errors.append(search(table(x, w, y, site=site), absorb="site").estimate - effect.mean())
    assert np.median(np.abs(errors)) < 0.15


def test_an_adjusted_headline_keeps_its_own_interval_inside():
    results = [search(civlearn.simulate("unconfounded", 14_000, seed).data) for seed in range(6)]
    assert all(result.is_adjusted and np.isfinite(result.interval).all() for result in results)
    for result in results:
        margin = 1.9 * result.adjusted.std_error
        assert result.interval[0] < result.estimate - margin < result.estimate + margin < result.interval[1]


@pytest.mark.long
def test_the_papers_premise_commits_and_covers_the_one_valid_column():
    studies = [civlearn.simulate("one", 4000, seed) for seed in range(12)]
    results = [search(study.data, assume="instrument") for study in studies]
    assert not any(result.is_adjusted for result in results)
    assert all(result.confidence_set.is_bounded for result in results)
    assert sum(covers(r.interval, s.effect.mean()) for r, s in zip(results, studies, strict=True)) >= 10


@pytest.mark.parametrize("name", ["heterogeneous", "no_instrument", "unconfounded"])
def test_the_instrument_row_is_the_same_whatever_leads(name):
    data = civlearn.simulate(name, 6000, 0).data
    presumed = search(data, assume="instrument")
    for result in (search(data), search(data, assume="unconfounded")):
        row = result.answers.loc["instrument", ["estimate", "low", "high"]]
        assert row.tolist() == pytest.approx([presumed.estimate, *presumed.interval])


def test_a_randomised_offer_gives_its_own_interval_but_is_not_identified():
    rng = np.random.default_rng(0)
    x, (u, noise), offer = rng.normal(size=(5000, 4)), rng.normal(size=(2, 5000)), rng.random(5000) < 0.5
    x += rng.normal(size=(5000, 1))
    w = offer * (0.3 * x[:, 0] + u > -0.3)
    data = table(x, w, w + x.sum(axis=1) + 0.5 * u + noise, offer=offer)
    presumed, named = search(data, assume="instrument"), search(data, instruments="offer")
    assert (presumed.instruments, presumed.verdict) == (("offer",), "weak")
    assert search(data).verdict != "identified"
    assert presumed.interval == pytest.approx(named.interval, abs=0.3 * np.ptp(named.interval))


@pytest.mark.parametrize("options", [{}, {"assume": "instrument"}, {"candidates": ["X1", "X2", "X3", "X5"]}])
@pytest.mark.parametrize("direct", [FOUR_VALID, [0, 0.5, -0.4, 0.9, 1.5]])
def test_the_p_value_is_the_level_at_which_the_interval_reaches_zero(options, direct):
    data = with_direct_effects(0, direct)
    data = data.assign(Y=data.Y - 0.94 * data.W)
    p_value = search(data, **options).p_value
    if p_value is None:
        assert search(data, **options).verdict == "not_identified"
    elif p_value < 0.99:
        inside, outside = (search(data, level=1 - p_value * by, **options).interval for by in (0.9, 1.01))
        assert covers(inside, 0) and not covers(outside, 0)


def many_candidates(seed, count, correlation, invalid):
    """Together they explain a tenth of the treatment's variance. Adjustment gives about 1.4."""
    rng = np.random.default_rng(seed)
    lags = np.abs(np.subtract.outer(np.arange(count), np.arange(count)))
    z = rng.normal(size=(8000, count)) @ np.linalg.cholesky(correlation**lags).T
    slopes, (u, first, second) = rng.uniform(0.5, 1.5, count), rng.normal(size=(3, 8000))
    slopes *= np.sqrt(0.1) / (z @ slopes).std()
    direct = (np.arange(count) < invalid) * slopes * rng.uniform(1, 3, count)
    w = z @ slopes + 0.6 * u + 0.75 * first
    return table(z, w, w + z @ direct + 0.6 * u + 0.7 * second)


@pytest.mark.parametrize(("count", "correlation", "invalid"), [(150, 0.0, 0), (50, 0.6, 0), (40, 0.0, 10)])
def test_many_weak_candidates_remove_the_confounding(count, correlation, invalid):
    names = [f"X{j + 1}" for j in range(count)]
    results = [
        search(many_candidates(seed, count, correlation, invalid), candidates=names) for seed in range(2)
    ]
    assert all(covers(r.interval, 1) and r.interval[1] < r.adjusted.estimate - 0.1 for r in results)


def test_a_candidate_whose_rivals_are_refuted_is_not_believed():
    data = with_direct_effects(0, [0.5, 0.8])
    result = search(data.assign(Y=data.Y + data.X2**2), candidates=["X1", "X2"])
    assert result.verdict == "not_identified" and "X1" in result.reason


def test_the_premise_picks_among_candidates_that_disagree():
    result = search(with_direct_effects(0, [0, 1.5]), candidates=["X1", "X2"], assume="instrument")
    assert result.verdict == "weak" and {*result.instruments} <= {"X1", "X2"} and covers(result.interval, 1)


def test_with_no_covariate_the_answer_is_the_adjusted_one():
    data = civlearn.simulate("unconfounded", 300, 0).data[["W", "Y"]]
    result = search(data)
    assert (result.verdict, result.estimate) == ("not_identified", result.adjusted.estimate)
    with pytest.raises(civlearn.InputError, match="no covariate"):
        search(data, assume="instrument")


def test_a_column_that_is_balanced_by_design_gives_no_estimate():
    w, x = np.arange(120) % 2, np.arange(120) // 40
    data = table(x[:, None], w, w + x + np.random.default_rng(0).normal(size=120))
    assert np.isnan(search(data).answers.loc["instrument", "estimate"])
    assert search(data, assume="instrument").is_adjusted


def test_a_presumed_column_that_is_a_product_of_others_still_serves():
    rng = np.random.default_rng(0)
    sexes, (u, first, second) = rng.integers(2, size=(5000, 2)), rng.normal(size=(3, 5000))
    same = sexes[:, 0] == sexes[:, 1]
    w = same + u + first
    result = search(table(sexes, w, w + u + second, same=same), assume="instrument")
    assert result.estimate == pytest.approx(1, abs=0.15)


def test_a_loose_candidate_does_not_confirm_a_precise_one():
    rng = np.random.default_rng(0)
    z, (u, first, second) = rng.normal(size=(5000, 2)), rng.normal(size=(3, 5000))
    w = z @ [1.5, 0.1] + u + first
    result = search(table(z, w, w + 0.2 * z[:, 0] + u + second), candidates=["X1", "X2"])
    assert result.verdict == "weak" and covers(result.interval, 1)


@pytest.mark.parametrize(
    ("method", "binary"), [("auto", True), ("linear", False), ("liml", True), ("ujive", False)]
)
def test_fixed_effects_two_way_clusters_and_weights_together(method, binary):
    rng, rows = np.random.default_rng(0), 12_000
    firm, year = rng.integers(300, size=rows), rng.integers(60, size=rows)
    level = rng.normal(size=300)[firm]
    x, u = rng.normal(size=(rows, 6)) + level[:, None], rng.normal(size=rows)
    w = x @ [0.5, 0.7, 0.35, 0.6, 0.5, -0.4] - 2 * level + u + rng.normal(size=rows)
    w = 1.0 * (w > 0) if binary else w
    y = w + x[:, 4:] @ [1.0, 0.8] + 3 * level + u + rng.normal(size=rows) + rng.normal(size=60)[year]
    data = table(x, w, y, firm=firm, year=year, weight=rng.uniform(0.5, 2, rows))
    result = search(data, absorb="firm", cluster=["firm", "year"], weights="weight", method=method)
    assert result.instruments == ("X1", "X2", "X3", "X4")
    assert covers(result.interval, 1) and not covers(result.interval, result.adjusted.estimate)


def test_a_table_in_partitions_gives_the_same_answer():
    frames = pytest.importorskip("dask.dataframe")
    data = civlearn.simulate("heterogeneous", 6000, 0).data
    whole, parted = search(data), search(frames.from_pandas(data, npartitions=3))
    assert parted.instruments == whole.instruments == ("X1", "X2", "X3")
    assert parted.interval == pytest.approx(whole.interval, abs=0.02)


@pytest.mark.parametrize("options", [{}, {"assume": "instrument"}])
def test_an_ordinary_table_trains_no_network_even_later(options, monkeypatch):
    for module in (representation, instrumenting):
        monkeypatch.setattr(module, "train_networks", lambda *_: pytest.fail("a network was trained"))
    data = civlearn.simulate("heterogeneous", 6000, 0).data
    result = pickle.loads(pickle.dumps(search(data, **options)))
    assert "X1" in str(result) and len(result.transform(data)) == len(data)
