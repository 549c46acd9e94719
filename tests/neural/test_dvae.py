import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from neural.arrays import assign, continuous, residual, standardise

from civlearn.errors import InputError, TrainingError
from civlearn.neural import training
from civlearn.neural.dvae import fit_dvae
from civlearn.neural.settings import GATED

BRIEF = replace(GATED, min_steps=25, max_steps=25)


def study(rows, seed=0):
    """Column 0 is an instrument that acts through its square; the effect is 1; U is hidden."""
    rng = np.random.default_rng(seed)
    x, u = rng.normal(size=(rows, 5)), rng.normal(size=rows)
    w = x[:, 0] ** 2 + x[:, 1] + u
    bend = np.sin(2 * x[:, 1]) + x[:, 2] ** 2 + x[:, 3] * x[:, 4]
    return x.astype(np.float32), w, w + bend + 2 * u, bend


def fit(x, w, y, **options):
    options = {"settings": BRIEF, "seed": 0, "visible": x[:, 1:]} | options
    return fit_dvae(x, continuous(x), standardise(w), standardise(y), **options)


def test_s_is_a_valid_instrument_given_c_and_f_out_of_fold():
    x, w, y, bend = study(12_000)
    folds = np.split(np.arange(len(x)), 2)
    for encoders, other in zip(fit(x, w, y, settings=GATED, members=folds), folds[::-1], strict=True):
        s, c, f = encoders.encode(x[other], x[other, 1:])
        assert (s.shape[1], c.shape[1], f.shape[1]) == (1, 5, 5)
        assert abs(np.corrcoef(s[:, 0], x[other, 0] ** 2)[0, 1]) > 0.85
        assert residual(bend[other], c, f).var() < 0.2 * bend.var()
        instrument = residual(s[:, 0], c, f)
        assert instrument @ y[other] / (instrument @ w[other]) == pytest.approx(1, abs=0.08)
        assert len(encoders.losses) <= 100
        assert encoders.losses[-1] < encoders.losses[0]


def test_the_gate_blinds_c_and_f_but_not_s():
    x, w, y, _ = study(500)
    (encoders,) = fit(x, w, y)
    moved = x + np.array([1, 0, 0, 0, 0], np.float32)
    before, after = encoders.encode(x, x[:, 1:]), encoders.encode(moved, moved[:, 1:])
    assert not np.allclose(before[0], after[0])
    assert np.array_equal(before[1:], after[1:])
    assert np.allclose(residual(before[0], x[:, 1:]), before[0], atol=1e-4)


def test_a_gate_that_hides_everything_leaves_c_and_f_constant():
    x, w, y, _ = study(500)
    (encoders,) = fit(x, w, y, visible=x[:, :0])
    s, c, f = encoders.encode(x, x[:, :0])
    assert s.std() > 0
    assert np.ptp(np.hstack([c, f]), axis=0).max() < 1e-6


def test_a_hidden_category_becomes_the_instrument():
    rng = np.random.default_rng(0)
    level, other = rng.integers(3, size=4000), rng.normal(size=4000)
    push = np.array([0.0, 2.0, -1.5])[level]
    w = assign(rng, push + other)
    x = np.column_stack([level == 1, level == 2, other]).astype(np.float32)
    (encoders,) = fit_dvae(
        x, np.array([0, 0, -1]), w, assign(rng, w + other), settings=GATED, seed=0, visible=x[:, 2:]
    )
    assert abs(np.corrcoef(encoders.encode(x, x[:, 2:])[0][:, 0], push)[0, 1]) > 0.9


def test_the_seed_alone_decides_the_answer():
    x, w, y, _ = study(500)
    first, again, other = (fit(x, w, y, seed=seed)[0].encode(x, x[:, 1:])[0] for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)


@pytest.mark.parametrize("left_out", [{"members": [np.arange(1, 500)]}, {"weights": np.sign(np.arange(500))}])
def test_a_row_that_is_left_out_has_no_influence(left_out):
    x, w, y, _ = study(500)
    changed = x.copy()
    changed[0] = 9
    first, second = (fit(table, w, y, **left_out)[0].encode(x, x[:, 1:])[0] for table in (x, changed))
    assert np.array_equal(first, second)


def test_rows_seeds_steps_rates_and_gates_share_one_program():
    x, w, y, _ = study(900)
    fit(x, w, y)
    compiled = training._compile.cache_info().misses
    longer = replace(GATED, min_steps=60, max_steps=60, learning_rate=0.003, alpha=5, weight_decay=0)
    fit(x[:333, :4], w[:333], y[:333], seed=5, settings=longer, visible=x[:333, 3:])
    assert training._compile.cache_info().misses == compiled


def test_a_loss_that_is_not_finite_is_an_error():
    x, w, y, _ = study(500)
    with pytest.raises(TrainingError, match="finite"):
        fit(x * 1e30, w, y)


def test_weights_that_are_all_zero_are_refused():
    x, w, y, _ = study(500)
    with pytest.raises(InputError, match="positive weight"):
        fit(x, w, y, weights=np.zeros(500))


def test_encoding_needs_no_jax():
    x, w, y, _ = study(500)
    script = (
        "import pickle, sys; import civlearn.neural.settings;"
        "encoders, x = pickle.load(sys.stdin.buffer); encoders.encode(x, x[:, 1:]);"
        "assert 'jax' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], input=pickle.dumps((fit(x, w, y)[0], x)), check=True)


@pytest.mark.parametrize("seed", range(3))
def test_a_weak_instrument_is_not_lost(seed):
    rng = np.random.default_rng(seed)
    x, u = rng.normal(size=(14_000, 10)).astype(np.float32), rng.normal(size=14_000)
    w = 0.05 * x[:, 0] + 0.5 * x[:, 1:4].sum(axis=1) + u
    (encoders,) = fit(x, w, w + x[:, 2:].sum(axis=1) + u, settings=GATED, seed=seed)
    s = encoders.encode(x, x[:, 1:])[0][:, 0]
    assert np.corrcoef(s, x[:, 0])[0, 1] > 0.9
    assert s.std() == pytest.approx(1, abs=0.01)
