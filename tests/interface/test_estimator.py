"""`civlearn.DVAECIV`."""

import pickle

import numpy as np
import polars as pl
import pytest
from interface.study import fit
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import estimator_checks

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
    low, high = fit(table.assign(k=k, c=c), covariates=COVARIATES, weights="k", cluster="c").interval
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


def test_controls_are_adjusted_for_and_averaged_over():
    rng = np.random.default_rng(1000)
    x, other, hidden, *noise = rng.normal(size=(6, 20_000))
    control = x + other
    z = control + noise[0]
    t = z + hidden + noise[1]
    y = (1 + control) * t + 3 * control + hidden + noise[2]
    model = DVAECIV("search").fit(y, t, X=x[:, None], W=control, Z=z)
    at = np.array([[-1.0], [0.0], [1.0]])
    low, high = model.effect_interval(at, alpha=0.01)
    assert_allclose(model.effect(at), [0, 1, 2], atol=0.15)  # E[1 + control | x] = 1 + x
    assert ((low < [0, 1, 2]) & (high > [0, 1, 2]) & (high - low < 1)).all()
    assert model.n_features_in_ == 1


def test_with_controls_alone_there_is_one_effect(table):
    model = DVAECIV("linear").fit(table["y"], table["w"], W=table[COVARIATES], Z=table["z"])
    assert model.ate() == pytest.approx(fitted(table).ate())
    assert_allclose(model.effect(), [model.ate()], rtol=0.02)
    assert len(model.transform(None, table["z"], W=table[COVARIATES])) == len(table)


def test_t0_and_t1_choose_the_contrast(table):
    x, model = table[COVARIATES], fitted(table.assign(w=np.where(table["w"], "drug", "placebo")))
    low, high = model.effect_interval(x)
    assert_allclose(model.effect(x, T0="placebo", T1="drug"), model.effect(x))
    assert_allclose(model.effect_interval(x, T0="drug", T1="placebo"), (-high, -low))
    dosed = fitted(table.assign(w=table["w"] + table["age"] % 1))
    assert_allclose(dosed.effect(x, T0=1, T1=table["age"]), (table["age"] - 1) * dosed.effect(x))
    assert_allclose(dosed.ate_interval(T0=2, T1=5), 3 * np.array(dosed.ate_interval()))
    with pytest.raises(InputError, match="'placebo' and 'drug'"):
        model.effect(x, T1="aspirin")


def test_alpha_is_one_less_the_level(table):
    x, usual, narrow = table[COVARIATES], fitted(table), fitted(table, level=0.8)
    assert_allclose(usual.ate_interval(alpha=0.2), narrow.ate_interval())
    assert_allclose(usual.effect_interval(x, alpha=0.2), narrow.effect_interval(x), rtol=0.01)
    low, high = usual.ate_interval(x[:50], alpha=0.2)
    assert usual.ate_interval(x[:50])[0] < low < usual.ate(x[:50]) < high


def test_widths_and_names_are_checked(table):
    x, model = table[COVARIATES], fitted(table)
    assert list(model.feature_names_in_) == COVARIATES
    assert_allclose(model.effect(x[COVARIATES[::-1]]), model.effect(x))
    with pytest.raises(InputError, match="'age'"):
        model.effect(x.rename(columns={"age": "years"}))
    model.fit(table["y"], table["w"], x.to_numpy(), Z=table["z"])
    assert not hasattr(model, "feature_names_in_")
    with pytest.raises(InputError, match="X has 3 features, but DVAECIV is expecting 2"):
        model.effect(x.assign(more=1).to_numpy())


# The other checks call fit(X, y), which is not this estimator's signature.
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_do_not_raise_errors_in_init_or_set_params,
        estimator_checks.check_estimator_cloneable,
        estimator_checks.check_estimator_repr,
        estimator_checks.check_estimator_tags_renamed,
        estimator_checks.check_get_params_invariance,
        estimator_checks.check_mixin_order,
        estimator_checks.check_no_attributes_set_in_init,
        estimator_checks.check_parameters_default_constructible,
        estimator_checks.check_set_params,
        estimator_checks.check_valid_tag_types,
    ],
)
def test_scikit_learns_checks(check):
    check("DVAECIV", DVAECIV())
