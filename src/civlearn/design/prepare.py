"""From a table and its roles to checked arrays."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from civlearn.arrays import Flags, Floats
from civlearn.design import redundancy
from civlearn.design.design import MIN_CLUSTERS, MIN_ROWS, Sample
from civlearn.design.fixed_effects import FixedEffects, compact, singletons
from civlearn.design.layout import MAX_WIDTH, Layout, by_frequency, describe
from civlearn.design.roles import Roles
from civlearn.design.rows import Rows
from civlearn.design.targets import MIN_ARM, encode_target
from civlearn.errors import InputError
from civlearn.io.values import Values, parse

_LEAST_EFFECTIVE_ROWS = 10
_CHECKED_ROWS = 4_000


def prepare(
    frame: pd.DataFrame, roles: Roles, treated: str | None = None, event: str | None = None
) -> Sample:
    if roles.treatment in roles.categorical or roles.outcome in roles.categorical:
        roles = replace(roles, categorical=tuple({*roles.categorical} - {roles.treatment, roles.outcome}))
    used = [roles.treatment, roles.outcome, *roles.instruments, *roles.covariates]
    values = {name: parse(frame[name], as_category=name in roles.categorical) for name in used}
    notes = [f"Left out {name!r}: {reason}." for name, reason in roles.left_out.items()]
    index, rows = _usable_rows(frame, roles, values, notes)
    values = {name: replace(column, numbers=column.numbers[index]) for name, column in values.items()}
    treatment, w = encode_target(values.pop(roles.treatment), roles.treatment, "treatment", treated)
    outcome, y = encode_target(values.pop(roles.outcome), roles.outcome, "outcome", event)
    for target in (treatment, outcome):
        if target.levels and not target.binary:
            notes.append(f"The levels of {target.name!r} are scored 0, 1, 2, ... in their order.")

    values = {name: by_frequency(v, name) if v.is_category else v for name, v in values.items()}
    layout = _layout(values, roles, w, y, notes)
    matrix = layout.fill(values, rows.count)
    keep = _check_redundancy(matrix, layout, roles, w, y, rows, notes)
    named = np.array([feature.column in roles.instruments for feature in layout.features], dtype=bool)
    if roles.instruments and not (named & keep).any():
        listed = ", ".join(map(repr, roles.instruments))
        raise InputError(f"The instrument {listed} is constant, or the covariates determine it.")
    _refuse_rare_instruments(layout.keeping(keep & named), matrix[:, keep & named])
    if not keep.all():
        matrix = np.asfortranarray(matrix[:, keep])
    width = int((keep & ~named).sum())
    table_rows = np.arange(len(frame))[index]
    return Sample(
        v=np.empty((rows.count, 0)),
        endogenous=layout.keeping(np.zeros_like(keep)),
        numbers=compact(table_rows),
        table_rows=table_rows,
        clusters=roles.clusters,
        absorbed=roles.absorb,
        x=matrix[:, :width],
        z=matrix[:, width:],
        w=w,
        y=y,
        rows=rows,
        covariates=layout.keeping(keep & ~named),
        instruments=layout.keeping(keep & named),
        treatment=treatment,
        outcome=outcome,
        notes=tuple(notes),
    )


def _refuse_rare_instruments(layout: Layout, z: Floats) -> None:
    """A few rows fit themselves exactly, so a robust error sees no noise in them."""
    for position, values in enumerate(z.T):
        above = int(np.count_nonzero(values > 0))
        if (rare := min(above, len(values) - above)) < MIN_ARM:
            raise InputError(
                f"The instrument {layout.label(position)!r} sets only {rare} row{'s' * (rare > 1)} apart, "
                f"and {MIN_ARM} are needed. Merge rare levels, or drop those rows."
            )


def _usable_rows(
    frame: pd.DataFrame, roles: Roles, values: Mapping[str, Values], notes: list[str]
) -> tuple[np.ndarray | slice, Rows]:
    """The rows to fit on, sorted by cluster. Each dropped row is counted once, in `notes`."""
    faults: dict[str, Flags] = {
        f"missing {name!r}": np.isnan(values[name].numbers)
        for name in (roles.treatment, roles.outcome, *roles.instruments)
    }
    weights = cluster = None
    if roles.weights is not None:
        parsed = parse(frame[roles.weights])
        weights = parsed.numbers
        if parsed.is_category or (weights < 0).any():
            raise InputError(f"The weights {roles.weights!r} must be numbers, and none may be negative.")
        faults[f"with zero or missing {roles.weights!r}"] = ~(weights > 0)
    if roles.clusters:
        labels = frame[roles.clusters[0]]
        cluster = parse(labels, as_category=labels.dtype.kind != "f").numbers
        faults[f"missing {roles.clusters[0]!r}"] = np.isnan(cluster)

    groups = [parse(frame[name], as_category=True).numbers for name in roles.absorb]
    faults |= {f"missing {name!r}": np.isnan(group) for name, group in zip(roles.absorb, groups, strict=True)}
    if groups:
        complete = ~np.logical_or.reduce(list(faults.values()))
        faults["alone in a fixed effect"] = alone = np.zeros(len(frame), dtype=bool)
        alone[complete] = singletons([group[complete].astype(int) for group in groups])

    usable = np.ones(len(frame), dtype=bool)
    dropped = []
    for fault, rows in faults.items():
        if count := int((rows & usable).sum()):
            dropped.append(f"Dropped {count:,} row{'s' * (count > 1)} {fault}.")
            usable &= ~rows
    notes += dropped
    count = int(usable.sum())
    if count < MIN_ROWS:
        raise InputError(
            " ".join([f"Too few rows: {count} can be used, and {MIN_ROWS} are needed.", *dropped])
        )
    index: np.ndarray | slice = slice(None) if count == len(frame) else np.flatnonzero(usable)
    codes = None
    if cluster is not None:
        codes = pd.factorize(cluster[index])[0]
        order = np.argsort(codes, kind="stable")
        index, codes = np.flatnonzero(usable)[order], codes[order]
        if codes[-1] + 1 < MIN_CLUSTERS:
            raise InputError(
                f"Too few clusters: {roles.clusters[0]!r} has {codes[-1] + 1}, and {MIN_CLUSTERS} are needed."
            )
    if weights is not None:
        weights = weights[index] / weights[index].max()
        weights /= weights.mean()
        if (effective := count / np.mean(weights**2)) < _LEAST_EFFECTIVE_ROWS:
            raise InputError(
                f"The weights {roles.weights!r} are so uneven that they amount to {effective:.1f} rows."
            )
    levels = tuple(compact(group[index].astype(int)) for group in groups)
    return index, Rows(
        count, weights, codes, None, FixedEffects(roles.absorb, levels, weights) if groups else None
    )


def _layout(values: Mapping[str, Values], roles: Roles, w: Floats, y: Floats, notes: list[str]) -> Layout:
    """Covariates, then instruments. Each are sorted by content, so names and order change nothing."""
    features = {name: describe(column, name) for name, column in values.items()}
    width = sum(map(len, features.values()))
    if width > MAX_WIDTH:
        raise InputError(
            f"The columns and their categories make {width:,} terms, and the limit is {MAX_WIDTH:,}."
        )
    if len(w) < width + 10:
        raise InputError(f"Too few rows: {len(w)} can be used, and {width} terms need at least {width + 10}.")
    for name, found in features.items():
        if not found:
            notes.append(f"Left out {name!r}: it is constant.")
        elif found[-1].kind == "missing":
            count = round(found[-1].center * len(w))
            notes.append(f"{name!r} is missing in {count:,} row{'s' * (count > 1)}, kept and flagged.")
    stride = slice(None, None, max(1, len(w) // _CHECKED_ROWS))
    targets = np.c_[w[stride] - w[stride].mean(), y[stride] - y[stride].mean()]

    def position(name: str) -> tuple[bool, float]:
        first = features[name][0]
        standard = np.nan_to_num(values[name].numbers[stride] - first.center) / first.scale
        return name in roles.instruments, -float(np.abs(standard @ targets).sum())

    order = sorted((name for name in features if features[name]), key=position)
    return Layout(
        features=tuple(feature for name in order for feature in features[name]),
        levels={name: column.levels for name, column in values.items() if column.is_category},
        source_columns=roles.covariates,
    )


def _check_redundancy(
    matrix: Floats, layout: Layout, roles: Roles, w: Floats, y: Floats, rows: Rows, notes: list[str]
) -> Flags:
    """Which features to keep. Refuses covariates that give away the treatment or the outcome."""
    width = matrix.shape[1]
    moments = rows.gram(lambda b: np.c_[matrix[b], w[b], y[b], np.ones(len(w[b]))]) / rows.count
    covariance = moments[:-1, :-1] - np.outer(moments[-1, :-1], moments[-1, :-1])
    columns = [feature.column for feature in layout.features]
    # Of two columns that repeat each other, the one named later goes.
    rank = {name: rank for rank, name in enumerate((*roles.covariates, *roles.instruments))}
    keep = redundancy.independent(covariance, np.argsort([rank[name] for name in columns], kind="stable"))[
        :width
    ]
    notes += [
        f"Left out {layout.label(int(index))!r}: other columns determine it."
        for index in np.flatnonzero(~keep)
    ]

    covariates = np.flatnonzero(
        keep & np.array([name not in roles.instruments for name in columns], dtype=bool)
    )
    index, _ = rows.subset(_CHECKED_ROWS)
    checked = matrix[index]
    sources = {}
    # An instrument may equal the treatment, when everyone complies, but never the outcome.
    for role, target, position, suspects in (
        ("treatment", w, width, covariates),
        ("outcome", y, width + 1, np.flatnonzero(keep)),
    ):
        # The few rows rule out most columns quickly; a suspect is then checked on all.
        found = [
            j for j in suspects if redundancy.restates(checked[:, j], target[index])
            and redundancy.restates(matrix[:, j], target)
        ]  # fmt: skip
        found = found or list(redundancy.linear_sources(covariance, position, suspects))
        sources[role] = list(dict.fromkeys(columns[j] for j in found))
    redundancy.refuse_restatement(sources, {"treatment": roles.treatment, "outcome": roles.outcome})
    if len(redundancy.linear_sources(covariance, width + 1, np.append(covariates, width))):
        raise InputError(
            f"The outcome {roles.outcome!r} is an exact function of the treatment {roles.treatment!r} "
            "and the covariates, so it restates them."
        )
    return keep
