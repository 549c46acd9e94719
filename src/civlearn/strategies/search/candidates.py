"""Witnesses: the separate ways in which the covariates move the treatment, each implying an effect."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import chdtrc

from civlearn.arrays import Floats, Ints
from civlearn.design.layout import Layout
from civlearn.inference.least_squares import partial, solve
from civlearn.inference.reduced_form import ReducedForm
from civlearn.strategies.search.structure import Structure

MAX_WITNESSES = 60
_RELATED_BENDS = 0.1  # the correlation between columns above which their bends may have one source
_AGREE = 3.3  # standard errors within which two related witnesses are telling one story


@dataclass(frozen=True)
class Candidate:
    features: tuple[int, ...]  # positions in the reduced form
    columns: frozenset[int]  # every column involved
    whole: frozenset[int]  # the columns that are excluded altogether if this witness is valid
    slopes: Floats  # of the outcome and the treatment, on the witness scaled to variance 1
    covariance: Floats  # (2, 2)
    mix: Floats  # how its features combine

    @property
    def effect(self) -> float:
        return float(self.slopes[0] / self.slopes[1])

    @property
    def strength(self) -> float:
        """The first-stage F statistic."""
        return float(self.slopes[1] ** 2 / self.covariance[1, 1])

    def variance(self, effect: Floats | float) -> Floats:
        """Of the slope of Y - effect * W."""
        (yy, yw), (_, ww) = self.covariance
        return yy - 2 * effect * yw + effect * effect * ww


@dataclass(frozen=True)
class Moments:
    """Builds and compares witnesses from one reduced form."""

    form: ReducedForm
    rows: int

    def candidate(
        self, features: Iterable[int], columns: Iterable[int] = (), whole: Iterable[int] = ()
    ) -> Candidate:
        chosen = list(features)
        slopes = self.form.slopes[:, chosen]
        mix = solve(self.form.bread[np.ix_(chosen, chosen)], slopes[1])
        size = np.sqrt(max(mix @ slopes[1], 1e-300) * self.rows)
        robust = np.einsum("i,aibj,j->ab", mix, self.form.covariance[:, chosen][..., chosen], mix) / size**2
        classical = self.form.noise / self.rows
        inflation = np.diag(robust) / np.diag(classical)
        # A few rows with high leverage can make the robust variance far too small.
        robust += max(0.0, 0.7 - inflation.min()) * classical
        # Mixing several features by their own fitted slopes leans towards the adjusted effect (Nagar).
        overfit = (len(chosen) - 1) * max(inflation[1], 1.0) * self.form.noise[1]
        combined = (slopes @ mix - overfit) / size
        combined[1] = max(combined[1], 1e-12)
        return Candidate(tuple(chosen), frozenset(columns), frozenset(whole), combined, robust, mix / size)

    def disagreement(self, first: Candidate, second: Candidate) -> float:
        """The gap between two implied effects, in standard errors."""
        pooled = first.slopes * first.slopes[1] + second.slopes * second.slopes[1]
        contrast = np.array([1.0, -pooled[0] / pooled[1]])
        block = self.form.covariance[:, list(first.features)][..., list(second.features)]
        shared = np.einsum("a,i,aibj,b,j->", contrast, first.mix, block, contrast, second.mix)
        a, b = first.slopes[1], second.slopes[1]
        variance = (
            first.variance(-contrast[1]) / a**2 + second.variance(-contrast[1]) / b**2 - 2 * shared / (a * b)
        )
        return abs(first.effect - second.effect) / np.sqrt(max(variance, 1e-300))

    def contradicted(self, features: Sequence[int], effect: float) -> bool:
        """Whether these features still move Y - effect * W, at the one effect that they might imply."""
        if len(features) < 2:
            return False
        slopes, covariance = self.form.at(effect)
        contrast, chosen = np.array([1.0, -effect]), np.ix_(features, features)
        classical = contrast @ self.form.noise @ contrast * self.form.bread[chosen]
        spread = np.maximum(np.diag(covariance[chosen]) / np.diag(classical), 1.0)
        scaled = slopes[list(features)] / np.sqrt(spread)
        return bool(chdtrc(len(features) - 1, scaled @ solve(classical, scaled)) < 1e-3)


@dataclass(frozen=True)
class Screening:
    eligible: list[Candidate]  # strong enough, uncontradicted, and separate from each other
    refuted: list[Candidate]  # strong enough, but they plainly reach the outcome in some other way


def column_candidates(moments: Moments, layout: Layout) -> list[Candidate]:
    """One for every column, however weak."""
    return [
        moments.candidate(np.flatnonzero(layout.owner == j), [j], [j]) for j in range(len(layout.columns))
    ]


def gather(moments: Moments, layout: Layout, structure: Structure, candidates: frozenset[int]) -> Screening:
    """With `candidates`, only those columns are eligible, and each counts as a separate witness."""
    owner, width = layout.owner, len(layout.features)
    terms = (*structure.first_stage.terms, *structure.outcome_terms, *structure.modifiers)
    involves = [frozenset(int(owner[feature]) for feature, _ in term) for term in terms]
    by_column = column_candidates(moments, layout)

    # Each witness comes with the features that must vanish from the outcome if it is valid.
    called = [
        (witness, [*witness.features, *(width + k for k, columns in enumerate(involves) if j in columns)])
        for j, witness in enumerate(by_column)
        if j in candidates or not candidates
    ]
    for columns in dict.fromkeys([] if candidates else involves[: len(structure.first_stage.terms)]):
        own = [width + k for k, other in enumerate(involves) if other == columns]
        called.append(
            (
                moments.candidate([k for k in own if k < width + len(structure.first_stage.terms)], columns),
                own,
            )
        )

    threshold = 3.0 if candidates else 2 * np.log(len(by_column) + 1) + 3
    strong = [pair for pair in called if pair[0].strength > threshold + len(pair[0].features)]
    eligible: list[Candidate] = []
    refuted: list[Candidate] = []
    for witness, own in sorted(strong, key=lambda pair: -pair[0].strength)[:MAX_WITNESSES]:
        (refuted if moments.contradicted(own, moments.candidate(own).effect) else eligible).append(witness)
    if not candidates:
        eligible = _merge_related(moments, eligible, _shared_factors(moments, eligible, owner))
        # One nonlinear function of many columns often drives both W and Y, so all lone bends are related.
        bends = [position for position, witness in enumerate(eligible) if not witness.whole]
        eligible = _merge_related(moments, eligible, set(combinations(bends, 2)))
    return Screening(eligible, refuted)


def _shared_factors(moments: Moments, witnesses: Sequence[Candidate], owner: Ints) -> set[tuple[int, int]]:
    """Pairs of witnesses that have a column in common, or that could be readings of one hidden variable."""
    linear = slice(1, len(owner) + 1)
    covariance = partial(moments.form.gram, np.array([0]))[linear, linear] / moments.rows
    precision = solve(covariance, np.eye(len(owner)))
    chance = 2.5 / np.sqrt(moments.rows)
    slopes, noise = moments.form.slopes[1], np.sqrt(moments.form.noise[1, 1])

    def related(first: Candidate, second: Candidate) -> bool:
        if not (first.whole and second.whole):
            involved = np.ix_(*(np.isin(owner, list(witness.columns)) for witness in (first, second)))
            return bool(np.abs(covariance[involved]).max() > max(chance, _RELATED_BENDS))
        # Readings of one cause of W correlate by at least the product of their correlations with W.
        least = np.prod([one.slopes[1] / np.hypot(one.slopes[1], noise) for one in (first, second)])
        marginal, given_the_rest = (
            _correlation(matrix, first, second, slopes) for matrix in (covariance, precision)
        )
        return bool(marginal > chance and given_the_rest > least - chance)

    return {(i, j) for i, j in combinations(range(len(witnesses)), 2) if related(witnesses[i], witnesses[j])}


def _correlation(covariance: Floats, first: Candidate, second: Candidate, slopes: Floats) -> float:
    a, b = list(first.features), list(second.features)
    within = [slopes[c] @ covariance[np.ix_(c, c)] @ slopes[c] for c in (a, b)]
    return float(abs(slopes[a] @ covariance[np.ix_(a, b)] @ slopes[b]) / np.sqrt(within[0] * within[1]))


def _merge_related(
    moments: Moments, witnesses: Sequence[Candidate], related: set[tuple[int, int]]
) -> list[Candidate]:
    """Related witnesses that agree prove nothing by agreeing, so they become one."""
    group = list(range(len(witnesses)))
    merged = dict(enumerate(witnesses))
    for i, j in sorted(
        related, key=lambda pair: moments.disagreement(witnesses[pair[0]], witnesses[pair[1]])
    ):
        first, second = merged[group[i]], merged[group[j]]
        if first is not second and moments.disagreement(first, second) < _AGREE:
            kept, dropped = group[i], group[j]
            features = (*first.features, *second.features)
            merged[kept] = moments.candidate(
                features, first.columns | second.columns, first.whole | second.whole
            )
            del merged[dropped]
            group = [kept if member == dropped else member for member in group]
    return list(merged.values())
