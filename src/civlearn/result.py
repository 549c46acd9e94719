"""What `civlearn.estimate` returns."""

import warnings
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
from civlearn.effects.representation import Representation
from civlearn.effects.response import Structural
from civlearn.errors import InputError, NotIdentifiedWarning
from civlearn.inference.checks import Diagnostic, Overlap, overlap
from civlearn.inference.confidence import ConfidenceSet
from civlearn.inference.second_stage import Estimate
from civlearn.inference.sensitivity import Sensitivity
from civlearn.io.frames import Name, find_name
from civlearn.output import PathLike, check_outputs
from civlearn.strategies.search.candidates import Candidates
from civlearn.strategies.search.verdict import Explanation


@dataclass(frozen=True)
class Call:
    """What was asked for, and of which software."""

    options: dict[str, str]  # each argument of `estimate` that was given, as Python source
    method: str
    seed: int
    versions: dict[str, str]
    command: str | None = None  # the command line, if there was one


@dataclass(frozen=True)
class EvidenceCurve:
    """The search's posterior density over the effect. It integrates to 1 - unidentified."""

    effects: Floats
    density: Floats
    unidentified: float


@dataclass(frozen=True)
class Parts:
    """What the answer itself does not need, worked out on first use."""

    candidates: Deferred[Candidates]
    conditional: Deferred[ConditionalEffects]
    groups: Deferred[dict[str, Groups]]
    sensitivity: Deferred[Sensitivity]
    representation: Deferred[Representation]
    overlap: Deferred[tuple[Overlap, ...]]
    structural: Structural | None


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    estimate: float
    interval: Interval
    confidence_set: ConfidenceSet  # the pieces of `interval`
    classical_set: ConfidenceSet | None  # with named instruments: Anderson-Rubin under equal noise
    std_error: float | None
    verdict: str
    reason: str
    assumption: str
    estimand: str  # whose effect it is
    is_adjusted: bool  # the estimate is the adjusted one
    adjusted: Estimate
    raw: Estimate  # with no adjustment at all
    instruments: tuple[str, ...]  # the columns, named or found, that make the instrument
    explanations: tuple[Explanation, ...]
    evidence: EvidenceCurve | None
    checks: dict[str, Diagnostic]
    rows: int
    clusters: int | None
    treatment: Target
    outcome: Target
    layout: Layout
    notes: tuple[str, ...]
    call: Call
    parts: Parts
    # The file that the rows came from, which no output may overwrite. It is not saved with the model.
    source: str | None = field(default=None, metadata={"saved": False})

    @property
    def covariates(self) -> tuple[str, ...]:
        return tuple(name for name in self.layout.source_columns if name in self.layout.columns)

    @property
    def candidates(self) -> pd.DataFrame:
        """For each column: the effect if it were the instrument, its F, and its chance of being valid."""
        return self.parts.candidates.get().frame()

    @property
    def diagnostics(self) -> dict[str, Diagnostic]:
        """Strength, over-identification, overlap, the gap to adjustment, and variation in the effect."""
        return {**self.checks, "overlap": overlap(self.parts.overlap.get()), "variation": self.variation_test}

    @property
    def sensitivity(self) -> Sensitivity:
        return self.parts.sensitivity.get()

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
        """The lower and upper ends of each row's 95% interval."""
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

    def transform(self, new_data: Any) -> pd.DataFrame:
        """The instrument S and its conditioning set {C, F} for each row."""
        representation = self.parts.representation.get()
        x, index = representation.layout.encode(new_data)
        self._warn_unless_identified("S is not known to be a valid instrument")
        sizes = [part.shape[1] for part in representation.encode(x[:0])]
        names = [f"{letter}{j + 1}" for letter, size in zip("SCF", sizes, strict=True) for j in range(size)]
        values = Rows(len(x)).map(lambda block: np.hstack(representation.encode(x[block])))
        return pd.DataFrame(values, index=index, columns=names, copy=False)

    def summary(self) -> str:
        from civlearn.report.terminal import summary

        return summary(self)

    def to_dict(self) -> dict[str, Any]:
        """The answer in plain values that strict JSON can hold; an infinite end is None."""
        from civlearn.report.plain import to_dict

        return to_dict(self)

    def to_frame(self) -> pd.DataFrame:
        from civlearn.report.tables import to_frame

        return to_frame(self)

    def to_markdown(self) -> str:
        from civlearn.report.tables import to_markdown

        return to_markdown(self)

    def to_latex(self) -> str:
        from civlearn.report.tables import to_latex

        return to_latex(self)

    def report(self, path: PathLike) -> None:
        """Write one self-contained HTML page."""
        from civlearn.report.page import write_report

        check_outputs([path], [self.source])
        write_report(self, path)

    def save(self, path: PathLike) -> None:
        from civlearn.storage.archive import save

        check_outputs([path], [self.source])
        save(self, path)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        from civlearn.report.page import notebook_html

        return notebook_html(self)

    @property
    def _unit(self) -> float:
        return self.outcome.scale / self.treatment.scale

    def _warn_unless_identified(self, consequence: str) -> None:
        if self.verdict == "not_identified":
            warnings.warn(f"The effect is not identified: {consequence}.", NotIdentifiedWarning, stacklevel=3)
