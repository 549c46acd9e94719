"""TEDVAE (Zhang, Liu and Li 2021), a baseline that assumes no hidden confounding.

It is the DVAE with a standard prior on C and no gate, and the effect is read from its outcome head.
"""

import numpy as np

from civlearn.neural.batches import RowSampler, require_binary_treatment
from civlearn.neural.dvae import train_dvae
from civlearn.neural.fitted import TedvaeEffect
from civlearn.neural.settings import NetworkSettings

_SETTINGS = NetworkSettings(
    s_size=5, c_size=10, f_size=5, outcome_depth=2, alpha=100, beta=100, min_steps=400, max_steps=2000
)


def fit_tedvae(x: np.ndarray, groups: np.ndarray, w: np.ndarray, y: np.ndarray, *, seed: int) -> TedvaeEffect:
    require_binary_treatment(w, "TEDVAE")
    rng, everyone = np.random.default_rng(seed), RowSampler(np.arange(len(x)))
    (model,) = train_dvae(
        x, x, groups, w, y, [everyone], settings=_SETTINGS, rng=rng, learned_prior=False
    ).models
    return TedvaeEffect(
        confounders=model.encoders.unstack(1).trim(x.shape[1], _SETTINGS.c_size),
        risk_factors=model.encoders.unstack(2).trim(x.shape[1], _SETTINGS.f_size),
        outcome=tuple(model.outcome_head.unstack(index) for index in ((0, 2) if model.arms else (0,))),
    )
