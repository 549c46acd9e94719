"""Which column plays which part."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import pandas as pd

from civlearn.design.glimpse import Glimpse
from civlearn.design.products import interactions
from civlearn.design.recognise import Recognised, only_labels_rows, recognise_defaults, recognise_named
from civlearn.design.second_outcome import refuse_second_outcomes
from civlearn.design.sentinels import refuse_sentinels
from civlearn.errors import InputError
from civlearn.io.frames import Name, Names, find_name, find_names

MAX_COLUMNS = 2_000


@dataclass(frozen=True)
class Roles:
    """The columns of a study by their parts, spelled as in the table."""

    treatment: str
    outcome: str
    covariates: tuple[str, ...]  # the candidates among them
    instruments: tuple[str, ...]
    candidates: tuple[str, ...]
    clusters: tuple[str, ...]
    weights: str | None
    categorical: tuple[str, ...]
    excluded: tuple[str, ...]
    left_out: dict[str, str]  # column: why it is not a default covariate
    absorb: tuple[str, ...] = ()
    other_treatments: tuple[str, ...] = ()
    outcome_proxies: tuple[str, ...] = ()  # the treatment's proxies are the instruments
    readings: dict[str, str] = field(default_factory=dict)  # column: a note on how it is read

    @property
    def notes(self) -> tuple[str, ...]:
        """How the identifiers and dates in use are read."""
        used = {*self.covariates, *self.instruments, *self.clusters}
        return tuple(note for column, note in self.readings.items() if column in used)

    @property
    def endogenous(self) -> tuple[str, ...]:
        """The columns that are instrumented along with the treatment."""
        return (*self.other_treatments, *self.outcome_proxies)


def assign_roles(
    frame: pd.DataFrame,
    *,
    treatment: Names,
    outcome: Name,
    covariates: Names | None = None,
    instruments: Names | None = None,
    candidates: Names | None = None,
    proxies: Mapping[str, Names] | None = None,
    absorb: Names | None = None,
    cluster: Names | None = None,
    weights: Name | None = None,
    exclude: Names | None = None,
    categorical: Names | None = None,
    graph: bool = False,
) -> Roles:
    """Check the names given to `civlearn.estimate`, and choose the default covariates.

    Args:
        graph: Whether a graph will pick the covariates, so that none is one by default.

    Raises:
        InputError: A name is unknown or has two roles, or a default covariate looks like a second outcome.
    """
    known = list(frame.columns)
    if proxies is not None and not (
        isinstance(proxies, Mapping) and set(proxies) == {"treatment", "outcome"}
    ):
        raise InputError('Give the proxies as {"treatment": [...], "outcome": [...]}.')
    named = {
        "the treatment": find_names(treatment, known),
        "a treatment proxy": find_names(proxies and proxies["treatment"], known),
        "an outcome proxy": find_names(proxies and proxies["outcome"], known),
        "the outcome": (find_name(outcome, known),),
        "an instrument": find_names(instruments, known),
        "a candidate": find_names(candidates, known),
        "the cluster": find_names(cluster, known),
        "the weights": find_names(weights, known),
        "an excluded column": find_names(exclude, known),
    }
    role_of: dict[str, str] = {}
    for role, columns in named.items():
        for column in columns:
            first = role_of.setdefault(column, role)
            if first != role and (first, role) != ("an instrument", "the cluster"):  # as judges often are
                raise InputError(f"Column {column!r} is named as both {role_of[column]} and {role}.")
    if named["an instrument"] and named["a candidate"]:
        raise InputError("Name instruments (all are valid) or candidates (most are valid), not both.")
    if proxies is not None and not (named["a treatment proxy"] and named["an outcome proxy"]):
        raise InputError("Proxies need at least one column for the treatment and one for the outcome.")
    if proxies is not None and (named["an instrument"] or named["a candidate"]):
        raise InputError("Name proxies, instruments or candidates: only one of the three.")
    if not named["the treatment"] or (len(named["the treatment"]) > 1 and not named["an instrument"]):
        raise InputError(
            "Name one treatment, or several together with their instruments. The arms of a trial go in one "
            'column, with assume="randomised".'
        )
    if len(named["the cluster"]) > 2 or len(named["the weights"]) > 1:
        raise InputError("The cluster takes one column or two, and the weights one.")
    absorbed = find_names(absorb, known)
    for column in absorbed:
        if role_of.setdefault(column, "a fixed effect") not in ("a fixed effect", "the cluster"):
            raise InputError(f"Column {column!r} is named as both {role_of[column]} and a fixed effect.")

    as_categories = find_names(categorical, known)
    chosen = list(find_names(covariates, known))
    if covariates is None:
        chosen = [
            c for c in known if c not in role_of and (c in as_categories or not only_labels_rows(frame, c))
        ]
    chosen = [column for column in chosen if column not in absorbed]
    check_count(len(chosen))
    for column in chosen:
        # Candidates are covariates, and a cluster may also be a fixed effect.
        if role_of.get(column, "a candidate") not in ("a candidate", "the cluster"):
            raise InputError(f"Column {column!r} is named as both {role_of[column]} and a covariate.")
    roles = Roles(
        treatment=named["the treatment"][0],
        outcome=named["the outcome"][0],
        covariates=tuple(dict.fromkeys([*chosen, *named["a candidate"]])),
        instruments=named["an instrument"] or named["a treatment proxy"],
        candidates=named["a candidate"],
        clusters=named["the cluster"],
        weights=next(iter(named["the weights"]), None),
        categorical=as_categories,
        excluded=named["an excluded column"],
        left_out={},
        absorb=absorbed,
        other_treatments=named["the treatment"][1:],
        outcome_proxies=named["an outcome proxy"],
    )
    return _recognised(frame, roles, by_default=chosen if covariates is None and not graph else [])


def _recognised(frame: pd.DataFrame, roles: Roles, by_default: list[str]) -> Roles:
    """The roles once identifiers, dates and second outcomes have been looked for."""
    glimpse, found = Glimpse(frame, {*roles.categorical} - {roles.treatment, roles.outcome}), Recognised()
    unnamed = [column for column in by_default if column not in roles.categorical]
    treatments = (roles.treatment, *roles.other_treatments)
    refuse_sentinels(glimpse, (*treatments, roles.outcome))
    if unnamed:
        found = recognise_defaults(
            glimpse, unnamed, roles.outcome, treatments, roles.instruments, roles.clusters, roles.absorb
        )
        suspects = [name for name in unnamed if name not in found.left_out and name not in found.groups]
        for treatment in treatments:
            found.left_out |= interactions(glimpse, suspects, treatment)
        suspects = [name for name in suspects if name not in found.left_out]
        refuse_sentinels(glimpse, suspects)
        refuse_second_outcomes(glimpse, suspects, (*treatments, *roles.instruments), roles.outcome)
    settled = {*unnamed, *roles.categorical, *roles.candidates}
    named = (*roles.covariates, *roles.instruments)
    recognise_named(glimpse, [column for column in named if column not in settled], found)
    return replace(
        roles,
        covariates=tuple(column for column in roles.covariates if column not in found.left_out),
        clusters=roles.clusters if found.cluster is None else (found.cluster,),
        categorical=(*roles.categorical, *found.groups),
        left_out={column: why for column, why in found.left_out.items() if column != found.cluster},
        readings=found.readings,
    )


def check_count(covariates: int) -> None:
    if covariates > MAX_COLUMNS:
        raise InputError(
            f"There are {covariates:,} covariates, and the limit is {MAX_COLUMNS:,}. "
            "Name those that could affect both who is treated and the outcome (--covariates)."
        )
