"""Types, missing values, the treated level, and what is left out."""

import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from interface.study import EFFECT, ROWS, figures, fit
from numpy.testing import assert_allclose

import civlearn
from civlearn.design.roles import assign_roles

RNG = np.random.default_rng(1)
ROW = np.arange(ROWS)
DAYS = pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.integers(0, 900, ROWS), "D")
AMOUNTS = RNG.choice(np.arange(10_000, 900_000), ROWS, replace=False)

CONTAINERS = {
    "nullable": lambda t: t.convert_dtypes(),
    "arrow dtypes": lambda t: t.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda t: t.astype(object),
    "text": lambda t: t.astype(str),
    "categorical": lambda t: t.astype(dict.fromkeys(["w", "z", "region"], "category")),
    "decimals": lambda t: t.assign(age=[decimal.Decimal(str(age)) for age in t["age"]]),
    "repeated index": lambda t: t.set_axis([7] * len(t)),
    "falling index": lambda t: t.set_axis(t.index[::-1]),
    "two-level index": lambda t: t.set_index(["region", "age"], drop=False),
    "polars": pl.from_pandas,
    "polars categorical": lambda t: pl.from_pandas(t).cast({"region": pl.Categorical}),
    "arrow table": pa.table,
    "structured array": lambda t: t.to_records(index=False),
    "dict": lambda t: t.to_dict("list"),
}


def test_the_hidden_confounder_is_removed(table):
    result = fit(table)
    assert result.interval[0] < EFFECT < result.interval[1] < result.adjusted.interval[0]
    assert (result.verdict, result.rows, result.notes) == ("identified", ROWS, ())


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_gives_the_same_answers(table, container):
    data, expected = CONTAINERS[container](table), fit(table)
    result = fit(data)
    assert_allclose(figures(result), figures(expected), rtol=1e-9)
    assert_allclose(result.effect(data), expected.effect(table), rtol=1e-9)


def test_an_array_is_named_by_position(table):
    result = fit(table.to_numpy(), treatment=1, outcome=0, instruments=2)
    assert_allclose(figures(result), figures(fit(table)))
    assert_allclose(result.effect(table[["age", "region"]].to_numpy()), result.effect(table.to_numpy()))


def test_the_callers_table_is_untouched(table):
    before = table.copy()
    fit(table).effect(table)
    pd.testing.assert_frame_equal(table, before)


@pytest.mark.parametrize(
    ("untreated", "treated"),
    [
        (1, 2),
        (-1, 1),
        (False, True),
        ("no", "yes"),
        ("N", "Y"),
        ("control", "aspirin"),
        ("placebo", "drug"),
        ("usual care", "coaching"),
        ("standard", "novel"),
        ("high school", "university"),
        ("none", "low dose"),
        ("No RHC", "RHC"),
        ("nonunion", "union"),
        ("not notified", "notified"),
        ("uninsured", "Medicaid"),
        ("inactive", "active"),
        ("low", "high"),
        ("before", "after"),
        ("A", "B"),
    ],
)
def test_the_treated_level_is_the_one_a_reader_expects(table, untreated, treated):
    result = fit(table.assign(w=np.where(table["w"], treated, untreated)))
    assert result.to_dict()["treated"] == str(treated)
    assert str(treated) in result.summary()
    assert_allclose(figures(result), figures(fit(table)))


@pytest.mark.parametrize("levels", [["Public", "Catholic"], [2, 10]])
def test_a_categorical_treatment_follows_its_codes(table, levels):
    result = fit(table.assign(w=pd.Categorical.from_codes(table["w"], levels)))
    assert_allclose(figures(result), figures(fit(table)))


def test_a_control_group_is_untreated_whatever_its_code(table):
    coded = pd.Categorical.from_codes(1 - table["w"], ["Treatment", "Control"], ordered=True)
    assert_allclose(figures(fit(table.assign(w=coded))), figures(fit(table)))


@pytest.mark.parametrize("descending", [False, True])
def test_row_order_does_not_choose_a_polars_treated_level(table, descending):
    data = pl.from_pandas(table.assign(w=np.where(table["w"], "B", "A"))).sort("w", descending=descending)
    assert fit(data.cast({"w": pl.Categorical})).treatment.levels == ("A", "B")


@pytest.mark.parametrize("treated", [0, 0.0, "0", "0.0", False, np.float32(0), "No"])
@pytest.mark.parametrize("kind", [int, bool])
def test_treated_turns_the_effect_round(table, kind, treated):
    assert fit(table.astype({"w": kind}), treated=treated).estimate == pytest.approx(-fit(table).estimate)


def test_an_ordered_treatment_is_scored_and_says_so(table):
    dose = table["w"] + (table["age"] > 45)
    result = fit(table.assign(w=pd.Categorical.from_codes(dose, ["nil", "some", "much"], ordered=True)))
    assert_allclose(figures(result), figures(fit(table.assign(w=dose))))
    assert "scored 0, 1, 2" in result.summary()


def test_rows_without_a_treatment_or_outcome_are_dropped_and_counted(table):
    data = table.assign(w=table["w"].mask(ROW < 3), y=table["y"].mask((ROW >= 2) & (ROW < 7)))
    result = fit(data)
    assert result.rows == ROWS - 7
    assert result.notes == ("Dropped 5 rows missing 'y'.", "Dropped 2 rows missing 'w'.")
    assert_allclose(figures(result), figures(fit(table[7:])))


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA, "", " NA ", "."])
def test_a_missing_covariate_drops_its_row(table, gap):
    data = table.astype({"age": object, "region": object})
    data.loc[:9, "age"] = data.loc[5:19, "region"] = gap
    result = fit(data)
    assert result.notes == ("Dropped 15 rows missing 'region'.", "Dropped 5 rows missing 'age'.")
    assert_allclose(figures(result), figures(fit(table[20:])))


def test_none_is_a_category(table):
    assert set(fit(table).effect_by("region").index) == {"north", "south", "None"}


def test_spellings_of_one_level_are_merged(table):
    spellings = np.array(["Évry", "E\u0301vry", " évry ", "ÉVRY"])[ROW % 4]
    respelled = table["region"].mask(table["region"] == "north", spellings)
    assert_allclose(figures(fit(table.assign(region=respelled))), figures(fit(table)))


def test_initials_are_not_merged_into_yes_and_no(table):
    initials = table["region"].map({"north": "F", "south": "N", "None": "T"})
    assert_allclose(figures(fit(table.assign(region=initials))), figures(fit(table)))


def test_categorical_turns_codes_into_levels(table):
    codes = table.assign(region=table["region"].map({"north": 2, "south": 1, "None": 3}))
    assert_allclose(figures(fit(codes, categorical="region")), figures(fit(table)))
    assert fit(codes).estimate != pytest.approx(fit(table).estimate)


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("Unnamed: 0", ROW * 3, "row numbers"),
        ("n", ROW + 1, "row numbers"),
        ("id", AMOUNTS, "an identifier"),
        ("ptid", AMOUNTS, "an identifier"),
        ("person_id", np.minimum(ROW, 390), "an identifier"),
        ("code", [f"P{row:04}" for row in ROW], "an identifier"),
        ("comment", [f"saw the nurse {row} times" for row in ROW], "free text"),
        ("discharge_date", DAYS, "the date of an event that may follow the treatment"),
        ("site", "Leeds", "it is constant"),
        ("blank", np.nan, "it is constant"),
    ],
)
def test_what_is_no_covariate_is_left_out_by_name(table, name, values, reason):
    result = fit(table.assign(**{name: values}))
    assert f"Left out {name!r}: {reason}." in result.summary()
    assert_allclose(figures(result), figures(fit(table)))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("income", AMOUNTS),
        ("paid", AMOUNTS),
        ("sales_to_date", AMOUNTS),
        ("year", 1600 + ROW),
        ("class_rank", RNG.permutation(ROWS)),
        ("retest", np.where(ROW < 30, 60 + 3 * ROW, np.nan)),
        ("relapses", np.where(ROW < 4, ROW, np.nan)),
        ("valid", ROW % 2),
        ("band", RNG.choice(["18-24", "25-34", "35+"], ROWS)),
        ("state", [f"state {row % 50}" for row in ROW]),
    ],
)
def test_an_ordinary_covariate_is_kept(table, name, values):
    assert name in assign_roles(table.assign(**{name: values}), treatment="w", outcome="y").covariates


@pytest.mark.parametrize(
    "dates",
    [
        DAYS,
        DAYS.tz_localize("UTC"),
        DAYS.date,
        DAYS.strftime("%Y-%m-%d"),
        pd.array(DAYS.date, dtype="date32[pyarrow]"),
        DAYS.strftime("%d/%m/%Y"),
        DAYS - DAYS[0],
    ],
)
def test_a_named_date_counts_in_days(table, dates):
    result = fit(table.assign(seen=dates), covariates=["seen"])
    expected = fit(table.assign(seen=(DAYS - DAYS[0]).days), covariates=["seen"])
    assert_allclose(figures(result), figures(expected))
    assert_allclose(result.effect_drivers, expected.effect_drivers)


def test_a_collinear_column_is_dropped_by_name(table):
    result = fit(table.assign(months=12 * table["age"] + 3))
    assert result.notes == ("Left out 'months': other columns determine it.",)
    assert_allclose(figures(result), figures(fit(table)))


def test_exclude_leaves_a_column_out(table):
    assert_allclose(figures(fit(table, exclude="age")), figures(fit(table, covariates=["region"])))


def test_a_graph_chooses_the_instrument_and_what_to_condition_on(table):
    result = fit(table, instruments=None, graph="dag { z -> w -> y; w <-> y; age -> z; age -> y }")
    assert (result.instruments, result.covariates) == (("z",), ("age",))
    assert "Left out 'region'" in result.summary()
    assert_allclose(figures(result), figures(fit(table, covariates=["age"])))


def test_what_reading_left_out_reaches_the_result(table, tmp_path):
    path = tmp_path / "study.csv"
    path.write_text("A study of something\n\n" + table.to_csv(index=False))
    frame = civlearn.read(path)
    assert frame.attrs["notes"]
    assert fit(frame).notes == fit(path).notes == tuple(frame.attrs["notes"])


def _pair(kind, rng, rows=3_000):
    score = rng.normal(size=rows)
    mistyped = rng.random(rows) < 0.01
    if kind == "survival":  # some die on the last day
        days = np.ceil(rng.exponential(60, rows))
        return np.minimum(days, 30), days <= 30
    if kind == "pass flag":
        return score, (score < 0.5) ^ mistyped
    return score, np.where(mistyped, 750, np.exp(-score))


@pytest.mark.parametrize("kind", ["survival", "pass flag", "curve"])
@pytest.mark.parametrize(("outcome", "other"), ["ab", "ba"])
def test_a_cut_or_curve_of_the_outcome_stops_the_fit_despite_exceptions(kind, outcome, other):
    rng = np.random.default_rng(0)
    a, b = _pair(kind, rng)
    frame = pd.DataFrame({"a": a, "b": b, "w": rng.random(len(a)) < 0.5, "x": rng.normal(size=len(a))})
    with pytest.raises(civlearn.InputError, match=f"^'{other}', 'again' restate.*second measure"):
        assign_roles(frame.assign(again=2.0 * frame[other]), treatment="w", outcome=outcome)


def test_a_very_close_baseline_is_no_curve_of_the_outcome():
    before, w, noise = np.random.default_rng(0).normal(size=(3, 3_000))
    frame = pd.DataFrame({"before": before, "w": w, "y": 100 * before + w + noise})
    assert assign_roles(frame, treatment="w", outcome="y").covariates == ("before",)


def test_a_misplaced_argument_is_named(table):
    with pytest.raises(civlearn.InputError, match="not its values"):
        civlearn.estimate(table, "w", "y", cluster=table["w"])
    with pytest.raises(civlearn.InputError, match=r"as a list: \['w', 'y'\]"):
        civlearn.estimate(table, "w, y", "y")
    with pytest.raises(civlearn.InputError, match="The table comes first"):
        civlearn.estimate("y ~ w", table)
