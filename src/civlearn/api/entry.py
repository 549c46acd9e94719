"""From the analyst's call to a result."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from civlearn.api.arguments import check_together, read_options, roles_from_graph
from civlearn.api.call import record_call
from civlearn.api.results import Results
from civlearn.assemble import assemble
from civlearn.design.prepare import prepare
from civlearn.design.roles import Roles, assign_roles
from civlearn.errors import InputError
from civlearn.io.frames import Name, Names, as_frame
from civlearn.neural.settings import DeepIVSettings, NetworkSettings
from civlearn.options import DEFAULT_LEVEL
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
    options = read_options(method, assume, target, level, seed, learner, network, deepiv)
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
        roles = roles_from_graph(graph, frame, roles, covariates is not None)
    options = replace(options, candidates=roles.candidates, proxies=bool(roles.outcome_proxies))
    check_together(roles, options)

    source, notes = frame.attrs.get("source"), frame.attrs.get("notes", ())
    designs = [prepare(frame, one, treated, event, options) for one in _each_treatment(roles)]
    del frame  # a table that was read here is as large as the design
    with progress("Estimating"):
        unrecorded = Call({}, options.method.name, options.seed, {})
        findings = [
            assemble(Analysis(replace(one, notes=(*notes, *one.notes)), options), unrecorded, source)
            for one in designs
        ]
    named = covariates is not None or graph is not None
    call = record_call(roles, named, options, {"treated": treated, "event": event})
    results = {one.treatment.name: Result.of(replace(one, call=call)) for one in findings}
    several = isinstance(treatment, Iterable) and not isinstance(treatment, str)
    return Results(results) if several else results[roles.treatment]


def _each_treatment(roles: Roles) -> list[Roles]:
    names = (roles.treatment, *roles.other_treatments)
    return [
        replace(roles, treatment=name, other_treatments=tuple(other for other in names if other != name))
        for name in names
    ]
