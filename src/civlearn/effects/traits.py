"""Covariates that the fixed effects determine. They are no controls, but the effect may vary with them."""

from dataclasses import replace

import numpy as np

from civlearn.design.design import Sample
from civlearn.inference.least_squares import side_by_side
from civlearn.inference.second_stage import SecondStage
from civlearn.nuisance.controls import Controls


def with_traits(stage: SecondStage, controls: Controls) -> tuple[SecondStage, Controls]:
    """The same scores, on rows whose covariates end with the traits. It serves only the effect's model."""
    sample = controls.design
    if not isinstance(sample, Sample) or sample.traits is None:
        return stage, controls
    features, values = sample.traits
    wide = replace(
        sample,
        x=side_by_side(sample.x, values),
        covariates=replace(sample.covariates, features=(*sample.covariates.features, *features)),
        rows=replace(sample.rows, fixed_effects=None),
        absorbed=(),
        traits=None,
    )
    # These are worked out now, since the controls behind them expect the narrower covariates.
    columns = sample.cached(lambda block: side_by_side(stage.instrument(block), stage.scores.outcomes(block)))
    absorbed = sample.spent(stage.scores.absorbed)
    stage = replace(
        stage,
        scores=replace(stage.scores, design=wide, columns=columns, count=1, gram=None, absorbed=absorbed),
        instrument=lambda block: columns(block)[:, 0],
        influence=sample.cached(stage.influence),
    )
    excluded = None if controls.excluded is None else np.r_[controls.excluded, [False] * len(features)]
    return stage, replace(controls, design=wide, excluded=excluded)
