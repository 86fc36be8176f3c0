"""Every documented format, from files that other programs wrote. See files/README.md."""

from pathlib import Path

import pandas as pd
import pytest

from evoann.data.reading import read_table

FILES = Path(__file__).parent / "files"
ORDERS = pd.DataFrame(
    {
        "city": pd.Categorical(["Zürich", "Zürich", "Oslo", "Oslo", "New York", "New York"]),
        "price": [1234.5, -22.75, None, 4.5, 0.07, -6000.5],
        "units": [12, 34, 56, 7, 78, 9],
        "day": pd.to_datetime(
            ["2024-01-31", "2024-02-01", "2024-03-02", "2024-03-20", "2024-04-02", "2024-05-13"]
        ).as_unit("us"),
        "zip": pd.Categorical(["01234", "90210", "00501", "10001", "01234", "90210"]),
        "shift": [7.5, 26, 0.25, 48, 23.75, 100.5],
        "uptime": [1.5, 100.25, 24, 0.5, 30, 2],
        "double": [24, 68, 112, 14, 156, 18],
    }
)


@pytest.mark.parametrize(
    "suffix", ["csv", "csv.gz", "zip", "xlsx", "xls", "xlsb", "ods", "arff", "jsonl", "parquet"]
)
def test_every_format_gives_the_same_table(suffix):
    if suffix == "parquet":
        pytest.importorskip("pyarrow")
    pd.testing.assert_frame_equal(read_table(FILES / f"orders.{suffix}"), ORDERS, check_exact=True)


@pytest.mark.parametrize("suffix", ["xlsx", "xls", "xlsb", "ods"])
def test_every_workbook_gives_the_sheet_that_is_asked_for(suffix):
    about = read_table(FILES / f"orders.{suffix}", sheet="About")
    assert about.to_dict("list") == {"Orders of spring": ["Made up for tests"]}


def test_a_proben_file_gives_its_classes_and_split():
    frame = read_table(FILES / "orders.dt")
    assert frame["input 1"].tolist() == [0.07, 0.38, 0.69, 0, 1, 0.03]
    assert (frame["class"].tolist(), frame.attrs["split"]) == ([3, 3, 2, 2, 1, 1], (3, 2, 1))
