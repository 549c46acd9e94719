"""From a table in memory and its roles to checked arrays."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from civlearn.arrays import Flags, Floats, Ints
from civlearn.design import completeness, gaps, grouping, redundancy
from civlearn.design.columns import Index, flagged, read_columns, read_groups, read_weights, rows_of
from civlearn.design.design import Sample
from civlearn.design.fixed_effects import compact, singletons
from civlearn.design.indicators import Indicators
from civlearn.design.layout import MAX_LEVELS, Feature
from civlearn.design.roles import Roles
from civlearn.design.rows import Rows, draw_subset
from civlearn.design.tally import Tally
from civlearn.design.targets import Target, encode_target
from civlearn.design.terms import ORDERING_ROWS, lay_out
from civlearn.io.values import Values, parse
from civlearn.options import Options


def prepare(
    frame: pd.DataFrame,
    roles: Roles,
    treated: str | None = None,
    event: str | None = None,
    options: Options | None = None,
    derived: Mapping[str, str] | None = None,
) -> Sample:
    """The usable rows, sorted by cluster.

    Args:
        options: With none, every category stays as dummies, and no row is reweighted.
        derived: The expressions of the columns that a formula added to the frame.
    """
    notes, values = role_notes(roles), read_columns(frame, roles)
    groups = {name: read_groups(frame[name]) for name in dict.fromkeys((*roles.clusters, *roles.absorb))}
    used = _usable_rows(frame, values, groups, roles, options, notes)
    kept, count = used.index, used.count
    treatment, w = encode_target(
        rows_of(values[roles.treatment], kept), roles.treatment, "treatment", treated
    )
    outcome, y = encode_target(rows_of(values[roles.outcome], kept), roles.outcome, "outcome", event)
    notes += scoring_notes(treatment, outcome)

    terms = [name for name in values if name not in (roles.treatment, roles.outcome, *used.categories)]
    places = np.arange(count) if isinstance(kept, slice) else kept
    few = np.sort(draw_subset(count, ORDERING_ROWS))
    covariates, instruments, endogenous = lay_out(
        {name: Tally.of(rows_of(values[name], kept)) for name in terms},
        {name: rows_of(values[name], places[few]) for name in terms},
        np.c_[w[few], y[few]],
        roles,
        [name for name in frame.columns if name not in (derived or ())],
        derived or {},
        notes,
    )

    clusters, order, ways = grouping.sorted_clusters({name: groups[name][kept] for name in roles.clusters})
    index = kept if isinstance(order, slice) else places[order]
    weights = None if used.weights is None else used.weights[order]
    levels = tuple(compact(codes[index]) for codes in used.effects.values())
    effects = grouping.Factors(tuple(used.effects), levels, weights, used.dummies) if levels else None
    coarser = {name: read_groups(frame[name]) for name in used.categories if name not in used.effects}
    modifiers = (options and options.modifiers) or ()
    sparse = Indicators.suit(instruments, count)
    sample = Sample(
        x=covariates.fill(values, count, index),
        z=Indicators.of(instruments, values, count, index)
        if sparse
        else instruments.fill(values, count, index),
        v=endogenous.fill(values, count, index),
        w=w[order],
        y=y[order],
        rows=Rows(count, weights, *ways, effects),
        numbers=np.arange(count) if isinstance(order, slice) else order,
        table_rows=places if isinstance(index, slice) else index,
        table_length=len(frame),
        groupings=_groupings(frame, groups | coarser | used.effects, index, modifiers),
        covariates=covariates,
        instruments=instruments,
        endogenous=endogenous,
        treatment=treatment,
        outcome=outcome,
        clusters=clusters,
        absorbed=tuple(used.effects),
    )
    x, z = redundancy.needed(sample, roles, notes)
    traits = _traits(sample, x)
    return replace(
        sample,
        traits=traits,
        x=_columns(sample.x, x),
        z=_columns(sample.z, z) if sample.indicators is None else sample.indicators.keeping(z),
        covariates=covariates.keeping(x),
        instruments=instruments.keeping(z),
        notes=tuple(notes),
    )


def role_notes(roles: Roles) -> list[str]:
    return [*(f"Left out {name!r}: {reason}." for name, reason in roles.left_out.items()), *roles.notes]


def scoring_notes(*targets: Target) -> list[str]:
    scored = (target for target in targets if target.levels and not target.binary)
    return [f"The levels of {target.name!r} are scored 0, 1, 2, ... in their order." for target in scored]


@dataclass(frozen=True)
class _Usable:
    index: Index
    count: int
    weights: Floats | None  # of these rows
    effects: dict[str, Ints]  # each fixed effect's codes, on all the table's rows
    categories: tuple[str, ...]  # the covariates that became fixed effects, or that those determine
    dummies: tuple[str, ...]  # those that are to give just what a regression on their dummies would


def _usable_rows(
    frame: pd.DataFrame,
    values: Mapping[str, Values],
    groups: Mapping[str, Ints],
    roles: Roles,
    options: Options | None,
    notes: list[str],
) -> _Usable:
    weights = None if roles.weights is None else read_weights(frame[roles.weights])
    usable = np.ones(len(frame), dtype=bool)
    lost = gaps.drop(usable, gaps.faults(values, groups, weights, roles))
    eligible, gapped = usable.copy(), gaps.covariates_with_gaps(values, roles, options)
    lost |= gaps.drop(usable, gaps.of(values, gapped))
    gaps.account_for(lost, int(np.count_nonzero(usable)), roles)

    absorbed, determined = grouping.categories_to_absorb(
        values, groups, flagged(usable), roles, options, notes
    )
    effects = {name: groups[name] for name in roles.absorb} | absorbed
    dummies = grouping.as_dummies(absorbed, options)
    if strict := [codes for name, codes in effects.items() if name not in dummies]:
        alone, kept = np.zeros_like(usable), flagged(usable)
        alone[kept] = singletons([codes[kept] for codes in strict])
        lost |= gaps.drop(usable, [(gaps.ALONE, alone)])
    count, kept = int(np.count_nonzero(usable)), flagged(usable)
    notes += gaps.account_for(lost, count, roles)

    weights = None if weights is None else weights[kept]
    if gapped and options and not options.method.linear_controls:
        some = np.flatnonzero(eligible)[np.sort(draw_subset(int(eligible.sum()), completeness.MODELLED_ROWS))]
        codes = [level[some] for name, level in effects.items() if name not in gapped]
        tilts = completeness.fit_tilts({name: rows_of(v, some) for name, v in values.items()}, roles, codes)
        weights = completeness.reweighted(weights, tilts, values, kept)
        notes += [tilt.note for tilt in tilts]
    weights = None if weights is None else gaps.scaled_weights(weights, roles.weights)
    return _Usable(kept, count, weights, effects, (*absorbed, *determined), dummies)


def _groupings(
    frame: pd.DataFrame, groups: Mapping[str, Ints], index: Index, named: Collection[str]
) -> dict[str, Values]:
    """The clusters and fixed effects that have few enough levels to be shown, or are `named` modifiers."""
    found = {}
    for name, codes in groups.items():
        if (top := int(codes.max())) < MAX_LEVELS or name in named:
            example = np.zeros(top + 2, dtype=np.intp)  # a row of each level
            example[codes] = np.arange(len(codes), dtype=np.int32)
            found[name] = rows_of(parse(frame[name].iloc[example], as_category=True), codes[index])
    return found


def _traits(sample: Sample, kept: Flags) -> tuple[tuple[Feature, ...], Floats] | None:
    """The features that were left out only because of the fixed effects."""
    if kept.all() or not sample.absorbed:
        return None
    gram = sample.gram(lambda block: block.x) / sample.count
    own = redundancy.independent(gram, np.argsort(~kept, kind="stable")) & ~kept
    return (sample.covariates.keeping(own).features, sample.x[:, own]) if own.any() else None


def _columns(matrix: Floats, keep: Flags) -> Floats:
    """The kept columns, moved up in place."""
    for target, source in enumerate(np.flatnonzero(keep)):
        if target != source:
            matrix[:, target] = matrix[:, source]
    return matrix[:, : int(keep.sum())]
