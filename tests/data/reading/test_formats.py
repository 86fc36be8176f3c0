"""Workbooks, ARFF and PROBEN1, and files that hold no table."""

import gzip

import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from evoann.data.reading import read_table, table, workbook
from evoann.errors import InputError

ARFF = """% A comment
@RELATION demo
@ATTRIBUTE 'first day' DATE "yyyy-MM-dd"
@ATTRIBUTE\tsize integer
@ATTRIBUTE class {NA, none, 'a b'}
@DATA
2024-01-31,1.5,NA
?,?,'a b'
{0 2024-02-01,2 none}
"""
PROBEN = """bool_in=0
real_in=2
bool_out=2
real_out=0
training_examples=1
validation_examples=1
test_examples=1
0.5 1 0 1
0.25 0 1 0
0.75 1 0 1
"""


def test_arff_keeps_its_declarations(read):
    frame = read(ARFF)
    assert frame["first day"][0] == pd.Timestamp("2024-01-31")
    assert frame["size"].fillna(-1).tolist() == [1.5, -1, 0]
    assert frame["class"].tolist() == ["NA", "a b", "none"]
    assert frame.attrs["target"] == ["class"]


def test_an_infinity_in_arff_is_named_and_can_be_missing(read):
    with pytest.raises(InputError, match="'size': 'inf' is infinite"):
        read(ARFF + "?,inf,NA")
    assert read(ARFF + "?,inf,NA", missing="inf")["size"].isna().sum() == 2


def test_proben_gives_one_class_column_and_its_split(read):
    frame = read(PROBEN)
    assert frame.to_dict("list") == {
        "input 1": [0.5, 0.25, 0.75],
        "input 2": [1, 0, 1],
        "class": [2, 1, 2],
    }
    assert (frame.attrs["task"], frame.attrs["split"]) == ("classification", (1, 1, 1))
    real = read(PROBEN.replace("bool_out=2", "bool_out=0").replace("real_out=0", "real_out=2"))
    assert (real.attrs["task"], real.attrs["target"]) == ("regression", ["output 1", "output 2"])


@pytest.fixture
def book(tmp_path):
    book = openpyxl.Workbook()
    book.active.title = "Notes"
    book.active.append(["about"])
    book.active.append(["us"])
    sheet = book.create_sheet("Data")
    for row in ["site", "depth"], ["north", 1.234], [None, 5.678], ["south", "#DIV/0!"]:
        sheet.append(row)
    sheet.merge_cells("A2:A3")
    book.save(tmp_path / "book.xlsx")
    return tmp_path / "book.xlsx"


def test_the_largest_sheet_is_read_with_its_merged_cells(book):
    frame = read_table(book)
    assert frame["site"].tolist() == ["north", "north", "south"]
    assert frame["depth"].fillna(0).tolist() == [1.234, 5.678, 0]
    assert "--sheet" in frame.attrs["notes"][0]


def test_a_sheet_is_chosen_by_name_or_number(book):
    assert list(read_table(book, sheet="notes")) == list(read_table(book, sheet=1)) == ["about"]
    with pytest.raises(InputError, match="Did you mean 'Data'"):
        read_table(book, sheet="Dta")


def test_limits_are_kept(book, monkeypatch):
    far = openpyxl.load_workbook(book)
    far["Data"]["XFD1048576"] = 1
    far.save(book)
    with pytest.raises(InputError, match="column XFD and row 1048576"):
        read_table(book)
    monkeypatch.setattr(workbook, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to more than"):
        read_table(book)
    monkeypatch.setattr(table, "MAX_FILE_BYTES", 1000)
    with pytest.raises(InputError, match="larger than"):
        read_table(book)


def test_a_truncated_workbook_is_refused(book, read):
    with pytest.raises(InputError, match="damaged"):
        read(book.read_bytes()[:2000])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (" \n,,\n", "empty"),
        ([], "empty"),
        ("a,b\n", "no rows of data"),
        (bytes(range(256)) * 4, "binary|not a workbook"),
        (gzip.compress(b"a,b\n1,2\n" * 50, mtime=0)[:-12], "cannot be unpacked"),
        ("a,b\n1,2\n".encode("utf-16-le"), "--encoding utf-16-le"),
        ('[{"a": 1, "b": 2}]', "JSON"),
        ("a,b,c\n1,2,3\n4,5,6\n7,8", "Row 4.*cut short"),
        ("a,b,c\n1,2,3\n4,5,6\n7", "Row 4.*cut short"),
        ('a,b\n1,"x"\n2,"y', "Row 3 opens a quotation mark"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "has 4 cells where the table has 2"),
        (ARFF + "2024-01-31,1", "not valid ARFF.*line 10"),
        (ARFF + "2024-01-31,1,100%", "not valid ARFF.*line 10"),
        (PROBEN[:-4], "cut short"),
    ],
)
def test_a_file_without_a_whole_table_is_refused(read, content, message):
    with pytest.raises(InputError, match=f"table.csv: .*({message})"):
        read(content)


@pytest.mark.parametrize(
    "options",
    [
        {"encoding": "klingon"},
        {"delimiter": "::"},
        {"skip_rows": 9},
        {"numeric": "c"},
        {"numeric": 3},
        {"numeric": 1, "categorical": "a"},
        {"decimal": ",", "thousands": ","},
        {"sep": ";"},
    ],
)
def test_a_bad_option_is_refused(read, options):
    with pytest.raises(InputError):
        read("a,b\n1,2\n", **options)


PIECES = [*',;\t|"\n\r #.-:/\0é', "12", "1,234", "1e9", "NA", "Total", "01/02/2024", "@data", "%"]


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    start=st.sampled_from(["", "a,b\n1,2\n", "a;b;c\n1,5;x;3\n", ARFF, PROBEN]),
    pieces=st.lists(st.sampled_from(PIECES), max_size=25),
)
def test_any_text_gives_a_table_or_a_message(read, start, pieces):
    try:
        frame = read(start + "".join(pieces))
    except InputError as error:
        assert "table.csv: " in str(error)
    else:
        assert len(frame) and frame.columns.is_unique
