"""Several treatments with named instruments. In each one's design, the others are the endogenous columns."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from civlearn import phrases
from civlearn.design.design import Design
from civlearn.effects.scores import check_treatment_varies
from civlearn.errors import InputError
from civlearn.inference.checks import WEAK_BELOW, Diagnostic
from civlearn.inference.confidence import ConfidenceSet
from civlearn.inference.endogenous import EndogenousFit, fit_endogenous, joint_form
from civlearn.inference.least_squares import side_by_side
from civlearn.nuisance.controls import Controls
from civlearn.section import Section
from civlearn.strategies.analysis import Analysis, Strategy
from civlearn.strategies.answer import Answer

_ASSUMPTION = (
    "Given the covariates, the named instruments reach the outcome only through the treatments and share no "
    "hidden cause with it, and the treatments' effects add up."
)
_STRENGTH = (
    "Sanderson and Windmeijer's F: how clearly the instruments move each treatment apart from the others. "
    f"Below {WEAK_BELOW:g}, its estimate can be far off, however large its ordinary F."
)
_CONTRADICTION = 1e-3  # a p-value for Hansen's J


def applies(analysis: Analysis) -> bool:
    return bool(analysis.design.endogenous.features) and not analysis.options.proxies


def answer(analysis: Analysis) -> Answer | None:
    return _answer(analysis, analysis.controls()) if applies(analysis) else None


def _answer(analysis: Analysis, controls: Controls) -> Answer:
    design, names = analysis.design, tuple(sorted(analysis.design.instruments.columns))
    count, others = len(design.instruments.features), len(design.endogenous.features)
    check_method(analysis, "Several treatments")
    if count <= others:
        raise InputError(
            f"{others + 1} treatments need at least {others + 1} named instruments (--instruments) that the "
            f"covariates do not determine, and there {'is' if count == 1 else 'are'} {count}."
        )
    check_treatment_varies(controls)
    projection = controls.partial_out(lambda block: side_by_side(block.z, block.y, block.w, block.v))
    fit = fit_endogenous(design, projection, joint_form(design, projection, count), np.eye(others))

    labels = [design.treatment.name, *map(design.endogenous.label, range(others))]
    rows = tuple(zip(labels, fit.strengths.tolist(), strict=True))
    section = Section("conditional_strength", "First stages", _STRENGTH, ("treatment", "conditional F"), rows)
    apart = f"{labels[0]} apart from {phrases.names(labels[1:])}"
    figure = f"conditional F = {phrases.f_statistic(fit.strengths[0])}"
    found = Answer(
        key="named",
        assumption=_ASSUMPTION,
        verdict="identified",
        evidence=f"The instruments clearly move {apart} ({figure}).",
        estimand=f"The effect with {phrases.names(labels[1:])} held fixed, taken to be the same for all.",
        instruments=names,
        instrument_source=f"{phrases.names(names)} (named)",
        checks={"strength": Diagnostic(_STRENGTH, float(fit.strengths[0]))},
        sections=lambda: (section,),
        **figures(fit, design),
    )
    weakness = ""
    if fit.strengths[0] < WEAK_BELOW:
        weakness = f"The instruments barely move {apart} ({figure})."
    elif not fit.confidence_set(analysis.options.level).is_bounded:
        weakness = f"The instruments barely move {labels[int(np.argmin(fit.strengths))]} apart from the rest."
    return judged(found, fit, design, weakness, "instruments")


def check_method(analysis: Analysis, what: str) -> None:
    method = analysis.options.method
    if method.second_stage not in ("jive", "2sls"):
        raise InputError(f"{what} are fitted by 2SLS, not method={method.name!r}. Use 'auto' or 'linear'.")


def figures(fit: EndogenousFit, design: Design) -> dict[str, Any]:
    """The fields of an answer that follow from the fit alone."""
    return {
        "estimate": fit.stage.estimate * design.unit,
        "std_error": fit.stage.std_error * design.unit,
        "confidence_set": lambda level: fit.confidence_set(level).scaled(design.unit),
        "p_value": fit.p_value(),
        "covariance": fit.description,
    }


def judged(found: Answer, fit: EndogenousFit, design: Design, weakness: str, sources: str) -> Answer:
    """The answer, with a lower verdict if its `sources` are weak or disagree."""
    agreement = fit.overidentification
    found = replace(found, checks={**found.checks, "overidentification": agreement})
    if agreement.p_value is not None and agreement.p_value < _CONTRADICTION:
        each = range(len(design.instruments.features))  # with proxies, the treatment itself comes last
        found = replace(
            found,
            verdict="contradictory",
            evidence=f"The {sources} give different effects, so one may be invalid. The interval covers what "
            "results from leaving out each.",
            confidence_set=lambda level: ConfidenceSet([fit.without_each(each, level)]).scaled(design.unit),
            p_value=None,
        )
    return replace(found, verdict="weak", evidence=f"{weakness} Rely on the interval.") if weakness else found


def linear_strategy(
    applies: Callable[[Analysis], bool], fit: Callable[[Analysis, Controls], Answer], assumption: str
) -> Strategy:
    """The same fit with linear controls: the 2SLS that readers will compare with."""

    def linear(analysis: Analysis) -> Answer | None:
        if not applies(analysis):
            return None
        own = analysis.options.method.linear_controls
        found = fit(analysis, analysis.controls() if own else Controls(analysis.design, 0, linear=True))
        curves = ", with no curves in the covariates" * bool(analysis.design.covariates.features)
        evidence = "This is the fit itself." if own else f"The textbook fit{curves}."
        return replace(found, key="linear", assumption=assumption, evidence=evidence)

    return Strategy(linear)


STRATEGY = Strategy(answer, applies)
LINEAR = linear_strategy(applies, _answer, "The named instruments are valid given linear controls: 2SLS.")
