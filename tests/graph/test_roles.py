import pytest

from civlearn import InputError
from civlearn.graph import parse, roles

GRAPH = "{Z1 Z2} -> W -> M -> Y; Z1 <- A -> Y; Z2 <- B -> Y; income -> Y; W <- U -> Y"
COLUMNS = ["Z1", "Z2", "A", "B", "income", "M", "W", "Y", "id"]


def test_instruments_share_one_set_with_the_outcomes_other_causes():
    assert roles(GRAPH, "W", "Y", COLUMNS) == (["Z1", "Z2"], ["A", "B", "income"])


def test_a_parent_of_the_outcome_that_is_a_collider_comes_with_what_shields_it():
    graph = "Z -> W -> Y; W <-> Y; Z -> A -> P -> Y; P <-> Y"
    assert roles(graph, "W", "Y", ["Z", "A", "P", "W", "Y"]) == (["Z"], ["A", "P"])
    with pytest.raises(InputError, match="Z -> A -> P <-> Y is open"):
        roles(graph, "W", "Y", ["Z", "P", "W", "Y"])


def test_absent_and_latent_nodes_are_not_used():
    expected = (["Z1"], ["A", "income"])
    assert roles(GRAPH, "W", "Y", [column for column in COLUMNS if column != "B"]) == expected
    assert roles(parse(GRAPH, "B"), "W", "Y", COLUMNS) == expected


@pytest.mark.parametrize(
    ("named", "expected"),
    [
        ({"instruments": ["Z2"]}, (["Z2"], ["A", "B", "income"])),
        ({"covariates": ["B"]}, (["Z2"], ["B"])),
        ({"covariates": ["Z1", "A"]}, (["Z1"], ["A"])),
        ({"instruments": ["Z2", "Z1"], "covariates": ["B", "A"]}, (["Z2", "Z1"], ["B", "A"])),
    ],
)
def test_what_is_named_is_kept(named, expected):
    assert roles(GRAPH, "W", "Y", COLUMNS, **named) == expected


@pytest.mark.parametrize(
    ("named", "message"),
    [
        ({"instruments": ["A"]}, "A -> Y is open"),
        ({"instruments": ["U"]}, "U is not observed"),
        ({"instruments": ["Y"]}, "both the outcome and an instrument"),
        ({"instruments": ["Z1"], "covariates": []}, "Z1 <- A -> Y is open"),
        ({"covariates": []}, "Z1 <- A -> Y is open"),
        ({"covariates": ["A", "M"]}, "M is affected by the treatment"),
        ({"covariates": ["A", "W"]}, "both the treatment and in the conditioning set"),
        ({"covariates": ["A", "id"]}, "no graph node 'id'"),
    ],
)
def test_what_is_named_is_checked(named, message):
    with pytest.raises(InputError, match=message):
        roles(GRAPH, "W", "Y", COLUMNS, **named)


@pytest.mark.parametrize("column", ["Income", "incme", "in_come", "income "])
def test_a_near_miss_is_not_taken_for_an_unobserved_node(column):
    columns = [column if name == "income" else name for name in COLUMNS]
    with pytest.raises(InputError, match=f"'income' is not a column, but '{column}' is"):
        roles(GRAPH, "W", "Y", columns)
    assert roles(parse(GRAPH, "income"), "W", "Y", columns) == (["Z1", "Z2"], ["A", "B"])


def test_numbered_names_are_not_near_misses():
    assert roles("Z -> W -> Y; W <- wage1 -> Y", "W", "Y", ["Z", "W", "Y", "wage2"]) == (["Z"], [])


def test_no_usable_column():
    with pytest.raises(InputError, match="Every other node is unobserved"):
        roles(GRAPH, "W", "Y", ["W", "M", "Y"])
