"""What each column would give if it were the instrument."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from civlearn.arrays import Floats
from civlearn.design.design import Design
from civlearn.inference.confidence import critical_value, single_instrument_interval
from civlearn.inference.least_squares import with_intercept
from civlearn.inference.reduced_form import reduced_form
from civlearn.options import Options
from civlearn.strategies.search.witnesses import Court, column_witnesses


@dataclass(frozen=True)
class Candidates:
    columns: tuple[str, ...]
    values: Floats  # (columns, 5), as in `frame`
    suggested: tuple[str, ...] = ()

    def frame(self) -> pd.DataFrame:
        names = ["effect", "low", "high", "strength", "exclusion_probability"]
        table = pd.DataFrame(
            self.values, index=pd.Index(self.columns, name="column"), columns=names, copy=True
        )
        return table.sort_values("strength", ascending=False, kind="stable")


@dataclass(frozen=True)
class Audit:
    columns: tuple[str, ...]  # of `design.all_columns`
    values: Floats  # (columns, 4): the effect, the ends of its interval, and the first-stage F
    log_odds: Floats  # that each column is a real instrument, from its signs alone
    suggested: tuple[str, ...]

    def candidates(self, validity: Mapping[str, float] | None) -> Candidates:
        chances = [np.nan if validity is None else validity.get(name, 0.0) for name in self.columns]
        return Candidates(self.columns, np.c_[self.values, chances], self.suggested)


def audit(design: Design, options: Options) -> Audit:
    """Each column in turn as the instrument of a 2SLS that adjusts for all the others."""
    sample, layout = design.in_memory("The audit"), design.all_columns
    form = reduced_form(design, lambda block: with_intercept(block.x, block.z), controls=1)
    critical = critical_value(sample.rows.dof(len(form.gram)), options.level)
    values = np.empty((len(layout.columns), 4))
    for row, witness in zip(values, column_witnesses(Court(form, sample.rows.count), layout), strict=True):
        row[:3] = witness.effect, *single_instrument_interval(witness.slopes, witness.covariance, critical)
        row[:3] *= sample.unit
        row[3] = witness.strength
        if witness.strength < 1e-6:
            row[0] = np.nan
    return Audit(layout.columns, values, np.zeros(len(values)), ())
