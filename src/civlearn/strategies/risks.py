"""For a yes/no outcome: the risk in each arm, the risk ratio and the E-value.

The instrument's effect on Y W, over its effect on W, is the risk with treatment among those whom it moves;
on Y (W - 1), the risk without (Abadie, 2002). Adjustment is the case in which W is its own instrument.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from civlearn import phrases
from civlearn.arrays import Floats
from civlearn.design.design import RowFunction, Sample
from civlearn.effects.average import Fit
from civlearn.effects.scores import arm_scores
from civlearn.effects.treated import TreatedScores
from civlearn.errors import InputError
from civlearn.inference.bounds import e_value
from civlearn.inference.confidence import hull
from civlearn.inference.least_squares import side_by_side
from civlearn.inference.second_stage import second_stage
from civlearn.section import Section
from civlearn.strategies.analysis import Analysis
from civlearn.strategies.answer import Answer
from civlearn.strategies.no_assumption import expected_outcome, offered

Figure = tuple[float, float, float]  # an estimate and the ends of its interval; NaN where there is none

_LEAST_EVENTS = 5  # in an arm; a robust error sees too little noise in fewer
_NONE: Figure = (math.nan, math.nan, math.nan)


@dataclass(frozen=True)
class _Arms:
    """The fit's outcome split between the two values of `exposure`: the treatment, or the instrument."""

    fit: Fit
    columns: RowFunction  # the instrument; then the scores of the events in each arm, and of the treatment
    counts: Floats  # of rows, by arm and outcome
    level: float

    def risk(self, arm: int) -> Figure:
        if not self.counts[arm].all():
            return float(self.counts[arm, 1] > 0), *_NONE[1:]
        risk = self._quotient(1 + arm, 3, 1.0)
        return risk if self.counts[arm].min() >= _LEAST_EVENTS else (risk[0], *_NONE[1:])

    def difference(self) -> Figure:
        stage = self.fit.plain
        return _within(stage.estimate, hull(*stage.confidence_set(self.level)), -1.0, 1.0)

    def ratio(self) -> Figure:
        """With Fieller's interval, which holds 1 just when that of the difference holds 0."""
        if self.counts[:, 1].min() < _LEAST_EVENTS:
            return _NONE
        estimate, low, high = self._quotient(2, 1, math.inf)
        return estimate if estimate > 0 else math.nan, low, high

    def _quotient(self, above: int, below: int, most: float) -> Figure:
        def columns(block: Sample) -> Floats:
            return self.columns(block)[:, [0, above, below]]

        stage = second_stage(replace(self.fit.plain.scores, columns=columns, count=1, gram=None))
        possible = [
            (low, high) for low, high in stage.confidence_set(self.level) if high >= 0 and low <= most
        ]
        return _within(stage.estimate, hull(*possible) if possible else (0.0, most), 0.0, most)


def _within(estimate: float, ends: tuple[float, float], least: float, most: float) -> Figure:
    estimate, low, high = np.clip([estimate, *ends], least, most).round(12).tolist()
    return estimate, low, high


def sections(analysis: Analysis, headline: Answer) -> tuple[Section, ...]:
    if analysis.design.outcome.binary and analysis.design.treatment.binary:
        with suppress(InputError):  # an arm's events may all lie in one cluster
            return (_section(analysis, headline),)
    return ()


def _section(analysis: Analysis, headline: Answer) -> Section:
    design, level = analysis.design, analysis.options.level
    instrumented = None if headline.is_adjusted or design.endogenous.features else headline.fit
    arms = _split(
        instrumented or analysis.adjusted, _treatment, offered if instrumented else _treatment, level
    )
    rows = {
        "risk if untreated": arms.risk(0),
        "risk if treated": arms.risk(1),
        "risk difference": arms.difference(),
        "risk ratio": (ratio := arms.ratio()),
    }
    # An E-value speaks of confounding, so it goes with a comparison that confounding could bias.
    compared, source = "risk ratio", "treatment"
    if instrumented and instrumented.plain.scores.propensity is not None:
        compared, source = "risk ratio by assignment", "instrument"
        rows[compared] = _split(instrumented, offered, offered, level).ratio()
    elif instrumented:
        compared = "risk ratio if nothing is hidden"
        rows[compared] = _split(analysis.adjusted, _treatment, _treatment, level).ratio()
    estimate, low, high = rows[compared]
    strength = math.nan if math.isnan(estimate) else e_value(estimate)
    if not math.isnan(strength):
        rows["E-value"] = (strength, *_NONE[1:])
        rows["E-value of the interval"] = (e_value(min(max(low, 1.0), high)), *_NONE[1:])

    whose = _whose(arms.fit, headline, instrumented is not None)
    event = f"{design.outcome.name} = {design.outcome.levels[1]}"
    untreated, treated = (phrases.number(rows[f"risk if {arm}"][0]) for arm in ("untreated", "treated"))
    brief = f"{whose}, the risk of {event} is {treated} if treated and {untreated} if not"
    if not math.isnan(ratio[0]):
        brief += f": risk ratio {phrases.number(ratio[0])} ({phrases.interval(ratio[1:])})"
    text = f"{whose}, the chance that {event} with and without treatment."
    if not math.isnan(strength):
        if compared == "risk ratio" and analysis.options.assume != "randomised":
            brief += f". The E-value is {strength:.2f}"
        elif compared == "risk ratio by assignment":
            brief += f". The E-value of the {compared} is {strength:.2f}"
        text += (
            f" To explain away the {compared}, a hidden cause must be tied to both the {source} and the "
            "outcome by a risk ratio of at least the E-value."
        )
    if arms.counts.min() < _LEAST_EVENTS:
        text += f" An interval needs {_LEAST_EVENTS} rows with each outcome in an arm."
    if instrumented and not analysis.named:
        text += " The intervals take the instrument as given, without the search's own doubt."
    if not math.isclose(arms.fit.plain.estimate * design.unit, headline.estimate) and (
        instrumented or headline.is_adjusted
    ):
        text += " Rows are weighted otherwise than in the answer above, so the difference is not the same."
    table = pd.DataFrame.from_dict(rows, "index", columns=["estimate", "low", "high"])
    # The summary has them only if they rest on the same assumption as its answer.
    shown = headline.verdict != "weak" and (instrumented or headline.is_adjusted)
    return Section.of("risks", "Risks", text, table, f"{brief}." if shown else "")


def _whose(fit: Fit, headline: Answer, instrumented: bool) -> str:
    scores, design = fit.plain.scores, fit.controls.design
    on_treated = isinstance(scores, TreatedScores)
    if instrumented:
        return "Among treated compliers" if on_treated else "Among compliers"
    group = "among the treated" if on_treated else "over all rows"
    if not scores.doubly_robust and (len(fit.controls.features) or design.absorbed):
        group = "mostly among rows that could have had either treatment"
    assumed = headline.is_adjusted and headline.verdict == "identified"
    return group.capitalize() if assumed else f"If nothing is hidden, {group}"


def _treatment(block: Sample) -> Floats:
    return block.w


def _split(fit: Fit, exposure: RowFunction, instrument: RowFunction, level: float) -> _Arms:
    scores, design = fit.plain.scores, fit.controls.design
    events = _events(fit, exposure, instrument)

    def columns(block: Sample) -> Floats:
        exposed = events(block)[:, 0]
        return side_by_side(fit.plain.instrument(block), exposed - scores.y(block), exposed, scores.w(block))

    def counts(block: Sample) -> Floats:
        return np.bincount((2 * exposure(block) + block.y).astype(int), minlength=4).reshape(2, 2)

    return _Arms(fit, design.cached(columns), design.total(counts), level)


def _events(fit: Fit, exposure: RowFunction, instrument: RowFunction) -> RowFunction:
    """Y times the exposure, adjusted by the fit's own steps. It gives one column."""
    controls, scores, expected = fit.controls, fit.plain.scores, expected_outcome(fit)
    if not scores.doubly_robust or (propensity := scores.propensity) is None:
        return controls.partial_out(lambda block: (block.y * exposure(block))[:, None]).residuals

    def contrast(target: RowFunction) -> RowFunction:
        if isinstance(scores, TreatedScores):
            return scores.contrast([target])
        left = controls.partial_out(lambda block: side_by_side(instrument(block), target(block)))
        arms = arm_scores(controls, instrument, propensity, [target], left.residuals, left.gram)
        return lambda block: np.diff(arms(block))

    moved = (lambda block: scores.w(block)[:, None]) if exposure is _treatment else contrast(exposure)
    rest = contrast(lambda block: (block.y - expected(block)) * exposure(block))
    return lambda block: expected(block)[:, None] * moved(block) + rest(block)
