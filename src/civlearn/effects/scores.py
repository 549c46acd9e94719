"""Orthogonal scores, which small errors in the controls do not bias: partially linear, or doubly robust."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from civlearn.arrays import Floats
from civlearn.design.design import RowFunction, Sample
from civlearn.effects.treated import by_imputation, treated_scores, weighted_by_odds
from civlearn.errors import InputError
from civlearn.inference.least_squares import side_by_side, solve
from civlearn.inference.projection import Projection
from civlearn.inference.scores import Scores
from civlearn.nuisance.controls import Controls
from civlearn.nuisance.cross_fitting import Request

_WORST_OVERLAP = 5.0  # the factor by which weighting everyone equally may raise the variance
_LEAST_ARM = 25


def adjustment_scores(controls: Controls) -> Scores:
    """Adjustment is the case in which the treatment is its own instrument."""
    check_treatment_varies(controls)
    design, projection, order = controls.design, controls.projection, [-1, -2, -1]
    plain = _scores(controls, projection)
    columns = design.cached(lambda block: plain.outcomes(block)[:, [1, 0, 1]])
    scores = replace(plain, columns=columns, count=1, gram=projection.gram[np.ix_(order, order)])
    scores = _two_valued(controls, scores, _treatment) if design.treatment.binary else scores
    return replace(scores, drift=_drift(controls, slice(-1, None)))


def named_scores(controls: Controls) -> Scores:
    design = controls.design
    scores, layout = _scores(controls, controls.projection, lambda block: block.z[:]), design.instruments
    two_valued = scores.count == 1 and not layout.continuous[0]
    if _is_determined(controls, slice(-2), two_valued):
        raise InputError(
            f"The covariates determine the instrument {', '.join(map(repr, layout.columns))}: among similar "
            "rows it does not vary, so it cannot identify the effect given them. Leave a covariate out "
            "only if it was computed from the instrument or measured after it. If a threshold or a product "
            "of covariates defines it, an estimate must assume that their own effects are straight lines: "
            "use method='linear'."
        )
    check_treatment_varies(controls)
    drift = _drift(controls, slice(-2))
    if not two_valued:
        return replace(scores, drift=drift)
    # As 0 and 1, so that its slopes are the differences between its arms.
    per_step = np.array([layout.features[0].scale / layout.features[0].step, 1, 1])
    columns = design.cached(lambda block: scores.columns(block) * per_step)
    stepped = replace(scores, columns=columns, gram=controls.projection.gram * np.outer(per_step, per_step))
    return replace(_two_valued(controls, stepped, lambda block: 1.0 * (block.z[:, 0] > 0)), drift=drift)


def residual_scores(controls: Controls, z: RowFunction, y: RowFunction | None = None) -> Scores:
    """Partially linear scores for any instruments, and any outcome."""
    columns = controls.partial_out(lambda block: side_by_side(z(block), y(block) if y else block.y, block.w))
    return _scores(controls, columns, z)


def check_treatment_varies(controls: Controls) -> None:
    treatment = controls.design.treatment
    if _is_determined(controls, slice(-1, None), treatment.binary):
        given = "covariates and fixed effects" if controls.design.absorbed else "covariates"
        raise InputError(
            f"The {given} together determine the treatment {treatment.name!r}, so no similar rows differ in "
            "it. Leave out (--exclude) a column that only restates the treatment. If they really assign it, "
            "these data cannot show its effect."
        )


def _drift(controls: Controls, instruments: slice) -> float:
    """How far any boosted trees moved 2SLS on these columns of the projection."""
    if (rough := controls.projection_without_trees) is None:
        return 0.0
    estimates = []
    for gram in (rough.gram, controls.projection.gram):
        moments = solve(gram[instruments, instruments], gram[instruments, -1]) @ gram[instruments, -2:]
        estimates.append(moments[0] / (moments[1] + 1e-300))
    return float(np.ptp(estimates))


def _treatment(block: Sample) -> Floats:
    return block.w


def _is_determined(controls: Controls, columns: slice, two_valued: bool) -> bool:
    design = controls.design
    left = np.diag(controls.projection.gram)[columns] / design.count
    if columns.stop is None and two_valued:
        share = float(design.mean(_treatment))
        left = left / (share * (1 - share))
    # A few hard cases keep a classifier from reaching zero even when a rule fixes the column.
    # Fixed effects may leave little and still leave enough.
    flexible = not (controls.linear or design.absorbed)
    return bool((left < (1e-9 if not flexible else 0.01 if two_valued else 1e-5)).all())


def _scores(controls: Controls, projection: Projection, raw: RowFunction | None = None) -> Scores:
    count = len(projection.gram) - 2
    return Scores(
        controls.design,
        projection.residuals,
        count,
        projection.parameters,
        projection.regressors,
        projection.gram,
        raw=raw,
    )


def _two_valued(controls: Controls, plain: Scores, z: RowFunction) -> Scores:
    design, head = controls.design, controls.head
    if controls.can_cross_fit:
        fitted = controls.predict([Request(z, probability=True)])
        scores = replace(plain, propensity=lambda block: fitted(block)[:, 0])
    else:
        scores = replace(plain, propensity=lambda block: np.clip(z(block) - plain.z(block)[:, 0], 0, 1))
    units_by_arm = [np.count_nonzero(head.rows.unit_sums(arm)) for arm in (z(head), 1 - z(head))]
    can_weight = controls.can_cross_fit and design.treatment.binary and min(units_by_arm) >= _LEAST_ARM
    if controls.target == "treated":
        return _for_treated(controls, z, scores, bool(can_weight))
    if can_weight and _overlap_is_good(fitted(head)[:, 0]):
        return _doubly_robust(controls, z, scores)
    return scores


def _overlap_is_good(propensity: Floats) -> bool:
    spread = np.maximum(propensity * (1 - propensity), 1e-4)
    return bool(spread.mean() * (1 / spread).mean() < _WORST_OVERLAP)


def _for_treated(controls: Controls, z: RowFunction, plain: Scores, can_weight: bool) -> Scores:
    propensity = plain.propensity
    assert propensity is not None and plain.gram is not None
    other = int(plain.gram[0, 2] < 0)  # the arm that does not encourage treatment

    def arm(block: Sample) -> Floats:
        return np.abs(other - z(block))

    def cross_fitted(targets: Sequence[RowFunction]) -> RowFunction:
        def values(block: Sample) -> Floats:
            return side_by_side(*(target(block) for target in targets))

        pooled = controls.partial_out(lambda block: side_by_side(z(block), values(block)))
        requests = _arm_requests(z, targets, pooled.residuals, pooled.gram)[other::2]
        fitted = controls.predict(requests)
        return lambda block: values(block) - fitted(block)

    if not can_weight:
        return treated_scores(plain, arm, 1 - 2 * other, *by_imputation(controls, arm))
    weights = weighted_by_odds(plain, arm, lambda block: np.abs(other - propensity(block)))
    return treated_scores(plain, arm, 1 - 2 * other, weights, cross_fitted)


def _doubly_robust(controls: Controls, z: RowFunction, plain: Scores) -> Scores:
    design, propensity = controls.design, plain.propensity
    assert propensity is not None and plain.gram is not None
    targets = [lambda block: block.y, *([] if z is _treatment else [_treatment])]
    arms = arm_scores(controls, z, propensity, targets, plain.columns, plain.gram)

    def columns(block: Sample) -> Floats:
        values, ones = arms(block), np.ones(block.count)
        y, *w = (values[:, 1::2] - values[:, ::2]).T
        return side_by_side(ones, y, w[0] if w else ones)

    return Scores(
        design, design.cached(columns), 1, plain.absorbed, doubly_robust=True, propensity=propensity
    )


def arm_scores(
    controls: Controls,
    z: RowFunction,
    propensity: RowFunction,
    targets: Sequence[RowFunction],
    residuals: RowFunction,
    gram: Floats,
) -> RowFunction:
    """Each row's doubly robust score for the mean of each target if all had z = 0, and if all had z = 1.

    `residuals` are z and then the targets, less what the controls fit; `gram` is theirs.
    """
    design, fitted = controls.design, controls.predict(_arm_requests(z, targets, residuals, gram))
    # The floor stops one row from outweighing the rest, and fades as rows grow.
    share = float(design.mean(z))
    floor = min(5 / (np.sqrt(design.count) * np.log(design.count)), min(share, 1 - share) / 4)

    def scores(block: Sample) -> Floats:
        on, chance, means = z(block) == 1, propensity(block), fitted(block).T
        weights = ~on / np.maximum(1 - chance, floor), on / np.maximum(chance, floor)
        return side_by_side(
            *(mean + weights[j % 2] * (targets[j // 2](block) - mean) for j, mean in enumerate(means))
        )

    return scores


def _arm_requests(
    z: RowFunction, targets: Sequence[RowFunction], residuals: RowFunction, gram: Floats
) -> list[Request]:
    def request(column: int, target: RowFunction, arm: int) -> Request:
        effect = gram[0, column] / gram[0, 0]

        def pooled(block: Sample) -> Floats:
            """The partially linear fit, moved to this arm. The arm's own model starts from it."""
            left = residuals(block)
            return target(block) - left[:, column] + effect * (left[:, 0] + arm - z(block))

        return Request(target, among=lambda block: z(block) == arm, offset=pooled)

    return [request(*target, arm) for target in enumerate(targets, 1) for arm in (0, 1)]
