"""Nothing is hidden, by assumption or by randomisation: the adjusted estimate."""

from dataclasses import replace

import numpy as np
import pandas as pd

from civlearn import phrases
from civlearn.effects.average import adjusted_estimand, coefficient_section, fit_scores
from civlearn.effects.balance import balance
from civlearn.effects.scores import adjustment_scores
from civlearn.errors import InputError
from civlearn.inference.checks import Diagnostic
from civlearn.inference.confidence import ConfidenceSet, Estimate
from civlearn.inference.second_stage import second_stage
from civlearn.section import Section
from civlearn.strategies import bounded
from civlearn.strategies.analysis import Analysis, Strategy
from civlearn.strategies.answer import Answer

_OVERLAP_ROWS = 200_000
_SCARCE = 0.04  # the other arm is scarce among rows like these if it has this fraction of its usual share
_POOR_OVERLAP = 0.1  # of the rows


def answer(analysis: Analysis) -> Answer:
    design, stage = analysis.design, analysis.adjusted.average
    plain = Answer(
        key="unconfounded",
        estimate=stage.estimate * design.unit,
        confidence_set=lambda level: ConfidenceSet([stage.wald(level, design.unit).interval]),
        assumption=f"Only the covariates affect both {design.treatment.name} and {design.outcome.name}.",
        evidence="",
        std_error=stage.std_error * design.unit,
        p_value=stage.wald_p_value,
        verdict="identified",
        estimand=adjusted_estimand(analysis.adjusted),
        is_adjusted=True,
        sections=lambda: (*_suggestions(analysis), *_overlap(analysis), *_coefficients(analysis)),
    )
    if analysis.options.assume == "randomised":
        return _randomised(analysis, plain)
    return replace(plain, evidence=_evidence(analysis))


def _randomised(analysis: Analysis, plain: Answer) -> Answer:
    design = analysis.design
    name, within = design.treatment.name, f" within {phrases.names(design.absorbed)}" * bool(design.absorbed)
    plain = replace(plain, assumption=f"{name} was assigned at random{within}.")
    found = balance(design, lambda block: block.w, two_arms=design.treatment.binary)
    if found is None:
        note = "There are no covariates to check the balance on."
        evidence = f"Randomisation identifies the effect. {note}"
        return replace(plain, evidence=evidence, checks={"balance": Diagnostic(note)})
    evidence = f"Randomisation identifies the effect, and the covariates {found.finding}."
    if found.failed:
        evidence = (
            f"{name} does not look randomised: the covariates {found.finding}. Check whether one was "
            "recorded after the treatment (exclude it), or the chance of treatment differed between strata "
            "(absorb them). If people chose it, or dropped out, this is only an adjusted estimate."
        )
    reading = "After a lottery they differ only by chance, and adjusting for them adds precision."
    section = found.section("balance", "Balance", name, reading)
    return replace(
        plain,
        evidence=evidence,
        verdict="contradictory" if found.failed else "identified",
        checks={"balance": found.test},
        sections=lambda: (section, *plain.sections()),
    )


def _evidence(analysis: Analysis) -> str:
    found = ["No table can show that nothing is hidden."]
    if analysis.options.assume == "unconfounded":
        found = ["It rests on the assumption alone: no table can show that nothing is hidden."]
    if not len(analysis.adjusted.controls.features) and not analysis.design.absorbed:
        found.append("There is no covariate to adjust for.")
    omitted = analysis.shared(bounded.for_adjusted)
    if not omitted.columns:  # so no row of bounded confounding says it
        found.append(bounded.tipping_point(omitted))
    if (kept := analysis.shared(_with_suggested)) is not None:
        found.append(
            f"It leaves out the suggested {phrases.names(analysis.audit.suggested)}; adjusting for that too "
            f"gives {phrases.number(kept.estimate)} ({phrases.interval(kept.interval)})."
        )
    return " ".join([*found, *_beside_least_squares(analysis)])


def _beside_least_squares(analysis: Analysis) -> list[str]:
    """Readers will compare with OLS, so it is given wherever the flexible controls lead elsewhere."""
    fit = analysis.adjusted
    if fit.controls.linear or fit.controls.target != "all" or not len(fit.controls.features):
        return []
    plain = second_stage(adjustment_scores(replace(fit.controls, linear=True, learner=None)))
    if abs(plain.estimate - fit.average.estimate) <= plain.std_error:
        return []
    found = plain.wald(analysis.options.level, analysis.design.unit)
    figures = f"{phrases.number(found.estimate)} ({phrases.interval(found.interval)})"
    return [f"With linear controls (OLS) it is {figures}."]


def _suggested(analysis: Analysis) -> bool:
    return not analysis.named and bool(analysis.audit.suggested)


def _with_suggested(analysis: Analysis) -> Estimate | None:
    """The estimate if the suggested columns are confounders after all."""
    if not _suggested(analysis):
        return None
    controls = analysis.controls()
    try:
        fit = fit_scores(adjustment_scores(controls), controls, reweight=True)
    except InputError:  # nearly everyone obeyed the assignment, so no comparison is left
        return None
    return fit.average.wald(analysis.options.level, analysis.design.unit)


def _suggestions(analysis: Analysis) -> tuple[Section, ...]:
    if not _suggested(analysis):
        return ()
    if (kept := analysis.shared(_with_suggested)) is None:
        return analysis.audit.sections()
    listed = phrases.names(analysis.audit.suggested)
    left_out = analysis.adjusted.average.wald(analysis.options.level, analysis.design.unit)
    table = pd.DataFrame(
        [(one.estimate, one.std_error, *one.interval) for one in (left_out, kept)],
        index=pd.Index(["left out", "adjusted for"], name=listed),
        columns=["estimate", "std_error", "low", "high"],
    )
    text = (
        f"If {listed} is an instrument, the first is the less biased by whatever is hidden. If it is a "
        "confounder and nothing is hidden, the second is right."
    )
    return *analysis.audit.sections(), Section.of("both_ways", "The adjusted estimate both ways", text, table)


def _coefficients(analysis: Analysis) -> tuple[Section, ...]:
    """With named instruments the table is 2SLS's, and the effect on the treated is no coefficient."""
    options = analysis.options
    if not options.method.linear_controls or analysis.named or options.target == "treated":
        return ()
    return (coefficient_section(analysis.adjusted, "OLS", options.level),)


def _overlap(analysis: Analysis) -> tuple[Section, ...]:
    """Only if it is poor. Scarcity is relative, so that a rare treatment is not poor overlap in itself."""
    propensity = analysis.adjusted.plain.scores.propensity
    if propensity is None or analysis.options.assume == "randomised":
        return ()
    sample = analysis.design.subset(_OVERLAP_ROWS)
    arms = np.c_[1 - sample.w, sample.w]
    shares, chance = sample.rows.mean(arms), propensity(sample)
    scarce = np.c_[chance, 1 - chance] < _SCARCE * np.minimum(shares[::-1], 0.5)
    alone = sample.rows.mean(arms * scarce)
    untreated, treated = alone / shares
    for_treated = analysis.options.target == "treated"
    if (treated if for_treated else alone.sum()) < _POOR_OVERLAP:
        return ()
    if for_treated:
        brief = f"Poor overlap: {treated:.0%} of the treated rows have next to no untreated rows like them."
    else:
        brief = f"Poor overlap: {alone.sum():.0%} of rows have next to none like them in the other arm."
        if untreated > 0:
            brief += ' target="treated" (--target treated) asks only about the treated'
            brief += f", though {treated:.0%} of them lack a match too." if treated > _POOR_OVERLAP else "."
    table = pd.DataFrame(
        {"share_of_rows": shares, "share_unmatched": [untreated, treated]},
        index=pd.Index(["untreated", "treated"], name="arm"),
    )
    text = f"{brief} The data say little about the effect on such rows."
    return (Section.of("poor_overlap", "Poor overlap", text, table, brief),)


STRATEGY = Strategy(answer, lambda analysis: analysis.options.assume in ("randomised", "unconfounded"))
