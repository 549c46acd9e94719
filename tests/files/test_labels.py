"""Value labels: a labelled file gives the answer that its stored numbers give."""

import pickle

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from interface.study import ROWS, figures, fit
from interface.study import table as study_table
from numpy.testing import assert_allclose

import civlearn
from civlearn.design.targets import encode_target
from civlearn.io.scales import off_the_scale
from civlearn.io.values import parse
from civlearn.io.words import means_no_answer

ROW = np.arange(ROWS)
TABLE = study_table()
YEARS = {0: "None", 6: "Primary", 16: "Degree"}


@pytest.fixture(params=[".dta", ".sav"])
def save(request, tmp_path):
    def write(frame, **labels):
        path = tmp_path / f"survey{request.param}"
        writer = pyreadstat.write_dta if request.param == ".dta" else pyreadstat.write_sav
        writer(frame, path, variable_value_labels=labels)
        return path

    return write


def years(*columns):
    return np.array(list(YEARS))[sum(columns)]


@pytest.mark.parametrize("column", ["w", "y", "z"])
def test_stored_numbers_keep_their_scale(save, column):
    data = TABLE.assign(**{column: years(1 * (TABLE[column] > TABLE[column].mean()), TABLE["age"] > 44)})
    path = save(data, **{column: YEARS})
    for source in (path, civlearn.read(path)):
        result = fit(source)
        assert_allclose(figures(result), figures(fit(data)))
        assert_allclose(result.transform(source), fit(data).transform(data), atol=1e-9)


def test_the_numbers_follow_a_column_through_pandas(save):
    data = TABLE.assign(w=years(TABLE["w"], TABLE["age"] > 44), key=ROW)
    frame = civlearn.read(save(data, w=YEARS)).rename(columns={"w": "school"})
    frame = pickle.loads(pickle.dumps(frame.merge(pd.DataFrame({"key": ROW[5:]})).dropna()))
    assert fit(frame, treatment="school", exclude="key").estimate == pytest.approx(
        fit(data[5:], exclude="key").estimate
    )


@pytest.mark.parametrize(
    ("untreated", "treated", "labels"),
    [
        (0, 1, ("Employed", "Unemployed")),
        (0, 1, ("Yes", "No")),
        (0, 1, ("Accepted", "Refused")),
        (-1, 1, ("Present", "Absent")),
        (2, 1, ("No", "Yes")),
        (1, 2, ("No", "Yes")),
        (5, 1, ("5. No", "1. Yes")),
        (2, 1, ("Control", "Drug")),
        (1, 2, ("Public", "Catholic")),
    ],
)
def test_which_code_is_the_event(save, untreated, treated, labels):
    plain = TABLE.assign(y=1 * (TABLE["y"] > 3))
    for column in ("w", "y"):
        coded = plain.assign(**{column: np.where(plain[column], treated, untreated)})
        path = save(coded, **{column: dict(zip((untreated, treated), labels, strict=True))})
        assert fit(path).estimate == pytest.approx(fit(plain).estimate)


@pytest.mark.parametrize("one", [2, "2", 2.0, "no", False])
def test_a_level_can_be_named_by_its_label_or_its_code(save, one):
    frame = civlearn.read(save(pd.DataFrame({"y": [1, 2, 2]}), y={1: "Yes", 2: "No"}))
    target, coded = encode_target(parse(frame["y"]), "y", "outcome", one)
    assert (target.levels, coded.tolist()) == (("Yes", "No"), [0, 1, 1])


def test_a_labelled_covariate_is_a_category(save):
    codes = TABLE.assign(region=TABLE["region"].map({"north": 2, "south": 1, "None": 3}))
    path = save(codes, region={1: "South", 2: "North", 3: "West"})
    assert_allclose(figures(fit(path)), figures(fit(TABLE)))


@pytest.mark.parametrize(
    ("column", "answers"), [("y", {}), ("w", {0: "No", 1: "Yes"}), ("z", {1: "Offered"})]
)
def test_codes_for_no_answer_are_missing_and_counted(save, column, answers):
    coded = TABLE.assign(**{column: np.select([ROW < 4, ROW < 7], [-8, 99], TABLE[column])})
    path = save(coded, **{column: answers | {-8: "Don't know", 99: "REFUSED"}})
    result = fit(path)
    assert_allclose(figures(result), figures(fit(TABLE[7:])))
    assert any(f"7 in {column!r}" in note for note in result.notes)
    assert civlearn.read(path).attrs["unanswered"] == {column: {"Don't know": 4, "REFUSED": 3}}


def test_which_labels_give_no_answer():
    unanswered = (
        "Missing|missing value|-9. Refused|Refusal|Don\u2019t know|DK/RF|Don't know / not sure|N/A|NIU|"
        "Not applicable|(9) Not ascertained|Prefer not to say|Missing: not interviewed|Unknown|Valid skip|"
        "Unknown-refused|Refused to answer|No answer"
    )
    answers = (
        "None|No|Refused treatment|Missing teeth|Declined|Other/unknown|Not working|Never|Neutral|99|NATO"
    )
    assert [label for label in unanswered.split("|") if not means_no_answer(label)] == []
    assert [label for label in answers.split("|") if means_no_answer(label)] == []


def test_labels_that_repeat_their_numbers_leave_a_column_numeric(save):
    path = save(pd.DataFrame({"age": [30, 41, 89]}), age={30: "30", 41: "41", 89: "89 or older"})
    assert civlearn.read(path)["age"].tolist() == [30, 41, 89]


def test_an_ordered_category_of_numbers_keeps_them():
    data = TABLE.assign(w=years(TABLE["w"], TABLE["age"] > 44))
    ordered = data.assign(w=pd.Categorical(data["w"].astype(str), ["0", "6", "16"], ordered=True))
    assert_allclose(figures(fit(ordered)), figures(fit(data)))


def test_three_arms_are_not_told_to_drop_rows():
    with pytest.raises(civlearn.InputError, match=r"treatment=\[.*Keep every row"):
        fit(TABLE.assign(w=np.array(["a", "b", "c"])[ROW % 3]))


def _with_third_code(save, column, labels, code, label):
    plain = TABLE.assign(y=1 * (TABLE["y"] > 3))
    coded = plain.assign(**{column: np.where(ROW < 9, code, 2 - plain[column])})
    path = save(coded, **{column: {1: labels[0], 2: labels[1]} | ({code: label} if label else {})})
    return path, fit(plain[9:]).estimate


@pytest.mark.parametrize("column", ["w", "y", "z"])
@pytest.mark.parametrize(
    ("labels", "code", "label"),
    [
        (("Yes", "No"), -7, "proxy"),
        (("Yes", "No"), 0, "Non-interview"),
        (("Yes", "No"), 3, "Declined"),
        (("Yes", "No"), 3, "Not sure"),
        (("Yes", "No"), 3, "No contact"),
        (("Yes", "No"), 9, None),
        (("[1] Ja", "[2] Nein"), -1, "[-1] keine Angabe"),
        (("Insured", "Uninsured"), -9, "Not in this wave"),
    ],
)
def test_a_code_for_no_answer_beside_two_answers_is_missing(save, column, labels, code, label):
    path, expected = _with_third_code(save, column, labels, code, label)
    result = fit(path)
    assert result.estimate == pytest.approx(expected)
    assert f"9 in {column!r} ({label or str(code)!r})" in result.notes[0]


@pytest.mark.parametrize("column", ["w", "y", "z"])
@pytest.mark.parametrize(
    ("labels", "code", "label"),
    [
        (("Yes", "No"), 3, "Borderline"),
        (("Yes", "No"), 3, None),
        (("Insured", "Uninsured"), 3, "Unknown if insured"),
        (("Treatment", "Control"), 3, "Withdrew"),
        (("Coaching", "Usual care"), 8, "Declined"),
    ],
)
def test_a_third_code_beside_two_answers_is_no_dose(save, column, labels, code, label):
    path, expected = _with_third_code(save, column, labels, code, label)
    with pytest.raises(civlearn.InputError, match=f"'{column}' holds.*--missing") as refusal:
        fit(path)
    assert f"--missing={label or str(code)!r}" in str(refusal.value)
    settled = civlearn.read(path, missing=[label or str(code)])
    assert fit(settled).estimate == pytest.approx(expected)


def test_a_third_code_in_an_ordered_category_is_no_dose(save):
    coded = TABLE.assign(w=np.where(ROW < 9, 2, 1 - TABLE["w"]))
    with pytest.raises(civlearn.InputError, match="'w' holds 'proxy' beside 'Yes', 'No'"):
        fit(coded.assign(w=pd.Categorical.from_codes(coded["w"], ["Yes", "No", "proxy"], ordered=True)))


def test_a_third_code_in_rows_that_are_dropped_does_no_harm(save):
    coded = TABLE.assign(y=TABLE["y"].mask(ROW < 9), **{c: np.where(ROW < 9, 3, 2 - TABLE[c]) for c in "wz"})
    path = save(coded, **{column: {1: "Yes", 2: "No", 3: "Partly"} for column in "wz"})
    assert fit(path).estimate == pytest.approx(fit(TABLE[9:]).estimate)


@pytest.mark.parametrize(
    ("first", "labels"),
    [
        (0, "No|Somewhat|Yes"),
        (1, "Yes, a lot|Yes, a little|No"),
        (1, "Definitely yes|Yes|No|Definitely no"),
        (1, "Strongly agree|Agree|Disagree|Strongly disagree"),
        (1, "Agree|Neither|Disagree"),
        (1, "Very satisfied|Satisfied|Not satisfied"),
        (1, "Always|Often|Not often|Never"),
        (0, "Non-smoker|Smoker|Heavy smoker"),
        (0, "Placebo|Low dose|High dose"),
        (-1, "Worse|No change|Better"),
        (-1, "Worse|Same|Better|Much better"),
        (1, "a|b|c|d|e|f|g|h|i"),
    ],
)
def test_ordinary_scales_are_scales(first, labels):
    codes = {label: float(code) for code, label in enumerate(labels.split("|"), first)}
    assert off_the_scale(codes) == []
    assert off_the_scale(codes | {"Interview ended": 97.0}) == ["Interview ended"]
    assert off_the_scale(codes | {"proxy": -7.0}) == ["proxy"]


@pytest.mark.parametrize("code", [-7, 998])
def test_a_labelled_code_far_outside_the_amounts_is_missing(save, code):
    amounts = TABLE.assign(y=np.where(ROW < 9, code, TABLE["y"] + 20))
    assert civlearn.read(save(amounts, y={code: "Top-coded"}))["y"].notna().all()
    result = fit(save(amounts, y={code: "proxy"}))
    assert result.estimate == pytest.approx(fit(TABLE[9:]).estimate)
    assert "9 in 'y' ('proxy')" in result.notes[0]


@pytest.mark.parametrize("labels", [{1: "Yes"}, {2: "No"}])
def test_a_bare_code_is_the_opposite_of_the_labelled_answer(labels, tmp_path):
    path = tmp_path / "survey.dta"
    pyreadstat.write_dta(pd.DataFrame({"took": [1, 2, 2, 1]}), path, variable_value_labels={"took": labels})
    assert civlearn.read(path)["took"].tolist() == ["Yes", "No", "No", "Yes"]
