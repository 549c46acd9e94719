"""Every accepted form of a graph, turned into one checked DiGraph."""

import os
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path

import networkx as nx

from civlearn.errors import InputError, unknown_name
from civlearn.graph._text import read_text, written

type GraphLike = nx.DiGraph | Iterable[Sequence[Hashable]] | str | os.PathLike[str]
Names = str | Iterable[str]


def parse(graph: GraphLike, latent: Names = ()) -> nx.DiGraph:
    """A new DAG with text names, whose unobserved nodes have the attribute `latent=True`.

    Args:
        graph: A DiGraph, (cause, effect) pairs, an edge list or dagitty's text, or the path of a file that
            holds either text.
        latent: Unobserved nodes, besides those that the graph itself marks.

    Example:
        >>> from civlearn.graph import parse
        >>> list(parse("U -> {W Y}; W -> Y", latent="U").edges)
        [('U', 'W'), ('U', 'Y'), ('W', 'Y')]
    """
    if isinstance(graph, str) and any(sign in graph for sign in ("\n", "->", "<-", "{")):
        dag = read_text(graph)
    elif isinstance(graph, str | os.PathLike):
        dag = read_text(_file_text(graph))
    else:
        dag = _with_text_names(graph if isinstance(graph, nx.Graph) else _from_pairs(graph))
    if nx.is_empty(dag):
        raise InputError("The graph has no edges.")
    if not nx.is_directed_acyclic_graph(dag):
        cycle = [cause for cause, _ in nx.find_cycle(dag)]
        raise InputError(f"The graph has a cycle: {' -> '.join(map(written, [*cycle, cycle[0]]))}.")
    dag.add_nodes_from(known_nodes(dag, latent), latent=True)
    return dag


def marked(dag: nx.DiGraph, mark: str) -> list[str]:
    """The nodes that carry a mark, such as "latent"."""
    return [node for node, value in dag.nodes(data=mark) if value]


def known_nodes(dag: nx.DiGraph, names: Names) -> tuple[str, ...]:
    """One name or several, without repeats, each of which must be in the graph."""
    several = isinstance(names, Iterable) and not isinstance(names, str)
    nodes = tuple(dict.fromkeys(map(str, names if several else [names])))
    for node in nodes:
        if node not in dag:
            raise unknown_name("graph node", node, (n for n, hidden in dag.nodes("bidirected") if not hidden))
    return nodes


def _file_text(path: str | os.PathLike[str]) -> str:
    try:
        return Path(path).expanduser().read_text(encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot read the graph file {os.fspath(path)!r}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"Cannot read the graph file {os.fspath(path)!r}: save it as UTF-8 text.") from error


def _from_pairs(edges: Iterable[Sequence[Hashable]]) -> nx.DiGraph:
    if not isinstance(edges, Iterable):
        raise InputError(
            f"A graph is a DiGraph, a list of edges, text or a path, not {type(edges).__name__}."
        )
    graph = nx.DiGraph()
    for edge in edges:
        pair = list(edge) if isinstance(edge, Iterable) and not isinstance(edge, str) else []
        if len(pair) != 2 or not all(isinstance(end, Hashable) and end is not None for end in pair):
            raise InputError(f"Each edge must be a (cause, effect) pair of names, not {edge!r}.")
        graph.add_edge(*pair)
    return graph


def _with_text_names(graph: nx.Graph) -> nx.DiGraph:
    if not graph.is_directed():
        raise InputError("The graph is undirected. Give a DiGraph, with arrows from cause to effect.")
    dag = nx.DiGraph()
    for node, attributes in graph.nodes(data=True):
        if str(node) in dag:
            raise InputError(f"Two nodes of the graph are both written {str(node)!r}. Rename one.")
        dag.add_nodes_from([(str(node), attributes)])
    dag.add_edges_from((str(cause), str(effect)) for cause, effect in graph.edges())
    return dag
