import numpy as np
import pytest
from neural.arrays import assign, continuous, standardise
from scipy.special import expit

from civlearn.errors import InputError
from civlearn.neural.cevae import fit_cevae
from civlearn.neural.tedvae import fit_tedvae

ROWS = 5000


def test_cevae_removes_a_confounder_seen_only_through_proxies():
    rng = np.random.default_rng(0)
    u = rng.normal(size=ROWS)
    x, w = standardise(u[:, None] + rng.normal(size=(ROWS, 5))), assign(rng, 1.5 * u)
    y = 2 * w + 2 * u + rng.normal(size=ROWS)
    model = fit_cevae(x, continuous(x), w, standardise(y), seed=0)
    effect = model.effect(x)
    assert effect.mean() * y.std() == pytest.approx(2, abs=0.2)  # adjusting for the proxies gives 2.5
    assert np.allclose(model.effect(x[7:9]), effect[7:9], atol=1e-5)


def test_tedvae_finds_a_varying_effect_when_nothing_is_hidden():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(ROWS, 6)).astype(np.float32)
    w, effect = assign(rng, x[:, 0] + x[:, 1]), 2 + x[:, 2]
    y = effect * w + 2 * x[:, 1] + x[:, 3] ** 2 + rng.normal(size=ROWS)
    error = fit_tedvae(x, continuous(x), w, standardise(y), seed=0).effect(x) * y.std() - effect
    assert abs(error.mean()) < 0.12
    assert error.std() < 0.35


@pytest.mark.parametrize("fit", [fit_cevae, fit_tedvae])
def test_a_binary_outcome_gives_a_risk_difference(fit):
    rng = np.random.default_rng(0)
    u = rng.normal(size=ROWS)
    x, w = standardise(u[:, None] + rng.normal(0, 0.3, (ROWS, 5))), assign(rng, 1.5 * u)
    effect = fit(x, continuous(x), w, assign(rng, 1.5 * u + w), seed=0).effect(x)
    assert effect.mean() == pytest.approx(np.mean(expit(1.5 * u + 1) - expit(1.5 * u)), abs=0.05)


@pytest.mark.parametrize("fit", [fit_cevae, fit_tedvae])
def test_a_continuous_treatment_is_refused(fit):
    x = np.random.default_rng(0).normal(size=(50, 3))
    with pytest.raises(InputError, match="binary treatment"):
        fit(x, continuous(x), x[:, 0], x[:, 1], seed=0)
