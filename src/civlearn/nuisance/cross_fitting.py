"""Predictions of each row from the covariates, by models that never saw that row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from civlearn.arrays import Floats, Ints
from civlearn.design.design import Design, RowFunction, Sample
from civlearn.inference.least_squares import logistic, with_intercept

_FOLDS = 10  # cheap, since the folds share their Gram matrices
_MOST_SPLITS, _REPEATED_CELLS = 4, 1_000_000
_TRAINING_CELLS = 20_000_000  # rows times features; more no longer changes the predictions that matter

# Ridge penalties count rows: a penalty of 100 halves a slope that rests on 100 rows.
_LINEAR_RIDGE, _TERM_RIDGE, _WITHIN_ARM_RIDGE = 1.0, 20.0, 200.0


@dataclass(frozen=True)
class Request:
    target: RowFunction
    probability: bool = False  # the target is 0 or 1
    among: RowFunction | None = None  # fit on these rows only, and predict for all
    offset: RowFunction | None = None  # a good first guess, which the built-in model leaves only on evidence


def cross_fit(
    design: Design, features: RowFunction, linear: int, requests: Sequence[Request], seed: int
) -> RowFunction:
    """Ridge and logistic fits on an intercept, `linear` features, then basis terms; a column a request."""
    width = design.width(features)
    head = design.subset(int(np.clip(_TRAINING_CELLS // width, 40_000, 200_000)))
    training = np.ascontiguousarray(features(head))
    ridge = np.r_[1e-3, np.full(linear, _LINEAR_RIDGE), np.full(width - linear - 1, _TERM_RIDGE)]
    weights = np.ones(head.count) if head.rows.weights is None else head.rows.weights
    problems = [_as_least_squares(request, training, head, weights, ridge) for request in requests]
    # On a small table a few rows can sway a fold's fit, so several splits are averaged.
    splits = int(np.clip(_REPEATED_CELLS // (design.count * width), 1, _MOST_SPLITS))
    folds = [design.folds(_FOLDS, seed * _MOST_SPLITS + split) for split in range(splits)]
    slopes = [_leave_out_folds(training, fold(head), problems) for fold in folds]

    def held_out(values: Floats, block: Sample) -> Floats:
        each = np.arange(block.count)
        fitted = sum((values @ own)[fold(block), each] for fold, own in zip(folds, slopes, strict=True))
        return np.asfortranarray(fitted / splits)

    links = [
        _calibration(held_out(training, head)[:, j], request.target(head), weights)
        if request.probability
        else None
        for j, request in enumerate(requests)
    ]

    def predict(block: Sample) -> Floats:
        predictions = held_out(features(block), block)
        for column, request, link in zip(predictions.T, requests, links, strict=True):
            column += request.offset(block) if request.offset else 0.0
            if link is not None:
                expit(link[0] + link[1] * column, out=column)
        return predictions

    return design.cached(predict)


def _calibration(odds: Floats, target: Floats, weights: Floats) -> Floats:
    """An intercept and slope for held-out log odds (Platt). In a trial those are noise, and get none."""
    link = logistic(with_intercept(odds), target, weights, 1e-3)
    return link if link[1] > 0 else np.array([logit(np.average(target, weights=weights)), 0.0])


class _Problem(NamedTuple):
    weights: Floats
    weighted_target: Floats
    ridge: Floats


def _as_least_squares(
    request: Request, training: Floats, head: Sample, weights: Floats, ridge: Floats
) -> _Problem:
    """For a probability this is Newton's step from the fit to all rows, which is enough to forget a fold."""
    target = request.target(head) - (request.offset(head) if request.offset else 0.0)
    if request.among is not None:
        weights, ridge = weights * request.among(head), ridge + (ridge >= 1) * _WITHIN_ARM_RIDGE
    if not request.probability:
        return _Problem(weights, weights * target, ridge)
    odds = training @ logistic(training, target, weights, ridge / 4)
    chance = expit(odds)
    spread = chance * (1 - chance)
    return _Problem(weights * spread, weights * (spread * odds + target - chance), ridge / 4)


def _leave_out_folds(training: Floats, folds: Ints, problems: Sequence[_Problem]) -> Floats:
    """Slopes of shape (folds, features, problems)."""
    members = [np.flatnonzero(folds == fold) for fold in range(_FOLDS)]
    parts = [(training[member], member) for member in members]
    slopes = np.empty((_FOLDS, training.shape[1], len(problems)))
    last_weights = None
    for position, (weights, weighted_target, ridge) in enumerate(problems):
        if weights is not last_weights:
            scaled = (part * np.sqrt(weights[member])[:, None] for part, member in parts)
            grams, last_weights = np.array([part.T @ part for part in scaled]), weights
        moments = np.array([weighted_target[member] @ part for part, member in parts])
        others = grams.sum(axis=0) - grams + np.diag(ridge), (moments.sum(axis=0) - moments)[..., None]
        slopes[:, :, position] = np.linalg.solve(*others)[..., 0]
    return slopes
