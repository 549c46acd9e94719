import math
import shutil
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import pytest

import civlearn
from civlearn.cli import main
from civlearn.errors import printable


def by_label(markdown):
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in markdown.splitlines() if "|" in line]
    return {
        row[0] or f"under {above[0]}": row[1:] for above, row in zip([["top"], *rows], rows, strict=False)
    }


def test_the_frame_holds_each_result_unrounded(named, bare):
    frame = civlearn.table({"flexible": named, 2: bare}, "frame")
    assert list(frame.columns) == ["flexible", "2"]
    for title, fit in zip(frame, (named, bare), strict=True):
        wanted = [fit.estimate, fit.std_error, *fit.interval, fit.adjusted.estimate, fit.rows, fit.verdict]
        keys = ["estimate", "std_error", "low", "high", "unconfounded", "rows", "verdict"]
        assert list(frame.loc[keys, title]) == wanted


def test_a_printed_table_lines_up_what_the_results_share(named, bare):
    panel = replace(bare, absorbed=("firm",), clusters=1_200, level=0.9, covariance="by firm", p_value=1e-9)
    text = civlearn.table([named, panel], "markdown")
    rows = by_label(text)
    assert rows["under top"] == ["(1)", "(2)"]
    assert rows["w"] == [f"{named.estimate:.3f}", f"{bare.estimate:.3f}"]
    assert rows["under w"][0] == f"({named.std_error:.3f})"
    assert rows["95% interval"] == [str(named.confidence_set), ""]
    assert rows["90% interval"] == ["", str(bare.confidence_set)]
    assert (rows["Fixed effects: firm"], rows["Clusters"]) == (["no", "yes"], ["", "1,200"])
    assert "Covariance under (2): by firm." in text


def test_an_unidentified_effect_has_a_number_only_under_its_assumption(named, not_identified):
    column = civlearn.table([named, not_identified], "frame")["(2)"]
    assert math.isnan(column["estimate"]) and math.isnan(column["std_error"])
    assert column["unconfounded"] == not_identified.adjusted.estimate


def test_names_stay_text(odd, bare):
    page = ElementTree.fromstring(civlearn.table({"<b>&": odd, "\x1b": bare}, "html", title="<i>"))
    assert {"<i>", "<b>&", r"\x1b", printable(odd.treatment.name), odd.outcome.name} <= set(page.itertext())
    inflation = replace(bare, outcome=replace(bare.outcome, name="inf-1"))
    assert r"Outcome & inf-{}1 & y \\" in civlearn.table([inflation, bare])


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")
def test_the_latex_compiles_with_no_package(odd, in_pieces, not_identified, tmp_path):
    body = civlearn.table({"[a] 50% #1": odd, "*": in_pieces, r"\bad": not_identified}) + in_pieces.to_latex()
    (tmp_path / "paper.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}")
    command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "-interaction=batchmode", "paper.tex"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "paper.pdf").stat().st_size > 1_000


@pytest.mark.parametrize("results", [[], {}, "model.civ", [1], None])
def test_what_is_not_a_result_is_refused(results):
    with pytest.raises(civlearn.InputError, match="needs results"):
        civlearn.table(results)


def test_an_unknown_format_is_refused(bare):
    with pytest.raises(civlearn.InputError, match="latex, markdown, html or frame"):
        civlearn.table(bare, "word")


def test_coefficients_stand_only_under_the_fit_that_made_them(named, weak):
    frame = civlearn.table([named, weak], "frame", coefficients=True)
    assert frame.loc["coefficient[x0]", "(2)"] == weak.details["coefficients"].loc["x0", "estimate"]
    assert math.isnan(frame.loc["coefficient[x0]", "(1)"])
    with pytest.raises(civlearn.InputError, match="method='linear'"):
        civlearn.table(named, coefficients=True)


def test_the_command_prints_saved_models_and_overwrites_none(bare, weak, tmp_path, capsys):
    paths = [str(tmp_path / name) for name in "ab"]
    bare.save(paths[0])
    weak.save(paths[1])
    assert main(["table", *paths, "--format", "markdown", "--titles", "A,B"]) == 0
    assert capsys.readouterr().out == civlearn.table({"A": bare, "B": weak}, "markdown") + "\n"
    assert main(["table", *paths, "-o", str(tmp_path / "table.tex")]) == 0
    assert (tmp_path / "table.tex").read_text().strip() == civlearn.table([bare, weak])
    assert main(["table", *paths, "-o", paths[1]]) == main(["table", *paths, "--titles", "A"]) == 2
    assert civlearn.load(paths[1]).estimate == weak.estimate
