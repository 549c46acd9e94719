"""The exclusion search, from a sample to what its columns can and cannot show."""

from dataclasses import dataclass, replace

import numpy as np

from civlearn.arrays import Floats
from civlearn.data.sample import Sample
from civlearn.exclusion.curvature import find_curvature
from civlearn.exclusion.evidence import Scale, effect_grid, implied_error, weigh
from civlearn.exclusion.posterior import Bend, Posterior, combine
from civlearn.exclusion.structure import Structure, find_structure
from civlearn.exclusion.witnesses import Court, Hearing, gather
from civlearn.stats.regression import reduced_form
from civlearn.stats.selection import TermFinder

MIN_UNITS = 30  # with fewer clusters, their covariance is too noisy to compare witnesses by

_OVERFIT_BIAS = 3.0

# The estimate leans towards mild confounding; the interval hardly does.
_POINT_PRIOR, _INTERVAL_PRIOR = 0.5, 1.5


@dataclass(frozen=True)
class Search:
    structure: Structure
    hearing: Hearing
    bend: Bend | None  # None if the treatment has none, or too little to use
    scale: Scale
    asserted: bool  # the analyst named candidates
    for_point: Posterior
    for_interval: Posterior


def search(sample: Sample, head: Sample, finder: TermFinder, candidates: tuple[str, ...]) -> Search:
    """Shapes are learned on `head`, the subset that `finder` holds, and then measured on all rows."""
    structure = find_structure(head, finder)
    curvature = find_curvature(head, structure) if sample.treatment.binary and not candidates else None

    def features(block: slice) -> Floats:
        values = structure.features(sample.x[block])
        return values if curvature is None else np.c_[values, curvature.instrument(sample.x[block], values)]

    form = reduced_form(features, sample.y, sample.w, sample.rows, controls=1)
    (yy, yw), (_, ww) = form.noise
    scale = Scale(adjusted=float(yw / ww), spread=float(np.sqrt(max(yy / ww - (yw / ww) ** 2, 1e-12))))
    court, columns = Court(form, sample.rows.count), sample.covariates.columns
    named = frozenset(j for j, column in enumerate(columns) if column in candidates)
    enough = sample.rows.units >= MIN_UNITS and bool(named or not candidates)
    hearing = gather(court, sample.covariates, structure, named) if enough else Hearing([], [])

    bend = None
    if curvature is not None and enough:
        witness = court.witness([form.slopes.shape[1] - 1])
        lean = _OVERFIT_BIAS * curvature.overfit * scale.spread * witness.slopes[1]
        extra = np.diag([curvature.variance * witness.mix[0] ** 2 + lean**2, 0.0])
        witness = replace(witness, covariance=witness.covariance + extra)
        if witness.strength > 10 and implied_error(witness, scale) < 0.5 * scale.spread:
            bend = Bend(witness, curvature.doubt)

    effects = effect_grid([*hearing.heard, *([bend.witness] if bend else [])], scale)
    evidence = weigh(hearing.heard, hearing.barred, effects, scale)
    for_point, for_interval = (
        combine(evidence, bend, scale, width, bool(candidates)) for width in (_POINT_PRIOR, _INTERVAL_PRIOR)
    )
    return Search(structure, hearing, bend, scale, bool(candidates), for_point, for_interval)
