"""Everything that a fit found, and what can be worked out from it."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from civlearn.arrays import Floats, Interval
from civlearn.deferred import Deferred
from civlearn.design.layout import Layout
from civlearn.design.rows import Rows
from civlearn.design.targets import Target
from civlearn.effects.methods import EffectMethods, EffectParts
from civlearn.effects.representation import Representation
from civlearn.errors import InputError
from civlearn.inference.checks import Diagnostic, Overlap, overlap
from civlearn.inference.confidence import ConfidenceSet, Estimate
from civlearn.inference.sensitivity import Sensitivity
from civlearn.options import DEFAULT_LEVEL
from civlearn.section import Section
from civlearn.strategies.answer import EvidenceCurve, Explanation
from civlearn.strategies.audit import Candidates

SAVED_LEVELS = (0.01, 0.25, 0.5, 0.68, 0.8, 0.85, 0.9, 0.95, 0.975, 0.98, 0.99, 0.995, 0.999)


@dataclass(frozen=True)
class Call:
    """What was asked for, and of which software."""

    options: dict[str, str]  # each argument of `estimate` that was given, as Python source
    method: str
    seed: int
    versions: dict[str, str]
    command: str | None = None  # the command line, if there was one


@dataclass(frozen=True)
class AnswerRow:
    """What one assumption gives."""

    key: str
    estimate: float  # NaN for a range
    confidence_set: ConfidenceSet
    assumption: str
    evidence: str
    std_error: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "confidence_set", ConfidenceSet(self.confidence_set))


@dataclass(frozen=True, kw_only=True, repr=False)
class Parts(EffectParts):
    """What the answer itself does not need, worked out on first use."""

    adjusted: Deferred[Estimate]
    raw: Deferred[Estimate]
    checks: Deferred[dict[str, Diagnostic]]
    answers: Deferred[tuple[AnswerRow, ...]] = field(default_factory=lambda: Deferred.of(()))
    sections: Deferred[tuple[Section, ...]] = field(default_factory=lambda: Deferred.of(()))
    intervals: Deferred[Floats] = field(default_factory=lambda: Deferred.of(np.empty((0, 3))))  # by level
    candidates: Deferred[Candidates]
    sensitivity: Deferred[Sensitivity]
    representation: Deferred[Representation]
    overlap: Deferred[tuple[Overlap, ...]]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Findings(EffectMethods):
    """An effect, how far it can be trusted, and what other assumptions would give.

    Figures are in the outcome's units, per unit of treatment or for treated against untreated. Whatever the
    estimate does not need is worked out on first use.

    Attributes:
        estimate: The effect.
        interval: Its interval at `level`. The ends may be infinite.
        confidence_set: The pieces of `interval`.
        classical_set: With named instruments, Anderson and Rubin's set for independent rows of equal noise.
        std_error: None where none is meaningful.
        p_value: For no effect, by the test that the interval inverts. None where there is no such test.
        level: Of every interval.
        verdict: "identified", "weak", "contradictory", "not_identified" or "unchecked".
        reason: Why that is the verdict.
        assumption: What the estimate rests on.
        estimand: Whose effect it is.
        strategy: The row of `answers` that the estimate comes from.
        is_adjusted: Whether the estimate is the adjusted one.
        instruments: The columns, named or found, that make the instrument.
        instrument_source: The same in words.
        instrument_count: How many instruments they make, counting each level of a category.
        first_stage: With a single instrument, its effect on the treatment.
        reduced_form: With a single instrument, its effect on the outcome: the intention-to-treat effect.
        covariance: The covariance behind the standard error and the interval, in words.
        explanations: The search's rival accounts of the data.
        evidence: The search's posterior density over the effect.
        rows: How many were used.
        clusters: How many there are; with two ways of clustering, the smaller number.
        absorbed: The columns that were fixed effects.
        notes: What was left out or recoded.
        call: The options and software versions.

    Examples:
        >>> import civlearn
        >>> card = civlearn.datasets.schooling()
        >>> result = civlearn.estimate(card.data, "educ", "lwage", instruments="nearc4", method="linear")
        >>> round(result.estimate, 4), result.verdict
        (0.1315, 'identified')
    """

    estimate: float
    interval: Interval
    confidence_set: ConfidenceSet
    classical_set: ConfidenceSet | None
    std_error: float | None
    p_value: float | None = None
    level: float = DEFAULT_LEVEL
    verdict: str
    reason: str
    assumption: str
    estimand: str
    strategy: str
    is_adjusted: bool
    instruments: tuple[str, ...]
    instrument_source: str
    instrument_count: int | None = None
    first_stage: Estimate | None = None
    reduced_form: Estimate | None = None
    covariance: str = ""
    explanations: tuple[Explanation, ...]
    evidence: EvidenceCurve | None
    rows: int
    clusters: int | None
    absorbed: tuple[str, ...] = ()
    treatment: Target
    outcome: Target
    layout: Layout
    notes: tuple[str, ...]
    call: Call
    parts: Parts
    source: str | None = None  # the file that the rows came from, which no output may overwrite; not saved

    def __post_init__(self) -> None:
        for name in ("confidence_set", "classical_set"):
            if (pieces := getattr(self, name)) is not None:
                object.__setattr__(self, name, ConfidenceSet(pieces))

    @property
    def adjusted(self) -> Estimate:
        """The estimate if nothing is hidden, with its `std_error` and `interval`."""
        return self.parts.adjusted.get()

    @property
    def raw(self) -> Estimate:
        """The estimate with no adjustment at all."""
        return self.parts.raw.get()

    @property
    def checks(self) -> dict[str, Diagnostic]:
        """The `diagnostics` that concern what identifies the effect."""
        return self.parts.checks.get()

    @property
    def answers(self) -> pd.DataFrame:
        """What each assumption gives: its `estimate`, `low`, `high`, `assumption` and `evidence`."""
        rows = self.answer_rows
        return pd.DataFrame(
            [(row.estimate, *row.confidence_set.hull, row.assumption, row.evidence) for row in rows],
            index=pd.Index([row.key for row in rows], name="key"),
            columns=["estimate", "low", "high", "assumption", "evidence"],
        )

    @property
    def answer_rows(self) -> tuple[AnswerRow, ...]:
        """`answers` as records, with each one's standard error and the pieces of its interval."""
        return self.parts.answers.get()

    @property
    def sections(self) -> tuple[Section, ...]:
        """The further tables that apply, such as balance, each with the sentences that read it."""
        return self.parts.sections.get() + self.parts.holdout.get()

    @property
    def briefs(self) -> tuple[str, ...]:
        """The sentences that `sections` add to the summary."""
        return tuple(section.brief for section in self.parts.sections.get() if section.brief)

    @property
    def details(self) -> dict[str, pd.DataFrame]:
        """The tables of `sections`, by name."""
        return {section.key: section.frame() for section in self.sections if section.rows}

    @property
    def suggested(self) -> tuple[str, ...]:
        """Columns with the signs of a real instrument. It is often empty, and proves nothing."""
        return self.parts.candidates.get().suggested

    @property
    def overlap(self) -> tuple[Overlap, ...]:
        """Counts of the fitted propensity, for a two-valued instrument and a two-valued treatment."""
        return self.parts.overlap.get()

    @property
    def composition(self) -> pd.DataFrame:
        """The share of each column's variance that S, C and F each recover linearly."""
        representation = self.parts.representation.get()
        index = pd.Index(representation.layout.columns, name="column")
        return pd.DataFrame(representation.composition, index=index, columns=["S", "C", "F"], copy=True)

    @property
    def training_loss(self) -> Floats | None:
        """The DVAE's loss over its training, or None if none was trained."""
        return self.parts.representation.get().losses

    def interval_at(self, level: float) -> Interval:
        """The interval at another level, without fitting again.

        Args:
            level: Such as 0.9. Between the usual levels the ends are interpolated.
        """
        if math.isclose(level, self.level):
            return self.interval
        levels, *ends = self.parts.intervals.get().T
        if not len(levels) or not levels[0] <= round(level, 12) <= levels[-1]:
            raise InputError(f"This result has no interval at the level {level!r}. Fit it with `level=`.")
        known, wanted = ndtri((1 + levels) / 2), ndtri((1 + round(level, 12)) / 2)
        wider = int(np.searchsorted(known, wanted))
        low, high = (np.interp(wanted, known, end) if np.isfinite(end[wider]) else end[wider] for end in ends)
        return float(low), float(high)

    @property
    def covariates(self) -> tuple[str, ...]:
        """The columns that were adjusted for or searched, apart from those in `absorbed`."""
        return tuple(name for name in self.layout.source_columns if name in self.layout.columns)

    @property
    def candidates(self) -> pd.DataFrame:
        """Each column, most plausible instrument first: the effect that it implies, its F, and its signs."""
        return self.parts.candidates.get().frame()

    @property
    def diagnostics(self) -> dict[str, Diagnostic]:
        """Strength, over-identification, overlap, the gap to adjustment, and variation in the effect."""
        return {**self.checks, "overlap": overlap(self.parts.overlap.get()), "variation": self.variation_test}

    @property
    def sensitivity(self) -> Sensitivity:
        """How strong an omitted variable, or a direct effect of the instrument, would overturn the result."""
        return self.parts.sensitivity.get()

    def transform(self, new_data: Any) -> pd.DataFrame:
        """The instrument S and its conditioning set {C, F} for each row, for any outside estimator.

        Args:
            new_data: A table with the fit's covariates, and its instruments if they were named.

        Returns:
            A frame with the columns S1, ..., C1, ... and F1, ...

        Examples:
            >>> import civlearn
            >>> data = civlearn.simulate("plurality", 2_000).data
            >>> list(civlearn.estimate(data, "W", "Y", instruments="X1").transform(data))
            ['S1', 'C1', 'F1']
        """
        representation = self.parts.representation.get()
        x, index = representation.layout.encode(new_data)
        self._warn_unless_identified("S is not known to be a valid instrument")
        sizes = [part.shape[1] for part in representation.encode(x[:0])]
        names = [f"{letter}{j + 1}" for letter, size in zip("SCF", sizes, strict=True) for j in range(size)]
        values = Rows(len(x)).map(lambda block: np.hstack(representation.encode(x[block])))
        return pd.DataFrame(values, index=index, columns=names, copy=False)
