"""The effect on which the largest group of many independent candidate instruments agrees.

Candidate j has true slopes g_j on the treatment and G_j on the outcome, both measured with error.

    valid, with chance `share`:   G_j = effect * g_j + drift * sign(g_j) + N(0, scatter^2)
    invalid:                      G_j = lean * g_j + (drift + shift) * sign(g_j) + N(0, scatter^2 + width^2)

`scatter` is pleiotropy that touches every candidate, and `drift` is its mean, as in Egger's regression.
`shift` is the invalid group's directional pleiotropy, and `lean` is the ratio that candidates acting through
a confounder share. Each of `scatter`, `drift` and `shift` may be exactly zero. A small fixed share of
outliers follows neither line. The valid group is the one that is densest.

The likelihood is that of the outcome's slope given the treatment's, with g_j integrated out under the
distribution that `shrinkage` fits. So neither weak candidates nor choosing the strong ones biases it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import erf, ndtri

from civlearn.arrays import Floats, Interval
from civlearn.inference import tempering
from civlearn.inference.shrinkage import shrink

_OUTLIERS = 0.01
_NO_SCATTER = 0.6  # the prior chance that valid candidates have no direct effect at all
_NO_DRIFT, _NO_SHIFT = 0.4, 0.4  # likewise, that direct effects average zero
# The interval must allow for pleiotropy in every candidate. The estimate gains by believing it only on
# evidence, so there the odds of a scatter, and those of a drift, are cut by these factors.
_SCATTER_DOUBT, _DRIFT_DOUBT = 0.3, 0.05
_USUAL_SHARE = 0.65  # valid shares above this are equally likely beforehand, and those below ever less so
_ALL_VALID = 0.06  # the part of the share's range that stands for no invalid group at all
_NARROWEST = 0.3  # of the sampling error: direct effects smaller than this cannot be told from none
_BLOCK = 32_768  # numbers worked on at once, so that they stay in the processor's cache


@dataclass(frozen=True)
class Plurality:
    """The posterior over a grid of effects, in the units of the slopes."""

    effects: Floats  # rising; fine where the mass is
    mass: Floats  # by effect; sums to 1
    valid: Floats  # (candidates, effects): the part of `mass` in which each candidate is valid
    estimate: float  # the median under a prior that doubts pleiotropy in every candidate
    scatter: float  # the posterior median of the valid candidates' direct effects' spread
    far: float  # the likelihood of an infinite effect, relative to the likeliest effect's

    @property
    def cell(self) -> Floats:
        """The width of the grid around each effect."""
        return np.gradient(self.effects)

    @property
    def chance_valid(self) -> Floats:
        """For each candidate."""
        return self.valid.sum(axis=1)

    def quantile(self, share: float) -> float:
        return float(np.interp(share, np.cumsum(self.mass) - self.mass / 2, self.effects))

    def interval(self, level: float) -> Interval:
        """Equal tails. It is unbounded when the candidates may not move the treatment at all."""
        if self.far > np.exp(-0.5 * ndtri((1 + level) / 2) ** 2):
            return -np.inf, np.inf
        low, high = self.quantile((1 - level) / 2), self.quantile((1 + level) / 2)
        return min(low, self.estimate), max(high, self.estimate)

    def p_value(self, effect: float = 0.0) -> float:
        """One minus the lowest level whose interval holds `effect`."""
        below = np.interp(effect, self.effects, np.cumsum(self.mass) - self.mass / 2)
        above = np.interp(effect, self.effects, np.cumsum(self.mass[::-1])[::-1] - self.mass / 2)
        unbounded = 1 - erf(np.sqrt(-np.log(max(self.far, 1e-300))))
        if (self.estimate - effect) * (self.quantile(0.5) - effect) <= 0:
            return 1.0
        return float(min(1.0, max(2 * min(below, above), unbounded)))


def weigh(
    slopes: Floats,
    covariances: Floats,
    *,
    prior: Callable[[Floats], Floats] | None = None,
    threshold: float = 0.0,
    asserted: bool = False,
) -> Plurality:
    """The posterior over the effect, and each candidate's chance of being valid.

    `slopes` is (candidates, 2) and `covariances` (candidates, 2, 2), with the outcome first and the treatment
    second. Different candidates' errors must be independent. `prior` gives the effect's density, up to a
    constant; the default is a Cauchy as wide as the slopes' own ratio. If candidates were chosen because
    these very slopes on the treatment exceed some number of standard errors, `threshold` is that number.
    If it is `asserted` that some candidates are valid, the interval doubts pleiotropy as the estimate does.
    Time is linear in the candidates.
    """
    model = _Model(slopes, covariances, prior, threshold)
    points = tempering.draw(partial(_in_blocks, model.log_density, len(slopes)), 8, _swap)
    drawn = model.parameters(points)
    angles = _grid(np.arctan(drawn.effect[:, 0]), model.finest)
    effects = np.tan(angles)[:, None]
    log_prior = model.log_prior(effects[:, 0]) + np.log(np.gradient(angles))

    # Averaging the effect's exact conditional posterior over the draws gives smooth, accurate tails.
    mass, valid = np.zeros(len(angles)), np.zeros((len(angles), len(slopes)))
    pointed = np.zeros(len(angles))
    some = model.parameters(points[np.argsort(points[:, 0])[1::3]])
    for share, scale, scatter, drift, invalid in zip(
        some.share, some.scale, some.scatter, some.drift, model.invalid(some), strict=True
    ):
        if_valid = share * model.line(effects, scale, scatter**2, drift)
        either = if_valid + invalid
        log_mass = np.log(either).sum(axis=1) + log_prior
        given = np.exp(log_mass - log_mass.max())
        given /= given.sum()
        belief = (_SCATTER_DOUBT if scatter else 1.0) * (_DRIFT_DOUBT if drift else 1.0)
        pointed += given * belief
        given *= belief if asserted else 1.0
        mass += given
        valid += given[:, None] * if_valid / either
    mass, valid, pointed = mass / mass.sum(), valid / mass.sum(), pointed / pointed.sum()
    likelihood = np.log(mass + 1e-300) - log_prior
    median = float(np.interp(0.5, np.cumsum(pointed) - pointed / 2, effects[:, 0]))
    order = slice(None, None, 1 if model.unit > 0 else -1)
    return Plurality(
        effects=(model.origin + model.unit * effects[:, 0])[order],
        mass=mass[order],
        valid=valid[order].T,
        estimate=model.origin + model.unit * median,
        scatter=float(np.median(drawn.scatter) * model.outcome_unit),
        far=float(np.exp(max(likelihood[[0, -1]].max() - likelihood.max(), min(0.0, -model.gain)))),
    )


@dataclass(frozen=True)
class _Parameters:
    """Columns of draws, (draws, 1)."""

    effect: Floats
    lean: Floats
    share: Floats
    shift: Floats
    width: Floats
    scatter: Floats
    drift: Floats
    scale: Floats  # multiplies every g_j, for the error in their fitted distribution


class _Model:
    """The likelihood, in units in which both slopes are of size one. The effect is an angle's tangent."""

    def __init__(
        self, slopes: Floats, covariances: Floats, prior: Callable[[Floats], Floats] | None, threshold: float
    ) -> None:
        (y, x), x_variance = slopes.T, covariances[:, 1, 1]
        shrunk = shrink(x / np.sqrt(x_variance), threshold)
        self.prior, self.sign, self.doubt, self.gain = prior, shrunk.sign, shrunk.doubt, shrunk.gain
        self.sign_variance = 1 - shrunk.sign**2
        # In one sample, the error in the treatment's slope carries over to the outcome's at this rate.
        carried = covariances[:, 0, 1] / x_variance
        y, y_variance = y - carried * x, covariances[:, 0, 0] - carried**2 * x_variance
        self.origin = float(carried.mean())
        self.outcome_unit = float(np.sqrt(np.mean(y**2 + y_variance)))
        y_unit = self.outcome_unit * (1 if y @ (x / y_variance) >= 0 else -1)
        x_unit = float(np.sqrt(np.mean(x**2 + x_variance)))
        self.unit = y_unit / x_unit
        self.carried = (carried - self.origin) / self.unit
        self.y, self.y_variance = y / y_unit, y_variance / y_unit**2
        self.g = shrunk.mean * np.sqrt(x_variance) / x_unit
        self.g_variance = shrunk.variance * x_variance / x_unit**2

        self.nodes = self._nodes()
        tried = np.tan(self.nodes[1:-1, None])
        fit = np.log(self.line(tried, 1.0, 0.0) + 0.05 / np.sqrt(1 + self.y_variance)).sum(axis=1)
        self.pilot = float(tried[np.argmax(fit), 0])
        residual, variance = self._departures(self.pilot, 1.0)
        self.noise = float(np.sqrt(np.median(variance)))
        self.size = max(self.noise, 2 * float(np.abs(residual).mean()))  # of a typical direct effect
        self.finest = float(self.g**2 @ (1 / variance) + 1) ** -0.5 / (1 + self.pilot**2)
        wide = variance + (3 * self.size) ** 2
        self.outlier = _OUTLIERS / (1 + residual**2 / wide) / np.sqrt(wide)

    def _departures(self, ratio: Floats | float, scale: Floats | float) -> tuple[Floats, Floats]:
        """The outcome's slopes less what the line G = ratio * g predicts, and the variances of those."""
        slope = ratio - self.carried
        return self.y - slope * scale * self.g, self.y_variance + slope**2 * self.g_variance

    def _nodes(self) -> Floats:
        """Angles that crowd where the strongest candidates point, so that no sharp peak is missed."""
        g = np.copysign(np.abs(self.g) + 1e-12, self.g)
        ratio = self.y / g + self.carried
        error = np.sqrt(self._departures(ratio, 1.0)[1]) / np.abs(g)
        strongest = np.argsort(-(g**2) / self.y_variance)[:64]
        offsets = np.linspace(-1.5, 1.5, 256 // len(strongest))[:, None]
        pointed = np.arctan(ratio[strongest] + offsets * error[strongest]).ravel()
        everywhere = np.linspace(-np.pi / 2, np.pi / 2, 129)
        return np.quantile(np.concatenate([pointed, everywhere]), np.linspace(0, 1, 65))

    def line(
        self, ratio: Floats, scale: Floats | float, spread: Floats | float, shift: Floats | float = 0.0
    ) -> Floats:
        """Each candidate's likelihood if G = ratio * g + shift * sign(g) + N(0, spread)."""
        residual, variance = self._departures(ratio, scale)
        residual, variance = residual - shift * self.sign, variance + (spread + shift**2 * self.sign_variance)
        return np.exp(np.maximum(-0.5 * residual**2 / variance, -100)) / np.sqrt(variance)

    def invalid(self, drawn: _Parameters) -> Floats:
        spread, shift = drawn.scatter**2 + drawn.width**2, drawn.drift + drawn.shift
        likelihood = self.line(drawn.lean, drawn.scale, spread, shift)
        return (1 - drawn.share) * likelihood + self.outlier

    def log_prior(self, effects: Floats) -> Floats:
        """As a density of the angle."""
        if self.prior is None:
            return np.zeros_like(effects)
        return np.log(self.prior(self.origin + self.unit * effects) * (1 + effects**2) + 1e-300)

    def parameters(self, points: Floats) -> _Parameters:
        """From the unit cube, on which the last five have their priors."""
        effect, lean, share, shift, width, scatter, drift, scale = points.clip(1e-9, 1 - 1e-9).T[:, :, None]
        places, least = np.linspace(0, 1, len(self.nodes)), _NARROWEST * self.noise
        beyond = (scatter - _NO_SCATTER) / (1 - _NO_SCATTER)
        scatter = np.where(beyond > 0, least * (self.size / least) ** beyond, 0.0)
        return _Parameters(
            effect=np.tan(np.interp(effect, places, self.nodes)),
            lean=np.tan(np.interp(lean, places, self.nodes)),
            share=np.minimum(share / (1 - _ALL_VALID), 1.0),
            shift=1.5 * self.size * _zero_or_tail(shift, _NO_SHIFT),
            width=least * (4 * self.size / least) ** width,
            scatter=scatter,
            drift=4 * scatter * _zero_or_tail(drift, _NO_DRIFT),
            scale=np.abs(1 + min(self.doubt, 1.0) * ndtri(scale)),
        )

    def log_density(self, points: Floats) -> Floats:
        drawn = self.parameters(points)
        if_valid = self.line(drawn.effect, drawn.scale, drawn.scatter**2, drawn.drift)
        either = drawn.share * if_valid + self.invalid(drawn)
        gaps = np.diff(self.nodes)
        stretch = gaps[np.minimum(points[:, :2] * len(gaps), len(gaps) - 1).astype(int)].prod(axis=1)
        lean = (1 + drawn.lean**2) / (1 + ((drawn.lean - self.pilot) / (1 + self.size)) ** 2)
        share = np.minimum(drawn.share, _USUAL_SHARE) ** 4
        log_prior = self.log_prior(drawn.effect) + np.log(lean * share)
        tightness = np.sqrt(1 + drawn.width**2 / (self.noise**2 + drawn.scatter**2))
        densest = (drawn.share * tightness > 1 - drawn.share)[:, 0]
        total = np.log(either).sum(axis=1) + log_prior[:, 0] + np.log(stretch + 1e-300)
        return np.where(densest, total, -np.inf)


def _zero_or_tail(uniform: Floats, chance_of_zero: float) -> Floats:
    """A standard normal with its middle squeezed to a point."""
    return ndtri(uniform) - ndtri(uniform.clip((1 - chance_of_zero) / 2, (1 + chance_of_zero) / 2))


def _swap(points: Floats) -> Floats:
    """The valid and the invalid group change places."""
    return np.column_stack([points[:, 1], points[:, 0], (1 - _ALL_VALID - points[:, 2]) % 1, points[:, 3:]])


def _in_blocks(function: Callable[[Floats], Floats], candidates: int, points: Floats) -> Floats:
    blocks = min(len(points), 1 + len(points) * candidates // _BLOCK)
    return np.concatenate([function(block) for block in np.array_split(points, blocks)])


def _grid(drawn: Floats, finest: float) -> Floats:
    """Angles a fraction of a standard error apart around the draws, and ever coarser away from them."""

    def around(step: float) -> Floats:
        return np.unique(np.round(drawn / step)[:, None] + np.arange(-6, 7))

    step = min(finest / 2, 0.02)
    while len(around(step)) > 100:
        step *= 1.5
    levels = 3 ** np.arange(max(1, int(np.log(1.6 / step) / np.log(3))))
    angles = np.unique(np.concatenate([around(step * level) * level for level in levels])) * step
    edge = np.pi / 2 - step / 4
    return np.concatenate([[-edge], angles[np.abs(angles) < edge - step / 4], [edge]])
