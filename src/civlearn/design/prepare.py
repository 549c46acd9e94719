"""From a table and its roles to checked arrays."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from civlearn.arrays import Flags, Floats, Ints
from civlearn.design import completeness, gaps, grouping, redundancy
from civlearn.design.columns import Index, read_columns, read_groups, read_weights, rows_of
from civlearn.design.design import Sample
from civlearn.design.fixed_effects import compact, is_nested, singletons
from civlearn.design.indicators import Indicators
from civlearn.design.layout import MAX_LEVELS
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
) -> Sample:
    """The usable rows, sorted by cluster. With no `options`, every category stays as dummies."""
    notes = [f"Left out {name!r}: {reason}." for name, reason in roles.left_out.items()]
    notes += roles.notes
    values = read_columns(frame, roles)
    groups = {name: read_groups(frame[name]) for name in dict.fromkeys((*roles.clusters, *roles.absorb))}
    weights = None if roles.weights is None else read_weights(frame[roles.weights])

    usable = np.ones(len(frame), dtype=bool)
    lost = gaps.drop(usable, gaps.faults(values, groups, weights, roles))
    eligible, gapped = usable.copy(), gaps.covariates_with_gaps(values, roles, options)
    lost |= gaps.drop(usable, gaps.of(values, gapped))
    gaps.account_for(lost, int(usable.sum()), roles)
    categories = _absorbed_categories(values, groups, usable, roles, options, notes)
    effects = {name: groups[name] for name in roles.absorb} | {k: v for k, v in categories.items() if len(v)}
    # A regression on dummies keeps lone rows, and counts every level.
    dummies = tuple(categories) if options and options.method.second_stage in ("2sls", "liml") else ()
    if strict := [codes for name, codes in effects.items() if name not in dummies]:
        alone = np.zeros_like(usable)
        kept = _index(usable)
        alone[kept] = singletons([codes[kept] for codes in strict])
        lost |= gaps.drop(usable, [(gaps.ALONE, alone)])
    count, kept = int(np.count_nonzero(usable)), _index(usable)
    notes += gaps.account_for(lost, count, roles)

    treatment, w = encode_target(
        rows_of(values[roles.treatment], kept), roles.treatment, "treatment", treated
    )
    outcome, y = encode_target(rows_of(values[roles.outcome], kept), roles.outcome, "outcome", event)
    notes += scoring_notes(treatment, outcome)
    terms = [name for name in values if name not in (roles.treatment, roles.outcome, *categories)]
    places = np.arange(count) if isinstance(kept, slice) else kept
    few = np.sort(draw_subset(count, ORDERING_ROWS))
    covariates, instruments, endogenous = lay_out(
        {name: Tally.of(rows_of(values[name], kept)) for name in terms},
        {name: rows_of(values[name], places[few]) for name in terms},
        np.c_[w[few], y[few]],
        roles,
        list(frame.columns),
        notes,
    )

    clusters, order, ways = _sorted_clusters({name: groups[name][kept] for name in roles.clusters})
    index = kept if isinstance(order, slice) else places[order]
    weights = None if weights is None else weights[index]
    if gapped and options and not options.method.linear_controls:
        some = np.flatnonzero(eligible)[np.sort(draw_subset(int(eligible.sum()), completeness.MODELLED_ROWS))]
        codes = [level[some] for name, level in effects.items() if name not in gapped]
        tilts = completeness.fit_tilts({n: rows_of(v, some) for n, v in values.items()}, gapped, roles, codes)
        weights = completeness.reweighted(weights, tilts, values, index)
        notes += [tilt.note for tilt in tilts]
    weights = None if weights is None else gaps.scaled_weights(weights, roles.weights)
    levels = tuple(compact(codes[index]) for codes in effects.values())
    fixed = grouping.Factors(tuple(effects), levels, weights, dummies) if effects else None
    sample = Sample(
        x=covariates.fill(values, count, index),
        z=Indicators.of(instruments, values, count, index)
        if Indicators.suit(instruments, count)
        else instruments.fill(values, count, index),
        v=endogenous.fill(values, count, index),
        w=w[order],
        y=y[order],
        rows=Rows(count, weights, *ways, fixed),
        numbers=np.arange(count) if isinstance(order, slice) else order,
        table_rows=places if isinstance(index, slice) else index,
        groupings=_groupings(frame, groups | effects, index),
        covariates=covariates,
        instruments=instruments,
        endogenous=endogenous,
        treatment=treatment,
        outcome=outcome,
        clusters=clusters,
        absorbed=tuple(effects),
    )
    x, z = redundancy.needed(sample, roles, notes)
    return replace(
        sample,
        x=_columns(sample.x, x),
        z=_columns(sample.z, z) if sample.indicators is None else sample.indicators.keeping(z),
        covariates=covariates.keeping(x),
        instruments=instruments.keeping(z),
        notes=tuple(notes),
    )


def scoring_notes(*targets: Target) -> list[str]:
    scored = (target for target in targets if target.levels and not target.binary)
    return [f"The levels of {target.name!r} are scored 0, 1, 2, ... in their order." for target in scored]


def _absorbed_categories(
    values: Mapping[str, Values],
    groups: Mapping[str, Ints],
    usable: Flags,
    roles: Roles,
    options: Options | None,
    notes: list[str],
) -> dict[str, Ints]:
    """The covariates that become fixed effects, with their codes; no codes for one that adds nothing."""
    if options is None or options.method.second_stage == "deepiv":
        return {}
    free = [name for name in roles.covariates if values[name].is_category and name not in roles.candidates]
    clusters = [] if options.method.linear_controls else [groups[name] for name in roles.clusters]
    found = grouping.categories_to_absorb({name: values[name] for name in free}, usable, clusters)
    for name in reversed(found):
        others = [groups[other] for other in roles.absorb] + [c for n, c in found.items() if n != name]
        if any(len(codes) and is_nested(codes[usable], found[name][usable]) for codes in others):
            notes.append(f"Left out {name!r}: the fixed effects determine it.")
            found[name] = found[name][:0]
        elif not (roles.instruments or roles.candidates or options.assume in ("randomised", "unconfounded")):
            notes.append(f"{name!r} is taken as fixed effects, so it is not searched as an instrument.")
    return found


def _sorted_clusters(
    ways: Mapping[str, Ints],
) -> tuple[tuple[str, ...], Index, tuple[Ints | None, Ints | None]]:
    """The columns with the fewer clusters first, the order that sorts by it, and both ways' codes."""
    codes = {name: grouping.renumbered(way) for name, way in ways.items()}
    names = tuple(sorted(codes, key=lambda name: codes[name].max()))
    if not names:
        return (), slice(None), (None, None)
    grouping.check_clusters(names[0], int(codes[names[0]].max()) + 1)
    order = grouping.sorting(codes[names[0]])
    return names, order, (codes[names[0]][order], codes[names[1]][order] if names[1:] else None)


def _groupings(frame: pd.DataFrame, groups: Mapping[str, Ints], index: Index) -> dict[str, Values]:
    """The clusters and fixed effects that have few enough levels to be shown."""
    found = {}
    for name, codes in groups.items():
        if (top := int(codes.max())) < MAX_LEVELS:
            example = np.zeros(top + 2, dtype=np.intp)  # a row of each level
            example[codes] = np.arange(len(codes), dtype=np.int32)
            levels = parse(frame[name].iloc[example], as_category=True)
            found[name] = rows_of(levels, codes[index])
    return found


def _index(usable: Flags) -> Index:
    return slice(None) if usable.all() else np.flatnonzero(usable)


def _columns(matrix: Floats, keep: Flags) -> Floats:
    """The kept columns, moved up in place."""
    for target, source in enumerate(np.flatnonzero(keep)):
        if target != source:
            matrix[:, target] = matrix[:, source]
    return matrix[:, : int(keep.sum())]
