"""Forward selection of the nonlinear terms that stand out."""

from collections.abc import Sequence

import numpy as np

from civlearn.arrays import Flags, Floats
from civlearn.design.rows import Rows
from civlearn.inference.least_squares import solve
from civlearn.nuisance.basis import BENDS, Shapes, Term

_ROUNDS = 5
_SHORTLIST = 24
_MAX_PAIRED = 150


def structure_rows(width: int) -> int:
    """How many rows are enough to choose terms, at a cost that does not grow with the table."""
    return int(np.clip(1_200_000 // max(width, 1), 20_000, 60_000))


class TermFinder:
    """Scores every bend and product against a residual at once, and tests the best few exactly."""

    def __init__(self, x: Floats, continuous: Flags, rows: Rows) -> None:
        self.x, self.rows = x, rows
        self.shapes = Shapes.fit(x, continuous)
        bendable = np.flatnonzero(continuous).tolist()
        self._clipped = self.shapes.clipped(x).astype(np.float32)
        self._bend_terms: list[Term] = [((j, s + 1),) for j in bendable for s in range(BENDS)]
        self._bends = np.empty((len(x), len(self._bend_terms)), dtype=np.float32, order="F")
        for position, feature in enumerate(bendable):
            self._bends[:, position * BENDS : (position + 1) * BENDS] = self.shapes.bends(x, feature)
        width = x.shape[1]
        # About the largest score that noise alone would reach among this many terms.
        self.threshold = float(np.sqrt(2 * np.log(len(self._bend_terms) + width * width / 2 + 10)) + 0.5)

    def select(
        self, base: Floats, target: Floats, *, extra: Floats | None = None, lenience: float = 0.0
    ) -> tuple[list[Term], list[int]]:
        """The terms, and the columns of `extra`, that explain `target` beyond the columns of `base`."""
        extra = np.empty((len(target), 0)) if extra is None else extra
        design, target = (self.rows.weigh(self.rows.within(part), power=0.5) for part in (base, target))
        gram = design.T @ design
        left = target - design @ solve(gram, design.T @ target)
        chosen: list[Term | int] = []
        tried: set[Term] = set()
        room = min(60, (len(target) - base.shape[1]) // 25)
        for _ in range(_ROUNDS):
            terms = [term for term in chosen if isinstance(term, tuple)]
            shortlist = self._shortlist(self.rows.weigh(left, power=0.5), terms, tried)
            extras = [int(j) for j in _best(_scores(extra, self.rows.weigh(left, power=0.5)), 8)]
            names: list[Term | int] = [*extras, *shortlist]
            if not names:
                break
            values = np.c_[extra[:, extras], self.shapes.evaluate(self.x, shortlist)]
            values = self.rows.weigh(self.rows.within(values), power=0.5)
            crossed = design.T @ values
            fresh = np.asfortranarray(values - design @ solve(gram, crossed))
            picks, left = self._greedy(fresh, values, left, self.threshold - lenience, room - len(chosen))
            if not picks:
                break
            chosen += [names[pick] for pick in picks]
            tried.update(term for term in chosen if isinstance(term, tuple))
            added = values[:, picks]
            gram = np.block([[gram, crossed[:, picks]], [crossed[:, picks].T, added.T @ added]])
            design = np.c_[design, added]
        return [t for t in chosen if isinstance(t, tuple)], [j for j in chosen if isinstance(j, int)]

    def _shortlist(self, left: Floats, chosen: Sequence[Term], tried: set[Term]) -> list[Term]:
        left = left.astype(np.float32)
        found = {}
        scores = _scores(self._bends, left)
        for position in _best(scores, _SHORTLIST):
            found[self._bend_terms[position]] = scores[position]
        # Features come strongest first, so a wide table loses only unlikely pairs.
        parents: list[Term] = [((j, 0),) for j in range(min(self.x.shape[1], _MAX_PAIRED))]
        growing = [term for term in chosen if len(term) < 3]
        values = np.c_[
            self._clipped[:, : len(parents)], self.shapes.evaluate(self.x, growing).astype(np.float32)
        ]
        parents += growing
        scores = _scores(self._clipped, values * left[:, None])
        for position in _best(scores.ravel(), 2 * _SHORTLIST):
            feature, parent = divmod(int(position), len(parents))
            if all(feature != other for other, _ in parents[parent]):
                found[tuple(sorted((*parents[parent], (feature, 0))))] = scores[feature, parent]
        return sorted(found.keys() - tried, key=lambda term: -found[term])[:_SHORTLIST]

    def _greedy(
        self, fresh: Floats, values: Floats, left: Floats, threshold: float, room: int
    ) -> tuple[list[int], Floats]:
        """Pick columns of `fresh`, which is orthogonal to the design, while they pass a robust test."""
        picks: list[int] = []
        negligible = 1e-6 * np.einsum("ij,ij->j", values, values)
        while len(picks) < room:
            products = self.rows.unit_sums(fresh * left[:, None])
            scores = np.abs(products.sum(axis=0)) / np.sqrt(
                np.einsum("ij,ij->j", products, products) + 1e-300
            )
            sizes = np.einsum("ij,ij->j", fresh, fresh)
            scores[sizes <= negligible] = 0.0
            if scores[best := int(scores.argmax())] < threshold:
                break
            picks.append(best)
            direction = fresh[:, best] / np.sqrt(sizes[best])
            left = left - direction * (direction @ left)
            fresh -= np.outer(direction @ fresh, direction).T
        return picks, left


def _scores(features: Floats, left: Floats) -> Floats:
    squares = np.square(left)
    # In slices, since squaring a wide table's bends at once would double the memory.
    spread = [np.square(part) @ squares for part in np.array_split(features.T, 1 + features.shape[1] // 64)]
    return np.abs(features.T @ left) / np.sqrt(np.concatenate(spread) + 1e-20)


def _best(scores: Floats, count: int) -> np.ndarray:
    order = np.argsort(-scores, kind="stable")[:count]
    return order[scores[order] > 2.0]
