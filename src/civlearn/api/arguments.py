"""The arguments of `estimate`, checked."""

from dataclasses import replace
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import pandas as pd

from civlearn.design.roles import Roles
from civlearn.errors import InputError
from civlearn.io.frames import find_name
from civlearn.neural.settings import DeepIVSettings, NetworkSettings
from civlearn.nuisance.cross_fitting import split_learner
from civlearn.options import ASSUMPTIONS, METHODS, TARGETS, Options

if TYPE_CHECKING:
    from civlearn.graph import GraphLike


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


def check_together(roles: Roles, options: Options) -> None:
    method = options.method
    if method.name == "paper" and (roles.instruments or roles.candidates or options.assume):
        raise InputError("The paper's recipe learns its own instrument. Name none, or choose another method.")
    if method.second_stage == "deepiv" and roles.absorb:
        raise InputError(f"method={method.name!r} cannot absorb fixed effects. Name them as covariates.")


def roles_from_graph(graph: "GraphLike", frame: pd.DataFrame, roles: Roles, covariates_named: bool) -> Roles:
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
