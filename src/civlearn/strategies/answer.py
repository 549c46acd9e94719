"""What a strategy hands back: an assumption, an estimate and the evidence, in the table's own units."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from civlearn import phrases
from civlearn.arrays import Floats, Interval
from civlearn.effects.average import Fit
from civlearn.effects.representation import Representation
from civlearn.effects.response import Structural
from civlearn.inference.checks import Diagnostic
from civlearn.inference.confidence import ConfidenceSet, Estimate
from civlearn.section import Section


@dataclass(frozen=True, repr=False)
class Explanation:
    """One account of the data: these things do not reach the outcome, and then this is the effect."""

    effect: float
    interval: Interval  # if this account is the right one
    probability: float
    columns: tuple[str, ...]
    bends: tuple[str, ...]  # curvature of the treatment that the outcome lacks

    @property
    def sources(self) -> str:
        return phrases.names((*self.columns, *self.bends)) or "no column in particular"

    def __repr__(self) -> str:
        figures = f"{phrases.number(self.effect)} ({phrases.interval(self.interval)})"
        return f"{figures}, chance {self.probability:.0%}: {self.sources}"


@dataclass(frozen=True, repr=False)
class EvidenceCurve:
    """The search's posterior density over the effect. It integrates to 1 - unidentified."""

    effects: Floats
    density: Floats
    unidentified: float

    def __repr__(self) -> str:
        return f"EvidenceCurve({len(self.effects)} effects, unidentified={self.unidentified:.3g})"


@dataclass(frozen=True, kw_only=True)
class Answer:
    """A row of `Result.answers` needs only the first five fields. The rest serve the headline."""

    key: str
    estimate: float  # NaN for a range
    confidence_set: Callable[[float], ConfidenceSet]  # at a level
    assumption: str
    evidence: str  # what the data say about it; for the headline, the verdict's reason

    std_error: float | None = None
    p_value: float | None = None  # for no effect, by the test that the confidence set inverts
    verdict: str = "not_identified"
    estimand: str = ""
    is_adjusted: bool = False
    instruments: tuple[str, ...] = ()  # the columns that the answer rests on
    instrument_source: str = "none"  # the same in words, such as "nearc4 (named)"
    first_stage: Estimate | None = None
    reduced_form: Estimate | None = None
    covariance: str = ""  # in words; by default, that of `fit`
    classical_set: ConfidenceSet | None = None
    fit: Fit | None = None  # with those columns as instruments; without it, effects vary as adjustment's do
    checks: Mapping[str, Diagnostic] = field(default_factory=dict)
    sections: Callable[[], tuple[Section, ...]] = tuple  # its own part of the report
    representation: Callable[[], Representation] | None = None  # by default, a linear one
    structural: Structural | None = None
    explanations: tuple[Explanation, ...] = ()
    curve: EvidenceCurve | None = None
    validity: Mapping[str, float] | None = None  # each column's chance of being a valid instrument


def unbounded(_level: float) -> ConfidenceSet:
    return ConfidenceSet([(-math.inf, math.inf)])


def with_structural(answer: Answer, structural: Structural | None, unit: float) -> Answer:
    """DeepIV has no interval of its own. It gets the orthogonal one, mirrored about its estimate."""
    if structural is None:
        return answer
    estimate = structural.average * unit

    def mirrored(level: float) -> ConfidenceSet:
        low, high = answer.confidence_set(level).hull
        return ConfidenceSet([(min(low, 2 * estimate - high), max(high, 2 * estimate - low))])

    return replace(
        answer,
        estimate=estimate,
        confidence_set=mirrored,
        std_error=None,
        p_value=None,
        structural=structural,
    )
