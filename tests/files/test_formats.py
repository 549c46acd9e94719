import argparse
import datetime
import decimal
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import rdata
from rdata.conversion import convert_python_to_r_data, convert_python_to_r_object
from rdata.conversion.to_r import build_r_list
from rdata.unparser import unparse_file

from civlearn import InputError
from civlearn.cli.options import add_read_options, names, read_table
from civlearn.io.read import read

SHARED = Path(__file__).parents[3] / "shared"
TABLE = pd.DataFrame({"wage": [1.234, np.nan, -3.5], "educ": [12.5, 16, 9], "city": ["a b", "None", "c"]})
WRITERS = {
    ".csv": lambda frame, path: frame.to_csv(path, index=False),
    ".parquet": lambda frame, path: frame.to_parquet(path),
    ".xlsx": lambda frame, path: frame.to_excel(path, index=False),
    ".dta": pyreadstat.write_dta,
    ".sav": pyreadstat.write_sav,
    ".xpt": pyreadstat.write_xport,
    ".rds": lambda frame, path: rdata.write_rds(path, frame.astype({"city": object})),
    ".RData": lambda frame, path: rdata.write_rda(path, {"n": 3, "study": frame.astype({"city": object})}),
}


@pytest.fixture(params=WRITERS)
def saved(request, tmp_path):
    path = tmp_path / f"stüdy [1]*'{request.param}"
    WRITERS[request.param](TABLE, path)
    return path


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path / "book.xlsx")
    return path / "book.xlsx"


def test_every_format_gives_the_same_table(saved):
    pd.testing.assert_frame_equal(read(saved), TABLE)


def test_every_format_reads_chosen_columns(saved):
    pd.testing.assert_frame_equal(read(saved, columns=["CITY ", "wage"]), TABLE[["wage", "city"]])
    with pytest.raises(InputError, match="Did you mean 'wage'"):
        read(saved, columns=["wages"])


def test_every_format_takes_more_missing_values(saved):
    frame = read(saved, missing=["9", "none"])
    assert frame[["educ", "city"]].isna().to_numpy().tolist() == [[0, 0], [0, 1], [1, 0]]


@pytest.mark.parametrize("suffix", sorted(set(WRITERS) - {".csv"}))
@pytest.mark.parametrize("share", [0, 0.03, 0.71])
def test_a_cut_file_is_refused(tmp_path, suffix, share):
    path = tmp_path / f"cut{suffix}"
    WRITERS[suffix](pd.concat([TABLE] * 100, ignore_index=True), path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match="Cannot read"):
        read(path)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("absent.csv", {}, "No such file"),
        (".", {}, "not a regular file"),
        ("a.docx", {}, "extension"),
        ("a.dta.gz", {}, "extension"),
        ("a.csv", {"sheet": "x"}, "--sheet does not apply"),
        ("a.csv", {"decimal": ";"}, "--decimal must be"),
        ("a.csv", {"delimiter": "::"}, "--delimiter must be"),
        ("a.csv", {"encoding": "klingon"}, "no encoding"),
        ("a.csv", {"encoding": "hex"}, "no encoding"),
        ("a.csv", {"header_row": 0}, "counts from 1"),
        ("a.csv", {"header_row": 9}, "Row 9 is empty"),
        ("a.csv", {"skip_footer": 9}, "no rows"),
    ],
)
def test_bad_paths_and_options_are_refused(tmp_path, name, options, message):
    if name.startswith("a."):
        (tmp_path / name).write_text("a,b\n1,2\n")
    with pytest.raises(InputError, match=message):
        read(tmp_path / name, **options)


def test_several_sheets_need_a_choice(tmp_path):
    path = workbook(tmp_path, Men=[["a"], [1]], Women=[["a"], [2]])
    with pytest.raises(InputError, match=r"'Men', 'Women'.*--sheet"):
        read(path)
    assert read(path, sheet="women")["a"][0] == read(path, sheet=3)["a"][0] == 2


def test_a_sheet_that_people_typed_in(tmp_path):
    day = datetime.date(2024, 2, 1)
    rows = [
        ["Wages in 1976"],
        [],
        [None, " wage ", "day", "note", 2020],
        [None, 1.234, day, 1, True],
        [],
        [None, "2,5", "NA", "two", False],
        [None, "NA", "2024-02-02", 3, True],
        [None, "Source: the census"],
    ]
    frame = read(workbook(tmp_path, data=rows))
    assert list(frame) == ["wage", "day", "note", "2020"]
    np.testing.assert_array_equal(frame["wage"], [1.234, 2.5, np.nan])
    assert frame["day"].dropna().dt.day.tolist() == [1, 2]
    assert frame["note"].tolist() == ["1", "two", "3"]
    assert len(frame.attrs["notes"]) == 3


def test_a_cell_merged_down_a_column_fills_its_rows(tmp_path):
    path = workbook(tmp_path, data=[["state", "wage"], ["Ohio", 1], [None, 2], [None, 3]])
    book = openpyxl.load_workbook(path)
    book["data"].merge_cells("A2:A3")
    book.save(path)
    assert read(path)["state"].fillna("").tolist() == ["Ohio", "Ohio", ""]


@pytest.mark.parametrize("suffix", [".dta", ".sav"])
def test_value_labels(tmp_path, suffix):
    path = tmp_path / f"survey{suffix}"
    WRITERS[suffix](
        pd.DataFrame({"dose": [5, 0, 2, np.nan], "trust": [1, 4, 7, 2], "twice": [1, 2, 1, 2]}),
        path,
        column_labels={"dose": "Daily dose"},
        variable_value_labels={
            "dose": {5: "High", 0: "None", 2: "Low", 9: "Unused"},
            "trust": {1: "Never", 7: "Always"},
            "twice": {1: "Other", 2: "other"},
        },
    )
    frame = read(path)
    expected = pd.Categorical(["High", "None", "Low", None], ["None", "Low", "High"])
    pd.testing.assert_extension_array_equal(frame["dose"].array, expected)
    assert frame["trust"].tolist() == [1, 4, 7, 2]
    assert frame["twice"].tolist()[:2] == ["Other (1)", "other (2)"]
    assert frame.attrs["labels"] == {"dose": "Daily dose"}
    assert frame.attrs["codes"]["dose"] == {"None": 0, "Low": 2, "High": 5}
    assert read(path, missing=["5"]).attrs["codes"]["dose"] == {"None": 0, "Low": 2}


def test_declared_missing_values_and_order(tmp_path):
    pyreadstat.write_sav(
        pd.DataFrame({"age": [30, 999, -2], "rank": [2, 1, 9]}),
        tmp_path / "a.sav",
        missing_ranges={"age": [999, {"lo": -9, "hi": -1}], "rank": [9]},
        variable_value_labels={"rank": {1: "low", 2: "high", 9: "refused"}},
        variable_measure={"rank": "ordinal"},
    )
    frame = read(tmp_path / "a.sav")
    np.testing.assert_array_equal(frame["age"], [30, np.nan, np.nan])
    assert frame["rank"].dtype == pd.CategoricalDtype(["low", "high"], ordered=True)

    ages = pd.DataFrame({"age": [30, "a", 41]}, dtype=object)
    pyreadstat.write_dta(ages, tmp_path / "a.dta", missing_user_values={"age": ["a"]})
    np.testing.assert_array_equal(read(tmp_path / "a.dta")["age"], [30, np.nan, 41])


def test_parquet_types_index_and_folders(tmp_path):
    table = pa.table({" price": [decimal.Decimal("1.50")], "day": [datetime.date(2024, 2, 1)], "arm": ["x"]})
    pq.write_to_dataset(table, tmp_path / "parts.parquet", partition_cols=["arm"])
    frame = read(tmp_path / "parts.parquet")
    assert frame.iloc[0].tolist() == [1.5, pd.Timestamp(2024, 2, 1), "x"]
    assert frame["price"].dtype == float

    TABLE.set_index("city").to_parquet(tmp_path / "indexed.parquet")
    pd.testing.assert_frame_equal(read(tmp_path / "indexed.parquet"), TABLE)


def test_r_classes(tmp_path):
    attributes = {
        "rank": {"class": np.array(["ordered", "factor"]), "levels": np.array(["low", "high"])},
        "day": {"class": np.array(["Date"])},
        "arm": {
            "class": np.array(["haven_labelled_spss", "haven_labelled"]),
            "label": np.array(["Trial arm"]),
            "labels": np.array([0.0, 1.0]),
            "na_values": np.array([9.0]),
        },
    }

    def with_attributes(value, **named):
        item = convert_python_to_r_object(value)
        pairs = [
            (convert_python_to_r_data({key: 0}, file_type="rda").object.tag, entry)
            for key, entry in named.items()
        ]
        item.attributes, item.info.attributes, item.info.object = build_r_list(pairs), True, "class" in named
        return item

    values = {
        "rank": np.array([2, 1, 2], np.int32),
        "day": np.array([0, 31, np.nan]),
        "arm": np.array([1.0, 0, 9]),
    }
    content = convert_python_to_r_data(pd.DataFrame(values))
    for place, name in enumerate(values):
        named = {key: convert_python_to_r_object(value) for key, value in attributes[name].items()}
        if "labels" in named:
            label_names = convert_python_to_r_object(np.array(["placebo", "drug"]))
            named["labels"] = with_attributes(attributes[name]["labels"], names=label_names)
        content.object.value[place] = with_attributes(values[name], **named)
    unparse_file(tmp_path / "a.rds", content)

    frame = read(tmp_path / "a.rds")
    assert frame["rank"].tolist() == ["high", "low", "high"]
    assert frame["rank"].min() == "low"
    assert frame["day"].dropna().tolist() == [pd.Timestamp(1970, 1, 1), pd.Timestamp(1970, 2, 1)]
    assert frame["arm"].dropna().tolist() == ["drug", "placebo"]
    assert frame.attrs["codes"] == {"arm": {"placebo": 0, "drug": 1}}
    assert frame.attrs["labels"] == {"arm": "Trial arm"}


def test_a_workspace_with_two_frames_needs_a_choice(tmp_path):
    rdata.write_rda(tmp_path / "a.rda", {"men": TABLE[["wage"]], "women": TABLE[["educ"]]})
    with pytest.raises(InputError, match="--sheet"):
        read(tmp_path / "a.rda")
    assert list(read(tmp_path / "a.rda", sheet="women")) == ["educ"]


def test_the_command_line_options_reach_the_reader(tmp_path, capsys):
    parser = argparse.ArgumentParser()
    add_read_options(parser)
    (tmp_path / "a.txt").write_bytes("Título\na\tb\n1.234\t-99\n9\t9\n".encode("cp1252"))
    options = "--encoding cp1252 --delimiter tab --decimal , --skip-footer 1 --missing=-99"
    frame = read_table(tmp_path / "a.txt", parser.parse_args(options.split()))
    np.testing.assert_array_equal(frame, [[1234, np.nan]])
    assert "Título" in capsys.readouterr().err


def test_lists_of_names():
    assert names(' age, "wage, cents",years of school,') == ["age", "wage, cents", "years of school"]
    assert names("") == []
    with pytest.raises(argparse.ArgumentTypeError):
        names('"open')


def test_the_options_import_nothing_heavy():
    check = "import sys, civlearn.cli.options; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


@pytest.mark.skipif(not SHARED.is_dir(), reason="needs the real files")
def test_real_files_agree_with_their_csv_copies():
    for name, copy in [
        ("NHEFS.xls", "nhefs"),
        ("nhefs.sas7bdat", "nhefs"),
        ("cattaneo2.dta", "cattaneo2"),
        ("SchoolingReturns.RData", "schoolingreturns"),
    ]:
        frame = read(SHARED / "formats" / name).select_dtypes("number")
        np.testing.assert_allclose(frame, read(SHARED / "data" / f"{copy}.csv")[list(frame)], rtol=1e-6)
    assert read(SHARED / "formats" / "deaths.xlsx", sheet="arts").shape == (10, 6)
    assert read(SHARED / "formats" / "deaths.xlsx", sheet="other").shape == (10, 6)
    assert read(SHARED / "formats" / "missing_test.dta").isna().sum().sum() == 8
