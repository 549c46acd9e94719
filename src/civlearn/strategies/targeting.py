"""The conditional effects that go with an answer."""

import math

import numpy as np

from civlearn.deferred import Deferred
from civlearn.effects.average import Fit
from civlearn.effects.by_row import ConditionalEffects
from civlearn.effects.groups import Groups, group_effects
from civlearn.effects.methods import EffectParts
from civlearn.inference.confidence import critical_value
from civlearn.strategies.analysis import Analysis
from civlearn.strategies.answer import Answer


def effect_parts(analysis: Analysis, answer: Answer) -> EffectParts:
    fit = answer.fit or analysis.adjusted
    return EffectParts(
        conditional=Deferred(lambda: _conditional(analysis, answer, fit)),
        groups=Deferred(lambda: _groups(analysis, fit)),
        structural=answer.structural,
    )


def _conditional(analysis: Analysis, answer: Answer, fit: Fit) -> ConditionalEffects:
    """With no instrumenting column, the variation is adjustment's, moved to the result's own average."""
    design, level, stage = analysis.design, analysis.options.level, fit.average
    estimate = answer.estimate / design.unit
    shift = 0.0 if answer.is_adjusted or (analysis.named and answer.fit) else estimate - stage.estimate
    critical = math.sqrt(critical_value(stage.dof, level))
    below, above = (
        math.sqrt(max((end / design.unit - estimate) ** 2 - (critical * stage.std_error) ** 2, 0.0))
        for end in answer.confidence_set(level).hull
    )
    return ConditionalEffects(
        design.covariates, fit.variation.get(), design.unit, shift, (below, above), critical
    )


def _groups(analysis: Analysis, fit: Fit) -> dict[str, Groups]:
    sample = analysis.design.in_memory("Effects by group")
    names = (sample.covariates.columns[j] for j in np.unique(sample.covariates.owner[fit.controls.features]))
    return {name: group_effects(fit.plain, sample, name, analysis.options.level) for name in names}
