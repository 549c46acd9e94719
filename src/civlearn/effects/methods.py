"""What a result says of how the effect varies: by row, by group and by dose."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from civlearn.arrays import Floats, Interval
from civlearn.deferred import Deferred
from civlearn.design.layout import Layout
from civlearn.design.rows import Rows
from civlearn.design.targets import Target
from civlearn.effects.by_row import ConditionalEffects
from civlearn.effects.groups import Groups
from civlearn.effects.response import Structural
from civlearn.errors import InputError, NotIdentifiedWarning
from civlearn.inference.checks import Diagnostic
from civlearn.io.frames import Name, find_name
from civlearn.section import Section


@dataclass(frozen=True, kw_only=True)
class EffectParts:
    conditional: Deferred[ConditionalEffects]
    groups: Deferred[dict[str, Groups]]
    structural: Structural | None
    holdout: Deferred[tuple[Section, ...]] = field(default_factory=lambda: Deferred.of(()))  # one, or none


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class EffectMethods(ABC):
    """The part of a result that conditional effects rest on."""

    estimate: float
    level: float
    verdict: str
    is_adjusted: bool
    instruments: tuple[str, ...]
    treatment: Target
    outcome: Target
    layout: Layout
    parts: EffectParts

    @abstractmethod
    def interval_at(self, level: float) -> Interval: ...

    @property
    def groupings(self) -> tuple[str, ...]:
        """The columns that `effect_by` takes, even from a saved model."""
        return tuple(self.parts.groups.get())

    def effect(self, new_data: Any) -> Floats:
        """The conditional effect for each row."""
        x, _ = self.layout.encode(new_data)
        self._warn_unless_identified(
            "these effects are the adjusted ones, which hidden confounding would bias"
        )
        if (structural := self.parts.structural) is not None:
            return Rows(len(x)).map(lambda block: structural.effect(x[block])) * self._unit
        return self.parts.conditional.get().effect(x)

    def effect_interval(self, new_data: Any) -> tuple[Floats, Floats]:
        """The lower and upper ends of each row's interval."""
        low, high = self.parts.conditional.get().interval(self.layout.encode(new_data)[0])
        if self.parts.structural is None:
            return low, high
        effect = self.effect(new_data)
        return np.minimum(low, effect), np.maximum(high, effect)

    def effect_by(self, column: Name) -> pd.DataFrame:
        """The effect and its interval in each level of a covariate, or each quartile of a numeric one."""
        groups = self.parts.groups.get()
        name = find_name(column, [*groups, *self.instruments], "covariate")
        if name not in groups:
            raise InputError(f"{name!r} is part of the instrument, so effects cannot be grouped by it.")
        return self.parts.conditional.get().group_table(groups[name], name)

    @property
    def effect_drivers(self) -> pd.DataFrame:
        """The best linear summary: how the effect changes per unit of each covariate, holding the rest."""
        return self.parts.conditional.get().drivers()

    @property
    def variation_test(self) -> Diagnostic:
        variation = self.parts.conditional.get().variation
        if variation.p_value is None:
            return Diagnostic(
                "There are no covariates to vary with, or too few rows or clusters for so many."
            )
        note = "Chi-squared score test. A small p-value means that the effect varies with the covariates."
        return Diagnostic(note, variation.statistic, variation.p_value)

    def dose_response(self, doses: Any = None, data: Any = None) -> pd.DataFrame:
        """The mean outcome if everyone had each dose, over the fitted rows or the rows of `data`."""
        structural, treatment = self.parts.structural, self.treatment
        if structural is None:
            cause = "the effect is not identified" if self.is_adjusted else "it needs method='deepiv'"
            raise InputError(f"There is no dose-response curve: {cause}.")
        low, high = structural.doses[[0, -1]] * treatment.scale + treatment.center
        wanted = structural.doses * treatment.scale + treatment.center if doses is None else np.ravel(doses)
        if wanted.dtype.kind not in "biuf" or not np.isfinite(wanted).all():
            raise InputError("Doses must be finite numbers.")
        standard = (wanted - treatment.center) / treatment.scale
        if ((standard < structural.doses[0] - 1e-9) | (standard > structural.doses[-1] + 1e-9)).any():
            raise InputError(f"The data show {treatment.name!r} only from {low:.6g} to {high:.6g}.")
        if data is None:
            curve = np.interp(standard, structural.doses, structural.curve)
        else:
            curve = structural.mean_outcome(standard, self.layout.encode(data)[0])
        return pd.DataFrame({"dose": wanted, "outcome": curve * self.outcome.scale + self.outcome.center})

    @property
    def _unit(self) -> float:
        return self.outcome.scale / self.treatment.scale

    def _warn_unless_identified(self, consequence: str) -> None:
        if self.verdict == "not_identified":
            warnings.warn(f"The effect is not identified: {consequence}.", NotIdentifiedWarning, stacklevel=3)
