"""The estimators that readers of a Mendelian randomisation study expect, and their checks."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, ndtr, ndtri

from civlearn.arrays import Floats, Interval
from civlearn.genetics.slopes import Slopes
from civlearn.inference.checks import Diagnostic

FEWEST_TO_COMPARE = 3  # SNPs, for a median, an intercept or a plurality
_BOOTSTRAPS = 2_000
_BOOTSTRAP_CELLS = 2_000_000


@dataclass(frozen=True)
class Normal:
    """An estimate whose error is taken to be normal."""

    estimate: float
    std_error: float

    def interval(self, level: float) -> Interval:
        margin = float(ndtri((1 + level) / 2)) * self.std_error
        return self.estimate - margin, self.estimate + margin

    @property
    def p_value(self) -> float:
        return float(2 * ndtr(-abs(self.estimate) / self.std_error))


def _regression(features: Floats, slopes: Slopes) -> tuple[list[Normal], float]:
    """Weighted by precision, with errors scaled up for excess scatter but never down. Also gives Q."""
    design, target = features / slopes.y_error[:, None], slopes.y / slopes.y_error
    sizes = np.linalg.norm(design, axis=0)
    inverse = np.linalg.pinv(design / sizes) / sizes[:, None]
    coefficients = inverse @ target
    q = float(np.sum((target - design @ coefficients) ** 2))
    scatter = max(1.0, q / max(len(target) - len(sizes), 1))
    errors = np.sqrt(scatter * (inverse**2).sum(axis=1))
    return [Normal(float(one), float(error)) for one, error in zip(coefficients, errors, strict=True)], q


def inverse_variance_weighted(slopes: Slopes) -> Normal:
    """With multiplicative random effects."""
    return _regression(slopes.x[:, None], slopes)[0][0]


def debiased(slopes: Slopes) -> Normal | None:
    """Ye, Shao and Kang (2021), with balanced pleiotropy. None if the SNPs are no stronger than noise."""
    weights, x_variance = slopes.y_error**-2, slopes.x_error**2
    signal = float(weights @ (slopes.x**2 - x_variance))
    if signal <= 0:
        return None
    effect = float(weights @ (slopes.x * slopes.y)) / signal
    excess = (slopes.y - effect * slopes.x) ** 2 - slopes.y_error**2 - effect**2 * x_variance
    pleiotropy = max(0.0, float(weights @ excess / weights.sum()))
    noise = (slopes.y_error**2 + pleiotropy) * slopes.x**2 + effect**2 * x_variance * (
        slopes.x**2 + x_variance
    )
    return Normal(effect, math.sqrt(weights**2 @ noise) / signal)


def egger(slopes: Slopes) -> tuple[Normal, Normal] | None:
    """The intercept and slope of Bowden, Davey Smith and Burgess (2015), if they can be told apart."""
    if len(slopes) < FEWEST_TO_COMPARE or np.ptp(slopes.x) <= 1e-9 * slopes.x.max():
        return None
    intercept, slope = _regression(np.column_stack([np.ones(len(slopes)), slopes.x]), slopes)[0]
    return intercept, slope


def weighted_median(slopes: Slopes) -> Normal | None:
    """Bowden and others (2016), with the standard error from a seeded parametric bootstrap."""
    # Sorted, so that the bootstrap does not depend on the order of the rows.
    used = np.argsort(slopes.ratio)[: np.count_nonzero(slopes.x)]
    if len(used) < FEWEST_TO_COMPARE:
        return None
    x, x_error, y, y_error = (values[used] for values in vars(slopes).values())
    weights = (x / y_error) ** 2

    def median(ratios: Floats) -> float:
        order = np.argsort(ratios)
        middles = np.cumsum(weights[order]) - weights[order] / 2
        return float(np.interp(weights.sum() / 2, middles, ratios[order]))

    rng, draws = np.random.default_rng(0), min(_BOOTSTRAPS, _BOOTSTRAP_CELLS // len(used))
    shape = (draws, len(used))
    again = [median(ratios) for ratios in rng.normal(y, y_error, shape) / rng.normal(x, x_error, shape)]
    return Normal(median(y / x), float(np.std(again, ddof=1)))


def diagnostics(slopes: Slopes) -> dict[str, Diagnostic]:
    too_few = Diagnostic("There are too few SNPs to compare.")
    found = {
        "strength": Diagnostic(
            "The SNPs' mean F. Weak SNPs pull IVW towards zero, by about one part in F.",
            float(slopes.strength.mean()),
        ),
        "cochran_q": too_few,
        "egger_intercept": too_few,
    }
    if len(slopes) > 1:
        q, dof = _regression(slopes.x[:, None], slopes)[1], len(slopes) - 1
        note = f"Cochran's Q about IVW, on {dof:,} degrees of freedom. If p is small, the SNPs disagree."
        found["cochran_q"] = Diagnostic(note, q, float(chdtrc(dof, q)))
    if line := egger(slopes):
        note = "Egger's intercept. If p is small, pleiotropy is directional or the SNPs are weak."
        found["egger_intercept"] = Diagnostic(note, line[0].estimate, line[0].p_value)
    return found
