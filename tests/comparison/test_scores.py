import json
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from civlearn.benchmarks.paper import PaperBenchmark
from civlearn.benchmarks.repeats import Cell
from civlearn.benchmarks.scoreboard import Scoreboard
from civlearn.comparison.cases import Simulated
from civlearn.comparison.problem import Fit
from civlearn.comparison.store import Run, Store
from civlearn.comparison.tables import Table, number, strict_json
from civlearn.datasets.simulation import simulate
from civlearn.inference.confidence import Estimate


def constant(value, interval=None):
    return Fit(value, interval, lambda rows: np.full(len(rows), value))


def test_the_true_effect_scores_the_floor_and_zero_scores_the_papers_figure():
    case = Simulated("paper", 40_000, 0, held_out=12_000)
    perfect, zero = case.score(constant(2.0, (1, 3))), case.score(constant(0.0, (-1, 1)))
    assert perfect["error_out"] == perfect["expected_pehe_out"] == perfect["error_within"] == 0
    assert perfect["pehe_out"] == pytest.approx(math.sqrt(2), abs=0.03)
    assert zero["pehe_within"] == pytest.approx(math.sqrt(6), abs=0.03)
    assert (zero["error_out"], zero["expected_pehe_within"]) == (2, 2)
    assert (perfect["covered"], zero["covered"]) == (1, 0)


def test_held_out_rows_are_kept_from_the_fit_and_scored_apart():
    case, study = Simulated("heterogeneous", 100, 3, held_out=30), simulate("heterogeneous", 100, 3)
    assert case.problem().data.equals(study.data.head(70))
    scores = case.score(Fit(0.0, None, lambda rows: study.effect + (rows.index >= 70)))
    assert (scores["expected_pehe_within"], scores["expected_pehe_out"]) == pytest.approx((0, 1))
    assert scores["error_within"] == pytest.approx(study.effect[:70].mean())


def test_the_scoreboard_summarises_only_finished_runs():
    runs = [
        Run("done", "", 1.0, (0, 2), "identified", 1, {"error_within": 0.0, "covered": 1}),
        Run("done", "", 4.0, (3, 7), "weak", 1, {"error_within": 3.0, "covered": 0}),
        Run("done", "", 1.0, (-math.inf, math.inf), "weak", 1, {"error_within": 0.0, "covered": 1}),
        Run("failed", "no memory"),
    ]
    board = Scoreboard([Cell("paper", 1400, "civlearn", runs)], [])
    (record,) = board.records()
    assert (record["runs"], record["failed"], record["mean_error"], record["median_width"]) == (3, 1, 1, 4)
    assert board.tables()[0].rows == [
        ["paper", "civlearn", "3", "1.00", "", "4.00", "66.7%", "33.3%", "", "", "0%", "33.3%", "66.7%", "0%"]
    ]


@pytest.mark.parametrize(("estimate", "harmed", "halved"), [(2.4, 0, 1), (3.2, 0, 0), (0.6, 1, 0)])
def test_harm_and_halving_are_judged_against_the_same_fits_adjustment(estimate, harmed, halved):
    fit = replace(constant(estimate), adjusted=Estimate(3.0, 0.1, (2.8, 3.2)))
    scores = Simulated("paper", 100, 0).score(fit)
    assert (scores["harmed"], scores["halved"]) == (harmed, halved)


def test_the_papers_table_shows_mean_spread_count_and_the_printed_figure():
    runs = [Run("done", estimate=0, seconds=1, scores={"error_out": error}) for error in (1.0, 2.0, 3.0)]
    cells = [Cell("paper", 2000, "dml", runs), Cell("paper", 3000, "dml", runs[:1])]
    assert PaperBenchmark(cells, []).tables()[0].rows == [["dml", "3/1", "2.00 ± 1.00 (5.51)", "1.00"]]


@pytest.mark.parametrize(
    ("value", "text"), [(-230.4, "-230"), (11412.0, "11,412"), (0.02, "0.0200"), (math.inf, "inf")]
)
def test_numbers(value, text):
    assert number(value) == text


def test_json_is_strict():
    assert json.loads(strict_json([{"interval": (-math.inf, 1.0)}])) == {
        "results": [{"interval": [None, 1.0]}]
    }


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.text() | st.sampled_from(["a|b", "\x1b[2J", "[red]x[/red]", "<img src=x>", "a\nb"]))
def test_any_text_stays_inside_its_cell(text):
    table = Table(text, ["name", "value"], [[text, "1"]], [text])
    assert all(line.replace("\xa0", " ").isprintable() for line in table.text().split("\n"))
    row = table.markdown().split("\n")[4].replace("\\\\", "")
    assert row.count("|") - row.count("\\|") == 3
    assert row.count("<") == row.count("\\<")


@settings(derandomize=True, deadline=None, max_examples=25)
@given(share=st.floats(0, 1, exclude_max=True))
def test_a_record_survives_storage_and_no_part_of_it_passes_for_the_whole(tmp_path_factory, share):
    folder = tmp_path_factory.mktemp("runs")
    run = Run("done", "", 0.1 + 0.2, (-math.inf, 3.0), "weak", 0.5, {"covered": 1.0})
    Store(folder).write("key", run)
    assert Store(folder).read("key") == run
    (path,) = folder.iterdir()
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    assert Store(folder).read("key") is None
