"""A DVAE for questionnaires: one latent for each group of yes/no, ordinal or skewed readings.

Each latent's encoder and decoder touch only its own readings, so no training error can leak one factor into
another. The decoder is an ordered probit (Samejima's graded response model): a reading says in which slice
a noisy copy of its factor fell. The treatment and the outcome play no part, so nothing is overfitted to them.
"""

from dataclasses import replace
from typing import final

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from civlearn.neural.batches import RowSampler, gaussian_noise
from civlearn.neural.densities import Gaussian, activation
from civlearn.neural.fitted import ReadingEncoders
from civlearn.neural.network import Network, new_network
from civlearn.neural.settings import NetworkSettings
from civlearn.neural.training import Batch, Model, train

_LEAST_CHANCE = 1e-5  # of a reading, so that a stray answer cannot drag its row far


@final
class ReadingDvae(Model):
    encoders: Network  # stacked: q(f | its readings), for each factor
    decoder: Network  # its weights, (factors, readings, 1), are each reading's loading over its noise

    def loss(self, batch: Batch) -> Float[Array, " rows"]:
        outputs = self.encoders(batch["scores"], activation)
        posterior = Gaussian.from_outputs(outputs[:, 0], outputs[:, 1])
        # Opposite draws cancel most of the noise in the gradient.
        latent = posterior.sample(jnp.stack([batch["noise"], -batch["noise"]]))[:, :, None]
        (slopes,) = self.decoder.weights
        low, high = (
            jax.lax.erf((batch[edge] * jnp.sqrt(1 + slopes**2) - slopes * latent) / np.sqrt(2.0).item())
            for edge in ("low", "high")
        )
        likelihood = batch["real"] * jnp.log((high - low) / 2 + _LEAST_CHANCE)
        return posterior.kl().sum(axis=0) - likelihood.mean(axis=0).sum(axis=(0, 1))


def fit_readings(
    scores: np.ndarray,
    slices: tuple[np.ndarray, np.ndarray],
    labels: np.ndarray,
    loadings: np.ndarray,
    sampler: RowSampler,
    *,
    settings: NetworkSettings,
    seed: int,
) -> ReadingEncoders:
    """Training starts at the linear model's posterior.

    `scores` and the two ends of the `slices` are (rows, readings), on the normal scale. `labels` says which
    factor each reading reads, and `loadings` is its correlation with it.
    """
    rng, sizes = np.random.default_rng(seed), np.bincount(labels)
    real = np.arange(sizes.max()) < sizes[:, None]
    places = np.zeros(real.shape, dtype=int)
    places[real] = np.argsort(labels, kind="stable")
    tables = {
        name: (table[:, places] * real).astype(np.float32)
        for name, table in zip(("scores", "low", "high"), (scores, *slices), strict=True)
    }

    def make_batch(rows: np.ndarray) -> Batch:
        batch = {name: np.moveaxis(table[rows], -3, -1) for name, table in tables.items()}
        return batch | {"noise": gaussian_noise(rng, rows, len(sizes))}

    trained = train(
        [_linear_start(rng, loadings[places] * real, settings)],
        [sampler],
        make_batch,
        schedule=settings,
        rng=rng,
        description="Learning the factors",
        constants={"real": real[..., None].astype(np.float32)},
    )
    networks = tuple(trained.models[0].encoders.unstack(j).trim(int(size), 2) for j, size in enumerate(sizes))
    return ReadingEncoders(networks, labels, trained.curves[0])


def _linear_start(rng: np.random.Generator, loadings: np.ndarray, settings: NetworkSettings) -> ReadingDvae:
    """The hidden layers start silent, and the shortcuts at E[f | x] = v L' x / (1 - L^2), of variance v."""
    factors, readings = loadings.shape
    noise = np.maximum(1 - loadings**2, 0.02)
    variance = 1 / (1 + np.sum(loadings**2 / noise, axis=1, keepdims=True))
    hidden = [settings.width] * settings.encoder_depth
    random = new_network(rng, readings, hidden, 2, stack=(factors,))
    encoders = replace(
        random,
        weights=(*random.weights[:-1], np.zeros_like(random.weights[-1])),
        biases=(*random.biases[:-1], np.stack([0 * variance, np.log(variance) / 2], axis=1)),
        shortcuts=(np.stack([variance * loadings / noise, 0 * loadings], axis=1),),
    )
    model = ReadingDvae(encoders, Network(((loadings / np.sqrt(noise))[..., None],), (), ()))
    return jax.tree.map(lambda array: array.astype(np.float32), model)
