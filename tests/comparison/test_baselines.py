"""Each baseline recovers a known effect on a design where its assumption holds."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from civlearn.comparison.methods import BASELINES, METHODS
from civlearn.comparison.problem import NotApplicable, Problem

ROWS = 3000
SCALE = 100  # of the outcome, so that a baseline that answers in standardised units fails
INSTRUMENTED = [name for name in BASELINES if METHODS[name].instrumented]
UNCONFOUNDED = ["dml", "drl", "bart", "cf", "tedvae"]


def design(*, hidden, binary=True, instruments=("z",)):
    """The effect is 2 + b. z is an instrument only given a, and `hidden` sets the hidden confounding."""
    rng = np.random.default_rng(0)
    a, b, u, z2 = rng.normal(size=(4, ROWS))
    z, site = rng.normal(size=ROWS) + 0.5 * a, rng.choice(["north", "south", "west"], ROWS)
    index = (2 if hidden else 0.3) * (z + 0.5 * z2) + 0.7 * a + 0.5 * (site == "west") + hidden * u
    w = (rng.random(ROWS) < expit(index)).astype(float) if binary else 3 * (index + rng.normal(size=ROWS))
    noise = hidden * u * (1 if binary else 10) + 0.5 * rng.normal(size=ROWS)
    y = SCALE * ((2 + b) * w + 2 * a + (site == "west") + noise)
    data = pd.DataFrame({"w": w, "y": y, "a": a, "b": b, "site": site, "z": z, "z2": z2})
    return Problem(data, "w", "y", ("a", "b", "site", "z", "z2"), instruments)


def fitted(name, problem):
    return METHODS[name].load()(problem, 0)


def assert_recovers(name, problem, tolerance):
    fit = fitted(name, problem)
    assert fit.estimate / SCALE == pytest.approx(2 + problem.data["b"].mean(), abs=tolerance)
    if fit.interval:
        assert fit.interval[0] < fit.estimate < fit.interval[1]
    # New rows come without the treatment or the outcome, and with their columns in another order.
    new = pd.DataFrame({"z2": 0.0, "z": 0.0, "site": "south", "b": np.linspace(-1.2, 1.2, 25), "a": 0.0})
    assert np.polyfit(new["b"], fit.effect(new) / SCALE, 1)[0] == pytest.approx(1, abs=0.4)


@pytest.mark.parametrize("name", UNCONFOUNDED)
def test_adjusting_baselines_recover_an_unconfounded_effect(name):
    assert_recovers(name, design(hidden=0), 0.15)


@pytest.mark.parametrize("name", INSTRUMENTED)
def test_iv_baselines_remove_hidden_confounding(name):
    assert_recovers(name, design(hidden=1.5), 0.3)


def test_the_hidden_confounder_of_that_design_misleads_adjustment():
    assert fitted("dml", design(hidden=1.5)).estimate / SCALE > 3


@pytest.mark.parametrize("name", ["dml", "cf", "bart"])
def test_a_continuous_treatment_is_measured_per_unit(name):
    assert_recovers(name, design(hidden=0, binary=False), 0.3)


@pytest.mark.parametrize("name", ["orthoiv", "dmliv", "cfivr"])
def test_two_instruments_for_a_continuous_treatment(name):
    assert_recovers(name, design(hidden=1.5, binary=False, instruments=("z", "z2")), 0.2)


def test_cevae_recovers_an_effect_confounded_through_proxies():
    rng = np.random.default_rng(0)
    u = rng.normal(size=ROWS)
    w = (rng.random(ROWS) < expit(1.5 * u)).astype(float)
    data = pd.DataFrame(u[:, None] + rng.normal(size=(ROWS, 5)), columns=list("abcde"))
    data = data.assign(w=w, y=2 * w + 2 * u + rng.normal(size=ROWS))
    assert fitted("cevae", Problem(data, "w", "y", tuple("abcde"))).estimate == pytest.approx(2, abs=0.25)


def test_a_weak_instrument_gets_a_constant_effect():
    problem = design(hidden=0)
    problem = replace(problem, data=problem.data.head(400))
    assert np.ptp(fitted("orthoiv", problem).effect(problem.data)) == 0


@pytest.mark.parametrize("name", ["drl", "cevae", "tedvae"])
def test_methods_for_two_arms_decline_a_dose(name):
    with pytest.raises(NotApplicable, match="binary treatment"):
        fitted(name, design(hidden=0, binary=False))
