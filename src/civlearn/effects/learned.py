"""Scores for an instrument that the search found."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from civlearn.arrays import Floats, Ints
from civlearn.data.rows import Rows
from civlearn.effects.controls import Controls
from civlearn.effects.nuisance import Request, cross_fit
from civlearn.effects.representation import encode_networks
from civlearn.effects.scores import Scores, residual_scores
from civlearn.exclusion.structure import FirstStage
from civlearn.neural.fitted import Encoders
from civlearn.stats.linear import residual, with_intercept


def excluded_scores(controls: Controls, first_stage: FirstStage) -> Scores:
    """The instrument is the cross-fitted mix of every first-stage term that involves an excluded column."""
    sample, excluded = controls.sample, controls.excluded
    assert excluded is not None
    if controls.linear:
        return residual_scores(controls, sample.x[:, excluded])
    terms = [term for term in first_stage.terms if any(excluded[feature] for feature, _ in term)]
    z = sample.rows.map(
        lambda b: np.c_[sample.x[b][:, excluded], first_stage.shapes.evaluate(sample.x[b], terms)]
    )
    scores = residual_scores(controls, z)
    if z.shape[1] == 1:
        return scores
    request = [Request(scores.w)]
    mixed = cross_fit(
        lambda rows: with_intercept(scores.z[rows]), z.shape[1], request, sample.rows, controls.seed
    )
    return replace(scores, z=mixed)


def with_representation(
    scores: Scores, controls: Controls, gate: Floats, members: Sequence[Encoders], halves: Ints
) -> Scores:
    """Add S as an instrument and {C, F} as controls, each from the network that did not see the row."""
    sample, rows = controls.sample, controls.sample.rows

    def encode(block: slice) -> Floats:
        first, second = (
            np.hstack(encode_networks(member, sample.covariates, gate, sample.x[block])) for member in members
        )
        return np.where(halves[block, None] == 0, first, second)

    latent = rows.map(encode)
    size = encode_networks(members[0], sample.covariates, gate, sample.x[:1])[0].shape[1]
    s = latent[:, :size].astype(float)
    left = np.c_[scores.y, scores.w, scores.z, s - controls.predict([Request(column) for column in s.T])]
    # The two networks' coordinates do not match, so each half gets its own regression. The controls' fitted
    # values are in it so that C and F are asked only for what those miss.
    for half in (halves == 0, halves == 1):
        given = with_intercept(latent[half, size:], (sample.y - scores.y)[half], (sample.w - scores.w)[half])
        weights = None if rows.weights is None else rows.weights[half]
        left[half] = residual(given, left[half], Rows(len(given), weights))
    absorbed = scores.absorbed + 2 * given.shape[1]
    return replace(scores, y=left[:, 0], w=left[:, 1], z=left[:, 2:], absorbed=min(absorbed, rows.count // 2))
