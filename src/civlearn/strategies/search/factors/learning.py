"""From a design to its linear factors."""

from dataclasses import dataclass, replace

import numpy as np

from civlearn.arrays import Flags, Floats, Ints
from civlearn.design.design import Design, Sample
from civlearn.design.layout import Feature, Layout
from civlearn.effects.factor_scores import FactorScores, NormalScale
from civlearn.nuisance.selection import structure_rows
from civlearn.strategies.search.factors.discovery import (
    FEWEST_MEMBERS,
    Moments,
    centred,
    effective_rows,
    find_mixtures,
    find_readings,
    linked,
)
from civlearn.strategies.search.factors.independence import make_independent
from civlearn.strategies.search.factors.model import FactorModel
from civlearn.strategies.search.factors.sampling import slope_replicates

_FEWEST_ROWS, _ROWS_PER_FEATURE = 400, 10  # with fewer, a model that does not fit goes unnoticed
_SKEWED = 0.5


@dataclass(frozen=True)
class Factors:
    head: Sample  # the rows that they were learned on
    model: FactorModel  # the linear one, with the largest factor first
    mixed: bool  # the members are mixtures, not readings
    identified: Flags  # factors whose rotation is not identified come last
    scores: FactorScores
    slope_covariance: Floats  # (2, factors and other features, 2, the same)

    @property
    def names(self) -> list[str]:
        return [feature.column for feature in self.scores.layout.features[: self.model.count]]


def find_factors(design: Design, *, rescale: bool = True) -> Factors | None:
    """None unless the data show that some columns have fewer causes, and fix which causes those are.

    With `rescale`, skewed readings are put on the normal scale if they fit better there.
    """
    features = design.covariates.features
    eligible = np.flatnonzero([feature.kind in ("number", "two_valued") for feature in features])
    if len(eligible) < FEWEST_MEMBERS:
        return None
    head = design.subset(structure_rows(len(features)))
    if effective_rows(head) < max(_FEWEST_ROWS, _ROWS_PER_FEATURE * len(features)):
        return None
    moments = Moments.of(head, head.x)
    members = linked(moments, eligible)
    if len(members) < FEWEST_MEMBERS:
        return None

    model, scaled = _best_readings(head, moments, members)
    # Noisy readings of correlated factors can pass for mixtures of independent ones, so readings come first.
    if (model is None or len(model.members) < len(members) / 2) and (
        mixtures := find_mixtures(moments, members)
    ):
        x = centred(head, head.x[:, mixtures.members]) / moments.scale[mixtures.members]
        if found := make_independent(mixtures, x, head.rows, moments.rows):
            return _finished(head, found.model, (), found.identified, found.contrasts)
    if model is None:
        return None
    scales = normal_scales(head, model.members) if scaled and rescale else ()
    return _finished(head, model, scales, np.ones(model.count, dtype=bool), None)


def normal_scales(head: Sample, members: Ints) -> tuple[NormalScale, ...]:
    return tuple(NormalScale.fit(head.x[:, j], head.rows.weights) for j in members)


def skewed(head: Sample, members: Ints) -> Flags:
    x = head.x[:, members] - head.rows.mean(head.x[:, members])
    return np.abs(head.rows.mean(x * x * x)) > _SKEWED * head.rows.mean(x * x) ** 1.5


def _best_readings(head: Sample, moments: Moments, members: Ints) -> tuple[FactorModel | None, bool]:
    """As they are or on the normal scale: whichever fits more columns, or else tells more of W and Y."""
    plain = find_readings(moments, members)
    bent = members[skewed(head, members) & head.covariates.continuous[members]]
    if not len(bent):
        return plain, False
    rescaled = Moments.of(head, _on_scales(head.x, bent, normal_scales(head, bent)))
    other = find_readings(rescaled, members)

    def merit(model: FactorModel | None, moments: Moments) -> tuple[float, float]:
        return (len(model.members), -moments.noise(model.coordinates(moments.features))) if model else (0, 0)

    return (other, True) if merit(other, rescaled) > merit(plain, moments) else (plain, False)


def _on_scales(x: Floats, members: Ints, scales: tuple[NormalScale, ...]) -> Floats:
    x = x.copy(order="F")
    for j, scale in zip(members, scales, strict=False):
        x[:, j] = scale.scores(x[:, j])
    return x


def _finished(
    head: Sample,
    model: FactorModel,
    scales: tuple[NormalScale, ...],
    identified: Flags,
    contrasts: Floats | None,
) -> Factors:
    x = _on_scales(head.x, model.members, scales)
    moments = Moments.of(head, x)
    if contrasts is None:
        model = model.fitted(moments.features)
    order = np.lexsort((-np.sum(model.loadings**2, axis=0), ~identified))
    turn = (np.eye(model.count) * np.where(model.loadings.sum(axis=0) < 0, -1, 1))[:, order]
    model = model.rotated(turn)
    if contrasts is None:
        model = replace(model, labels=np.argsort(order)[model.labels])
    moves = slope_replicates(head, x, moments, model, None if contrasts is None else contrasts @ turn)

    # Back from unit variances to the design's own, which differ with fixed effects or on a subset.
    alone = np.delete(np.arange(x.shape[1]), model.members)
    weights = model.coordinates(moments.features)[:, : model.count] / moments.scale[:-2, None]
    offset, spread = mean_and_spread(head, x @ weights)
    moves *= np.outer(moments.scale[-2:], np.r_[spread, 1 / moments.scale[alone]])
    weights = weights[np.r_[model.members, alone]] / spread
    layout = _layout(head.covariates, identified[order], alone)
    scores = FactorScores(layout, model.members, alone, scales, None, weights, offset / spread)
    covariance = np.tensordot(moves, moves, axes=(0, 0)) / (len(moves) - 1)
    return Factors(head, model, contrasts is not None, identified[order], scores, covariance)


def _layout(table: Layout, identified: Flags, alone: Ints) -> Layout:
    """Factors that are not identified share a name, so the search weighs them as it does a category."""
    names = [f"factor {j + 1}" if own else "normal factors" for j, own in enumerate(identified)]
    while not set(names).isdisjoint(table.columns):
        names = [f"learned {name}" for name in names]
    features = (*(Feature(name, "number", 0.0, 1.0) for name in names), *(table.features[j] for j in alone))
    columns = tuple(dict.fromkeys(feature.column for feature in features))
    return replace(table, features=features, source_columns=columns)


def mean_and_spread(head: Sample, values: Floats) -> tuple[Floats, Floats]:
    mean = head.rows.mean(values)
    return mean, np.sqrt(head.rows.mean((values - mean) ** 2))
