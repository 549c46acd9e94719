"""The text forms of a graph: dagitty's language, and edge lists with or without arrows."""

import json
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import groupby, product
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
    return ", ".join(map(written, names)) or "nothing"


def read_text(text: str) -> nx.DiGraph:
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


class _Statements:
    """Recursive descent over chains such as `a -> {b c} <- d [pos="1,2"]`."""

    def __init__(self, tokens: list[_Token]) -> None:
        self._tokens = deque(tokens)
        self._graph = nx.DiGraph()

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
        left = self._nodes()
        mentioned, has_edges = list(left), False
        while self._tokens[0].kind == "arrow":
            arrow, right = self._tokens.popleft().text, self._nodes()
            for pair in product(left, right):
                self._add_edge(arrow, *pair)
            mentioned += right
            left, has_edges = right, True
        if self._tokens[0].kind == "[":
            self._tokens.popleft()
            while self._tokens[0].kind != "]":
                self._mark(mentioned, has_edges)
            self._tokens.popleft()
        return mentioned

    def _nodes(self) -> list[str]:
        """One name, or every node in a group."""
        if self._tokens[0].kind != "{":
            name = self._take("name", "a node's name").text
            self._graph.add_node(name)
            return [name]
        self._tokens.popleft()
        members = []
        while self._tokens[0].kind not in ("}", "end"):
            members += self._statement()
        self._take("}", "'}'")
        return members

    def _add_edge(self, arrow: str, left: str, right: str) -> None:
        if arrow == "<->":
            cause = " <-> ".join(sorted((left, right)))
            self._graph.add_node(cause, latent=True, bidirected=True)
            self._graph.add_edges_from([(cause, left), (cause, right)])
        else:
            self._graph.add_edge(*((left, right) if arrow == "->" else (right, left)))

    def _mark(self, nodes: list[str], has_edges: bool) -> None:
        key, has_value = self._attribute()
        mark = _MARKS.get(key.text.lower())
        if mark is None and has_value:
            return  # a position, a label or a coefficient
        # Skipping a misspelt `latent`, or `selected`, would change the answer without a word.
        if mark is None:
            raise key.error(f"{key.text!r} is not supported. Use latent, exposure, outcome or adjusted.")
        if has_edges or has_value:
            raise key.error(f"{key.text!r} goes on a node of its own and takes no value: U [{mark}].")
        self._graph.add_nodes_from(nodes, **{mark: True})

    def _attribute(self) -> tuple[_Token, bool]:
        """Consume `key` or `key=value`; return the key and whether it had a value."""
        key = self._take("name", "an attribute or ']'")
        if self._tokens[0].kind != "=":
            return key, False
        self._tokens.popleft()
        self._take("name", "a value")
        return key, True

    def _take(self, kind: str, wanted: str) -> _Token:
        token = self._tokens.popleft()
        if token.kind != kind:
            found = "the end of the text" if token.kind == "end" else repr(token.text)
            raise token.error(f"expected {wanted}, found {found}.")
        return token
