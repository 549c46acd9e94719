"""Saying which columns each factor is made of."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from civlearn import phrases
from civlearn.section import Section
from civlearn.strategies.search.factors.learning import Factors

_BRIEF_FACTORS, _BRIEF_COLUMNS, _MIXED_COLUMNS = 8, 4, 6


def loadings(factors: Factors) -> pd.DataFrame:
    """Each member's correlation with each factor. Factors that count as one give a multiple correlation."""
    features = factors.head.covariates.features
    table = pd.DataFrame(
        factors.model.loadings,
        index=pd.Index([features[j].column for j in factors.model.members], name="column"),
        columns=factors.names,
    )
    if factors.identified.all():
        return table
    together = np.linalg.norm(table.loc[:, ~factors.identified], axis=1)
    return table.loc[:, factors.identified].assign(**{factors.names[-1]: together})


def readings_of(factors: Factors) -> dict[str, tuple[str, ...]]:
    """The columns that read each factor. A mixture belongs to no one factor."""
    table = loadings(factors)
    return {name: () if factors.mixed else tuple(table.index[table[name] != 0]) for name in table}


def describe(factors: Factors, chances: Mapping[str, float]) -> tuple[Section, ...]:
    table, model = loadings(factors), factors.model
    ranked = {name: table[name][table[name] != 0].sort_values(key=abs, ascending=False) for name in table}
    shown = _MIXED_COLUMNS if factors.mixed else None
    reliability = pd.Series(model.reliability, index=factors.names).groupby(level=0).min()
    rows = tuple(
        (
            name,
            ", ".join(f"{column} ({loading:.2f})" for column, loading in own.iloc[:shown].items()),
            float(reliability[name]),
            chances.get(name, np.nan),
        )
        for name, own in ranked.items()
    )
    opening = (
        f"{phrases.counted(len(table), 'column')} are {'mixtures' if factors.mixed else 'readings'} "
        f"of {phrases.counted(model.count, 'factor')}, which the search weighs in their place"
    )
    likeliest = sorted(ranked, key=lambda name: -chances.get(name, 0.0))[:_BRIEF_FACTORS]
    made_of = "; ".join(_made_of(name, ranked[name], factors.mixed) for name in ranked if name in likeliest)
    summary = Section(
        "factors",
        "Learned factors",
        f"{opening}. {_how(factors)} Each figure in brackets is the column's correlation with the factor. "
        "Reliability is the share of the factor's variance that a linear score recovers.",
        ("factor", "most present in" if factors.mixed else "made of", "reliability", "chance of being valid"),
        rows,
        f"{opening}: {made_of}{'; and others' * (len(ranked) > _BRIEF_FACTORS)}.",
    )
    if not factors.mixed:
        return (summary,)
    return summary, Section.of("loadings", "Loadings", "Each column's correlation with each factor.", table)


def _made_of(name: str, own: pd.Series, mixed: bool) -> str:
    columns, more = ", ".join(own.index[:_BRIEF_COLUMNS]), len(own) - _BRIEF_COLUMNS
    return f"{name} (most in {columns})" if mixed else f"{name} ({columns}{f' and {more} more' * (more > 0)})"


def _how(factors: Factors) -> str:
    if not factors.mixed:
        scores = factors.scores
        how = "by the DVAE" if scores.posterior else "on the normal scale" if scores.scales else "linearly"
        return f"Each of these columns reads one factor, and they are scored {how}."
    rest = "" if factors.identified.all() else " The normal ones cannot be, so they count as one."
    return f"The factors are told apart by being independent and not normal.{rest}"
