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

    def value_at(self, places: Floats | float) -> Floats:
        """A bin's number gives its middle."""
        return self._low + np.asarray(places) * self._width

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
        return float(scores[best]), float(self.value_at(best + 0.5))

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

    def best_grid(self, pulls: Floats, rows: Rows, total: int, used: int) -> tuple[float, int]:
        """The most that a grid explains beyond chance, as a chi-squared, and its knots; or zeros.

        The bar rises with the grid's cost on all `total` rows. `used` terms of this axis are fitted already.
        """
        best = (0.0, 0)
        for knots, cells in self._cells.items():
            bar = np.sqrt(2 * np.log(max(total * (cells.max() + 1) / 300, 100)))
            if excess := excess_in_cells(cells, pulls, rows, bar, used):
                best = max(best, (excess, knots))
        return best

    def slices(self, count: int) -> Ints:
        """Each row's place among `count` slices of about equal size."""
        return ((np.cumsum(self.counts) - self.counts / 2) * count / (len(self.codes) + 1)).astype(np.intp)[
            self.codes
        ]

    def grid(self, knots: int) -> Grid:
        distinct = np.unique(self._sorted)
        places = distinct if len(distinct) <= knots else self._quantiles(np.linspace(_TAIL, 1 - _TAIL, knots))
        return Grid(self.axis, np.unique(places))

    @cached_property
    def _cells(self) -> dict[int, Ints]:
        """For each size of grid, the rows gathered into that many cells of about equal counts."""
        cells = {}
        for knots in _GRIDS:
            if min(knots, self.occupied) * _ROWS_PER_KNOT > len(self.codes):
                break
            if self.occupied <= knots:
                cells[knots] = (np.cumsum(self.counts > 0) - 1)[self.codes]
                break
            cells[knots] = self.slices(knots)
        return cells

    def _quantiles(self, shares: Floats) -> Floats:
        return self._sorted[np.rint(shares * (len(self._sorted) - 1)).astype(int)]

    @staticmethod
    def _power(sums: Floats, squares: float, padding: int) -> Floats:
        return 2 * np.abs(np.fft.rfft(sums, padding * BINS)) ** 2 / squares


def excess_in_cells(cells: Ints, pulls: Floats, rows: Rows, bar: float, used: int = 0) -> float:
    """The chi-squared of the cells' sums beyond chance; 0 unless that is `bar` standard errors."""
    sizes, own = np.bincount(cells), np.bincount(cells, pulls) ** 2
    count = np.count_nonzero(sizes)
    dof = max(count - used / 2, count / 2)
    least = dof * (1 - 2 / (9 * dof) + bar * np.sqrt(2 / (9 * dof))) ** 3  # Wilson and Hilferty
    # A cell in which a rare event never happens has little noise of its own, and proves nothing.
    noise = sizes * (pulls @ pulls) / len(pulls) + 1e-300
    if np.sum(own / noise) <= least:
        return 0.0
    noise = np.maximum(np.bincount(cells, pulls**2) - own / np.maximum(sizes, 1), noise)
    if rows.cluster is not None:
        parts, totals = group_sums(pulls, rows.cluster.astype(np.int64) * len(own) + cells)
        noise = np.maximum(np.bincount(parts % len(own), totals**2, len(own)), noise)
    statistic = float(np.sum(own / noise))
    return statistic - dof if statistic > least else 0.0
