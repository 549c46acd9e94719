"""The many d-separation queries of a search, on sets of nodes held as the bits of an integer.

A query costs a few integer operations a node, whatever the number of edges. NetworkX's own separator
search rechecks the graph on each call and scans a list for each pair of adjacent edges.
"""

from collections.abc import Iterable, Iterator

import networkx as nx

from civlearn.graph._question import Question


class Separation:
    """Questions of d-separation on one graph, with sets of nodes held as the bits of integers."""

    def __init__(self, question: Question) -> None:
        cut = question.cut
        self._nodes = list(cut)
        self._index = {node: at for at, node in enumerate(cut)}
        self._parents = [self.bits(cut.pred[node]) for node in cut]
        self._children = [self.bits(cut.succ[node]) for node in cut]
        self._ancestors = [0] * len(cut)  # each node counts among its own
        for at in map(self._index.__getitem__, nx.topological_sort(cut)):
            self._ancestors[at] = 1 << at | _union(self._ancestors, self._parents[at])
        self._treatment, self._outcome = self.bits([question.treatment]), self.bits([question.outcome])
        self._usable = self.bits(question.usable)

    def bits(self, nodes: Iterable[str]) -> int:
        """A set of nodes as an integer."""
        return sum(1 << self._index[node] for node in nodes)

    def names(self, bits: int) -> tuple[str, ...]:
        """The nodes that an integer stands for."""
        return tuple(self._nodes[at] for at in _members(bits))

    def instruments(self, given: int) -> int:
        """Every node that is a valid instrument given these usable nodes."""
        relevant = self._reach(self._treatment, given, given) & self._usable & ~given
        return relevant and relevant & ~self._reach(self._outcome, given, given)

    def are_valid(self, instruments: int, given: int) -> bool:
        """Whether the instruments are jointly valid given the conditioning set."""
        return not instruments & ~self.instruments(given)

    def nearest_separator(self, instruments: int) -> int:
        """The minimal set that separates the instruments from the outcome, if any does, nearest the outcome.

        Blocking next to the outcome leaves open as many paths to the treatment as can be (van der Zander,
        Textor and Liskiewicz 2015).
        """
        ancestors = _union(self._ancestors, instruments | self._outcome)
        blockers = self._usable & ancestors
        nearest = self._reach(self._outcome, blockers, ancestors) & blockers & ~instruments
        return nearest & self._reach(instruments, nearest, ancestors)

    def _reach(self, sources: int, blocked: int, opened: int) -> int:
        """Nodes on walks from `sources` with no non-collider in `blocked` and each collider in `opened`."""
        from_child, from_parent = sources, 0
        rising, falling = sources, 0
        while rising or falling:
            parents = _union(self._parents, rising & ~blocked | falling & opened)
            children = _union(self._children, (rising | falling) & ~blocked)
            rising, falling = parents & ~from_child, children & ~from_parent
            from_child |= rising
            from_parent |= falling
        return from_child | from_parent


def _members(bits: int) -> Iterator[int]:
    while bits:
        lowest = bits & -bits
        yield lowest.bit_length() - 1
        bits ^= lowest


def _union(sets: list[int], chosen: int) -> int:
    union = 0
    for at in _members(chosen):
        union |= sets[at]
    return union
