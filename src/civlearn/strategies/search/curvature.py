"""The curvature that a two-valued treatment's propensity must have, as an instrument.

A probability flattens towards 0 and 1. With pi = E[W | X] and basis terms b(X), the instrument is what is
left of pi after regressing it on b(X) (Guo and Buehlmann, 2022). It is valid if the rest of the outcome lacks
that shape. How far to trust this is learned from its siblings: the same shapes along other directions. An
outcome that curves along those probably curves along this one too, and the instrument's variance grows to
match. An outcome that is itself a curved function of an index has those shapes taken out altogether.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, logit

from civlearn.arrays import Floats, Ints
from civlearn.design.design import Sample
from civlearn.inference.amplitude import AMPLITUDES, amplitude_chances
from civlearn.inference.least_squares import least_squares, partial, residual, side_by_side, solve
from civlearn.strategies.search.settings import SETTINGS
from civlearn.strategies.search.structure import Structure

_DIRECTIONS = 64
_OWN = 5  # of the directions are the outcome's own


@dataclass(frozen=True)
class Siblings:
    """Shapes that the outcome might have for reasons of its own."""

    directions: Floats  # the outcome's own direction at several plausible effects, then random ones
    index: (
        Floats  # (features, 0 or 2): the outcome's index, with and without nonlinear terms, if it is curved
    )

    def values(self, x: Floats, features: Floats, propensity: Floats) -> Floats:
        """Even shapes, odd shapes, what a varying effect would add, and a link function's shapes."""
        along, index = _squashed(x @ self.directions), _squashed(features @ self.index)
        squared, chance = along * along, propensity[:, None]
        link = index, index * index, index * index * index, index * chance
        return side_by_side(squared, squared * along, x[:, :_DIRECTIONS] * chance, *link)


@dataclass(frozen=True)
class Curvature:
    structure: Structure
    siblings: Siblings
    sibling_slopes: Floats
    feature_slopes: Floats
    variance: float  # of the outcome's own coefficient on this instrument, judging by the siblings
    overfit: float  # first-stage slopes per row; the instrument leans towards adjustment in proportion
    rough: float  # the chance that the outcome has odd shapes of its own, so that siblings are no guide
    from_variation: float  # what a varying effect would add to its estimate

    def instrument(self, x: Floats, features: Floats) -> Floats:
        propensity = self.structure.first_stage.predict(features)
        siblings = self.siblings.values(x, features, propensity)
        return propensity - siblings @ self.sibling_slopes - features @ self.feature_slopes


def find_curvature(head: Sample, structure: Structure) -> Curvature | None:
    x, rows = head.x, head.rows
    features = structure.features(x)
    shared = len(structure.first_stage.slopes)
    propensity = structure.first_stage.predict(features)
    rarer = min(head.w.sum(), rows.count - head.w.sum())
    if rarer < SETTINGS.rows_per_slope * shared or residual(features, propensity, rows).std() < 1e-4:
        return None

    siblings = Siblings(_directions(head, features), _own_index(head, structure, features, propensity))
    shapes = siblings.values(x, features, propensity)
    gram = rows.gram(lambda b: side_by_side(features[b], propensity[b], head.w[b], head.y[b], shapes[b]))
    place = features.shape[1]  # the propensity's, in `gram`
    fixed, others = np.arange(place), np.arange(place + 3, len(gram))
    variances, rough = _roughness(gram, place, head, structure)

    # Ridge regression with penalties 1 / variances: each sibling is removed from the instrument to the
    # degree that the outcome is expected to hold it. The link's shapes have no penalty.
    left = partial(gram, fixed)
    noise = partial(left, np.array([place, place + 1]))[place + 2, place + 2] / (rows.count - place)
    penalties = np.divide(1, variances, out=np.full(len(gram), 1e-6), where=variances > 0)
    sibling_slopes = solve(left[np.ix_(others, others)], left[others, place], penalties[others])
    mix = np.zeros(len(gram))
    mix[place], mix[others] = 1.0, -sibling_slopes
    overlap = left @ mix
    feature_slopes = solve(gram[np.ix_(fixed, fixed)], gram[fixed] @ mix)
    instrument = propensity - shapes @ sibling_slopes - features @ feature_slopes
    return Curvature(
        structure=structure,
        siblings=siblings,
        sibling_slopes=sibling_slopes,
        feature_slopes=feature_slopes,
        variance=float(noise * variances @ overlap**2 / (mix @ overlap) ** 2),
        overfit=shared / rows.count,
        rough=rough,
        from_variation=_from_variation(head, features, propensity, instrument),
    )


def _squashed(index: Floats) -> Floats:
    return np.tanh(index / 2.5) * 2.5


def _own_index(head: Sample, structure: Structure, features: Floats, propensity: Floats) -> Floats:
    """Slopes on `features` that give the outcome's standardised index; none unless its scale is curved.

    If Y = h(index + noise), the spread of Y follows the slope of h. So a yes/no, censored, ordinal or skewed
    outcome shows itself by noise that varies with the index (as in Breusch and Pagan's test).
    """
    rows, width = head.rows, features.shape[1]
    given = side_by_side(features, head.w)
    slopes = least_squares(given, head.y, rows)
    index = np.zeros((width, 2))
    for column, end in zip(index.T, (head.x.shape[1] + 1, width - len(structure.modifiers)), strict=True):
        column[:end] = slopes[:end]
    index[0] -= rows.mean(features @ index)
    index /= (features @ index).std(axis=0) + 1e-12

    along = _squashed(features @ index[:, 1])
    # A hidden confounder makes the noise vary with the treatment and its propensity, on any scale.
    base = side_by_side(np.ones(rows.count), head.w, head.w * propensity, propensity, propensity**2)
    left = residual(base, side_by_side(np.abs(head.y - given @ slopes), along, along * along), rows)
    scores = left[:, 1:] * left[:, :1]
    moment = rows.mean(scores) * rows.count
    statistic = moment @ solve(rows.score_covariance(lambda block: scores[block]), moment)
    return index if chdtrc(len(moment), statistic) < SETTINGS.rejection else index[:, :0]


def _roughness(gram: Floats, place: int, head: Sample, structure: Structure) -> tuple[Floats, float]:
    """Each sibling's prior variance in the outcome, relative to the noise, and the chance of odd shapes.

    `gram` is of the structure's features, then the propensity (at `place`), W, Y and the siblings.
    """
    count, shared, width = head.rows.count, len(structure.first_stage.slopes), head.x.shape[1]
    w, y = place + 1, place + 2
    ends = np.cumsum([_DIRECTIONS, _DIRECTIONS, min(width, _DIRECTIONS)])
    even, odd, varying, _ = np.split(np.arange(y + 1, len(gram)), ends)
    # The outcome's own terms stay in, since they are evidence of roughness. Only its quadratics come out for
    # the odd families, because a strong one would pass for odd shapes through sampling noise alone.
    rough = partial(gram, np.r_[:shared, place - len(structure.modifiers) : place, place, w])
    continuous = head.covariates.continuous
    quadratic = [
        shared + position
        for position, term in enumerate(structure.outcome_terms)
        if [shape for _, shape in term] in ([1], [0, 0]) and all(continuous[feature] for feature, _ in term)
    ]
    rough_odd, smooth = partial(rough, np.array(quadratic, dtype=int)), partial(gram, np.arange(y))
    noise = smooth[y, y] / (count - place)
    sizes = np.diag(partial(gram, np.arange(width + 1))) / count + 1e-9
    variances = np.zeros(len(gram))

    def presence(family: Ints, moments: Floats) -> float:
        scale = 1 / np.sqrt(sizes[family] * len(family))
        scaled = moments[np.ix_(family, family)] * np.outer(scale, scale)
        chances = amplitude_chances(scaled, moments[family, y] * scale, noise)
        variances[family] = SETTINGS.sibling_caution**2 * max(chances @ AMPLITUDES**2, 1e-12) * scale**2
        return float(1 - chances[0])

    presence(varying, smooth)
    for family in np.split(even, [_OWN]):
        presence(family, rough)
    # The propensity's curvature is mostly odd, so an outcome with odd shapes of its own undermines it.
    odd_presence = max(presence(family, rough_odd) for family in np.split(odd, [_OWN]))
    # An effect that seems to vary with most columns at once is more likely an outcome on a curved scale.
    return variances, 1.0 if len(structure.modifiers) >= max(3, width / 2) else odd_presence


def _from_variation(head: Sample, features: Floats, propensity: Floats, instrument: Floats) -> float:
    """How far the implied effect would move if the effect varied with the propensity as it seems to."""
    rows = head.rows
    index = logit(np.clip(propensity, 1e-3, 1 - 1e-3))
    shapes = np.c_[index, np.abs(index - rows.mean(index))]
    shapes -= rows.mean(shapes)
    design = np.c_[shapes * (head.w - propensity)[:, None], features, propensity, head.w]
    variation = shapes @ least_squares(design, head.y, rows)[: shapes.shape[1]]
    return float(rows.mean(instrument * propensity * variation) / rows.mean(instrument * propensity))


def _directions(head: Sample, features: Floats) -> Floats:
    """Where the rest of the outcome rises at several plausible effects, then random directions."""
    width, targets = head.x.shape[1], np.c_[head.y, head.w]
    slopes = least_squares(features, targets, head.rows)
    (yy, yw), (_, ww) = np.cov((targets - features @ slopes).T)
    effects = yw / ww + np.linspace(-0.7, 0.7, _OWN) * np.sqrt(yy / ww - (yw / ww) ** 2)
    on_outcome, on_treatment = slopes[1 : width + 1].T
    own = on_outcome[:, None] - np.outer(on_treatment, effects)
    importance = np.hypot(*(part / np.linalg.norm(part) for part in (own.mean(axis=1), on_treatment)))
    random = np.random.default_rng(0).normal(size=(width, _DIRECTIONS - _OWN))
    # Signs follow the slopes, so recoding a column leaves every direction the same.
    directions = np.c_[own, random * (importance * np.sign(on_treatment))[:, None]]
    return directions / ((head.x @ directions).std(axis=0) + 1e-12)
