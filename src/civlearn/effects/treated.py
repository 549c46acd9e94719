"""Scores for the effect on the treated: each treated row against its predicted outcome without treatment.

With a yes/no instrument the treated compliers are the compliers in the arm that encourages treatment, so the
same contrast of that arm with the other serves (Frolich and Lechner, 2010).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from civlearn.arrays import Floats
from civlearn.design.design import Design, RowFunction, Sample
from civlearn.errors import InputError
from civlearn.inference.least_squares import side_by_side
from civlearn.inference.projection import project
from civlearn.inference.scores import Scores
from civlearn.nuisance.controls import Controls
from civlearn.options import Options

_FAINT = 1e-6  # the weight of the treated in the fit to the untreated
_LEAST_REACH = 0.02

# From targets to each one's residual from a fit to the other arm, as columns.
Residuals = Callable[[Sequence[RowFunction]], RowFunction]


@dataclass(frozen=True, kw_only=True)
class TreatedScores(Scores):
    pooled: Scores  # the partially linear scores on all rows
    reach: float  # the share of the treated arm that has comparable rows in the other
    contrast: Residuals  # adjusts any other outcomes as the outcome was
    weights: RowFunction  # about 1 in the treated arm; the rows that it is compared with have the rest

    @property
    def is_weighted(self) -> bool:
        return True

    def comparison(self) -> tuple[RowFunction, RowFunction | None]:
        return self.weights, self.pooled.regressors


def check_target(design: Design, options: Options) -> None:
    if options.target != "treated":
        return
    if not design.treatment.binary:
        raise InputError(
            f'target="treated" needs a treatment with two values. {design.treatment.name!r} has more, so no '
            "rows are simply the treated. Leave the target out."
        )
    if design.endogenous.features:
        raise InputError('target="treated" does not apply to several treatments, or to proxies.')
    if options.method.second_stage not in ("jive", "2sls"):
        raise InputError(
            f'method={options.method.name!r} cannot give target="treated". Use "auto" or "linear".'
        )


def weighted_by_odds(plain: Scores, arm: RowFunction, chance: RowFunction) -> RowFunction:
    """1 in the arm and -e / (1 - e) outside it. Where e is so near 1 that few rows compare, both fade."""
    design = plain.design
    share = float(design.mean(arm))
    rows = max(share * design.count, 3)
    floor = min(5 / (np.sqrt(rows) * np.log(rows)), (1 - share) / 4)

    def raw(block: Sample) -> Floats:
        return (arm(block) - chance(block)) / np.maximum(1 - chance(block), floor)

    inside, outside = design.mean(
        lambda block: side_by_side(arm(block), arm(block) - 1) * raw(block)[:, None]
    )
    return lambda block: raw(block) * np.where(arm(block), 1.0, inside / outside)


def by_imputation(controls: Controls, arm: RowFunction) -> tuple[RowFunction, Residuals]:
    """Least squares on the rows outside the arm, as in Kline (2011) and Borusyak, Jaravel and Spiess (2024).

    Rows in the arm keep a faint weight, so those that no other row predicts are fitted exactly and drop out.
    """

    def faint(block: Sample) -> Floats:
        return np.where(arm(block), _FAINT, 1.0)

    def residuals(targets: Sequence[RowFunction]) -> RowFunction:
        def values(block: Sample) -> Floats:
            return side_by_side(*(target(block) for target in targets))

        if controls.design.absorbed:
            sample = controls.design.in_memory('target="treated" with fixed effects')
            weights, effects = sample.rows.weigh(sample.values(faint)), sample.rows.fixed_effects
            assert effects is not None
            rows = replace(sample.rows, weights=weights, fixed_effects=replace(effects, weights=weights))
            return project(replace(sample, rows=rows), controls.regressors, values).residuals

        def times(function: RowFunction, power: float) -> RowFunction:
            return lambda block: function(block) * faint(block)[:, None] ** power

        scaled = project(controls.design, times(controls.regressors, 0.5), times(values, 0.5))
        return times(scaled.residuals, -0.5)

    own = residuals([arm])
    return (lambda block: own(block)[:, 0] * faint(block) / _FAINT), residuals


def treated_scores(
    plain: Scores, arm: RowFunction, sign: float, weights: RowFunction, residuals: Residuals
) -> TreatedScores:
    """`sign` is -1 if the encouraged `arm` is the instrument's lower one."""
    design = plain.design
    share, reached = design.mean(lambda block: side_by_side(arm(block), arm(block) * weights(block)))
    if reached < _LEAST_REACH * share:
        raise InputError(
            "Hardly any treated row has untreated rows like it, so their effect cannot be shown."
        )

    def contrast(targets: Sequence[RowFunction]) -> RowFunction:
        left = residuals(targets)
        return lambda block: left(block) * (weights(block) * sign / reached)[:, None]

    outcomes = contrast([lambda block: block.y, lambda block: block.w])
    return TreatedScores(
        design,
        design.cached(lambda block: side_by_side(np.ones(block.count), outcomes(block))),
        1,
        plain.absorbed,
        doubly_robust=True,
        propensity=plain.propensity,
        pooled=plain,
        reach=float(reached / share),
        contrast=contrast,
        weights=weights,
    )
