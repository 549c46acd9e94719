import csv
import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from civlearn import InputError
from civlearn.io.read import read
from civlearn.io.values import parse

PLAIN = "wage,educ,city\n1200.5,12,Zürich\n-3.25,16,None\n,9,New York\n"
CLEAN = pd.DataFrame(
    {"wage": [1200.5, -3.25, np.nan], "educ": [12, 16, 9], "city": ["Zürich", "None", "New York"]}
)
EUROPEAN = PLAIN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read_text(tmp_path):
    def save_and_read(text, saved_as="utf-8", **options):
        path = tmp_path / "study.csv"
        path.write_bytes(text.encode(saved_as))
        return read(path, **options)

    return save_and_read


SAME_TABLE = {
    "plain": PLAIN,
    "byte-order mark": "\ufeff" + PLAIN,
    "Windows line ends": PLAIN.replace("\n", "\r\n"),
    "old Mac line ends": PLAIN.replace("\n", "\r"),
    "no last line end": PLAIN.rstrip(),
    "tabs": PLAIN.replace(",", "\t"),
    "decimal commas": EUROPEAN,
    "European thousands": EUROPEAN.replace("1200", "1.200"),
    "quoted thousands": PLAIN.replace("1200.5", '"1,200.5"'),
    "currency": PLAIN.replace("1200.5", "$1200.50").replace("-3.25", "\u2212$3.25"),
    "Excel's sep line": "sep=;\n" + EUROPEAN,
    "title": "Wages in 1976\n\n" + PLAIN,
    "title and Windows line ends": ("\nWages\n\n" + PLAIN).replace("\n", "\r\n"),
    "title with a year": "Wages, 1976\n" + PLAIN,
    "a comment with as many commas": "# wave 1, adults, weighted\n" + PLAIN,
    "comments with more": "#\n# waves 1, 2, 3, 4, 5, 6, 7\n## by a, b, c\n" + PLAIN,
    "padded title": "Wages,,\n,,\n" + PLAIN,
    "units": PLAIN.replace("city\n", "city\ncents,years,\n"),
    "dashes as units": PLAIN.replace("city\n", "city\n-,-,-\n"),
    "a rule under the names": PLAIN.replace("city\n", "city\n----,----,----\n"),
    "one unit": PLAIN.replace("city\n", "city\n(cents),,\n"),
    "units and NA": PLAIN.replace("city\n", "city\ncents,years,NA\n"),
    "questions that repeat a name": PLAIN.replace("city\n", 'city\n"Your wage,\nin cents?",educ,Where?\n'),
    "Qualtrics": PLAIN.replace(
        "city\n", "city\nWage?,2020,Where?\n" + ",".join(['"{""ImportId"":""Q""}"'] * 3) + "\n"
    ),
    "aligned with spaces": '  wage educ city \n1200.5 12 Zürich\n -3.25 16 None\n    NA  9 "New York" \n',
    "remark below": PLAIN + "\nSource: the census\n",
    "blank rows": PLAIN.replace("None\n", "None\n\n,,\n   \n") + ",,\n",
    "stray spaces": PLAIN.replace(",", " , "),
    "space before a quote": PLAIN.replace(",None", ', "None"'),
    "trailing delimiters": PLAIN.replace("\n", ",\n"),
    "trailing delimiters below the header": PLAIN.replace("\n", ",\n").replace("city,", "city"),
    "separate accents": PLAIN.replace("ü", "u\u0308"),
    **{f"missing as {text}": PLAIN.replace("\n,9", f"\n{text},9") for text in ["NA", ".", " n/a ", "NaN"]},
}


@pytest.mark.parametrize("text", SAME_TABLE.values(), ids=SAME_TABLE)
def test_a_file_as_people_save_it_gives_the_clean_table(read_text, text):
    pd.testing.assert_frame_equal(read_text(text), CLEAN)


def test_whatever_is_left_out_is_noted(read_text):
    notes = read_text("Wages\n" + SAME_TABLE["units"] + "Source: the census\n").attrs["notes"]
    assert [note.split(": ", 1)[1] for note in notes] == ["'Wages'.", "'cents'.", "'Source: the census'."]
    assert read_text(PLAIN).attrs["notes"] == []


@pytest.mark.parametrize("name", ["a[1]*?.csv", 'it\'s "x".TSV', "study.csv.gz", "year=2020.csv"])
def test_a_path_is_only_a_path(tmp_path, name):
    (tmp_path / "a1.csv").write_text("other\n1\n")
    (tmp_path / name).write_bytes(gzip.compress(PLAIN.encode()) if name.endswith("gz") else PLAIN.encode())
    pd.testing.assert_frame_equal(read(tmp_path / name), CLEAN)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_asked_for_and_then_read(read_text, encoding):
    with pytest.raises(InputError, match=f"--encoding {encoding}"):
        read_text(PLAIN, encoding)
    pd.testing.assert_frame_equal(read_text(PLAIN, encoding, encoding=encoding), CLEAN)


def test_a_bad_byte_far_down_is_found(read_text):
    with pytest.raises(InputError, match="--encoding"):
        read_text("a,b\n" + "1,x\n" * 20_000 + "2,é\n", "cp1252")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n3,4\n5,6,7\n8,9,10\n1,2,3\n", "line 4 has 3"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "line 3 has 2"),
        ("a,b,c\n" + "1,2,3\n" * 3000 + "4,", "line 3002 has 2"),
        ("id,wage\n1,2,5\n2,3,5\n", "line 2 has 3"),
        ('a,b\n1,"x\n2,y\n3,z\n', "line 2 has a quotation mark"),
        ("a,b\n" + "1,x\n" * 500 + '1,"x\n2,y\n3,"z\n', "line 502 has a quotation mark"),
        ("1.5,2\n3.5,4\n", "--header-row"),
        ("a,b\nx,1\ny,2\nTotal,3\n", "--skip-footer 1"),
        ("a;b\n1.234;1\n2.500;2\n", "'1.234'.*--decimal"),
        ('a,b\n"1,234",1\n"2,500",2\n', "'1,234'.*--decimal"),
        ('a,b\n3.154,"120,80"\n2.500,"135,90"\n', "'3.154'.*--decimal"),
        ("a;b\n3,154;1.1\n2,500;1.2\n", "'3,154'.*--decimal"),
        ("a;b\n3.154;1,2\n2.500;2\n", "'3.154'.*--decimal"),
        ("a\tb\tc\n" + '1\t"\t3\n2\tok\t4\n' * 20, "lines 2 to 4.*ditto"),
        ("a,b\n" + "1,ok\n" * 200 + '1,"\n2,"\n', "lines 202 to 203.*ditto"),
        ('a\tb\n1\t"big\n2\t12"\n3\tx\n', "lines 2 to 3"),
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n,,9\n", "line 3 has 3"),
    ],
    ids=range(19),
)
def test_a_doubtful_file_is_refused_with_its_cause(read_text, text, message):
    with pytest.raises(InputError, match=message):
        read_text(text)


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("a;b\n1.234;1\n2.500;2\n", {"decimal": ","}, [1234, 2500]),
        ("a;b\n1.234;1\n2.500;2\n", {"decimal": "."}, [1.234, 2.5]),
        ("a;b\n1.234;1,5\n2.500;2\n", {}, [1234, 2500]),
        ("a;b\n1.234;1.5\n2.500;2\n", {}, [1.234, 2.5]),
        ("a\tb\n1.234\t1,5\n2.500\t2\n", {"columns": ["A"]}, [1234, 2500]),
        ("a,b\n1.234,1\n2.500,2\n", {}, [1.234, 2.5]),
        ("b,a\nx,1\ny,2\nTotal,3\n", {"skip_footer": 1}, [1, 2]),
        ("b,a\nx,1\ny,2\nTotal,3\n", {"skip_footer": 0}, [1, 2, 3]),
        ("year,2024\na,b\n1,2\n", {"header_row": 2}, [1]),
        pytest.param("## a, b\n" * 70 + "a;b\n1;2\n", {"header_row": 71}, [1], id="long preamble"),
        ("a b\n1  2\n3 4\n", {"delimiter": " "}, [1, 3]),
        ("a,b\n1,x\n-99,y\n?,z\n", {"missing": ["-99", "?"]}, [1, np.nan, np.nan]),
        ("a\n1\n2\n", {}, [1, 2]),
        ("a,b\n12%,1\n7.5 %,2\n", {}, [12, 7.5]),
        ("a,b\n1,2\nNA,NA\n", {}, [1, np.nan]),
    ],
)
def test_the_file_or_an_option_settles_the_numbers(read_text, text, options, expected):
    np.testing.assert_array_equal(read_text(text, **options)["a"], expected)


def test_types_come_from_every_row(read_text):
    frame = read_text("a,b\n" + "1,2\n" * 30_000 + "1.5,about 3\n")
    assert frame["a"].iloc[-1] == 1.5
    assert frame["b"].iloc[[0, -1]].tolist() == ["2", "about 3"]


def test_numbers_beside_a_stray_word_are_still_recognisable(read_text):
    assert read_text("a;b\n1,5;1\n1.000,25;2\nrefused;3\n")["a"].tolist() == ["1.5", "1000.25", "refused"]


def test_two_currencies_are_not_one_scale(read_text):
    assert read_text("a,b\n$5,1\n€6,2\n")["a"].tolist() == ["$5", "€6"]


def test_long_identifiers_stay_distinct(read_text):
    frame = read_text(f"a,b,c\n{2**60},{10**20},{2**60}\n{2**60 + 1},{10**20 + 1},{2**60 + 1}\n1,1,\n")
    assert frame.nunique().tolist() == [3, 3, 2]


def test_comment_marks_and_apostrophes_are_data(read_text):
    assert read_text("a,b\n#1,2\n'x,3\ny',4\n")["a"].tolist() == ["#1", "'x", "y'"]


def test_a_sparse_last_row_is_data(read_text):
    assert len(read_text("city,a,b\nNew York,1,2\nParis,3,4\nNew York,,\n")) == 3


def test_a_blank_name_does_not_make_a_text_row_the_header(read_text):
    frame = read_text("a,,c,d\nx,y,z,u\nx,w,z,u\nx,NA,z,u\n")
    assert list(frame) == ["a", "Unnamed: 1", "c", "d"]
    assert len(frame) == 3


def test_names_are_stripped_and_unique(read_text):
    assert list(read_text(", a ,a,a.1\n1,2,3,4\n")) == ["Unnamed: 0", "a", "a.2", "a.1"]
    assert list(read_text(",a\n0,2.5\n1,3\n")) == ["Unnamed: 0", "a"]
    assert list(read_text("id,2019,2020\n7,1,2\n")) == ["id", "2019", "2020"]


def test_row_names_from_write_table_get_a_column(read_text):
    frame = read_text('"a"\t"b"\n"1"\t5\t6\n"2"\t7\t8\n')
    assert frame.to_dict("list") == {"Unnamed: 0": [1, 2], "a": [5, 7], "b": [6, 8]}


@pytest.mark.parametrize("delimiter", ",; \t")
@pytest.mark.parametrize("quote", ['"', ""])
def test_write_table_with_any_separator(read_text, delimiter, quote):
    text = "'a','b'\n'1',5.5,6\n'2',7.5,8\n".replace(",", delimiter).replace("'", quote)
    assert read_text(text).to_dict("list") == {"Unnamed: 0": [1, 2], "a": [5.5, 7.5], "b": [6, 8]}


@pytest.mark.parametrize("delimiter", ";\t|")
@pytest.mark.parametrize("name", ["place", "city, state", "city, county, state"])
def test_commas_in_cells_do_not_split_them(read_text, delimiter, name):
    rows = [[name, "wage"], ["Kent, Portage, Ohio", "1"], ["Ames, Story, Iowa", "2"]]
    frame = read_text("\n".join(map(delimiter.join, rows)))
    assert frame.to_dict("list") == {name: [rows[1][0], rows[2][0]], "wage": [1, 2]}


def test_semicolons_in_cells_do_not_split_them(read_text):
    assert read_text("n,tags\n1,a;b\n2,c;d\n")["tags"].tolist() == ["a;b", "c;d"]


@pytest.mark.parametrize("size", [50_000, 400_000])
def test_a_long_cell(read_text, size):
    limit = csv.field_size_limit()
    assert read_text(f'a,b\n1,"{"x, " * size}y"\n2,z\n')["b"].str.len().tolist() == [3 * size + 1, 1]
    assert csv.field_size_limit() == limit


def test_only_iso_dates_are_dates(read_text):
    frame = read_text("a,b,c\n2024-02-01,01/02/2024,1\nNA,03/02/2024,2\n")
    assert frame["a"][0] == pd.Timestamp(2024, 2, 1)
    assert frame["b"][0] == "01/02/2024"


def test_a_cut_archive_is_refused(tmp_path):
    path = tmp_path / "cut.csv.gz"
    path.write_bytes(gzip.compress(("a,b\n" + "".join(f"{n},1\n" for n in range(50_000))).encode())[:-900])
    with pytest.raises(InputError, match=r"cut\.csv\.gz"):
        read(path)


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(
    rows=st.lists(
        st.tuples(
            st.floats(allow_nan=False, allow_infinity=False),
            st.integers(-(10**12), 10**12),
            st.text("ab ,;\t|\"'\n#é", max_size=8).map(lambda text: f"x{text}x"),
        ),
        min_size=1,
        max_size=12,
    ),
    delimiter=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
)
def test_any_written_table_comes_back_exactly(tmp_path_factory, rows, delimiter, decimal):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        cells = [(repr(real).replace(".", decimal), whole, text) for real, whole, text in rows]
        csv.writer(file, delimiter=delimiter).writerows([("real", "whole", "text"), *cells])
    assert list(read(path, delimiter=delimiter, decimal=decimal).itertuples(index=False, name=None)) == rows
    # Left to itself the reader may ask for an option, but must not give another table.
    try:
        detected = read(path, decimal=decimal)
    except InputError:
        return
    assert list(detected.itertuples(index=False, name=None)) == rows


@pytest.mark.parametrize("delimiter", ",\t")
@pytest.mark.parametrize("choices", [["1", "2", "1,2"], ["1,2", "2,3", "1,3"], ["1,2,3", "2,1", "3"]])
def test_lists_of_choices_are_no_decimals(read_text, delimiter, choices):
    written = pd.DataFrame({"lwage": [3.154, 2.871, 3.002], "benefits": choices})
    frame = read_text(written.to_csv(index=False, sep=delimiter))
    assert frame.to_dict("list") == written.to_dict("list")
    assert parse(frame["benefits"]).is_category


@pytest.mark.parametrize("delimiter", ",;")
def test_dotted_codes_stay_distinct(read_text, delimiter):
    frame = read_text("a,b\n1.1,1.5\n1.2,2.0\n1.10,2.5\n".replace(",", delimiter))
    assert frame.to_dict("list") == {"a": ["1.1", "1.2", "1.10"], "b": [1.5, 2.0, 2.5]}


@pytest.mark.parametrize("first", ["# a", "#", "# of children"])
def test_names_may_start_like_a_comment(read_text, first):
    assert list(read_text(f"{first},b\n1,2\n3,4\n")) == [first, "b"]
