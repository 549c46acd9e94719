"""Sharpening a rough rule: exact thresholds, further conditions, and the direction of an oblique one."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import expit

from civlearn.arrays import Floats
from civlearn.inference.least_squares import side_by_side, solve
from civlearn.nuisance.bins import LEAST_ROWS
from civlearn.nuisance.forward import ForwardFit
from civlearn.nuisance.patterns import Axis, Condition, Rule

MOST_CONDITIONS = 3
_SOFTEST, _MOST_TURNS = 0.1, 16  # a step's softness is in standard deviations
_EDGE_ROWS = 8  # about as many as lie on the hardest step's slope


def sharpened(
    fit: ForwardFit, x: Floats, rule: Rule, narrower: Callable[[Rule], Condition], price: float
) -> Rule:
    """The best rule near `rule`. Each further condition must add `price` to its chi-squared."""
    gain, rule = aligned(fit, x, rule)
    while len(rule.conditions) < MOST_CONDITIONS:
        longer = replace(rule, conditions=(narrower(rule), *rule.conditions))
        whole, part = fit.fresh(side_by_side(rule.columns(x), longer.columns(x))).T
        part = part - whole * (whole @ part) / (whole @ whole + 1e-300)
        if (fit.left @ part) ** 2 < price / 2 * fit.noise * (part @ part):
            break  # even roughly placed, a real condition shows half of its worth
        more, longer = with_best_cuts(fit, x, longer)
        if more < gain + price:
            break
        gain, rule = more, longer
    return rule


def aligned(fit: ForwardFit, x: Floats, rule: Rule) -> tuple[float, Rule]:
    """The rule with its best thresholds and directions, and its chi-squared."""
    gain, rule = with_best_cuts(fit, x, rule)
    for position, condition in enumerate(rule.conditions):
        if len(condition.axis.features) > 1:
            more, turned = with_best_cuts(fit, x, _turned(fit, x, rule, position))
            gain, rule = (more, turned) if more > gain else (gain, rule)
    return gain, rule


def with_best_cuts(fit: ForwardFit, x: Floats, rule: Rule) -> tuple[float, Rule]:
    """Each threshold in turn, given the others, and then the first once more."""
    gain, count = 0.0, len(rule.conditions)
    for position in [*range(count), 0][: 2 * count - 1]:
        axis = rule.conditions[position].axis
        gain, condition = best_cut(fit, x, axis, _without(rule, position).columns(x))
        if condition is not None:
            rule = _with(rule, position, condition)
    return gain, rule


def best_cut(fit: ForwardFit, x: Floats, axis: Axis, others: Floats) -> tuple[float, Condition | None]:
    """The exact gain of every threshold, on both sides, from running sums along the axis."""
    values, inside = axis.values(x), np.flatnonzero(others)
    order = inside[np.argsort(values[inside])]
    values, column = values[order], fit.rows.weigh(others, power=0.5)[order]
    ends = np.flatnonzero(np.diff(values) > 1e-9)
    ends = ends[(ends >= LEAST_ROWS - 1) & (ends < len(order) - LEAST_ROWS)]
    if not len(ends):
        return 0.0, None
    running = side_by_side(column, fit.left[order], np.take(fit.design.T, order, axis=1).T)
    running *= column[:, None]
    np.cumsum(running, axis=0, out=running)

    def gains(places: np.ndarray) -> Floats:
        sums = np.concatenate([running[places], running[-1] - running[places]])
        size = sums[:, 0] - fit.held_share(sums[:, 2:])
        return (sums[:, 1] ** 2 / np.where(size > 1e-6 * sums[:, 0], size, np.inf)).reshape(2, -1) / fit.noise

    stride = 1 + len(ends) // 500
    rough = int(gains(ends[::stride]).max(axis=0).argmax()) * stride
    near = ends[max(rough - 4 * stride, 0) : rough + 4 * stride]
    exact = gains(near)
    # Alone, either side of a threshold is the same term, and rounding must not choose between them.
    above, best = np.unravel_index(np.argmax(exact * [[1.0], [1 + 1e-6]]), exact.shape)
    return float(exact[above, best]), Condition(
        axis, float(values[near[best] : near[best] + 2].mean()), bool(above)
    )


def _turned(fit: ForwardFit, x: Floats, rule: Rule, position: int) -> Rule:
    """Gauss-Newton on the weights of one condition, as a soft step that hardens."""
    condition, others = rule.conditions[position], _without(rule, position).columns(x)
    inputs = side_by_side(*condition.axis.inputs(x), -np.ones(len(x)))
    weights = np.array([*condition.axis.weights, condition.cut]) * (1 if condition.above else -1)
    softness = _SOFTEST
    for _ in range(_MOST_TURNS):
        weights /= (inputs @ weights).std()
        step = expit(inputs @ weights / softness)
        columns = fit.fresh(side_by_side(step, inputs * (step * (1 - step))[:, None]) * others[:, None])
        jump, *moves = solve(columns.T @ columns, columns.T @ fit.left, 1e-6)
        # The weights' length sets only the softness, so that part of the move is dropped.
        move = np.array(moves) / (jump or np.inf)
        move -= weights * (move @ weights) / (weights @ weights)
        length = float(np.linalg.norm(move))
        weights += softness * move / max(length, 1.0)
        softness *= 0.9 if length > 0.7 else 0.6  # hardened too soon, it could no longer travel
        if softness * len(x) < _EDGE_ROWS:
            break
    axis = replace(condition.axis, weights=tuple(weights[:-1].tolist()))
    return _with(rule, position, Condition(axis, float(weights[-1])))


def _without(rule: Rule, position: int) -> Rule:
    return replace(rule, conditions=rule.conditions[:position] + rule.conditions[position + 1 :])


def _with(rule: Rule, position: int, condition: Condition) -> Rule:
    return replace(
        rule, conditions=(*rule.conditions[:position], condition, *rule.conditions[position + 1 :])
    )
