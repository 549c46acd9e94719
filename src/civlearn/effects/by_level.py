"""How the effect differs among the levels of a fixed effect, as random slopes (empirical Bayes).

With e the outcome less the effect that the covariates predict, a level's sum(z e) is its sum(z w) times its
own departure from that effect, plus noise. The departures are taken to be normal, with a fitted spread.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from civlearn.arrays import Flags, Floats, Ints
from civlearn.design.columns import level_codes
from civlearn.design.design import RowFunction, Sample
from civlearn.design.fixed_effects import compact, is_nested
from civlearn.design.layout import Layout, positions
from civlearn.effects.groups import assigned
from civlearn.errors import InputError
from civlearn.inference.least_squares import side_by_side
from civlearn.inference.second_stage import SecondStage
from civlearn.io.values import parse

_EVIDENCE = 2.0  # standard errors of the spread, for a column that was not named as a modifier
_BORROWED = 5  # draws' worth of all the levels' noise in each one's own


@dataclass(frozen=True)
class LevelEffects:
    column: str
    levels: tuple[str, ...]
    shifts: Floats  # of the effect, in each level and last in an unknown one
    variances: Floats  # of their errors

    def codes(self, layout: Layout, frame: pd.DataFrame) -> Ints:
        """Each new row's level; -1 if the fit never saw it, or the table lacks the column."""
        with suppress(InputError):
            values = parse(layout.cells(frame, self.column), as_category=True)
            return np.nan_to_num(positions(values, self.levels), nan=-1).astype(np.intp)
        return np.full(len(frame), -1)


def level_effects(
    stage: SecondStage, predicted: RowFunction, columns: Sequence[str], named: bool
) -> tuple[LevelEffects, ...]:
    """For each of the sample's `groupings` among `columns`, the coarser first."""
    if not columns:
        return ()
    sample, found = stage.design.in_memory("An effect that varies with a fixed effect"), []
    z, y, w, effect, raw = sample.values(
        lambda b: side_by_side(stage.instrument(b), stage.scores.outcomes(b), predicted(b), assigned(b)[:, 1])
    ).T
    pull, moved = sample.rows.weigh(z * (y - effect * w)), sample.rows.weigh(z * w)
    for name in sorted(columns, key=lambda name: len(sample.groupings[name].levels)):
        values = sample.groupings[name]
        labels, own = np.array([*values.levels, "missing"]), level_codes(values) % (len(values.levels) + 1)
        codes = compact(own)
        draws, dependent = _draws(sample, codes)
        # The controls leave residuals even where nothing varies, but those say nothing of that level.
        compared = _varies(sample.w, codes) & _varies(raw, codes)
        sums = _Sums.of(codes, draws, pull, moved, sample.rows.weigh(z), compared)
        spread, error = sums.spread()
        if not (0 < error < np.inf and (named or spread > _EVIDENCE * error)):
            continue
        spread = max(spread, 0.0) + error * named
        shifts, variances = sums.posterior(spread)
        if dependent:
            # A cluster's own shock looks like an effect of its own, so intervals allow for either.
            variances = variances + shifts**2 / 4 if named else np.full(len(shifts), spread)
            shifts = shifts * named
        pull = pull - shifts[codes] * moved
        levels = tuple(labels[np.unique(own)].tolist())
        found.append(LevelEffects(name, levels, np.r_[shifts, 0.0], np.r_[variances, spread]))
    return tuple(found)


@dataclass(frozen=True)
class _Sums:
    """For each level, sums over its independent draws of p = z e and m = z w, and of their products."""

    p: Floats
    m: Floats
    pp: Floats
    pm: Floats
    mm: Floats
    exposure: Floats  # the sum of z squared, with which noise grows
    draws: Floats

    @classmethod
    def of(cls, codes: Ints, draws: Ints, pull: Floats, moved: Floats, z: Floats, used: Flags) -> _Sums:
        level = np.empty(draws.max() + 1, dtype=np.intp)
        level[draws] = codes
        p, m, rows = np.bincount(draws, pull), np.bincount(draws, moved), np.bincount(codes)
        first = [np.bincount(level, values) * used for values in (p, m)]
        # A level's own fixed effect has taken one row's worth of its noise.
        kept = used * rows / np.maximum(rows - 1, 1)
        second = [np.bincount(level, values) * kept for values in (p * p, p * m, m * m)]
        return cls(*first, *second, np.bincount(codes, z**2) * used, np.bincount(level))  # type: ignore[call-arg]

    def noise(self, shifts: Floats | float = 0.0) -> Floats:
        """The variance of each level's `p`, if these were the shifts."""
        own = np.maximum(self.pp - 2 * shifts * self.pm + shifts**2 * self.mm, 0)
        pooled = self.exposure * own.sum() / max(self.exposure.sum(), 1e-300)
        return np.asarray((self.draws * own + _BORROWED * pooled) / (self.draws - 1 + _BORROWED))

    def spread(self) -> tuple[float, float]:
        """The variance of the shifts, from products of one level's different draws, and its error."""
        pooled = self.exposure * self.pp.sum() / max(self.exposure.sum(), 1e-300)
        weights = np.divide(self.exposure, pooled, out=0 * pooled, where=pooled > 0)
        signal = float(weights @ (self.m**2 - self.mm))
        if not signal > 1e-9 * float(weights @ self.mm) or np.count_nonzero(weights) < 2:
            return 0.0, np.inf
        error = np.sqrt(2 * np.sum((weights * self.noise()) ** 2))
        return float(weights @ (self.p**2 - self.pp)) / signal, float(error) / signal

    def posterior(self, spread: float) -> tuple[Floats, Floats]:
        """Each shift and its variance. The noise is measured again once the shifts are out of it."""
        shifts = variances = np.zeros(len(self.p))
        for _ in range(3):
            noise = np.maximum(self.noise(shifts), 1e-300)
            variances = spread * noise / (noise + spread * self.m**2)
            shifts = spread * self.m * self.p / (noise + spread * self.m**2)
        return shifts, variances


def _draws(sample: Sample, codes: Ints) -> tuple[Ints, bool]:
    """Each row's cell of level and cluster, or the row itself; and whether a level is all one cluster."""
    ways = [way for way in (sample.rows.cluster, sample.rows.second_cluster) if way is not None]
    crossing = [way for way in ways if not is_nested(codes, way)]
    if not crossing:
        return np.arange(len(codes)), bool(ways)
    cells = np.unique(crossing[0] * (codes.max() + 1) + codes, return_inverse=True)[1]
    return cells, len(crossing) < len(ways)


def _varies(values: Floats, codes: Ints) -> Flags:
    example = np.empty(codes.max() + 1)
    example[codes] = values
    return np.bincount(codes, np.abs(values - example[codes]) > 1e-9) > 0
