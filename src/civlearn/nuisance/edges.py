"""Slanting, round and shifting thresholds, which first show only as a corner or a change of slope."""

from collections.abc import Sequence, Set
from dataclasses import replace

import numpy as np

from civlearn.arrays import Floats
from civlearn.inference.least_squares import least_squares, with_intercept
from civlearn.nuisance.bins import Bins
from civlearn.nuisance.forward import ForwardFit
from civlearn.nuisance.patterns import Axis, Condition, Rule, pattern_columns
from civlearn.nuisance.rules import aligned, best_cut, with_best_cuts

_DIRECTIONS = 12
_SHIFTS = 8.0  # the chi-squared of a subgroup's own threshold
_NEAR, _TILTS = 0.15, 2.0  # the share of rows along an edge, and a feature's standard errors there
_ROUGH = 0.6  # of a corner's gain; the edge behind it gains as much before it is aligned


def other_edges(
    fit: ForwardFit, x: Floats, corners: Sequence[Rule], graded: Set[int], flags: Sequence[int]
) -> list[Rule]:
    """The edges that the `corners`, best first, may be rough forms of. Features are `graded` or `flags`."""
    found = [_by_subgroup(fit, x, feature, flags) for feature in sorted(corners[0].features & graded)[:1]]
    pairs = (tuple(sorted(corner.features & graded)) for corner in corners)
    if pair := next((one for one in pairs if len(one) == 2), None):
        found += [_slanting(fit, x, pair), _round(fit, x, pair)]
    rough = list(filter(None, found))
    to_beat, *gains = fit.gains(pattern_columns(x, [corners[0], *rough]))[0]
    least = -np.inf if fit.is_small else _ROUGH * to_beat
    return [aligned(fit, x, rule)[1] for rule, gain in zip(rough, gains, strict=True) if gain > least]


def with_more_weights(fit: ForwardFit, x: Floats, rule: Rule, features: Sequence[int]) -> Rule:
    """A threshold on a weighted sum takes in each feature that tilts the residuals along its edge."""
    (condition, *others), gain = rule.conditions, fit.gains(rule.columns(x)[:, None])[0][0]
    axis = condition.axis
    if others or rule.slope is not None or len(axis.features) < 2 or axis.quadratic:
        return rule
    distance = np.abs(axis.values(x) - condition.cut)
    near = np.flatnonzero(distance <= np.quantile(distance, _NEAR))
    fresh = fit.fresh(rule.columns(x)[:, None])[:, 0]
    left = (fit.left - fresh * (fresh @ fit.left) / (fresh @ fresh + 1e-300))[near]
    products = x[near][:, features] * (left - left.mean())[:, None]
    scores = np.abs(products.sum(axis=0)) / (np.linalg.norm(products, axis=0) + 1e-300)
    added = [
        j for j, score in zip(features, scores, strict=True) if score > _TILTS and j not in axis.features
    ]
    if not added:
        return rule
    axis = Axis((*axis.features, *added), (*axis.weights, *[0.0] * len(added)))
    wider = aligned(fit, x, Rule((replace(condition, axis=axis),)))[1]
    return wider if fit.gains(wider.columns(x)[:, None])[0][0] > gain + _SHIFTS * len(added) else rule


def _by_subgroup(fit: ForwardFit, x: Floats, feature: int, flags: Sequence[int]) -> Rule | None:
    """A threshold on one feature that each two-valued feature may shift, as a cutoff may differ by region."""
    axis, rest, found = Axis((feature,)), np.ones(len(x)), []
    for j in flags:
        ends = x[:, j].min(), x[:, j].max()
        common, rare = sorted(ends, key=abs)  # the feature is centred
        gain, own = best_cut(fit, x, axis, 1.0 * (x[:, j] == rare))
        if own is not None and gain > _SHIFTS:
            found.append((j, own.cut, rare - common))
            rest *= x[:, j] != rare
    if not found or (base := best_cut(fit, x, axis, rest)[1]) is None:
        return None
    shifted, cuts, gaps = zip(*found, strict=True)
    axis = Axis((feature, *shifted), (1.0, *((base.cut - np.array(cuts)) / gaps).tolist()))
    return with_best_cuts(fit, x, Rule((Condition(axis, base.cut),)))[1]


def _slanting(fit: ForwardFit, x: Floats, pair: tuple[int, ...]) -> Rule:
    """A rough threshold on a weighted sum of two features, from a scan of every direction."""
    angles = (np.arange(_DIRECTIONS) + 0.5) * np.pi / _DIRECTIONS
    axes, pulls = [Axis(pair, (float(np.cos(angle)), float(np.sin(angle)))) for angle in angles], fit.pulls
    rules = [
        Rule((Condition(own.axis, own.best_step(own.sums(pulls))[1]),))
        for own in (Bins(one, x) for one in axes)
    ]
    return rules[int(fit.gains(pattern_columns(x, rules))[0].argmax())]


def _round(fit: ForwardFit, x: Floats, pair: tuple[int, ...]) -> Rule:
    """A rough threshold on the target's best quadratic in two features."""
    axis = Axis(pair, quadratic=True)
    slopes = least_squares(with_intercept(*axis.inputs(x)), fit.target, fit.rows)[1:]
    rule = Rule((Condition(replace(axis, weights=tuple(slopes.tolist())), 0.0),))
    return with_best_cuts(fit, x, rule)[1]
