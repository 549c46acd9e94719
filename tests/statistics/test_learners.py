"""scikit-learn learners for the nuisance fits, and the dose-response curve."""

import functools

import numpy as np
import pandas as pd
import pytest
import sklearn
from designs import Named, table
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor, StackingRegressor
from sklearn.linear_model import Lasso, LassoCV, LinearRegression, LogisticRegression, PoissonRegressor, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import civlearn


@pytest.mark.parametrize(
    "learner",
    [
        LinearRegression(),
        (Ridge(), LogisticRegression()),
        make_pipeline(StandardScaler(), Ridge()),
        RandomForestRegressor(10, min_samples_leaf=20),
    ],
    ids=["linear", "pair", "pipeline", "forest"],
)
def test_learners_work_with_weights_and_clusters_and_repeat_exactly(learner):
    design = Named(rows=3000, binary=True, strength=2, hidden=1, clusters=300, weighted=True)
    first, second = (design.fit(design.draw(0), learner=learner) for _ in range(2))
    assert first.estimate == second.estimate
    assert first.estimate == pytest.approx(1, abs=3 * first.std_error)
    assert first.std_error < 0.3


def scaled(model):
    return make_pipeline(StandardScaler(), model)


WRAPPED = {
    "search": lambda model: GridSearchCV(model, {"tol": [1e-6, 1e-5]}, cv=2),
    "search of a pipeline": lambda model: GridSearchCV(
        scaled(model), {"linearregression__tol": [1e-6]}, cv=2, scoring="neg_mean_squared_error"
    ),
    "stack": lambda model: StackingRegressor([("a", model)], LinearRegression(), cv=2),
    "stack of pipelines": lambda model: StackingRegressor([("a", scaled(model))], LinearRegression(), cv=2),
    "default stack of pipelines": lambda model: StackingRegressor([("a", scaled(model))], cv=2),
    "pipeline": scaled,
}


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("wrapper", WRAPPED)
def test_weights_reach_the_model_inside_any_wrapper(wrapper, routing, monkeypatch):
    weighted, fit = [], LinearRegression.fit

    @functools.wraps(fit)
    def watched(self, X, y, sample_weight=None):
        weighted.append(sample_weight is not None and np.ptp(sample_weight) > 0)
        return fit(self, X, y, sample_weight)

    monkeypatch.setattr(LinearRegression, "fit", watched)
    design = Named(rows=300, weighted=True)
    with sklearn.config_context(enable_metadata_routing=routing):
        design.fit(design.draw(0), learner=WRAPPED[wrapper](LinearRegression()))
    assert weighted and all(weighted)


@pytest.mark.parametrize("learner", [KNeighborsRegressor(), GridSearchCV(scaled(KNeighborsRegressor()), {})])
def test_a_learner_that_cannot_take_weights_is_refused(learner):
    design = Named(weighted=True)
    with pytest.raises(civlearn.InputError, match="KNeighborsRegressor does not accept weights"):
        design.fit(design.draw(0), learner=learner)


def test_a_learner_sees_the_tables_own_columns():
    design, seen = Named(), []
    data = design.draw(0).assign(X1=lambda d: (50 + 10 * d.X1).round(), area=["a", "a", "b", "c"] * 250)
    design.fit(data, learner=make_pipeline(FunctionTransformer(lambda x: seen.append(x) or x), Ridge()))
    assert list(seen[0]) == ["X1", "X2", "X3", "X4", "area_b", "area_c"]
    assert seen[0].X1.equals(data.X1[seen[0].index])
    assert seen[0].area_b.equals((data.area == "b")[seen[0].index].astype(float))


def test_no_learner_is_ignored_silently():
    design = Named()
    data = design.draw(0)
    with pytest.raises(civlearn.InputError, match="nothing to classify"):
        design.fit(data, learner=LogisticRegression())
    with pytest.warns(UserWarning, match="Only the regressor"):
        design.fit(data, learner=(Ridge(), LogisticRegression()))
    with pytest.raises(civlearn.InputError, match="no covariates"):
        design.fit(data[["W", "Y", "Z1"]], learner=Ridge())
    flagged = data.assign(Z1=np.where(data.Z1 + data.X1 > 0, 7, 3))
    with pytest.warns(UserWarning, match="cannot fit W, Y"):
        strong, weak = (design.fit(flagged, learner=LogisticRegression(C=c)).estimate for c in (1, 1e-6))
    assert abs(strong - weak) > 1e-3


def test_a_learner_works_beside_fixed_effects():
    rng = np.random.default_rng(0)
    site, (x, u, push, noise) = rng.integers(100, size=3000), rng.normal(size=(4, 3000))
    level = 3 * rng.normal(size=100)[site]
    x += level / 3
    z = np.abs(x) + level + push
    data = table(x[:, None], z + u, z + 2 * u + 2 * np.abs(x) + level + noise, Z=z, site=site)
    linear, trees = (
        civlearn.estimate(data, "W", "Y", instruments="Z", absorb="site", learner=learner).estimate
        for learner in (Ridge(), HistGradientBoostingRegressor(max_depth=3))
    )
    assert linear > 1.3 and trees == pytest.approx(1, abs=0.1)


def test_flexible_learners_remove_confounding_that_2sls_leaves():
    rng = np.random.default_rng(0)
    x, (u, push, noise) = rng.random((4000, 5)), rng.normal(size=(3, 4000))
    bend = 3 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 7 * (x[:, 2] - 0.5) ** 2
    z = bend + push
    data = table(x, z + u, z + u + 2 * bend + 2 * u + noise, Z=z)
    linear, default, boosted = (
        civlearn.estimate(data, "W", "Y", instruments="Z", **options).estimate
        for options in ({"method": "linear"}, {}, {"learner": HistGradientBoostingRegressor(max_depth=4)})
    )
    assert linear > 1.6
    assert [default, boosted] == pytest.approx([1, 1], abs=0.15)


@pytest.mark.long
def test_the_default_keeps_up_with_boosting_on_an_oblique_wave():
    rng = np.random.default_rng(0)
    x, (u, push, noise) = rng.normal(size=(5000, 6)), rng.normal(size=(3, 5000))
    wave = 2 * np.sin(2 * x[:, 0] + x[:, 1]) + 2 * (x[:, 2] * x[:, 3] > 0.3)
    w = 2 * wave + push + u
    data = table(x, w, w + 2 * wave + 2 * u + noise, Z=wave + push)
    default, boosted = (
        civlearn.estimate(data, "W", "Y", instruments="Z", learner=learner).estimate
        for learner in (None, HistGradientBoostingRegressor())
    )
    assert abs(default - 1) < abs(boosted - 1) + 0.15


def test_the_dose_response_curve_is_in_the_tables_units():
    rng = np.random.default_rng(0)
    z, u = rng.uniform(-3, 3, 2000), rng.normal(size=2000)
    w = z + u + rng.normal(0, 0.1, 2000)
    data = pd.DataFrame({"Z": z, "W": 50 + 10 * w, "Y": 100 * (np.abs(w) + 2 * u)})
    result = civlearn.estimate(data, "W", "Y", instruments="Z", method="deepiv")
    errors = result.dose_response(data.W).outcome - 100 * np.abs(w)
    assert np.mean(errors**2) / data.Y.var() < 0.02


def confounded(seed, binary=False):
    """The instrument is valid only given a number and a region. The effect is 1."""
    rng = np.random.default_rng(seed)
    x, (u, push, noise), region = (
        rng.normal(size=(1500, 3)),
        rng.normal(size=(3, 1500)),
        rng.integers(0, 4, 1500),
    )
    level = x[:, 0] + 0.5 * region - 0.75
    z = 1 * (0.5 * level + push > 0) if binary else level + push
    w = 1 * (3 * z - 1.5 + u > 0) if binary else z + u
    names = np.array(["north", "south", "east", "west"])[region]
    return table(x, w, w + 2 * level + u + noise, Z=z, region=names, site=np.arange(1500) % 50)


def fit_confounded(learner, seed=0, binary=False, **options):
    roles = {"instruments": "Z", "covariates": ["X1", "X2", "X3", "region"], "learner": learner}
    return civlearn.estimate(confounded(seed, binary), "W", "Y", **roles | options)


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("learner", [Lasso(), Lasso(0.2), DecisionTreeRegressor(max_depth=1)], ids=str)
def test_a_learner_that_fits_too_little_leaves_no_linear_confounding(learner, binary):
    estimates = [fit_confounded(learner, seed, binary).estimate for seed in range(5)]
    assert np.mean(estimates) == pytest.approx(1, abs=0.15 if binary else 0.06)


def encoded(*names):
    coder = ColumnTransformer(
        [("text", OneHotEncoder(sparse_output=False), list(names))], remainder="passthrough"
    )
    return make_pipeline(coder, Ridge())


@pytest.mark.parametrize(
    ("learner", "options"),
    [
        (GridSearchCV(Ridge(), {"alpha": [1, 10]}, cv=GroupKFold(3)), {"cluster": "site"}),
        (scaled(LassoCV(cv=GroupKFold(3))), {"cluster": "site"}),
        (PoissonRegressor(alpha=0.01), {}),
        (HistGradientBoostingRegressor(loss="gamma", max_iter=30, max_depth=2), {}),
        (encoded("region"), {}),
        (encoded("region", "site"), {"absorb": "site"}),
    ],
    ids=["search by group", "lasso by group", "poisson", "gamma", "text", "absorbed text"],
)
def test_learners_get_the_groups_targets_and_columns_that_they_need(learner, options):
    assert fit_confounded(learner, **options).estimate == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        (GridSearchCV(Ridge(), {}, cv=GroupKFold(3)), "needs groups"),
        (encoded("town"), "failed on the columns X1"),
    ],
)
def test_a_learner_that_cannot_be_fitted_is_refused_with_its_cause(learner, message):
    with pytest.raises(civlearn.InputError, match=message):
        fit_confounded(learner)
