"""scikit-learn learners for the nuisance fits, and the dose-response curve."""

import numpy as np
import pandas as pd
import pytest
from designs import Named, table
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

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


def test_a_learner_that_cannot_take_weights_is_refused():
    design = Named(weighted=True)
    with pytest.raises(civlearn.InputError, match="does not accept weights"):
        design.fit(design.draw(0), learner=KNeighborsRegressor())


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
