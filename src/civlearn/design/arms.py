"""A trial with several arms. The lottery makes any two of them a trial of their own."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from civlearn.design.design import Sample
from civlearn.design.roles import Roles
from civlearn.io.cells import to_numbers
from civlearn.io.values import parse
from civlearn.io.words import control_among

_MOST_ARMS = 20


def arms_of(frame: pd.DataFrame, roles: Roles) -> list[str]:
    """The levels of a treatment that has several with no order, the control first; otherwise none."""
    coded = roles.treatment in roles.categorical
    values = parse(frame[roles.treatment], as_category=coded)
    if not values.is_category or roles.instruments:
        return []
    present = np.unique(values.numbers[~np.isnan(values.numbers)])
    levels = [values.label(number) for number in present]
    is_dose = values.ordered or values.codes or np.isfinite(to_numbers(levels)).all()
    if not 2 < len(levels) <= _MOST_ARMS or (is_dose and not coded):
        return []
    control = control_among(levels if values.declared else sorted(levels))
    return [control, *sorted(set(levels) - {control})]


def against_control(
    frame: pd.DataFrame, treatment: str, arms: list[str], prepare: Callable[[pd.DataFrame, str], Sample]
) -> dict[str, Sample]:
    """For each arm, `prepare` of its rows and the control's, given the arm's label."""
    values = parse(frame[treatment], as_category=True)
    labels = pd.Categorical.from_codes(np.nan_to_num(values.numbers, nan=-1).astype(int), values.levels)
    control, found = arms[0], {}
    for arm in arms[1:]:
        rows = np.flatnonzero(labels.isin([control, arm]))
        pair = frame.iloc[rows].assign(**{treatment: labels[rows].set_categories([control, arm])})
        sample = prepare(pair, arm)
        note = (
            f"Only the {len(rows):,} rows assigned to {arm!r} or {control!r} are compared, of {len(frame):,}."
        )
        found[f"{treatment}[{arm}]"] = replace(
            sample, table_rows=rows[sample.table_rows], table_length=len(frame), notes=(note, *sample.notes)
        )
    return found
