"""What a result says of how the effect varies: by row, by group and by dose."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from civlearn.arrays import Floats, Interval
from civlearn.deferred import Deferred
from civlearn.design.design import MIN_ROWS
from civlearn.design.layout import Layout
from civlearn.design.rows import Rows
from civlearn.design.targets import Target
from civlearn.effects.by_row import ConditionalEffects
from civlearn.effects.fitted_rows import FittedRows
from civlearn.effects.groups import Groups
from civlearn.effects.response import Structural
from civlearn.errors import InputError, NotIdentifiedWarning
from civlearn.inference.checks import Diagnostic
from civlearn.inference.confidence import Estimate, hull
from civlearn.io.frames import Name, find_name
from civlearn.section import Section

_ADJUSTED = "these effects are the adjusted ones, which hidden confounding would bias"
_NO_ROWS = "A saved model holds no rows, so it can group only by one of its `groupings`."


@dataclass(frozen=True, kw_only=True)
class EffectParts:
    conditional: Deferred[ConditionalEffects]
    groups: Deferred[dict[str, Groups]]
    structural: Structural | None
    holdout: Deferred[tuple[Section, ...]] = field(default_factory=lambda: Deferred.of(()))  # one, or none
    fitted_rows: FittedRows | None = None  # never saved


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
        """The conditional effect for each row.

        The model is linear in the covariates, plus any curves, products and subgroups that stand out. Slopes
        that do not stand out are shrunk, so a constant effect stays nearly constant.

        Args:
            new_data: A table or a file with the covariates, or an array of them in the fitted order.

        Examples:
            >>> import civlearn
            >>> data = civlearn.datasets.pension().data
            >>> result = civlearn.estimate(data, "p401k", "nettfa", instruments="e401k")
            >>> result.effect(data.head(3)).shape
            (3,)
        """
        self._warn_unless_identified(_ADJUSTED)
        return self._effect(new_data)

    def effect_interval(self, new_data: Any, level: float | None = None) -> tuple[Floats, Floats]:
        """The lower and upper ends of the interval for each row's conditional effect.

        Args:
            new_data: As for `effect`.
            level: Such as 0.9. By default, the fit's.

        Examples:
            >>> import civlearn
            >>> data = civlearn.datasets.pension().data
            >>> result = civlearn.estimate(data, "p401k", "nettfa", instruments="e401k")
            >>> low, high = result.effect_interval(data, level=0.9)
            >>> bool((low < high).all())
            True
        """
        conditional = self._conditional(level)
        low, high = conditional.interval(conditional.encode(new_data))
        if self.parts.structural is None:
            return low, high
        effect = self._effect(new_data)
        return np.minimum(low, effect), np.maximum(high, effect)

    def average_effect(self, new_data: Any, level: float | None = None) -> Estimate:
        """The mean of `effect` over some rows, with its standard error and interval.

        The rows count alike and are taken as given: the interval does not allow for their being a sample.

        Args:
            new_data: As for `effect`.
            level: Such as 0.9. By default, the fit's.

        Examples:
            >>> import civlearn
            >>> data = civlearn.datasets.pension().data
            >>> result = civlearn.estimate(data, "p401k", "nettfa", instruments="e401k")
            >>> result.average_effect(data[data["age"] > 50]).interval[0] > 0
            True
        """
        conditional = self._conditional(level)
        x = conditional.encode(new_data)
        if not len(x):
            raise InputError("There are no rows to average over.")
        self._warn_unless_identified(_ADJUSTED)
        average = conditional.average(x)
        if self.parts.structural is None:
            return average
        mean = float(self._effect(new_data).mean())
        return Estimate(mean, average.std_error, hull(average.interval, (mean, mean)))

    def effect_by(self, column: Any, second: Any = None) -> pd.DataFrame:
        """The effect in each group of rows, with no model of how it varies.

        A number with more than eight values is cut at its quartiles. A group gets no estimate if it has
        under 20 rows, or if its treatment or instrument does not vary. Group only by what was settled before
        the treatment, since anything later biases the groups' effects.

        Args:
            column: The name of a covariate, a cluster column or a fixed effect; or an array or Series with a
                value for each row of the fitted table, in its order; or a list of two of these. A saved
                model takes only one name from `groupings`.
            second: Another way to group, crossed with the first.

        Returns:
            For each group its `effect`, the ends of its interval (`low`, `high`) and its `rows`.

        Examples:
            >>> import civlearn
            >>> data = civlearn.datasets.pension().data
            >>> result = civlearn.estimate(data, "p401k", "nettfa", instruments="e401k")
            >>> len(result.effect_by("marr", "inc")), len(result.effect_by(data["age"] >= 50))
            (8, 2)
        """
        rows, ways = self.parts.fitted_rows, _ways(column, second)
        if rows is None and (len(ways) > 1 or isinstance(ways[0], pd.Series)):
            raise InputError(f"{_NO_ROWS} Make other groups before saving it.")
        known = self.groupings if rows is None else rows.names
        ways = [way if isinstance(way, pd.Series) else self._grouping_name(way, known) for way in ways]
        names = [way if isinstance(way, str) else str(way.name or "group") for way in ways]
        groups = self.parts.groups.get()[names[0]] if rows is None else rows.effects(ways)
        return self.parts.conditional.get().group_table(groups, *names)

    @property
    def holdout(self) -> pd.DataFrame:
        """Whether the conditional effects hold on rows that their model never saw.

        The model is fitted again on half of the rows. For each fifth of the other half, sorted by prediction,
        the table has the `predicted` effect and the `effect` found there, with its interval (`low`, `high`).
        Then come the gains in the mean outcome from letting the model pick who is treated.

        Examples:
            >>> import civlearn
            >>> data = civlearn.datasets.pension().data
            >>> result = civlearn.estimate(data, "p401k", "nettfa", instruments="e401k")
            >>> result.holdout.index[4]
            'highest fifth'
        """
        if not (sections := self.parts.holdout.get()):
            raise InputError(
                "This result has no held-out check. That needs covariates, 400 rows, 20 clusters if there "
                "are any, a bounded interval, and effects that do not come from DeepIV."
            )
        return sections[0].frame()

    @property
    def effect_drivers(self) -> pd.DataFrame:
        """The best linear summary: how the effect changes per unit of each covariate, holding the rest.

        Each has its `slope`, `std_error` and interval (`low`, `high`), and the clearest comes first.

        Examples:
            >>> import civlearn
            >>> data = civlearn.datasets.pension().data
            >>> result = civlearn.estimate(data, "p401k", "nettfa", instruments="e401k")
            >>> len(result.effect_drivers)
            5
        """
        return self.parts.conditional.get().drivers()

    @property
    def variation_test(self) -> Diagnostic:
        """A score test of the hypothesis that every slope in `effect_drivers` is zero.

        Examples:
            >>> import civlearn
            >>> data = civlearn.datasets.pension().data
            >>> result = civlearn.estimate(data, "p401k", "nettfa", instruments="e401k")
            >>> 0 < result.variation_test.p_value < 1
            True
        """
        variation = self.parts.conditional.get().variation
        if variation.p_value is None:
            return Diagnostic(
                "There are no covariates to vary with, or too few rows or clusters for so many."
            )
        note = "Chi-squared score test. A small p-value means that the effect varies with the covariates."
        return Diagnostic(note, variation.statistic, variation.p_value)

    def dose_response(self, doses: Any = None, data: Any = None) -> pd.DataFrame:
        """The mean `outcome` if everyone had each `dose`. It needs `method="deepiv"` or `"paper"`.

        Args:
            doses: Within the range that the data show. By default, a grid over that range.
            data: The rows to average over. By default, the fitted ones.

        Examples:
            >>> import civlearn
            >>> card = civlearn.datasets.schooling().data
            >>> options = {"instruments": "nearc4", "method": "deepiv"}
            >>> result = civlearn.estimate(card, "educ", "lwage", **options)  # doctest: +SKIP
            >>> curve = result.dose_response([12, 16])  # doctest: +SKIP
        """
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

    def _effect(self, new_data: Any) -> Floats:
        conditional = self.parts.conditional.get()
        if (structural := self.parts.structural) is None:
            return conditional.effect(conditional.encode(new_data))
        x, _ = self.layout.encode(new_data)
        return conditional.in_units(Rows(len(x)).map(lambda block: structural.effect(x[block])))

    def _conditional(self, level: float | None) -> ConditionalEffects:
        conditional = self.parts.conditional.get()
        if level is None or level == self.level:
            return conditional
        if not isinstance(level, Real) or not 0 < level < 1:
            raise InputError(f"The level must lie between 0 and 1, such as 0.9, not {level!r}.")
        return conditional.at_level(level, self.estimate, self.interval_at(level))

    def _grouping_name(self, column: Name, known: tuple[str, ...]) -> str:
        try:
            name = find_name(column, [*known, *self.instruments], "covariate")
        except InputError as error:
            advice = "To group by another column, pass its values." if self.parts.fitted_rows else _NO_ROWS
            raise InputError(f"{error} {advice}") from error
        if name not in known:
            raise InputError(f"{name!r} is part of the instrument, so effects cannot be grouped by it.")
        return name

    def _warn_unless_identified(self, consequence: str) -> None:
        if self.verdict == "not_identified":
            warnings.warn(f"The effect is not identified: {consequence}.", NotIdentifiedWarning, stacklevel=3)


def _ways(column: Any, second: Any) -> list[Any]:
    """The one or two ways to group, each a name or a Series."""
    if isinstance(column, pd.DataFrame):
        given = [values for _, values in column.items()]
    else:
        given = list(column) if isinstance(column, list | tuple) and len(column) < MIN_ROWS else [column]
    given += [] if second is None else [second]
    if not 1 <= len(given) <= 2 or any(np.ndim(way) > 1 for way in given):
        raise InputError("Group by one column or two, each a name or a value for every row of the table.")
    return [pd.Series(way, name=getattr(way, "name", None)) if np.ndim(way) else way for way in given]
