"""The recipe of Cheng et al. (2023) as published: an ungated DVAE, then DeepIV on S given {C, F}."""

from civlearn.deferred import Deferred
from civlearn.effects.representation import represent, train_networks
from civlearn.effects.response import fit_structural
from civlearn.inference.checks import Diagnostic
from civlearn.inference.confidence import EVERYTHING
from civlearn.strategies.answer import Answer, Fit, Plan


def analyse_paper(plan: Plan, adjusted: Fit) -> Answer:
    (encoders,) = train_networks(plan.sample, None, plan.network, plan.seed)
    representation = represent(plan.sample, None, encoders, adjusted.average.estimate)
    structural = fit_structural(plan.sample, representation, plan.deepiv, plan.seed)
    unchecked = Diagnostic("The published recipe has no checks.")
    return Answer(
        verdict="unchecked",
        reason="The published recipe: nothing in it verifies the instrument, so it gives no interval.",
        assumption="The learned S is a valid instrument given C and F.",
        estimand="Everyone's, if the assumption holds.",
        estimate=structural.average,
        confidence_set=(EVERYTHING,),
        std_error=None,
        instruments=(),
        instrumented=None,
        checks=dict.fromkeys(("strength", "overidentification", "difference"), unchecked),
        representation=Deferred.of(representation),
        structural=structural,
    )
