"""Whether given instruments are valid with a given conditioning set, and why not."""

from collections import deque
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import networkx as nx

from civlearn.errors import InputError
from civlearn.graph._parse import GraphLike, Names, known_nodes, parse
from civlearn.graph._question import Question
from civlearn.graph._text import listed, written

Condition = Literal["observed", "pretreatment", "exclusion", "relevance"]


@dataclass(frozen=True)
class Check:
    """The answer of `check`. It is true when valid, and prints as its reason.

    Attributes:
        valid: Whether every condition holds.
        instruments: The nodes that were checked.
        given: The conditioning set.
        failed: The first condition that does not hold.
        path: The path that breaks it, such as `S -> C <- F -> Y`.
        reason: The answer in a sentence.
    """

    valid: bool
    instruments: tuple[str, ...]
    given: tuple[str, ...]
    failed: Condition | None
    path: str | None
    reason: str

    def __bool__(self) -> bool:
        return self.valid

    def __str__(self) -> str:
        return self.reason


def check(
    graph: GraphLike, treatment: str | None, outcome: str | None, instruments: Names, given: Names = ()
) -> Check:
    """Whether `instruments`, conditional on `given`, are valid for the total effect of the treatment.

    Args:
        graph: Anything that `parse` takes.
        treatment: A node, or None for the one marked `[exposure]`.
        outcome: A node, or None for the one marked `[outcome]`.
        instruments: One node, or several to be valid together.
        given: The conditioning set.

    Example:
        >>> from civlearn.graph import check
        >>> check("Z -> W -> Y; W <-> Y; Z <- C -> Y", "W", "Y", "Z").path
        'Z <- C -> Y'
    """
    return judge(Question(parse(graph), treatment, outcome), instruments, given)


def judge(question: Question, instruments: Names, given: Names) -> Check:
    """`check`, for a graph that is already parsed."""
    instruments, given = known_nodes(question.dag, instruments), known_nodes(question.dag, given)
    if not instruments:
        raise InputError("Name at least one instrument to check.")
    role_of = {question.treatment: "the treatment", question.outcome: "the outcome"}
    for role, nodes in (("an instrument", instruments), ("in the conditioning set", given)):
        for node in nodes:
            if role_of.setdefault(node, role) != role:
                raise InputError(f"{node!r} cannot be both {role_of[node]} and {role}.")

    failure = _first_failure(question, instruments, given)
    verb, noun = ("is", "a valid instrument") if len(instruments) == 1 else ("are", "valid instruments")
    claim = (
        f"{listed(instruments)} {verb}{' not' if failure else ''} {noun} for the effect of "
        f"{written(question.treatment)} on {written(question.outcome)}, given {listed(given)}"
    )
    if failure is None:
        return Check(True, instruments, given, None, None, f"{claim}.")
    failed, path, why = failure
    return Check(False, instruments, given, failed, path, f"{claim}: {why}.")


def _first_failure(
    question: Question, instruments: tuple[str, ...], given: tuple[str, ...]
) -> tuple[Condition, str | None, str] | None:
    dag, treatment, outcome = question.dag, question.treatment, question.outcome
    for node in instruments + given:
        if node in question.latent:
            return "observed", None, f"{written(node)} is not observed"
    for node in instruments + given:
        if node in question.descendants:
            role, cause = (
                ("outcome", outcome) if nx.has_path(dag, outcome, node) else ("treatment", treatment)
            )
            path = _with_arrows(dag, nx.shortest_path(dag, cause, node))
            return "pretreatment", path, f"{written(node)} is affected by the {role} ({path})"
    to_outcome = _open_paths(question.cut, outcome, set(given))
    if leaks := [to_outcome[node] for node in instruments if node in to_outcome]:
        path = _with_arrows(dag, min(leaks, key=len))
        return "exclusion", path, f"the path {path} is open"
    to_treatment = _open_paths(question.cut, treatment, set(given))
    for node in instruments:
        if node not in to_treatment:
            return "relevance", None, f"no open path joins {written(node)} to the treatment"
    return None


def _open_paths(dag: nx.DiGraph, end: str, given: set[str]) -> dict[str, list[str]]:
    """A shortest open path to `end` from every node that has one.

    A collider passes when it is an ancestor of `given`. With that rule a shortest walk repeats no node.
    """
    opened = set().union(*nx.bfs_layers(dag.reverse(copy=False), given))
    paths: dict[str, list[str]] = {}
    seen = {(end, False)}
    queue = deque([([end], False)])
    while queue:
        path, by_arrowhead = queue.popleft()
        node = path[0]
        paths.setdefault(node, path)
        steps = [] if node in given else [(child, True) for child in dag.succ[node]]
        if (node in opened) if by_arrowhead else (node not in given):
            steps += [(parent, False) for parent in dag.pred[node]]
        for step in steps:
            if step not in seen:
                seen.add(step)
                queue.append(([step[0], *path], step[1]))
    return paths


def _with_arrows(dag: nx.DiGraph, path: list[str]) -> str:
    text = written(path[0])
    for left, right in pairwise(path):
        if dag.nodes[left].get("bidirected"):
            text += f" <-> {written(right)}"
        elif not dag.nodes[right].get("bidirected"):
            text += f" {'->' if dag.has_edge(left, right) else '<-'} {written(right)}"
    return text
