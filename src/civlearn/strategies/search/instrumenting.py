"""Scores for an instrument that the search found."""

from collections.abc import Sequence

import numpy as np

from civlearn.arrays import Floats, Ints
from civlearn.design.design import Sample
from civlearn.effects.representation import encode_networks
from civlearn.effects.scores import residual_scores
from civlearn.inference.least_squares import side_by_side, with_intercept
from civlearn.inference.projection import project
from civlearn.inference.scores import Scores
from civlearn.neural.fitted import Encoders
from civlearn.nuisance.controls import Controls
from civlearn.strategies.search.structure import FirstStage


def excluded_scores(controls: Controls, first_stage: FirstStage) -> Scores:
    """The instruments are every first-stage term that involves an excluded column."""
    excluded = controls.excluded
    assert excluded is not None
    involved = [term for term in first_stage.terms if any(excluded[feature] for feature, _ in term)]
    terms = [] if controls.linear else involved
    return residual_scores(
        controls,
        lambda block: side_by_side(block.x[:, excluded], first_stage.shapes.evaluate(block.x, terms)),
    )


def with_representation(
    scores: Scores, controls: Controls, gate: Floats, members: Sequence[Encoders], halves: Ints
) -> Scores:
    """Add S as an instrument and {C, F} as controls, each from the network that did not see the row."""
    sample = controls.design.in_memory("The DVAE")
    sizes = [part.shape[1] for part in encode_networks(members[0], sample.covariates, gate, sample.x[:0])]
    half_of = sample.lookup(halves)

    def encode(block: Sample) -> Floats:
        latent = np.empty((block.count, sum(sizes)), dtype=np.float32)
        for half, member in enumerate(members):
            own = half_of(block) == half
            latent[own] = np.hstack(encode_networks(member, sample.covariates, gate, block.x[own]))
        return latent

    s, conditioning = map(sample.lookup, np.hsplit(sample.values(encode), [sizes[0]]))
    s_left = controls.partial_out(s).residuals

    def given(block: Sample) -> Floats:
        """The controls' fitted values are here so that C and F are asked only for what those miss."""
        fitted = block.y - scores.y(block), block.w - scores.w(block)
        values, half = with_intercept(conditioning(block), *fitted), half_of(block)[:, None]
        # The two networks' coordinates do not match, so each half has its own slopes.
        return side_by_side(values * (half == 0), values * (half == 1))

    left = project(sample, given, lambda block: side_by_side(s_left(block), scores.columns(block)))
    absorbed = min(scores.absorbed + left.parameters, sample.count // 2)
    return Scores(sample, left.residuals, len(left.gram) - 2, absorbed, gram=left.gram)
