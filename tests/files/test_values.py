"""Frames of other libraries, Parquet, and dates in every spelling."""

import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

from civlearn import InputError, read
from civlearn.io.frames import as_frame
from civlearn.io.values import parse

LONG = [2**60, 2**60 + 1, None, 2**60 + 2]
DAYS = pd.Series(pd.Timestamp(2019, 12, 1) + pd.to_timedelta(np.arange(0, 400, 7), "D"))


def through_parquet(table, folder, **options):
    pq.write_table(pa.table(table), folder / "a.parquet", **options)
    return folder / "a.parquet"


def test_a_pandas_frame_is_neither_copied_nor_changed():
    frame = pd.DataFrame({0: np.arange(5.0)})
    assert np.shares_memory(parse(as_frame(frame)["0"]).numbers, frame[0].to_numpy())
    assert list(frame) == [0]


def test_long_identifiers_beside_a_null_stay_distinct(tmp_path):
    (tmp_path / "a.csv").write_text("id,a\n" + "".join(f"{value or -9},1\n" for value in LONG))
    decimals = pa.array([value and decimal.Decimal(value) for value in LONG], pa.decimal128(38))
    for data in (
        {"id": LONG},
        pl.DataFrame({"id": LONG}),
        pl.LazyFrame({"id": LONG}, schema={"id": pl.UInt64}),
        pl.DataFrame({"id": LONG}, schema={"id": pl.Int128}),
        pa.table({"id": decimals}),
        through_parquet({"id": LONG}, tmp_path),
        read(tmp_path / "a.csv", missing=["-9"]),
    ):
        assert_allclose(parse(as_frame(data)["id"], as_category=True).numbers, [0, 1, np.nan, 2])


def test_sixteen_digits_held_as_floats_stay_distinct():
    assert len(parse(pd.Series([1e15 + 1, 1e15 + 2, 0.5]), as_category=True).levels) == 3


@pytest.mark.parametrize("rows", [["B", "A", "C"], ["C", "B", "A"]])
def test_the_order_of_rows_never_orders_categories(tmp_path, rows):
    unordered = pl.DataFrame({"arm": rows}, schema={"arm": pl.Categorical})
    assert parse(read(through_parquet(unordered.to_arrow(), tmp_path))["arm"]).levels == ("A", "B", "C")
    ordered = pl.DataFrame({"arm": rows}, schema={"arm": pl.Enum(["C", "A", "B"])})
    for data in (ordered, through_parquet(ordered.to_arrow(), tmp_path, row_group_size=1)):
        assert parse(as_frame(data)["arm"]).levels == ("C", "A", "B")
    # Written without its list of categories, a file no longer knows their order.
    lost = parse(read(through_parquet(ordered.to_arrow(), tmp_path, use_dictionary=False))["arm"])
    assert (lost.levels, lost.ordered) == (("A", "B", "C"), False)


def test_a_folder_has_the_columns_and_types_of_all_its_files(tmp_path):
    folder = tmp_path / "parts"
    parts = [
        {"dose": [1], "late": [None], "arm": pa.array(["b"]).dictionary_encode()},
        {"extra": [7], "dose": [1.5], "late": ["x"], "arm": ["a"]},
    ]
    for wave, part in enumerate(parts):
        (folder / f"wave={wave}").mkdir(parents=True)
        through_parquet(part, folder / f"wave={wave}")
    frame = read(folder)
    assert_allclose(frame[["dose", "extra", "wave"]], [[1, np.nan, 0], [1.5, 7, 1]])
    assert (frame["late"][1], frame["arm"].tolist()) == ("x", ["b", "a"])
    assert "'extra'" in frame.attrs["notes"][0]
    through_parquet({"dose": ["high"]}, folder / "wave=1")
    with pytest.raises(InputError, match=r"one type.*dose.*int64 vs string"):
        read(folder)


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m/%d/%y"),
        *("%y-%m-%d", "%d%b%Y", "%d-%b-%y", "%d %B %Y", "%b %d, %Y", "%A, %B %d, %Y", "%Y-%b-%d"),
        *("%Y_%m_%d", "%d %m %Y", "%d%m%Y", "%m%d%Y", "%Y年%m月%d日", "%Y. %m. %d.", "%d of %B %Y", "%b%d%Y"),
        *("%b %d '%y", "%m/%d/%Y (%a)", "%G-W%V-%u"),
    ],
)
def test_every_spelling_of_a_date_gives_the_same_days(spelling):
    values = parse(DAYS.dt.strftime(spelling).mask(DAYS.index == 3).rename("visit_date"))
    assert values.is_date
    assert_allclose(values.numbers, parse(DAYS.mask(DAYS.index == 3)).numbers)


@pytest.mark.parametrize(
    "spelling",
    [
        *(
            "%Y-%m-%dT%H:%M:%SZ",
            "%d/%m/%Y %H:%M",
            "%m/%d/%Y %I:%M:%S %p",
            "%d/%m/%Y %H.%M",
            "%d.%m.%Y %H.%M.%S",
        ),
        *("%a %b %d %H:%M:%S %Y", "%a %b %d %H:%M:%S UTC %Y"),
        *("%Y-%m-%d %H:%M:%S CET", "%Y/%m/%d %I:%M:%S %p GMT+1", "%B %d, %Y at %I:%M %p", "%Y%m%dT%H%M%S"),
        *("%a %b %d %Y %H:%M:%S GMT+0000 (Greenwich Mean Time)", "%H:%M %d/%m/%Y", "%Y-%m-%d-%H.%M.%S"),
    ],
)
def test_the_time_of_day_counts(spelling):
    moments = DAYS + pd.to_timedelta(DAYS.index % 24, "h")
    assert_allclose(parse(moments.dt.strftime(spelling)).numbers, parse(moments).numbers, rtol=1e-12)


@pytest.mark.parametrize("spelling", ["%Y-%m", "%Ym%m", "%b %Y", "%b-%y"])
def test_months_are_time_unless_they_repeat(spelling):
    months = pd.Series(pd.date_range("2001", periods=30, freq="MS"))
    assert_allclose(parse(months.dt.strftime(spelling)).numbers, parse(months).numbers)
    assert parse(months.repeat(3).dt.strftime(spelling)).is_category


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024", "03/02/2024"], "'01/02/2024'.*day or the month first"),
        (["13/02/2024", "02/13/2024"], "day or the month first"),
        (["13/02/2024", "14/02/2024", "soon"], "mostly dates.*row 3.*'soon'"),
        (["2024-02-28", "2024-02-29", "2024-02-30"], "mostly dates.*row 3"),
    ],
)
def test_a_doubtful_date_is_refused(cells, message):
    with pytest.raises(InputError, match=message):
        parse(pd.Series(cells))
    assert len(parse(pd.Series(cells), as_category=True).levels) == len(cells)


@pytest.mark.parametrize("cells", ["3. März 2024|1. Mai 2024", "3 mars 2024|1 de mayo de 2024"])
def test_months_in_other_languages(cells):
    assert_allclose(parse(pd.Series(cells.split("|"))).numbers, [19785, 19844])


def test_a_category_of_dates_that_rarely_repeat_is_time():
    assert_allclose(parse(DAYS.astype(str).astype("category")).numbers, parse(DAYS).numbers)


def test_numbered_weeks_are_time():
    weeks = pd.Series(pd.date_range("2001", periods=200, freq="W-MON"))
    assert_allclose(parse(weeks.dt.strftime("%G-W%V")).numbers, parse(weeks).numbers, atol=4)


def test_codes_that_only_look_like_dates_are_a_category():
    assert parse(pd.Series(["45-67-89", "54-76-98"])).is_category


@pytest.mark.parametrize(
    ("texts", "numbers"),
    [
        (["9:30 pm", "12:15 AM"], [21.5, 0.25]),
        (["26:00:36"], [26.01]),
        (["71.5 kg", "80kg"], [71.5, 80]),
        (["1970-01-02", "9999-12-31"], [1, 2_932_896]),
    ],
)
def test_clocks_units_and_distant_dates_are_numbers(texts, numbers):
    assert parse(pd.Series(texts)).numbers == pytest.approx(numbers)


@pytest.mark.parametrize(
    "texts", [["10 mg", "20 mg"] * 5, ["3 days", "2 weeks"], ["12A", "14A"], ["59:10", "1:02:03"]]
)
def test_a_few_doses_mixed_units_and_codes_are_categories(texts):
    assert parse(pd.Series(texts)).is_category
