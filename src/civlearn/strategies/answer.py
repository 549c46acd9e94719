"""What every kind of analysis starts from, and what it hands back."""

from dataclasses import dataclass
from typing import Any

from civlearn.deferred import Deferred
from civlearn.design.sample import Sample
from civlearn.effects.conditional import Variation, fit_variation, for_everyone
from civlearn.effects.representation import Representation
from civlearn.effects.response import Structural
from civlearn.effects.scores import Scores
from civlearn.inference.checks import Diagnostic, extreme_share
from civlearn.inference.confidence import ConfidenceSet
from civlearn.inference.second_stage import SecondStage, second_stage
from civlearn.neural.settings import DeepIVSettings, NetworkSettings
from civlearn.nuisance.controls import Controls
from civlearn.strategies.search.posterior import Posterior
from civlearn.strategies.search.search import Search
from civlearn.strategies.search.verdict import Explanation

_MOST_EXTREME = 0.15


@dataclass(frozen=True)
class Plan:
    sample: Sample
    method: str
    seed: int
    candidates: tuple[str, ...]
    learner: Any
    network: NetworkSettings
    deepiv: DeepIVSettings

    def controls(self, excluded: Any = None) -> Controls:
        return Controls(self.sample, self.seed, self.method == "linear", self.learner, excluded)


@dataclass(frozen=True)
class Fit:
    """A second stage with the controls behind it."""

    controls: Controls
    plain: SecondStage
    average: SecondStage  # `plain`, or that reweighted to count every row alike
    variation: Deferred[Variation]
    for_everyone: bool


def fit_scores(scores: Scores, controls: Controls, *, reweight: bool) -> Fit:
    plain = second_stage(scores, controls.sample.rows)
    variation = Deferred(lambda: fit_variation(plain, controls))
    # Where many rows could never have had the other value, an average over all of them is guesswork.
    apart = scores.propensity is not None and extreme_share(scores.propensity) > _MOST_EXTREME
    if scores.doubly_robust or controls.linear or apart or not reweight:
        return Fit(controls, plain, plain, variation, scores.doubly_robust)
    averaged = for_everyone(plain, variation.get(), controls)
    return Fit(controls, plain, averaged or plain, variation, averaged is not None)


def adjusted_estimand(adjusted: Fit) -> str:
    if adjusted.for_everyone:
        return "Everyone's: the average over all rows."
    return "An average that gives most weight to the kinds of rows in which the treatment varies most."


def instrumented_estimand(fit: Fit | None) -> str:
    if fit is None or fit.for_everyone:
        return "Everyone's, if the effect varies only with the covariates; otherwise mostly the compliers'."
    return "The compliers': an average over those whose treatment the instrument moves, by how much it does."


@dataclass(frozen=True)
class Answer:
    """In standardised units."""

    verdict: str
    reason: str
    assumption: str
    estimand: str
    estimate: float
    confidence_set: ConfidenceSet
    std_error: float | None
    instruments: tuple[str, ...]
    instrumented: Fit | None  # None when no column, named or found, serves as an instrument
    checks: dict[str, Diagnostic]
    representation: Deferred[Representation]
    structural: Structural | None = None
    is_adjusted: bool = False
    search: Search | None = None
    posterior: Posterior | None = None
    explanations: tuple[Explanation, ...] = ()
