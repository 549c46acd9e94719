"""How much a whole family of small terms adds, when no single one stands out."""

import numpy as np

from civlearn.arrays import Floats

AMPLITUDES = np.array([0.0, 0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 0.64, 1.28])  # relative to the noise
_PRIOR = np.r_[0.5, np.full(8, 0.5 / 8)]


def amplitude_chances(gram: Floats, moments: Floats, noise: float) -> Floats:
    """The posterior over `AMPLITUDES`, if the family's coefficients are normal with that spread."""
    strengths, axes = np.linalg.eigh(gram)
    keep = strengths > 1e-9 * max(strengths[-1], 1e-9)
    scores = (axes[:, keep].T @ moments) ** 2 / (strengths[keep] * noise)
    inflation = 1 + np.outer(AMPLITUDES**2, strengths[keep])
    log_weights = np.log(_PRIOR) - 0.5 * (np.log(inflation) + scores / inflation).sum(axis=1)
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.sum()
