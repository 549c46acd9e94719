import html
import json
import math
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import civlearn
from civlearn.deferred import Deferred
from civlearn.inference.confidence import Estimate
from civlearn.report import notes, wording
from civlearn.result import AnswerRow
from civlearn.section import Section

OLD_MODELS = sorted((Path(__file__).parents[1] / "interface" / "fixtures").glob("v1_*.civ"))


def flat(result):
    return " ".join(result.summary().split())


def test_the_summary_fits_a_screen_and_shows_every_answer(named):
    lines = named.summary().splitlines()
    assert len(lines) <= 50 and max(map(len, lines)) <= 100
    for row in named.answer_rows:
        (line,) = (line for line in lines if line[2:].startswith(wording.assumption_name(row)))
        assert str(row.confidence_set) in line
        assert line.startswith(">") == (row.key == named.strategy)
    assert "Covariates x0, x1, x2" in flat(named)


def test_a_strategy_that_the_summary_has_never_heard_of_is_shown(bare):
    row = AnswerRow("new_idea", math.nan, [(-1.0, math.inf)], "Something.", "It fits.")
    section = Section("odd", "Odd", "Text.", ("", "n"), (("a", np.int64(3)), ("b", math.nan)), "In brief.")
    result = replace(
        bare,
        parts=replace(bare.parts, answers=Deferred.of((row,)), sections=Deferred.of((section,))),
        level=0.9,
        p_value=0.034,
        first_stage=Estimate(0.5, 0.1, (0.3, 0.7)),
        covariance="robust",
        absorbed=("firm", "year"),
    )
    for part in (
        *("new idea -1 to inf It fits.", "In brief.", "90% interval", "p-value 0.034", "Covariance: robust"),
        *("First stage 0.5 (standard error 0.1; 0.3 to 0.7)", "Fixed effects firm, year", "1 instrument,"),
    ):
        assert part in flat(result)
    assert "95%" not in result.summary()
    plain = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert [plain["answers"]["new_idea"][name] for name in ("estimate", "low", "high")] == [None, -1, None]
    assert plain["details"]["odd"]["rows"] == [{"label": "a", "n": 3}, {"label": "b", "n": None}]
    assert (plain["level"], plain["first_stage"]["estimate"]) == (0.9, 0.5)


def test_no_column_is_put_forward_unless_it_is_suggested(not_identified):
    assert not not_identified.suggested
    assert "--instruments NAME" in flat(not_identified)


def test_notes_are_counted_by_kind():
    written = [
        *(f"'x{j}' is missing in {j + 1} row{'s' * (j > 0)}, kept and flagged." for j in range(40)),
        *(f"Left out {name!r}: it is constant." for name in ("a", "it's", "2 cats")),
        "Left out 'id': it is an identifier.",
        *("Dropped 1 row missing 'y'.", "Dropped 1,200 rows missing 'w'.", "Dropped 7 rows missing 'z'."),
    ]
    assert notes.by_kind(written) == [
        """Left out each of 'a', "it's", '2 cats': it is constant.""",
        "Left out 'id': it is an identifier.",
        "Dropped 1,208 rows missing 'w' (1,200), 'z' (7), 'y' (1).",
        f"{written[0]} Likewise 'x1' (2), 'x2' (3), 'x3' (4), 'x4' (5), 'x5' (6) and 34 more.",
    ]


def test_losses_are_shown_however_many_other_notes_there_are(bare):
    others = [f"Remark {letter}." for letter in "abcdefgh"]
    text = flat(replace(bare, notes=(*others, "Dropped 3 rows missing 'y'.")))
    assert "Dropped 3 rows missing 'y'." in text and "list 4 more" in text


@pytest.mark.parametrize("path", OLD_MODELS, ids=lambda path: path.stem)
def test_a_model_from_the_first_release_prints_and_reports(path, tmp_path):
    result = civlearn.load(path)
    assert f"95% interval {result.confidence_set}" in flat(result)
    assert wording.interval(result.adjusted.interval) in flat(result)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["answers"].keys() == {
        *result.answers.index
    }
    result.report(tmp_path / "page.html")
    page = html.unescape((tmp_path / "page.html").read_text(encoding="utf-8"))
    parts = result.reason, "What would overturn it", "Each column as the instrument", "What S, C and F are"
    assert all(part in page for part in parts)


def test_printing_imports_nothing_heavy_and_plotting_no_pyplot():
    check = (
        "import sys, civlearn.report.terminal, civlearn.report.tables, civlearn.report.plain;"
        "assert not {'jinja2', 'matplotlib', 'rich'} & {*sys.modules};"
        "import civlearn.plots, civlearn.report.cards; assert 'matplotlib.pyplot' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", check], check=True)


def test_an_adjusted_headline_has_its_own_interval_beside_it(not_identified):
    adjusted = wording.interval(not_identified.adjusted.interval)
    assert f"95% interval unbounded, or {adjusted} if nothing is hidden" in flat(not_identified)


def test_a_trial_is_summarised_as_one(tmp_path):
    rng = np.random.default_rng(0)
    trial = {"w": rng.integers(2, size=400), "y": rng.integers(2, size=400)}
    result = civlearn.estimate(trial, "w", "y", assume="randomised")
    result.report(page := tmp_path / "page.html")
    assert "An omitted confounder" not in page.read_text("utf-8")
    text = flat(result)
    assert "> random assignment" in text and "risk ratio" in text and "E-value" not in text
