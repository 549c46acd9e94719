"""The named instruments with linear controls: 2SLS, which readers will compare with."""

from dataclasses import replace

from civlearn import phrases
from civlearn.inference.least_squares import solve
from civlearn.nuisance.controls import Controls
from civlearn.strategies import named
from civlearn.strategies.analysis import Analysis, Strategy
from civlearn.strategies.answer import Answer

_ASSUMPTION = "The named instruments are valid given linear controls: 2SLS."
_NAMED_TERMS = 2
_ALIKE = 0.5  # standard errors


def answer(analysis: Analysis) -> Answer | None:
    own = analysis.shared(named.answer)
    if own is None:
        return None
    method, everyone = analysis.options.method, analysis.options.target == "all"
    if method.second_stage == "2sls" and everyone:
        return replace(own, key="linear", assumption=_ASSUMPTION, evidence="This is the fit itself.")
    own_controls = method.linear_controls and everyone
    controls = analysis.controls() if own_controls else Controls(analysis.design, 0, linear=True)
    found = named.instrumented(analysis, controls, "2sls")
    return replace(
        found, key="linear", assumption=_ASSUMPTION, evidence=_why_they_differ(analysis, own, found)
    )


def _why_they_differ(analysis: Analysis, own: Answer, linear: Answer) -> str:
    """The steps from 2SLS to the fit's own estimate, each with how far it moves the estimate."""
    fit, unit, method = own.fit, analysis.design.unit, analysis.options.method
    assert fit is not None and linear.std_error is not None
    if abs(own.estimate - linear.estimate) <= _ALIKE * linear.std_error:
        return "It differs from the named estimate by under half a standard error."
    gram = fit.controls.projection.gram
    on_outcome, on_treatment = gram[-1, :-2] @ solve(gram[:-2, :-2], gram[:-2, -2:])
    estimator = f"{method.name.upper()}'s correction for many instruments"
    if analysis.options.target == "treated":
        estimator = "averaging over the treated"
    elif not method.linear_controls:
        alike = fit.plain.scores.doubly_robust
        estimator = "counting every complier alike" if alike else "leaving each row out of its first stage"
    steps = {
        f"also adjusting for {_terms(fit.controls)}": on_outcome / on_treatment * unit,
        estimator: fit.plain.estimate * unit,
        "averaging a varying effect over all rows alike": fit.average.estimate * unit,
        "DeepIV's response": own.estimate,
    }
    moves, last = [], linear.estimate
    for cause, value in steps.items():
        if abs(value - last) > abs(own.estimate - linear.estimate) / 5:
            moves.append(f"{cause} moves it to {phrases.number(value)}")
        last = value
    return f"It differs from the named estimate: {'; then '.join(moves)}."


def _terms(controls: Controls) -> str:
    """The basis terms by their columns, the clearest first."""
    terms = dict[str, None]()
    for first, *others in map(dict.fromkeys, (*controls.interactions, *controls.pieces)):
        terms[" times ".join((first, *others)) if others else f"curvature in {first}"] = None
    more = f" and {phrases.counted(len(terms) - _NAMED_TERMS, 'more term')}" * (len(terms) > _NAMED_TERMS)
    return ", ".join(list(terms)[:_NAMED_TERMS]) + more or "curvature in the covariates"


STRATEGY = Strategy(answer)
