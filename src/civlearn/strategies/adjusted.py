"""Nothing is hidden: the adjusted estimate."""

from civlearn.effects.average import adjusted_estimand
from civlearn.inference.confidence import ConfidenceSet
from civlearn.strategies.analysis import Analysis, Strategy
from civlearn.strategies.answer import Answer


def answer(analysis: Analysis) -> Answer:
    stage, unit = analysis.adjusted.average, analysis.design.unit
    return Answer(
        key="unconfounded",
        estimate=stage.estimate * unit,
        confidence_set=lambda level: ConfidenceSet([stage.wald(level, unit).interval]),
        assumption="Nothing is hidden.",
        evidence="No table can show this.",
        std_error=stage.std_error * unit,
        p_value=stage.wald_p_value,
        verdict="identified",
        estimand=adjusted_estimand(analysis.adjusted),
        is_adjusted=True,
    )


STRATEGY = Strategy(answer, lambda analysis: analysis.options.assume in ("randomised", "unconfounded"))
