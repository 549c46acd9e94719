"""The text forms of a graph: dagitty's language, and edge lists with or without arrows."""

import json
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import groupby, islice, pairwise, product
from typing import NamedTuple

import networkx as nx

from civlearn.errors import InputError

_WORD = r"-?[\w.]+(?:-[\w.]+)*"
_TOKEN = re.compile(
    rf"""(?P<gap>[^\S\n]+|\#.*) | (?P<separator>[\n;,])
    | (?P<arrow><->|->|<-(?!@)) | (?P<unoriented>[<@-]-[>@-]|--)
    | (?P<name>{_WORD}|"(?:\\"|[^"\n])*") | (?P<symbol>[][{{}}=]) | (?P<stray>.)""",
    re.VERBOSE,
)
_MARKS = {
    **dict.fromkeys(("latent", "unobserved", "l", "u"), "latent"),
    **dict.fromkeys(("exposure", "source", "e"), "exposure"),
    **dict.fromkeys(("outcome", "target", "o"), "outcome"),
    **dict.fromkeys(("adjusted", "a"), "adjusted"),
}
_REVERSED = {"->": "<-", "<-": "->", "<->": "<->"}
_QUOTE_HINT = "Put a name that has spaces or punctuation in double quotes."


class _Token(NamedTuple):
    kind: str  # "name", "arrow", "end", or the symbol itself
    text: str
    line: int
    after_separator: bool

    def error(self, problem: str) -> InputError:
        return InputError(f"Cannot read line {self.line} of the graph: {problem}")


def written(name: str) -> str:
    """A node's name as graph text, quoted when it has to be and with control characters escaped."""
    return name if re.fullmatch(_WORD, name) else json.dumps(name, ensure_ascii=not name.isprintable())


def listed(names: Iterable[str]) -> str:
    """Names as graph text, with commas between."""
    return ", ".join(map(written, names)) or "nothing"


def read_text(text: str) -> nx.DiGraph:
    """The graph that a text describes, not yet checked for cycles."""
    tokens = list(_tokens(text.removeprefix("\ufeff")))
    if any(token.kind in ("arrow", "{", "[") for token in tokens):
        return _Statements(tokens).read()
    graph = nx.DiGraph()
    for _, line in groupby(tokens[:-1], key=lambda token: token.line):
        names = list(line)
        if [token.kind for token in names] != ["name", "name"]:
            raise names[0].error(f"expected an edge, as 'A -> B', 'A B' or 'A,B'. {_QUOTE_HINT}")
        graph.add_edge(names[0].text, names[1].text)
    return graph


def _tokens(text: str) -> Iterator[_Token]:
    line, after_separator = 1, True
    for match in _TOKEN.finditer(text):
        kind, found = str(match.lastgroup), match.group()
        if kind == "separator":
            line, after_separator = line + (found == "\n"), True
        elif kind != "gap":
            content = found[1:-1].replace('\\"', '"') if kind == "name" and found[0] == '"' else found
            token = _Token(found if kind == "symbol" else kind, content, line, after_separator)
            if kind == "unoriented":
                raise token.error(f"{found!r} is not an edge of a DAG. Use ->, <- or <->.")
            if kind == "stray":
                raise token.error(f"unexpected {found!r}. {_QUOTE_HINT}")
            yield token
            after_separator = False
    yield _Token("end", "", line, True)


def _as_drawn(arrow: str, style: dict[str, _Token]) -> str:
    """The arrow that Graphviz draws, given an edge's `dir`, `arrowhead` and `arrowtail`."""
    said = {key: token.text.lower() for key, token in style.items()}
    direction = said.get("dir", "forward")
    if direction not in ("forward", "back", "both", "none"):
        raise style["dir"].error(f"dir={direction} is no direction. Use forward, back or both.")
    if "invis" in said.get("style", ""):
        raise style["style"].error("an invisible edge may be a cause or only layout. Remove it, or show it.")
    head = direction in ("forward", "both") and said.get("arrowhead") != "none"
    tail = direction in ("back", "both") and said.get("arrowtail") != "none"
    if not head and not tail:
        culprit = next(token for token in style.values() if token.text.lower() == "none")
        raise culprit.error("an edge with no arrowhead is not an edge of a DAG. Use ->, <- or <->.")
    return "<->" if head and tail else arrow if head else _REVERSED[arrow]


class _Statements:
    """Recursive descent over chains such as `a -> {b c} <- d [pos="1,2"]`."""

    def __init__(self, tokens: list[_Token]) -> None:
        self._tokens = deque(tokens)
        self._graph = nx.DiGraph()
        self._edge_style: dict[str, _Token] = {}  # set by Graphviz's `edge [...]`, until its group closes

    def read(self) -> nx.DiGraph:
        if self._header():
            self._nodes()
            self._take("end", "nothing after the closing '}'")
            return self._graph
        # With no header, `blood pressure -> Y` or a stray `A B` would silently lose part of an edge.
        while (first := self._tokens[0]).kind != "end":
            if not first.after_separator or (
                first.kind == "name" and self._tokens[1].kind in ("name", "end")
            ):
                raise first.error(f"expected one edge or chain a line, found {first.text!r}. {_QUOTE_HINT}")
            self._statement()
        return self._graph

    def _header(self) -> bool:
        """Consume `[strict] dag [name]`, if the text starts that way."""
        opening = next((at for at, token in enumerate(self._tokens) if token.kind != "name"), 0)
        if self._tokens[opening].kind != "{" or not 0 < opening <= 3:
            return False
        words = [self._tokens.popleft().text.lower() for _ in range(opening)]
        kind = next((word for word in words if word != "strict"), "strict")
        if kind not in ("dag", "digraph"):
            raise self._tokens[0].error(f"only a 'dag' can be read, and this is a {kind!r}.")
        return True

    def _statement(self) -> list[str]:
        """Add one statement to the graph, and return the nodes that it mentions."""
        if self._tokens[0].kind == "name" and self._tokens[1].kind == "=":
            self._attribute()  # of the whole drawing, such as its bounding box
            return []
        if self._sets_defaults():
            subject, style = self._tokens.popleft().text.lower(), self._attributes([], has_edges=False)
            if subject == "edge":
                self._edge_style = self._edge_style | style
            return []
        groups, arrows = [self._nodes()], []
        while self._tokens[0].kind == "arrow":
            arrows.append(self._tokens.popleft().text)
            groups.append(self._nodes())
        mentioned = [node for group in groups for node in group]
        style = self._edge_style | self._attributes(mentioned, has_edges=bool(arrows))
        for arrow, (left, right) in zip(arrows, pairwise(groups), strict=True):
            for pair in product(left, right):
                self._add_edge(_as_drawn(arrow, style), *pair)
        return mentioned

    def _sets_defaults(self) -> bool:
        """Whether the next statement is Graphviz's `edge [key=value]`, `node [...]` or `graph [...]`."""
        kinds = [token.kind for token in islice(self._tokens, 4)]
        return kinds == ["name", "[", "name", "="] and self._tokens[0].text.lower() in (
            "edge",
            "node",
            "graph",
        )

    def _nodes(self) -> list[str]:
        """One name, or every node in a group."""
        if self._tokens[0].kind != "{":
            name = self._take("name", "a node's name").text
            self._graph.add_node(name)
            return [name]
        self._tokens.popleft()
        members, outer_style = [], self._edge_style
        while self._tokens[0].kind not in ("}", "end"):
            members += self._statement()
        self._take("}", "'}'")
        self._edge_style = outer_style
        return members

    def _add_edge(self, arrow: str, left: str, right: str) -> None:
        if arrow == "<->":
            cause = " <-> ".join(sorted((left, right)))
            self._graph.add_node(cause, latent=True, bidirected=True)
            self._graph.add_edges_from([(cause, left), (cause, right)])
        else:
            self._graph.add_edge(*((left, right) if arrow == "->" else (right, left)))

    def _attributes(self, nodes: list[str], has_edges: bool) -> dict[str, _Token]:
        """Consume any lists in brackets: apply their marks, and return what they say of the drawing."""
        style = {}
        while self._tokens[0].kind == "[":
            self._tokens.popleft()
            while self._tokens[0].kind != "]":
                key, value = self._attribute()
                if value is not None and key.text.lower() not in _MARKS:
                    style[key.text.lower()] = value
                else:
                    self._mark(nodes, key, misplaced=has_edges or value is not None)
            self._tokens.popleft()
        return style

    def _mark(self, nodes: list[str], key: _Token, misplaced: bool) -> None:
        mark = _MARKS.get(key.text.lower())
        # Skipping a misspelt `latent`, or `selected`, would change the answer without a word.
        if mark is None:
            raise key.error(f"{key.text!r} is not supported. Use latent, exposure, outcome or adjusted.")
        if misplaced:
            raise key.error(f"{key.text!r} goes on a node of its own and takes no value: U [{mark}].")
        self._graph.add_nodes_from(nodes, **{mark: True})

    def _attribute(self) -> tuple[_Token, _Token | None]:
        """Consume `key` or `key=value`; return both."""
        key = self._take("name", "an attribute or ']'")
        if self._tokens[0].kind != "=":
            return key, None
        self._tokens.popleft()
        return key, self._take("name", "a value")

    def _take(self, kind: str, wanted: str) -> _Token:
        token = self._tokens.popleft()
        if token.kind != kind:
            found = "the end of the text" if token.kind == "end" else repr(token.text)
            raise token.error(f"expected {wanted}, found {found}.")
        return token
