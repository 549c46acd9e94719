"""The recipe of Cheng et al. (2023) as published: an ungated DVAE, then DeepIV on S given {C, F}."""

from civlearn.effects.representation import represent, train_networks
from civlearn.effects.response import fit_structural
from civlearn.inference.checks import Diagnostic
from civlearn.neural.settings import PAPER, PAPER_DEEPIV
from civlearn.strategies.analysis import Analysis, Strategy
from civlearn.strategies.answer import Answer, unbounded


def answer(analysis: Analysis) -> Answer:
    sample, options = analysis.design.in_memory("method='paper'"), analysis.options
    (encoders,) = train_networks(sample, None, options.network or PAPER, options.seed)
    representation = represent(sample, None, encoders, analysis.adjusted.average.estimate)
    structural = fit_structural(sample, representation, options.deepiv or PAPER_DEEPIV, options.seed)
    unchecked = Diagnostic("The published recipe has no checks.")
    return Answer(
        key="instrument",
        estimate=structural.average * sample.unit,
        confidence_set=unbounded,
        assumption="The learned S is a valid instrument given C and F.",
        evidence="The published recipe: nothing in it verifies the instrument, so it gives no interval.",
        verdict="unchecked",
        estimand="Everyone's, if the assumption holds.",
        instrument_source="S, learned from all the covariates",
        checks=dict.fromkeys(("strength", "overidentification", "difference"), unchecked),
        representation=lambda: representation,
        structural=structural,
    )


STRATEGY = Strategy(answer, lambda analysis: analysis.options.method.name == "paper", listed=False)
