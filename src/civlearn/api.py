"""`civlearn.estimate`."""

import platform
from dataclasses import replace
from importlib.metadata import version
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import scipy

from civlearn import __version__
from civlearn.assemble import assemble
from civlearn.design.roles import Roles, assign_roles
from civlearn.design.sample import prepare
from civlearn.effects.scores import adjustment_scores
from civlearn.errors import InputError
from civlearn.io.frames import Name, Names, as_frame, find_name
from civlearn.methods import METHODS
from civlearn.neural.settings import DEEPIV, GATED, PAPER, PAPER_DEEPIV, DeepIVSettings, NetworkSettings
from civlearn.nuisance.cross_fitting import split_learner
from civlearn.progress import progress
from civlearn.result import Call, Result
from civlearn.strategies.answer import Plan, fit_scores
from civlearn.strategies.named import analyse_named
from civlearn.strategies.paper import analyse_paper
from civlearn.strategies.search.strategy import analyse_learned

if TYPE_CHECKING:
    from civlearn.graph import GraphLike


def estimate(
    data: Any,
    treatment: Name,
    outcome: Name,
    *,
    covariates: Names | None = None,
    instruments: Names | None = None,
    candidates: Names | None = None,
    cluster: Name | None = None,
    weights: Name | None = None,
    method: str = "auto",
    seed: int = 0,
    exclude: Names | None = None,
    categorical: Names | None = None,
    treated: Any = None,
    graph: "GraphLike | None" = None,
    learner: Any = None,
    network: NetworkSettings | None = None,
    deepiv: DeepIVSettings | None = None,
) -> Result:
    """Estimate the effect of `treatment` on `outcome`, allowing for a hidden confounder.

    Args:
        data: A pandas or Polars frame, a NumPy array (columns are named by position), or a file's path.
        covariates: Columns fixed before the treatment. By default, every column without another role.
        instruments: Columns known to be valid instruments. Without them, an instrument is searched for.
        candidates: Columns of which the valid ones are the largest group that agree.
        cluster: A column that groups dependent rows; it governs the folds and the standard errors.
        weights: A column of sampling weights.
        method: "auto", "search" (no networks), "linear" (2SLS), "deepiv", or "paper" (unchecked).
        seed: Fixes the folds and the networks. The verdict of the search does not depend on it.
        exclude: Columns to leave out of the default covariates.
        categorical: Columns to read as categories although they hold numbers.
        treated: The value of a two-valued treatment that counts as treated.
        graph: A causal DAG, from which the instruments and their conditioning set are read.
        learner: A scikit-learn estimator, or a regressor and a classifier, for the nuisance fits.
        network: The DVAE's sizes and training.
        deepiv: DeepIV's sizes and training.

    Raises:
        InputError: The data or the options cannot be used; the message names the cause.
    """
    method = find_name(method, METHODS, "method")
    _check_settings(method, seed, learner, network, deepiv)
    frame = as_frame(data)
    roles = assign_roles(
        frame,
        treatment=treatment,
        outcome=outcome,
        covariates=covariates,
        instruments=instruments,
        candidates=candidates,
        cluster=cluster,
        weights=weights,
        exclude=exclude,
        categorical=categorical,
    )
    if graph is not None:
        roles = _roles_from_graph(graph, frame, roles, covariates is not None)
    if method == "paper" and (roles.instruments or roles.candidates):
        raise InputError("The paper's recipe learns its own instrument. Name none, or choose another method.")

    sample, source = prepare(frame, roles, treated), frame.attrs.get("source")
    sample = replace(sample, notes=(*frame.attrs.get("notes", ()), *sample.notes))
    del frame  # a table that was read here is as large as the sample
    if not roles.instruments and not sample.x.shape[1]:
        raise InputError("There is no covariate to learn an instrument from, and no instrument is named.")

    given: dict[str, Any] = {
        "treated": None if treated is None else str(treated),
        "method": method,
        "seed": int(seed),
    }
    given |= {"learner": learner, "network": network, "deepiv": deepiv}
    call = _record_call(roles, covariates is not None or graph is not None, given)
    presets = (PAPER, PAPER_DEEPIV) if method == "paper" else (GATED, DEEPIV)
    plan = Plan(
        sample, method, int(seed), roles.candidates, learner, network or presets[0], deepiv or presets[1]
    )
    with progress("Adjusting for the covariates"):
        controls = plan.controls()
        adjusted = fit_scores(adjustment_scores(controls), controls, reweight=True)
    analyse = analyse_paper if method == "paper" else analyse_named if roles.instruments else analyse_learned
    return assemble(sample, analyse(plan, adjusted), adjusted, call, source)


def _record_call(roles: Roles, covariates_named: bool, given: dict[str, Any]) -> Call:
    """The arguments with every name spelled as in the table, and the libraries that the fit uses."""
    arguments = {
        "treatment": roles.treatment,
        "outcome": roles.outcome,
        "covariates": list(roles.covariates) if covariates_named else None,
        "instruments": list(roles.instruments) or None,
        "candidates": list(roles.candidates) or None,
        "cluster": roles.cluster,
        "weights": roles.weights,
        "exclude": list(roles.excluded) or None,
        "categorical": list(roles.categorical) or None,
        **given,
    }
    method = given["method"]
    versions = {"civlearn": __version__, "python": platform.python_version()}
    versions |= {module.__name__: module.__version__ for module in (np, scipy, pd)}
    if method in ("deepiv", "paper") or (method == "auto" and not roles.instruments):
        versions["jax"] = version("jax")
    if given["learner"] is not None:
        versions["scikit-learn"] = version("scikit-learn")
    options = {name: repr(value) for name, value in arguments.items() if value is not None}
    return Call(options, method, given["seed"], versions)


def _check_settings(method: str, seed: Any, learner: Any, network: Any, deepiv: Any) -> None:
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"The seed must be a whole number of 0 or more, not {seed!r}.")
    if learner is not None:
        split_learner(learner)
        if method == "linear":
            raise InputError("method='linear' is 2SLS, which takes no learner.")
    for name, value, kind in (("network", network, NetworkSettings), ("deepiv", deepiv, DeepIVSettings)):
        if value is not None and not isinstance(value, kind):
            raise InputError(f"`{name}` must be a civlearn.{kind.__name__}.")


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
