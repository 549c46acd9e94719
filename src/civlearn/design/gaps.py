"""Rows that cannot be used, and what their loss does to the rest."""

from collections.abc import Iterable, Mapping

import numpy as np

from civlearn import phrases
from civlearn.arrays import Flags, Floats
from civlearn.design.design import MIN_ROWS
from civlearn.design.roles import Roles
from civlearn.errors import InputError

ALONE = "alone in a fixed effect"


def missing(column: str) -> str:
    return f"missing {column!r}"


def drop(usable: Flags, faults: Iterable[tuple[str, Flags]]) -> dict[str, int]:
    """Clear the faulty rows from `usable`, and count each under its first fault."""
    lost = {}
    for fault, rows in faults:
        if rows.any() and (count := int(np.count_nonzero(rows & usable))):
            lost[fault] = lost.get(fault, 0) + count
            usable &= ~rows
    return lost


def account_for(lost: Mapping[str, int], left: int, roles: Roles) -> list[str]:
    """A note for each cause of loss. Refuses a study that has too few rows left, or has lost most."""
    notes = [f"Dropped {phrases.counted(count, 'row')} {fault}." for fault, count in lost.items()]
    if left < MIN_ROWS:
        raise InputError(" ".join([f"Too few rows: {left} can be used, and {MIN_ROWS} are needed.", *notes]))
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
        worst = sorted(gaps, key=lambda fault: -gaps[fault])[:5]
        causes = ", ".join(f"{gaps[fault]:,} {fault}" for fault in worst) + ", ..." * (len(gaps) > 5)
        raise InputError(
            f"Most rows would be lost to missing values: {sum(gaps.values()):,} of {total:,} ({causes}). "
            "Where a blank means none, write that in. A covariate that is no confounder can be left out "
            "(--exclude). If the complete rows are the study, pass a table of just those."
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
