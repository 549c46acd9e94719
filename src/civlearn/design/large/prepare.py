"""From partitions and their roles to a design, by the same rules as in memory."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from civlearn.design import completeness, gaps, grouping, redundancy
from civlearn.design.columns import read_columns, rows_of
from civlearn.design.large.partitioned import Coding, Partitioned, needs_memory
from civlearn.design.large.parts import Parts
from civlearn.design.large.reading import Reader
from civlearn.design.large.table import Table
from civlearn.design.prepare import role_notes, scoring_notes
from civlearn.design.roles import Roles
from civlearn.design.tally import Tally
from civlearn.design.targets import MIN_ARM, Target, encode_target
from civlearn.design.terms import ORDERING_ROWS, lay_out
from civlearn.io.values import Values
from civlearn.options import Options


def prepare_parts(
    parts: Parts,
    glimpse: pd.DataFrame,
    roles: Roles,
    treated: str | None,
    event: str | None,
    options: Options,
    derived: Mapping[str, str],
) -> Partitioned:
    """The columns are of the kinds that they have in the rows of `glimpse`."""
    _refuse_uncovered(roles, options)
    notes = role_notes(roles)
    table = _survey(parts, read_columns(glimpse, roles), roles, options, derived, notes)
    reader = table.reader = table.reader.knowing(
        {n: (*t.levels,) for n, t in table.tallies.items() if t.levels}
    )
    if table.clusters is not None:
        grouping.check_clusters(roles.clusters[0], table.clusters)
    if (weights := table.weights) is not None:
        gaps.check_spread(
            weights.count / (1 + weights.squares / weights.count / weights.mean**2), roles.weights
        )

    (treatment, w), (outcome, y) = (
        _encode(reader.kinds[name], table.tallies[name], name, role, one)
        for name, role, one in ((roles.treatment, "treatment", treated), (roles.outcome, "outcome", event))
    )
    notes += scoring_notes(treatment, outcome)
    few = reader.read(table.drawn(ORDERING_ROWS)[0]).values
    tallies = {name: t for name, t in table.tallies.items() if name not in (roles.treatment, roles.outcome)}
    targets = np.c_[w(few[roles.treatment].numbers), y(few[roles.outcome].numbers)]
    covariates, instruments, endogenous = lay_out(tallies, few, targets, roles, parts.header, derived, notes)
    design = Partitioned(
        reader=reader,
        table=table,
        codings=(w, y),
        mean_weight=1.0 if weights is None else weights.mean,
        size=(table.count, table.clusters or table.count),
        stored=covariates,
        covariates=covariates,
        instruments=instruments,
        endogenous=endogenous,
        treatment=treatment,
        outcome=outcome,
        clusters=roles.clusters,
    )
    x, z = redundancy.needed(design, roles, notes)
    kept = covariates.keeping(x)
    return replace(
        design, stored=kept, covariates=kept, instruments=instruments.keeping(z), notes=tuple(notes)
    )


def _refuse_uncovered(roles: Roles, options: Options) -> None:
    for purpose, asked in (
        ("Absorbing fixed effects", roles.absorb),
        ("Clustering two ways", roles.clusters[1:]),
        ("A learner", options.learner is not None),
        (f"method={options.method.name!r}", options.method.second_stage == "deepiv"),
    ):
        if asked:
            raise needs_memory(purpose)


def _survey(
    parts: Parts,
    seen: Mapping[str, Values],
    roles: Roles,
    options: Options,
    derived: Mapping[str, str],
    notes: list[str],
) -> Table:
    gapped = gaps.covariates_with_gaps(seen, roles, options)
    empty = {name for name in roles.covariates if np.isnan(seen[name].numbers).all()}
    notes += [f"Left out {name!r}: it is constant." for name in roles.covariates if name in empty]
    rest = [] if gaps.are_kept(options) else [n for n in roles.covariates if n not in {*gapped, *empty}]
    kinds = {name: rows_of(column, np.arange(0)) for name, column in seen.items() if name not in empty}
    table = Table.survey(parts, Reader(roles, derived, kinds, (*gapped, *rest)))
    notes += gaps.account_for(table.lost, table.count, roles)
    if table.count == sum(table.eligible) or options.method.linear_controls:
        return table
    values = table.reader.read(table.drawn_with_gaps(completeness.MODELLED_ROWS)).values
    known = replace(roles, covariates=tuple(name for name in roles.covariates if name not in empty))
    if not (tilts := completeness.fit_tilts(values, known)):
        return table
    notes += [tilt.note for tilt in tilts]
    reader = table.reader.knowing({name: column.levels for name, column in values.items()})
    return Table.survey(parts, replace(reader, tilts=tuple(tilts)))


def _encode(kind: Values, tally: Tally, name: str, role: str, one: str | None) -> tuple[Target, Coding]:
    """`encode_target` decides on a few rows of each distinct value, or of a number's ends and mean."""
    if tally.levels is not None:
        counts = np.array([tally.levels.get(level, 0) for level in kind.levels])
        numbers = np.repeat(np.arange(len(counts), dtype=float), np.minimum(counts, MIN_ARM))
        target, codes = encode_target(replace(kind, numbers=numbers), name, role, one)
        by_level = np.zeros(len(counts))
        by_level[numbers.astype(int)] = codes
        if not target.binary:
            mean = float(np.average(by_level, weights=counts))
            spread = float(np.sqrt(np.average((by_level - mean) ** 2, weights=counts)))
            target = replace(target, center=target.center + mean * target.scale, scale=spread * target.scale)
            by_level = (by_level - mean) / spread
        return target, Coding(by_level=by_level)
    gap = tally.high - tally.low
    if not tally.two_valued:
        target, _ = encode_target(
            replace(kind, numbers=np.array([tally.low, tally.mean, tally.high])), name, role, one
        )
        scale = float(np.sqrt(tally.squares / tally.count))
        return replace(target, center=tally.mean, scale=scale), Coding(tally.mean, scale)
    high = round(tally.count * (tally.mean - tally.low) / gap) if gap else 1
    numbers = np.repeat([tally.low, tally.high], np.minimum([tally.count - high, high], MIN_ARM))
    target, codes = encode_target(replace(kind, numbers=numbers), name, role, one)
    return target, Coding(tally.high, -gap) if codes[0] else Coding(tally.low, gap)
