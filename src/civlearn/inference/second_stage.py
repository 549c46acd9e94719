"""The second stage that every strategy shares: from scores to an average effect and its confidence set."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import fdtrc

from civlearn import phrases
from civlearn.arrays import Floats
from civlearn.design.design import Design, RowFunction, Sample
from civlearn.errors import InputError
from civlearn.inference.confidence import (
    ConfidenceSet,
    Estimate,
    anderson_rubin,
    critical_value,
    quadratic_set,
)
from civlearn.inference.first_stage import FirstStage
from civlearn.inference.jackknife import Jackknife, jackknife
from civlearn.inference.least_squares import side_by_side
from civlearn.inference.likelihood_ratio import LikelihoodRatio
from civlearn.inference.reduced_form import ReducedForm, regress
from civlearn.inference.scores import Scores

_STRONG_PER_INSTRUMENT = 25  # above this F for each one, several instruments are safely mixed into one
_UNITS_PER_INSTRUMENT = 20  # with fewer, the instruments' joint covariance is too noisy to invert
_BIAS_PER_DRIFT = 2.0  # in simulations, controls that had not settled left one to three times their last move
_MOST_JOINT = 100  # instruments whose joint covariance is worth its cost
_LEAST_NOISE = 0.75  # the share of the instruments' average noise that any mix of them is taken to have


@dataclass(frozen=True)
class SecondStage:
    scores: Scores
    first: FirstStage
    kind: str  # as `Method.second_stage`
    instrument: RowFunction  # the instruments made into one
    usual: ReducedForm  # on that one, with the HC1 or CR1 covariance
    single: Jackknife  # the same, with the covariance for intervals
    estimate: float
    std_error: float
    influence: RowFunction  # each row's pull on the estimate
    added_variance: float = 0.0  # of the estimate, beyond what the scores show

    @property
    def design(self) -> Design:
        return self.scores.design

    @property
    def count(self) -> int:
        return self.scores.count

    @property
    def dof(self) -> float:
        return self.single.dof

    @property
    def form(self) -> ReducedForm:
        """On all the instruments."""
        return self.joint.form

    @cached_property
    def joint(self) -> Jackknife:
        scores, first = self.scores, self.first
        if self.count == 1 and self.kind != "ujive":
            return self.single
        design = self.design
        fits = self.count <= min(_MOST_JOINT, design.units - 3) and first.by_cluster == bool(design.clusters)
        if fits:
            joint = jackknife(_regress(scores, first.moments), scores)
            if not joint.rests_on_one_cluster:
                return _noisier(joint, self.added_variance)
        form = _regress(scores, first.moments, self._evenly(first.own_noise))
        dof = design.dof(scores.absorbed + self.count)
        return Jackknife(form, dof, rests_on_one_cluster=self.count <= _MOST_JOINT)

    @cached_property
    def invertible_form(self) -> ReducedForm:
        """`form`, for the tests that invert its covariance.

        A judge with two cases, or with no event, shows next to no noise and would outweigh all the others.
        """
        if self.count > _MOST_JOINT:
            return _regress(self.scores, self.first.moments, self._evenly(self.first.unfitted_noise))
        own = self.form.covariance.reshape(2 * self.count, -1)
        even = self._evenly(self.first.own_noise).reshape(own.shape)
        sizes, axes = np.linalg.eigh(even)
        kept = sizes > 1e-12 * sizes[-1]
        root, inverse = axes[:, kept] * np.sqrt(sizes[kept]), axes[:, kept] / np.sqrt(sizes[kept])
        shares, mixes = np.linalg.eigh(inverse.T @ own @ inverse)
        lacking = (root @ mixes) * np.sqrt(np.maximum(_LEAST_NOISE - shares, 0))
        return replace(self.form, covariance=(own + lacking @ lacking.T).reshape(self.form.covariance.shape))

    def _evenly(self, total: Floats) -> Floats:
        """The covariance if every instrument had the same share of this noise."""
        noise = total / self.count * self.design.correction(self.scores.absorbed)
        return np.einsum("ab,ij->aibj", noise, self.first.bread)

    @property
    def strength(self) -> float:
        """The effective first-stage F of Montiel Olea and Pflueger; for one instrument, the robust F."""
        slopes, gram = self.form.slopes[1], self.form.gram
        return float(slopes @ gram @ slopes / max(np.sum(self.form.covariance[1, :, 1] * gram), 1e-300))

    @property
    def pooled_strength(self) -> float:
        """The F of the one instrument, allowing for its having been fitted. Many weak ones can be strong."""
        form = self._score_test
        return float(max(form.slopes[1, 0], 0) ** 2 / max(form.covariance[1, 0, 1, 0], 1e-300))

    def mixed(self) -> tuple[Floats, Floats]:
        """Slopes (2,) and covariance (2, 2) on the one instrument, or on their mix scaled to variance 1."""
        form = self.single.form
        size = 1.0 if self.count == 1 else math.sqrt(form.gram[0, 0] / self.design.count)
        return form.slopes[:, 0] * size, form.covariance[:, 0, :, 0] * size**2

    @property
    def cautious_error(self) -> float:
        """The standard error that goes with `dof`: with clusters, the jackknife's."""
        return _error(self.single.form, self.estimate)

    @property
    def wald_p_value(self) -> float:
        return float(fdtrc(1, self.dof, (self.estimate / max(self.cautious_error, 1e-150)) ** 2))

    def wald(self, level: float, unit: float = 1.0) -> Estimate:
        margin = self.cautious_error * math.sqrt(critical_value(self.dof, level))
        ends = (self.estimate - margin) * unit, (self.estimate + margin) * unit
        return Estimate(self.estimate * unit, self.std_error * unit, ends)

    def confidence_set(self, level: float) -> ConfidenceSet:
        """Valid however weak or many the instruments are. It always holds the estimate."""
        if (ratio := self._likelihood_ratio) is not None:
            pieces = ratio.confidence_set(level)
        else:
            form = self._score_test
            pieces = anderson_rubin(form.slopes, form.covariance, critical_value(self.dof, level))
        return pieces.holding(self.estimate) if pieces else ConfidenceSet([self.wald(level).interval])

    def p_value(self, effect: float = 0.0) -> float:
        """By the test that `confidence_set` inverts."""
        if (ratio := self._likelihood_ratio) is not None:
            return ratio.p_value(effect)
        (moment,), ((variance,),) = self._score_test.at(effect)
        return float(fdtrc(1, self.dof, moment**2 / max(variance, 1e-300)))

    def classical_set(self, level: float) -> ConfidenceSet:
        """Anderson and Rubin's own set, which assumes independent rows with equal noise."""
        dof = self.design.count - self.design.fitted(self.scores.absorbed + self.count)
        slopes, moments = self.first.slopes, self.first.moments
        explained = moments[-2:, :-2] @ slopes
        gap = critical_value(dof, level, self.count) * (moments[-2:, -2:] - explained) / dof - explained
        return quadratic_set(gap)

    def with_influence(self, influence: RowFunction) -> SecondStage:
        """The same estimate, with the further noise that a fuller account of each row's pull shows."""
        added = max(
            float(self.design.score_covariance(influence)) + self.added_variance - self.std_error**2, 0.0
        )
        return replace(self.allowing(added), influence=influence)

    def allowing(self, variance: float) -> SecondStage:
        """The same estimate, with a further error that the scores do not show."""
        error, single = math.sqrt(self.std_error**2 + variance), _noisier(self.single, variance)
        return replace(self, std_error=error, single=single, added_variance=self.added_variance + variance)

    @property
    def description(self) -> str:
        """Which covariance and which test were used."""
        test = "Anderson-Rubin"
        if self._likelihood_ratio is not None:
            test = "conditional likelihood ratio"
        elif not self._is_one:
            test = "leave-out score"
        return f"{self.errors}; {test} test"

    @property
    def errors(self) -> str:
        """Which covariance was used."""
        widened = ", widened for controls that had not settled" if self.scores.drift else ""
        if not self.design.clusters:
            return f"robust (HC1){widened}"
        clustered = f"clustered by {' and '.join(self.design.clusters)} (CR1){widened}"
        dof = f"{phrases.number(round(self.dof, 1))} degrees of freedom"
        return f"{clustered}; intervals by the jackknife (CR3), {dof}" if self.single.applied else clustered

    @property
    def _is_one(self) -> bool:
        return self.count == 1 or self.strength > _STRONG_PER_INSTRUMENT * self.count

    @cached_property
    def _likelihood_ratio(self) -> LikelihoodRatio | None:
        count, units = self.count, self.design.units
        if (
            self._is_one
            or count > min(_MOST_JOINT, units / _UNITS_PER_INSTRUMENT)
            or self.joint.rests_on_one_cluster
        ):
            return None
        # Inverting a covariance of k estimated rows inflates a statistic by about 1 / (1 - k / units).
        form = self.invertible_form
        form = replace(form, covariance=form.covariance / (1 - (count - 1) / units))
        return LikelihoodRatio(form, self.dof, self.estimate, min(self.cautious_error, 1.0) + 1e-12)

    @cached_property
    def _score_test(self) -> ReducedForm:
        """On the leave-out instrument, whose own noise adds (sum eg' Pgg vg)^2 / k (Chao et al., 2012)."""
        if self._is_one:
            return self.form if self.count == 1 else self.single.form
        form = (
            second_stage(self.scores, "jive", self.first) if self.kind in ("2sls", "liml") else self
        ).single.form
        own = self.first.own_noise[1] / form.gram[0, 0]
        extra = np.outer(own, own)[:, None, :, None] / self.count
        return replace(form, covariance=form.covariance + extra)


def second_stage(scores: Scores, kind: str = "jive", first: FirstStage | None = None) -> SecondStage:
    design = scores.design
    # Judges may outnumber the clusters, since no test then inverts their joint covariance.
    is_category = len(design.instruments.columns) == 1 and not design.instruments.continuous.any()
    if design.units < scores.count + 3 and not (design.clusters and is_category):
        raise InputError(
            f"Too few clusters: {design.units} cannot test {scores.count} instruments. Use fewer instruments."
        )
    first = first or FirstStage(scores, design.gram(scores.columns) if scores.gram is None else scores.gram)
    one, moments = scores, first.moments
    if scores.count > 1 or kind == "ujive":
        combined = first.instrument(kind)
        columns = design.cached(lambda block: side_by_side(combined(block), scores.outcomes(block)))
        one, moments = replace(scores, columns=columns, count=1, gram=None), design.gram(columns)
    usual = _regress(one, moments)
    single = jackknife(usual, one)
    if single.rests_on_one_cluster:
        given = f" within the fixed effects ({', '.join(map(repr, design.absorbed))})" * bool(design.absorbed)
        raise InputError(
            f"The comparison rests on a single cluster of {design.clusters[single.way]!r}: without it, the "
            f"instrument or the treatment does not vary{given}. Its effect cannot be told from that "
            "cluster's own shock."
        )
    moved = float(moments[0, 2]) or 1e-12
    estimate = float(moments[0, 1]) / moved

    def influence(block: Sample) -> Floats:
        z, y, w = one.columns(block).T
        return z * (y - estimate * w) / moved

    def instrument(block: Sample) -> Floats:
        return one.columns(block)[:, 0] * math.copysign(1.0, moved)

    error = _error(usual, estimate)
    if len(design.clusters) == 2:  # the joint covariance may have been made positive where this already is
        error = math.sqrt(float(design.score_covariance(influence)) * design.correction(scores.absorbed + 1))
    stage = SecondStage(scores, first, kind, instrument, usual, single, estimate, error, influence)
    return stage.allowing((_BIAS_PER_DRIFT * scores.drift) ** 2) if scores.drift else stage


def _noisier(fit: Jackknife, added: float) -> Jackknife:
    if not added:
        return fit
    covariance = fit.form.covariance.copy()
    covariance[0, :, 0] += added * np.outer(fit.form.slopes[1], fit.form.slopes[1])
    return replace(fit, form=replace(fit.form, covariance=covariance))


def _regress(scores: Scores, moments: Floats, covariance: Floats | None = None) -> ReducedForm:
    return regress(scores.design, scores.columns, moments, absorbed=scores.absorbed, covariance=covariance)


def _error(form: ReducedForm, estimate: float) -> float:
    return math.sqrt(abs(form.at(estimate)[1][0, 0])) / max(abs(float(form.slopes[1, 0])), 1e-150)
