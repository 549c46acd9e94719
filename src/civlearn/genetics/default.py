"""The default answer and its verdict."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, ndtri

from civlearn import phrases
from civlearn.arrays import Floats
from civlearn.genetics.estimators import FEWEST_TO_COMPARE, inverse_variance_weighted
from civlearn.genetics.slopes import Slopes
from civlearn.inference.checks import WEAK_BELOW
from civlearn.inference.confidence import ConfidenceSet
from civlearn.inference.plurality import Plurality, weigh
from civlearn.options import DEFAULT_LEVEL
from civlearn.result import AnswerRow

KEY = "plurality"
_ASSUMPTION = (
    "The SNPs are independent, and the densest group of those that agree reaches the outcome only through "
    "the exposure, apart from direct effects that are unrelated to their strength."
)
_FEW_ASSUMPTION = "At least one SNP reaches the outcome only through the exposure."
_NO_SIGNAL = "The SNPs do not clearly move the exposure, so they cannot bound the effect."
_LONG_TAILS = 2.0  # the interval's width, against that of a normal with the same middle half


@dataclass(frozen=True)
class Default:
    row: AnswerRow
    p_value: float
    verdict: str
    chance_valid: Floats  # NaN when there are too few SNPs to compare


def default_answer(slopes: Slopes, threshold: float, level: float) -> Default:
    if len(slopes) < FEWEST_TO_COMPARE:
        return _from_few(slopes, level)
    posterior = weigh(slopes.pairs, slopes.covariances, threshold=threshold)
    verdict, reason = _judge(posterior, slopes)
    low, high = posterior.interval(DEFAULT_LEVEL)
    error = (high - low) / (2 * float(ndtri((1 + DEFAULT_LEVEL) / 2))) if math.isfinite(high - low) else None
    pieces = ConfidenceSet([posterior.interval(level)])
    row = AnswerRow(KEY, posterior.estimate, pieces, _ASSUMPTION, reason, error)
    return Default(row, posterior.p_value(), verdict, posterior.chance_valid)


def _judge(posterior: Plurality, slopes: Slopes) -> tuple[str, str]:
    """At the usual level, so that the verdict does not depend on which interval is printed."""
    low, high = posterior.interval(DEFAULT_LEVEL)
    if math.isinf(high - low):
        return "not_identified", _NO_SIGNAL
    # The F of one instrument that would be as informative as all of these together.
    excess = slopes.strength.sum() - len(slopes)
    if excess**2 < WEAK_BELOW * (excess + len(slopes)):
        return "weak", "Even together the SNPs barely move the exposure. Rely on the interval."
    agreeing = f"about {posterior.chance_valid.sum():,.0f} of the {len(slopes):,} SNPs"
    if posterior.chance_valid.mean() < 0.5:
        return "weak", f"Only {agreeing} agree on one effect. Rely on the interval."
    middle = (posterior.quantile(0.75) - posterior.quantile(0.25)) / ndtri(0.75)
    if high - low > _LONG_TAILS * middle * ndtri((1 + DEFAULT_LEVEL) / 2):
        return (
            "weak",
            "Another group of SNPs, with another effect, could be the valid one. The interval covers both.",
        )
    if posterior.scatter:
        return "identified", f"Allowing for pleiotropy in all of them, {agreeing} agree on one effect."
    return "identified", f"A{agreeing[1:]} agree on one effect."


def _from_few(slopes: Slopes, level: float) -> Default:
    """Nothing can outvote one SNP of two, so the set holds what each gives by itself."""
    pieces, usual = (
        ConfidenceSet(piece for one in slopes.each_alone(at) for piece in one)
        for at in (level, DEFAULT_LEVEL)
    )
    weakest = float(slopes.strength.min())
    verdict, reason = (
        "identified",
        f"F is {phrases.f_statistic(weakest)} or more, but so few SNPs cannot show pleiotropy.",
    )
    if not usual.is_bounded:
        verdict, reason = "not_identified", _NO_SIGNAL
    elif weakest < WEAK_BELOW:
        verdict, reason = (
            "weak",
            f"A SNP barely moves the exposure (F = {weakest:.1f}). Rely on the interval.",
        )
    elif len(usual) > 1:
        verdict, reason = (
            "weak",
            "The two SNPs contradict each other, so the interval covers what each gives.",
        )
    pooled = inverse_variance_weighted(slopes)
    row = AnswerRow(KEY, pooled.estimate, pieces, _FEW_ASSUMPTION, reason, pooled.std_error)
    p_value = float(chdtrc(1, (slopes.y / slopes.y_error) ** 2).max())
    return Default(row, p_value, verdict, np.full(len(slopes), np.nan))
