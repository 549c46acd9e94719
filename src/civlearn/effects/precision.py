"""Where noise grows with the covariates, as wealth's or revenue's does, quiet rows show variation best."""

from dataclasses import replace

import numpy as np

from civlearn.arrays import Floats
from civlearn.design.design import RowFunction, Sample
from civlearn.effects.conditional import Variation, fit_variation
from civlearn.inference.least_squares import side_by_side, solve, with_intercept
from civlearn.inference.second_stage import SecondStage
from civlearn.nuisance.controls import Controls

_LEAST_GAIN = 2.0  # the factor by which the weights must cut the variance of a mean
_ROWS_PER_FEATURE = 50
_REACH = 3.0  # standard deviations of a feature, beyond which the noise is taken to be level


def precision_weights(stage: SecondStage, controls: Controls) -> RowFunction | None:
    """One over each row's variance, from a log-linear fit to the scores' size; None if that gains little."""
    head = controls.head
    if controls.linear or not 0 < len(controls.features) * _ROWS_PER_FEATURE < head.units:
        return None

    def features(block: Sample) -> Floats:
        return with_intercept(np.clip(controls.x(block), -_REACH, _REACH))

    sizes, values = np.abs(stage.influence(head)), features(head)
    logs = np.log(sizes / (sizes.mean() + 1e-300) + 0.1)
    slopes = solve(values.T @ values, values.T @ (logs - logs.mean()), 1.0)
    weights = np.exp(-2 * values @ slopes)
    if not np.mean(sizes**2) * weights.mean() ** 2 > _LEAST_GAIN * np.mean((weights * sizes) ** 2):
        return None
    return lambda block: np.exp(-2 * features(block) @ slopes)


def weighted_variation(stage: SecondStage, controls: Controls, weights: RowFunction | None) -> Variation:
    """The weights shape the variation. Its level is set without them, so that it averages to the estimate."""
    if weights is None:
        return fit_variation(stage, controls)
    found = fit_variation(replace(stage, instrument=lambda b: stage.instrument(b) * weights(b)), controls)

    def sums(block: Sample) -> Floats:
        y, w = stage.scores.outcomes(block).T
        return block.rows.weigh(stage.instrument(block)) @ side_by_side(
            y, found.basis.expand(block.x) * w[:, None]
        )

    totals = stage.design.total(sums)
    average, means, first = totals[0] / totals[1], totals[1:] / totals[1], np.eye(len(found.slopes))[0]
    centring = np.eye(len(first)) - np.outer(first, means)
    return replace(
        found,
        slopes=centring @ found.slopes + first * average,
        free_slopes=centring @ found.free_slopes + first * average,
        covariance=centring @ found.covariance @ centring.T + np.outer(first, first) * stage.std_error**2,
    )
