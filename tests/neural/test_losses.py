"""Each loss term against its closed form. The terms run under jit, as they do in training."""

from dataclasses import replace

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats
from scipy.special import expit, log_softmax, softmax

from civlearn.neural.densities import (
    Gaussian,
    activation,
    column_types,
    covariate_nll,
    mixture_nll,
    target_nll,
)
from civlearn.neural.dvae import new_dvae
from civlearn.neural.network import bounded_log_scale, elu
from civlearn.neural.settings import GATED

kl = jax.jit(Gaussian.kl)
moderate = st.floats(-1.5, 1.5)


def normal(mean, raw_scale):
    return stats.norm(mean, np.exp(bounded_log_scale(raw_scale)))


def kl_between(q, p):
    return np.log(p.std() / q.std()) + (q.var() + (q.mean() - p.mean()) ** 2) / (2 * p.var()) - 0.5


@settings(derandomize=True, deadline=None, max_examples=10)
@given(moderate, moderate, moderate, moderate)
def test_kl_is_the_integral_that_defines_it(mean, log_scale, prior_mean, prior_log_scale):
    q, p = stats.norm(mean, np.exp(log_scale)), stats.norm(prior_mean, np.exp(prior_log_scale))
    grid = np.linspace(*q.interval(1 - 1e-12), 2001)
    expected = integrate.trapezoid(q.pdf(grid) * (q.logpdf(grid) - p.logpdf(grid)), grid)
    actual = kl(Gaussian(mean, log_scale), Gaussian(prior_mean, prior_log_scale))
    assert float(actual) == pytest.approx(expected, rel=1e-4, abs=1e-5)


def test_a_confident_bernoulli_mistake_costs_its_logit():
    assert np.allclose(jax.jit(target_nll)(np.array([[200.0, -200.0]]), np.array([0.0, 1.0])), 200)


def test_mixture_density():
    rng = np.random.default_rng(0)
    (logits, means, raw), value = rng.normal(size=(3, 4, 9)), rng.normal(size=9)
    density = (softmax(logits, axis=0) * normal(means, raw).pdf(value)).sum(axis=0)
    assert np.allclose(
        jax.jit(mixture_nll)(np.concatenate([logits, means, raw]), value), -np.log(density), 1e-4
    )


def test_each_column_gets_the_likelihood_of_its_type_and_padding_none():
    rng = np.random.default_rng(0)
    level, flag, value = rng.integers(3, size=9), rng.integers(2, size=9), rng.normal(size=9)
    x = np.zeros((16, 9))
    x[:4] = level == 1, value, flag, level == 2
    outputs = rng.normal(size=(32, 9))
    levels = log_softmax([np.zeros(9), outputs[0], outputs[3]], axis=0)[level, np.arange(9)]
    expected = (
        levels + stats.bernoulli.logpmf(flag, expit(outputs[2])) + normal(*outputs[[1, 17]]).logpdf(value)
    )
    actual = jax.jit(covariate_nll)(outputs, x, **column_types(np.array([7, -1, 0, 7]), 16))
    assert np.allclose(actual, -expected, 1e-4)


def test_the_activation_and_its_slope():
    x = np.linspace(-4, 4, 17)
    assert np.allclose(elu(x), np.where(x > 0, x, np.expm1(x)))
    assert np.allclose(jax.jit(jax.vmap(jax.grad(activation)))(x), np.where(x > 0, 1, np.exp(x)), atol=1e-6)


@pytest.mark.parametrize(("binary_w", "binary_y"), [(True, False), (False, False), (True, True)])
def test_the_dvae_loss_is_the_papers(binary_w, binary_y):
    rng = np.random.default_rng(0)
    shape = replace(GATED, s_size=1, c_size=3, f_size=2, outcome_depth=1)
    model = new_dvae(rng, shape, 16, binary_w=binary_w, binary_y=binary_y)
    (x, visible), noise = rng.normal(size=(2, 16, 9)), rng.normal(size=(6, 9))
    w, y = (
        rng.integers(2, size=9) * 1.0 if binary else rng.normal(size=9) for binary in (binary_w, binary_y)
    )

    def posterior(index, inputs, size):
        outputs = model.encoders.unstack(index)(inputs)
        return normal(outputs[:size], outputs[-size:])

    def log_likelihood(outputs, value, binary):
        return stats.bernoulli.logpmf(value, expit(outputs[0])) if binary else normal(*outputs).logpdf(value)

    q_s, q_c, q_f = posterior(0, x, 1), posterior(1, visible, 3), posterior(2, visible, 2)
    s, c, f = (q.mean() + q.std() * e for q, e in zip((q_s, q_c, q_f), np.split(noise, [1, 4]), strict=True))
    if binary_w and not binary_y:
        by_arm = model.outcome_head(np.vstack([c, f]))[:, 0]
        outcome = np.where(w == 1, by_arm[2:], by_arm[:2])
    else:
        outcome = model.outcome_head(np.vstack([w, c, f]))[:, 0]
    expected = [
        -normal(*np.split(model.decoder(np.vstack([s, c, f])), 2)).logpdf(x).sum(axis=0),
        kl_between(q_s, stats.norm()).sum(axis=0),
        kl_between(q_c, posterior(3, visible, 3)).sum(axis=0),
        kl_between(q_f, stats.norm()).sum(axis=0),
        -log_likelihood(model.treatment_head(np.vstack([s, c])), w, binary_w),
        -log_likelihood(outcome, y, binary_y),
    ]

    batch = {"x": x.T, "visible": visible.T, "w": w, "y": y, "noise": noise, "alpha": 3.0, "beta": 7.0}
    batch |= column_types(np.full(16, -1), 16)
    terms, loss = jax.jit(lambda model, batch: (model.terms(batch), model.loss(batch)))(model, batch)
    assert np.allclose(terms, expected, rtol=1e-3, atol=1e-4)
    assert np.allclose(loss, np.array([1, 1, 1, 1, 3, 7]) @ expected, rtol=1e-3)
