"""From scores to an average effect, and whose effect that is."""

from dataclasses import dataclass

from civlearn.deferred import Deferred
from civlearn.effects.conditional import Variation, average_over_rows, fit_variation
from civlearn.effects.treated import TreatedScores
from civlearn.inference.checks import extreme_share
from civlearn.inference.coefficients import coefficients
from civlearn.inference.scores import Scores
from civlearn.inference.second_stage import SecondStage, second_stage
from civlearn.nuisance.controls import Controls
from civlearn.section import Section

_MOST_EXTREME = 0.15
_NEGLIGIBLE = 0.01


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
    wanted = controls.target == "treated" or (reweight and not controls.linear)
    # Where many rows could never have had the other value, an average over all of them is guesswork.
    if scores.doubly_robust or not wanted or _are_apart(scores, controls):
        return Fit(controls, plain, plain, variation, scores.doubly_robust)
    averaged = average_over_rows(plain, variation.get(), controls)
    return Fit(controls, plain, averaged or plain, variation, averaged is not None)


def coefficient_section(fit: Fit, estimator: str, level: float) -> Section:
    """For a fit with linear controls whose scores come from their projection."""
    stage, pooled = fit.plain, ""
    if isinstance(stage.scores, TreatedScores):
        stage = second_stage(stage.scores.pooled, stage.kind)
        pooled = " This is one regression on all rows, so it is not the effect on the treated."
    table = coefficients(stage, fit.controls.projection, fit.controls.features, level)
    text = (
        f"{estimator}, with the usual symmetric intervals. Only the treatment's coefficient is an effect: "
        "the others describe the adjustment."
    )
    return Section.of("coefficients", "Coefficients", text + pooled, table)


def _are_apart(scores: Scores, controls: Controls) -> bool:
    return scores.propensity is not None and extreme_share(scores.propensity(controls.head)) > _MOST_EXTREME


def adjusted_estimand(adjusted: Fit) -> str:
    scores = adjusted.plain.scores
    if isinstance(scores, TreatedScores):
        return f"The treated's: the average over the treated rows{_out_of_reach(scores)}."
    if scores.doubly_robust or (adjusted.equally_weighted and scores.propensity is None):
        return "Everyone's: the average over all rows."
    # Some kinds of rows are nearly always treated, or never, so only a model can speak for them.
    if adjusted.average is not adjusted.plain:
        return "Everyone's, if the variation found where both arms occur holds for the other rows too."
    return "An average that gives most weight to the kinds of rows in which the treatment varies most."


def complier_estimand(fit: Fit) -> str:
    """With one yes/no instrument and a yes/no treatment."""
    if isinstance(scores := fit.plain.scores, TreatedScores):
        whose = "The treated compliers': those who took the treatment because of the instrument"
        return f"{whose}{_out_of_reach(scores)}."
    return "The compliers': those who take the treatment because of the instrument."


def instrumented_estimand(fit: Fit | None) -> str:
    treated = fit is not None and fit.controls.target == "treated"
    if fit is not None and isinstance(fit.plain.scores, TreatedScores):
        return complier_estimand(fit)
    if fit is None or fit.equally_weighted:
        whose = "The treated's" if treated else "Everyone's"
        return f"{whose}, if the effect varies only with the covariates; otherwise mostly the compliers'."
    moved = "The compliers': an average over those whose treatment the instrument moves, by how much it does."
    return moved + " It moves too few kinds of the treated to show their effect." * treated


def _out_of_reach(scores: TreatedScores) -> str:
    lost = 1 - scores.reach
    return f", but for {lost:.0%} that have no comparable rows in the other arm" if lost > _NEGLIGIBLE else ""
