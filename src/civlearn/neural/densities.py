"""The terms that the losses are made of. Features are on the second-last axis and rows on the last."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from civlearn.neural.batches import padded_width
from civlearn.neural.network import bounded_log_scale, elu

_LOGIT_LIMIT = 30.0

# ELU's slope follows from its value, which spares the backward pass an exponential and a stored input.
activation = jax.custom_jvp(elu)
activation.defjvps(lambda tangent, value, _x: tangent * jnp.minimum(value + 1.0, 1.0))


class Gaussian(NamedTuple):
    """Independent normal distributions. Every method works element by element."""

    mean: Array
    log_scale: Array

    @classmethod
    def from_outputs(cls, mean: Array, raw_scale: Array) -> "Gaussian":
        return cls(mean, bounded_log_scale(raw_scale))

    def sample(self, noise: Array) -> Array:
        return self.mean + jnp.exp(self.log_scale) * noise

    def nll(self, value: Array) -> Array:
        """The negative log density."""
        distance = (value - self.mean) * jnp.exp(-self.log_scale)
        return 0.5 * jnp.square(distance) + self.log_scale + 0.5 * math.log(2 * math.pi)

    def kl(self, prior: "Gaussian | None" = None) -> Array:
        """The divergence from `prior`, by default the standard normal."""
        mean, log_scale = self
        if prior is not None:
            mean, log_scale = (mean - prior.mean) * jnp.exp(-prior.log_scale), log_scale - prior.log_scale
        return 0.5 * (jnp.square(mean) + jnp.exp(2 * log_scale) - 1) - log_scale


def target_nll(outputs: Float[Array, "parameters rows"], value: Array) -> Float[Array, " rows"]:
    """A treatment's or outcome's loss: Bernoulli given one output (a logit), Gaussian given two."""
    if len(outputs) == 1:
        return jax.nn.softplus(outputs[0]) - value * outputs[0]
    return Gaussian.from_outputs(*jnp.unstack(outputs)).nll(value)


def mixture_nll(outputs: Float[Array, "3*components rows"], value: Array) -> Float[Array, " rows"]:
    """A mixture of Gaussians, given its components' logits, means and raw scales."""
    logits, means, raw_scales = jnp.split(outputs, 3)
    joint = logits - Gaussian.from_outputs(means, raw_scales).nll(value)
    return jax.nn.logsumexp(logits, axis=0) - jax.nn.logsumexp(joint, axis=0)


def column_types(groups: np.ndarray, width: int) -> dict[str, np.ndarray]:
    """The masks that `covariate_nll` needs, padded to `width` columns."""
    ids = np.unique(groups[groups >= 0])
    continuous = np.zeros((width, 1), np.float32)
    continuous[: len(groups), 0] = groups < 0
    dummies = np.zeros((padded_width(len(ids)), width), np.float32)
    dummies[: len(ids), : len(groups)] = ids[:, None] == groups
    return {"continuous": continuous, "dummies": dummies}


def covariate_nll(
    outputs: Float[Array, "2*columns rows"],
    x: Float[Array, "columns rows"],
    continuous: Float[Array, "columns 1"],
    dummies: Float[Array, "variables columns"],
) -> Float[Array, " rows"]:
    """Gaussian for a continuous column; a softmax over a variable's dummies and its reference level.

    The types are masks, not structure, so that another mix of columns reuses the compiled program.
    """
    location, raw_scale = jnp.split(outputs, 2)
    logits = jnp.clip(location, -_LOGIT_LIMIT, _LOGIT_LIMIT)
    gaussian = continuous * Gaussian.from_outputs(location, raw_scale).nll(x)
    chosen = dummies.sum(axis=0)[:, None] * x * logits
    return (gaussian - chosen).sum(axis=0) + jnp.log(1 + dummies @ jnp.exp(logits)).sum(axis=0)
