"""Candidate instruments: the separate ways in which the covariates move the treatment.

Regress Y and W on the same basis terms. A candidate with slope G on Y and g on W has the moment
G - effect * g, which is zero at the true effect if the candidate is valid. So it implies the effect G / g.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy.special import chdtrc

from civlearn.arrays import Floats
from civlearn.design.layout import Layout
from civlearn.inference.least_squares import partial, solve
from civlearn.inference.reduced_form import ReducedForm
from civlearn.strategies.audit.implied import own_features
from civlearn.strategies.search.settings import SETTINGS
from civlearn.strategies.search.structure import Structure


@dataclass(frozen=True)
class Candidate:
    features: tuple[int, ...]  # positions in the reduced form
    columns: frozenset[int]  # every column involved
    whole: frozenset[int]  # the columns that are excluded altogether if this candidate is valid
    slopes: Floats  # of the outcome and the treatment, on the candidate scaled to variance 1
    covariance: Floats  # (2, 2)
    mix: Floats  # how its features combine
    odds: float = 1.0  # that it is valid, beforehand, relative to a column that nothing else predicts

    @property
    def effect(self) -> float:
        return float(self.slopes[0] / self.slopes[1])

    @property
    def strength(self) -> float:
        """The first-stage F statistic."""
        return float(self.slopes[1] ** 2 / self.covariance[1, 1])

    def variance(self, effect: Floats | float) -> Floats:
        """Of the moment at `effect`."""
        (yy, yw), (_, ww) = self.covariance
        return yy - 2 * effect * yw + effect * effect * ww


@dataclass(frozen=True)
class Screening:
    eligible: list[Candidate]  # strong enough, not refuted, and separate from each other
    refuted: list[Candidate]  # strong enough, but they plainly reach the outcome in some other way


@dataclass(frozen=True, eq=False)
class Moments:
    """Builds and compares candidates from one reduced form, whose first features are those of `layout`."""

    form: ReducedForm
    rows: int
    layout: Layout

    def candidate(
        self, features: Iterable[int], columns: Iterable[int] = (), whole: Iterable[int] = ()
    ) -> Candidate:
        """The mix of `features` that best predicts the treatment, given all other features."""
        chosen = list(features)
        slopes = self.form.slopes[:, chosen]
        mix = solve(self.form.bread[np.ix_(chosen, chosen)], slopes[1])
        size = np.sqrt(max(mix @ slopes[1], 1e-300) * self.rows)
        robust = np.einsum("i,aibj,j->ab", mix, self.form.covariance[:, chosen][..., chosen], mix) / size**2
        classical = self.form.noise / self.rows
        inflation = np.diag(robust) / np.diag(classical)
        robust += max(0.0, SETTINGS.least_robust - inflation.min()) * classical
        # Mixing k features by their own fitted slopes adds (k - 1) * Cov(noise, W's noise) (Nagar, 1959).
        overfit = (len(chosen) - 1) * max(inflation[1], 1.0) * self.form.noise[1]
        combined = (slopes @ mix - overfit) / size
        combined[1] = max(combined[1], 1e-12)
        return Candidate(tuple(chosen), frozenset(columns), frozenset(whole), combined, robust, mix / size)

    def disagreement(self, first: Candidate, second: Candidate) -> float:
        """The squared gap between two implied effects, over its variance by the delta method."""
        pooled = first.slopes * first.slopes[1] + second.slopes * second.slopes[1]
        effect = pooled[0] / pooled[1]
        contrast = np.array([1.0, -effect])
        block = self.form.covariance[:, list(first.features)][..., list(second.features)]
        shared = np.einsum("a,i,aibj,b,j->", contrast, first.mix, block, contrast, second.mix)
        a, b = first.slopes[1], second.slopes[1]
        variance = first.variance(effect) / a**2 + second.variance(effect) / b**2 - 2 * shared / (a * b)
        return float((first.effect - second.effect) ** 2 / max(variance, 1e-300))

    def refutes(self, features: Sequence[int]) -> bool:
        """Sargan's test that these features' moments vanish at one effect, widened for unequal noise."""
        if len(features) < 2:
            return False
        effect = self.candidate(features).effect
        contrast, chosen = np.array([1.0, -effect]), list(features)
        robust = np.einsum("a,aibi,b->i", contrast, self.form.covariance, contrast)[chosen]
        classical = contrast @ self.form.noise @ contrast * self.form.bread[np.ix_(chosen, chosen)]
        scaled = contrast @ self.form.slopes[:, chosen] / np.sqrt(np.maximum(robust / np.diag(classical), 1))
        return bool(chdtrc(len(features) - 1, scaled @ solve(classical, scaled)) < SETTINGS.rejection)

    @cached_property
    def covariance(self) -> Floats:
        """Of the covariates."""
        linear = slice(1, len(self.layout.features) + 1)
        return partial(self.form.gram, np.array([0]))[linear, linear] / self.rows

    @cached_property
    def precision(self) -> Floats:
        return solve(self.covariance, np.eye(len(self.covariance)))

    def predictable(self, candidate: Candidate) -> bool:
        """Whether the other covariates predict this candidate's columns, beyond chance and a trifle."""
        own = np.flatnonzero(np.isin(self.layout.owner, list(candidate.columns)))
        slopes, block, others = self.form.slopes[1, own], np.ix_(own, own), len(self.covariance) - len(own)
        left = slopes @ solve(self.precision[block], slopes) / (slopes @ self.covariance[block] @ slopes)
        beyond_chance = others > 0 and chdtrc(others, self.rows * max(1 - left, 0.0)) < SETTINGS.rejection
        return bool(beyond_chance and 1 - left > SETTINGS.correlated**2)

    def related(self, first: Candidate, second: Candidate) -> bool:
        """Whether two candidates share a column, or could be readings of one hidden variable."""
        chance = 2.5 / np.sqrt(self.rows)  # a correlation's standard error is 1 / sqrt(rows)
        if not (first.whole and second.whole):
            involved = np.ix_(*(np.isin(self.layout.owner, list(one.columns)) for one in (first, second)))
            return bool(np.abs(self.covariance[involved]).max() > max(chance, SETTINGS.correlated))

        def correlation(matrix: Floats) -> float:
            a, b, slopes = list(first.features), list(second.features), self.form.slopes[1]
            within = [slopes[c] @ matrix[np.ix_(c, c)] @ slopes[c] for c in (a, b)]
            return float(abs(slopes[a] @ matrix[np.ix_(a, b)] @ slopes[b]) / np.sqrt(within[0] * within[1]))

        # Readings of one cause of W correlate by at least the product of their correlations with W.
        noise = np.sqrt(self.form.noise[1, 1])
        least = np.prod([one.slopes[1] / np.hypot(one.slopes[1], noise) for one in (first, second)])
        return bool(correlation(self.covariance) > chance and correlation(self.precision) > least - chance)


def screen(
    moments: Moments, structure: Structure, named: frozenset[int], *, distinct: frozenset[int]
) -> Screening:
    """The columns, and the treatment's nonlinear terms, that could be instruments.

    With `named` columns, only those. They, and any `distinct` columns, are never readings of one variable.
    """
    layout, first_terms = moments.layout, len(structure.first_stage.terms)
    owner, width = layout.owner, len(layout.features)
    terms = (*structure.first_stage.terms, *structure.outcome_terms, *structure.modifiers)
    involves = [frozenset(int(owner[feature]) for feature, _ in term) for term in terms]

    # Each candidate comes with the features that must vanish from the outcome if it is valid.
    proposed = [
        (
            moments.candidate(own, [j], [j]),
            [*own, *(width + k for k, columns in enumerate(involves) if j in columns)],
        )
        for j, own in enumerate(features.tolist() for features in own_features(layout))
        if j in named or not named
    ]
    for columns in dict.fromkeys([] if named else involves[:first_terms]):
        own = [width + k for k, other in enumerate(involves) if other == columns]
        proposed.append((moments.candidate([k for k in own if k < width + first_terms], columns), own))

    threshold = SETTINGS.strength_margin + (0 if named else 2 * np.log(len(layout.columns) + 1))
    strong = [pair for pair in proposed if pair[0].strength > threshold + len(pair[0].features)]
    eligible: list[Candidate] = []
    refuted: list[Candidate] = []
    for candidate, own in sorted(strong, key=lambda pair: -pair[0].strength)[: SETTINGS.most_candidates]:
        (refuted if moments.refutes(own) else eligible).append(candidate)
    if named:
        return Screening(eligible, refuted)

    def odds(candidate: Candidate) -> float:
        if len(candidate.whole) > 2:
            return SETTINGS.readings_odds
        predictable = not _among(distinct, candidate) and moments.predictable(candidate)
        return SETTINGS.predictable_odds if predictable else 1.0

    eligible = _merged(moments, eligible, moments.related, distinct=distinct)
    # One nonlinear function of many columns often drives both W and Y, so all terms left alone are related.
    eligible = _merged(moments, eligible, lambda a, b: not (a.whole or b.whole), distinct=distinct)
    return Screening([replace(one, odds=odds(one)) for one in eligible], refuted)


def _among(columns: frozenset[int], candidate: Candidate) -> bool:
    return not candidate.whole.isdisjoint(columns)


def _merged(
    moments: Moments,
    candidates: Sequence[Candidate],
    related: Callable[[Candidate, Candidate], bool],
    *,
    distinct: frozenset[int],
) -> list[Candidate]:
    """Related candidates prove nothing by agreeing, so they become one. Two `distinct` columns never do."""
    pairs = [
        (moments.disagreement(first, second), i, j)
        for (i, first), (j, second) in combinations(enumerate(candidates), 2)
        if related(first, second)
    ]
    group, merged = list(range(len(candidates))), dict(enumerate(candidates))
    for _, i, j in sorted(pairs):
        kept, dropped = group[i], group[j]
        first, second = merged[kept], merged[dropped]
        separate = kept != dropped and not (_among(distinct, first) and _among(distinct, second))
        if separate and chdtrc(1, moments.disagreement(first, second)) > SETTINGS.rejection:
            features = (*first.features, *second.features)
            merged[kept] = moments.candidate(
                features, first.columns | second.columns, first.whole | second.whole
            )
            del merged[dropped]
            group = [kept if member == dropped else member for member in group]
    return list(merged.values())
