"""The bend that a binary treatment's propensity must have, as an instrument.

A probability flattens towards 0 and 1. That bend identifies the effect if the rest of the outcome lacks it.
How far to trust that is learned from the bend's siblings: the same shapes along other directions. An outcome
that bends along those probably bends along this one too, and the instrument's variance grows to match.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from civlearn.arrays import Floats, Ints
from civlearn.design.design import Sample
from civlearn.inference.amplitude import AMPLITUDES, amplitude_chances
from civlearn.inference.least_squares import least_squares, partial, residual, solve
from civlearn.strategies.search.structure import Structure

_DIRECTIONS = 64
_BIASES = np.array([-0.7, -0.35, 0.0, 0.35, 0.7])  # in units of the bias from strong confounding
_LEAST_DOUBT, _MOST_DOUBT = 0.02, 0.7
_ROWS_PER_SLOPE = 10  # in the rarer arm; with fewer, the fitted bend is largely the treatment's own noise
_MANY_MODIFIERS = 3
_CAUTION = 1.5  # the outcome's bends may lean towards the propensity's direction


@dataclass(frozen=True)
class Curvature:
    structure: Structure
    directions: Floats  # the outcome's own direction, then random ones
    sibling_slopes: Floats
    feature_slopes: Floats
    variance: float  # of the outcome's own coefficient on this instrument, judging by the siblings
    overfit: float  # first-stage slopes per row; the bend leans towards adjustment in proportion
    doubt: float  # the chance that the siblings are no guide at all
    from_variation: float  # what a varying effect would add to its estimate

    def instrument(self, x: Floats, features: Floats) -> Floats:
        propensity = self.structure.first_stage.predict(features)
        siblings = _siblings(x, propensity, self.directions)
        return propensity - siblings @ self.sibling_slopes - features @ self.feature_slopes


def _siblings(x: Floats, propensity: Floats, directions: Floats) -> Floats:
    """Even bends, odd bends, and the propensity times each feature, which a varying effect would add."""
    index = np.tanh(x @ directions / 2.5) * 2.5
    squared = index * index
    return np.concatenate([squared, squared * index, x[:, :_DIRECTIONS] * propensity[:, None]], axis=1)


def find_curvature(sample: Sample, structure: Structure) -> Curvature | None:
    x, rows = sample.x, sample.rows
    features = structure.features(x)
    shared = len(structure.first_stage.slopes)
    propensity = structure.first_stage.predict(features)
    rarer = min(sample.w.sum(), rows.count - sample.w.sum())
    if rarer < _ROWS_PER_SLOPE * shared or residual(features, propensity, rows).std() < 1e-4:
        return None

    directions = _directions(sample, features)
    siblings = _siblings(x, propensity, directions)
    gram = rows.gram(lambda b: np.c_[features[b], propensity[b], sample.w[b], sample.y[b], siblings[b]])
    bend = features.shape[1]
    fixed, others = np.arange(bend), np.arange(bend + 3, len(gram))
    variances, doubt = _roughness(gram, bend, sample, structure)

    # Each sibling is removed from the bend to the degree that the outcome is expected to hold it.
    left = partial(gram, fixed)
    noise = partial(left, np.array([bend, bend + 1]))[bend + 2, bend + 2] / (rows.count - bend)
    sibling_slopes = solve(left[np.ix_(others, others)], left[others, bend], 1 / variances[others])
    mix = np.zeros(len(gram))
    mix[bend], mix[others] = 1.0, -sibling_slopes
    overlap = left @ mix
    feature_slopes = solve(gram[np.ix_(fixed, fixed)], gram[fixed] @ mix)
    instrument = propensity - siblings @ sibling_slopes - features @ feature_slopes
    return Curvature(
        structure=structure,
        directions=directions,
        sibling_slopes=sibling_slopes,
        feature_slopes=feature_slopes,
        variance=float(noise * variances @ overlap**2 / (mix @ overlap) ** 2),
        overfit=shared / rows.count,
        doubt=doubt,
        from_variation=_from_variation(sample, features, propensity, instrument),
    )


def _roughness(gram: Floats, bend: int, sample: Sample, structure: Structure) -> tuple[Floats, float]:
    """Each sibling's prior variance in the outcome, relative to the noise, and the doubt that they cast.

    `gram` is of the structure's features, then the propensity (at `bend`), W, Y and the siblings.
    """
    count, shared = sample.rows.count, len(structure.first_stage.slopes)
    w, y = bend + 1, bend + 2
    even, odd, varying = np.split(np.arange(y + 1, len(gram)), [_DIRECTIONS, 2 * _DIRECTIONS])
    # The outcome's own terms stay in, since they are evidence of roughness. Only its quadratics come out for
    # the odd families, because a strong one would pass for odd bends through sampling noise alone.
    rough = partial(gram, np.r_[:shared, bend - len(structure.modifiers) : bend, bend, w])
    continuous = sample.covariates.continuous
    quadratic = [
        shared + position
        for position, term in enumerate(structure.outcome_terms)
        if [shape for _, shape in term] in ([1], [0, 0]) and all(continuous[feature] for feature, _ in term)
    ]
    rough_odd, smooth = partial(rough, np.array(quadratic, dtype=int)), partial(gram, np.arange(y))
    noise = smooth[y, y] / (count - bend)
    sizes = np.diag(partial(gram, np.arange(sample.x.shape[1] + 1))) / count + 1e-9
    variances = np.zeros(len(gram))

    def presence(family: Ints, moments: Floats) -> float:
        scale = 1 / np.sqrt(sizes[family] * len(family))
        scaled = moments[np.ix_(family, family)] * np.outer(scale, scale)
        chances = amplitude_chances(scaled, moments[family, y] * scale, noise)
        variances[family] = _CAUTION**2 * max(chances @ AMPLITUDES**2, 1e-12) * scale**2
        return float(1 - chances[0])

    presence(varying, smooth)
    for family in np.split(even, [len(_BIASES)]):
        presence(family, rough)
    # The propensity's bend is mostly odd, so an outcome with odd bends of its own undermines it.
    odd_presence = max(presence(family, rough_odd) for family in np.split(odd, [len(_BIASES)]))
    # An effect that seems to vary with most columns at once is more likely an outcome on a curved scale.
    if len(structure.modifiers) >= max(_MANY_MODIFIERS, sample.x.shape[1] / 2):
        odd_presence = 1.0
    return variances, _LEAST_DOUBT + _MOST_DOUBT * max(0.0, 4 * odd_presence - 3)


def _from_variation(sample: Sample, features: Floats, propensity: Floats, instrument: Floats) -> float:
    """How far the bend's estimate would move if the effect varied with the propensity as it seems to."""
    rows = sample.rows
    index = logit(np.clip(propensity, 1e-3, 1 - 1e-3))
    shapes = np.c_[index, np.abs(index - rows.mean(index))]
    shapes -= rows.mean(shapes)
    design = np.c_[shapes * (sample.w - propensity)[:, None], features, propensity, sample.w]
    variation = shapes @ least_squares(design, sample.y, rows)[: shapes.shape[1]]
    return float(rows.mean(instrument * propensity * variation) / rows.mean(instrument * propensity))


def _directions(sample: Sample, features: Floats) -> Floats:
    """Where the rest of the outcome rises at several plausible effects, then random directions."""
    width, targets = sample.x.shape[1], np.c_[sample.y, sample.w]
    slopes = least_squares(features, targets, sample.rows)
    (yy, yw), (_, ww) = np.cov((targets - features @ slopes).T)
    effects = yw / ww + _BIASES * np.sqrt(yy / ww - (yw / ww) ** 2)
    on_outcome, on_treatment = slopes[1 : width + 1].T
    own = on_outcome[:, None] - np.outer(on_treatment, effects)
    importance = np.hypot(*(part / np.linalg.norm(part) for part in (own.mean(axis=1), on_treatment)))
    random = np.random.default_rng(0).normal(size=(width, _DIRECTIONS - len(_BIASES)))
    # Signs follow the slopes, so recoding a column leaves every direction the same.
    directions = np.c_[own, random * (importance * np.sign(on_treatment))[:, None]]
    return directions / ((sample.x @ directions).std(axis=0) + 1e-12)
