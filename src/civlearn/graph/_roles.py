"""Which of a table's columns a graph makes the instruments, and which the covariates."""

import difflib
import re
from collections.abc import Iterable

import networkx as nx

from civlearn.errors import InputError, unknown_name
from civlearn.graph._check import judge
from civlearn.graph._find import conditioning_sets, nearest_first, why_none
from civlearn.graph._parse import GraphLike, Names, known_nodes, marked, parse
from civlearn.graph._question import Question
from civlearn.graph._separation import Separation
from civlearn.io.names import fold

_NEAR_MISS = 0.8  # difflib's similarity: one wrong letter in five


def roles(
    graph: GraphLike,
    treatment: str,
    outcome: str,
    columns: Iterable[str],
    covariates: Names | None = None,
    instruments: Names | None = None,
) -> tuple[list[str], list[str]]:
    """Jointly valid instruments and their one conditioning set, from among `columns`.

    Nodes that are not columns count as unobserved. What the caller names is checked and kept; the
    rest is chosen.

    Args:
        graph: Anything that `parse` takes.
        treatment: The treatment's column.
        outcome: The outcome's column.
        columns: The names of the table's columns.
        covariates: The conditioning set, if it is already chosen.
        instruments: The instruments, if they are already chosen.

    Raises:
        InputError: No choice is valid. The message gives the open path or other reason.

    Example:
        >>> from civlearn.graph import roles
        >>> roles("Z -> W -> Y; W <-> Y; Z <- C -> Y", "W", "Y", ["Z", "C", "W", "Y"])
        (['Z'], ['C'])
    """
    dag, columns = parse(graph), [str(column) for column in columns]
    _refuse_near_misses(dag, columns)
    for name in (treatment, outcome):
        if name not in columns:
            raise unknown_name("column", name, columns)
    dag.add_nodes_from(set(dag).difference(columns), latent=True)
    question = Question(dag, treatment, outcome)
    separation = Separation(question)
    named = () if instruments is None else known_nodes(dag, instruments)

    if covariates is None:
        chosen = separation.bits(named) or _gather_instruments(question, separation)
        named = named or separation.names(chosen)
        given = separation.names(_conditioning_set(question, separation, chosen))
    else:
        given = known_nodes(dag, covariates)
        if not named:
            named = _instruments_for(question, separation, given)
            given = tuple(node for node in given if node not in named)
    verdict = judge(question, named, given)
    if not verdict:
        raise InputError(f"By the graph, {verdict.reason}")
    return list(named), list(given)


def _refuse_near_misses(dag: nx.DiGraph, columns: list[str]) -> None:
    """A misspelt node would pass for an unobserved one, and quietly change the answer."""

    def letters(name: str) -> str:
        return re.sub(r"[\W_]", "", fold(name))

    spare = {letters(column): column for column in columns if column not in dag}
    for node in sorted(set(dag).difference(columns, marked(dag, "latent"))):
        for match in difflib.get_close_matches(letters(node), spare, cutoff=_NEAR_MISS):
            if re.findall(r"\d", match) == re.findall(r"\d", node):  # wage1 is no misspelling of wage2
                raise InputError(
                    f"The graph's node {node!r} is not a column, but {spare[match]!r} is. "
                    "Spell them alike, or mark the node as latent if it is unmeasured."
                )


def _gather_instruments(question: Question, separation: Separation) -> int:
    """Take each node in turn, and keep it if one conditioning set still serves all those kept."""
    chosen = 0
    for node in nearest_first(question):
        more = chosen | separation.bits([node])
        if separation.are_valid(more, separation.nearest_separator(more)):
            chosen = more
    if not chosen:
        raise InputError(f"By the graph, no column is a valid instrument.\n{why_none(question)}")
    return chosen


def _conditioning_set(question: Question, separation: Separation, instruments: int) -> int:
    given = separation.nearest_separator(instruments)
    if not separation.are_valid(instruments, given):
        # A named instrument may need a collider opened, which its nearest separator never does.
        others = conditioning_sets(question, separation).values()
        given = next((other for other in others if separation.are_valid(instruments, other)), given)
    # The outcome's other parents add precision and never spoil a valid set: whatever separates the
    # instruments from the outcome already separates them from these.
    parents = separation.bits(set(question.dag.pred[question.outcome]).intersection(question.usable))
    return given | (parents & ~instruments)


def _instruments_for(
    question: Question, separation: Separation, covariates: tuple[str, ...]
) -> tuple[str, ...]:
    """The other columns that are valid given the covariates, or else the covariates valid given the rest."""
    given = separation.bits(covariates)
    chosen = separation.instruments(given)
    if not chosen:
        for node in nearest_first(question):
            more = chosen | separation.bits([node]) & given
            if more != chosen and separation.are_valid(more, given & ~more):
                chosen = more
    if not chosen:
        reasons = why_none(question, covariates)
        raise InputError(f"By the graph, no column is a valid instrument with these covariates.\n{reasons}")
    return separation.names(chosen)
