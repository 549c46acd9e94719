"""DeepIV (Hartford et al. 2017): model W given Z and X, then solve E[h(W, X) | Z, X] = E[Y | Z, X]."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import final

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from civlearn.neural.batches import RowSampler, gather, is_binary, padded_width
from civlearn.neural.densities import activation, mixture_nll, target_nll
from civlearn.neural.fitted import Response
from civlearn.neural.network import Network, bounded_log_scale, new_network, sigmoid
from civlearn.neural.settings import DEEPIV, DeepIVSettings
from civlearn.neural.training import Batch, Model, train

_DECAY_FACTORS = (10.0, 2.0, 0.5, 0.1)  # the multiples of the weight decay that are tried, strongest first
_HELD_OUT_SHARE = 0.25
_MANY_INPUTS = 10
_MAX_ROWS = 500_000  # about as many as training can visit; each one's first stage is held in memory


@final
class TreatmentModel(Model):
    network: Network  # gives a logit, or the parameters of a mixture

    def loss(self, batch: Batch) -> Float[Array, " rows"]:
        outputs = self.network(batch["inputs"].T, activation)
        return (target_nll if len(outputs) == 1 else mixture_nll)(outputs, batch["w"])


@final
class ResponseModel(Model):
    network: Network  # h(W, X)
    control: Network  # the slope of the outcome on the first stage's residual
    binary: bool = eqx.field(static=True)

    def loss(self, batch: Batch) -> Float[Array, " rows"]:
        doses, covariates = batch["doses"].T, batch["covariates"].T
        inputs = jnp.concatenate([doses.reshape(1, -1), jnp.tile(covariates, len(doses))])
        responses = self.network(inputs, activation).reshape(doses.shape)
        target = batch["y"] - self.control.weights[0][0] * batch["residual"]
        if self.binary:
            return jnp.square(target - (1 - batch["mean"]) * responses[0] - batch["mean"] * responses[1])
        # Squaring one Monte Carlo error would add its variance to the loss and so flatten h.
        # The product of two independent ones is unbiased.
        first, second = jnp.split(responses, 2)
        return (target - first.mean(axis=0)) * (target - second.mean(axis=0))


def fit_deepiv(
    instruments: np.ndarray,
    covariates: np.ndarray,
    w: np.ndarray,
    y: np.ndarray,
    *,
    seed: int,
    settings: DeepIVSettings = DEEPIV,
    weights: np.ndarray | None = None,
) -> Response:
    """Fit both stages. `instruments` is (n, k) and `covariates` (n, p), where p may be 0."""
    rng = np.random.default_rng(seed)
    binary = is_binary(w)
    used = np.arange(len(w)) if weights is None else np.flatnonzero(weights > 0)
    used, weights = RowSampler(used, weights).subset(rng, _MAX_ROWS)
    instruments, covariates, w, y = (array[used] for array in (instruments, covariates, w, y))
    # Standardised, a binary treatment is learned as fast as any other input.
    centre, scale = (0.5, 0.5) if binary else (0.0, 1.0)
    inputs = np.column_stack([instruments, covariates])
    network = partial(new_network, rng, hidden=settings.layers, shortcut=settings.shortcuts)
    fit_stage = partial(_fit_stage, weights=weights, settings=settings, rng=rng)

    inputs_width = padded_width(inputs.shape[1])
    outputs = 1 if binary else 3 * settings.components
    first_stage = fit_stage(
        lambda: TreatmentModel(network(inputs.shape[1], outputs=outputs, padded_inputs=inputs_width)),
        lambda rows: {"inputs": gather(inputs, rows, inputs_width), "w": w[rows].astype(np.float32)},
        "Modelling the treatment",
        decay=settings.weight_decay,
    )
    treatment_networks = [model.network.trim(inputs.shape[1], outputs) for model in first_stage]
    treatment = (_Coin if binary else _Mixture)([net.predict(inputs) for net in treatment_networks])

    columns = 1 + covariates.shape[1]
    width = padded_width(columns)
    residual = (w - treatment.mean) / scale * settings.control_variate

    def make_batch(rows: np.ndarray) -> Batch:
        return {
            "doses": ((treatment.doses(rng, rows) - centre) / scale).astype(np.float32),
            "covariates": gather(covariates, rows, width - 1),
            "mean": treatment.mean[rows],
            "residual": residual[rows].astype(np.float32),
            "y": y[rows].astype(np.float32),
        }

    second_stage = fit_stage(
        lambda: ResponseModel(
            network(columns, outputs=1, padded_inputs=width), new_network(rng, 1, [], 1), binary
        ),
        make_batch,
        "Modelling the outcome",
        # Held-out rows see h only through a blur and so favour too flat a curve. With few inputs there
        # is little to memorise, so the search starts from a weaker decay.
        decay=settings.weight_decay * min(1, columns / _MANY_INPUTS),
    )
    return Response(tuple(model.network.trim(columns, 1) for model in second_stage), centre, scale)


class _Coin:
    """Each row's chance of a binary treatment, averaged over an ensemble's outputs."""

    def __init__(self, outputs: Sequence[np.ndarray]) -> None:
        self.mean = np.mean(sigmoid(np.concatenate(outputs, axis=1)), axis=1)

    def doses(self, rng: np.random.Generator, rows: np.ndarray) -> np.ndarray:
        return np.broadcast_to([0.0, 1.0], (*rows.shape, 2))


class _Mixture:
    """Each row's distribution of a continuous treatment: the pool of an ensemble's mixtures."""

    def __init__(self, outputs: Sequence[np.ndarray]) -> None:
        logits, means, raw_scales = np.split(np.stack(outputs, axis=1), 3, axis=2)
        odds = np.exp(logits - logits.max(axis=2, keepdims=True))
        shares = odds / odds.sum(axis=2, keepdims=True) / len(outputs)
        shares, self._means, raw_scales = (a.reshape(len(a), -1) for a in (shares, means, raw_scales))
        self._scales = np.exp(bounded_log_scale(raw_scales))
        self._boundaries = np.cumsum(shares[:, :-1], axis=1)
        self.mean = (shares * self._means).sum(axis=1)

    def doses(self, rng: np.random.Generator, rows: np.ndarray) -> np.ndarray:
        """Two independent pairs of draws. Each pair is mirrored about its component's mean, to cut noise."""
        points = rng.random((*rows.shape, 2, 1), np.float32)
        chosen = rows[..., None], (self._boundaries[rows][..., None, :] < points).sum(axis=-1)
        offsets = self._scales[chosen] * rng.standard_normal((*rows.shape, 2), np.float32)
        means = self._means[chosen]
        return np.stack([means + offsets, means - offsets], axis=-1).reshape(*rows.shape, 4)


def _fit_stage[M: Model](
    new_model: Callable[[], M],
    make_batch: Callable[[np.ndarray], Batch],
    description: str,
    *,
    decay: float,
    weights: np.ndarray,
    settings: DeepIVSettings,
    rng: np.random.Generator,
) -> list[M]:
    """One stage's networks. A first stage that memorises W would bring the confounding back."""
    count = len(_DECAY_FACTORS) if settings.tuned else 1
    usable = rng.permutation(len(weights))
    fit = partial(train, make_batch=make_batch, schedule=settings, rng=rng, description=description)
    if settings.tuned:
        held_out, kept = np.split(usable, [max(1, int(_HELD_OUT_SHARE * len(usable)))])
        decays = [decay * factor for factor in _DECAY_FACTORS]
        trial = fit(
            [new_model() for _ in decays],
            [RowSampler(kept, weights)] * count,
            weight_decays=decays,
            held_out=RowSampler(held_out, weights),
        )
        decay = decays[int(np.argmin(trial.held_out_losses))]
    models = [new_model() for _ in range(count)]
    return fit(models, [RowSampler(usable, weights)] * count, weight_decays=[decay] * count).models
