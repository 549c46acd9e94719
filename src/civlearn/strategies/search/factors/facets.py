"""Factors may themselves be facets of one cause, as verbal and spatial skill are of ability."""

import numpy as np

from civlearn.inference.least_squares import solve
from civlearn.strategies.search.factors.discovery import Moments
from civlearn.strategies.search.factors.learning import Factors

_AGREE, _RELATED = 4.0, 2.0  # standard errors


def separate_causes(factors: Factors) -> frozenset[int]:
    """The factors, as columns of their design, whose agreement with others is evidence of being valid.

    Facets of a confounder agree too, on a wrong effect. But then each two that push W the same way are
    positively correlated, given everything else. A factor is not separate if it is one of three like that.
    """
    moments = Moments.of(factors.head, factors.scores(factors.head.x))
    identity = np.eye(len(moments.features))
    precision, (on_y, on_w) = solve(moments.features, identity), moments.slopes(identity).T
    partial = -precision / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))
    related = partial * np.sign(np.outer(on_w, on_w)) > _RELATED / np.sqrt(moments.rows)

    # Two slopes imply one effect if Y's on the second is the first's ratio times W's.
    (yy, yw), (_, ww) = moments.left(identity)[-2:, -2:]
    pairs = np.add.outer(on_w * on_y, on_w * on_y) / (np.add.outer(on_w**2, on_w**2) + 1e-300)
    spread = np.outer(precision.diagonal(), on_w**2)
    variance = (yy - 2 * pairs * yw + pairs**2 * ww) * (spread + spread.T) / moments.rows
    gap = np.outer(on_y, on_w) - np.outer(on_w, on_y)
    strong = on_w**2 > _AGREE**2 * ww * precision.diagonal() / moments.rows
    alike = 1.0 * (related & (gap**2 < _AGREE**2 * variance) & np.outer(strong, strong))

    count = factors.model.count
    in_triangle = (alike[:count] @ alike * alike[:count]).any(axis=1)
    return frozenset(factors.scores.layout.owner[:count][~in_triangle].tolist())
