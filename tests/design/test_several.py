"""Several treatments, and options that take more than one column."""

import json

import numpy as np
import pytest
from interface import study

import civlearn
from civlearn.cli import main

RNG = np.random.default_rng(0)
TABLE = study.table().assign(
    z2=RNG.normal(size=study.ROWS), a=RNG.integers(0, 30, study.ROWS), b=np.arange(study.ROWS) % 12
)
TABLE["dose, mg"] = TABLE["z2"] + RNG.normal(size=study.ROWS)
TABLE["v"] = TABLE["dose, mg"]


@pytest.fixture
def run(tmp_path, capsys):
    TABLE.to_csv(tmp_path / "t.csv", index=False)

    def command(*words):
        common = ["--outcome", "y", "--covariates", "age", "--method", "linear", "--json"]
        assert main(["estimate", str(tmp_path / "t.csv"), *common, *words]) == 0
        return json.loads(capsys.readouterr().out)

    return command


def test_a_list_of_treatments_gives_a_read_only_mapping():
    results = study.fit(TABLE, treatment=["w", "v"], instruments=["z", "z2"], covariates="age")
    x, z = (np.c_[TABLE[[*own, "age"]], np.ones(len(TABLE))] for own in (["w", "v"], ["z", "z2"]))
    np.testing.assert_allclose(
        [r.estimate for r in results.values()], np.linalg.solve(z.T @ x, z.T @ TABLE["y"])[:2]
    )
    assert "Effect of v on y" in repr(results) and "y" not in results
    with pytest.raises(TypeError):
        results["w"] = None
    assert list(study.fit(TABLE, treatment=["w"], covariates="age")) == ["w"]


def test_the_command_takes_several_treatments_and_saves_each(run, tmp_path):
    both = run("--treatment", "w,v", "--instruments", "z,z2", "--save", str(tmp_path / "m.civ"))
    assert list(run("--treatment", "w", "--treatment", "dose, mg", "--instruments", "z,z2")) == [
        "w",
        "dose, mg",
    ]
    assert civlearn.load(tmp_path / "m-v.civ").estimate == both["v"]["estimate"]
    assert "estimate" in run("--treatment", "dose, mg", "--instruments", "z2")


def test_both_clusters_are_used_and_other_repeats_are_refused(run, capsys):
    expected = study.fit(TABLE, covariates="age", cluster=["a", "b"]).std_error
    words = ["--treatment", "w", "--instruments", "z"]
    assert run(*words, "--cluster", "a", "--cluster", "b")["std_error"] == pytest.approx(expected)
    with pytest.raises(SystemExit):
        run(*words, "--weights", "a", "--weights", "b")
    assert "--weights was given twice" in capsys.readouterr().err


def test_the_command_takes_proxies(run):
    proxies = {"treatment": ["z2"], "outcome": ["v"]}
    expected = study.fit(TABLE, instruments=None, covariates="age", proxies=proxies).estimate
    found = run("--treatment", "w", "--proxies", "treatment=z2", "--proxies", "outcome=v")
    assert found["estimate"] == pytest.approx(expected)


def test_the_command_groups_effects_by_any_column(run):
    tables = run("--treatment", "w", "--instruments", "z", "--effect-by", "region", "--effect-by", "age")[
        "tables"
    ]
    expected = study.fit(TABLE, covariates="age").effect_by(TABLE["region"])
    assert [row["effect"] for row in tables["Effect by region"]] == pytest.approx([*expected["effect"]])
    assert len(tables["Effect by age"]) == 4
