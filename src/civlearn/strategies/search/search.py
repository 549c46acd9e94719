"""The search's one run on an analysis, which all its strategies share."""

import numpy as np

from civlearn.progress import progress
from civlearn.strategies.analysis import Analysis
from civlearn.strategies.search.factors import distinct_columns, slope_covariance
from civlearn.strategies.search.instrumenting import features_of
from civlearn.strategies.search.many import among_many
from civlearn.strategies.search.measure import Measured, measure
from civlearn.strategies.search.settings import SETTINGS
from civlearn.strategies.search.verdict import Finding, among_named, with_premise, without_premise


def measured(analysis: Analysis) -> Measured:
    with progress("Searching for an instrument"):
        finder, named = analysis.controls().finder, frozenset(_named(analysis))
        return measure(analysis.design, finder, named, slope_covariance(analysis), distinct_columns(analysis))


def find(analysis: Analysis) -> Finding:
    """What the columns show by themselves, or what the named candidates do."""
    named = _named(analysis)
    if len(named) >= SETTINGS.many_candidates:
        with progress("Weighing the candidates"):
            return among_many(analysis.controls(features_of(analysis.design.covariates, named)))
    if analysis.options.candidates:
        return among_named(analysis.shared(measured))
    return without_premise(analysis.shared(measured), granted=analysis.options.assume == "instrument")


def commit(analysis: Analysis) -> Finding:
    """The best-supported instrument, given that there is one."""
    finding, named = analysis.shared(find), _named(analysis)
    if finding.best is not None or len(named) >= SETTINGS.many_candidates:
        return finding
    audit = analysis.audit
    allowed = np.isin(np.arange(len(audit.columns)), named) | (not named)
    suggested = [audit.columns.index(name) for name in audit.suggested]
    return with_premise(analysis.shared(measured), np.where(allowed, audit.log_odds, -np.inf), suggested)


def _named(analysis: Analysis) -> list[int]:
    candidates = set(analysis.options.candidates)
    return [j for j, column in enumerate(analysis.design.covariates.columns) if column in candidates]
