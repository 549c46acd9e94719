"""Orthogonal scores: residuals for which E[z (y - effect * w)] = 0, despite small errors in the controls."""

from dataclasses import replace

import numpy as np

from civlearn.arrays import Floats
from civlearn.design.design import Sample
from civlearn.errors import InputError
from civlearn.inference.second_stage import Scores
from civlearn.nuisance.boosting import boosted, needs_boosting
from civlearn.nuisance.controls import Controls
from civlearn.nuisance.cross_fitting import Request

_WORST_OVERLAP = 5.0  # the factor by which weighting everyone equally may raise the variance
_LEAST_ARM = 25


def adjustment_scores(controls: Controls) -> Scores:
    """Adjustment is the case in which the treatment is its own instrument."""
    sample = controls.sample
    scores = _scores(controls, sample.w[:, None], two_valued=sample.treatment.binary, is_treatment=True)
    # A few hard cases keep a classifier from reaching zero even when a rule fixes the treatment.
    least = 0.01 if sample.treatment.binary else 1e-5
    if not scores.doubly_robust and scores.w.var() < least * sample.w.var():
        raise InputError(
            f"The covariates together determine the treatment {sample.treatment.name!r}, so nothing is left "
            "to compare. Leave out those that restate it (--exclude)."
        )
    return scores


def named_scores(controls: Controls) -> Scores:
    sample = controls.sample
    two_valued = sample.z.shape[1] == 1 and not sample.instruments.continuous[0]
    z = (sample.z > 0).astype(float) if two_valued else sample.z
    scores = _scores(controls, z, two_valued=two_valued, is_treatment=False)
    if not scores.doubly_robust and needs_boosting(controls, z, scores.z):
        left = boosted(controls, np.c_[sample.y, sample.w, z], np.c_[scores.y, scores.w, scores.z])
        scores = replace(scores, y=left[:, 0], w=left[:, 1], z=left[:, 2:])
    if (
        not scores.doubly_robust
        and (scores.z.var(axis=0) < (0.01 if two_valued else 1e-5) * z.var(axis=0)).all()
    ):
        raise InputError(
            f"The covariates determine the instrument {', '.join(map(repr, sample.instruments.columns))}: "
            "among similar rows it does not vary. Leave out the covariates that restate it."
        )
    return scores


def residual_scores(controls: Controls, z: Floats) -> Scores:
    return _scores(controls, z, two_valued=False, is_treatment=False)


def _scores(controls: Controls, z: Floats, *, two_valued: bool, is_treatment: bool) -> Scores:
    sample = controls.sample
    requests = [Request(column, probability=two_valued) for column in z.T] + [Request(sample.y)]
    if not is_treatment:
        requests.append(Request(sample.w))
    fitted = controls.predict(requests)
    propensity = np.clip(fitted[:, 0], 0, 1) if two_valued else None
    count = z.shape[1]
    left = [
        z - fitted[:, :count],
        sample.w - fitted[:, 0 if is_treatment else -1],
        sample.y - fitted[:, count],
    ]
    z_left, w_left, y_left = (part - sample.rows.mean(part) for part in left)
    scores = Scores(z_left, w_left, y_left, controls.absorbed, propensity=propensity)
    two_arms = sample.treatment.binary and not controls.linear
    if two_arms and propensity is not None and _overlap_is_good(z[:, 0], propensity, sample):
        return _doubly_robust(controls, z[:, 0], scores, is_treatment)
    return scores


def _overlap_is_good(z: Floats, propensity: Floats, sample: Sample) -> bool:
    spread = np.maximum(propensity * (1 - propensity), 1e-4)
    units_by_arm = [np.count_nonzero(sample.rows.unit_sums(arm)) for arm in (z, 1 - z)]
    return bool(min(units_by_arm) >= _LEAST_ARM and spread.mean() * (1 / spread).mean() < _WORST_OVERLAP)


def _doubly_robust(controls: Controls, z: Floats, plain: Scores, is_treatment: bool) -> Scores:
    sample, on, moved, propensity = controls.sample, z == 1, plain.z[:, 0], plain.propensity
    assert propensity is not None
    targets = [(sample.y, plain.y)] if is_treatment else [(sample.y, plain.y), (sample.w, plain.w)]
    arms = ~on, on
    # Each arm's model starts from the pooled one, with the instrument's average effect added.
    requests = [
        Request(
            target, among=arm, offset=target - left + (moved @ left) / (moved @ moved) * (value - propensity)
        )
        for target, left in targets
        for value, arm in enumerate(arms)
    ]
    fitted = controls.predict(requests)
    # The floor stops one row from outweighing the rest, and fades as rows grow.
    floor = min(5 / (np.sqrt(len(z)) * np.log(len(z))), min(z.mean(), 1 - z.mean()) / 4)
    weight = np.where(on, 1, -1) / np.maximum(np.where(on, propensity, 1 - propensity), floor)
    y, *w = (
        when_on - when_off + weight * (target - np.where(on, when_on, when_off))
        for (target, _), when_off, when_on in zip(targets, fitted.T[::2], fitted.T[1::2], strict=True)
    )
    ones = np.ones(len(z))
    return Scores(ones[:, None], w[0] if w else ones, y, 0, doubly_robust=True, propensity=propensity)
