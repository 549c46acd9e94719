"""Columns that were worked out from the treatment or the outcome, such as a log or a cut."""

import numpy as np

from civlearn.arrays import Flags, Floats
from civlearn.design.design import Design, Sample
from civlearn.errors import InputError

_FIRST_ROWS, _LAST_ROWS = 200, 200_000


def find(design: Design, some: Sample, keep: Flags) -> dict[str, list[str]]:
    """The columns that restate the "treatment" or the "outcome", and the instruments that are a "copy".

    `some` rows rule out most columns quickly, and a suspect is then checked on many more.
    """
    layout = design.all_columns
    named = set(design.instruments.columns)
    found: dict[str, list[str]] = {"treatment": [], "outcome": [], "copy": []}
    first = some.subset(_FIRST_ROWS)
    for position, column in enumerate(layout.columns):
        own = np.flatnonzero(layout.owner == position)
        if not keep[own].any() or (column in named and (len(own) > 1 or some.indicators)):
            continue
        # An instrument may equal a yes/no treatment, when everyone complies, but never the outcome.
        roles = ["outcome"] + ["copy"] * (not design.treatment.binary) if column in named else [*found][:2]
        for role in roles:
            stages = (lambda: first, lambda: some, lambda: design.subset(_LAST_ROWS))
            if all(_restates(rows(), own, role, final=rows is stages[-1]) for rows in stages):
                found[role].append(column)
    return found


def refuse_sources(design: Design, of_treatment: list[str], of_outcome: list[str]) -> None:
    causes = [
        f"{', '.join(map(repr, columns))} {verb}{'s' * (len(columns) == 1)} the {role} {target.name!r}"
        for columns, verb, role, target in (
            (of_treatment, "determine", "treatment", design.treatment),
            (of_outcome, "restate", "outcome", design.outcome),
        )
        if columns
    ]
    if causes:
        raise InputError(
            f"{'; '.join(causes)}. If such a column was worked out from the treatment or the outcome, "
            "leave it out (--exclude). If it names groups that were assigned as wholes, it is the cluster "
            "(--cluster). Otherwise no like rows are left to compare."
        )


def refuse_copy(design: Design, columns: list[str]) -> None:
    raise InputError(
        f"The instrument {', '.join(map(repr, columns))} is a copy of the treatment "
        f"{design.treatment.name!r}, so it removes no confounding. If the dose itself was assigned at "
        "random, name no instrument and say so (--assume randomised)."
    )


def _restates(rows: Sample, own: np.ndarray, role: str, final: bool) -> bool:
    """Whether the column whose features are `own` and the target are monotone functions of each other."""
    width, target = rows.x.shape[1], rows.y if role == "outcome" else rows.w
    features = rows.x[:, own] if own[0] < width else (rows.indicators or rows.z)[:, own - width]
    kinds = [rows.all_columns.features[j].kind for j in own]
    if kinds[-1] == "missing":
        if len(own) == 1:
            return False
        known = features[:, -1] < 0
        features, target = features[known, :-1], target[known]
    column = features[:, 0]
    if features.shape[1] > 1:  # a category, whose levels are ranked by the target
        codes = (features > 0) @ np.arange(1, features.shape[1] + 1)
        column = (np.bincount(codes, target) / np.maximum(np.bincount(codes), 1))[codes]
    if len(column) < 20:
        return not final
    if _follows(target, column, final):
        return True
    # A category that only cuts the target may be a panel whose units lie far apart.
    if role == "copy" or features.shape[1] > 5 or not _follows(column, target, final):
        return False
    if final and own[0] >= width and _through_treatment(column, rows):
        return False
    if not final or len(own) > 1 or kinds[0] == "number":
        return True
    return not (_lie_apart(target, column > 0) or (own[0] < width and _is_one_level(rows, int(own[0]))))


def _through_treatment(instrument: Floats, rows: Sample) -> bool:
    """Whether an instrument that sorts the outcome moves the treatment as sharply, as under a large effect.

    A cut of the outcome is clearly closer to the outcome than to anything else. This is Fisher's z test.
    """
    correlations = np.abs(np.corrcoef(instrument, [rows.y, rows.w])[0, 1:])
    with_outcome, with_treatment = np.arctanh(np.minimum(correlations, 1 - 1e-9))
    return bool(with_outcome - with_treatment < 2 * np.sqrt(2 / (rows.count - 3)))


def _follows(result: Floats, source: Floats, final: bool) -> bool:
    """Whether `result` is a rising or falling function of `source`."""
    order = np.argsort(source)
    steps = np.diff(result[order])
    if not ((steps >= 0).all() or (steps <= 0).all()) or steps[np.diff(source[order]) == 0].any():
        return False
    # A handful of rows can lie at one end by chance.
    return not final or min((result > result.min()).sum(), (result < result.max()).sum()) >= 5


def _lie_apart(target: Floats, group: Flags) -> bool:
    """Whether values thin out between two groups. At a cut they lie as close as within one of them."""
    lower, upper = sorted((np.unique(target[side]) for side in (group, ~group)), key=np.min)
    if not (reach := min(len(lower) // 6, len(upper) // 6, 50)):
        return False
    steps = 2 * reach - 1
    usual = max(np.median(side[steps:] - side[:-steps]) for side in (lower, upper))
    return bool(upper[reach - 1] - lower[-reach] > usual * (1 + 3 / np.sqrt(steps)))


def _is_one_level(rows: Sample, feature: int) -> bool:
    """Whether a dummy is one of several that exclude each other, as a panel's units do."""
    dummies = ~rows.covariates.continuous
    inside = rows.x[rows.x[:, feature] > 0][:, dummies] > 0
    return bool(np.count_nonzero(~inside.any(axis=0)) >= 3)
