"""From the analyst's call to a result."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from civlearn.api.arguments import check_names, choose_roles, read_options, refuse_wide_file, with_roles
from civlearn.api.call import record_call
from civlearn.api.results import Results
from civlearn.assemble import assemble
from civlearn.design.arms import against_control, arms_of
from civlearn.design.design import Design
from civlearn.design.large.parts import Parts, open_parts
from civlearn.design.large.prepare import prepare_parts
from civlearn.design.prepare import prepare
from civlearn.design.roles import Roles
from civlearn.errors import InputError
from civlearn.interrupts import interruptible
from civlearn.io.frames import Name, Names, as_frame, with_index
from civlearn.neural.settings import DeepIVSettings, NetworkSettings
from civlearn.options import DEFAULT_LEVEL, Options
from civlearn.presentation import Result
from civlearn.progress import progress
from civlearn.result import Call
from civlearn.strategies.analysis import Analysis

if TYPE_CHECKING:
    from civlearn.graph import GraphLike


@interruptible()
def estimate(
    data: Any,
    treatment: Name | Sequence[Name] | None = None,
    outcome: Name | None = None,
    *,
    formula: str | None = None,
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
    modifiers: Names | None = None,
    treated: Any = None,
    event: Any = None,
    graph: "GraphLike | None" = None,
    learner: Any = None,
    network: NetworkSettings | None = None,
    deepiv: DeepIVSettings | None = None,
    scheduler: Any = None,
) -> Any:
    """Estimate the effect of a treatment on an outcome, allowing for a hidden confounder.

    Name instruments, candidates or proxies if you have them. With none, the covariates are searched for an
    instrument, and the answer leaves the adjusted estimate only on clear evidence.

    Args:
        data: A pandas, Polars, Arrow or Dask table, a mapping of columns, an array, or the path of a file or
            a Parquet folder.
        treatment: A column of two values, of numbers, or of ordered levels. A list of columns, with at least
            as many instruments, gives a result for each. So do the arms of a randomised category.
        outcome: A column of the same kinds.
        formula: The columns' roles in fixest's syntax, as in "y ~ x + C(region) | firm + year | w ~ z".
            With no instruments, its first term is the treatment, unless `treatment` names another.
        covariates: Columns fixed before the treatment. By default, all that have no other role.
        instruments: Columns that reach the outcome only through the treatment, given the covariates.
        candidates: Covariates of which the largest agreeing group are valid instruments.
        proxies: Negative controls, as {"treatment": [...], "outcome": [...]}. The first do not affect the
            outcome, and the treatment does not affect the second.
        assume: Makes one assumption's answer the headline: "randomised", "unconfounded" or "instrument".
        absorb: Columns whose levels are fixed effects, however many there are.
        cluster: One column, or two, whose groups hold dependent rows.
        weights: A column of sampling weights.
        target: Whose effect: "all" or "treated".
        level: Of every interval.
        method: "auto" has flexible controls. "linear" is two-stage least squares; "liml" and "ujive" suit
            many instruments; "search" is "auto" without networks; "deepiv" fits a dose-response curve; and
            "paper" is the published recipe.
        seed: For the folds and the networks.
        exclude: Columns to leave out of the default covariates.
        categorical: Columns whose numbers are codes of categories.
        modifiers: The covariates and fixed effects that the effect may vary with. By default, all of them.
        treated: The value of a two-valued treatment that counts as treated.
        event: The value of a two-valued outcome that counts as the event.
        graph: A causal DAG, as text, a file or a NetworkX graph, that picks the instruments and covariates.
        learner: A scikit-learn regressor, or a regressor and a classifier, to fit the controls.
        network: The settings of the network that learns the instrument.
        deepiv: The settings of the dose-response networks.
        scheduler: For a Parquet or Dask table: a Dask client or its address, "threads" to read it a partition
            at a time in this process, or "none" to load it whole. By default, Parquet is loaded if it has at
            most 150 million cells, and an active Dask client is used for what is not loaded.

    Returns:
        A `Result`; for several treatments, a read-only mapping from each to its `Result`.

    Raises:
        InputError: The table or the options cannot be used. The message names the cause.

    Examples:
        >>> import civlearn
        >>> data = civlearn.simulate("plurality", 2_000).data
        >>> result = civlearn.estimate(data, "W", "Y", instruments="X1", covariates="X2", method="linear")
        >>> same = civlearn.estimate(data, formula="Y ~ X2 | W ~ X1", method="linear")
        >>> result.estimate == same.estimate
        True

    References:
        Cheng, Xu, Li, Liu, Le and Liu (2023), "Learning Conditional Instrumental Variable Representation for
        Causal Effect Estimation", ECML-PKDD. The controls follow Chernozhukov et al. (2018), "Double/debiased
        machine learning for treatment and structural parameters", The Econometrics Journal 21.
    """
    options = read_options(method, assume, target, level, seed, learner, network, deepiv)
    if formula is None and outcome is None and isinstance(treatment, str) and "~" in treatment:
        formula, treatment = treatment, None
    names = {
        "treatment": treatment,
        "outcome": outcome,
        "covariates": covariates,
        "instruments": instruments,
        "candidates": candidates,
        "proxies": proxies,
        "absorb": absorb,
        "cluster": cluster,
        "weights": weights,
        "exclude": exclude,
        "categorical": categorical,
    }
    if isinstance(data, str) and isinstance(treatment, pd.DataFrame):
        raise InputError('The table comes first: estimate(data, formula="y ~ w + x").')
    check_names(names, formula, graph)
    refuse_wide_file(data, names | {"formula": formula, "graph": graph})
    data = with_index(data)
    parts = open_parts(data, scheduler)
    frame = as_frame(data) if parts is None else parts.glimpse()
    del data
    source, notes = parts.source if parts else frame.attrs.get("source"), frame.attrs.get("notes", ())
    frame, roles, derived = choose_roles(frame, names, formula, graph, options)
    options = with_roles(options, roles, modifiers)

    with progress("Estimating"):
        designs = _designs(frame, parts, roles, treated, event, options, derived)
        del frame  # a table that was read here is as large as the design
        unrecorded = Call({}, options.method.name, options.seed, {})
        findings = [
            assemble(Analysis(replace(one, notes=(*notes, *one.notes)), options), unrecorded, source)
            for one in designs.values()
        ]
    call = record_call(
        roles, options, names | {"treated": treated, "event": event}, formula, graph is not None
    )
    results = {name: Result.of(replace(one, call=call)) for name, one in zip(designs, findings, strict=True)}
    listed = isinstance(treatment, Iterable) and not isinstance(treatment, str)
    return Results(results) if listed or len(results) > 1 else results[roles.treatment]


def _designs(
    frame: pd.DataFrame,
    parts: Parts | None,
    roles: Roles,
    treated: Any,
    event: Any,
    options: Options,
    derived: Mapping[str, str],
) -> Mapping[str, Design]:
    """One for each treatment, or for each arm of a trial."""
    is_trial = options.assume == "randomised" and parts is None and treated is None
    if is_trial and (arms := arms_of(frame, roles)):
        return against_control(
            frame, roles.treatment, arms, lambda pair, arm: prepare(pair, roles, arm, event, options, derived)
        )
    build = prepare if parts is None else partial(prepare_parts, parts)
    names, designs = (roles.treatment, *roles.other_treatments), {}
    for name in names:
        own = replace(roles, treatment=name, other_treatments=tuple(one for one in names if one != name))
        designs[name] = build(frame, own, treated, event, options, derived)
    return designs
