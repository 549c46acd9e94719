"""The conditional likelihood ratio test (Moreira, 2003), in the robust form of Kleibergen (2005).

Unlike Anderson and Rubin's, it spends one degree of freedom on strong instruments however many they are.
"""

import math
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise

import numpy as np
from scipy.special import chdtrc, chdtri, fdtrc

from civlearn.arrays import Floats
from civlearn.inference.confidence import ConfidenceSet
from civlearn.inference.least_squares import solve
from civlearn.inference.reduced_form import ReducedForm

_ANGLES = np.linspace(-np.pi / 2, np.pi / 2, 65)
_HALVINGS = 26


@dataclass(frozen=True)
class LikelihoodRatio:
    form: ReducedForm
    dof: float
    centre: float  # effects are searched at centre + scale * tan(angle), which reaches both infinities
    scale: float

    def p_value(self, effect: float) -> float:
        """With g the slopes of Y - effect * W, and d those of W made independent of g:

        AR = g'V^-1 g,  K = (g'V^-1 d)^2 / d'V^-1 d,  r = d' Var(d)^-1 d,
        LR = (AR - r + sqrt((AR + r)^2 - 4 r (AR - K))) / 2.
        """
        turn = np.array([[1.0, -effect], [effect, 1.0]]) / math.hypot(1.0, effect)
        moment, other = turn @ self.form.slopes
        covariance = np.einsum("ca,aidj->cidj", turn, np.einsum("aibj,db->aidj", self.form.covariance, turn))
        own, shared = covariance[0, :, 0], covariance[1, :, 0]
        weighted = solve(own, np.c_[moment, shared.T])
        direction = other - shared @ weighted[:, 0]
        imbalance = float(moment @ weighted[:, 0])
        along = (direction @ weighted[:, 0]) ** 2 / max(direction @ solve(own, direction), 1e-300)
        strength = abs(direction @ solve(covariance[1, :, 1] - shared @ weighted[:, 1:], direction))
        gap = imbalance - strength
        root = math.sqrt(gap**2 + 4 * strength * along)
        ratio = (gap + root) / 2 if gap > 0 else 2 * strength * along / max(root - gap, 1e-300)
        # The statistic is moved from Student's scale to the normal's, for a covariance from few clusters.
        ratio = min(ratio, float(chdtri(1, fdtrc(1, self.dof, ratio))))
        return _tail(ratio, strength, len(moment))

    def confidence_set(self, level: float) -> ConfidenceSet:
        accepted = self._p_values >= 1 - level
        ends = [-math.inf] * int(accepted[0])
        for (low, high), (before, after) in zip(pairwise(_ANGLES), pairwise(accepted), strict=True):
            if before != after:
                for _ in range(_HALVINGS):
                    middle = (low + high) / 2
                    same = (self.p_value(self._effect(middle)) >= 1 - level) == before
                    low, high = (middle, high) if same else (low, middle)
                ends.append(self._effect((low + high) / 2))
        ends += [math.inf] * int(accepted[-1])
        return ConfidenceSet(zip(ends[::2], ends[1::2], strict=True))

    @cached_property
    def _p_values(self) -> Floats:
        return np.array([self.p_value(self._effect(angle)) for angle in _ANGLES])

    def _effect(self, angle: float) -> float:
        return self.centre + self.scale * math.tan(angle)


def _tail(ratio: float, strength: float, count: int) -> float:
    """LR > m exactly when A / m + B / (m + r) > 1, for chi-squares A of 1 and B of k - 1 degrees."""
    angles, weights = _quadrature()
    density = np.sqrt(2 * ratio / np.pi) * np.exp(-ratio * np.sin(angles) ** 2 / 2) * np.cos(angles)
    inside = weights @ (density * chdtrc(count - 1, (ratio + strength) * np.cos(angles) ** 2))
    return float(min(chdtrc(1, ratio) + inside, 1.0))


@cache
def _quadrature() -> tuple[Floats, Floats]:
    nodes, weights = np.polynomial.legendre.leggauss(96)
    return (nodes + 1) * np.pi / 4, weights * np.pi / 4
