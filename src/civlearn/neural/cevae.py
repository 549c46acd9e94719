"""CEVAE (Louizos et al. 2017), a baseline that takes the covariates for proxies of the confounders."""

from functools import partial
from typing import final

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from civlearn.neural.batches import (
    RowSampler,
    gather,
    gaussian_noise,
    is_binary,
    padded_width,
    require_binary_treatment,
)
from civlearn.neural.densities import Gaussian, activation, column_types, covariate_nll, target_nll
from civlearn.neural.fitted import CevaeEffect
from civlearn.neural.network import Network, new_network
from civlearn.neural.settings import Schedule
from civlearn.neural.training import Batch, Model, train

_LATENT_SIZE = 20
_HIDDEN = (32, 32)
_DRAWS = 16
_SCHEDULE = Schedule(epochs=60, min_steps=1500, max_steps=3000, batch_size=256, final_rate_share=0.02)


@final
class Cevae(Model):
    encoders: Network  # q(Z | Y, X, W), stacked by arm
    decoder: Network  # p(X | Z)
    treatment: Network  # p(W | Z)
    outcomes: Network  # p(Y | Z, W), stacked by arm
    propensity: Network  # q(W | X)
    guesses: Network  # q(Y | X, W), stacked by arm

    def loss(self, batch: Batch) -> Float[Array, " rows"]:
        x, w, y = batch["x"].T, batch["w"], batch["y"]

        def own_arm(network: Network, inputs: Array) -> Array:
            control, treated = jnp.unstack(network(inputs, activation))
            return w * treated + (1 - w) * control

        posterior = Gaussian.from_outputs(
            *jnp.split(own_arm(self.encoders, jnp.concatenate([y[None], x])), 2)
        )
        z = posterior.sample(batch["noise"])
        negative_elbo = (
            covariate_nll(self.decoder(z, activation), x, batch["continuous"], batch["dummies"])
            + target_nll(self.treatment(z, activation), w)
            + target_nll(own_arm(self.outcomes, z), y)
            + posterior.kl().sum(axis=0)
        )
        auxiliary = target_nll(self.propensity(x, activation), w) + target_nll(own_arm(self.guesses, x), y)
        return negative_elbo + auxiliary


def fit_cevae(x: np.ndarray, groups: np.ndarray, w: np.ndarray, y: np.ndarray, *, seed: int) -> CevaeEffect:
    require_binary_treatment(w, "CEVAE")
    rng = np.random.default_rng(seed)
    columns, width = x.shape[1], padded_width(x.shape[1])
    binary_y = is_binary(y)
    y_outputs = 1 if binary_y else 2
    network = partial(new_network, rng, hidden=_HIDDEN, shortcut=True)
    untrained = Cevae(
        encoders=network(1 + columns, outputs=2 * _LATENT_SIZE, stack=(2,), padded_inputs=1 + width),
        decoder=network(_LATENT_SIZE, outputs=2 * width),
        treatment=network(_LATENT_SIZE, outputs=1),
        outcomes=network(_LATENT_SIZE, outputs=y_outputs, stack=(2,)),
        propensity=network(columns, outputs=1, padded_inputs=width),
        guesses=network(columns, outputs=y_outputs, stack=(2,), padded_inputs=width),
    )

    def make_batch(rows: np.ndarray) -> Batch:
        return {
            "x": gather(x, rows, width),
            "w": w[rows].astype(np.float32),
            "y": y[rows].astype(np.float32),
            "noise": gaussian_noise(rng, rows, _LATENT_SIZE),
        }

    (model,) = train(
        [untrained],
        [RowSampler(np.arange(len(x)))],
        make_batch,
        schedule=_SCHEDULE,
        rng=rng,
        description="Training CEVAE",
        constants=column_types(groups, width),
    ).models
    noise = rng.standard_normal((_DRAWS // 2, 1 + _LATENT_SIZE), np.float32)
    noise = np.concatenate([noise, -noise])  # mirrored draws cancel the linear part of the sampling error
    return CevaeEffect(
        propensity=model.propensity.trim(columns, 1),
        guesses=tuple(model.guesses.unstack(arm).trim(columns, y_outputs) for arm in (0, 1)),
        encoders=tuple(model.encoders.unstack(arm).trim(1 + columns, 2 * _LATENT_SIZE) for arm in (0, 1)),
        outcomes=tuple(model.outcomes.unstack(arm) for arm in (0, 1)),
        binary_y=binary_y,
        y_noise=noise[:, 0],
        z_noise=noise[:, 1:],
    )
