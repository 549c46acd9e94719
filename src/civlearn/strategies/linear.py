"""The named instruments with linear controls: 2SLS, which readers will compare with."""

import math
from dataclasses import replace

from civlearn import phrases
from civlearn.nuisance.controls import Controls
from civlearn.strategies import named
from civlearn.strategies.analysis import Analysis, Strategy
from civlearn.strategies.answer import Answer

_ALIKE = 0.5  # standard errors


def answer(analysis: Analysis) -> Answer | None:
    own = analysis.shared(named.answer)
    if own is None:
        return None
    method = analysis.options.method
    if method.second_stage == "2sls":
        return replace(own, key="linear", assumption=_ASSUMPTION, evidence="This is the fit itself.")
    controls = analysis.controls() if method.linear_controls else Controls(analysis.design, 0, linear=True)
    found = named.instrumented(analysis, controls, "2sls")
    return replace(found, key="linear", assumption=_ASSUMPTION, evidence=_why_they_differ(analysis, own, found))


_ASSUMPTION = "The named instruments are valid given linear controls: 2SLS."


def _why_they_differ(analysis: Analysis, own: Answer, linear: Answer) -> str:
    """The steps from 2SLS to the fit's own estimate, each with how far it moves the estimate."""
    fit, unit, method = own.fit, analysis.design.unit, analysis.options.method
    assert fit is not None and linear.std_error is not None
    if abs(own.estimate - linear.estimate) <= _ALIKE * linear.std_error:
        return "It differs from the named estimate by under half a standard error."
    (_, on_outcome, on_treatment), estimator = named.two_stage_moments(fit.controls), method.name.upper()
    steps = {
        "fitting curves and products of the covariates": on_outcome / on_treatment * unit,
        "counting every complier alike"
        if fit.plain.scores.doubly_robust
        else f"{estimator}'s correction for many instruments"
        if method.linear_controls
        else "leaving each row out of its own first stage": fit.plain.estimate * unit,
        "averaging a varying effect over all rows alike": fit.average.estimate * unit,
        "DeepIV's response": own.estimate,
    }
    moves, last = [], linear.estimate
    for cause, value in steps.items():
        if math.fabs(value - last) > abs(own.estimate - linear.estimate) / 5:
            moves.append(f"{cause} moves it to {phrases.number(value)}")
        last = value
    return f"It differs from the named estimate: {'; then '.join(moves)}."


STRATEGY = Strategy(answer)
