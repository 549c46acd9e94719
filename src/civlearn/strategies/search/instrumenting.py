"""Scores for an instrument that the search found."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from civlearn.arrays import Floats, Ints
from civlearn.effects.representation import encode_networks
from civlearn.effects.scores import residual_scores
from civlearn.inference.least_squares import solve, with_intercept
from civlearn.inference.second_stage import Scores
from civlearn.neural.fitted import Encoders
from civlearn.nuisance.controls import Controls
from civlearn.nuisance.cross_fitting import Request, cross_fit
from civlearn.strategies.search.structure import FirstStage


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

    sizes = [part.shape[1] for part in encode_networks(members[0], sample.covariates, gate, sample.x[:0])]

    def encode(block: slice) -> Floats:
        latent = np.empty((len(halves[block]), sum(sizes)), dtype=np.float32)
        for half, member in enumerate(members):
            own = halves[block] == half
            latent[own] = np.hstack(encode_networks(member, sample.covariates, gate, sample.x[block][own]))
        return latent

    s, conditioning = np.hsplit(rows.map(encode), [sizes[0]])
    s_left = s - controls.predict([Request(column) for column in s.T.astype(float)])
    left = np.c_[scores.y, scores.w, scores.z, s_left]

    def given(block: slice) -> Floats:
        """The controls' fitted values are here so that C and F are asked only for what those miss."""
        fitted = sample.y[block] - scores.y[block], sample.w[block] - scores.w[block]
        values, half = with_intercept(conditioning[block], *fitted), halves[block, None]
        # The two networks' coordinates do not match, so each half has its own slopes.
        return np.c_[values * (half == 0), values * (half == 1)]

    gram, width = rows.gram(lambda block: np.c_[given(block), left[block]]), -left.shape[1]
    slopes = solve(gram[:width, :width], gram[:width, width:])
    for block in rows.blocks():
        left[block] -= given(block) @ slopes
    absorbed = min(scores.absorbed + len(slopes), rows.count // 2)
    return replace(scores, y=left[:, 0], w=left[:, 1], z=left[:, 2:], absorbed=absorbed)
