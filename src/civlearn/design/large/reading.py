"""One partition's cells as numbers, read the same way in every partition."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from civlearn.arrays import Flags, Floats, Ints
from civlearn.design import completeness, gaps
from civlearn.design.columns import Index, flagged, level_codes, read_weights
from civlearn.design.formula.expressions import derive, inputs
from civlearn.design.roles import Roles
from civlearn.errors import InputError
from civlearn.io.frames import fold
from civlearn.io.values import Values, parse


@dataclass(frozen=True)
class Part:
    values: dict[str, Values]
    eligible: Flags  # rows that lack nothing but covariates
    usable: Index
    count: int  # of usable rows
    lost: dict[str, int]
    weights: Floats | None  # of the usable rows
    cluster: Ints | None  # of the usable rows, as positions in `clusters`
    clusters: pd.Index | None  # in the order that those rows meet them


@dataclass(frozen=True)
class Reader:
    roles: Roles
    derived: Mapping[str, str]
    kinds: Mapping[str, Values]  # each column with no rows. A category's levels keep their places everywhere.
    gapped: tuple[str, ...]  # the covariates whose gaps cost their rows
    alone: Mapping[str, list[int]] = field(default_factory=dict)  # fixed effects' levels that had one row
    tilts: tuple[completeness.Tilt, ...] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        """Of the stored table."""
        used = (*self.kinds, *self.roles.clusters, *filter(None, [self.roles.weights]))
        each = (inputs(self.derived[name]) if name in self.derived else (name,) for name in used)
        return tuple(dict.fromkeys(column for columns in each for column in columns))

    def read(self, frame: pd.DataFrame) -> Part:
        roles = self.roles
        frame = derive(frame, {name: text for name, text in self.derived.items() if name in self.kinds})
        values = {name: _as_kind(frame[name], kind) for name, kind in self.kinds.items()}
        weights = None if roles.weights is None else read_weights(frame[roles.weights])
        codes, keys = _keys(frame[roles.clusters[0]]) if roles.clusters else (None, None)
        groups = {} if codes is None else {roles.clusters[0]: codes}
        groups |= {name: level_codes(values[name]) for name in roles.absorb}
        usable = np.ones(len(frame), dtype=bool)
        lost = gaps.drop(usable, gaps.faults(values, groups, weights, roles))
        eligible = usable.copy()
        lost |= gaps.drop(usable, gaps.of(values, self.gapped))
        lost |= gaps.drop(
            usable, ((gaps.ALONE, np.isin(values[n].numbers, own)) for n, own in self.alone.items())
        )
        index, count = flagged(usable), int(np.count_nonzero(usable))
        weights = None if weights is None else weights[index]
        weights = completeness.reweighted(weights, self.tilts, values, index)
        if codes is not None and keys is not None:
            codes, met = pd.factorize(codes[index])
            keys = keys.take(met)
        return Part(values, eligible, index, count, lost, weights, codes, keys)

    def knowing(self, levels: Mapping[str, tuple[str, ...]]) -> Reader:
        """With further levels given their places."""
        more = {
            name: replace(kind, levels=tuple(dict.fromkeys((*kind.levels, *levels.get(name, ())))))
            for name, kind in self.kinds.items()
            if kind.is_category
        }
        return replace(self, kinds={**self.kinds, **more})


def _as_kind(column: pd.Series, kind: Values) -> Values:
    found = parse(column, as_category=kind.is_category)
    if not kind.is_category:
        if found.is_category and not np.isnan(found.numbers).all():
            raise InputError(f"Column {column.name!r} holds numbers, but in some rows {found.levels[0]!r}.")
        return replace(kind, numbers=found.numbers)
    known = {fold(level): place for place, level in enumerate(kind.levels)}
    places = [known.setdefault(fold(level), len(known)) for level in found.levels]
    levels = (*kind.levels, *list(known)[len(kind.levels) :])
    return replace(kind, numbers=np.append(places, np.nan)[level_codes(found)], levels=levels)


def _keys(column: pd.Series) -> tuple[Ints, pd.Index]:
    """Each row's position among keys that name a cluster alike in every partition; -1 if it is missing."""
    if column.dtype.kind in "iuf":
        codes, keys = pd.factorize(column)
        return codes, pd.Index(np.asarray(keys))
    found = parse(column, as_category=True)
    return level_codes(found), pd.Index([fold(level) for level in found.levels], dtype=object)
