"""The Anderson-Rubin test for one effect, when other endogenous columns' effects are unknown.

    S(effect) = min over c of  g(c)' V(c)^-1 g(c)

c is any combination of Y - effect * W and the others, g(c) holds the instruments' slopes on it, and V(c) is
their robust covariance. S has k - m degrees of freedom, for k instruments and m other columns. With equal
noise the test holds its level however weak they are (Guggenberger, Kleibergen, Mavroeidis and Chen, 2012).
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.special import fdtrc

from civlearn.arrays import Floats
from civlearn.inference.confidence import ConfidenceSet

_STEPS = 8
_ANGLES = np.linspace(-1, 1, 101) * (np.pi / 2 - 1e-7)


@dataclass(frozen=True)
class JointForm:
    """The outcome, the treatment and the other endogenous columns, in that order, on the instruments."""

    slopes: Floats  # (columns, instruments)
    covariance: Floats  # (columns, instruments, columns, instruments)
    gram: Floats  # of the instruments
    dof: float

    @property
    def restrictions(self) -> int:
        return self.slopes.shape[1] - len(self.slopes) + 2

    @cached_property
    def explained(self) -> Floats:
        """The Gram matrix of the columns' fitted values."""
        return self.slopes @ self.gram @ self.slopes.T

    @cached_property
    def noise(self) -> Floats:
        """What `explained` would be on average if the instruments moved nothing."""
        return np.einsum("aibj,ij->ab", self.covariance, self.gram)

    def net(self, column: int, of: list[int]) -> Floats:
        """The combination that is one column less its 2SLS fit on some others."""
        contrast = np.eye(len(self.slopes))[column]
        contrast[of] -= np.linalg.lstsq(self.explained[np.ix_(of, of)], self.explained[of, column], 1e-14)[0]
        return contrast

    def tail(self, statistic: Floats | float, restrictions: int) -> Floats:
        """The p-value. Hotelling's correction allows for a covariance estimated from few clusters."""
        spare = max(self.dof - restrictions + 1, 1)
        return fdtrc(restrictions, spare, np.maximum(statistic, 0) / restrictions * spare / self.dof)

    def least(self, bases: Floats) -> Floats:
        """The smallest statistic over the span of each basis, (bases, vectors, columns)."""
        bases = np.linalg.qr(bases.mT).Q.mT
        # Start from LIML. Its ratio is taken to the total, since first-stage errors may be collinear.
        total = bases @ (self.explained + self.noise) @ bases.mT
        root = np.linalg.inv(np.linalg.cholesky(_ridged(total))) @ bases
        contrast = (np.linalg.eigh(root @ self.explained @ root.mT)[1][:, :, :1] * root).sum(axis=1)
        best = np.full(len(bases), np.inf)
        for _ in range(_STEPS):
            contrast /= np.linalg.norm(contrast, axis=1, keepdims=True)
            crossed = np.tensordot(contrast, self.covariance, (1, 2))
            variance = _ridged(np.einsum("ga,gaij->gij", contrast, crossed))
            moment = contrast @ self.slopes
            weighted = np.linalg.solve(variance, moment[..., None])
            best = np.minimum(best, np.vecdot(moment, weighted[..., 0]))
            # Gauss-Newton, on the slopes less the part of their error that goes with the moment's.
            turned = bases @ (self.slopes - (crossed @ weighted[:, None])[..., 0])
            curvature = turned @ np.linalg.solve(variance, turned.mT)
            step = np.linalg.pinv(curvature, 1e-12, hermitian=True) @ turned @ weighted
            contrast = contrast - (step * bases).sum(axis=1)
        return best


@dataclass(frozen=True)
class SubvectorTest:
    form: JointForm
    centre: float  # the search for the set's ends is finest within a few `scale` of here
    scale: float

    def p_value(self, effect: float) -> float:
        return float(self._p_values(np.arctan([(effect - self.centre) / self.scale]))[0])

    def confidence_set(self, level: float) -> ConfidenceSet:
        """It is empty if the instruments disagree at every effect."""
        inside = self._curve > 1 - level
        ends = [self._end(_ANGLES[j], _ANGLES[j + 1], 1 - level) for j in np.flatnonzero(np.diff(inside))]
        return ConfidenceSet(list(pairwise([-np.inf, *ends, np.inf]))[0 if inside[0] else 1 :: 2])

    @cached_property
    def _curve(self) -> Floats:
        return self._p_values(_ANGLES)

    def _p_values(self, angles: Floats) -> Floats:
        bases = np.tile(np.eye(len(self.form.slopes))[1:], (len(angles), 1, 1))
        bases[:, 0, 0], bases[:, 0, 1] = 1.0, -self.centre - self.scale * np.tan(angles)
        return self.form.tail(self.form.least(bases), self.form.restrictions)

    def _end(self, low: float, high: float, alpha: float) -> float:
        for _ in range(3):
            angles = np.linspace(low, high, 9)
            gaps = self._p_values(angles) - alpha
            j = int(np.argmax(np.diff(gaps > 0)))
            low, high = angles[j : j + 2]
        return float(
            self.centre + self.scale * np.tan(low + (high - low) * gaps[j] / (gaps[j] - gaps[j + 1]))
        )


def _ridged(matrices: Floats) -> Floats:
    size = np.trace(matrices, axis1=1, axis2=2)[:, None, None]
    return matrices + (1e-13 * size + 1e-30) * np.eye(matrices.shape[1])
