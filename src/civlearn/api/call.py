"""The record of what was asked for."""

import platform
import sys
from collections.abc import Mapping
from typing import Any

from civlearn import __version__
from civlearn.design.roles import Roles
from civlearn.options import DEFAULT_LEVEL, Options
from civlearn.result import Call


def record_call(
    roles: Roles, options: Options, given: Mapping[str, Any], formula: str | None, graph: bool
) -> Call:
    """The arguments with every name spelled as in the table, and the libraries that the fit used."""
    proxies = {"treatment": list(roles.instruments), "outcome": list(roles.outcome_proxies)}
    treatments = [roles.treatment, *roles.other_treatments]
    arguments: dict[str, Any] = {
        "formula": formula,
        "treatment": treatments if treatments[1:] else roles.treatment,
        "outcome": roles.outcome,
        "covariates": list(roles.covariates) if graph or given["covariates"] is not None else None,
        "instruments": None if options.proxies else list(roles.instruments) or None,
        "candidates": list(roles.candidates) or None,
        "proxies": proxies if options.proxies else None,
        "assume": options.assume,
        "absorb": list(roles.absorb) or None,
        "cluster": roles.clusters[0] if len(roles.clusters) == 1 else list(roles.clusters) or None,
        "weights": roles.weights,
        "exclude": list(roles.excluded) or None,
        "categorical": list(roles.categorical) or None,
        "modifiers": None if options.modifiers is None else list(options.modifiers),
        **{name: str(given[name]) for name in ("treated", "event") if given[name] is not None},
        "target": None if options.target == "all" else options.target,
        "level": None if options.level == DEFAULT_LEVEL else options.level,
        "method": options.method.name,
        "seed": options.seed,
        "learner": options.learner,
        "network": options.network,
        "deepiv": options.deepiv,
    }
    if formula is not None:
        written = ("treatment", "outcome", "covariates", "instruments", "absorb", "categorical")
        arguments |= {name: given[name] for name in written}
    libraries = ["numpy", "scipy", "pandas", *["jax"] * options.method.networks]
    versions = {"civlearn": __version__, "python": platform.python_version()}
    versions |= {name: sys.modules[name].__version__ for name in libraries if name in sys.modules}
    if options.learner is not None:
        versions["scikit-learn"] = sys.modules["sklearn"].__version__
    source = {name: repr(value) for name, value in arguments.items() if value is not None}
    return Call(source, options.method.name, options.seed, versions)
