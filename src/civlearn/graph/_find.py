"""The search for conditional instruments."""

from dataclasses import dataclass
from itertools import combinations

import networkx as nx

from civlearn.graph._check import judge
from civlearn.graph._parse import GraphLike, parse
from civlearn.graph._question import Question
from civlearn.graph._separation import Separation
from civlearn.graph._text import listed, written

# Deciding whether a node is a conditional instrument is NP-complete: only small graphs get every set tried.
_EXHAUSTIVE_NODES = 12
_REASONS_SHOWN = 3


@dataclass(frozen=True)
class Instrument:
    """A node that is a valid instrument when exactly `given` is conditioned on."""

    name: str
    given: tuple[str, ...]


def find(graph: GraphLike, treatment: str | None = None, outcome: str | None = None) -> list[Instrument]:
    """The conditional instruments, each with a conditioning set, smallest sets first.

    The list is empty only if there is none. It has every node that is valid given some set of its own and
    the outcome's ancestors, and it is complete when at most 12 nodes are observed and pretreatment.
    The search is by nearest separators (van der Zander, Textor and Liśkiewicz, 2015).

    Args:
        graph: Anything that `parse` takes.
        treatment: A node. By default, the one marked `[exposure]`.
        outcome: A node. By default, the one marked `[outcome]`.

    Example:
        >>> from civlearn.graph import find
        >>> find("Z -> W -> Y; W <-> Y; Z <- C -> Y", "W", "Y")
        [Instrument(name='Z', given=('C',))]
    """
    question = Question(parse(graph), treatment, outcome)
    separation = Separation(question)
    found = conditioning_sets(question, separation)
    instruments = [Instrument(node, separation.names(given)) for node, given in found.items()]
    return sorted(instruments, key=lambda instrument: (len(instrument.given), instrument.name))


def conditioning_sets(question: Question, separation: Separation) -> dict[str, int]:
    """Each instrument that the search finds, with its conditioning set."""
    found: dict[str, int] = {}
    for node in question.usable:
        instrument = separation.bits([node])
        given = separation.nearest_separator(instrument)
        if separation.are_valid(instrument, given):
            found[node] = given

    # Any other instrument reaches the treatment only through a collider that its conditioning set opens.
    def add_valid(given: int) -> list[str]:
        new = [node for node in separation.names(separation.instruments(given)) if node not in found]
        found.update(dict.fromkeys(new, given))
        return new

    if len(question.usable) <= _EXHAUSTIVE_NODES:
        for size in range(len(question.usable)):
            for nodes in combinations(question.usable, size):
                add_valid(separation.bits(nodes))
    else:
        colliders = list(found)  # such a collider is often an instrument itself
        while colliders:
            node = colliders.pop(0)
            colliders += add_valid(found[node] | separation.bits([node]))
    return found


def nearest_first(question: Question) -> list[str]:
    """The usable nodes, by their distance from the treatment; causes before the rest."""
    dag, far = question.dag, len(question.dag)
    as_cause = nx.shortest_path_length(dag, target=question.treatment)
    any_way = nx.shortest_path_length(dag.to_undirected(as_view=True), question.treatment)
    return sorted(question.usable, key=lambda node: (as_cause.get(node, far), any_way.get(node, far), node))


def why_none(question: Question, given: tuple[str, ...] | None = None) -> str:
    """Why the likeliest nodes fail, given a fixed conditioning set or else each its nearest separator."""
    if not question.usable:
        return "Every other node is unobserved, or is affected by the treatment or the outcome."
    separation = Separation(question)
    reasons = []
    for node in nearest_first(question)[:_REASONS_SHOWN]:
        tried = (
            separation.names(separation.nearest_separator(separation.bits([node])))
            if given is None
            else given
        )
        reasons.append(judge(question, node, [other for other in tried if other != node]).reason)
    return "\n".join(reasons)


def describe(question: Question, found: list[Instrument]) -> str:
    """What `find` found, or why it found nothing, as the command prints it."""
    effect = f"the effect of {written(question.treatment)} on {written(question.outcome)}"
    if not found:
        return (
            f"No node is a valid instrument for {effect}, whatever is conditioned on.\n{why_none(question)}"
        )
    lines = [f"  {written(instrument.name)} given {listed(instrument.given)}" for instrument in found]
    return "\n".join([f"Instruments for {effect}, each valid with its own conditioning set:", *lines])
