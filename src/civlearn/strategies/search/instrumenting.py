"""The second stage, with columns that the search found as its instruments."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from civlearn.arrays import Flags, Floats, Ints
from civlearn.design.design import Sample
from civlearn.design.layout import Layout
from civlearn.effects.average import Fit, fit_scores
from civlearn.effects.gate import column_gate
from civlearn.effects.representation import encode_networks, train_networks
from civlearn.effects.scores import residual_scores
from civlearn.inference.checks import WEAK_BELOW
from civlearn.inference.least_squares import residual, side_by_side, with_intercept
from civlearn.inference.projection import project
from civlearn.inference.scores import Scores
from civlearn.neural.fitted import Encoders
from civlearn.neural.settings import GATED
from civlearn.nuisance.controls import Controls
from civlearn.strategies.analysis import Analysis
from civlearn.strategies.audit.implied import own_features
from civlearn.strategies.search.settings import SETTINGS
from civlearn.strategies.search.structure import Structure


def features_of(layout: Layout, columns: Sequence[int]) -> Flags:
    """Which features serve as instruments if these columns do."""
    own = own_features(layout)
    return np.isin(np.arange(len(layout.features)), [feature for j in columns for feature in own[j]])


def fit_as_named(analysis: Analysis, excluded: Flags) -> Fit:
    """The features alone are the instruments, as if the analyst had named them."""
    controls, design = analysis.controls(excluded), analysis.design
    compliers = (
        design.treatment.binary and excluded.sum() == 1 and not design.covariates.continuous[excluded][0]
    )

    def fit(controls: Controls) -> Fit:
        scores = residual_scores(controls, lambda block: block.x[:, excluded])
        return fit_scores(scores, controls, reweight=not compliers, kind=_kind(analysis))

    flexible = fit(controls)
    if controls.linear or flexible.plain.strength >= WEAK_BELOW:
        return flexible
    # A column that is a product or a threshold of others is an instrument only given linear controls.
    linear = fit(replace(controls, linear=True, learner=None))
    return linear if linear.plain.strength >= max(WEAK_BELOW, 2 * flexible.plain.strength) else flexible


def fit_found(
    analysis: Analysis, excluded: Flags, structure: Structure, effect: float, *, may_train: bool
) -> tuple[Fit, Encoders | None]:
    """The instruments are every first-stage term that involves an excluded feature, and any network's S."""
    controls, options, design = analysis.controls(excluded), analysis.options, analysis.design
    first_stage = structure.first_stage
    involved = [term for term in first_stage.terms if any(excluded[feature] for feature, _ in term)]
    terms = [] if controls.linear else involved
    scores = residual_scores(
        controls,
        lambda block: side_by_side(block.x[:, excluded], first_stage.shapes.evaluate(block.x, terms)),
    )
    encoders = None
    asked = options.network is not None or options.method.second_stage == "deepiv"
    possible = may_train and options.method.networks and not design.absorbed
    if possible and isinstance(design, Sample) and (asked or _is_tangled(controls, structure, effect)):
        gate, halves = column_gate(excluded), design.rows.folds(2, options.seed)
        members = train_networks(design, gate, options.network or GATED, options.seed, halves)
        scores, encoders = _with_representation(scores, controls, gate, members, halves), members[0]
    return fit_scores(scores, controls, reweight=True, kind=_kind(analysis)), encoders


def _kind(analysis: Analysis) -> str:
    return analysis.options.method.second_stage.replace("deepiv", "jive")


def _is_tangled(controls: Controls, structure: Structure, effect: float) -> bool:
    """Whether the outcome needs so many basis terms, for so much, that they have likely missed more."""
    if len(structure.outcome_terms) < SETTINGS.tangled_terms or controls.learner is not None:
        return False
    head = controls.head
    rest, bases = head.y - effect * head.w, (with_intercept(head.x), structure.features(head.x))
    linear, curved = (residual(basis, rest, head.rows).var() for basis in bases)
    return bool(curved < (1 - SETTINGS.tangled_share) * linear)


def _with_representation(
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
