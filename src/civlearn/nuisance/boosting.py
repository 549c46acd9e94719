"""Boosted trees for what the built-in controls miss, used only when an instrument is strongly nonlinear in X.

What is left of E[Z | X] in the instrument biases the estimate, so there the extra seconds are worth paying.
"""

from civlearn.arrays import Floats
from civlearn.inference.least_squares import residual, with_intercept
from civlearn.nuisance.controls import Controls
from civlearn.nuisance.cross_fitting import Request, cross_fit_learner

_MANY_TERMS = 10
_NONLINEAR_SHARE = 0.1  # of the variance that remains in the instrument
_MOST_ROWS = 300_000


def needs_boosting(controls: Controls, z: Floats, z_left: Floats) -> bool:
    if controls.linear or controls.learner is not None or len(z) > _MOST_ROWS:
        return False
    if len(controls.sieve.terms) < _MANY_TERMS:
        return False
    index, rows = controls.head_rows
    linear_left = residual(with_intercept(controls.finder.x), z[index], rows)
    return bool((linear_left.var(axis=0) > (1 + _NONLINEAR_SHARE) * z_left[index].var(axis=0)).any())


def boosted(controls: Controls, targets: Floats, left: Floats) -> Floats:
    """The residuals `left` of `targets`, less what cross-fitted trees add to the controls' own fits."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    rows, x = controls.sample.rows, controls.x(slice(None))
    trees = HistGradientBoostingRegressor(
        max_iter=300, max_leaf_nodes=16, early_stopping=True, random_state=0
    )
    by_trees = [cross_fit_learner(trees, x, Request(column), rows, controls.seed) for column in targets.T]
    return residual(with_intercept(*by_trees, targets - left), left, rows)
