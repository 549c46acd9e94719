"""The paper's own graphs, and where the total effect departs from its Definition 1."""

from dataclasses import FrozenInstanceError

import pytest

from civlearn import InputError
from civlearn.graph import Instrument, check, find, parse, roles

FIGURE_1C = "dag { U [latent]  S -> {W C}  F -> {C Y}  C -> {W Y}  U -> {W Y}  W -> Y }"
EQUATIONS = """
    U2 -> X1; U3 -> X2; U4 -> X3
    {U1 X1 X2} -> S
    {U U1 X3 X4} -> W
    {W U U3 U4 X4 X5} -> Y
"""
DRAWING = EQUATIONS + "U2 -> Y"
HIDDEN = ["U", "U1", "U2", "U3", "U4"]
COLUMNS = ["S", "X1", "X2", "X3", "X4", "X5", "W", "Y"]


def test_theorem_3_1():
    verdict = check(FIGURE_1C, "W", "Y", "S", ["C", "F"])
    assert (verdict.valid, verdict.failed, verdict.path) == (True, None, None)
    assert str(verdict) == "S is a valid instrument for the effect of W on Y, given C, F."
    assert find(FIGURE_1C, "W", "Y") == [Instrument("S", ("C", "F"))]
    with pytest.raises(FrozenInstanceError):
        verdict.valid = False


@pytest.mark.parametrize(
    ("given", "path"), [([], "S -> C -> Y"), ("F", "S -> C -> Y"), ("C", "S -> C <- F -> Y")]
)
def test_theorem_3_1_needs_both_c_and_f(given, path):
    verdict = check(FIGURE_1C, "W", "Y", "S", given)
    assert not verdict
    assert (verdict.failed, verdict.path) == ("exclusion", path)


def test_appendix_drawing_has_s_alone():
    dag = parse(DRAWING, HIDDEN)
    assert find(dag, "W", "Y") == [Instrument("S", ("X1", "X2"))]
    assert check(dag, "W", "Y", "S", "X2").path == "S <- X1 <- U2 -> Y"


@pytest.mark.parametrize("extra_nodes", [0, 20])
def test_appendix_equations_make_x1_valid_through_the_collider_s(extra_nodes):
    dag = parse(EQUATIONS, HIDDEN)
    dag.add_nodes_from(range(extra_nodes))
    assert check(dag, "W", "Y", "S", ["X1", "X2"])
    assert check(dag, "W", "Y", "X1").failed == "relevance"
    assert find(dag, "W", "Y") == [Instrument("S", ("X2",)), Instrument("X1", ("X2", "S"))]


def test_roles_on_the_appendix_graphs():
    assert roles(DRAWING, "W", "Y", COLUMNS) == (["S"], ["X1", "X2", "X4", "X5"])
    assert roles(EQUATIONS, "W", "Y", COLUMNS) == (["S"], ["X2", "X4", "X5"])
    assert roles(EQUATIONS, "W", "Y", COLUMNS, instruments="X1") == (["X1"], ["X2", "S", "X4", "X5"])
    assert roles(DRAWING, "W", "Y", COLUMNS, covariates=COLUMNS[:6]) == (["S"], COLUMNS[1:6])
    with pytest.raises(InputError, match="S <- X1 <- U2 -> Y"):
        roles(DRAWING, "W", "Y", [column for column in COLUMNS if column != "X1"])


def test_a_mediator_is_part_of_the_effect():
    graph = "Z -> W -> M -> Y; W -> Y; W <-> Y"
    assert find(graph, "W", "Y") == [Instrument("Z", ())]
    verdict = check(graph, "W", "Y", "Z", "M")
    assert (verdict.failed, verdict.path) == ("pretreatment", "W -> M")
    assert check(graph + "; Z -> M", "W", "Y", "Z").path == "Z -> M -> Y"
    assert find(graph + "; Z -> M", "W", "Y") == []


def test_descendants_and_latent_nodes_take_no_role():
    graph = "Z -> W -> Y -> L; W -> D; W <-> Y; U -> W; U [latent]"
    assert check(graph, "W", "Y", "D").failed == "pretreatment"
    assert check(graph, "W", "Y", "Z", "D").failed == "pretreatment"
    assert "affected by the outcome (Y -> L)" in check(graph, "W", "Y", "Z", "L").reason
    assert check(graph, "W", "Y", "U").failed == "observed"
    assert check(graph, "W", "Y", "Z", "U").failed == "observed"


def test_a_path_shows_bidirected_edges_and_colliders_opened_by_descendants():
    graph = 'Z -> W -> Y; Z -> "odd name" <-> Y; "odd name" -> D'
    assert check(graph, "W", "Y", "Z")
    assert check(graph, "W", "Y", "Z", "D").path == 'Z -> "odd name" <-> Y'


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("w", "Y", "S"), "Did you mean 'W'"),
        (("W", "W", "S"), "both the treatment and the outcome"),
        (("Y", "W", "S"), "swapped"),
        (("U", "Y", "S"), "latent"),
        ((None, "Y", "S"), "Name one treatment"),
        (("W", "Y", []), "at least one"),
        (("W", "Y", "W"), "both the treatment and an instrument"),
        (("W", "Y", "S", "S"), "both an instrument and in the conditioning set"),
        (("W", "Y", "S", ["C", "G"]), "no graph node 'G'"),
    ],
)
def test_bad_questions(arguments, message):
    with pytest.raises(InputError, match=message):
        check(FIGURE_1C, *arguments)
