"""Small generated files, each with a trap, through the command."""

import json
from pathlib import Path

import pytest

from civlearn.cli import main

FOLDER = Path(__file__).parent / "cases"
LINEAR = "--method linear"
# The options, and the right estimate or the words of the refusal.
CASES = {
    "fixed-effects-with-cluster.csv": (
        "--covariates site --categorical site --cluster site",
        pytest.approx(1.0184, abs=0.05),
    ),
    "missing-covariate-bias.csv": (LINEAR, pytest.approx(0.9921, abs=1e-4)),
    "labelled-missing-code.dta": (LINEAR, pytest.approx(2063.044, abs=1e-3)),
    "labelled-scale-rescored.sav": (LINEAR, pytest.approx(0.0827, abs=1e-4)),
    "labelled-scale-refused.dta": (LINEAR, pytest.approx(0.7780, abs=1e-4)),
    "labelled-sign-flip.dta": (LINEAR, pytest.approx(0.2342, abs=1e-4)),
    "qualtrics-header.csv": (LINEAR, pytest.approx(2.0934, abs=1e-4)),
    "r-write-table-comma.csv": (LINEAR, pytest.approx(2.0934, abs=1e-4)),
    "space-separated.txt": (LINEAR, pytest.approx(2.0934, abs=1e-4)),
    "rare-judge.csv": (f"{LINEAR} --categorical z", pytest.approx(1.4850, abs=1e-4)),
    "instrument-copies-dose.csv": (LINEAR, "'z'"),
}


@pytest.mark.parametrize("path", sorted(FOLDER.iterdir()), ids=lambda path: path.name)
def test_each_file_gives_its_right_value(path, capsys):
    options, expected = CASES[path.name]
    status = main(
        ["estimate", str(path), *f"--treatment d --outcome y --instruments z --json {options}".split()]
    )
    printed = capsys.readouterr()
    if isinstance(expected, str):
        assert status == 2
        assert expected in printed.err
    else:
        assert status == 0, printed.err
        assert json.loads(printed.out)["estimate"] == expected
