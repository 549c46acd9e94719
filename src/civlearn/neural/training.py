"""The one training loop.

A program is compiled for a fixed chunk of steps and called again and again. Batches, noise and the
learning rate are its arguments, so a new row count, step count or seed never compiles anew, and
Python regains control between chunks to show progress and to hear Ctrl-C.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float

from civlearn.errors import TrainingError
from civlearn.interrupts import interruptible
from civlearn.neural.batches import RowSampler
from civlearn.neural.cache import persistent_cache
from civlearn.neural.network import Network, Tensor
from civlearn.neural.settings import Schedule
from civlearn.progress import progress

CHUNK_STEPS = 25
_CURVE_POINTS = 100
_OPTIMISER = optax.chain(optax.clip(10.0), optax.scale_by_adam(b2=0.99))

jax.tree_util.register_dataclass(Network, ["weights", "biases", "shortcuts"], [])

Batch = dict[str, Tensor]


class Model(eqx.Module):
    """Something to train. Its networks are its parameters; its static fields select the program."""

    @abstractmethod
    def loss(self, batch: Batch) -> Float[Array, " rows"]:
        """Each row's loss."""


@dataclass(frozen=True)
class Trained[M: Model]:
    """The models after training, in the order given, with their losses."""

    models: list[M]
    curves: Float[np.ndarray, "models points"]  # the training loss, averaged over equal stretches
    held_out_losses: Float[np.ndarray, " models"]  # empty if no rows were held out


@interruptible()
def train[M: Model](
    models: Sequence[M],
    samplers: Sequence[RowSampler],
    make_batch: Callable[[np.ndarray], Batch],
    *,
    schedule: Schedule,
    rng: np.random.Generator,
    description: str,
    constants: Batch | None = None,
    weight_decays: Sequence[float] | None = None,
    held_out: RowSampler | None = None,
) -> Trained[M]:
    """Train each model on its sampler's rows, then score them all on the same draws from `held_out`.

    `make_batch` maps row numbers (steps, models, batch) to arrays that lead with (steps, models).
    A model's `loss` receives one step's slice of those, together with `constants`.
    `weight_decays` has one value a model, to replace the schedule's.
    """
    layout = _layout(models[0])
    parameters = np.stack([_flatten(model) for model in models])
    moments = jax.tree.map(lambda a: np.zeros(a.shape, a.dtype), jax.eval_shape(_OPTIMISER.init, parameters))
    state = (parameters, moments)
    decays = np.outer(weight_decays or [schedule.weight_decay] * len(models), _decay_mask(models[0]))
    fixed = jax.device_put((decays.astype(np.float32), constants or {}))

    def run(state: Any, rates: np.ndarray, batches: Batch) -> Any:
        arguments = (state, (rates.astype(np.float32), batches), fixed)
        return _compile(layout, _layout(arguments))(*arguments)

    chunks = math.ceil(schedule.steps(max(len(sampler.rows) for sampler in samplers)) / CHUNK_STEPS)
    rates = schedule.learning_rate * schedule.final_rate_share ** np.linspace(0, 1, chunks * CHUNK_STEPS)
    shape = (CHUNK_STEPS, schedule.batch_size)
    losses: list[Tensor] = []
    with progress(description, chunks) as advance:
        for chunk_rates in np.split(rates, chunks):
            batches = make_batch(np.stack([sampler.draw(rng, shape) for sampler in samplers], axis=1))
            # Waiting for the last chunk only now let it run while these batches were drawn.
            _check_finite(losses[-1:])
            state, chunk_losses = run(state, chunk_rates, batches)
            losses.append(chunk_losses)
            advance(1)
        _check_finite([losses[-1], state[0]])

    held_out_losses = np.empty(0)
    if held_out is not None:
        # Steps at a rate of zero score the models without a second program.
        batches = make_batch(held_out.draw(rng, shape)[:, None])
        repeated = {name: np.repeat(array, len(models), axis=1) for name, array in batches.items()}
        held_out_losses = np.asarray(run(state, np.zeros(CHUNK_STEPS), repeated)[1]).mean(axis=0)
        _check_finite([held_out_losses])

    stretches = np.array_split(np.concatenate(losses), min(_CURVE_POINTS, len(rates)))
    curves = np.stack([stretch.mean(axis=0) for stretch in stretches], axis=1)
    return Trained([_unflatten(vector, layout) for vector in np.array(state[0])], curves, held_out_losses)


def _decay_mask(model: Model) -> np.ndarray:
    """1 for the weights on a path through hidden layers. Sparing the rest shrinks toward a linear fit."""

    def mark(network: Network) -> Network:
        zeros = jax.tree.map(np.zeros_like, network)
        return replace(zeros, weights=tuple(weight + (len(zeros.weights) > 1) for weight in zeros.weights))

    return _flatten(jax.tree.map(mark, model, is_leaf=lambda node: isinstance(node, Network)))


_Layout = tuple[Any, tuple[jax.ShapeDtypeStruct, ...]]


def _layout(tree: Any) -> _Layout:
    leaves, structure = jax.tree.flatten(tree)
    return structure, tuple(jax.ShapeDtypeStruct(leaf.shape, leaf.dtype) for leaf in leaves)


def _flatten(model: Model) -> np.ndarray:
    return np.concatenate(jax.tree.leaves(model), axis=None)


def _unflatten(vector: Tensor, layout: _Layout) -> Any:
    structure, leaves = layout
    pieces = vector.__array_namespace__().split(vector, np.cumsum([leaf.size for leaf in leaves[:-1]]))
    return structure.unflatten(piece.reshape(leaf.shape) for piece, leaf in zip(pieces, leaves, strict=True))


def _check_finite(arrays: list[Tensor]) -> None:
    if not all(np.isfinite(np.asarray(array)).all() for array in arrays):
        raise TrainingError(
            "A network's loss stopped being finite. Check the data for miscoded values, such as 9999999, "
            "or lower the learning rate."
        )


@cache
def _compile(model_layout: _Layout, argument_layout: _Layout) -> Callable[..., Any]:
    """The program for one chunk. The optimiser sees one flat vector a model, which compiles far faster."""

    def train_chunk(state: Any, steps: Any, fixed: Any) -> Any:
        decays, constants = fixed

        def loss(vector: Array, batch: Batch) -> Array:
            return jnp.mean(_unflatten(vector, model_layout).loss(batch | constants))

        def step(state: Any, inputs: Any) -> Any:
            (parameters, moments), (rate, batches) = state, inputs
            # On a CPU a loop over the models beats vmap, whose extra axis slows the matrix products.
            losses, gradients = jax.lax.map(
                lambda pair: jax.value_and_grad(loss)(*pair), (parameters, batches)
            )
            direction, moments = _OPTIMISER.update(gradients, moments)
            return (parameters - rate * (direction + decays * parameters), moments), losses

        return jax.lax.scan(step, state, steps)

    structure, leaves = argument_layout
    with persistent_cache():
        return jax.jit(train_chunk).lower(*structure.unflatten(leaves)).compile()
