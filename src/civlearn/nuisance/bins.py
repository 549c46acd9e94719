"""Residuals summed in narrow bins of an axis: one quick tally shows its steps, cycles and roughness."""

from functools import cached_property

import numpy as np

from civlearn.arrays import Floats, Ints
from civlearn.design.rows import Rows, group_sums
from civlearn.nuisance.patterns import Axis, Grid

BINS = 4096
LEAST_ROWS = 10  # on either side of a threshold
_TAIL = 0.002
_COARSE = (0.1, 0.3, 0.5, 0.7, 0.9)
_GRIDS, _ROWS_PER_KNOT = (16, 64, 256), 6
_FEWEST_CYCLES, _LEAST_VALUES, HARMONICS = 2.5, 12, 12
_PADDING = 16
_EVEN = 0.12  # Kolmogorov's distance from a uniform spread


class Bins:
    """Of equal width, over all but the far tails."""

    def __init__(self, axis: Axis, x: Floats) -> None:
        self.axis, self.values = axis, axis.values(x)
        self._sorted = np.sort(self.values)
        self._low, high = self._quantiles(np.array([_TAIL, 1 - _TAIL]))
        self._width = (high - self._low) / (BINS - 1) or 1.0
        self.codes = np.clip((self.values - self._low) / self._width + 0.5, 0, BINS - 1).astype(np.intp)
        self.counts = np.bincount(self.codes, minlength=BINS)
        self.occupied = int(np.count_nonzero(self.counts))

    def sums(self, values: Floats) -> Floats:
        return np.bincount(self.codes, values, BINS)

    def determines(self, column: Floats) -> bool:
        """Whether this axis's values repeat, and the column is the same at each, as a policy is by year."""
        centred = column - column.mean()
        if self.sums(centred) ** 2 @ (1 / np.maximum(self.counts, 1)) < centred @ centred / 2:
            return False
        tied = np.diff(self._sorted) == 0
        return bool(tied.mean() >= 0.5 and not np.diff(column[np.argsort(self.values)])[tied].any())

    def is_constant_within(self, cluster: Ints) -> bool:
        return not np.diff(self.values)[np.diff(cluster) == 0].any()

    @cached_property
    def is_index(self) -> bool:
        """Whether it looks like a time or a code: in equal steps, or evenly spread.

        In a measurement, cycles and spikes mostly mark how it was rounded or filled in.
        """
        steps = np.diff(self._sorted)
        steps = steps[steps > 1e-9] / steps[steps > 1e-9].min(initial=np.inf)
        uneven = np.abs(np.cumsum(self.counts) / len(self.codes) - np.linspace(0, 1, BINS)).max()
        return self.occupied > 2 and bool(uneven < _EVEN or np.allclose(steps, steps.round(), 0, 1e-3))

    def coarse_cuts(self) -> Floats:
        cuts = np.unique(self._quantiles(np.array(_COARSE)))
        return cuts[cuts < self._sorted[-1]] if cuts[0] < self._sorted[-1] else self._sorted[:1]

    def best_step(self, sums: Floats) -> tuple[float, float]:
        """A rough score of the best threshold, and where it is."""
        below, total = np.cumsum(self.counts), len(self.codes)
        usable = (below >= LEAST_ROWS) & (below <= total - LEAST_ROWS)
        scores = usable * np.cumsum(sums) ** 2 / np.maximum(below * (1 - below / total), 1)
        best = int(scores.argmax())
        return float(scores[best]), float(self._low + (best + 0.5) * self._width)

    def best_cycle(self, sums: Floats, squares: float) -> tuple[float, float]:
        """The highest peak of the periodogram, as a chi-squared on two degrees, and its frequency."""
        if self.occupied < _LEAST_VALUES:
            return 0.0, 0.0
        power = self._power(sums, squares, 2)
        # Whole numbers cannot show a cycle shorter than two of their steps.
        most = BINS * 0.5 / np.diff(np.flatnonzero(self.counts)).min()
        power[: int(2 * _FEWEST_CYCLES)] = power[int(2 * most * 1.05) :] = 0.0
        return float(power.max()), float(power.argmax() / 2 / BINS / self._width)

    def fundamental(self, sums: Floats, squares: float, peak: float) -> tuple[float, int]:
        """The frequency whose harmonics have the most power, and which of them the `peak` is."""
        power, per_cycle = np.append(self._power(sums, squares, _PADDING), 0.0), _PADDING * BINS * self._width
        near = peak * per_cycle + np.linspace(-0.4, 0.4, 81) * _PADDING
        orders = np.arange(1, 1 + int(np.clip(near[0] / _PADDING / _FEWEST_CYCLES, 1, HARMONICS // 2)))
        places = (near / orders[:, None])[..., None] * np.arange(1, HARMONICS + 1)
        # Noise alone gives each harmonic a power of 2, so only what clearly exceeds that counts.
        excess = np.maximum(power[np.minimum(places.round().astype(int), len(power) - 1)] - 8, 0).sum(axis=2)
        order, position = np.unravel_index(np.argmax(excess - 8 * (orders[:, None] > 1)), excess.shape)
        return float(near[position] / orders[order] / per_cycle), int(orders[order])

    def best_grid(self, pulls: Floats, sums: Floats, rows: Rows, total: int, used: int) -> tuple[float, int]:
        """The most that a grid explains beyond chance, as a chi-squared, and its knots; or zeros.

        The bar rises with the grid's cost on all `total` rows. `used` terms of this axis are fitted already.
        """
        best, squares = (0.0, 0), self.sums(pulls**2)
        even = squares.sum() / len(pulls)
        for knots, group in self._groups.items():
            count, own = int(group[-1]) + 1, np.bincount(group, sums) ** 2
            dof, bar = max(count - used / 2, count / 2), np.sqrt(2 * np.log(max(total * count / 300, 100)))
            least = dof * (1 - 2 / (9 * dof) + bar * np.sqrt(2 / (9 * dof))) ** 3  # Wilson and Hilferty
            # A bin in which a rare event never happens has little noise of its own, and proves nothing.
            sizes = np.bincount(group, self.counts)
            noise = np.maximum(np.bincount(group, squares) - own / np.maximum(sizes, 1), sizes * even)
            statistic = np.sum(own / (noise + 1e-300))
            if statistic > least and rows.cluster is not None:
                cells, totals = group_sums(pulls, rows.cluster.astype(np.int64) * count + group[self.codes])
                statistic = np.sum(
                    own / (np.maximum(np.bincount(cells % count, totals**2, count), noise) + 1e-300)
                )
            if statistic > least:
                best = max(best, (float(statistic - dof), knots))
        return best

    def grid(self, knots: int) -> Grid:
        distinct = np.unique(self._sorted)
        places = distinct if len(distinct) <= knots else self._quantiles(np.linspace(_TAIL, 1 - _TAIL, knots))
        return Grid(self.axis, np.unique(places))

    @cached_property
    def _groups(self) -> dict[int, Ints]:
        """For each size of grid, the bins gathered into that many groups of about equal counts."""
        total, groups = len(self.codes), {}
        for knots in _GRIDS:
            if min(knots, self.occupied) * _ROWS_PER_KNOT > total:
                break
            if self.occupied <= knots:
                groups[knots] = np.maximum(np.cumsum(self.counts > 0) - 1, 0)
                break
            rough = ((np.cumsum(self.counts) - self.counts / 2) * knots / (total + 1)).astype(int)
            groups[knots] = np.unique(np.maximum.accumulate(rough * (self.counts > 0)), return_inverse=True)[
                1
            ]
        return groups

    def _quantiles(self, shares: Floats) -> Floats:
        return self._sorted[np.rint(shares * (len(self._sorted) - 1)).astype(int)]

    @staticmethod
    def _power(sums: Floats, squares: float, padding: int) -> Floats:
        return 2 * np.abs(np.fft.rfft(sums, padding * BINS)) ** 2 / squares
