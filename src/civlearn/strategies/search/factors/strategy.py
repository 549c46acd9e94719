"""Handing the search a design of factors, and putting its answer back in terms of the table's columns."""

from collections.abc import Callable
from dataclasses import dataclass

from civlearn.arrays import Floats
from civlearn.strategies.analysis import Analysis
from civlearn.strategies.answer import Answer


@dataclass(frozen=True, eq=False)
class FactorAnalysis(Analysis):
    """An analysis whose covariates are factor scores, and the columns that stand alone."""

    slope_covariance: Floats


def slope_covariance(analysis: Analysis) -> Floats | None:
    """What estimating the factors adds to the covariance of the outcome's and the treatment's slopes."""
    return analysis.slope_covariance if isinstance(analysis, FactorAnalysis) else None


def through_factors(analysis: Analysis, answer_on: Callable[[Analysis], Answer]) -> Answer:
    return answer_on(analysis)
