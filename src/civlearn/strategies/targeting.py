"""The conditional effects that go with an answer."""

from dataclasses import replace

import numpy as np

from civlearn.deferred import Deferred
from civlearn.design.design import Sample
from civlearn.effects.average import Fit
from civlearn.effects.by_level import LevelEffects, level_effects
from civlearn.effects.by_row import ConditionalEffects
from civlearn.effects.conditional import Variation
from civlearn.effects.fitted_rows import FittedRows
from civlearn.effects.holdout import holdout
from civlearn.effects.methods import EffectParts
from civlearn.effects.precision import precision_weights, weighted_variation
from civlearn.effects.traits import with_traits
from civlearn.inference.bounds import possible_range
from civlearn.inference.second_stage import SecondStage
from civlearn.nuisance.controls import Controls
from civlearn.section import Section
from civlearn.strategies.analysis import Analysis
from civlearn.strategies.answer import Answer


def effect_parts(analysis: Analysis, answer: Answer) -> EffectParts:
    fit, layout, level = answer.fit or analysis.adjusted, analysis.design.covariates, analysis.options.level
    covariates = tuple(layout.columns[j] for j in np.unique(layout.owner[fit.controls.features]))
    if analysis.design.absorbed and {*(analysis.options.modifiers or ())} - {*layout.columns}:
        analysis.design.in_memory("A modifier that is a fixed effect, or is fixed within one,")
    rows, modified = FittedRows(fit.plain, covariates, level), Deferred(lambda: _modified(analysis, fit))
    conditional = Deferred(lambda: _conditional(analysis, answer, fit, *modified.get()))

    def check() -> tuple[Section, ...]:
        """It says nothing of DeepIV's network, or where the average itself could be anything."""
        if answer.structural is not None or not answer.confidence_set(level).is_bounded:
            return ()
        section = holdout(*modified.get(), conditional.get(), level)
        return () if section is None else (section,)

    return EffectParts(
        conditional=conditional,
        groups=Deferred(rows.saved),
        structural=answer.structural,
        holdout=Deferred(check),
        fitted_rows=rows,
    )


def _modified(analysis: Analysis, fit: Fit) -> tuple[SecondStage, Controls]:
    """The fit's scores, and the covariates that the effect may vary with."""
    stage, controls = with_traits(fit.plain, fit.controls)
    if (allowed := analysis.options.modifiers) is None:
        return stage, controls
    barred = np.array([f.column not in allowed for f in controls.design.covariates.features], dtype=bool)
    return stage, replace(
        controls, excluded=barred if controls.excluded is None else barred | controls.excluded
    )


def _by_level(analysis: Analysis, stage: SecondStage, variation: Variation) -> tuple[LevelEffects, ...]:
    """For the fixed effects, and the categories that they determine."""
    design, allowed = analysis.design, analysis.options.modifiers
    layout, groupings = design.covariates, design.groupings if isinstance(design, Sample) else {}
    possible = {*design.absorbed, *layout.source_columns} - {*stage.design.covariates.columns}
    columns = [name for name in groupings if name in possible and (allowed is None or name in allowed)]
    return level_effects(
        stage, lambda block: variation.basis.expand(block.x) @ variation.slopes, columns, allowed is not None
    )


def _conditional(
    analysis: Analysis, answer: Answer, fit: Fit, plain: SecondStage, modifiers: Controls
) -> ConditionalEffects:
    """With no instrumenting column, the variation is adjustment's, moved to the result's own average."""
    design, level, stage, layout = (
        analysis.design,
        analysis.options.level,
        fit.average,
        modifiers.design.covariates,
    )
    weights, allowed = precision_weights(plain, modifiers), analysis.options.modifiers
    as_fitted = weights is None and modifiers is fit.controls
    variation = fit.variation.get() if as_fitted else weighted_variation(plain, modifiers, weights)
    by_level = _by_level(analysis, plain, variation)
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
        by_level=by_level,
    )
    return effects.at_level(level, answer.estimate, answer.confidence_set(level).hull)
