"""The disentangled variational autoencoder of Cheng et al. (2023), with a gate on C and F."""

from collections.abc import Sequence
from typing import NamedTuple, final

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from civlearn.neural.batches import RowSampler, gather, gaussian_noise, is_binary, padded_width
from civlearn.neural.densities import Gaussian, activation, column_types, covariate_nll, target_nll
from civlearn.neural.fitted import Encoders
from civlearn.neural.network import Network, linear_network, new_network
from civlearn.neural.refining import refine_instrument
from civlearn.neural.settings import NetworkSettings
from civlearn.neural.training import Batch, Model, Trained, train

_REFINING_ROWS = 50_000


class LossTerms(NamedTuple):
    """Each row's terms of the paper's Eq. 9 and 10, signed so that smaller is better."""

    reconstruction: Float[Array, " rows"]
    kl_s: Float[Array, " rows"]
    kl_c: Float[Array, " rows"]
    kl_f: Float[Array, " rows"]
    treatment: Float[Array, " rows"]
    outcome: Float[Array, " rows"]


@final
class Dvae(Model):
    encoders: Network  # stacked: q(S | X), q(C | X), q(F | X) and the prior p(C | X)
    decoder: Network  # p(X | S, C, F)
    treatment_head: Network  # q(W | S, C)
    outcome_head: Network  # q(Y | W, C, F), stacked: a network for each parameter, and each arm if `arms`
    sizes: tuple[int, int, int] = eqx.field(static=True)
    arms: bool = eqx.field(static=True)
    learned_prior: bool = eqx.field(static=True)  # False gives C the standard prior, as in TEDVAE

    def terms(self, batch: Batch) -> LossTerms:
        x, visible, w = batch["x"].T, batch["visible"].T, batch["w"]
        s_size, c_size, _ = self.sizes
        encoded = jnp.unstack(self.encoders(jnp.stack([x, visible, visible, visible]), activation))
        q_s, q_c, q_f, prior_c = (
            Gaussian.from_outputs(outputs[:size], outputs[-size:])
            for outputs, size in zip(encoded, (*self.sizes, c_size), strict=True)
        )
        posterior = Gaussian(*(jnp.concatenate(parts) for parts in zip(q_s, q_c, q_f, strict=True)))
        latent = posterior.sample(batch["noise"])
        decoded = self.decoder(latent, activation)
        return LossTerms(
            reconstruction=covariate_nll(decoded, x, batch["continuous"], batch["dummies"]),
            kl_s=q_s.kl().sum(axis=0),
            kl_c=q_c.kl(prior_c if self.learned_prior else None).sum(axis=0),
            kl_f=q_f.kl().sum(axis=0),
            treatment=target_nll(self.treatment_head(latent[: s_size + c_size]), w),
            outcome=target_nll(self._outcome_parameters(w, latent[s_size:]), batch["y"]),
        )

    def loss(self, batch: Batch) -> Float[Array, " rows"]:
        terms = self.terms(batch)
        negative_elbo = terms.reconstruction + terms.kl_s + terms.kl_c + terms.kl_f
        return negative_elbo + batch["alpha"] * terms.treatment + batch["beta"] * terms.outcome

    def _outcome_parameters(self, w: Array, conditioning: Array) -> Float[Array, "parameters rows"]:
        if not self.arms:
            return self.outcome_head(jnp.concatenate([w[None], conditioning]), activation)[:, 0]
        control, treated = jnp.split(self.outcome_head(conditioning, activation)[:, 0], 2)
        return w * treated + (1 - w) * control


def new_dvae(
    rng: np.random.Generator,
    settings: NetworkSettings,
    columns: int,
    *,
    binary_w: bool,
    binary_y: bool,
    learned_prior: bool = True,
) -> Dvae:
    """An untrained model for inputs of `padded_width(columns)` columns."""
    s, c, f = sizes = (settings.s_size, settings.c_size, settings.f_size)
    width, layer, shortcut = padded_width(columns), [settings.width], settings.shortcuts
    arms = binary_w and not binary_y  # Eq. 7 switches between arms; elsewhere W is an input, as in Eq. 8
    return Dvae(
        encoders=new_network(
            rng,
            columns,
            layer * settings.encoder_depth,
            2 * max(sizes),
            shortcut=shortcut,
            stack=(4,),
            padded_inputs=width,
        ),
        decoder=new_network(rng, s + c + f, layer * settings.decoder_depth, 2 * width, shortcut=shortcut),
        treatment_head=new_network(rng, s + c, [], 1 if binary_w else 2),
        outcome_head=new_network(
            rng,
            c + f if arms else 1 + c + f,
            layer * settings.outcome_depth,
            1,
            shortcut=shortcut,
            stack=(4 if arms else 1 if binary_y else 2,),
        ),
        sizes=sizes,
        arms=arms,
        learned_prior=learned_prior,
    )


def train_dvae(
    x: np.ndarray,
    visible: np.ndarray,
    groups: np.ndarray,
    w: np.ndarray,
    y: np.ndarray,
    samplers: Sequence[RowSampler],
    *,
    settings: NetworkSettings,
    rng: np.random.Generator,
    learned_prior: bool = True,
) -> Trained[Dvae]:
    """One whole model, decoder and heads included, for each sampler."""
    columns = max(x.shape[1], visible.shape[1])
    width = padded_width(columns)
    kinds = {"binary_w": is_binary(w), "binary_y": is_binary(y), "learned_prior": learned_prior}
    models = [new_dvae(rng, settings, columns, **kinds) for _ in samplers]

    def make_batch(rows: np.ndarray) -> Batch:
        return {
            "x": gather(x, rows, width),
            "visible": gather(visible, rows, width),
            "w": w[rows].astype(np.float32),
            "y": y[rows].astype(np.float32),
            "noise": gaussian_noise(rng, rows, sum(models[0].sizes)),
        }

    head_weights = {"alpha": np.float32(settings.alpha), "beta": np.float32(settings.beta)}
    return train(
        models,
        samplers,
        make_batch,
        schedule=settings,
        rng=rng,
        description="Learning the representation",
        constants={**column_types(groups, width), **head_weights},
    )


def fit_dvae(
    x: np.ndarray,
    groups: np.ndarray,
    w: np.ndarray,
    y: np.ndarray,
    *,
    settings: NetworkSettings,
    seed: int,
    visible: np.ndarray | None = None,
    members: Sequence[np.ndarray] | None = None,
    weights: np.ndarray | None = None,
) -> tuple[Encoders, ...]:
    """Train one DVAE on each array of row numbers in `members` (by default, one on every row).

    `groups` is -1 for a continuous column of `x`, else an id shared by one variable's dummies.
    `visible` is the gate: all that the encoders of C and F and the prior of C see.
    """
    rng = np.random.default_rng(seed)
    gate = x if visible is None else visible
    samplers = [RowSampler(rows, weights) for rows in ([np.arange(len(x))] if members is None else members)]
    trained = train_dvae(x, gate, groups, w, y, samplers, settings=settings, rng=rng)
    fitted = []
    for model, sampler, curve in zip(trained.models, samplers, trained.curves, strict=True):
        s = model.encoders.unstack(0).trim(x.shape[1], settings.s_size)
        c = model.encoders.unstack(1).trim(gate.shape[1], settings.c_size)
        f = model.encoders.unstack(2).trim(gate.shape[1], settings.f_size)
        encoders = Encoders(s, c, f, linear_network(np.zeros((settings.s_size, gate.shape[1]))), curve)
        if visible is not None:
            rows, row_weights = sampler.subset(rng, _REFINING_ROWS)
            encoders = refine_instrument(encoders, x[rows], visible[rows], w[rows], row_weights)
        fitted.append(encoders)
    return tuple(fitted)
