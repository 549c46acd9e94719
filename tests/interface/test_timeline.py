"""Dates that are the study's time, and dates that follow the treatment."""

import numpy as np
import pandas as pd
import pytest
from interface.study import figures, fit
from numpy.testing import assert_allclose
from scipy.special import expit

from civlearn import InputError
from civlearn.design.roles import assign_roles

START = pd.Timestamp(2020, 1, 3)
SHAPES = {
    "trend": lambda t: 2 * t - 1,
    "step": lambda t: np.sign(t - 0.6),
    "season": lambda t: np.sin(12 * t),
}


def rollout(seed, shape="trend", rows=3_000, span=1_000, pull=1.5):
    """The offer's rate and the outcome move with time. The effect is 1."""
    rng = np.random.default_rng(seed)
    day, (hidden, noise) = rng.integers(0, span, rows), rng.normal(size=(2, rows))
    level = SHAPES[shape](day / span)
    z = 1 * (rng.random(rows) < expit(pull * level))
    w = 1 * (2 * z + hidden > 1)
    table = pd.DataFrame({"y": w + 0.7 * level + 0.5 * hidden + 0.5 * noise, "w": w, "z": z})
    return table, START + pd.to_timedelta(day, "D"), hidden, rng


def days(numbers):
    return pd.to_timedelta(np.ceil(np.asarray(numbers)), "D")


def roles(table, instruments="z"):
    return assign_roles(table, treatment="w", outcome="y", instruments=instruments)


@pytest.mark.parametrize("name", ["week_ending", "period_end", "FiscalYearEnd", "billing_period_end"])
def test_the_end_of_a_period_is_time(name):
    table, date, *_ = rollout(0)
    assert fit(table.assign(**{name: date})).estimate == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("name", ["randomisation_date", "clinic_date"])
def test_a_later_date_is_time_if_the_assignment_depends_on_it(name, shape):
    table, date, _, rng = rollout(0, shape)
    table = table.assign(diagnosis_date=date - days(rng.exponential(300, len(date))), **{name: date})
    assert fit(table, method="auto").estimate == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("instruments", ["z", None])
@pytest.mark.parametrize("name", ["discharge_date", "end_date", "home"])
@pytest.mark.parametrize("sicker", [0.0, 0.6])  # the second hides the treatment's effect on the stay
@pytest.mark.parametrize(("stay", "pull"), [(5, 1.5), (200, 1.5), (200, 0)])
def test_a_date_that_the_treatment_moves_is_left_out(name, sicker, stay, pull, instruments):
    table, date, hidden, rng = rollout(0, pull=pull)
    wait = stay * np.exp(sicker * hidden - 0.7 * table["w"] + rng.normal(0, 0.3, len(date)))
    assert list(roles(table.assign(seen=date, **{name: date + days(wait)}), instruments).left_out) == [name]


def test_a_wait_that_the_instrument_barely_moves_is_not_asked_about():
    for seed in range(30):
        table, date, hidden, _ = rollout(seed)
        home = date + days(5 * np.exp(0.6 * hidden - 0.7 * table["w"]))
        assert list(roles(table.assign(seen=date, home=home)).left_out) == ["home"]


def test_a_death_is_left_out_although_the_instrument_delays_it():
    table, _, _, rng = rollout(0, pull=0)
    assert roles(table.assign(death_date=START + days(rng.exponential(200 + 300 * table["w"])))).left_out


@pytest.mark.parametrize("name", ["last_contact", "closed"])
def test_a_censored_date_that_the_treatment_moves_is_left_out(name):
    for seed in range(8):
        table, date, _, rng = rollout(seed, pull=0)
        until = date + days(rng.exponential(900 * (1 + table["w"])))
        table = table.assign(seen=date, **{name: until.where(until < (end := START + days(1_400)), end)})
        assert list(roles(table).left_out) == [name]


@pytest.mark.parametrize("name", ["EndDate", "event_date", "discharge_date"])
def test_the_only_date_is_asked_about_if_it_could_be_either(name):
    table, date, *_ = rollout(0)
    with pytest.raises(InputError, match=f"depends on the date {name!r}"):
        roles(table.assign(**{name: date}))
    assert fit(table.assign(**{name: date}), covariates=name).estimate == pytest.approx(1, abs=0.1)
    assert list(roles(rollout(0, pull=0)[0].assign(**{name: date})).left_out) == [name]


@pytest.mark.parametrize("name", ["date", None])
def test_an_index_of_dates_is_time(name):
    table, date, *_ = rollout(0)
    indexed, plain = table.set_axis(date.rename(name)), table.assign(date=date)
    result, expected = fit(indexed), fit(plain)
    assert_allclose(figures(result), figures(expected))
    assert_allclose(result.effect(indexed), expected.effect(plain))
    assert list(indexed) == ["y", "w", "z"]


def test_a_panels_index_is_its_columns():
    table, date, *_ = rollout(0)
    table = table.assign(firm=table.index % 50, year=date.year)
    assert_allclose(figures(fit(table.set_index(["firm", "year"]))), figures(fit(table)))


@pytest.mark.parametrize("spell", [lambda key: key, lambda key: key / 7, lambda key: [*key[1:], "pilot"]])
def test_an_index_that_only_labels_rows_is_no_covariate(spell):
    table = rollout(0)[0]
    keys = np.random.default_rng(0).choice(10**9, len(table), replace=False)
    result = fit(table.set_axis(pd.Index(spell(keys), name="key")))
    assert_allclose(result.effect(table), fit(table).effect(table))


def test_a_dask_frames_index_is_time():
    table, date, *_ = rollout(0)
    table = table.assign(date=date)
    parted = pytest.importorskip("dask.dataframe").from_pandas(table.set_index("date"), npartitions=3)
    assert fit(parted).estimate == pytest.approx(fit(table).estimate)


def test_an_order_of_entry_is_time():
    table, date, *_ = rollout(0)
    table["entered"] = date.argsort().argsort()
    assert fit(table).estimate == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("by", ["y", "w", "z", ["w", "y"]])
def test_the_numbers_of_sorted_rows_are_not_time(by):
    table = rollout(0)[0].sort_values(by)
    assert list(roles(table.assign(obs=range(len(table)))).left_out) == ["obs"]
