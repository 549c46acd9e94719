"""Small helpers shared by the network tests."""

import numpy as np
from scipy.special import expit


def standardise(values):
    return ((values - values.mean(axis=0)) / values.std(axis=0)).astype(np.float32)


def assign(rng, logit):
    return (rng.random(len(logit)) < expit(logit)).astype(float)


def continuous(x):
    return np.full(x.shape[1], -1)


def residual(values, *controls):
    design = np.column_stack([np.ones(len(values)), *controls])
    return values - design @ np.linalg.lstsq(design, values)[0]
