"""Solving the linear part of a gated S exactly, once gradient descent has found its shape."""

from dataclasses import replace

import numpy as np

from civlearn.neural.fitted import Encoders
from civlearn.neural.network import linear_network

_SMALLEST_SPREAD = 1e-3  # below this S holds only rounding error, which is not to be magnified


def refine_instrument(
    encoders: Encoders, x: np.ndarray, visible: np.ndarray, w: np.ndarray, weights: np.ndarray
) -> Encoders:
    """Refit S's linear path to `w`, make S uncorrelated with `visible`, and give it unit variance."""
    s, c = encoders.s.predict(x), encoders.c.predict(visible)

    # A weak instrument moves the loss by less than the batches' noise does, so training can miss it.
    # The first coordinate of S becomes a prediction of W: its own share, plus all that is linear.
    scale = np.ones(s.shape[1])
    scale[0] = _regress(w, np.column_stack([s, c]), weights)[1]
    linear = np.zeros((x.shape[1], s.shape[1]))
    linear[:, 0] = _regress(w - scale[0] * s[:, 0], x, weights)[1:]
    s = s * scale + x @ linear

    # A few C and F cannot block every visible column, and what they miss would reach the outcome.
    overlap = _regress(s, visible, weights)
    variance = np.average((s - overlap[0] - visible @ overlap[1:]) ** 2, axis=0, weights=weights)
    spread = np.maximum(np.sqrt(variance), _SMALLEST_SPREAD)

    network, factor = encoders.s, (scale / spread).astype(np.float32)[:, None]
    network = replace(
        network,
        weights=(*network.weights[:-1], factor * network.weights[-1]),
        biases=(*network.biases[:-1], factor * network.biases[-1]),
        shortcuts=(factor * sum(network.shortcuts) + (linear / spread).T.astype(np.float32),),
    )
    return replace(encoders, s=network, overlap=linear_network((overlap[1:] / spread).T, overlap[0] / spread))


def _regress(targets: np.ndarray, inputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Weighted least-squares coefficients, the intercept first."""
    design = np.column_stack([np.ones(len(inputs)), inputs])
    weighted = design.T * weights
    return np.linalg.lstsq(weighted @ design, weighted @ targets, rcond=1e-10)[0]
