"""The bend that a binary treatment's propensity must have, as an instrument.

A probability flattens towards 0 and 1. That bend identifies the effect if the rest of the outcome lacks it.
How far to trust that is learned from the bend's siblings: the same shapes along other directions. An outcome
that bends along those probably bends along this one too, and the instrument's variance grows to match.
"""

from dataclasses import dataclass

import numpy as np

from civlearn.arrays import Floats
from civlearn.data.sample import Sample
from civlearn.exclusion.structure import Structure
from civlearn.stats.amplitude import AMPLITUDES, amplitude_chances
from civlearn.stats.linear import least_squares, partial, residual, solve

_DIRECTIONS = 64
_BIASES = np.array([-0.7, -0.35, 0.0, 0.35, 0.7])  # in units of the bias from strong confounding
_LEAST_DOUBT, _MOST_DOUBT = 0.02, 0.7
_ROWS_PER_SLOPE = 10  # in the rarer arm; with fewer, the fitted bend is largely the treatment's own noise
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
    x, rows, width = sample.x, sample.rows, sample.x.shape[1]
    features = structure.features(x)
    shared = len(structure.first_stage.slopes)
    propensity = structure.first_stage.predict(features)
    rarer = min(sample.w.sum(), rows.count - sample.w.sum())
    if rarer < _ROWS_PER_SLOPE * shared or residual(features, propensity, rows).std() < 1e-4:
        return None

    directions = _directions(sample, features)
    everything = np.c_[features, propensity, sample.w, sample.y, _siblings(x, propensity, directions)]
    gram = rows.gram(lambda block: everything[block])
    fixed = np.arange(features.shape[1])
    bend, w, y = len(fixed) + np.arange(3)
    siblings = np.arange(y + 1, len(gram))
    even, odd, varying = np.split(siblings, [_DIRECTIONS, 2 * _DIRECTIONS])

    # Roughness is measured before the outcome's own terms are removed, since they are evidence of it.
    modifiers = fixed[len(fixed) - len(structure.modifiers) :]
    rough = partial(gram, np.r_[fixed[:shared], modifiers, bend, w])
    # A strong quadratic would pass for odd bends through sampling noise alone.
    continuous = sample.covariates.continuous
    quadratic = [
        shared + position
        for position, term in enumerate(structure.outcome_terms)
        if [shape for _, shape in term] in ([1], [0, 0]) and all(continuous[feature] for feature, _ in term)
    ]
    rough_odd = partial(rough, np.array(quadratic, dtype=int))
    smooth = partial(gram, np.r_[fixed, bend, w])
    noise = smooth[y, y] / (rows.count - len(fixed))
    sizes = np.diag(partial(gram, fixed[: width + 1])) / rows.count + 1e-9
    variances = np.zeros(len(gram))
    families = [
        (family, moments)
        for bends, moments in ((even, rough), (odd, rough_odd))
        for family in np.split(bends, [len(_BIASES)])
    ]
    presence = []
    for family, moments in (*families, (varying, smooth)):
        scale = 1 / np.sqrt(sizes[family] * len(family))
        scaled = moments[np.ix_(family, family)] * np.outer(scale, scale)
        chances = amplitude_chances(scaled, moments[family, y] * scale, noise)
        variances[family] = _CAUTION**2 * max(chances @ AMPLITUDES**2, 1e-12) * noise * scale**2
        presence.append(1 - chances[0])
    # The propensity's bend is mostly odd, so an outcome with odd bends of its own undermines it.
    doubt = _LEAST_DOUBT + _MOST_DOUBT * max(0.0, 4 * max(presence[2:4]) - 3)

    left = partial(gram, fixed)
    sibling_slopes = solve(
        left[np.ix_(siblings, siblings)] + np.diag(noise / variances[siblings]), left[siblings, bend]
    )
    mix = np.zeros(len(gram))
    mix[bend], mix[siblings] = 1.0, -sibling_slopes
    overlap = left @ mix
    variance = float(variances @ overlap**2 / (mix @ overlap) ** 2)
    return Curvature(
        structure,
        directions,
        sibling_slopes,
        solve(gram[np.ix_(fixed, fixed)], gram[fixed] @ mix),
        variance,
        shared / rows.count,
        float(doubt),
    )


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
