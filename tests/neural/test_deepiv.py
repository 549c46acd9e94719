import numpy as np
import pytest
from neural.arrays import assign, residual, standardise
from neural.dose_response import squared_error

from civlearn.neural.deepiv import fit_deepiv
from civlearn.neural.settings import DEEPIV, PAPER_DEEPIV


def adjusted(y, w, x):
    variation = residual(w, x)
    return variation @ y / (variation @ w)


def binary_study(rows):
    rng = np.random.default_rng(0)
    z, x, u = rng.normal(size=(rows, 1)), rng.normal(size=(rows, 3)), rng.normal(size=rows)
    w = assign(rng, 3 * z[:, 0] + x[:, 0] + 2 * u)
    effect = 2 + x[:, 1]
    return z, x, w, effect * w + x[:, 0] + 0.5 * x[:, 2] ** 2 + 2 * u, effect


@pytest.mark.parametrize("settings", [DEEPIV, PAPER_DEEPIV], ids=["default", "paper"])
def test_a_binary_treatment_with_a_varying_effect(settings):
    z, x, w, y, effect = binary_study(10_000)
    response = fit_deepiv(z, x, w, standardise(y), seed=0, settings=settings)
    fitted = (response.predict(1, x) - response.predict(0, x)) * y.std()
    assert adjusted(y, w, x) > 3
    assert fitted.mean() == pytest.approx(2, abs=0.25)
    assert np.corrcoef(fitted, effect)[0, 1] > 0.9


def test_a_continuous_treatment_on_a_small_table_with_idle_covariates():
    rng = np.random.default_rng(0)
    z, x, u = rng.normal(size=(800, 1)), rng.normal(size=(800, 10)), rng.normal(size=800)
    w = z[:, 0] + x[:, 0] + u
    y = w + x[:, 0] + 2 * u
    dose = standardise(w)
    response = fit_deepiv(z, x, dose, standardise(y), seed=0)
    slope = (response.predict(dose + 0.5, x) - response.predict(dose - 0.5, x)).mean() * y.std() / w.std()
    assert adjusted(y, w, x) > 1.8
    assert slope == pytest.approx(1, abs=0.2)


def test_weights_choose_the_population():
    rng = np.random.default_rng(0)
    z, nothing = rng.normal(size=(6000, 1)), np.empty((6000, 0))
    w, weights = assign(rng, 3 * z[:, 0]), np.resize([9.0, 1.0, 0.0], 6000)
    y = np.resize([1.0, -1.0, 50.0], 6000) * w + rng.normal(0, 0.3, 6000)
    response = fit_deepiv(z, nothing, w, y, seed=0, weights=weights)
    assert np.diff(response.predict(np.array([0, 1]), nothing[:2]))[0] == pytest.approx(0.8, abs=0.1)


@pytest.mark.parametrize(
    ("curve", "bound"), [("abs", 0.02), ("identity", 0.02), ("sin", 0.02), ("step", 0.03)]
)
@pytest.mark.long
def test_dose_response(curve, bound):
    assert squared_error(curve, seed=50) < bound
