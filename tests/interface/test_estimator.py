"""`civlearn.DVAECIV`."""

import pickle

import numpy as np
import polars as pl
import pytest
from interface.study import fit
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from civlearn import DVAECIV, InputError

COVARIATES = ["age", "region"]


def fitted(table, convert=lambda part: part, **parameters):
    y, w, x, z = (convert(table[columns]) for columns in ("y", "w", COVARIATES, "z"))
    return DVAECIV("linear", **parameters).fit(y, w, X=x, Z=z)


@pytest.mark.parametrize("convert", [lambda part: part, np.asarray, pl.from_pandas])
def test_it_agrees_with_estimate(table, convert):
    model, result, x = fitted(table, convert), fit(table), convert(table[COVARIATES])
    assert_allclose([model.ate(), *model.ate_interval()], [result.estimate, *result.interval])
    assert_allclose(model.effect(x), result.effect(table))
    assert_allclose(model.effect_interval(x), result.effect_interval(table))
    assert_allclose(model.transform(x, convert(table["z"])), result.transform(table), atol=1e-9)
    assert model.ate(x) == pytest.approx(result.effect(table).mean())


def test_arrays_serve_a_model_fitted_on_frames(table):
    model, x = fitted(table), table[COVARIATES]
    assert_allclose(model.transform(x.to_numpy(), table["z"].to_numpy()), model.transform(x, table["z"]))


def test_rows_are_matched_by_position(table):
    y = table["y"].set_axis(table.index[::-1])
    model = DVAECIV("linear").fit(y, table["w"], X=table[COVARIATES], Z=table["z"])
    assert model.ate() == fitted(table).ate()


def test_weights_groups_and_treated_reach_the_fit(table):
    k, c = 1 + np.arange(len(table)) % 3, np.arange(len(table)) % 25
    model = DVAECIV("linear", treated=0).fit(
        table["y"], table["w"], table[COVARIATES], Z=table["z"], sample_weight=k, groups=c
    )
    low, high = fit(table.assign(k=k, c=c), weights="k", cluster="c").interval
    assert_allclose(model.ate_interval(), [-high, -low])


def test_clone_and_pickle(table):
    model = fitted(table, seed=3)
    assert_array_equal(pickle.loads(pickle.dumps(model)).effect(table), model.effect(table))
    assert clone(model).get_params() == model.get_params()
    with pytest.raises(NotFittedError):
        clone(model).effect(table)


def test_bad_input_is_named(table):
    y, w, x = table["y"], table["w"], table[COVARIATES]
    for call, message in (
        (lambda: DVAECIV().fit(y[1:], w, x), "Y has 399"),
        (lambda: DVAECIV().fit(table[["y", "z"]], w, x), "Y must be one column"),
        (lambda: DVAECIV().fit(None, w, x), "outcome Y"),
        (lambda: DVAECIV().fit(y, w, table[["age", "y"]]), "'y'"),
        (lambda: fitted(table).ate(x[:0]), "no rows"),
        (lambda: fitted(table).transform(x), "'z'"),
    ):
        with pytest.raises(InputError, match=message):
            call()
