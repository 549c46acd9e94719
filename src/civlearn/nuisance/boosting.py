"""Boosted trees for what the built-in controls miss, used only when an instrument is strongly nonlinear in X.

What is left of E[Z | X] in the instrument biases the estimate, so there the extra seconds are worth paying.
"""

from civlearn.arrays import Floats
from civlearn.design.design import Design, Sample
from civlearn.inference.least_squares import residual, side_by_side, with_intercept
from civlearn.nuisance.cross_fitting import Request, cross_fit_learner
from civlearn.nuisance.selection import TermFinder
from civlearn.nuisance.sieve import Sieve

_MANY_TERMS = 10
_NONLINEAR_SHARE = 0.1  # of the variance that remains in the instrument
_MOST_ROWS = 300_000
_MOST_INSTRUMENTS = 5


def needs_boosting(design: Design, finder: TermFinder, sieve: Sieve) -> bool:
    instruments = len(design.instruments.features)
    if (
        design.count > _MOST_ROWS
        or len(sieve.terms) < _MANY_TERMS
        or not 0 < instruments <= _MOST_INSTRUMENTS
    ):
        return False
    z = design.subset(finder.rows.count).z[:]
    linear, curved = (
        residual(features, z, finder.rows).var(axis=0)
        for features in (with_intercept(finder.x), sieve.expand(finder.x))
    )
    return bool((linear > (1 + _NONLINEAR_SHARE) * curved).any())


def boosted(sample: Sample, x: Floats, seed: int) -> Floats:
    """Cross-fitted predictions of the instruments, the outcome and the treatment."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    trees = HistGradientBoostingRegressor(
        max_iter=300, max_leaf_nodes=16, early_stopping=True, random_state=0
    )
    targets = sample.rows.within(side_by_side(sample.z[:], sample.y, sample.w))
    return side_by_side(
        *(cross_fit_learner(trees, x, Request(sample.lookup(column)), sample, seed) for column in targets.T)
    )
