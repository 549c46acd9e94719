"""`civlearn.estimate`."""

import platform
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import pandas as pd

from civlearn import __version__
from civlearn.assemble import assemble
from civlearn.design.prepare import prepare
from civlearn.design.roles import Roles, assign_roles
from civlearn.errors import InputError
from civlearn.io.frames import Name, Names, as_frame, find_name
from civlearn.neural.settings import DeepIVSettings, NetworkSettings
from civlearn.nuisance.cross_fitting import split_learner
from civlearn.options import ASSUMPTIONS, DEFAULT_LEVEL, METHODS, TARGETS, Options
from civlearn.presentation import Result
from civlearn.progress import progress
from civlearn.result import Call
from civlearn.strategies.analysis import Analysis

if TYPE_CHECKING:
    from civlearn.graph import GraphLike


def estimate(
    data: Any,
    treatment: Name | Sequence[Name] | None = None,
    outcome: Name | None = None,
    *,
    covariates: Names | None = None,
    instruments: Names | None = None,
    candidates: Names | None = None,
    proxies: Mapping[str, Names] | None = None,
    assume: str | None = None,
    absorb: Names | None = None,
    cluster: Names | None = None,
    weights: Name | None = None,
    target: str = "all",
    level: float = DEFAULT_LEVEL,
    method: str = "auto",
    seed: int = 0,
    exclude: Names | None = None,
    categorical: Names | None = None,
    treated: Any = None,
    event: Any = None,
    graph: "GraphLike | None" = None,
    learner: Any = None,
    network: NetworkSettings | None = None,
    deepiv: DeepIVSettings | None = None,
) -> Any:
    """Estimate the effect of `treatment` on `outcome`, allowing for a hidden confounder."""
    options = _options(method, assume, target, level, seed, learner, network, deepiv)
    if treatment is None or outcome is None:
        raise InputError("Name the treatment and the outcome, or give a formula.")
    frame = as_frame(data)
    roles = assign_roles(
        frame,
        treatment=treatment,
        outcome=outcome,
        covariates=covariates,
        instruments=instruments,
        candidates=candidates,
        proxies=proxies,
        absorb=absorb,
        cluster=cluster,
        weights=weights,
        exclude=exclude,
        categorical=categorical,
    )
    if graph is not None:
        roles = _roles_from_graph(graph, frame, roles, covariates is not None)
    options = replace(options, candidates=roles.candidates, proxies=bool(roles.outcome_proxies))
    _check_together(roles, options)

    design, source = prepare(frame, roles, treated, event, options), frame.attrs.get("source")
    design = replace(design, notes=(*frame.attrs.get("notes", ()), *design.notes))
    del frame  # a table that was read here is as large as the design
    with progress("Estimating"):
        findings = assemble(
            Analysis(design, options), Call({}, options.method.name, options.seed, {}), source
        )
    levels = {
        name: str(value) for name, value in (("treated", treated), ("event", event)) if value is not None
    }
    call = _record_call(roles, covariates is not None or graph is not None, options, levels)
    return Result.of(replace(findings, call=call))


def _options(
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


def _check_together(roles: Roles, options: Options) -> None:
    method = options.method
    if method.name == "paper" and (roles.instruments or roles.candidates or options.assume):
        raise InputError("The paper's recipe learns its own instrument. Name none, or choose another method.")
    if method.second_stage == "deepiv" and roles.absorb:
        raise InputError(f"method={method.name!r} cannot absorb fixed effects. Name them as covariates.")


def _record_call(roles: Roles, covariates_named: bool, options: Options, levels: dict[str, str]) -> Call:
    """The arguments with every name spelled as in the table, and the libraries that the fit used."""
    proxies = {"treatment": list(roles.instruments), "outcome": list(roles.outcome_proxies)}
    arguments = {
        "treatment": roles.treatment,
        "outcome": roles.outcome,
        "covariates": list(roles.covariates) if covariates_named else None,
        "instruments": None if options.proxies else list(roles.instruments) or None,
        "candidates": list(roles.candidates) or None,
        "proxies": proxies if options.proxies else None,
        "assume": options.assume,
        "absorb": list(roles.absorb) or None,
        "cluster": roles.clusters[0] if len(roles.clusters) == 1 else list(roles.clusters) or None,
        "weights": roles.weights,
        "exclude": list(roles.excluded) or None,
        "categorical": list(roles.categorical) or None,
        **levels,
        "target": None if options.target == "all" else options.target,
        "level": None if options.level == DEFAULT_LEVEL else options.level,
        "method": options.method.name,
        "seed": options.seed,
        "learner": options.learner,
        "network": options.network,
        "deepiv": options.deepiv,
    }
    libraries = ["numpy", "scipy", "pandas", *["jax"] * options.method.networks]
    versions = {"civlearn": __version__, "python": platform.python_version()}
    versions |= {name: sys.modules[name].__version__ for name in libraries if name in sys.modules}
    if options.learner is not None:
        versions["scikit-learn"] = sys.modules["sklearn"].__version__
    source = {name: repr(value) for name, value in arguments.items() if value is not None}
    return Call(source, options.method.name, options.seed, versions)


def _roles_from_graph(graph: "GraphLike", frame: pd.DataFrame, roles: Roles, covariates_named: bool) -> Roles:
    from civlearn.graph import roles as read_roles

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
