"""All that the search needs from the rows. Shapes are chosen on a subset, and measured on every row."""

from dataclasses import dataclass, replace

import numpy as np

from civlearn.arrays import Floats
from civlearn.design.design import Design, Sample
from civlearn.inference.least_squares import side_by_side
from civlearn.inference.reduced_form import ReducedForm, reduced_form
from civlearn.nuisance.selection import TermFinder, structure_rows
from civlearn.strategies.search.candidates import Candidate, Moments, Screening, screen
from civlearn.strategies.search.curvature import Curvature, find_curvature
from civlearn.strategies.search.evidence import Scale
from civlearn.strategies.search.settings import SETTINGS
from civlearn.strategies.search.structure import Structure, find_structure


@dataclass(frozen=True)
class Measured:
    structure: Structure
    moments: Moments
    scale: Scale
    screening: Screening
    curvature: Candidate | None  # None if the propensity has none, or too little to use
    doubt: float  # the prior chance that the curvature is no valid instrument
    comparable: bool  # there are enough rows or clusters for agreement to mean anything


def measure(
    design: Design,
    finder: TermFinder,
    named: frozenset[int],
    slope_covariance: Floats | None = None,
    distinct: frozenset[int] = frozenset(),
) -> Measured:
    """`slope_covariance` is what estimated factors add to the errors of their slopes."""
    width = len(design.covariates.features)
    head = design.subset(structure_rows(width))
    structure = find_structure(head, finder)
    curvature = find_curvature(head, structure) if structure.first_stage.logistic and not named else None

    fitted = (
        structure.first_stage.with_fixed_effects(design) if design.absorbed and structure.modifiers else None
    )

    def features(block: Sample) -> Floats:
        values = structure.features(block.x, fitted(block) if fitted else None)
        return values if curvature is None else side_by_side(values, curvature.instrument(block.x, values))

    form = reduced_form(design, features, controls=1)
    if slope_covariance is not None:
        form.covariance[:, :width, :, :width] += slope_covariance
    moments = Moments(form, design.count, design.covariates)
    return summarise(moments, structure, curvature, design.units, named, distinct=distinct)


def scale_of(form: ReducedForm, rows: int) -> Scale:
    """From what the covariates leave of Y and W. Clusters widen its error as they do the slopes'."""
    (yy, yw), (_, ww) = form.noise
    inflation = np.median(np.diag(form.covariance[0, :, 0]) / np.diag(form.bread)) / yy
    spread = float(np.sqrt(max(yy / ww - (yw / ww) ** 2, 1e-12)))
    return Scale(adjusted=float(yw / ww), error=spread * np.sqrt(max(1.0, inflation) / rows), spread=spread)


def summarise(
    moments: Moments,
    structure: Structure,
    curvature: Curvature | None,
    units: int,
    named: frozenset[int],
    *,
    distinct: frozenset[int],
) -> Measured:
    scale = scale_of(moments.form, moments.rows)
    screening, comparable = (
        screen(moments, structure, named, distinct=distinct),
        units >= SETTINGS.least_units,
    )
    usable = _as_candidate(curvature, moments, scale) if curvature and comparable else (None, 1.0)
    return Measured(structure, moments, scale, screening, *usable, comparable)


def _as_candidate(curvature: Curvature, moments: Moments, scale: Scale) -> tuple[Candidate | None, float]:
    """The reduced form's last feature, with its possible biases as noise; and the doubt about it."""
    candidate = moments.candidate([moments.form.slopes.shape[1] - 1])
    biases, gap = (
        [SETTINGS.overfit_bias * curvature.overfit * scale.spread],
        candidate.effect - scale.adjusted,
    )
    if curvature.from_variation * gap > SETTINGS.explained_by_variation * gap**2:
        biases.append(gap)
    extra = curvature.variance * candidate.mix[0] ** 2 + np.sum(np.square(biases)) * candidate.slopes[1] ** 2
    candidate = replace(candidate, covariance=candidate.covariance + np.diag([extra, 0.0]))
    precise = scale.implied_error(candidate) < SETTINGS.loosest * scale.spread
    if not (precise and candidate.strength > SETTINGS.least_strength):
        return None, 1.0

    rough, first_stage = curvature.rough, curvature.structure.first_stage
    if first_stage.terms:
        # If the treatment's other terms are as strong and say the same, one function may drive both W and Y.
        end = len(first_stage.slopes) - 1
        others = moments.candidate(range(end - len(first_stage.terms), end))
        if others.strength > candidate.strength / 2 and (others.effect - scale.adjusted) * gap > gap**2 / 2:
            rough = 1.0
    # The chance of roughness is a half when the data say nothing, so only a clear excess counts.
    return candidate, float(np.interp(rough, [0.75, 1.0], SETTINGS.doubt))
