"""What every method is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from civlearn.arrays import Floats, Interval
from civlearn.inference.confidence import Estimate


class NotApplicable(Exception):
    """The method is not meant for this problem. The message says what it needs."""


@dataclass(frozen=True, eq=False)
class Problem:
    data: pd.DataFrame
    treatment: str
    outcome: str
    covariates: tuple[str, ...]  # all that a method told of no instrument sees, the instruments included
    instruments: tuple[str, ...] = ()
    conditioning: tuple[str, ...] | None = None  # for the IV baselines; by default the other covariates
    categorical: tuple[str, ...] = ()
    treated: str | None = None

    @property
    def other_covariates(self) -> tuple[str, ...]:
        return tuple(name for name in self.covariates if name not in self.instruments)


@dataclass(frozen=True)
class Fit:
    """A fitted method, in the outcome's units per unit of treatment."""

    estimate: float
    interval: Interval | None  # 95%, where the method offers one
    effect: Callable[[pd.DataFrame], Floats]  # the conditional effect at each row
    verdict: str | None = None
    adjusted: Estimate | None = None  # what the same fit gives if nothing is hidden
