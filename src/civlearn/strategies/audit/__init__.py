"""Which columns show the signs of a real instrument, and what each would give if it were one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from civlearn import phrases
from civlearn.arrays import Flags, Floats
from civlearn.design.design import Design
from civlearn.effects.scores import residual_scores
from civlearn.inference.confidence import critical_value, single_instrument_interval
from civlearn.inference.second_stage import second_stage
from civlearn.nuisance.controls import Controls
from civlearn.options import Options
from civlearn.section import Section
from civlearn.strategies.audit import wording
from civlearn.strategies.audit.implied import Implied
from civlearn.strategies.audit.signs import Signs, examine, log_odds
from civlearn.strategies.audit.ties import Ties, measure_ties


@dataclass(frozen=True, repr=False)
class Candidates:
    """What `Result.candidates` shows."""

    columns: tuple[str, ...]  # the most plausible first
    values: Floats  # (columns, 5), as in `frame`
    suggested: tuple[str, ...] = ()
    signs: tuple[str, ...] = ()  # in words; a model from release 0.1.0 has none

    def frame(self) -> pd.DataFrame:
        names = ["effect", "low", "high", "strength", "exclusion_probability"]
        table = pd.DataFrame(
            self.values, index=pd.Index(self.columns, name="column"), columns=names, copy=True
        )
        if not self.signs:
            return table.sort_values("strength", ascending=False, kind="stable")
        return table.assign(signs=self.signs)

    def __repr__(self) -> str:
        suggested = phrases.names(self.suggested) or "none"
        return f"Candidates({phrases.counted(len(self.columns), 'column')}; suggested: {suggested})"


@dataclass(frozen=True, eq=False)
class Audit:
    columns: tuple[str, ...]  # of `design.all_columns`, as are the entries of every array
    log_odds: Floats  # that each is the table's instrument, from its signs alone and up to a constant
    suggested: tuple[str, ...]
    implied: Implied
    ties: Ties
    signs: list[Signs]
    level: float

    def row(self, j: int) -> tuple[float, float, float, float]:
        """Column j's effect in the table's units, the ends of its interval, and its first-stage F."""
        implied, design = self.implied, self.implied.design
        critical = critical_value(design.dof(len(implied.precision) + 1), self.level)
        low, high = single_instrument_interval(implied.slopes[j], implied.covariance[j], critical)
        return implied.effect[j] * design.unit, low * design.unit, high * design.unit, implied.strength[j]

    @property
    def values(self) -> Floats:
        """(columns, 4), as in `row`."""
        return np.reshape([self.row(j) for j in range(len(self.columns))], (-1, 4))

    def candidates(self, validity: Mapping[str, float] | None) -> Candidates:
        chances = [np.nan if validity is None else validity.get(name, 0.0) for name in self.columns]
        order = np.argsort(-self.log_odds, kind="stable")
        return Candidates(
            tuple(self.columns[j] for j in order),
            np.c_[self.values, chances][order],
            self.suggested,
            tuple(wording.in_brief(self.signs[j], self.ties, self.implied.strength[j], j) for j in order),
        )

    def sections(self) -> tuple[Section, ...]:
        """Why the suggested columns are suggested, and what would make them invalid."""
        if not self.suggested:
            return ()
        places = [self.columns.index(name) for name in self.suggested]
        design = self.implied.design
        reasons = {self.columns[j]: wording.reasons(self.signs[j], self.ties, j, design) for j in places}
        table = pd.DataFrame(
            [(*self.row(j), self.ties.confounding[j]) for j in places],
            index=pd.Index(self.suggested, name="column"),
            columns=["effect", "low", "high", "strength", "hidden_correlation"],
        )
        text, brief = wording.suggestion(reasons, design)
        return (Section.of("suggested", "Suggested instruments", text, table, brief),)


def audit(design: Design, options: Options, controls: Callable[[Flags | None], Controls]) -> Audit:
    """Nothing is suggested once the analyst has said what identifies the effect, beyond any candidates.

    `controls` gives the fit's controls, less some features.
    """
    implied, columns = Implied(design), design.all_columns.columns
    eligible = options.candidates or columns
    if design.instruments.features or options.assume == "randomised":
        eligible = ()

    def shift(j: int) -> float:
        if columns[j] not in eligible:
            return np.inf
        kept, left_out = (
            second_stage(residual_scores(controls(excluded), lambda block: block.w))
            for excluded in (None, design.covariates.owner == j)
        )
        return abs(left_out.estimate - kept.estimate) / max(kept.std_error, 1e-300)

    ties = measure_ties(implied)
    signs = examine(implied, ties, shift)
    odds = log_odds(implied, ties, signs)
    order = np.argsort(-odds, kind="stable")
    suggested = [j for j in order if signs[j].suggested and columns[j] in eligible]
    if suggested:  # they rank first, whatever the sum of their signs
        odds[suggested] = np.maximum(odds[suggested], np.delete(odds, suggested).max(initial=-np.inf) + 1)
    return Audit(columns, odds, tuple(columns[j] for j in suggested), implied, ties, signs, options.level)
