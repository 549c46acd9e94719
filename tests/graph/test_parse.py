import json

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from civlearn import InputError
from civlearn.graph import Instrument, find, parse

EDGES = [("Z", "W"), ("W", "Y"), ("U", "W"), ("U", "Y")]
EXPORTED = """dag {
bb="-3,-0.5,2,1.2"
"Distance to college" [pos="-2.0,0.1"]
Ability [latent,pos="0,1"]
Région [adjusted,pos="-1,1"]
educ [exposure,pos="-1,0"]
log.wage [outcome,pos="1,0"]
"Distance to college" -> educ [pos="-1.5,0.3"]
"Distance to college" <-> Région
Ability -> { educ log.wage }
Région -> log.wage [beta=-0.5]
educ -> log.wage
}
"""


@pytest.mark.parametrize(
    "graph",
    [
        EDGES,
        nx.DiGraph(EDGES),
        nx.MultiDiGraph(EDGES + EDGES),
        "Z W\nW\tY\n\nU W  # hidden\nU Y\n",
        'Z,W\r\n"W","Y"\r\nU, W\r\nU,Y',
        "Z -> W\nW -> Y\nU -> W\nU -> Y",
        "Z->W->Y, W<-U->Y",
        "dag{Z->W U->{W->Y}}",
        "strict DAG study { {Z U} -> W; Y <- {W, U}; }",
    ],
)
def test_every_form_gives_the_same_graph(graph):
    dag = parse(graph, latent="U")
    assert set(dag.edges) == set(EDGES)
    assert dict(dag.nodes(data="latent")) == {"Z": None, "W": None, "Y": None, "U": True}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_exported_from_dagitty(tmp_path, encoding, newline):
    path = tmp_path / "model.txt"
    path.write_text(EXPORTED, encoding=encoding, newline=newline)
    assert find(path) == find(str(path)) == [Instrument("Distance to college", ("Région",))]


def test_the_callers_graph_is_left_alone():
    graph = nx.DiGraph([(1, 2), (2, 3), (0, 2), (0, 3)])
    assert find(parse(graph, latent=[0]), 2, 3) == [Instrument("1", ())]
    assert dict(graph.nodes(data=True)) == {0: {}, 1: {}, 2: {}, 3: {}}


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        ("A -> B -> C -> A", "cycle: A -> B -> C -> A"),
        ([("A", "A")], "cycle: A -> A"),
        ("dag { A -> B", "expected '}'"),
        ("dag { A -> B } C", "nothing after"),
        ("A -> B\nB ->", "line 2.*a node's name"),
        ("dag { A -- B }", "not an edge of a DAG"),
        ("dag { A @-> B }", "not an edge of a DAG"),
        ("pag { A -> B }", "only a 'dag'"),
        ("dag { A -> B A [latnet] }", "'latnet' is not supported"),
        ("dag { A -> B A [selected] }", "'selected' is not supported"),
        ("A -> B [latent]", "node of its own"),
        ("A -> B; A [latent=false]", "takes no value"),
        ("blood pressure -> Y", "double quotes"),
        ("A -> blood pressure -> Y", "double quotes"),
        ("A -> B\nB,C", "line 2"),
        ("A B\nB C D", "line 2"),
        ('"A -> B', "unexpected"),
        ("dag {}", "no edges"),
        ([], "no edges"),
        (["AB"], "pair of names"),
        ([("A", "B", "C")], "pair of names"),
        ([(1, "1")], "both written"),
        (nx.Graph(EDGES), "undirected"),
        (None, "not NoneType"),
        ("absent.txt", "graph file 'absent.txt': No such file"),
    ],
)
def test_bad_graphs(graph, message):
    with pytest.raises(InputError, match=message):
        parse(graph)


def test_a_file_in_another_encoding(tmp_path):
    (tmp_path / "model.txt").write_text(EXPORTED, encoding="utf-16")
    with pytest.raises(InputError, match="UTF-8"):
        parse(tmp_path / "model.txt")


@settings(derandomize=True, deadline=None, max_examples=500, database=None)
@given(st.lists(st.sampled_from([*'AB{}[]=",;#\n', "dag", "->", "<-", "<->", "latent"]), max_size=12))
def test_any_text_is_a_dag_or_an_input_error(pieces):
    try:
        dag = parse(" ".join(pieces) + "\n")
    except InputError:
        return
    assert nx.is_directed_acyclic_graph(dag)


@settings(derandomize=True, deadline=None, database=None)
@given(st.text(' aé"#;,{}[]<->=', min_size=1))
def test_a_quoted_name_may_hold_anything(name):
    assert list(parse(f"dag {{ {json.dumps(name, ensure_ascii=False)} -> Y }}").edges) == [(name, "Y")]


@pytest.mark.parametrize(
    ("drawn", "meant"),
    [
        ("A -> B [dir=back]", "B -> A"),
        ('A -> B -> C [color=red, dir="back"]', "C -> B -> A"),
        ("A <- B [color=red] [dir=back]", "A -> B"),
        ("A -> B [dir=forward]", "A -> B"),
        ("A -> {B C} [dir=both]", "A <-> B; A <-> C"),
        ("A -> B [dir=both arrowhead=none]", "B -> A"),
        ("node [shape=box]; A -> B; edge [dir=back]; B -> C; C -> D [dir=forward]", "A -> B; C -> {B D}"),
        ("{edge [dir=back]; A -> B}; B -> C", "B -> {A C}"),
    ],
)
def test_an_edge_points_as_graphviz_draws_it(drawn, meant):
    found, expected = parse(f"digraph {{ {drawn} }}"), parse(meant)
    assert (set(found), set(found.edges)) == (set(expected), set(expected.edges))


@pytest.mark.parametrize("style", ["dir=none", "dir=up", "arrowhead=none", "style=invis"])
def test_an_edge_drawn_without_a_direction_is_refused(style):
    with pytest.raises(InputError, match="line 2"):
        parse(f"digraph {{\nA -> B [{style}] }}")
