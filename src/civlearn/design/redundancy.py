"""Columns that repeat other columns, the treatment or the outcome."""

import numpy as np

from civlearn.arrays import Flags, Floats, Ints
from civlearn.errors import InputError

# Shares of variance left unexplained. The looser one allows for values rounded in a file.
_COLLINEAR = 1e-9
_RESTATED = 1e-6


def independent(covariance: Floats, order: Ints) -> Flags:
    """Which features add to the span of those before them in `order`."""
    factor = np.zeros((len(order), len(order)))
    keep = np.zeros(len(covariance), dtype=bool)
    ordered = covariance[np.ix_(order, order)]
    for position, feature in enumerate(order):
        left = ordered[position:, position] - factor[position:, :position] @ factor[position, :position]
        if left[0] > _COLLINEAR * max(ordered[position, position], 1.0):
            factor[position:, position] = left / np.sqrt(left[0])
            keep[feature] = True
    return keep


def linear_sources(covariance: Floats, target: int, among: Ints) -> Ints:
    """The features of which `target` is an exact linear function; none if it is not one."""
    slopes = np.linalg.solve(covariance[np.ix_(among, among)], covariance[among, target])
    variance = covariance[target, target]
    if variance - slopes @ covariance[among, target] > _RESTATED * variance:
        return among[:0]
    return among[np.abs(slopes) > 1e-2 * np.abs(slopes).max()]


def restates(feature: Floats, target: Floats) -> bool:
    """Whether one is a rising or falling function of the other, such as its log or a cut of it."""
    known = feature != 0  # a missing value sits exactly at the mean
    feature, target = feature[known], target[known]
    if len(feature) < 20:
        return False
    for source, result in ((feature, target), (target, feature)):
        order = np.argsort(source)
        steps = np.diff(result[order])
        monotone = (steps >= 0).all() or (steps <= 0).all()
        # A handful of rows can lie at one end by chance.
        spread = min((result > result.min()).sum(), (result < result.max()).sum()) >= 5
        if monotone and spread and not steps[np.diff(source[order]) == 0].any():
            return True
    return False


def refuse_restatement(sources: dict[str, list[str]], names: dict[str, str]) -> None:
    """`sources` and `names` map "treatment" and "outcome" to the offending columns and the role's own."""
    verbs = {"treatment": "determine", "outcome": "restate"}
    causes = [
        f"{', '.join(map(repr, columns))} {verbs[role]}{'s' * (len(columns) == 1)} the {role} {names[role]!r}"
        for role, columns in sources.items()
        if columns
    ]
    if causes:
        raise InputError(
            f"{'; '.join(causes)}. Nothing is left to compare: leave such a column out (--exclude), "
            "and keep only what was fixed before the treatment."
        )
