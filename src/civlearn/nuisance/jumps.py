"""Where a level jumps along an axis, as it does from month to month. Curves and grids blur such edges."""

from dataclasses import replace

import numpy as np

from civlearn.arrays import Floats, Ints
from civlearn.nuisance.bins import Bins
from civlearn.nuisance.forward import ForwardFit
from civlearn.nuisance.patterns import Axis, Staircase

_JUMP_PRICE = 8.0  # chi-squared; low, because a needless jump costs little and a missed one biases
_MOST_JUMPS = 128
_PHASES = 192
_DRIFTS = (0.03, 0.004)  # cycles over the whole span, searched in turn


def add_jumps(fit: ForwardFit, x: Floats, bins: Bins, pulls: Floats) -> list[Staircase]:
    """Jumps show best in the `pulls` from before anything smoother was fitted along their axis."""
    _, staircase = best_staircase(bins, pulls, float(np.mean(fit.pulls**2)) + 1e-300)
    if not fit.fresh(columns := staircase.columns(x)).any():  # as when a grid has every value
        return []
    fit.add(columns)
    return [staircase]


def best_staircase(bins: Bins, pulls: Floats, noise: float) -> tuple[float, Staircase]:
    """The jumps that explain most beyond their price, and that margin as a chi-squared."""
    occupied = np.flatnonzero(bins.counts)
    margins, starts = _partition(bins.sums(pulls)[None, occupied] / noise**0.5, bins.counts[None, occupied])
    edges = [int(starts[0, -1])]
    while edges[-1]:
        edges.append(int(starts[0, edges[-1]]))
    places = np.array(edges[-2::-1] if len(edges) <= _MOST_JUMPS else [], dtype=int)
    cuts = bins.value_at((occupied[places - 1] + occupied[places]) / 2)
    return float(margins[0]) if len(cuts) else 0.0, Staircase(bins.axis, cuts)


def sharpest_cycle(axis: Axis, x: Floats, pulls: Floats, noise: float) -> Axis:
    """The nearby frequency at which the jumps line up best. Sharp edges time a cycle better than waves do."""
    values = x[:, axis.features[0]]
    span = float(np.ptp(values))
    # A cycle whose first harmonic is faint passes for one of half its length.
    frequencies = np.array([axis.frequency, axis.frequency / 2])
    for drift in _DRIFTS:
        frequencies = np.add.outer(frequencies, np.linspace(-drift, drift, 17) / span).ravel()
        phases = [(values * frequency % 1 * _PHASES).astype(np.intp) % _PHASES for frequency in frequencies]
        sums = np.array([np.bincount(phase, pulls, _PHASES) for phase in phases])
        counts = np.array([np.bincount(phase, minlength=_PHASES) for phase in phases])
        margins, _ = _partition(sums / noise**0.5, counts)
        frequencies = np.median(frequencies[margins > margins.max() - 1e-6], keepdims=True)
    return replace(axis, frequency=float(frequencies[0]))


def _partition(sums: Floats, counts: Ints) -> tuple[Floats, Ints]:
    """Optimal partitioning (Jackson and others, 2005) of each row of bins.

    Returns the best margins, and for each end of a segment the best start.
    """
    totals, sizes = (np.cumsum(np.pad(values, ((0, 0), (1, 0))), axis=1) for values in (sums, counts))
    best, starts = np.zeros(totals.shape), np.zeros(totals.shape, dtype=np.intp)
    for end in range(1, totals.shape[1]):
        gains = (totals[:, [end]] - totals[:, :end]) ** 2 / np.maximum(sizes[:, [end]] - sizes[:, :end], 1)
        gains += best[:, :end]
        starts[:, end], best[:, end] = gains.argmax(axis=1), gains.max(axis=1) - _JUMP_PRICE
    return best[:, -1], starts
