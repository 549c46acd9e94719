"""Clusters that are also strata: assignment differs between them, and still varies within them."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from civlearn.arrays import Floats, Ints
from civlearn.design.columns import level_codes, read_groups
from civlearn.design.roles import Roles
from civlearn.io.values import parse

_EVIDENCE = 0.01  # a p-value
_LEAST_WITHIN = 0.1  # of a column's variance; with less, the clusters were assigned nearly as wholes


def with_strata(frame: pd.DataFrame, roles: Roles) -> Roles:
    """Absorb such clusters, which would have been default covariates had they not been named."""
    ways = [name for name in roles.clusters if name not in (*roles.absorb, *roles.covariates)]
    if not ways:
        return roles
    treatment = parse(frame[roles.treatment]).numbers
    assigned = [_scores(frame[name], name in roles.categorical, treatment) for name in roles.instruments]
    for name in ways:
        codes = read_groups(frame[name])
        own = _compare(treatment, codes)
        found = [_compare(column, codes) for column in assigned] or [own]
        within, p_values = zip(*found, strict=True)
        if min(own[0], max(within)) >= _LEAST_WITHIN and min(p_values) * len(found) < _EVIDENCE:
            note = f"The clusters {name!r} are fixed effects too, since assignment differs between them."
            roles = replace(roles, absorb=(*roles.absorb, name), readings=roles.readings | {name: note})
    return roles


def _scores(column: pd.Series, coded: bool, treatment: Floats) -> Floats:
    """An instrument's numbers; for a category, each level's mean treatment."""
    values = parse(column, as_category=coded).on_scale()
    if not values.is_category:
        return values.numbers
    return pd.Series(treatment).groupby(level_codes(values)).transform("mean").to_numpy() + 0 * values.numbers


def _compare(values: Floats, codes: Ints) -> tuple[float, float]:
    """By analysis of variance: the share of it within groups, and the p-value of equal means."""
    known = ~np.isnan(values) & (codes >= 0)
    values, codes = values[known], codes[known]
    sizes = np.bincount(codes)
    groups, spare = np.count_nonzero(sizes) - 1, len(values) - np.count_nonzero(sizes)
    if groups < 1 or spare < 1 or not np.ptp(values):
        return 0.0, 1.0
    values = (values - values.mean()) / values.std()
    between = float(np.sum(np.bincount(codes, values) ** 2 / np.maximum(sizes, 1)))
    within = max(len(values) - between, 1e-12)
    return within / len(values), float(fdtrc(groups, spare, between / groups / (within / spare)))
