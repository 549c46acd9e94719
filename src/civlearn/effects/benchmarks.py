"""How strong an omitted variable would be, if it were as strong as an observed covariate."""

from collections.abc import Collection

import numpy as np

from civlearn.arrays import Floats, Ints
from civlearn.design.design import RowFunction
from civlearn.inference.least_squares import partial, solve, with_intercept
from civlearn.nuisance.controls import Controls

# The twin of a covariate that explains half the treatment would explain all the rest, and allow any bias.
STRONGEST_WITH_SOURCE = 0.5
_SHOWN = 8
_ROWS = 200_000
_ALIKE = 0.9  # a correlation


def benchmarks(
    controls: Controls, source: RowFunction | None, passed_over: Collection[str]
) -> tuple[tuple[str, ...], Floats]:
    """The strongest columns, and (columns, 2) partial R-squared bounds (Cinelli and Hazlett, 2020, eq. 22).

    Args:
        controls: Its covariates are the benchmarks, but for those `passed_over`.
        source: The instrument before adjustment; None if the treatment is its own.
    """
    sample, width, layout = controls.design.subset(_ROWS), len(controls.features), controls.design.covariates
    if not width:
        return (), np.empty((0, 2))
    columns = sample.within(
        lambda b: with_intercept(controls.x(b), b.w if source is None else source(b), b.y, b.w)
    )
    gram = partial(sample.gram(columns), np.array([0]))[1:, 1:]
    # For an instrument, the outcome is whichever Y - effect * W the column explains best.
    kept = width + (2 if source is None else 3)
    on_source, on_all = (solve(gram[:size, :size], np.eye(size)) for size in (width + 1, kept))
    names = np.array(layout.columns, dtype=object)[layout.owner[controls.features]]
    groups = _groups(gram[:width, :width], names, passed_over)
    bounds = np.empty((len(groups), 2))
    for bound, own in zip(bounds, groups.values(), strict=True):
        with_source = _partial_r2(on_source, own, np.array([width]))
        with_outcome = _partial_r2(on_all, own, np.arange(width + 1, kept))
        twin = min(with_source / (1 - with_source), STRONGEST_WITH_SOURCE)
        bound[:] = twin, min((1 + twin) / (1 - twin) * with_outcome / (1 - with_outcome), 0.999)
    bias = bounds.prod(axis=1) / (1 - bounds[:, 0])
    order = np.argsort(-bias, kind="stable")[:_SHOWN]
    return tuple([*groups][j] for j in order), bounds[order]


def _groups(gram: Floats, names: np.ndarray, passed_over: Collection[str]) -> dict[str, Ints]:
    """Each column's features. Near copies, such as age and its square, hide each other, so they also join."""
    allowed = np.array([name not in passed_over for name in names])
    groups = {name: np.flatnonzero(names == name) for name in dict.fromkeys(names[allowed])}
    size = np.sqrt(np.diag(gram))
    alike = (np.abs(gram) > _ALIKE * np.outer(size, size)) & allowed & allowed[:, None]
    for row in alike[alike.sum(axis=1) > 1]:
        members = sorted(set(names[row]))
        label = " + ".join(members) if len(members) <= 3 else f"{members[0]} + {len(members) - 1} like it"
        groups[label] = np.concatenate([groups[name] for name in members])
    return groups


def _partial_r2(precision: Floats, first: Ints, second: Ints) -> float:
    """The largest squared canonical correlation between two groups, given everything else."""
    between = precision[np.ix_(first, second)]
    shared = solve(
        precision[np.ix_(second, second)], between.T @ solve(precision[np.ix_(first, first)], between)
    )
    return float(np.clip(np.linalg.eigvals(shared).real.max(), 0, 0.999))
