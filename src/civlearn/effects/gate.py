"""What the conditioning set may see: everything but the excluded columns, or but one direction."""

import numpy as np

from civlearn.arrays import Flags, Floats
from civlearn.design.design import Sample
from civlearn.inference.least_squares import least_squares, residual, with_intercept
from civlearn.nuisance.selection import TermFinder

_STEP = 0.3
_GRADIENT_ROWS = 1_000


def column_gate(excluded: Flags) -> Floats:
    return np.eye(len(excluded))[:, ~excluded]


def direction_gate(head: Sample, finder: TermFinder, effect: float) -> Floats:
    """Hide the direction along which Y - effect * W is flattest and the treatment steepest.

    Directions are measured in whitened covariates, so what is hidden is uncorrelated with what is not.
    """
    x, rows, width = head.x, head.rows, head.x.shape[1]
    if width < 2:
        return np.empty((width, 0))
    rest = head.y - effect * head.w
    linear = with_intercept(x)
    terms, _ = finder.select(linear, rest, lenience=0.5)
    slopes = least_squares(with_intercept(x, finder.shapes.evaluate(x, terms)), rest, rows)[width + 1 :]

    strengths, axes = np.linalg.eigh(np.cov(x.T, aweights=rows.weights))
    root = axes * np.sqrt(np.maximum(strengths, 1e-12))  # x = whitened @ root.T
    points = x[:: max(1, len(x) // _GRADIENT_ROWS)]
    gradients = np.zeros((len(points), width))
    for feature in {feature for term in terms for feature, _ in term}:
        up, down = (
            finder.shapes.evaluate(points + step * np.eye(width)[feature], terms) for step in (_STEP, -_STEP)
        )
        gradients[:, feature] = (up - down) @ slopes / (2 * _STEP)
    gradients = (gradients - gradients.mean(axis=0)) @ root
    on_outcome, on_treatment = least_squares(linear, np.c_[rest, head.w], rows)[1:].T @ root

    # Bending costs up to the noise that a sample of this size leaves; a linear slope is forbidden outright.
    tolerance = residual(linear, rest, rows).var() * width / rows.count + 1e-12
    cost = gradients.T @ gradients / len(points) + tolerance * np.eye(width)
    towards, away = np.linalg.solve(cost, np.c_[on_treatment, on_outcome]).T
    direction = towards - away * (on_outcome @ towards) / (on_outcome @ away + 1e-300)
    others = np.linalg.svd(direction[None])[2][1:].T
    return np.linalg.solve(root.T, others)
