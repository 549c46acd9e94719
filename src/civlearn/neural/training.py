"""The one training loop.

A program is compiled for a fixed chunk of steps and called again and again. Batches, noise and the
learning rate are its arguments, so a new row count, step count or seed never compiles anew, and
Python regains control between chunks to show progress and to hear Ctrl-C.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float

from civlearn.errors import TrainingError
from civlearn.neural.batches import RowSampler
from civlearn.neural.cache import persistent_cache
from civlearn.neural.network import Network, Tensor
from civlearn.neural.settings import Schedule
from civlearn.progress import progress

CHUNK_STEPS = 25
_CURVE_POINTS = 100
_OPTIMISER = optax.chain(optax.clip(10.0), optax.scale_by_adam(b2=0.99))
_COMPILER_OPTIONS: dict[str, Any] = {}

jax.tree_util.register_dataclass(Network, ["weights", "biases", "shortcuts"], [])

Batch = dict[str, Tensor]


class Model(eqx.Module):
    """Something to train. Its arrays are its parameters; its static fields select the program."""

    @abstractmethod
    def loss(self, batch: Batch) -> Float[Array, " rows"]:
        """Each row's loss."""


M = TypeVar("M", bound=Model)


def train(
    models: Sequence[M],
    samplers: Sequence[RowSampler],
    make_batch: Callable[[np.ndarray], Batch],
    *,
    schedule: Schedule,
    rng: np.random.Generator,
    description: str,
    constants: Batch | None = None,
) -> tuple[list[M], np.ndarray]:
    """Train each model on its sampler's rows; return them and their loss curves, (models, points).

    `make_batch` maps row numbers (steps, models, batch) to arrays that lead with (steps, models).
    A model's `loss` receives one step's slice of those, together with `constants`.
    """
    layout = _layout(models[0])
    parameters = np.stack([np.concatenate(jax.tree.leaves(model), axis=None) for model in models])
    moments = jax.tree.map(lambda a: np.zeros(a.shape, a.dtype), jax.eval_shape(_OPTIMISER.init, parameters))
    state = (parameters, moments)

    chunks = math.ceil(schedule.steps(max(len(sampler.rows) for sampler in samplers)) / CHUNK_STEPS)
    decay = schedule.final_rate_share ** np.linspace(0, 1, chunks * CHUNK_STEPS)
    rates = (schedule.learning_rate * decay).astype(np.float32).reshape(chunks, CHUNK_STEPS)
    fixed = (np.float32(schedule.weight_decay), constants or {})

    losses: list[Tensor] = []
    with progress(description, chunks) as advance:
        for chunk_rates in rates:
            rows = [sampler.draw(rng, (CHUNK_STEPS, schedule.batch_size)) for sampler in samplers]
            arguments = (state, (chunk_rates, make_batch(np.stack(rows, axis=1))), fixed)
            # Waiting for the last chunk only now let it run while this one's batches were drawn.
            _check_finite(losses[-1:])
            state, chunk_losses = _compile(layout, _layout(arguments))(*arguments)
            losses.append(chunk_losses)
            advance(1)
        _check_finite([losses[-1], state[0]])

    stretches = np.array_split(np.concatenate(losses), min(_CURVE_POINTS, rates.size))
    curves = np.stack([stretch.mean(axis=0) for stretch in stretches], axis=1)
    return [_unflatten(vector, layout) for vector in np.array(state[0])], curves


_Layout = tuple[Any, tuple[jax.ShapeDtypeStruct, ...]]


def _layout(tree: Any) -> _Layout:
    leaves, structure = jax.tree.flatten(tree)
    return structure, tuple(jax.ShapeDtypeStruct(leaf.shape, leaf.dtype) for leaf in leaves)


def _unflatten(vector: Tensor, layout: _Layout) -> Any:
    structure, leaves = layout
    pieces = vector.__array_namespace__().split(vector, np.cumsum([leaf.size for leaf in leaves[:-1]]))
    return structure.unflatten(piece.reshape(leaf.shape) for piece, leaf in zip(pieces, leaves, strict=True))


def _check_finite(arrays: list[Tensor]) -> None:
    if not all(np.isfinite(np.asarray(array)).all() for array in arrays):
        raise TrainingError(
            "A network's loss stopped being finite. Look for extreme values in the data, "
            "or lower the learning rate."
        )


@cache
def _compile(model_layout: _Layout, argument_layout: _Layout) -> Callable[..., Any]:
    """The program for one chunk. The optimiser sees one flat vector a model, which compiles far faster."""

    def train_chunk(state: Any, steps: Any, fixed: Any) -> Any:
        weight_decay, constants = fixed

        def loss(vector: Array, batch: Batch) -> Array:
            return jnp.mean(_unflatten(vector, model_layout).loss(batch | constants))

        def step(state: Any, inputs: Any) -> Any:
            (parameters, moments), (rate, batches) = state, inputs
            losses, gradients = jax.vmap(jax.value_and_grad(loss))(parameters, batches)
            direction, moments = _OPTIMISER.update(gradients, moments)
            return (parameters - rate * (direction + weight_decay * parameters), moments), losses

        return jax.lax.scan(step, state, steps)

    structure, leaves = argument_layout
    with persistent_cache():
        return jax.jit(train_chunk).lower(*structure.unflatten(leaves)).compile(_COMPILER_OPTIONS)
