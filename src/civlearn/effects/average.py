"""From scores to an average effect, and whose effect that is."""

from dataclasses import dataclass

from civlearn.deferred import Deferred
from civlearn.effects.conditional import Variation, average_over_rows, fit_variation
from civlearn.inference.checks import extreme_share
from civlearn.inference.coefficients import coefficients
from civlearn.inference.scores import Scores
from civlearn.inference.second_stage import SecondStage, second_stage
from civlearn.nuisance.controls import Controls
from civlearn.section import Section

_MOST_EXTREME = 0.15


@dataclass(frozen=True)
class Fit:
    """A second stage with the controls behind it."""

    controls: Controls
    plain: SecondStage
    average: SecondStage  # `plain`, or that reweighted to count every row alike
    variation: Deferred[Variation]
    equally_weighted: bool


def fit_scores(scores: Scores, controls: Controls, *, reweight: bool, kind: str = "jive") -> Fit:
    plain = second_stage(scores, kind)
    variation = Deferred(lambda: fit_variation(plain, controls))
    # Where many rows could never have had the other value, an average over all of them is guesswork.
    if scores.doubly_robust or controls.linear or not reweight or _are_apart(scores, controls):
        return Fit(controls, plain, plain, variation, scores.doubly_robust)
    averaged = average_over_rows(plain, variation.get(), controls)
    return Fit(controls, plain, averaged or plain, variation, averaged is not None)


def coefficient_section(fit: Fit, estimator: str, level: float) -> Section:
    """For a fit with linear controls whose scores come from their projection."""
    table = coefficients(fit.plain, fit.controls.projection, fit.controls.features, level)
    text = (
        f"{estimator}, with the usual symmetric intervals. Only the treatment's coefficient is an effect: "
        "the others describe the adjustment."
    )
    return Section.of("coefficients", "Coefficients", text, table)


def _are_apart(scores: Scores, controls: Controls) -> bool:
    return scores.propensity is not None and extreme_share(scores.propensity(controls.head)) > _MOST_EXTREME


def adjusted_estimand(adjusted: Fit) -> str:
    if adjusted.equally_weighted:
        return "Everyone's: the average over all rows."
    return "An average that gives most weight to the kinds of rows in which the treatment varies most."


def instrumented_estimand(fit: Fit | None) -> str:
    if fit is None or fit.equally_weighted:
        return "Everyone's, if the effect varies only with the covariates; otherwise mostly the compliers'."
    return "The compliers': an average over those whose treatment the instrument moves, by how much it does."
