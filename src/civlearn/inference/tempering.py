"""Draws from a posterior over a few parameters that may have several sharp peaks.

Sequential Monte Carlo with adaptive tempering (Del Moral, Doucet and Jasra 2006), whose moves are
differences between particles (ter Braak 2006) and so need no tuning. The seed is fixed: the draws are a
function of the density alone.
"""

from collections.abc import Callable

import numpy as np

from civlearn.arrays import Floats

_PARTICLES = 400
_FIRST_DRAWS = 1600
_MOVES, _LAST_MOVES = 5, 15
_SWAPS = 0.08


def draw(
    log_density: Callable[[Floats], Floats], dimensions: int, swap: Callable[[Floats], Floats]
) -> Floats:
    """Points of the unit cube, (particles, dimensions), distributed as `log_density`.

    `swap` is its own inverse and keeps volume. It is proposed now and then, to jump between peaks.
    """
    rng = np.random.default_rng(0)
    points = rng.random((_FIRST_DRAWS, dimensions))
    height = log_density(points)
    points, height = points[np.isfinite(height)], height[np.isfinite(height)]
    power = 0.0
    while power < 1:
        step = _largest_step(height, 1 - power)
        power = 1.0 if step >= 1 - power else power + step
        weight = np.cumsum(np.exp(step * (height - height.max())))
        kept = np.searchsorted(weight, (np.arange(_PARTICLES) + 0.5) / _PARTICLES * weight[-1])
        points, height = points[kept], height[kept]
        for _ in range(_MOVES if power < 1 else _LAST_MOVES):
            proposed = _proposals(points, swap, rng)
            new = log_density(proposed)
            accepted = np.log(rng.random(_PARTICLES)) < power * (new - height)
            points[accepted], height[accepted] = proposed[accepted], new[accepted]
    return points


def _largest_step(height: Floats, most: float) -> float:
    """The largest rise in the power that leaves an effective sample of half the particles."""
    steps = most * 0.8 ** np.arange(80)
    weights = np.exp(np.outer(steps, height - height.max()))
    enough = weights.sum(axis=1) ** 2 >= _PARTICLES / 2 * (weights**2).sum(axis=1)
    return float(steps[np.argmax(enough)])


def _proposals(points: Floats, swap: Callable[[Floats], Floats], rng: np.random.Generator) -> Floats:
    count = len(points)
    difference = points[rng.permutation(count)] - points[rng.permutation(count)]
    length = np.exp(rng.uniform(np.log(0.15), np.log(1.3), (count, 1)))
    moved = (points + length * difference * (rng.random(points.shape) < 0.5)) % 1
    return np.where(rng.random((count, 1)) < _SWAPS, swap(points), moved)
