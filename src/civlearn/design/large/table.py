"""What one pass finds out about a table's usable rows, and the way to fetch some of them."""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from civlearn.arrays import Floats, Ints
from civlearn.design.columns import rows_of
from civlearn.design.large.parts import Parts, joined
from civlearn.design.large.reading import Reader
from civlearn.design.rows import LARGEST_SUBSET, draw_subset
from civlearn.design.tally import Tally
from civlearn.io.values import Values

_KEPT_CELLS = 30_000_000


@dataclass(frozen=True)
class Place:
    """Of one partition in the whole."""

    start: int  # the usable rows before it
    count: int
    clusters: Ints | None  # the whole table's number for each of its own


@dataclass(eq=False)
class Table:
    parts: Parts
    reader: Reader
    places: list[Place]
    eligible: list[int]  # in each partition
    lost: dict[str, int]
    tallies: dict[str, Tally]
    weights: Tally | None
    clusters: int | None
    _drawn: pd.DataFrame = field(default_factory=pd.DataFrame)
    _drawn_clusters: Ints | None = None

    @classmethod
    def survey(cls, parts: Parts, reader: Reader) -> Table:
        places, eligible, start = [], [], 0
        lost: Counter[str] = Counter()
        tallies: dict[str | None, Tally] = {}
        known: pd.Index | None = None
        for count, more, dropped, found, keys in parts.map(
            partial(_survey, reader), reader.columns, [None] * len(parts)
        ):
            codes = None
            if keys is not None:
                known = keys[:0] if known is None or not len(known) else known
                codes = known.get_indexer(keys).astype(np.int32)
                if (new := codes < 0).any():
                    codes[new] = len(known) + np.arange(new.sum())
                    known = known.append(keys[new])
            places.append(Place(start, count, codes))
            eligible.append(more)
            lost.update(dropped)
            tallies = {name: tallies[name] + tally if tallies else tally for name, tally in found.items()}
            start += count
        columns = {name: tally for name, tally in tallies.items() if name is not None}
        clusters = None if known is None else len(known)
        reader = reader.knowing({name: (*tally.levels,) for name, tally in columns.items() if tally.levels})
        return cls(parts, reader, places, eligible, dict(lost), columns, tallies.get(None), clusters)

    @property
    def count(self) -> int:
        return self.places[-1].start + self.places[-1].count

    def drawn(self, limit: int) -> tuple[pd.DataFrame, Ints, Ints | None]:
        """The usable rows of `draw_subset`, in the table's order, with their numbers and clusters."""
        if len(self._drawn) < min(limit, self.count, LARGEST_SUBSET):
            numbers = draw_subset(self.count, max(limit, _KEPT_CELLS // len(self.reader.columns)))
            self._drawn, self._drawn_clusters = self._fetch(numbers, eligible=False)
        numbers = np.sort(draw_subset(self.count, limit))
        at = np.searchsorted(np.sort(draw_subset(self.count, len(self._drawn))), numbers)
        return (
            self._drawn.take(at),
            numbers,
            None if self._drawn_clusters is None else self._drawn_clusters[at],
        )

    def drawn_with_gaps(self, limit: int) -> pd.DataFrame:
        return self._fetch(draw_subset(sum(self.eligible), limit), eligible=True)[0]

    def _fetch(self, numbers: Ints, eligible: bool) -> tuple[pd.DataFrame, Ints | None]:
        starts = np.cumsum([0, *(self.eligible if eligible else [place.count for place in self.places])])
        numbers = np.sort(numbers)
        split = np.split(numbers, np.searchsorted(numbers, starts[1:-1]))
        wanted = [own - start for own, start in zip(split, starts, strict=False)]
        frames, codes = zip(
            *self.parts.map(partial(_take, self.reader, eligible), self.reader.columns, wanted), strict=True
        )
        clusters = [
            p.clusters[own]
            for p, own in zip(self.places, codes, strict=True)
            if p.clusters is not None and own is not None
        ]
        return joined(iter(frames)), np.concatenate(clusters).astype(np.intp) if clusters else None


def _survey(
    reader: Reader, frame: pd.DataFrame, _: None
) -> tuple[int, int, dict[str, int], dict[str | None, Tally], pd.Index | None]:
    part = reader.read(frame)
    tallies: dict[str | None, Tally] = {
        name: Tally.of(rows_of(column, part.usable)) for name, column in part.values.items()
    }
    if part.weights is not None:
        tallies[None] = Tally.of(Values(part.weights))
    return part.count, int(part.eligible.sum()), part.lost, tallies, part.clusters


def _take(
    reader: Reader, eligible: bool, frame: pd.DataFrame, wanted: Ints
) -> tuple[pd.DataFrame, Floats | None]:
    part = reader.read(frame)
    if eligible:
        return frame.take(np.flatnonzero(part.eligible)[wanted]), None
    rows = wanted if isinstance(part.usable, slice) else part.usable[wanted]
    return frame.take(rows), None if part.cluster is None else part.cluster[wanted]
