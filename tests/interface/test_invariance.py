"""What must not change an answer."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from interface import study
from interface.study import figures, fit
from numpy.testing import assert_allclose

import civlearn

TABLE = study.table()
SIMULATED = civlearn.simulate("plurality", 1500).data
METHODS = st.sampled_from(["linear", "auto"])  # with a named instrument, neither trains a network
UNITS = st.sampled_from([1e-9, 1e-3, 0.45, 1000.0, 1e12])
SHIFTS = st.sampled_from([0.0, -40.0, 1e5])
CODES = st.sampled_from([(1, 2), (False, True), ("no", "yes"), ("FALSE", "TRUE"), (-1.0, 1.0), ("a", "b")])

repeatable = settings(derandomize=True, deadline=None, database=None, max_examples=12)


def search(data, treatment="W", outcome="Y"):
    return civlearn.estimate(data, treatment, outcome, method="search")


@repeatable
@given(METHODS, CODES, CODES)
def test_coding_of_the_treatment_and_instrument(method, w, z):
    recoded = TABLE.assign(w=np.where(TABLE["w"], w[1], w[0]), z=np.where(TABLE["z"], z[1], z[0]))
    assert_allclose(figures(fit(recoded, method=method)), figures(fit(TABLE, method=method)), rtol=1e-6)


@repeatable
@given(METHODS, UNITS, UNITS, SHIFTS)
def test_units_scale_the_effect_and_nothing_else(method, outcome, covariate, shift):
    moved = TABLE.assign(y=(TABLE["y"] + shift) * outcome, age=(TABLE["age"] + shift) * covariate)
    result, expected = fit(moved, method=method), fit(TABLE, method=method)
    assert_allclose(figures(result), figures(expected) * outcome, rtol=1e-6)
    assert_allclose(result.effect(moved), expected.effect(TABLE) * outcome, rtol=1e-6)


@repeatable
@given(METHODS, UNITS, SHIFTS)
def test_a_doses_units_divide_the_effect(method, unit, shift):
    dosed = TABLE.assign(w=TABLE["w"] + np.random.default_rng(0).normal(0, 0.2, len(TABLE)))
    result = fit(dosed.assign(w=(dosed["w"] + shift) * unit), method=method)
    assert_allclose(figures(result) * unit, figures(fit(dosed, method=method)), rtol=1e-6)


@repeatable
@given(METHODS, st.lists(st.text(max_size=8), min_size=5, max_size=5, unique=True), st.permutations(range(5)))
def test_names_and_order_of_columns(method, names, order):
    renamed = TABLE.set_axis(names, axis=1).iloc[:, order]
    result = fit(renamed, outcome=names[0], treatment=names[1], instruments=[names[2]], method=method)
    assert_allclose(figures(result), figures(fit(TABLE, method=method)), rtol=1e-6)
    assert "\x1b" not in result.summary()


@settings(repeatable, max_examples=5)
@given(UNITS, SHIFTS, st.permutations(list(SIMULATED)))
def test_the_search_ignores_units_and_column_order(unit, shift, order):
    moved = ((SIMULATED + shift) * unit).assign(W=SIMULATED["W"])[order]
    result, expected = search(moved), search(SIMULATED)
    assert (result.verdict, result.instruments) == (expected.verdict, expected.instruments)
    assert_allclose(figures(result), figures(expected) * unit, rtol=1e-4)


def test_row_order_and_the_scale_of_weights():
    weighted = TABLE.assign(k=1 + np.arange(len(TABLE)) % 3, c=np.arange(len(TABLE)) % 25)
    moved = weighted.assign(k=weighted["k"] * 1e6, c="c" + weighted["c"].astype(str))[::-1]
    first, second = (fit(data, weights="k", cluster="c") for data in (weighted, moved))
    assert_allclose(figures(first), figures(second))


@pytest.mark.parametrize("options", [{}, {"method": "auto"}, {"method": "search", "instruments": None}])
def test_asking_twice_or_in_another_order(options):
    questions = [
        lambda result: result.summary(),
        lambda result: result.to_dict(),
        lambda result: repr(result.sensitivity),
        lambda result: result.effect_by("age").to_csv(),
        lambda result: study.answers(result, TABLE),
    ]
    first, second = fit(TABLE, **options), fit(TABLE, **options)
    expected = [ask(first) for ask in questions]
    for handed_out in (first.effect(TABLE), *first.effect_interval(TABLE)):
        handed_out[:] = 0
    for frame in (first.candidates, first.effect_by("age"), first.effect_drivers):
        frame.iloc[:, 0] = 0.0
    assert [ask(first) for ask in questions] == expected
    assert [ask(second) for ask in reversed(questions)] == expected[::-1]
