"""How the effect varies with the covariates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc

from civlearn.arrays import Floats, Ints
from civlearn.design.design import Sample
from civlearn.inference.amplitude import AMPLITUDES, amplitude_chances
from civlearn.inference.least_squares import partial, side_by_side, solve, with_intercept
from civlearn.inference.second_stage import SecondStage, second_stage
from civlearn.nuisance.basis import Shapes, Term
from civlearn.nuisance.controls import Controls
from civlearn.nuisance.patterns import Pattern, pattern_columns
from civlearn.nuisance.selection import RULE_PRICE

_LENIENCE = 0.6
_LEAST_SHARE, _AMPLE_SUBGROUP = 0.02, 300
_NEIGHBOURING_CURVES, _SMOOTH_CURVES = 4, 7  # for a feature in any term, and for one that has a curve
_MOST_EXTRAPOLATION = 1.5  # the factor by which reaching everyone may raise the standard error


@dataclass(frozen=True)
class EffectBasis:
    """An intercept, the adjusted-for features, and any nonlinear terms and subgroups of them."""

    features: Ints
    shapes: Shapes
    terms: tuple[Term, ...]
    rules: tuple[Pattern, ...] = ()

    def expand(self, x: Floats) -> Floats:
        used = x[:, self.features]
        return with_intercept(used, self.shapes.evaluate(used, self.terms), pattern_columns(used, self.rules))


@dataclass(frozen=True)
class Variation:
    basis: EffectBasis
    means: Floats  # of the basis over the sample
    slopes: Floats  # with what does not stand out shrunk towards zero
    standing_out: tuple[int, ...]
    free_slopes: Floats  # with no shrinkage; these and their covariance give the intervals
    covariance: Floats
    linear_slopes: Floats  # the best linear summary, which leaves the nonlinear terms out
    linear_errors: Floats
    statistic: float  # of the test that the effect is constant
    p_value: float | None  # None with nothing to vary over, or too few clusters


@dataclass(frozen=True)
class _Moments:
    """The estimating equations `moved @ slopes = outcome`, whose two sides differ by noise."""

    moved: Floats
    outcome: Floats
    noise: Floats
    means: Floats

    def solve(self, chosen: Ints) -> tuple[Floats, Floats]:
        inverse = np.linalg.pinv(self.moved[np.ix_(chosen, chosen)], hermitian=True)
        return inverse @ self.outcome[chosen], inverse @ self.noise[np.ix_(chosen, chosen)] @ inverse

    def unexplained(self, chosen: Ints) -> tuple[Floats, Floats]:
        """Every equation's imbalance once the `chosen` slopes are fitted, and its covariance."""
        remove = np.eye(len(self.outcome))
        remove[:, chosen] -= self.moved[:, chosen] @ np.linalg.pinv(self.moved[np.ix_(chosen, chosen)])
        return remove @ self.outcome, remove @ self.noise @ remove.T


def fit_variation(stage: SecondStage, controls: Controls) -> Variation:
    shapes = controls.sieve.shapes if controls.linear else controls.finder.shapes
    basis = EffectBasis(controls.features, shapes, ())
    moments = _moments(stage, basis)
    chosen = _standing_out(moments)
    if len(controls.features) and not controls.linear:
        head = controls.head
        linear = basis.expand(head.x)
        slopes, search = np.zeros(linear.shape[1]), controls.pattern_search()
        slopes[chosen] = moments.solve(chosen)[0]
        search.add_index(slopes[1:])
        left = stage.instrument(head) * (stage.scores.y(head) - stage.scores.w(head) * (linear @ slopes))
        # Where the effect clearly varies, a doubtful term is likely real. It is shrunk, but widens intervals.
        lenience = _LENIENCE if slopes[1:].any() else 0.0
        terms, rules = controls.finder.select_with_patterns(linear, left, search, lenience, only_rules=True)
        terms += _neighbours(basis.shapes, terms, rules)
        # A tiny subgroup may lack one arm, and its scores then show only the controls' error there.
        least = min(_LEAST_SHARE * head.count, _AMPLE_SUBGROUP)
        rules = [rule for rule in rules if np.count_nonzero(rule.columns(controls.finder.x)) >= least]
        if terms or rules:
            basis = replace(basis, terms=tuple(terms), rules=tuple(rules))
            moments, bar = _moments(stage, basis), controls.finder.threshold
            chosen = _standing_out(moments, [bar] * len(terms) + [bar + RULE_PRICE] * len(rules))

    # The test uses only the linear terms, which were not picked for standing out.
    imbalance, spread = moments.unexplained(np.array([0]))
    tested = slice(1, len(controls.features) + 1)
    statistic = float(imbalance[tested] @ solve(spread[tested, tested], imbalance[tested]))
    testable = 0 < 2 * len(controls.features) < stage.design.units
    if len(chosen) > 1:
        slopes = np.zeros(len(moments.outcome))
        slopes[chosen] = moments.solve(chosen)[0]
        moments = replace(moments, noise=_noise(stage, basis, slopes))
    free_slopes, covariance = moments.solve(np.arange(len(moments.outcome)))
    linear_slopes, linear_covariance = moments.solve(np.arange(tested.stop))
    return Variation(
        basis=basis,
        means=moments.means,
        slopes=_shrunk(moments, chosen, stage),
        standing_out=tuple(chosen[1:].tolist()),
        free_slopes=free_slopes,
        covariance=covariance,
        linear_slopes=linear_slopes,
        linear_errors=np.sqrt(np.maximum(np.diag(linear_covariance), 0)),
        statistic=statistic,
        p_value=float(chdtrc(len(controls.features), statistic)) if testable else None,
    )


def average_over_rows(stage: SecondStage, variation: Variation, controls: Controls) -> SecondStage | None:
    """The effect averaged over all rows, or all treated, alike. The plain estimate favours those most moved.

    None if that would need extrapolation to kinds of rows that the instrument never moves.
    """
    chosen = list(variation.standing_out)
    if not chosen:
        return stage
    design, scores, slopes = stage.design, stage.scores, variation.slopes[chosen]
    means, share = variation.means[chosen], 1.0
    if treated := controls.target == "treated":
        totals = design.mean(lambda b: variation.basis.expand(b.x)[:, [0, *chosen]] * b.w[:, None])
        means, share = totals[1:] / totals[0], totals[0]
    centred = design.cached(lambda b: variation.basis.expand(b.x)[:, chosen] - means)

    def crossed(block: Sample) -> Floats:
        moving = centred(block) * stage.instrument(block)[:, None]
        moved = block.rows.weigh(centred(block) * scores.w(block)[:, None])
        return moved.T @ side_by_side(moving, scores.z(block))

    # The instruments are made blind to the variation, so that errors in its slopes do not matter.
    totals = design.total(crossed)
    blind = np.linalg.lstsq(totals[:, : len(chosen)], totals[:, len(chosen) :], rcond=None)[0]

    def columns(block: Sample) -> Floats:
        values, own = scores.columns(block), centred(block)
        z = values[:, :-2] - (own * stage.instrument(block)[:, None]) @ blind
        return side_by_side(z, values[:, -2] - values[:, -1] * (own @ slopes), values[:, -1])

    averaged = second_stage(replace(scores, columns=design.cached(columns), gram=None), stage.kind)
    if averaged.std_error > _MOST_EXTRAPOLATION * stage.std_error:
        return None
    # The rows at hand are themselves a sample of those whose effects vary.
    return averaged.with_influence(
        lambda b: averaged.influence(b) + centred(b) @ slopes * (b.w if treated else 1) / share / design.count
    )


def _neighbours(shapes: Shapes, terms: Sequence[Term], rules: Sequence[Pattern]) -> list[Term]:
    """The smooth curves of each feature that has a term. They are shrunk, but intervals allow for them."""
    features = {feature for term in terms for feature, _ in term}.union(*(rule.features for rule in rules))
    curved = {term[0][0] for term in terms if len(term) == 1}
    counts = {j: _SMOOTH_CURVES if j in curved else _NEIGHBOURING_CURVES for j in sorted(features)}
    curves = [(j, shape + 1) for j, count in counts.items() for shape in range(count)]
    return [
        ((j, shape),)
        for j, shape in curves
        if shapes.mixing[j, :, shape - 1].any() and ((j, shape),) not in terms
    ]


def _moments(stage: SecondStage, basis: EffectBasis) -> _Moments:
    """The noise is measured around a constant effect."""

    def sums(block: Sample) -> Floats:
        values, instrument, (y, w) = basis.expand(block.x), stage.instrument(block), _outcomes(stage, block)
        against = side_by_side(values * (instrument * w)[:, None], instrument * y, values[:, 0])
        return block.rows.weigh(values).T @ against

    totals = stage.design.total(sums)
    noise = _noise(stage, basis, np.eye(len(totals))[0] * stage.estimate)
    return _Moments(totals[:, :-2], totals[:, -2], noise, totals[:, -1] / stage.design.count)


def _noise(stage: SecondStage, basis: EffectBasis, slopes: Floats) -> Floats:
    def pulls(block: Sample) -> Floats:
        values, (y, w) = basis.expand(block.x), _outcomes(stage, block)
        return values * (stage.instrument(block) * (y - (values @ slopes) * w))[:, None]

    return stage.design.score_covariance(pulls) * stage.design.correction(stage.scores.absorbed + len(slopes))


def _outcomes(stage: SecondStage, block: Sample) -> Floats:
    return stage.scores.outcomes(block).T


def _standing_out(moments: _Moments, searched: Sequence[float] = ()) -> Ints:
    """The intercept, then each term that passes a score test given those before it.

    The last terms were the best of many, so they have the higher bars `searched`.
    """
    width = len(moments.outcome)
    bars = np.maximum(np.sqrt(2 * np.log(width)) + 1.3, np.r_[np.zeros(width - len(searched)), searched])
    chosen = np.array([0])
    while len(chosen) < min(width, 25):
        imbalance, spread = moments.unexplained(chosen)
        scores = np.abs(imbalance) / np.sqrt(np.maximum(np.diag(spread), 1e-9 * moments.noise[0, 0]) + 1e-300)
        scores[chosen] = 0.0
        scores[scores < bars] = 0.0
        if not scores.any():
            break
        chosen = np.append(chosen, scores.argmax())
    return chosen


def _shrunk(moments: _Moments, chosen: Ints, stage: SecondStage) -> Floats:
    """Slopes that stand out are left free. The rest share a normal prior whose spread the data choose."""
    width = len(moments.outcome)
    rest = np.setdiff1d(np.arange(width), chosen)
    slopes = np.zeros(width)
    if len(rest) and stage.design.units > 2 * width:
        equations = np.c_[moments.moved, moments.outcome]
        left = partial(equations.T @ solve(moments.noise, equations), chosen)
        # Amplitudes are shares of the effect's standard error from a single row.
        size = stage.std_error * np.sqrt(stage.design.count / len(rest)) / 4
        gram, crossed = left[np.ix_(rest, rest)] * size**2, left[rest, -1] * size
        strengths, axes = np.linalg.eigh(gram)
        variances = AMPLITUDES[:, None] ** 2
        kept = amplitude_chances(gram, crossed, 1.0) @ (
            variances / (1 + variances * np.maximum(strengths, 0))
        )
        slopes[rest] = size * axes @ (kept * (axes.T @ crossed))
    target = moments.outcome[chosen] - moments.moved[chosen] @ slopes
    slopes[chosen] = np.linalg.lstsq(moments.moved[np.ix_(chosen, chosen)], target, rcond=None)[0]
    return slopes
