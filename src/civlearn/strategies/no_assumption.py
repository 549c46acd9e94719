"""Only that the outcome is bounded: Manski's bounds, or Balke and Pearl's with a yes/no instrument."""

from dataclasses import replace

import numpy as np
import pandas as pd

from civlearn import phrases
from civlearn.arrays import Floats, Interval
from civlearn.design.design import Design, RowFunction, Sample
from civlearn.effects.average import Fit
from civlearn.effects.scores import arm_scores
from civlearn.effects.treated import TreatedScores
from civlearn.inference import bounds
from civlearn.inference.bounds import Bounds, Figures
from civlearn.inference.confidence import ConfidenceSet, scaled
from civlearn.inference.least_squares import side_by_side
from civlearn.section import Section
from civlearn.strategies import named
from civlearn.strategies.analysis import Analysis, Strategy
from civlearn.strategies.answer import Answer

_MANSKI, _BALKE_PEARL = "Manski", "Balke and Pearl"


def answer(analysis: Analysis) -> Answer | None:
    design, options = analysis.design, analysis.options
    if not design.treatment.binary or (limits := bounds.outcome_limits(design)) is None:
        return None
    unit = (limits[1] - limits[0]) * design.unit
    on_treated = options.target == "treated"
    everyone = _means(design, lambda block: _cells(block, limits))
    found = {_MANSKI: bounds.treated_bounds(everyone) if on_treated else bounds.effect_bounds(everyone)}
    ends = (end * design.outcome.scale + design.outcome.center for end in limits)
    scale = (
        "has two values"
        if design.outcome.binary
        else "lies from {:.4g} to {:.4g}".format(*np.round([*ends], 9))
    )
    assumption = f"Only that the outcome {scale}."
    whose, doubt, tests = "the effect on the treated" if on_treated else "everyone's effect", "", []

    if (fit := _with_two_arms(analysis)) is not None:
        alike = fit.plain.scores.doubly_robust and not isinstance(fit.plain.scores, TreatedScores)
        arms = _as_cautious_as(fit, (_doubly_robust if alike else _partially_linear)(fit, limits))
        largest, p_value = bounds.instrumental_inequality(arms)
        refuted = p_value < 1 - options.level
        tests.append(_inequality_section(largest, p_value, refuted))
        if refuted:
            doubt = " The data refute the instrument, so it is not used."
        elif not on_treated:
            found[_BALKE_PEARL] = bounds.effect_bounds(arms)
            assumption = f"Only that the outcome {scale}, and that the named instrument is valid."
            if not alike and (design.covariates.features or design.absorbed):
                whose += " (with the instrument, each kind of row counts by how much that varies in it)"

    name, best = list(found.items())[-1]
    exact = phrases.interval(scaled(best.ends, unit))
    return Answer(
        key="no_assumption",
        estimate=np.nan,
        confidence_set=lambda level: ConfidenceSet([best.interval(level)]).scaled(unit),
        assumption=assumption,
        evidence=f"{name}'s bounds, before sampling error: {exact}.{doubt}",
        sections=lambda: (_bounds_section(found, unit, options.level, whose), *tests),
    )


def _with_two_arms(analysis: Analysis) -> Fit | None:
    """The fit on the named instrument, if that is a single yes/no column."""
    fit = None if (own := analysis.shared(named.answer)) is None else own.fit
    return fit if fit is not None and fit.plain.scores.propensity is not None else None


def offered(block: Sample) -> Floats:
    return (block.z[:, 0] > 0).astype(float)


def expected_outcome(fit: Fit) -> RowFunction:
    """m, the outcome that the covariates predict.

    The arms' models start out alike, which suits Y W badly: in one arm it may be zero. So it is split into
    m W, whose score is m times that of W, and (Y - m) W, which is small in both arms.
    """
    return lambda block: block.y - fit.controls.projection.residuals(block)[:, -2]


def _cells(block: Sample, limits: Interval) -> Floats:
    return bounds.cells(block.w, block.y, block.w * block.y, limits)


def _means(design: Design, scores: RowFunction) -> Figures:
    means = design.mean(scores)
    return _figures(design, means, lambda block: (scores(block) - means) / design.count)


def _figures(design: Design, values: Floats, influence: RowFunction) -> Figures:
    covariance = design.score_covariance(influence) * design.correction(1, fixed_effects=False)
    return Figures(values, np.eye(len(values)), covariance, design.units - 1)


# An instrument may be valid only given the covariates, so each arm's cells are adjusted for them.
def _doubly_robust(fit: Fit, limits: Interval) -> Figures:
    """Each cell's share if everyone were in the first arm, and then if everyone were in the second."""
    controls, propensity, expected = fit.controls, fit.plain.scores.propensity, expected_outcome(fit)
    assert propensity is not None
    targets: list[RowFunction] = [lambda b: b.w, lambda b: b.y, lambda b: (b.y - expected(b)) * b.w]
    left = controls.partial_out(lambda block: side_by_side(offered(block), *(one(block) for one in targets)))
    scores = arm_scores(controls, offered, propensity, targets, left.residuals, left.gram)

    def cells(block: Sample) -> Floats:
        arms = scores(block).T.reshape(3, 2, -1).swapaxes(0, 1)
        return np.hstack([bounds.cells(w, y, expected(block) * w + rest, limits) for w, y, rest in arms])

    return _means(controls.design, controls.design.cached(cells))


def _partially_linear(fit: Fit, limits: Interval) -> Figures:
    """With e the propensity, the slope of z * cell on z is E[e (1 - e) P(cell | z = 1, x)] / E[e (1 - e)]."""

    def columns(block: Sample) -> Floats:
        z, values = offered(block)[:, None], _cells(block, limits)
        return side_by_side(z, (z - 1) * values, z * values)

    design, left = fit.controls.design, fit.controls.partial_out(columns)
    shares = left.gram[0, 1:] / left.gram[0, 0]

    def influence(block: Sample) -> Floats:
        z, values = np.hsplit(left.residuals(block), [1])
        return z * (values - z * shares) / left.gram[0, 0]

    spent = design.correction(left.parameters + 1) / design.correction(1, fixed_effects=False)
    return _figures(design, shares, lambda block: influence(block) * np.sqrt(spent))


def _as_cautious_as(fit: Fit, arms: Figures) -> Figures:
    """With few clusters, the arms get the fit's own degrees of freedom and its jackknife's wider errors."""
    stage = fit.plain
    wider = max(stage.cautious_error / max(stage.std_error, 1e-150), 1.0)
    return replace(arms, covariance=arms.covariance * wider**2, dof=stage.dof)


def _bounds_section(found: dict[str, Bounds], unit: float, level: float, whose: str) -> Section:
    table = pd.DataFrame(
        [np.multiply([*one.ends, *one.interval(level)], unit) for one in found.values()],
        index=list(found),
        columns=["lower_bound", "upper_bound", "low", "high"],
    )
    text = (
        f"The least and the most that {whose} can be, whatever is hidden. Manski's bounds assume nothing more"
    )
    if _BALKE_PEARL in found:
        text += ". Balke and Pearl's take the instrument as valid, but allow people who defy it"
    return Section.of("bounds", "Bounds", f"{text}. The interval adds sampling error.", table)


def _inequality_section(largest: float, p_value: float, refuted: bool) -> Section:
    finding = "The data break the instrumental inequality: the instrument cannot be valid."
    text = "If the instrument is valid, each of four sums of chances is at most 1 (Pearl's inequality). "
    text += finding if refuted else "The data allow that, which proves little: only a gross fault would show."
    table = pd.DataFrame({"statistic": [largest], "p_value": [p_value]}, index=["largest sum"])
    return Section.of(
        "instrumental_inequality", "The instrumental inequality", text, table, finding * refuted
    )


STRATEGY = Strategy(answer)
