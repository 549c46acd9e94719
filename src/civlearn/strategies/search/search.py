"""The exclusion search, from a sample to what its columns can and cannot show."""

from dataclasses import dataclass, replace

import numpy as np

from civlearn.arrays import Floats
from civlearn.design.design import Sample
from civlearn.inference.reduced_form import reduced_form
from civlearn.nuisance.selection import TermFinder
from civlearn.strategies.search.candidates import Moments, Screening, gather
from civlearn.strategies.search.curvature import Curvature, find_curvature
from civlearn.strategies.search.evidence import Scale, effect_grid, implied_error, weigh
from civlearn.strategies.search.posterior import Bend, Posterior, combine
from civlearn.strategies.search.structure import Structure, find_structure

MIN_UNITS = 30  # with fewer clusters, their covariance is too noisy to compare witnesses by

_OVERFIT_BIAS = 3.0
_DOUBT_IF_SHARED = 0.7
_MOSTLY = 0.65

# The estimate leans towards mild confounding; the interval hardly does.
_POINT_PRIOR, _INTERVAL_PRIOR = 0.5, 1.5


@dataclass(frozen=True)
class Search:
    structure: Structure
    screening: Screening
    bend: Bend | None  # None if the treatment has none, or too little to use
    scale: Scale
    asserted: bool  # the analyst named candidates
    for_point: Posterior
    for_interval: Posterior


def search(sample: Sample, head: Sample, finder: TermFinder, candidates: tuple[str, ...]) -> Search:
    """Shapes are learned on `head`, the subset that `finder` holds, and then measured on all rows."""
    structure = find_structure(head, finder)
    curvature = find_curvature(head, structure) if sample.treatment.binary and not candidates else None

    def features(block: Sample) -> Floats:
        values = structure.features(block.x)
        return values if curvature is None else np.c_[values, curvature.instrument(block.x, values)]

    form = reduced_form(sample, features, controls=1)
    (yy, yw), (_, ww) = form.noise
    scale = Scale(adjusted=float(yw / ww), spread=float(np.sqrt(max(yy / ww - (yw / ww) ** 2, 1e-12))))
    moments, columns = Moments(form, sample.rows.count), sample.covariates.columns
    named = frozenset(j for j, column in enumerate(columns) if column in candidates)
    enough = sample.rows.units >= MIN_UNITS and bool(named or not candidates)
    screening = gather(moments, sample.covariates, structure, named) if enough else Screening([], [])

    bend = _bend(curvature, moments, scale) if curvature is not None and enough else None
    effects = effect_grid([*screening.eligible, *([bend.witness] if bend else [])], scale)
    evidence = weigh(screening.eligible, screening.refuted, effects, scale)
    for_point, for_interval = (
        combine(evidence, bend, scale, width, bool(candidates)) for width in (_POINT_PRIOR, _INTERVAL_PRIOR)
    )
    return Search(structure, screening, bend, scale, bool(candidates), for_point, for_interval)


def _bend(curvature: Curvature, moments: Moments, scale: Scale) -> Bend | None:
    """The reduced form's last feature as a witness, with its possible biases added to its noise."""
    witness = moments.candidate([moments.form.slopes.shape[1] - 1])
    biases = [_OVERFIT_BIAS * curvature.overfit * scale.spread]
    # Hidden confounding also makes the effect seem to vary, but by too little to explain most of the gap.
    gap = witness.effect - scale.adjusted
    if curvature.from_variation * gap > _MOSTLY * gap**2:
        biases.append(gap)
    extra = curvature.variance * witness.mix[0] ** 2 + np.sum(np.square(biases)) * witness.slopes[1] ** 2
    witness = replace(witness, covariance=witness.covariance + np.diag([extra, 0.0]))
    usable = witness.strength > 10 and implied_error(witness, scale) < 0.5 * scale.spread
    if not usable:
        return None
    # If the treatment's other bends are as strong and say the same, one function may drive both W and Y.
    first_stage, doubt = curvature.structure.first_stage, curvature.doubt
    if first_stage.terms:
        end = len(first_stage.slopes) - 1
        others = moments.candidate(range(end - len(first_stage.terms), end))
        if others.strength > witness.strength / 2 and (others.effect - scale.adjusted) * gap > gap**2 / 2:
            doubt = max(doubt, _DOUBT_IF_SHARED)
    return Bend(witness, doubt)
