"""Under default covariates, naming a column as the cluster does not take it out of the controls."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from civlearn.arrays import Flags, Floats, Ints
from civlearn.design.codes import mostly_shared
from civlearn.design.columns import read_groups
from civlearn.design.fixed_effects import FixedEffects, compact
from civlearn.design.recognise import is_time
from civlearn.design.roles import Roles
from civlearn.io.values import parse

_FIRST_ROWS = 20_000  # what varies within the groups in these rows does so in all


def with_strata(frame: pd.DataFrame, roles: Roles, can_absorb: bool) -> Roles:
    """Clusters become fixed effects, unless they were assigned as wholes. Time is then still a trend.

    No test of whether assignment differs between them decides it: a bias can be far too large to ignore
    while such a test is still in doubt.
    """
    for name in roles.clusters:
        if name in (*roles.absorb, *roles.covariates, *roles.instruments, *roles.readings):
            continue
        codes = read_groups(frame[name])
        if mostly_shared(np.bincount(codes[codes >= 0])) and _leaves_a_comparison(frame, roles, codes):
            note = (
                f"The clusters {name!r} are fixed effects too. To compare across them, name the covariates."
            )
            if can_absorb:
                roles = replace(roles, absorb=(*roles.absorb, name))
            else:
                coded = (*roles.categorical, name)
                roles = replace(roles, covariates=(*roles.covariates, name), categorical=coded)
        elif is_time(frame[name]):
            note = f"The clusters {name!r} are also used as time."
            roles = replace(roles, covariates=(*roles.covariates, name))
        else:
            continue
        roles = replace(roles, readings=roles.readings | {name: note})
    return roles


def _leaves_a_comparison(frame: pd.DataFrame, roles: Roles, codes: Ints) -> bool:
    """Whether every treatment and candidate, and enough instruments, would vary within the fixed effects."""
    needed = (roles.treatment, *roles.endogenous, *roles.candidates)
    columns = [parse(frame[n], as_category=n in roles.categorical) for n in (*needed, *roles.instruments)]
    terms = np.array([len(c.levels) - 1 if c.is_category else 1 for c in columns[len(needed) :]], dtype=int)
    factors = [codes, *(read_groups(frame[name]) for name in roles.absorb)]
    for rows in (slice(_FIRST_ROWS), slice(None))[: 1 + (len(frame) > _FIRST_ROWS)]:
        varying = _vary(np.transpose([c.numbers[rows] for c in columns]), [own[rows] for own in factors])
        instrumented = not roles.instruments or terms @ varying[len(needed) :] > len(roles.endogenous)
        if varying[: len(needed)].all() and instrumented:
            return True
    return False


def _vary(values: Floats, factors: Sequence[Ints]) -> Flags:
    known = ~np.isnan(values).any(axis=1) & (np.min(factors, axis=0) >= 0)
    if not known.any():
        return np.zeros(values.shape[1], dtype=bool)
    effects = FixedEffects(("",) * len(factors), tuple(compact(codes[known]) for codes in factors))
    return np.asarray(effects.remove(values[known] - values[known][0]).any(axis=0))
