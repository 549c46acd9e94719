"""Dozens to thousands of named candidates, each perhaps too weak to imply an effect by itself."""

import numpy as np
from scipy.special import erfc

from civlearn.arrays import Flags, Floats
from civlearn.design.design import Sample
from civlearn.inference import plurality
from civlearn.inference.least_squares import side_by_side, solve
from civlearn.inference.reduced_form import ReducedForm, reduced_form
from civlearn.nuisance.controls import Controls
from civlearn.strategies.search.measure import scale_of
from civlearn.strategies.search.posterior import Posterior
from civlearn.strategies.search.settings import SETTINGS
from civlearn.strategies.search.verdict import Account, Finding, ranked


def among_many(controls: Controls) -> Finding:
    """The candidates are the features that `controls` leaves out. Each is taken given all the others.

    The many-weak model needs independent errors, and the slopes of correlated columns have correlated ones.
    So there it only says which are invalid. Those become controls; the rest are rotated and weighed anew.
    """
    design, named = controls.design, controls.excluded
    assert named is not None

    def features(block: Sample) -> Floats:
        return side_by_side(controls.sieve.expand(controls.x(block)), block.x[:, named])

    form = reduced_form(design, features, controls=features(design.subset(1)).shape[1] - int(named.sum()))
    scale, owner = scale_of(form, design.count), design.covariates.owner[named]

    def weigh(slopes: Floats, covariances: Floats) -> plurality.Plurality:
        return plurality.weigh(
            slopes, covariances, prior=lambda at: scale.prior(at, SETTINGS.interval_prior), asserted=True
        )

    found = weigh(form.slopes.T, np.einsum("aibi->iab", form.covariance))
    chances, valid = found.chance_valid, found.valid
    information = solve(form.bread, np.eye(len(owner)))
    inflation = np.diag(information) * np.diag(form.bread) * (1 - len(owner) / design.count)
    if np.mean(inflation) > SETTINGS.inflated and (kept := chances > 0.5).sum() > 1:
        found = weigh(*_rotated(form, information, kept))
        valid = np.outer(chances, found.mass)

    nothing = np.zeros(len(found.effects))
    # The level at which an infinite effect's likelihood ratio is no longer rejected.
    unbounded = float(erfc(np.sqrt(max(-np.log(found.far + 1e-300), 0.0))))
    posterior = Posterior(found.effects, found.mass, nothing, valid, nothing, unbounded=unbounded)
    validity = {int(j): float(chances[owner == j].mean()) for j in np.unique(owner)}
    if design.units < SETTINGS.least_units:
        return Finding("few_units", posterior, validity)
    low, high = posterior.interval(SETTINGS.sure)
    if np.isinf(high - low):
        return Finding("no_candidate", posterior, validity)
    peaks, rivals = ranked(posterior, posterior, by_size=False)
    accounts = tuple(
        Account(peak.quantile(0.5), peak, columns, separate=len(columns))
        for peak in peaks
        for columns in [tuple(np.unique(owner[list(peak.likely_valid)]).tolist())]
    )
    narrow = high - low < SETTINGS.widest * scale.spread
    cause = "rivals" if rivals > 1 else "agreement" if narrow else "imprecise"
    return Finding(cause, posterior, validity, accounts, rivals, peaks[0], columns=accounts[0].columns)


def _rotated(form: ReducedForm, information: Floats, kept: Flags) -> tuple[Floats, Floats]:
    """Slopes on the uncorrelated columns nearest to the kept ones: Z (Z'Z)^(-1/2) (Loewdin, 1950)."""
    strengths, axes = np.linalg.eigh(information[np.ix_(kept, kept)])
    root = axes * np.sqrt(np.maximum(strengths, 0)) @ axes.T
    covariance = form.covariance[:, kept][..., kept]
    variances = [[(root @ covariance[a, :, b] * root).sum(axis=1) for b in range(2)] for a in range(2)]
    return root @ form.slopes[:, kept].T, np.transpose(variances, (2, 0, 1))
