"""From a finding to its estimate and confidence set, in standardised units."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from civlearn.arrays import Flags
from civlearn.effects.average import Fit
from civlearn.inference import checks
from civlearn.inference.checks import Diagnostic
from civlearn.inference.confidence import ConfidenceSet, hull
from civlearn.neural.fitted import Encoders
from civlearn.strategies.analysis import Analysis
from civlearn.strategies.answer import unbounded
from civlearn.strategies.search.factors import slope_covariance
from civlearn.strategies.search.instrumenting import features_of, fit_as_named, fit_found
from civlearn.strategies.search.posterior import Posterior
from civlearn.strategies.search.reasons import VERDICTS
from civlearn.strategies.search.search import measured
from civlearn.strategies.search.settings import SETTINGS
from civlearn.strategies.search.verdict import Finding


@dataclass(frozen=True)
class Estimated:
    estimate: float
    confidence_set: Callable[[float], ConfidenceSet]
    p_value: float | None
    posterior: Posterior
    fit: Fit | None = None
    encoders: Encoders | None = None


def estimated(analysis: Analysis, finding: Finding, *, may_train: bool) -> Estimated:
    posterior, excluded = finding.posterior, features_of(analysis.design.covariates, finding.columns)
    if finding.best is None and finding.columns:
        return _presumed(finding, fit_as_named(analysis, excluded))
    if VERDICTS[finding.cause][0] == "not_identified":
        return Estimated(analysis.adjusted.average.estimate, unbounded, None, posterior)

    fit = encoders = None
    estimate = analysis.adjusted.average.estimate if finding.best is None else finding.best.quantile(0.5)
    if finding.best is not None and finding.group:
        search = analysis.shared(measured)
        fit, encoders = fit_found(analysis, excluded, search.structure, estimate, may_train=may_train)
        other = SETTINGS.tolerance * search.scale.spread, _factor_error(analysis, excluded, estimate)
        second = finding.group, fit.average.estimate, math.hypot(fit.average.cautious_error, *other)
        estimate, posterior = finding.best.updated(*second).quantile(0.5), posterior.updated(*second)

    rivals = [one.peak for one in finding.accounts[: finding.rivals] if finding.rivals > 1]
    covered = [posterior, *rivals, *finding.also]
    if finding.best is None:  # the posterior takes it that something is hidden, and the estimate does not
        covered.append(Posterior.normal(estimate, analysis.adjusted.average.cautious_error))

    def confidence_set(level: float) -> ConfidenceSet:
        return ConfidenceSet([hull((estimate, estimate), *(one.interval(level) for one in covered))])

    p_value = _p_value(estimate, 0.0, covered)
    return Estimated(estimate, confidence_set, p_value, posterior, fit, encoders)


def _presumed(finding: Finding, fit: Fit) -> Estimated:
    """One column's own estimate and set, widened to the other columns that are still plausible."""
    stage, others = fit.average, finding.also

    def confidence_set(level: float) -> ConfidenceSet:
        return ConfidenceSet([hull(*stage.confidence_set(level), *(one.interval(level) for one in others))])

    # A set in two unbounded pieces has zero in its hull.
    own = max(stage.p_value(), stage.p_value(stage.estimate + 1e6 * stage.std_error))
    p_value = _p_value(stage.estimate, own, others)
    return Estimated(stage.estimate, confidence_set, p_value, finding.posterior, fit)


def _p_value(estimate: float, own: float, covered: Sequence[Posterior]) -> float:
    """One less the lowest level at which the hull of an estimate's own set and these intervals holds zero."""
    if any(one.quantile(0.5) * estimate <= 0 for one in covered):
        return 1.0
    return max([own, *(one.p_value() for one in covered)])


def _factor_error(analysis: Analysis, excluded: Flags, effect: float) -> float:
    """What estimating the factors adds to the error of 2SLS with slopes b: sqrt(b' V b) / b'b."""
    if (covariance := slope_covariance(analysis)) is None:
        return 0.0
    slopes = analysis.shared(measured).moments.form.slopes[1, : len(excluded)] * excluded
    moment = np.outer([1.0, -effect], slopes)
    return float(np.sqrt(max(np.einsum("ai,aibj,bj->", moment, covariance, moment), 0.0)) / (slopes @ slopes))


def diagnostics(analysis: Analysis, finding: Finding, fit: Fit | None) -> dict[str, Diagnostic]:
    chosen = Diagnostic("The search picks what agrees, so a test of agreement would prove nothing.")
    if fit is not None:  # its gap to the adjusted estimate is worked out when it is asked for
        return {"strength": checks.strength(fit.plain), "overidentification": chosen}
    strength = difference = Diagnostic("No column serves as an instrument.")
    if finding.columns:
        strength = difference = Diagnostic("The interval allows for many weak candidates, however weak.")
    elif finding.accounts and (curvature := (search := analysis.shared(measured)).curvature) is not None:
        strength = Diagnostic(
            "First-stage F of the curvature in the chance of treatment.", curvature.strength
        )
        error = search.scale.implied_error(curvature)
        difference = checks.difference(curvature.effect - analysis.adjusted.average.estimate, error)
    return {"strength": strength, "overidentification": chosen, "difference": difference}
