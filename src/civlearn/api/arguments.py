"""The arguments of `estimate`, checked."""

import os
from collections.abc import Mapping, Sized
from dataclasses import replace
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import pandas as pd

from civlearn.design.formula.expressions import derive
from civlearn.design.roles import Roles, assign_roles, check_count
from civlearn.design.strata import with_strata
from civlearn.errors import InputError
from civlearn.io.frames import Names, find_name, find_names
from civlearn.neural.settings import DeepIVSettings, NetworkSettings
from civlearn.nuisance.learners import split_learner
from civlearn.options import ASSUMPTIONS, METHODS, TARGETS, Options

if TYPE_CHECKING:
    from civlearn.graph import GraphLike

_IN_A_FORMULA = ("outcome", "covariates", "instruments", "absorb", "exclude")
_NOT_COVARIATES = (
    "treatment",
    "outcome",
    "instruments",
    "candidates",
    "absorb",
    "cluster",
    "weights",
    "exclude",
)


def read_options(
    method: str,
    assume: str | None,
    target: str,
    level: Any,
    seed: Any,
    learner: Any,
    network: Any,
    deepiv: Any,
) -> Options:
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"The seed must be a whole number of 0 or more, not {seed!r}.")
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise InputError(f"The level must lie between 0 and 1, such as 0.9, not {level!r}.")
    if assume is not None:
        assume = find_name(assume, [*ASSUMPTIONS, "randomized"], "assumption").replace("ized", "ised")
    chosen = METHODS[find_name(method, METHODS, "method")]
    if learner is not None:
        split_learner(learner)
        if chosen.linear_controls:
            raise InputError(f"method={chosen.name!r} has linear controls, so it takes no learner.")
    for name, value, kind in (("network", network, NetworkSettings), ("deepiv", deepiv, DeepIVSettings)):
        if value is not None and not isinstance(value, kind):
            raise InputError(f"`{name}` must be a civlearn.{kind.__name__}.")
    target = find_name(target, TARGETS, "target")
    return Options(chosen, assume, target, float(level), int(seed), (), False, learner, network, deepiv)


def check_names(names: Mapping[str, Any], formula: str | None, graph: "GraphLike | None") -> None:
    if formula is None and (names["treatment"] is None or names["outcome"] is None):
        raise InputError("Name the treatment and the outcome, or give a formula.")
    given = [name for name in _IN_A_FORMULA if names[name] is not None] + ["graph"] * (graph is not None)
    if formula is not None and given:
        raise InputError(f"A formula gives the columns their roles, so it cannot be used with `{given[0]}`.")


def refuse_wide_file(data: Any, given: Mapping[str, Any]) -> None:
    """Refuse a text file of too many default covariates at once, without parsing its cells."""
    named = [given[role] for role in _NOT_COVARIATES if given[role] is not None]
    by_default = all(given[way] is None for way in ("covariates", "formula", "graph", "proxies"))
    if isinstance(data, str | os.PathLike) and by_default and all(isinstance(one, Sized) for one in named):
        from civlearn.io.read import least_width

        check_count(least_width(data) - sum(1 if isinstance(one, str) else len(one) for one in named))


def choose_roles(
    frame: pd.DataFrame,
    names: Mapping[str, Any],
    formula: str | None,
    graph: "GraphLike | None",
    options: Options,
) -> tuple[pd.DataFrame, Roles, dict[str, str]]:
    """The frame with any columns that the formula derives, the roles, and those columns' expressions."""
    if formula is None:
        roles = assign_roles(frame, **names, graph=graph is not None)
        if graph is not None:
            roles = _roles_from_graph(graph, frame, roles, names["covariates"] is not None)
        elif names["covariates"] is None:
            roles = with_strata(frame, roles, can_absorb=options.method.second_stage != "deepiv")
        return frame, roles, {}
    from civlearn.design.formula.model import read_model

    coded = find_names(names["categorical"], frame.columns)
    model = read_model(formula, frame, names["treatment"], coded)
    written = {
        "treatment": model.treatments,
        "outcome": model.outcome,
        "covariates": model.covariates,
        "instruments": model.instruments,
        "absorb": model.absorb,
        "categorical": model.categorical,
    }
    frame = derive(frame, model.derived)
    return frame, assign_roles(frame, **{**names, **written}), model.derived


def with_roles(options: Options, roles: Roles, modifiers: Names | None) -> Options:
    method = options.method
    if method.name == "paper" and (roles.instruments or roles.candidates or options.assume):
        raise InputError("The paper's recipe learns its own instrument. Name none, or choose another method.")
    if method.second_stage == "deepiv" and roles.absorb:
        raise InputError(
            f"method={method.name!r} cannot absorb fixed effects. Name them as covariates and as categorical."
        )
    if modifiers is not None:
        listed = [modifiers] if isinstance(modifiers, str | int) else modifiers
        known = (*roles.covariates, *roles.absorb)
        modifiers = tuple(dict.fromkeys(find_name(name, known, "covariate") for name in listed))
    return replace(
        options, candidates=roles.candidates, proxies=bool(roles.outcome_proxies), modifiers=modifiers
    )


def _roles_from_graph(graph: "GraphLike", frame: pd.DataFrame, roles: Roles, covariates_named: bool) -> Roles:
    from civlearn.graph import roles as read_roles

    if roles.endogenous:
        raise InputError("A graph is read for one treatment, and without proxies. Name the instruments.")
    if roles.candidates:
        raise InputError("A graph says which instruments are valid, so it cannot be used with candidates.")
    available = [name for name in frame.columns if name not in roles.excluded]
    named = roles.covariates if covariates_named else None
    instruments, given = read_roles(
        graph, roles.treatment, roles.outcome, available, named, roles.instruments or None
    )
    unused = [name for name in roles.covariates if name not in (*instruments, *given)]
    return replace(
        roles,
        instruments=tuple(instruments),
        covariates=tuple(given),
        left_out=dict.fromkeys(unused, "not in the graph's conditioning set"),
    )
