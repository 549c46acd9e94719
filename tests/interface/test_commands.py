"""`civlearn estimate`, `predict` and `demo`."""

import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from interface.study import ROWS, fit, strict_json
from numpy.testing import assert_allclose

import civlearn
from civlearn.cli import main

SHARED = Path(__file__).parents[3] / "shared"
ROLES = ["study.csv", "--treatment", "w", "--outcome", "y"]
NAMED = ["estimate", *ROLES, "--instruments", "z", "--method", "linear"]
CATTANEO = "mage,mmarried,deadkids,mrace,medu,fedu,nprenatal,monthslb,fbaby,alcohol"

needs_real_files = pytest.mark.skipif(not (SHARED / "data").is_dir(), reason="the real files are not here")


@pytest.fixture(autouse=True)
def _folder(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table.to_csv("study.csv")


@pytest.fixture
def run(capsys):
    def run(*words):
        status = main([str(word) for word in words])
        return status, *capsys.readouterr()

    return run


def modules_after(*words):
    code = (
        "import sys\nfrom civlearn.cli import main\n"
        "for line in sys.argv[1:]:\n"
        "    try: assert main(line.split()) == 0\n"
        "    except SystemExit as exit: assert not exit.code\n"
        "print(*sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code, *words], capture_output=True, text=True, check=True)
    return set(done.stdout.splitlines()[-1].split())


def test_json_is_one_strict_object(run, table):
    status, out, err = run(*NAMED, "--json")
    answer, expected = strict_json(out), fit(table)
    assert (status, err, answer["verdict"], answer["rows"]) == (0, "", "identified", ROWS)
    assert_allclose([answer["estimate"], *answer["interval"]], [expected.estimate, *expected.interval])
    assert answer["adjusted"]["estimate"] == pytest.approx(expected.adjusted.estimate)
    assert answer["notes"] == ["Left out 'Unnamed: 0': row numbers."]


def test_an_infinite_end_is_null(run):
    assert strict_json(run("estimate", *ROLES, "--method", "search", "--json")[1])["interval"] == [None, None]


def test_the_summary_fits_a_screen(run):
    out = run("estimate", *ROLES, "--method", "search")[1]
    assert len(out.splitlines()) <= 30
    for label in (
        "Effect",
        "95% interval",
        "Verdict",
        "Assumption",
        "nothing is hidden",
        "Instrument",
        "400 rows",
    ):
        assert label in out


def test_options_reach_the_fit(run, table):
    data = table.assign(c=np.arange(ROWS) % 20, k=1 + np.arange(ROWS) % 3, **{"a, b": np.arange(ROWS) % 7})
    data.to_csv("study.csv", index=False)
    options = {"cluster": "c", "weights": "k", "exclude": "AGE", "treated": "0"}
    words = [f"--{name}={value}" for name, value in options.items()]
    answer = strict_json(run(*NAMED, *words, "--categorical", '"a, b"', "--json")[1])
    assert_allclose(answer["interval"], fit(data, **options, categorical="a, b").interval)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([*NAMED, "--covariates", "regoin"], "Did you mean 'region'?"),
        ([*NAMED, "--save", "study.csv"], "overwrite an input"),
        ([*NAMED, "--save", "out", "--report", "out"], "overwrite another output"),
        ([*NAMED, "--covariates", "regoin", "--save", "nowhere/model"], "does not exist"),
        ([*NAMED, "--graph", "absent.dag"], "absent.dag"),
        (["predict", "study.csv", "study.csv"], "not a civlearn model"),
        ([*NAMED, "--save", "m" * 300], "Cannot write"),
        (["predict", "model.civ", "study.csv", "-o", "out.xlsx"], "the output is CSV"),
        (["predict", "absent.civ", "study.csv"], "absent.civ"),
        (["predict", "model.civ", "study.csv", "-o", "model.civ"], "overwrite an input"),
    ],
)
def test_bad_input_exits_with_2_and_one_message(run, words, message):
    status, out, err = run(*words)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert [path.name for path in Path().iterdir()] == ["study.csv"]


def test_a_graph_file_is_used_or_its_open_path_shown(run):
    words = ["estimate", *ROLES, "--method", "linear", "--graph", "study.dag", "--json"]
    Path("study.dag").write_text("dag { z -> w -> y; w <-> y }")
    assert strict_json(run(*words)[1])["instruments"] == ["z"]
    Path("study.dag").write_text("dag { z -> w -> y; w <-> y; z -> y }")
    status, _, err = run(*words)
    assert (status, "z -> y is open" in err, "\\n" in err) == (2, True, False)


def test_predict_writes_a_line_for_each_row(run, table):
    run(*NAMED, "--save", "model.civ")
    rows = table[["region", "z", "age"]].assign(age=table["age"].mask(table.index == 1))
    rows.to_csv("new.csv", index=False)
    status, out, err = run("predict", "model.civ", "new.csv", "--representation")
    written, result = pd.read_csv(io.StringIO(out)), fit(table)
    assert (status, err, list(written)) == (0, "", ["effect", "low", "high", "S1", "C1", "F1"])
    expected = np.c_[result.effect(rows), *result.effect_interval(rows), result.transform(rows)]
    assert_allclose(written, expected, atol=1e-9)
    run("predict", "model.civ", "new.csv", "--representation", "-o", "out.csv")
    assert Path("out.csv").read_text() == out


def test_a_code_with_leading_zeros_is_recognised(run, table):
    table.replace({"north": "007"}).to_csv("study.csv")
    run(*NAMED, "--save", "model.civ")
    Path("new.csv").write_text("age,region\n40,007\n")
    assert run("predict", "model.civ", "new.csv")[0] == 0


def test_a_blank_row_is_not_lost_silently(run):
    run(*NAMED, "--save", "model.civ")
    Path("new.csv").write_text("age,region\n40,north\n,\n41,south\n")
    _, out, err = run("predict", "model.civ", "new.csv")
    assert out.count("\n") == 4 or "blank" in err


def test_predict_warns_once_of_an_unidentified_model(run):
    run("estimate", *ROLES, "--method", "search", "--save", "model.civ")
    status, out, err = run("predict", "model.civ", "study.csv")
    assert (status, out.count("\n"), err.count("\n")) == (0, ROWS + 1, 1)
    assert "not_identified" in err


def test_ctrl_c_while_writing_leaves_no_file(run, monkeypatch):
    def interrupt(*_arguments, **_options):
        raise KeyboardInterrupt

    monkeypatch.setattr(np, "save", interrupt)
    assert run(*NAMED, "--save", "model.civ") == (130, "", "civlearn: interrupted.\n")
    assert [path.name for path in Path().iterdir()] == ["study.csv"]


def test_help_imports_nothing_heavy():
    loaded = modules_after("--help", "estimate --help", "predict --help", "demo --help")
    assert not loaded & {"numpy", "pandas", "pyarrow", "scipy", "jax"}


def test_paths_without_training_never_import_jax():
    roles, saved = " ".join(ROLES), "--json --save model.civ"
    loaded = modules_after(
        f"estimate {roles} --method linear {saved}",
        f"estimate {roles} --method search {saved}",
        f"estimate {roles} --instruments z {saved}",
        "predict model.civ study.csv --representation",
    )
    assert "jax" not in loaded


def test_the_demo_finds_the_offer_and_the_simulated_effect(run):
    status, out, err = run("demo")
    assert (status, err, out.count("Verdict")) == (0, "", 3)
    assert "e401k looks like an instrument" in out
    assert "The true effect is 2." in out
    assert out.count("Verdict       identified") == 2


@needs_real_files
@pytest.mark.parametrize("file", ["data/cattaneo2.csv", "formats/cattaneo2.dta"])
def test_smoking_lowers_birth_weight(run, file):
    words = ["estimate", SHARED / file, "--treatment", "mbsmoke", "--outcome", "bweight", "--json"]
    status, out, err = run(*words, "--covariates", CATTANEO)
    assert (status, err) == (0, "")
    assert strict_json(out)["adjusted"]["estimate"] == pytest.approx(-225, abs=20)
    assert "'lbweight' restates" in run(*words)[2]
    assert "'msmoke' determines the treatment 'mbsmoke'" in run(*words, "--exclude", "lbweight")[2]


@needs_real_files
def test_the_schooling_file_runs_once_its_identity_is_broken(run):
    words = ["estimate", SHARED / "data/schoolingreturns.csv", "--treatment=education", "--outcome=wage"]
    assert "'experience', 'age' determine the treatment" in run(*words)[2]
    assert "Dropped 977 rows missing 'iq' (949)" in run(*words, "--exclude=age", "--method=search")[1]


@needs_real_files
def test_the_heart_catheter_file_runs_without_its_row_numbers_and_dates():
    study, gapped = (SHARED / "data/rhc.csv", "swang1", "dth30"), ["cat2", "adld3p", "urin1"]
    with pytest.raises(civlearn.InputError, match="second measure"):
        civlearn.estimate(*study, exclude=gapped)
    result = civlearn.estimate(*study, method="search", exclude=["t3d30", "death", *gapped])
    assert (result.rows, result.treatment.levels) == (5735, ("No RHC", "RHC"))
    assert not {"Unnamed: 0", "ptid", "dthdte"} & set(result.covariates)
