"""A smooth surface over two or three features, for an interaction that no few products or rules describe."""

from collections import Counter
from collections.abc import Sequence, Set
from itertools import combinations

import numpy as np

from civlearn.arrays import Floats, Ints
from civlearn.inference.least_squares import with_intercept
from civlearn.nuisance.bins import Bins, excess_in_cells
from civlearn.nuisance.forward import ROWS_TO_SEE, ForwardFit
from civlearn.nuisance.patterns import Surface

_MOST_PAIRED, _MOST_IN_THREES, _MOST_SURFACES = 12, 4, 3
_SLICES, _ROWS_PER_CELL = 16, 4  # of the finest table in which residuals are summed
_BAR, _SUSPECT_BAR = 3.5, 2.0  # standard errors; the second where each feature has needed several pieces
_PATCHWORK = 3  # pieces
_BUMPS, _ROWS_PER_BUMP = (36, 72, 144, 288), 8
_BUMP_PRICE = 1.3  # below Akaike's 2, because a needless bump costs little and a missed one biases
_WIDTH = 1.5  # of a bump, relative to the farthest that any row lies from a centre


def add_surfaces(
    fit: ForwardFit, x: Floats, axes: Sequence[Bins], pieces: Sequence[Set[int]]
) -> list[Surface]:
    """Over the sets of `axes` in whose cells the fit's residuals still agree, or that it has patched.

    `pieces` are the features of the terms and patterns that were chosen for its target.
    """
    used = Counter(feature for piece in pieces for feature in piece)
    axes = sorted(axes, key=lambda own: -used[own.axis.features[0]])[:_MOST_PAIRED]
    slices = {own.axis.features[0]: own.slices(_SLICES) for own in axes}
    bars = {
        features: _SUSPECT_BAR if min(used[j] for j in features) > 1 else _BAR
        for features in (*combinations(slices, 2), *combinations(list(slices)[:_MOST_IN_THREES], 3))
    }
    found: list[Surface] = []
    while bars and len(found) < _MOST_SURFACES and fit.design.shape[1] < len(x) / 4:
        pulls = fit.pulls
        rough = {features: _rough_score([slices[j] for j in features], pulls) for features in bars}
        features = max(bars, key=lambda one: rough[one][0] - bars[one])
        (score, side), bar = rough[features], bars[features]
        cells = _cells([slices[j] for j in features], side)
        if score < bar or not excess_in_cells(cells, pulls, fit.rows, bar):
            shared = {one: sum(piece >= set(one) for piece in pieces) for one in bars}
            if shared[features := max(bars, key=shared.__getitem__)] < _PATCHWORK or len(x) > ROWS_TO_SEE:
                break
        del bars[features]
        # The pieces have taken the plainest parts of the surface, which would hide how fine it must be.
        plain = ForwardFit(with_intercept(x, *(one.columns(x) for one in found)), fit.target, fit.rows)
        surface = _best_surface(plain, x, features)
        if fit.surprise(columns := surface.columns(x)) < _SUSPECT_BAR:
            break
        found.append(surface)
        fit.add(columns)
    return found


def _cells(slices: Sequence[Ints], side: int) -> Ints:
    return np.asarray(sum(own // (_SLICES // side) * side**place for place, own in enumerate(slices)))


def _rough_score(slices: Sequence[Ints], pulls: Floats) -> tuple[float, int]:
    """The best table's chi-squared as a normal score, taking the noise as even; and that table's side."""
    cells, count, best = _cells(slices, _SLICES), len(slices), (0.0, 4)
    tables = np.array([np.bincount(cells, weights, _SLICES**count) for weights in (pulls, None)])
    for side in (side for side in (16, 8, 4) if side**count * _ROWS_PER_CELL <= len(pulls)):
        blocks = tables.reshape(2, *(side, _SLICES // side) * count)
        sums, counts = blocks.sum(axis=tuple(range(2, blocks.ndim, 2)))
        statistic = np.sum(sums**2 / np.maximum(counts, 1)) * len(pulls) / (pulls @ pulls + 1e-300)
        dof = np.count_nonzero(counts)
        best = max(best, (float((statistic - dof) / np.sqrt(2 * dof)), side))
    return best


def _best_surface(fit: ForwardFit, x: Floats, features: tuple[int, ...]) -> Surface:
    """Each centre is the row farthest from those before it, so their choice needs no seed or row order."""
    points = x[:, features]
    centres = [points[(points**2).sum(axis=1).argmin()]]
    distances, surfaces, margins = ((points - centres[0]) ** 2).sum(axis=1), [], []
    for count in _BUMPS:
        while len(centres) < count and distances.max() > 0:
            width = _WIDTH * float(np.sqrt(distances.max()))
            centres.append(points[distances.argmax()])
            distances = np.minimum(distances, ((points - centres[-1]) ** 2).sum(axis=1))
        surfaces.append(Surface(features, np.array(centres), width))
        margins.append(fit.explained(surfaces[-1].columns(x)) / fit.noise - _BUMP_PRICE * len(centres))
        if margins[-1] < max(margins) - count / 4 or 2 * count * _ROWS_PER_BUMP > len(x):
            break
    return surfaces[int(np.argmax(margins))]
