"""The shape of the treatment's and the outcome's dependence on the covariates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from civlearn.arrays import Floats
from civlearn.design.design import Design, RowFunction, Sample
from civlearn.inference.least_squares import least_squares, logistic, with_intercept
from civlearn.nuisance.basis import Shapes, Term
from civlearn.nuisance.selection import TermFinder


@dataclass(frozen=True)
class FirstStage:
    """E[W | X], through a logistic link when the treatment is binary."""

    shapes: Shapes
    terms: tuple[Term, ...]
    slopes: Floats
    logistic: bool

    def features(self, x: Floats) -> Floats:
        return with_intercept(x, self.shapes.evaluate(x, self.terms))

    def predict(self, features: Floats) -> Floats:
        """From any features that begin with this stage's own."""
        index = features[:, : len(self.slopes)] @ self.slopes
        return expit(index) if self.logistic else index

    def with_fixed_effects(self, design: Design) -> RowFunction:
        """The prediction and the fixed effects' part together."""
        left = design.within(lambda block: (block.w - self.predict(self.features(block.x)))[:, None])
        return lambda block: block.w - left(block)[:, 0]


@dataclass(frozen=True)
class Structure:
    first_stage: FirstStage
    outcome_terms: tuple[Term, ...]  # stand out in the outcome, and not in the treatment
    modifiers: tuple[Term, ...]  # with which the effect seems to vary; the empty term is the dose itself

    def features(self, x: Floats, fitted: Floats | None = None) -> Floats:
        """An intercept, x, the treatment's terms, the outcome's terms, and the modifiers times E[W | X].

        With fixed effects, `fitted` gives E[W | X], since x does not hold their part of it.
        """
        first, shapes = self.first_stage.features(x), self.first_stage.shapes
        varying = _varying(
            shapes, x, self.modifiers, self.first_stage.predict(first) if fitted is None else fitted
        )
        return np.concatenate([first, shapes.evaluate(x, self.outcome_terms), varying], axis=1)


def _varying(shapes: Shapes, x: Floats, modifiers: Sequence[Term], fitted: Floats) -> Floats:
    """What each modifier adds to E[Y | X]. All have mean zero, so the effect that remains is the average."""
    values = shapes.evaluate(x, modifiers)
    values[:, np.array([not term for term in modifiers], dtype=bool)] = fitted[:, None]
    return values * fitted[:, None]


def find_structure(head: Sample, finder: TermFinder) -> Structure:
    """With fixed effects the first stage is linear."""
    x, rows = head.x, head.rows
    w, y = rows.within(head.w), rows.within(head.y)
    linked = head.treatment.binary and not head.absorbed

    def fit(terms: list[Term]) -> tuple[FirstStage, Floats, Floats]:
        features = with_intercept(x, finder.shapes.evaluate(x, terms))
        slopes = logistic(features, w, rows.weights) if linked else least_squares(features, w, rows)
        stage = FirstStage(finder.shapes, tuple(terms), slopes, linked)
        fitted = head.values(stage.with_fixed_effects(head)) if head.absorbed else stage.predict(features)
        return stage, features, fitted

    stage, features, fitted = fit([])
    terms, _ = finder.select(np.c_[features, fitted] if linked else features, w)
    if terms:
        stage, features, fitted = fit(terms)
    # W is in the base only to quieten the noise, which makes the outcome's own terms easier to see.
    base = np.c_[features, fitted, w] if linked else np.c_[features, w]
    possible: list[Term] = [((j, 0),) for j in range(x.shape[1])]
    if not head.treatment.binary:  # times a propensity, a square is too like the square alone to tell apart
        possible += [*(((j, 1),) for j in np.flatnonzero(head.covariates.continuous).tolist()), ()]
    outcome_terms, chosen = finder.select(base, y, extra=_varying(finder.shapes, x, possible, fitted))
    modifiers = [possible[position] for position in chosen]
    if modifiers and outcome_terms:
        # A true modifier spares the outcome its products with every cause of W. A false one, which imitates
        # a curved outcome, brings such products in to cancel its own, and they would refute valid columns.
        without, _ = finder.select(base, y)
        if len(_features_in(without)) <= len(_features_in([*outcome_terms, *modifiers])):
            outcome_terms, modifiers = without, []
    return Structure(stage, tuple(outcome_terms), tuple(modifiers))


def _features_in(terms: Sequence[Term]) -> set[int]:
    return {feature for term in terms for feature, _ in term}
