"""Rows that cannot be used, and what their loss does to the rest."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from civlearn import phrases
from civlearn.arrays import Flags, Floats, Ints
from civlearn.design.design import MIN_ROWS
from civlearn.design.roles import Roles
from civlearn.errors import InputError
from civlearn.io.values import Values
from civlearn.options import Options

ALONE = "alone in a fixed effect"
_WAY_ON = (
    "Where a blank means none, write that in. A covariate that is no confounder can be left out (--exclude)."
)


def missing(column: str) -> str:
    return f"missing {column!r}"


def faults(
    values: Mapping[str, Values], groups: Mapping[str, Ints], weights: Floats | None, roles: Roles
) -> Iterator[tuple[str, Flags]]:
    """Each reason, but a gap in a covariate, that a row cannot be used, with the rows that it holds for."""
    if weights is not None:
        yield f"with zero or missing {roles.weights!r}", ~(weights > 0)
    yield from of(values, (roles.outcome, roles.treatment, *roles.instruments, *roles.endogenous))
    for name, codes in groups.items():
        yield missing(name), codes < 0


def of(values: Mapping[str, Values], columns: Iterable[str]) -> Iterator[tuple[str, Flags]]:
    return ((missing(name), np.isnan(values[name].numbers)) for name in columns)


def are_kept(options: Options | None) -> bool:
    """A gap in a covariate cannot confound a randomised treatment (Zhao and Ding, 2024)."""
    return bool(options and options.assume == "randomised" and not options.method.linear_controls)


def covariates_with_gaps(values: Mapping[str, Values], roles: Roles, options: Options | None) -> list[str]:
    """Those whose gaps cost their rows, with the most first. An empty column is left out instead."""
    if are_kept(options):
        return []
    counts = {name: np.count_nonzero(np.isnan(values[name].numbers)) for name in roles.covariates}
    gapped = (name for name, count in counts.items() if 0 < count < len(values[name].numbers))
    return sorted(gapped, key=lambda name: -counts[name])


def drop(usable: Flags, faults: Iterable[tuple[str, Flags]]) -> dict[str, int]:
    """Clear the faulty rows from `usable`, and count each under its first fault."""
    lost: dict[str, int] = {}
    for fault, rows in faults:
        if rows.any() and (count := int(np.count_nonzero(rows & usable))):
            lost[fault] = lost.get(fault, 0) + count
            usable &= ~rows
    return lost


def account_for(lost: Mapping[str, int], left: int, roles: Roles) -> list[str]:
    """A note for each cause of loss. Refuses a study that has too few rows left, or has lost most."""
    lost = dict(sorted(lost.items(), key=lambda item: (-item[1], item[0])))
    notes = [f"Dropped {phrases.counted(count, 'row')} {fault}." for fault, count in lost.items()]
    if left < MIN_ROWS:
        way_on = [_WAY_ON] * (sum(lost.get(missing(name), 0) for name in roles.covariates) + left >= MIN_ROWS)
        too_few = f"Too few rows: {left} can be used, and {MIN_ROWS} are needed."
        raise InputError(" ".join([too_few, *notes, *way_on]))
    gaps = {fault: count for fault, count in lost.items() if fault.startswith("missing")}
    # Rows of no weight are outside the study, and lone rows say nothing about the effect.
    total = left + lost.get(ALONE, 0) + sum(gaps.values())
    if (unknown := gaps.get(missing(roles.outcome), 0)) > total / 2:
        raise InputError(
            f"The outcome {roles.outcome!r} is missing in {unknown:,} of {total:,} rows. If the treatment "
            "affects whose outcome is recorded, the rest give a biased effect. If it does not, as when "
            "only a sample was followed up, pass a table of just those rows."
        )
    if sum(gaps.values()) > total / 2:
        worst = [*gaps][:5]
        causes = ", ".join(f"{gaps[fault]:,} {fault}" for fault in worst) + ", ..." * (len(gaps) > 5)
        raise InputError(
            f"Most rows would be lost to missing values: {sum(gaps.values()):,} of {total:,} ({causes}). "
            f"{_WAY_ON} If the complete rows are the study, pass a table of just those."
        )
    return notes


def scaled_weights(weights: Floats, name: str | None) -> Floats:
    """With mean 1."""
    weights = weights / weights.max()
    weights /= weights.mean()
    check_spread(len(weights) ** 2 / float(weights @ weights), name)
    return weights


def check_spread(effective_rows: float, name: str | None) -> None:
    if effective_rows < 10:
        raise InputError(f"The weights {name!r} are so uneven that they amount to {effective_rows:.1f} rows.")
