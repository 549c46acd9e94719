"""From partitions and their roles to a design, by the same rules as in memory."""

import math
from collections.abc import Mapping, Sequence, Sized
from dataclasses import replace

import numpy as np
import pandas as pd

from civlearn.design import completeness, gaps, grouping, redundancy
from civlearn.design.columns import level_codes, read_columns, rows_of
from civlearn.design.fixed_effects import is_nested
from civlearn.design.large.cells import MOST_CELLS, Cells
from civlearn.design.large.partitioned import Coding, Partitioned, needs_memory
from civlearn.design.large.parts import Parts
from civlearn.design.large.reading import Reader
from civlearn.design.large.table import Table
from civlearn.design.layout import MAX_LEVELS
from civlearn.design.prepare import role_notes, scoring_notes
from civlearn.design.roles import Roles
from civlearn.design.tally import Tally
from civlearn.design.targets import MIN_ARM, Target, encode_target
from civlearn.design.terms import ORDERING_ROWS, lay_out
from civlearn.io.values import Values, parse
from civlearn.options import Options

_NESTING_ROWS = 100_000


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
    table = Table.survey(parts, _reader(glimpse, roles, options, derived, notes))
    gaps.account_for(table.lost, table.count, roles)
    roles = replace(roles, covariates=tuple(name for name in roles.covariates if name in table.tallies))
    absorbed, determined, free = _fixed_effects(table, roles, options, notes)
    dummies = grouping.as_dummies([name for name in absorbed if name not in roles.absorb], options)
    table = _without_singletons(table, [name for name in absorbed if name not in dummies])
    notes += gaps.account_for(table.lost, table.count, roles)
    if not options.method.linear_controls:
        table = _reweighted(table, roles, absorbed, notes)
    mean_weight = _check_rows(table, roles)

    reader = table.reader
    (treatment, w), (outcome, y) = (
        _encode(reader.kinds[name], table.tallies[name], name, role, one)
        for name, role, one in ((roles.treatment, "treatment", treated), (roles.outcome, "outcome", event))
    )
    notes += scoring_notes(treatment, outcome)
    few = reader.read(table.drawn(ORDERING_ROWS)[0]).values
    others = (roles.treatment, roles.outcome, *absorbed, *determined)
    tallies = {name: tally for name, tally in table.tallies.items() if name not in others}
    targets = np.c_[w(few[roles.treatment].numbers), y(few[roles.outcome].numbers)]
    covariates, instruments, endogenous = lay_out(tallies, few, targets, roles, parts.header, derived, notes)
    free = [name for name in free if name not in dummies]
    design = Partitioned(
        reader=reader,
        table=table,
        cells=Cells.survey(table, absorbed, free, mean_weight) if absorbed else None,
        codings=(w, y),
        mean_weight=mean_weight,
        size=(table.count, table.clusters or table.count),
        stored=covariates,
        covariates=covariates,
        instruments=instruments,
        endogenous=endogenous,
        treatment=treatment,
        outcome=outcome,
        clusters=roles.clusters,
        absorbed=absorbed,
    )
    x, z = redundancy.needed(design, roles, notes)
    kept = covariates.keeping(x)
    return replace(
        design, stored=kept, covariates=kept, instruments=instruments.keeping(z), notes=tuple(notes)
    )


def _refuse_uncovered(roles: Roles, options: Options) -> None:
    for purpose, asked in (
        ("Clustering two ways", roles.clusters[1:]),
        ("A learner", options.learner is not None),
        (f"method={options.method.name!r}", options.method.second_stage == "deepiv"),
    ):
        if asked:
            raise needs_memory(purpose)


def _refuse_many_levels(levels: Mapping[str, Sized]) -> None:
    for name, found in levels.items():
        if len(found) > MAX_LEVELS:
            advice = "name the covariates to leave it out"
            raise needs_memory(f"{name!r} has over {MAX_LEVELS:,} levels; {advice}. Adjusting for it")


def _reader(
    glimpse: pd.DataFrame, roles: Roles, options: Options, derived: Mapping[str, str], notes: list[str]
) -> Reader:
    seen = read_columns(glimpse, roles) | {
        name: parse(glimpse[name], as_category=True) for name in roles.absorb
    }
    _refuse_many_levels({name: seen[name].levels for name in (*roles.absorb, *roles.covariates)})
    gapped = gaps.covariates_with_gaps(seen, roles, options)
    empty = [name for name in roles.covariates if np.isnan(seen[name].numbers).all()]
    notes += [f"Left out {name!r}: it is constant." for name in empty]
    rest = [] if gaps.are_kept(options) else [n for n in roles.covariates if n not in {*gapped, *empty}]
    kinds = {name: rows_of(column, np.arange(0)) for name, column in seen.items() if name not in empty}
    return Reader(roles, derived, kinds, (*gapped, *rest))


def _fixed_effects(
    table: Table, roles: Roles, options: Options, notes: list[str]
) -> tuple[tuple[str, ...], list[str], list[str]]:
    """The columns to absorb, the covariates that they determine, and those of them within the clusters."""
    kinds = table.reader.kinds
    _refuse_many_levels({name: kinds[name].levels for name in (*roles.absorb, *roles.covariates)})
    if not (roles.absorb or any(kinds[name].is_category for name in roles.covariates)):
        return (), [], []
    frame, _, cluster = table.drawn(_NESTING_ROWS)
    values = table.reader.read(frame).values
    groups = {name: level_codes(values[name]) for name in roles.absorb}
    groups |= {} if cluster is None else {roles.clusters[0]: cluster}
    found, determined = grouping.categories_to_absorb(values, groups, slice(None), roles, options, notes)
    effects = {name: groups[name] for name in roles.absorb} | found
    if math.prod(len(kinds[name].levels) for name in effects) > MOST_CELLS:
        raise needs_memory(f"The fixed effects' levels combine in over {MOST_CELLS:,} ways. That")
    nested = [name for name, codes in effects.items() if cluster is not None and is_nested(codes, cluster)]
    return tuple(effects), determined, nested


def _without_singletons(table: Table, columns: Sequence[str]) -> Table:
    while True:
        reader, alone = table.reader, {}
        for name in columns:
            lone = [level for level, count in (table.tallies[name].levels or {}).items() if count == 1]
            alone[name] = [*reader.alone.get(name, ()), *map(reader.kinds[name].levels.index, lone)]
        if all(own == reader.alone.get(name, []) for name, own in alone.items()):
            return table
        table = Table.survey(table.parts, replace(reader, alone=alone))


def _reweighted(table: Table, roles: Roles, absorbed: Sequence[str], notes: list[str]) -> Table:
    if not any(gaps.missing(name) in table.lost for name in roles.covariates):
        return table
    values = table.reader.read(table.drawn_with_gaps(completeness.MODELLED_ROWS)).values
    effects = [codes for name in absorbed if (codes := level_codes(values[name])).min() >= 0]
    if not (tilts := completeness.fit_tilts(values, roles, effects)):
        return table
    notes += [tilt.note for tilt in tilts]
    reader = table.reader.knowing({name: column.levels for name, column in values.items()})
    return Table.survey(table.parts, replace(reader, tilts=tuple(tilts)))


def _check_rows(table: Table, roles: Roles) -> float:
    """Refuses too few clusters, or too uneven weights. Gives the mean weight."""
    if table.clusters is not None:
        grouping.check_clusters(roles.clusters[0], table.clusters)
    if (weights := table.weights) is None:
        return 1.0
    gaps.check_spread(weights.count / (1 + weights.squares / weights.count / weights.mean**2), roles.weights)
    return weights.mean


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
