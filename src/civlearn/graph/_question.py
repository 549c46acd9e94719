"""A DAG with its treatment and outcome fixed, and the nodes that may take part in an answer."""

from functools import cached_property

import networkx as nx

from civlearn.errors import InputError
from civlearn.graph._parse import known_nodes, marked
from civlearn.graph._text import listed, written


class Question:
    """The total effect of `treatment` on `outcome`. Either may be None if the graph marks it."""

    def __init__(self, dag: nx.DiGraph, treatment: str | None, outcome: str | None) -> None:
        self.dag = dag
        self.latent = set(marked(dag, "latent"))
        self.treatment = self._end("treatment", "exposure", treatment)
        self.outcome = self._end("outcome", "outcome", outcome)
        if self.treatment == self.outcome:
            raise InputError(f"{self.treatment!r} cannot be both the treatment and the outcome.")
        after_outcome = nx.descendants(dag, self.outcome)
        if self.treatment in after_outcome:
            path = " -> ".join(map(written, nx.shortest_path(dag, self.outcome, self.treatment)))
            raise InputError(f"In the graph the outcome causes the treatment: {path}. Are they swapped?")
        self.descendants = after_outcome | nx.descendants(dag, self.treatment)
        barred = self.latent | self.descendants | {self.treatment, self.outcome}
        self.usable = [node for node in dag if node not in barred]

    @cached_property
    def cut(self) -> nx.DiGraph:
        """The graph without the arrows out of the treatment, so without the effect being estimated.

        Paths between usable nodes and the treatment are open here exactly when they are in the full graph.
        """
        cut = self.dag.copy()
        cut.remove_edges_from(self.dag.out_edges(self.treatment))
        return cut

    def _end(self, role: str, mark: str, name: str | None) -> str:
        nodes = marked(self.dag, mark) if name is None else known_nodes(self.dag, name)
        if len(nodes) != 1:
            raise InputError(f"Name one {role}: the graph marks {listed(nodes)} as [{mark}].")
        if nodes[0] in self.latent:
            raise InputError(f"The {role} {nodes[0]!r} is latent in the graph. It has to be observed.")
        return nodes[0]
