import json
import math
from xml.etree import ElementTree

import pandas as pd
import pytest

from civlearn.benchmarks import tunnel
from civlearn.cli import main
from civlearn.comparison.compare import Comparison, compare
from civlearn.comparison.plots import forest_plot
from civlearn.comparison.store import Run
from civlearn.datasets.simulation import simulate
from civlearn.errors import InputError

pytestmark = pytest.mark.usefixtures("started")


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "study.csv"
    simulate("plurality", 600, 0).data.to_csv(path, index=False)
    return path


@pytest.fixture
def benchmark(tmp_path, capsys):
    def run(line, *paths):
        assert main(["benchmark", *line.split(), *map(str, paths), "--store", str(tmp_path / "runs")]) == 0
        return capsys.readouterr().out

    return run


def by_method(output):
    return {record["method"]: record for record in json.loads(output)["results"]}


def test_compare_tells_methods_that_remove_hidden_confounding_from_those_that_cannot():
    data = simulate("plurality", 2000, 0).data
    data.loc[:9, "X1"] = None
    methods = ["adjustment", "dml", "drl", "orthoiv", "oracle"]
    comparison = compare(data, "W", "Y", instruments=["X1", "X2", "X3"], methods=methods)
    estimates = comparison.table["estimate"].dropna().to_dict()
    assert estimates == pytest.approx({"adjustment": 2, "dml": 2, "orthoiv": 1, "oracle": 1}, abs=0.25)
    for text in ("1,990 rows", "Dropped 10 rows", "no confounder is hidden", "drl: skipped: needs a binary"):
        assert text in str(comparison)


def test_the_treated_level_sets_the_sign():
    data = simulate("unconfounded", 600, 0).data
    data["W"] = data["W"].map({0: "a", 1: "b"})
    comparison = compare(data, "W", "Y", treated="a", methods="dml")
    assert comparison.table.loc["dml", "estimate"] == pytest.approx(-2, abs=0.3)
    assert "'a' against 'b'" in comparison.title


def test_compare_writes_its_table_and_plot_and_keeps_names_as_text(file, tmp_path, capsys):
    name = "=$\\bad{$ [red]<b>"
    pd.read_csv(file).rename(columns={"Y": name}).to_csv(file, index=False)
    table, plot = tmp_path / "out.csv", tmp_path / "out.svg"
    options = ["--methods", "dml,cfivr", "--csv", str(table), "--plot", str(plot)]
    assert main(["compare", str(file), "--treatment", "W", "--outcome", name, *options]) == 0
    assert repr(name) in capsys.readouterr().out
    assert pd.read_csv(table)["status"].tolist() == ["done", "skipped"]
    assert ElementTree.parse(plot).getroot().tag.endswith("svg")


def test_a_note_cannot_become_a_formula(tmp_path):
    Comparison("", {"dml": Run("done", "=1+1\r=2+2", 1.0)}, ()).to_csv(tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv")["note"].tolist() == [r"warning: =1+1\r=2+2"]


def test_an_unbounded_interval_does_not_hide_the_others():
    runs = {
        "dml": Run("done", "", 2.0, (1.9, 2.1)),
        "civlearn": Run("done", "", 1.0, (-math.inf, 1e9), "weak"),
    }
    left, right = forest_plot("", runs).axes[0].get_xlim()
    assert -1 < left < 1 and 2.1 < right < 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--csv study.csv", "overwrite an input"),
        ("--csv a.png --plot a.png", "overwrite another output"),
        ("--plot nowhere/a.png", "does not exist"),
        ("--plot a.txt", "must end in"),
        ("--store study.csv", "Cannot store runs"),
        ("--methods tedvea", "Did you mean 'tedvae'"),
        ("--instruments X99", "no column 'X99'"),
        ("--workers 0", "at least 1"),
        ("--seed -1", "A seed must be"),
    ],
)
def test_bad_options_are_refused_before_any_fit(file, options, message, started, capsys, monkeypatch):
    monkeypatch.chdir(file.parent)
    assert main(["compare", file.name, "--treatment", "W", "--outcome", "Y", *options.split()]) == 2
    assert message in capsys.readouterr().err
    assert not started


def test_bad_data_is_one_error_and_not_one_for_each_method():
    with pytest.raises(InputError, match="constant"):
        compare(simulate("paper", 200, 0).data.assign(W=1), "W", "Y")


def test_the_paper_benchmark_resumes_and_prints_the_same_runs_in_each_format(benchmark, started, tmp_path):
    line = "paper --rows 2000 --repeats 3 --fewer orthoiv=2 --first-seed 0 --methods dml,orthoiv"
    records = by_method(benchmark(line + " --json"))
    assert (records["dml"]["runs"], records["orthoiv"]["runs"]) == (3, 2)
    assert records["dml"]["error_out"]["mean"] == pytest.approx(1.65, abs=0.4)
    assert records["orthoiv"]["error_out"]["mean"] < 1
    markdown = benchmark(line + " --markdown --plot", tmp_path / "plot.png")
    assert "| dml | 3 | {mean:.2f} ± {sd:.2f} (5.51) |".format(**records["dml"]["error_out"]) in markdown
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    assert len(started) == 5


def test_the_scoreboard_sets_a_method_between_adjustment_and_the_oracle(benchmark):
    line = "scoreboard --scenarios plurality --rows 1400 --repeats 2 --first-seed 0 --methods search --json"
    adjustment, search, oracle = by_method(benchmark(line)).values()
    assert adjustment["mean_error"] == pytest.approx(1, abs=0.15)
    assert 0 == adjustment["coverage"] < oracle["coverage"]
    assert oracle["mean_error"] < 0.2
    assert sum(search["verdicts"].values()) == 1


def test_the_real_benchmark_shows_the_reference_and_the_printed_figure(benchmark):
    records = by_method(benchmark("real --studies schooling --methods dml,orthoiv,drl --seed 0 --json"))
    assert records["dml"]["estimate"] == pytest.approx(0.075, abs=0.015)  # least squares gives 0.075
    assert records["orthoiv"]["low"] < 0.1329 < records["orthoiv"]["high"]
    assert (records["orthoiv"]["reference"], records["orthoiv"]["printed"]) == ([0.0484, 0.2175], 1.318)
    assert records["drl"]["status"] == "skipped"


def test_a_study_that_cannot_be_loaded_does_not_stop_the_others(benchmark, tmp_path):
    output = benchmark(
        "real --studies rhc,schooling --methods dml --seed 0 --json --data", tmp_path / "absent"
    )
    statuses = {record["study"]: record["status"] for record in json.loads(output)["results"]}
    assert statuses == {"schooling": "done", "rhc": "skipped"}


def test_the_scoreboard_runs_a_placebo_on_its_whole_real_table(benchmark):
    line = "scoreboard --scenarios placebo --repeats 1 --first-seed 2 --alone --json"
    (record,) = json.loads(benchmark(line))["results"]
    assert (record["rows"], record["harm"], record["mean_error"]) == (None, 0, record["adjusted_error"])


def test_the_tunnel_counts_each_design_once():
    trials = [
        tunnel.Trial("ir_3", "ir_1", "red", "identified", 0.1, (-0.1, 0.3)),
        tunnel.Trial("ir_3", "vis_3", "red", "identified", 0.2, (0.1, 0.3)),
        tunnel.Trial("ir_1", "ir_3", "red", "not_identified", 1.0, (-math.inf, math.inf)),
    ]
    counts = [row[1:] for row in tunnel.TunnelBenchmark(trials).tables()[0].rows]
    assert counts == [list("11000"), list("20101"), list("31101")]
