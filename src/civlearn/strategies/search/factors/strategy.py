"""Handing the search a design of factors, and putting its answer back in terms of the table's columns."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from civlearn.arrays import Floats
from civlearn.deferred import Deferred
from civlearn.effects.average import Fit, adjusted_estimand
from civlearn.inference.confidence import ConfidenceSet, hull
from civlearn.strategies.analysis import Analysis
from civlearn.strategies.answer import Answer
from civlearn.strategies.search.factors.autoencoding import autoencoded, not_normal
from civlearn.strategies.search.factors.facets import separate_causes
from civlearn.strategies.search.factors.learning import Factors, find_factors
from civlearn.strategies.search.factors.sections import describe, readings_of
from civlearn.strategies.search.instrumenting import features_of, fit_as_named

# Better scores could change the answer if there are so many factors, or one has this chance of being valid.
_ENOUGH_TO_AGREE, _IN_PLAY = 3, 0.2

AnswerOn = Callable[[Analysis], Answer]


@dataclass(frozen=True, eq=False)
class FactorAnalysis(Analysis):
    """An analysis whose covariates are factor scores, and the columns that stand alone."""

    table: Analysis
    factors: Factors

    @classmethod
    def of(cls, table: Analysis, factors: Factors) -> FactorAnalysis:
        design = table.design.with_covariates(factors.scores.layout, factors.scores)
        return cls(design, table.options, table, factors)

    def in_columns(self, answer: Answer) -> Answer:
        """A factor's readings stand for it."""
        table, scores, columns = self.table.design, self.factors.scores, readings_of(self.factors)
        representation, structural = answer.representation, answer.structural
        if (inner := representation) is not None:
            representation = Deferred(lambda: inner().behind(scores, table)).get
        if structural is not None and structural.representation is not None:
            structural = replace(structural, representation=structural.representation.behind(scores, table))
        chances = answer.validity
        instruments = tuple(sorted({c for name in answer.instruments for c in columns.get(name, (name,))}))
        return replace(
            self._with_own_adjustment(answer) if answer.is_adjusted else answer,
            instruments=instruments,
            validity=chances and {c: chances[name] for name in chances for c in columns.get(name, (name,))},
            covariance=f"{answer.fit.average.errors}, with the factors' own error" if answer.fit else "",
            fit=self._fit(answer, instruments),
            representation=representation,
            structural=structural,
            sections=lambda: (*describe(self.factors, chances or {}), *answer.sections()),
        )

    def _with_own_adjustment(self, answer: Answer) -> Answer:
        """Adjustment needs no factors, and a result has only one adjusted estimate: the table's."""
        estimate = self.table.adjusted.average.estimate * self.design.unit
        return replace(
            answer,
            estimate=estimate,
            confidence_set=lambda level: ConfidenceSet(
                [hull(*answer.confidence_set(level), (estimate, estimate))]
            ),
            estimand=adjusted_estimand(self.table.adjusted),
        )

    def _fit(self, answer: Answer, instruments: tuple[str, ...]) -> Fit | None:
        """For how the effect varies with the table's columns. The answer's own fit knows only the factors."""
        if answer.fit is None or answer.representation is None or not instruments:  # or it is no headline
            return None
        layout = self.table.design.covariates
        return fit_as_named(self.table, features_of(layout, [layout.columns.index(c) for c in instruments]))


def slope_covariance(analysis: Analysis) -> Floats | None:
    """What estimating the factors adds to the covariance of the outcome's and the treatment's slopes."""
    return analysis.factors.slope_covariance if isinstance(analysis, FactorAnalysis) else None


def distinct_columns(analysis: Analysis) -> frozenset[int]:
    """The columns that are factors, and separate causes however they correlate."""
    return separate_causes(analysis.factors) if isinstance(analysis, FactorAnalysis) else frozenset()


def through_factors(analysis: Analysis, answer_on: AnswerOn) -> Answer:
    """`answer_on` the factors, if there are any. The first answer asked for settles how they are scored."""
    settled = analysis.shared(_settled)
    if not settled:
        settled.append(_scored(analysis, answer_on))
    (latent,) = settled
    return analysis.shared(answer_on) if latent is None else latent.in_columns(latent.shared(answer_on))


def settle(analysis: Analysis, factors: Factors | None) -> None:
    """Have the search use these factors, or none: for an ablation."""
    analysis.shared(_settled)[:] = [FactorAnalysis.of(analysis, factors) if factors else None]


def _settled(_analysis: Analysis) -> list[FactorAnalysis | None]:
    return []


def _scored(analysis: Analysis, answer_on: AnswerOn) -> FactorAnalysis | None:
    options = analysis.options
    if options.candidates or (factors := find_factors(analysis.design)) is None:
        return None
    linear = FactorAnalysis.of(analysis, factors)
    # Under another headline the search runs on first use, and nothing that late may train a network.
    leads = options.assume in (None, "instrument") and not analysis.named
    if not (leads and options.method.networks and not_normal(factors)):
        return linear
    if factors.model.count < _ENOUGH_TO_AGREE:
        chances = linear.shared(answer_on).validity or {}
        if max(chances.get(name, 0.0) for name in factors.names) < _IN_PLAY:
            return linear
    better = autoencoded(factors, options.seed)
    return linear if better is factors else FactorAnalysis.of(analysis, better)
