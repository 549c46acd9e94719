"""Fitting a cycle whose length is roughly known: by jumps, by harmonics, and by a grid if it is jagged."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from civlearn.arrays import Floats
from civlearn.nuisance.bins import HARMONICS, Bins
from civlearn.nuisance.forward import ForwardFit
from civlearn.nuisance.jumps import add_jumps, best_staircase, sharpest_cycle
from civlearn.nuisance.patterns import Axis, Pattern, Rule, Staircase, Wave, pattern_columns

_HARMONIC_GAIN = 4.0  # the chi-squared for a harmonic to be added
_HARMONIC_PRICE = 6.0  # and what it costs against a staircase
_SUBGROUP_GAIN = 12.0  # the chi-squared for a subgroup to have its own
_ROWS_PER_KNOT, _MOST_KNOTS = 16, 256


def add_cycle(
    fit: ForwardFit, x: Floats, first: Wave, whole: Bins, subgroups: Sequence[Rule]
) -> tuple[list[Pattern], Bins]:
    """What was added to the fit, and the cycle's phase. `whole` is the feature that it runs along.

    Each of the `subgroups` may have a cycle of its own with this length, as regions have their own seasons.
    """
    pulls, staircase = fit.pulls, _better_staircase(fit, x, first)
    added: list[Pattern] = []
    if staircase is not None:
        first = replace(first, frequency=staircase.axis.frequency)
        fit.add(staircase.columns(x))
        added.append(staircase)
    added += _add_harmonics(fit, x, first)
    phase = Bins(Axis((first.feature,), frequency=first.frequency), x)
    if jagged := len(added) > HARMONICS / 2:
        # So jagged a cycle has more that is too small to see; or it is a trend that looks like one.
        knots = min(len(x) // _ROWS_PER_KNOT, _MOST_KNOTS)
        grids = [own.grid(min(knots, own.occupied // 2) + 2) for own in (phase, whole)]
        added.append(max(grids, key=lambda grid: fit.explained(grid.columns(x))))
        fit.add(added[-1].columns(x))
    if jagged or staircase is not None:  # a calendar's edges do not recur at quite even intervals
        added += add_jumps(fit, x, whole, pulls)
    return added + _add_by_subgroup(fit, x, first, subgroups), phase


def _add_harmonics(fit: ForwardFit, x: Floats, first: Wave) -> list[Wave]:
    added = []
    for wave in (*first.harmonics(HARMONICS), replace(first, growing=True)):
        if fit.gains(columns := wave.columns(x))[0].sum() > _HARMONIC_GAIN:
            fit.add(columns)
            added.append(wave)
    return added


def _add_by_subgroup(fit: ForwardFit, x: Floats, first: Wave, subgroups: Sequence[Rule]) -> list[Wave]:
    waves = [replace(first, within=subgroup) for subgroup in subgroups]
    added: list[Wave] = []
    while waves and fit.design.shape[1] < len(x) / 4:
        gains = fit.gains(pattern_columns(x, waves))[0].reshape(-1, 2).sum(axis=1)
        if gains.max() < _SUBGROUP_GAIN:
            break
        added += _add_harmonics(fit, x, waves.pop(int(gains.argmax())))
        added += _add_harmonics(fit, x, first)
    return added


def _better_staircase(fit: ForwardFit, x: Floats, first: Wave) -> Staircase | None:
    """Over the cycle's phase; None if harmonics describe it better."""
    pulls, waves = fit.pulls, pattern_columns(x, first.harmonics(HARMONICS))
    noise = float(np.mean(pulls**2) * max(1 - fit.explained(waves) / (fit.left @ fit.left), 1e-6))
    powers = ((pulls @ waves) ** 2).reshape(-1, 2).sum(axis=1) * 2 / len(pulls) / noise
    axis = sharpest_cycle(Axis((first.feature,), frequency=first.frequency), x, pulls, noise)
    margin, staircase = best_staircase(Bins(axis, x), pulls, noise)
    return staircase if margin > np.maximum(powers - _HARMONIC_PRICE, 0).sum() else None
