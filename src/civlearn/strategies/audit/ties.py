"""How each column is tied to the treatment, the outcome and the other columns."""

from dataclasses import dataclass

import numpy as np

from civlearn.arrays import Flags, Floats
from civlearn.inference.least_squares import side_by_side
from civlearn.strategies.audit.implied import Implied

MOST_ARMS = 5  # an experiment has no more; a category with more is taken for places, periods or people
_COMPARED_ROWS = 2_000
_SLIGHT = 0.05  # one tie is slight beside another if it is under this share of it


@dataclass(frozen=True)
class Ties:
    """An entry for each column. Shares are of variance, less what so many columns would explain by chance."""

    share: Floats  # of the treatment that it explains, given the others
    others_share: Floats  # of the treatment that the others explain without it
    predicted: Floats  # of it that the others explain
    balanced: Flags  # the others predict it no better than they would a lottery
    stands_out: Flags  # it is balanced although most of the others are not
    precedes_treatment: Flags  # its ties are not those of a consequence
    is_grouping: Flags  # a category of many levels, or one dummy of such a set
    follows_treatment: Flags  # its ties are those of a consequence of the treatment
    # From the adjusted estimate to its own, in units of sd(outcome noise) / sd(treatment noise).
    gap: Floats  # larger for a category whose levels disagree
    gap_error: Floats

    @property
    def confounding(self) -> Floats:
        """The correlation of the outcome's and the treatment's noise, if the column is an instrument."""
        return -self.gap / np.hypot(1, self.gap)

    @property
    def shift(self) -> Floats:
        """How far the adjusted estimate moves if the column is left out, in standard errors."""
        return np.abs(self.gap) / self.gap_error * np.sqrt(self.share)


def measure_ties(implied: Implied) -> Ties:
    design, moments, noise = implied.design, implied.moments, implied.noise
    own = [(features, implied.directions[features, j]) for j, features in enumerate(implied.own)]
    # Each column as one number, whose residual given the others has variance 1.
    variance = np.array([mix @ moments[np.ix_(features, features)] @ mix for features, mix in own])
    alone = np.array([mix @ moments[features, -1] for features, mix in own]) ** 2 / variance / moments[-1, -1]
    moved = implied.slopes[:, 1]
    share = moved**2 / (moved**2 + noise[1, 1])

    others = len(implied.precision) - implied.terms
    by_chance = others / max(design.count - design.spent(1), 1)
    # Chi-squared's upper tail, near 0.5%. With clusters, the columns may vary only between them.
    tolerance = np.minimum((others + 3 * np.sqrt(2 * others) + 2) / design.units, 0.2) - by_chance
    predicted = 1 - 1 / variance / (1 - by_chance)
    others_share = 1 - (moved**2 + noise[1, 1]) / moments[-1, -1]
    balanced = predicted < tolerance + _SLIGHT * share

    # What the others explain of the column given the treatment, and of the treatment given the column.
    given_treatment = 1 - (1 - predicted) * (1 - share) / np.maximum(1 - alone, 1e-12)
    given_column = 1 - noise[1, 1] / moments[-1, -1] / np.maximum(1 - alone, 1e-12)
    screened = given_treatment < np.minimum(tolerance, np.minimum(predicted, given_column) / 3)  # X -> W -> Z
    collider = others_share < np.minimum(tolerance, given_column / 3)  # W -> Z <- X

    adjusted = noise[0, 1] / noise[1, 1]
    unit = np.sqrt(max(noise[0, 0] / noise[1, 1] - adjusted**2, 1e-12)) * moved
    contrast = np.array([1.0, -adjusted])
    gap = implied.slopes @ contrast
    return Ties(
        share=share,
        others_share=np.maximum(others_share, 0),
        predicted=np.maximum(predicted, 0),
        balanced=balanced,
        stands_out=balanced & (np.count_nonzero(~balanced) > max(len(balanced) / 2, 2)),
        precedes_treatment=(given_treatment > tolerance) & (balanced | (given_treatment > given_column / 2)),
        is_grouping=(implied.terms >= MOST_ARMS) | _in_a_set_of_dummies(implied),
        follows_treatment=(screened | collider) & (np.minimum(predicted, given_column) > tolerance),
        gap=np.copysign(np.sqrt(gap**2 + implied.disagreement), gap) / unit,
        gap_error=np.sqrt(np.maximum(implied.covariance @ contrast @ contrast, 1e-300)) / unit,
    )


def _in_a_set_of_dummies(implied: Implied) -> Flags:
    """Whether a column's rarer value never meets that of several others, though by chance it would."""
    features = implied.design.all_columns.features
    flags = np.array([features[own[0]].kind != "number" and len(own) == 1 for own in implied.own], dtype=bool)
    if flags.sum() < MOST_ARMS:
        return np.zeros_like(flags)
    sample = implied.design.subset(_COMPARED_ROWS)
    high = side_by_side(sample.x, sample.z[:])[:, [implied.own[j][0] for j in np.flatnonzero(flags)]] > 0
    rare = (high ^ (high.mean(axis=0) > 0.5)).astype(np.float32)
    apart, counts = rare.T @ rare == 0, rare.sum(axis=0)
    flags[flags] = (apart.sum(axis=1) >= MOST_ARMS - 1) & (apart @ counts * counts > 10 * sample.count)
    return flags
