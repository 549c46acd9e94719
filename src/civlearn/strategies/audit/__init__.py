"""What each column would give if it were the instrument."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from civlearn.arrays import Floats
from civlearn.design.design import Design
from civlearn.inference.confidence import critical_value, single_instrument_interval
from civlearn.options import Options
from civlearn.strategies.audit.implied import Implied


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
    implied, columns = Implied(design), design.all_columns.columns
    critical = critical_value(design.dof(len(design.all_columns.features) + 1), options.level)
    ends = [
        single_instrument_interval(*one, critical)
        for one in zip(implied.slopes, implied.covariance, strict=True)
    ]
    values = np.c_[np.c_[implied.effect, np.reshape(ends, (-1, 2))] * design.unit, implied.strength]
    return Audit(columns, values, np.zeros(len(values)), ())
