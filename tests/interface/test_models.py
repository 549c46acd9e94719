"""Saving, loading and predicting."""

import html
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from interface import study
from interface.study import SMALL_NETWORKS, answers, fit
from numpy.testing import assert_allclose, assert_array_equal

import civlearn
from civlearn import InputError
from civlearn.storage.archive import FORMAT_VERSION

FIXTURES = Path(__file__).with_name("fixtures")
SAVED = sorted(FIXTURES.glob("*.civ"))
ROW = np.arange(study.ROWS)
TABLE = study.table().assign(age=lambda t: t["age"].mask(ROW % 50 == 0))
LEARNED = {"instruments": None}
FITS = {
    "linear": (TABLE, {}),
    "no covariates": (TABLE, {"covariates": []}),
    "weak": (TABLE.assign(z=ROW % 2), {}),
    "orthogonal": (
        TABLE.assign(c=ROW % 40, k=1 + ROW % 3),
        {"method": "auto", "cluster": "c", "weights": "k"},
    ),
    "binary outcome": (TABLE.assign(y=np.where(TABLE["y"] > 3.5, "yes", "no")), {"method": "auto"}),
    "not identified": (TABLE, {**LEARNED, "method": "search"}),
    "candidates": (TABLE, {**LEARNED, "method": "search", "candidates": ["z"]}),
    "networks": (TABLE, {**LEARNED, "method": "auto", "candidates": ["z"], **SMALL_NETWORKS}),
    "deepiv": (TABLE, {"method": "deepiv", **SMALL_NETWORKS}),
    "dose": (TABLE.assign(w=TABLE["w"] + np.sin(ROW) / 4), {"method": "deepiv", **SMALL_NETWORKS}),
    "learned deepiv": (TABLE, {**LEARNED, "method": "deepiv", "candidates": ["z"], **SMALL_NETWORKS}),
    "paper": (TABLE, {**LEARNED, "method": "paper", **SMALL_NETWORKS}),
}


@pytest.fixture(scope="module", params=FITS)
def result(request):
    data, options = FITS[request.param]
    return fit(data, **options)


@pytest.fixture
def saved(tmp_path):
    fit(TABLE).save(path := tmp_path / "model.civ")
    return path


def test_a_loaded_or_unpickled_model_gives_identical_answers(result, tmp_path):
    result.save(tmp_path / "model.civ")
    for copy in (civlearn.load(tmp_path / "model.civ"), pickle.loads(pickle.dumps(result))):
        assert answers(copy, TABLE) == answers(result, TABLE)
        assert (copy.summary(), copy.to_dict()) == (result.summary(), result.to_dict())
        assert repr(copy.sensitivity) == repr(result.sensitivity)
        pd.testing.assert_frame_equal(copy.effect_drivers, result.effect_drivers)
        if result.call.method == "deepiv":
            pd.testing.assert_frame_equal(copy.dose_response(), result.dose_response())


def test_new_rows_may_come_in_any_shape(result):
    expected = answers(result, TABLE)
    shuffled = TABLE.drop(columns=["y", "w"]).assign(extra="x").iloc[:, ::-1]
    assert answers(result, shuffled) == expected
    for rows in (slice(0, 1), slice(3, 4), slice(0, 0)):  # the first row has no age
        assert_allclose(result.effect(TABLE[rows]), expected["effect"][rows], rtol=1e-4)
        assert_allclose(
            result.effect_interval(TABLE[rows])[0], expected["effect_interval"][0][rows], rtol=1e-4
        )
        encoded = result.transform(TABLE[rows])
        assert encoded.index.equals(TABLE.index[rows])
        assert_allclose(encoded, np.array(expected["transform"])[rows], atol=1e-4)


def test_records_are_read_by_name():
    result = fit(TABLE)
    assert_array_equal(result.effect(TABLE[["region", "age"]].to_dict("records")), result.effect(TABLE))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (TABLE.drop(columns="age"), "needs the column 'age'"),
        (TABLE.assign(region="east"), "'region' holds 'east', a category that the fit never saw"),
        (TABLE.assign(age="old"), "'age' held numbers"),
        (TABLE.assign(age=np.inf), "'age' holds an infinite value"),
        (np.zeros((4, 3)), "3 columns; the model needs 2"),
    ],
)
def test_new_rows_that_do_not_fit_are_refused(saved, rows, message):
    with pytest.raises(InputError, match=message):
        civlearn.load(saved).effect(rows)


def test_a_saved_file_holds_no_array_of_rows_and_no_path(tmp_path):
    source, rows = tmp_path / "private.csv", 1_237
    study.table(rows).to_csv(source, index=False)
    fit(source, method="auto").save(tmp_path / "model.civ")
    with np.load(tmp_path / "model.civ", allow_pickle=False) as file:
        assert b"private" not in file["model.json"]
        assert all(file[name].size < rows for name in file if name != "model.json")


def test_a_damaged_file_is_refused(saved):
    whole = saved.read_bytes()
    flipped = whole[:200] + bytes([whole[200] ^ 0xFF]) + whole[201:]
    for content in (b"", b"y,w\n1,0\n", whole[: len(whole) // 2], flipped):
        saved.write_bytes(content)
        with pytest.raises(InputError, match="damaged, or is not a civlearn model"):
            civlearn.load(saved)


def test_a_newer_file_is_refused(saved):
    with zipfile.ZipFile(saved, "w") as file:
        file.writestr("model.json", json.dumps({"format": "civlearn", "version": FORMAT_VERSION + 1}))
    with pytest.raises(InputError, match="Upgrade civlearn"):
        civlearn.load(saved)


@pytest.mark.parametrize(
    ("fault", "raised"), [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "No space"), InputError)]
)
def test_a_failed_write_leaves_the_old_file_whole(saved, monkeypatch, fault, raised):
    def fail(*_arguments, **_options):
        raise fault

    before = saved.read_bytes()
    monkeypatch.setattr(np, "save", fail)
    with pytest.raises(raised):
        fit(TABLE, covariates=[]).save(saved)
    assert (saved.read_bytes(), list(saved.parent.iterdir())) == (before, [saved])


def test_no_output_overwrites_the_table(tmp_path):
    TABLE.to_csv(path := tmp_path / "study.csv", index=False)
    for result in (fit(path), fit(civlearn.read(path))):
        for write in (result.save, result.report):
            with pytest.raises(InputError, match="overwrite an input"):
                write(path)


def _leaves(value, path=()):
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {place: leaf for key, item in items for place, leaf in _leaves(item, (*path, key)).items()}


def test_every_format_version_has_files_to_open():
    assert {path.stem.split("_")[0] for path in SAVED} == {f"v{k + 1}" for k in range(FORMAT_VERSION)}


@pytest.mark.filterwarnings("ignore::civlearn.NotIdentifiedWarning")
@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_models_saved_by_earlier_releases_still_open(path, tmp_path):
    expected = json.loads(path.with_suffix(".json").read_text())
    rows, opened = pd.DataFrame(expected["rows"]), civlearn.load(path)
    opened.save(tmp_path / "again.civ")
    for result in (opened, civlearn.load(tmp_path / "again.civ")):
        found = answers(result, rows)
        assert found.pop("verdict") == expected["verdict"]
        for name, values in found.items():
            assert_allclose(values, expected[name], rtol=1e-4, atol=1e-4, err_msg=name)
        if "dict" in expected:
            assert _leaves(expected["dict"]).items() <= _leaves(result.to_dict()).items()
            assert result.sensitivity.adjusted.robustness_value == pytest.approx(expected["robustness"])
            assert_allclose(result.effect_by("region"), expected["by_region"])
    assert "95% interval" in opened.summary()
    assert opened.answers.loc["unconfounded", "estimate"] == opened.adjusted.estimate
    opened.report(tmp_path / "page.html")
    assert opened.reason in html.unescape((tmp_path / "page.html").read_text(encoding="utf-8"))
