"""The shape of the treatment's and the outcome's dependence on the covariates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from civlearn.arrays import Floats
from civlearn.design.design import Sample
from civlearn.inference.least_squares import least_squares, logistic, with_intercept
from civlearn.nuisance.basis import Shapes, Term
from civlearn.nuisance.selection import TermFinder


@dataclass(frozen=True)
class FirstStage:
    """E[W | X], through a logistic link when the treatment is binary."""

    shapes: Shapes
    terms: tuple[Term, ...]
    slopes: Floats
    binary: bool

    def features(self, x: Floats) -> Floats:
        return with_intercept(x, self.shapes.evaluate(x, self.terms))

    def predict(self, features: Floats) -> Floats:
        """From any features that begin with this stage's own."""
        index = features[:, : len(self.slopes)] @ self.slopes
        return expit(index) if self.binary else index


@dataclass(frozen=True)
class Structure:
    first_stage: FirstStage
    outcome_terms: tuple[Term, ...]  # stand out in the outcome, and not in the treatment
    modifiers: tuple[Term, ...]  # with which the effect seems to vary; the empty term is the dose itself

    def features(self, x: Floats) -> Floats:
        """An intercept, x, the treatment's terms, the outcome's terms, and the modifiers times E[W | X]."""
        first, shapes = self.first_stage.features(x), self.first_stage.shapes
        varying = _varying(shapes, x, self.modifiers, self.first_stage.predict(first))
        return np.concatenate([first, shapes.evaluate(x, self.outcome_terms), varying], axis=1)


def _varying(shapes: Shapes, x: Floats, modifiers: Sequence[Term], fitted: Floats) -> Floats:
    """What each modifier adds to E[Y | X]. All have mean zero, so the effect that remains is the average."""
    values = shapes.evaluate(x, modifiers)
    values[:, [not term for term in modifiers]] = fitted[:, None]
    return values * fitted[:, None]


def find_structure(sample: Sample, finder: TermFinder) -> Structure:
    x, w, rows, binary = sample.x, sample.w, sample.rows, sample.treatment.binary

    def fit(terms: list[Term]) -> tuple[FirstStage, Floats, Floats]:
        features = with_intercept(x, finder.shapes.evaluate(x, terms))
        slopes = logistic(features, w, rows.weights) if binary else least_squares(features, w, rows)
        stage = FirstStage(finder.shapes, tuple(terms), slopes, binary)
        return stage, features, stage.predict(features)

    stage, features, fitted = fit([])
    terms, _ = finder.select(np.c_[features, fitted] if binary else features, w)
    if terms:
        stage, features, fitted = fit(terms)
    # W is in the base only to quieten the noise, which makes the outcome's own terms easier to see.
    base = np.c_[features, fitted, w] if binary else np.c_[features, w]
    possible: list[Term] = [((j, 0),) for j in range(x.shape[1])]
    if not binary:  # times a propensity, a square is too like the square alone to be told from it
        possible += [*(((j, 1),) for j in np.flatnonzero(sample.covariates.continuous).tolist()), ()]
    outcome_terms, chosen = finder.select(base, sample.y, extra=_varying(finder.shapes, x, possible, fitted))
    return Structure(stage, tuple(outcome_terms), tuple(possible[position] for position in chosen))
