"""Columns that repeat other columns, the fixed effects, the treatment or the outcome."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from civlearn import phrases
from civlearn.arrays import Flags, Floats, Ints
from civlearn.design import restatement
from civlearn.design.design import Design, Sample
from civlearn.design.layout import Layout
from civlearn.design.roles import Roles
from civlearn.errors import InputError

# Shares of variance left unexplained. The looser one allows for values rounded in a file.
_COLLINEAR = 1e-9
_RESTATED = 1e-6
_SCREENED_ROWS = 8_000
_PANEL = 128  # columns eliminated between two matrix products


def needed(design: Design, roles: Roles, notes: list[str]) -> tuple[Flags, Flags]:
    """Which covariates and instruments to keep. Refuses columns that give away the treatment or outcome."""
    features = (*design.all_columns.features, *design.endogenous.features)
    layout = Layout(features, design.covariates.levels, ())
    columns = [feature.column for feature in features]
    x_end, z_end = len(design.covariates.features), len(design.all_columns.features)
    # Of two columns that repeat each other, the one named later goes.
    rank = {name: rank for rank, name in enumerate((*roles.covariates, *roles.instruments))}
    order = np.argsort([rank[name] for name in columns[:z_end]], kind="stable")

    # What varies freely in some rows does so in all, so most tables need no pass over the rest.
    some = design.subset(_SCREENED_ROWS)
    screened = 20 * len(features) <= some.count < design.count and some.indicators is None
    covariance = _covariance(some) if screened else None
    if covariance is None or not independent(covariance, np.arange(len(covariance)), _RESTATED).all():
        covariance = _covariance(design)
    keep = independent(covariance, order)[:z_end]
    notes += _left_out(layout, keep, np.diag(covariance) <= _COLLINEAR)

    covariates, instruments = np.flatnonzero(keep[:x_end]), x_end + np.flatnonzero(keep[x_end:])
    if roles.instruments and not len(instruments):
        listed = ", ".join(map(repr, roles.instruments))
        given = "covariates and fixed effects" if design.absorbed else "covariates"
        raise InputError(f"The instrument {listed} is constant, or the {given} determine it.")
    if design.absorbed and (left := design.count - design.spent(int(keep.sum()))) < 10:
        raise InputError(
            f"Too few rows: the fixed effects and terms leave {max(left, 0)}, and 10 are needed."
        )
    _refuse_determined(
        design, covariance, columns, covariates, instruments, restatement.find(design, some, keep)
    )
    return keep[:x_end], keep[x_end:]


def independent(covariance: Floats, order: Ints, share: float = _COLLINEAR) -> Flags:
    """Which features add to the span of those before them in `order`: Cholesky, skipping null pivots."""
    left = covariance[np.ix_(order, order)]
    least = share * np.maximum(np.diag(left), 1.0)
    keep = np.zeros(len(covariance), dtype=bool)
    for start in range(0, len(order), _PANEL):
        factor = np.zeros((len(left), min(_PANEL, len(left))), order="F")
        for j in range(factor.shape[1]):
            column = left[j:, j] - factor[j:, :j] @ factor[j, :j]
            if column[0] > least[start + j]:
                factor[j:, j] = column / np.sqrt(column[0])
                keep[order[start + j]] = True
        left = left[_PANEL:, _PANEL:] - factor[_PANEL:] @ factor[_PANEL:].T
    return keep


def linear_sources(covariance: Floats, target: int, among: Ints) -> Ints:
    """The features of which `target` is an exact linear function; none if it is not one."""
    slopes = np.linalg.solve(covariance[np.ix_(among, among)], covariance[among, target])
    variance = covariance[target, target]
    if not len(among) or variance - slopes @ covariance[among, target] > _RESTATED * variance:
        return among[:0]
    return among[np.abs(slopes) > 1e-2 * np.abs(slopes).max()]


def _covariance(design: Design) -> Floats:
    """Of x, z, v, w and y, within the fixed effects."""
    if isinstance(design, Sample) and design.indicators is not None:
        moments = _sparse_moments(design, design.indicators.raw) / design.count
    else:
        moments = design.within_gram(
            lambda b: np.vstack([b.x.T, b.z.T, b.v.T, b.w, b.y, np.ones(b.count)]).T
        )[0]
        moments = moments / design.count
    return moments[:-1, :-1] - np.outer(moments[-1, :-1], moments[-1, :-1])


def _sparse_moments(sample: Sample, z: Any) -> Floats:
    """The same Gram matrix by sparse products. Only one side of a product need be free of fixed effects."""
    rows = sample.rows
    others = sample.within(lambda b: np.vstack([b.x.T, b.v.T, b.w, b.y, np.ones(b.count)]).T)
    weighted = z if rows.weights is None else z.multiply(rows.weights[:, None]).tocsr()
    own, _ = rows.sparse_within_gram(z)
    crossed = sample.total(lambda block: weighted[block.position].T @ others(block))
    moments = np.block([[own, crossed], [crossed.T, sample.gram(others)]])
    width, given = len(own), sample.x.shape[1]
    order = np.r_[width : width + given, :width, width + given : len(moments)]
    return moments[np.ix_(order, order)]


def _left_out(layout: Layout, keep: Flags, absorbed: Flags) -> list[str]:
    """One note for each column, however many of its levels go."""
    notes = []
    owner = layout.owner[: len(keep)]
    for column in np.unique(owner[~keep]):
        own = np.flatnonzero(owner == column)
        gone, name = own[~keep[own]], layout.columns[column]
        cause = "the fixed effects" if absorbed[gone].all() else "other columns"
        if len(gone) == len(own) or len(gone) == 1:
            label = name if len(gone) == len(own) else layout.label(int(gone[0]))
            notes.append(f"Left out {label!r}: {cause} determine it.")
        else:
            notes.append(
                f"Left out {phrases.counted(len(gone), 'level')} of {name!r}: {cause} determine them."
            )
    return notes


def _refuse_determined(
    design: Design,
    covariance: Floats,
    columns: Sequence[str],
    covariates: Ints,
    instruments: Ints,
    restating: Mapping[str, list[str]],
) -> None:
    w, y = len(columns), len(columns) + 1
    treatment, outcome = design.treatment.name, design.outcome.name
    others = np.arange(w - len(design.endogenous.features), w)
    names = [*columns, treatment, outcome]

    def sources(target: int, *among: Ints) -> list[str]:
        return list(
            dict.fromkeys(names[j] for j in linear_sources(covariance, target, np.concatenate(among)))
        )

    for target in (w, y, *others):
        if covariance[target, target] <= _COLLINEAR**1.5:
            effects = ", ".join(map(repr, design.absorbed))
            raise InputError(
                f"{names[target]!r} does not vary within the fixed effects ({effects}), so no effect can be "
                "told from theirs. Groups that were assigned as wholes are clusters (--cluster)."
            )
    if not (free := independent(covariance, np.r_[covariates, others]))[others].all():
        name = names[others[~free[others]][0]]
        raise InputError(f"The covariates and the other endogenous columns determine {name!r}.")
    restatement.refuse_sources(
        design,
        restating["treatment"] or sources(w, covariates) or sources(w, covariates, others),
        restating["outcome"] or sources(y, covariates, instruments),
    )
    if not design.treatment.binary and (found := restating["copy"] or sources(w, covariates, instruments)):
        restatement.refuse_copy(design, found)
    if sources(y, covariates, others, np.array([w])):
        raise InputError(
            f"The outcome {outcome!r} is an exact function of the treatment {treatment!r} "
            "and the covariates, so it restates them."
        )
