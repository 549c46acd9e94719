"""What many noisy first-stage slopes say of their true values, by empirical Bayes."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr

from civlearn.arrays import Floats

_STEPS = 200


@dataclass(frozen=True)
class Shrunk:
    """Each true slope given its estimate, in standard errors."""

    mean: Floats
    variance: Floats
    sign: Floats  # the expected sign
    doubt: float  # the relative error that the means share, from having estimated the slopes' distribution
    gain: float  # the log likelihood, less that of all slopes being zero


def shrink(scores: Floats, threshold: float = 0.0) -> Shrunk:
    """`scores` are slopes over their standard errors, chosen for being at least `threshold` in size.

    The true scores follow a symmetric mixture of normals whose weights are fitted to the chosen ones. Given
    that distribution a posterior is unaffected by the choosing, which undoes the winner's curse (Efron 2011).
    """
    sizes = np.abs(scores)[:, None]
    steps = np.arange(np.ceil(6 * np.log1p(sizes.max() / 3)) + 2)
    centres = 3 * np.expm1(steps / 6)
    spreads = np.where(steps > 0, (0.3 + 0.2 * centres) ** 2, 1e-6)
    centres, spreads = np.concatenate([centres, -centres]), np.tile(spreads, 2)
    total = np.sqrt(1 + spreads)
    chosen = np.logaddexp(log_ndtr((centres - threshold) / total), log_ndtr((-centres - threshold) / total))
    log_density = -0.5 * ((sizes - centres) / total) ** 2 - np.log(total) - chosen
    peak = log_density.max(axis=1)
    density = np.exp(log_density - peak[:, None])

    either_sign = density[:, : len(steps)] + density[:, len(steps) :]
    weights = np.ones(len(steps))
    for _ in range(_STEPS):
        weights = weights * (either_sign.T @ (1 / (either_sign @ weights))) + 1 / len(steps)
    weights /= weights.sum()
    chances = density * np.tile(weights, 2) / (either_sign @ weights)[:, None]

    kept = spreads / (1 + spreads)
    means = centres + kept * (sizes - centres)
    mean = (chances * means).sum(axis=1)
    variance = (chances * (kept + (means - mean[:, None]) ** 2)).sum(axis=1)
    sign = (chances * (2 * np.exp(log_ndtr(means / np.sqrt(kept))) - 1)).sum(axis=1)

    # By Stein's identity these terms average zero if the means are neither too large nor too small.
    terms = mean * (sizes[:, 0] - mean) - variance
    size = mean @ mean + 1e-12
    correction = 1.0 if threshold else max(0.0, 1 + terms.sum() / size)
    return Shrunk(
        mean=np.sign(scores) * mean * correction,
        variance=variance,
        sign=np.sign(scores) * sign,
        doubt=float(np.sqrt(len(terms)) * terms.std() / size),
        gain=float((np.log(either_sign @ weights / 2) + peak - log_density[:, 0]).sum()),
    )
