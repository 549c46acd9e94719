import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from civlearn.errors import InputError
from civlearn.neural.batches import RowSampler, padded_width
from civlearn.neural.network import new_network
from civlearn.neural.settings import PAPER, DeepIVSettings, NetworkSettings


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("s_size", 0),
        ("width", 2.5),
        ("epochs", True),
        ("alpha", -1),
        ("beta", float("nan")),
        ("learning_rate", "fast"),
        ("shortcuts", "no"),
        ("min_steps", 10**6),
    ],
)
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(InputError, match=name):
        NetworkSettings(**{name: value})


@pytest.mark.parametrize("layers", [32, (32, 0)])
def test_bad_layers_are_named(layers):
    with pytest.raises(InputError, match="layers"):
        DeepIVSettings(layers=layers)


def test_numpy_numbers_become_plain_ones():
    chosen = NetworkSettings(width=np.int64(8), alpha=np.float32(0))
    assert (type(chosen.width), type(chosen.alpha)) == (int, float)


def test_the_papers_schedule_is_128_passes():
    assert PAPER.steps(14_000) * 512 == 128 * 14_000


@settings(derandomize=True)
@given(st.integers(0, 5000))
def test_a_bucket_holds_its_width_with_little_waste(width):
    assert width <= padded_width(width) <= max(width + 16, 1.5 * width)
    assert padded_width(padded_width(width)) == padded_width(width)


def test_rows_are_drawn_in_proportion_to_their_weights():
    sampler = RowSampler(np.array([0, 1, 3]), np.array([0.0, 1.0, 100.0, 3.0]))
    drawn = sampler.draw(np.random.default_rng(0), (40_000,))
    assert np.bincount(drawn) / 40_000 == pytest.approx([0, 0.25, 0, 0.75], abs=0.01)


@pytest.mark.parametrize("hidden", [[], [8, 8]])
def test_a_trimmed_network_predicts_what_the_padded_stack_computes(hidden):
    rng = np.random.default_rng(0)
    stack = new_network(rng, 3, hidden, 4, shortcut=True, stack=(2,), padded_inputs=16)
    x = rng.normal(size=(5000, 3))  # more than one block of rows
    expected = stack(np.pad(x, [(0, 0), (0, 13)]).T)[1, :2].T
    assert np.allclose(stack.unstack(1).trim(3, 2).predict(x[:, 0], x[:, 1:]), expected, atol=1e-5)
