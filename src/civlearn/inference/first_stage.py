"""Several instruments made into one: by 2SLS, by LIML, or with each row left out of its own first stage."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from civlearn.arrays import Floats
from civlearn.design.design import RowFunction, Sample
from civlearn.inference.least_squares import side_by_side, solve
from civlearn.inference.scores import Scores

_FEW = 6
_NESTING_ROWS = 40_000
_NESTED = 0.75  # a judge who sits evenly in two clusters has 0.5


@dataclass(frozen=True)
class FirstStage:
    """Throughout, P projects on the instruments' residuals, and Pgg is its block for one row or cluster."""

    scores: Scores
    moments: Floats  # the Gram matrix of the scores' columns

    @cached_property
    def bread(self) -> Floats:
        return solve(self.moments[:-2, :-2], np.eye(self.scores.count))

    @cached_property
    def slopes(self) -> Floats:
        """Of the outcome and the treatment: (instruments, 2)."""
        slopes = self.bread @ self.moments[:-2, -2:]
        # A first stage of exactly zero still gives a direction, so that the verdict can be "weak".
        return slopes if slopes[:, 1].any() else slopes + np.array([0, 1e-12])

    def instrument(self, kind: str) -> RowFunction:
        """The one instrument of a `Method.second_stage`."""
        if kind == "liml":
            kappa = self.kappa
            return lambda block: kappa * self._fitted(block)[:, 1] - (kappa - 1) * self.scores.w(block)
        if kind == "ujive" and not self.by_cluster:
            return self._unbiased
        # 2SLS leans towards adjustment by k - 2 rows' worth (Nagar, 1959), so that much is left out.
        share = {"2sls": 0.0, "ujive": 1.0}.get(kind, max(1 - 2 / self.scores.count, 0.0))
        if not share:
            return lambda block: self._fitted(block)[:, 1]
        return lambda block: self._fitted(block)[:, 1] - share * self._own_part(block)

    @property
    def kappa(self) -> float:
        """The least ratio, over mixes of Y and W, of the variance before and after the instruments."""
        before = self.moments[-2:, -2:]
        explained = self.moments[-2:, :-2] @ self.slopes
        return float(1 / (1 - np.linalg.eigvals(solve(before, explained)).real.min()))

    @cached_property
    def by_cluster(self) -> bool:
        """Whether whole clusters are left out. If each judge lies within one, rows are instead."""
        design = self.scores.design
        if not design.clusters:
            return False
        raw = self.scores.raw
        return self.scores.count == 1 or raw is None or _nesting(design.subset(_NESTING_ROWS), raw) < _NESTED

    @cached_property
    def own_noise(self) -> Floats:
        """The sum of eg' Pgg eg for the errors e of Y and W: what noise alone would seem to explain."""
        design, count = self.scores.design, self.scores.count
        # A residual keeps 1 - Pii of its error's variance, and none of it for a judge with one case.
        kept = design.total(lambda block: np.sum(self._leverage(block) * (1 - self._leverage(block))))
        return self._noise(self._left) * count / max(float(kept), 1e-9)

    @cached_property
    def unfitted_noise(self) -> Floats:
        """The same sum for Y and W themselves, which no fit has shrunk, whatever the weights."""
        return self._noise(self.scores.outcomes)

    def _noise(self, pair: RowFunction) -> Floats:
        return (self._by_clusters if self.by_cluster else self._by_rows)(pair)

    def _by_rows(self, pair: RowFunction) -> Floats:
        return self.scores.design.gram(lambda block: pair(block) * np.sqrt(self._leverage(block))[:, None])

    def _by_clusters(self, pair: RowFunction) -> Floats:
        totals = np.array([self._cluster_totals(lambda b, j=j: pair(b)[:, j]) for j in (0, 1)])  # type: ignore[misc]
        return np.einsum("agi,bgi->ab", totals @ self.bread, totals)

    def _left(self, block: Sample) -> Floats:
        return self.scores.outcomes(block) - self._fitted(block)

    def _own_part(self, block: Sample) -> Floats:
        """Pgg wg: what a row, or its cluster, adds to its own fitted treatment."""
        if self.by_cluster:
            return np.einsum("ij,ij->i", self.scores.z(block), self._cluster_slopes[block.rows.cluster])
        # The controls have taken a share of each row's noise already.
        spare = (1 - self._absorbed(block)) * (1 - self.scores.absorbed / self.scores.design.count)
        return self._leverage(block) * self.scores.w(block) / np.maximum(spare, 1e-9)

    def _unbiased(self, block: Sample) -> Floats:
        """Kolesar's (2013): the leave-one-out fit on instruments and controls, less that on controls."""
        w, spare = self.scores.w(block), self._spare(block)
        left = spare - self._leverage(block)
        unexplained = (w - self._fitted(block)[:, 1]) / np.maximum(left, 1e-9)
        return np.where(left > 1e-9, w / spare - unexplained, 0.0)

    def _kept(self, function: RowFunction) -> RowFunction:
        """With few instruments it is quicker to work a product out again than to store it."""
        return function if self.scores.count <= _FEW else self.scores.design.cached(function)

    @cached_property
    def _fitted(self) -> RowFunction:
        return self._kept(self.scores.z_times(self.slopes))

    @cached_property
    def _leverage(self) -> RowFunction:
        return self._kept(_squared_length(self.scores.z_times(_root(self.moments[:-2, :-2]))))

    @cached_property
    def _absorbed(self) -> RowFunction:
        return self.scores.design.absorbed_leverage(exact=False)

    @cached_property
    def _spare(self) -> RowFunction:
        """One less each row's leverage in the controls and fixed effects."""
        design, controls = self.scores.design, self.scores.regressors
        parts = [design.absorbed_leverage(exact=True)]
        if controls is not None:
            root = _root(design.gram(controls))
            parts.append(_squared_length(lambda block: (root.T @ controls(block).T).T))
        return design.cached(
            lambda block: np.maximum(1 - side_by_side(*(p(block) for p in parts)).sum(1), 1e-9)
        )

    @cached_property
    def _cluster_slopes(self) -> Floats:
        """As for a row, the fixed effects that cross the clusters have taken a share of each one's noise."""
        w = self.scores.w
        taken = self.scores.design.taken_by_cluster(w)
        return self._cluster_totals(lambda block: w(block) + taken(block)) @ self.bread

    def _cluster_totals(self, values: RowFunction) -> Floats:
        return self.scores.design.cluster_totals(
            lambda block: block.rows.unit_sums(
                self.scores.z(block) * block.rows.weigh(values(block))[:, None]
            )
        )


def _nesting(sample: Sample, instruments: RowFunction) -> float:
    """The chance that two rows that one instrument sets apart, such as a judge's cases, share a cluster.

    It is the share of the first stage that leaving out clusters would lose. The columns are taken as they
    are, since in their residuals the controls seem to link each judge to other clusters.
    """

    def sums(block: Sample) -> Floats:
        counts = block.rows.unit_sums(1.0 * (np.abs(instruments(block)) > 1))
        return np.array([counts.sum(axis=0), (counts * (counts - 1)).sum(axis=0)])

    rows, together = sample.total(sums)
    paired = rows > 1
    return float(np.mean(together[paired] / (rows * (rows - 1))[paired])) if paired.any() else 0.0


def _root(gram: Floats) -> Floats:
    """R, for which RR' is the inverse of a Gram matrix. A row's leverage is then the squared length of xR."""
    sizes, axes = np.linalg.eigh(gram)
    kept = sizes > 1e-11 * sizes[-1]
    return axes[:, kept] / np.sqrt(sizes[kept])


def _squared_length(features: RowFunction) -> RowFunction:
    return lambda block: block.rows.weigh(np.einsum("ij,ij->i", values := features(block), values))
