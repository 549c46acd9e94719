"""What each column would give if it were the instrument."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from civlearn.arrays import Floats
from civlearn.design.sample import Sample
from civlearn.inference.confidence import critical_value, single_instrument_interval
from civlearn.inference.least_squares import with_intercept
from civlearn.inference.reduced_form import reduced_form
from civlearn.strategies.search.search import Search
from civlearn.strategies.search.witnesses import Court, column_witnesses


@dataclass(frozen=True)
class Candidates:
    columns: tuple[str, ...]
    values: Floats  # (columns, 5), as in `frame`

    def frame(self) -> pd.DataFrame:
        names = ["effect", "low", "high", "strength", "exclusion_probability"]
        table = pd.DataFrame(
            self.values, index=pd.Index(self.columns, name="column"), columns=names, copy=True
        )
        return table.sort_values("strength", ascending=False, kind="stable")


def list_candidates(sample: Sample, search: Search | None) -> Candidates:
    """Each column in turn as the instrument of a 2SLS that adjusts for all the others."""
    layout = sample.all_columns
    form = reduced_form(
        lambda block: with_intercept(sample.x[block], sample.z[block]),
        sample.y,
        sample.w,
        sample.rows,
        controls=1,
    )
    probability = np.full(len(layout.columns), np.nan if search is None else 0.0)
    if search is not None:
        for witness, valid in zip(search.hearing.heard, search.for_point.valid, strict=True):
            probability[list(witness.whole)] = min(valid.sum(), 1.0)
    critical = critical_value(sample.rows.dof(len(form.gram)))
    values = np.empty((len(layout.columns), 5))
    witnesses = column_witnesses(Court(form, sample.rows.count), layout)
    for row, witness, chance in zip(values, witnesses, probability, strict=True):
        row[:3] = witness.effect, *single_instrument_interval(witness.slopes, witness.covariance, critical)
        row[:3] *= sample.unit
        row[3:] = witness.strength, chance
        if witness.strength < 1e-6:
            row[0] = np.nan
    return Candidates(layout.columns, values)
