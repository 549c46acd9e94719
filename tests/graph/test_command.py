import json

import pytest

from civlearn.cli import main

ENDS = ["--treatment", "W", "--outcome", "Y"]


@pytest.fixture
def run(tmp_path, capsys):
    def run(*options, graph="S -> {W C}\nF -> {C Y}\n{C U} -> {W -> Y}\n"):
        path = tmp_path / "graph.txt"
        path.write_text(graph)
        return main(["graph", str(path), *options]), *capsys.readouterr()

    return run


def test_find(run):
    status, out, _ = run(*ENDS, "--latent", "U")
    assert (status, out.splitlines()[1:]) == (0, ["  S given C, F"])
    assert json.loads(run(*ENDS, "--latent", "U", "--json")[1]) == {
        "treatment": "W",
        "outcome": "Y",
        "instruments": [{"name": "S", "given": ["C", "F"]}],
    }


def test_finding_none_says_why(run):
    status, out, _ = run(*ENDS, "--latent", "U", "--latent", "F")
    assert status == 0
    assert out.startswith("No node is a valid instrument")
    assert "S -> C <- F -> Y" in out


def test_check(run):
    assert run(*ENDS, "--instrument", "S", "--given", "C,F")[1].startswith("S is a valid instrument")
    answer = json.loads(run(*ENDS, "--instrument", "S", "--given", "C", "--json")[1])
    assert (answer["valid"], answer["failed"], answer["path"]) == (False, "exclusion", "S -> C <- F -> Y")


def test_marks_stand_in_for_options_and_control_characters_are_escaped(run):
    _, out, _ = run(graph='dag { W [exposure] Y [outcome] "Z\x1b[2J" -> W -> Y }')
    assert out.splitlines()[1] == '  "Z\\u001b[2J" given nothing'


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "Name one treatment"),
        ([*ENDS, "--latent", "u"], "mean 'U'"),
        ([*ENDS, "--given", "C"], "--instrument"),
    ],
)
def test_bad_input(run, options, message):
    status, out, error = run(*options)
    assert (status, out) == (2, "")
    assert message in error
