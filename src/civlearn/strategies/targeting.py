"""The conditional effects that go with an answer."""

from dataclasses import replace

import numpy as np

from civlearn.deferred import Deferred
from civlearn.effects.average import Fit
from civlearn.effects.by_row import ConditionalEffects
from civlearn.effects.fitted_rows import FittedRows
from civlearn.effects.holdout import holdout
from civlearn.effects.methods import EffectParts
from civlearn.effects.precision import precision_weights, weighted_variation
from civlearn.inference.bounds import possible_range
from civlearn.nuisance.controls import Controls
from civlearn.section import Section
from civlearn.strategies.analysis import Analysis
from civlearn.strategies.answer import Answer


def effect_parts(analysis: Analysis, answer: Answer) -> EffectParts:
    fit, layout, level = answer.fit or analysis.adjusted, analysis.design.covariates, analysis.options.level
    covariates = tuple(layout.columns[j] for j in np.unique(layout.owner[fit.controls.features]))
    rows, modifiers = FittedRows(fit.plain, covariates, level), _modifiers(analysis, fit.controls)
    conditional = Deferred(lambda: _conditional(analysis, answer, fit, modifiers))

    def check() -> tuple[Section, ...]:
        """It says nothing of DeepIV's network, or where the average itself could be anything."""
        if answer.structural is not None or not answer.confidence_set(level).is_bounded:
            return ()
        section = holdout(fit.plain, modifiers, conditional.get(), level)
        return () if section is None else (section,)

    return EffectParts(
        conditional=conditional,
        groups=Deferred(rows.saved),
        structural=answer.structural,
        holdout=Deferred(check),
        fitted_rows=rows,
    )


def _modifiers(analysis: Analysis, controls: Controls) -> Controls:
    """The covariates that the effect may vary with."""
    if (allowed := analysis.options.modifiers) is None:
        return controls
    barred = np.array([feature.column not in allowed for feature in analysis.design.covariates.features])
    return replace(controls, excluded=barred if controls.excluded is None else barred | controls.excluded)


def _conditional(analysis: Analysis, answer: Answer, fit: Fit, modifiers: Controls) -> ConditionalEffects:
    """With no instrumenting column, the variation is adjustment's, moved to the result's own average."""
    design, level, stage, layout = (
        analysis.design,
        analysis.options.level,
        fit.average,
        analysis.design.covariates,
    )
    weights, allowed = precision_weights(fit.plain, modifiers), analysis.options.modifiers
    as_fitted = weights is None and allowed is None
    variation = fit.variation.get() if as_fitted else weighted_variation(fit.plain, modifiers, weights)
    if allowed is not None:
        # New rows then need only the modifiers.
        kept = modifiers.features
        variation = replace(variation, basis=replace(variation.basis, features=np.arange(len(kept))))
        layout = replace(
            layout.keeping(np.isin(np.arange(len(layout.features)), kept)),
            source_columns=tuple(name for name in layout.source_columns if name in allowed),
        )
    own = answer.is_adjusted or (analysis.named and answer.fit)
    shift = 0.0 if own else answer.estimate / design.unit - stage.estimate
    effects = ConditionalEffects(
        layout,
        variation,
        design.unit,
        shift,
        dof=stage.dof,
        std_error=stage.std_error,
        possible=possible_range(design),
    )
    return effects.at_level(level, answer.estimate, answer.confidence_set(level).hull)
