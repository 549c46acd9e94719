"""Effects by group that need the fitted rows themselves, which no saved model has."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd

from civlearn.design.design import Sample
from civlearn.effects.grouping import Grouping, by_covariate, by_values
from civlearn.effects.groups import LEAST_ROWS, Groups, group_effects
from civlearn.errors import InputError
from civlearn.inference.second_stage import SecondStage
from civlearn.io.values import Values, parse

_CUTTING_ROWS = 200_000
_MOST_SAVED_LEVELS = 200


@dataclass(frozen=True, eq=False)
class FittedRows:
    stage: SecondStage
    covariates: tuple[str, ...]
    level: float

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle, like a saved model, leaves the rows behind."""
        return type(None), ()

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.covariates, *self._groups)

    def saved(self) -> dict[str, Groups]:
        """By each covariate, and by the clusters and fixed effects that have few, large levels."""
        most = min(_MOST_SAVED_LEVELS, self.stage.design.count // LEAST_ROWS)
        names = [*self.covariates, *(name for name, own in self._groups.items() if len(own.levels) <= most)]
        groups = group_effects(self.stage, [self._grouping(name) for name in names], self.level)
        return dict(zip(names, groups, strict=True))

    def effects(self, ways: Sequence[str | pd.Series]) -> Groups:
        """By one or two ways: each a name among `names`, or a value for each row of the analyst's table."""
        grouping = reduce(Grouping.crossed, map(self._grouping, ways))
        return group_effects(self.stage, [grouping], self.level)[0]

    @property
    def _groups(self) -> dict[str, Values]:
        design = self.stage.design
        groups = design.groupings if isinstance(design, Sample) else {}
        return {name: values for name, values in groups.items() if name not in self.covariates}

    @cached_property
    def _head(self) -> Sample:
        return self.stage.design.subset(_CUTTING_ROWS)

    def _grouping(self, way: str | pd.Series) -> Grouping:
        if isinstance(way, str) and way in self.covariates:
            return by_covariate(self._head, way)
        sample = self.stage.design.in_memory("Grouping by values of your own")
        if isinstance(way, str):
            return by_values(sample, self._groups[way])
        places = np.arange(sample.count) if sample.table_rows is None else sample.table_rows
        if len(way) != (sample.table_length or sample.count):
            raise InputError(
                f"The grouping has {len(way):,} values. It needs one for each row of the fitted table, "
                "including any row that the fit left out."
            )
        values = parse(way)
        return by_values(sample, replace(values, numbers=values.numbers[places]))
