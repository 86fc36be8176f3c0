"""Files that were misread, or lost."""

import datetime
import gzip
import json
import sqlite3
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904, CALENDAR_WINDOWS_1900

import evoann
from evoann.data.reading.inference import TypeInference
from evoann.data.reading.read_options import ReadOptions
from evoann.errors import InputError

QUICK = ("--budget", 30, "--repeats", 1, "--jobs", 1)
TABLE = pd.DataFrame({"x": [x / 2 for x in range(20)], "class": ["p", "q"] * 10})


@pytest.mark.parametrize("line", ["1 p", "1\tp", "1,p,", "1,p % note", "1,p,{2}"])
def test_arff_rows(line):
    Path("t.arff").write_text(
        f"@relation r\n@attribute a numeric\n@attribute c {{p,q}}\n@data\n{line}"
    )
    assert evoann.read_table("t.arff")[["a", "c"]].iloc[0].tolist() == [1, "p"]


def test_an_arff_date_follows_its_declared_format():
    Path("t.arff").write_text('@relation r\n@attribute d date "yy-MM-dd"\n@data\n20-03-15\n')
    assert evoann.read_table("t.arff")["d"][0] == pd.Timestamp("2020-03-15")


def test_two_header_rows_make_one_name():
    rows = [
        ["id", "Before", None, "After", None, "class"],
        [None, "min", "max", "min", "max", None],
    ]
    rows += [[x, 1 + x, 5 + x, 2 * x, 7 * x, "pq"[x % 2]] for x in range(9)]
    pd.DataFrame(rows).to_excel("t.xlsx", header=False, index=False)
    assert list(evoann.read_table("t.xlsx"))[1:5] == [
        "Before min",
        "Before max",
        "After min",
        "After max",
    ]


def test_codes_stay_as_written(predicted):
    table = pd.DataFrame(
        {"code": ["345.1", "345.10", "038.9", "38.9"] * 10, "y": list("abab") * 10}
    )
    found = predicted(table, table[:4], ["--categorical", "code"])
    assert found["prediction"].tolist() == list("abab")


@pytest.mark.parametrize("name", ["t.parquet", "t.csv.gz", "t.zip", "t.jsonl"])
def test_other_formats_give_the_same_table(name):
    TABLE.to_csv("t.csv", index=False)
    TABLE.to_parquet("t.parquet")
    TABLE.to_csv("t.zip", index=False)
    TABLE.to_json("t.jsonl", orient="records", lines=True)
    Path("t.csv.gz").write_bytes(gzip.compress(Path("t.csv").read_bytes()))
    pd.testing.assert_frame_equal(evoann.read_table(name), evoann.read_table("t.csv"))


def read_text(text, **options):
    Path("t.txt").write_text(text)
    return evoann.read_table("t.txt", **options)


def with_none(column):
    return column.astype(object).where(column.notna(), None).tolist()


@pytest.mark.parametrize("options", [{}, {"categorical": "id"}, {"missing": -200}])
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("form", ["csv", "jsonl", "arrays", "parquet", "decimal", "arff"])
def test_long_identifiers_beside_a_null_stay_exact(form, sign, options):
    ids = [sign * (10**18 + 1), sign * (10**18 + 2), None, sign * (10**18 + 3), 7]
    table = pl.DataFrame({"id": ids, "x": [0.5, 1.5, 0.25, 4.0, 2.0]})
    if form == "decimal":
        table = table.with_columns(id=pl.Series([x and Decimal(x) for x in ids]))
    if form in ("parquet", "decimal"):
        table.write_parquet("t")
    else:
        texts = {
            "csv": table.write_csv(),
            "jsonl": table.write_ndjson(),
            "arrays": "\n".join(map(json.dumps, [table.columns, *table.rows()])),
            "arff": "@relation r\n@attribute id integer\n@attribute x real\n@data\n"
            + table.write_csv(include_header=False, null_value="?"),
        }
        Path("t").write_text(texts[form])
    assert with_none(evoann.read_table("t", **options)["id"]) == [x and str(x) for x in ids]


def test_a_missing_marker_does_not_round_the_identifiers_of_a_frame():
    frame = pd.DataFrame({"id": [10**18 + 1, -200, 10**18 + 2]})
    typed = TypeInference(ReadOptions(missing=-200)).type_frame(frame)
    assert with_none(typed["id"]) == [10**18 + 1, None, 10**18 + 2]


@pytest.mark.parametrize(
    "times", ["58:30 59:59 1:00:05", "12:30 15:10 1:00:05", "58:30 59:59 01:00:05", "18:30 19:10.5"]
)
def test_minutes_beside_hours_are_refused(times):
    text = "n,time\n" + "".join(f"1,{time}\n" for time in times.split())
    with pytest.raises(InputError, match=r"Row 2, column 'time'.*ambiguous.*h:mm:ss"):
        read_text(text)
    assert read_text(text, ignore="time")["time"].tolist() == times.split()


@pytest.mark.parametrize(
    ("times", "hours"),
    [
        (["09:30", "10:15:36"], [9.5, 10.26]),
        (["9:30 PM", "1:00:36 AM"], [21.5, 1.01]),
        (["26:30", "7:15", "-1:30"], [26.5, 7.25, -1.5]),
        (["58:30.0", "1:00:36.0", "0:01.8"], [0.975, 1.01, 0.0005]),
        (["0:58:30", "1200:00:00"], [0.975, 1200]),
    ],
)
def test_times_that_are_not_in_doubt_are_hours(times, hours):
    frame = read_text("n,time\n" + "".join(f"1,{time}\n" for time in times))
    assert frame["time"].tolist() == pytest.approx(hours)


@pytest.mark.parametrize("epoch", [CALENDAR_WINDOWS_1900, CALENDAR_MAC_1904])
@pytest.mark.parametrize("form", ["h:mm", "h:mm:ss", "[h]:mm", "mm:ss.0"])
@pytest.mark.parametrize("hours", [[7.5, 26, 48, 0.5 / 3600], [26, 30.5, 2000]])
def test_a_workbooks_times_may_pass_a_day(hours, form, epoch):
    book = openpyxl.Workbook()
    book.epoch = epoch
    book.active.append(["time", "born"])
    for row, value in enumerate(hours, 2):
        book.active.append([value / 24, datetime.date(1904, 3, row)])
        book.active.cell(row, 1).number_format = form
    book.save("t.xlsx")
    frame = evoann.read_table("t.xlsx")
    assert frame["time"].tolist() == pytest.approx(hours)
    assert frame["born"][0] == pd.Timestamp("1904-03-02")


@pytest.mark.parametrize("rows_above", [2, 300])
@pytest.mark.parametrize(
    "lines",
    [
        '1,",a\n2,x,b\n3,",c',
        '",x,a\n\n2,x,b\n",y,c',
        '1,"x,y","\n2,x,"',
        '1,"big,a\n2,x,b\n3,12",c',
    ],
)
def test_stray_quotation_marks_do_not_swallow_rows(lines, rows_above):
    with pytest.raises(InputError, match=f"Row {rows_above + 2} opens a quotation mark"):
        read_text("n,u,v\n" + "5,x,a\n" * rows_above + lines + "\n6,y,b\n")


@pytest.mark.parametrize(
    "cell", ['"', "\nhello, world\n", "12 Main St, Apt 3\nOslo", "I paid\n20, or so", "a\nb,c"]
)
def test_properly_quoted_cells_stay_in_their_row(cell):
    for names in (["n", "note"], ["note", "n"]):
        table = pd.DataFrame({"n": [1, 2, 3, 4], "note": ["x", cell, "y", cell]})[names]
        frame = read_text(table.to_csv(index=False))
        assert (frame["n"].tolist(), frame["note"][3]) == ([1, 2, 3, 4], " ".join(cell.split()))


def test_json_lines_keep_their_columns_past_comments_and_absent_keys():
    lines = [
        "```json",
        "// An export",
        '{"n": 1.0, "y": "p"}',
        '{"n": 2.0, "x": 0.5, "y": "q"}',
        "```",
    ]
    expected = read_text("n,x,y\n1,,p\n2,0.5,q\n")
    pd.testing.assert_frame_equal(read_text("\n".join(lines)), expected)


def test_json_lines_may_be_arrays():
    rows = list(map(json.dumps, TABLE.to_numpy().tolist()))
    expected = read_text(TABLE.to_csv(index=False))
    pd.testing.assert_frame_equal(read_text("\n".join(['["x", "class"]', *rows])), expected)
    unnamed = expected.set_axis(["column 1", "column 2"], axis=1)
    pd.testing.assert_frame_equal(read_text("\n".join(rows)), unnamed)
    with pytest.raises(InputError, match="Line 21 has another form"):
        read_text("\n".join([*rows, "[1]"]))


@pytest.mark.parametrize("indent", [0, 2])
@pytest.mark.parametrize("orient", ["columns", "index", "records", "values", "split", "table"])
def test_a_json_document_is_not_taken_for_a_row(orient, indent):
    for comment in ("", "// An export\n"):
        with pytest.raises(InputError, match="JSON lines"):
            read_text(comment + TABLE.to_json(orient=orient, indent=indent))


def test_text_that_only_resembles_a_json_document_is_read():
    assert list(read_text('{"a": 1, "b": {"c": 2}}')) == ["a", "b.c"]
    assert list(read_text("[id],[size]\n1,2\n3,4\n")) == ["[id]", "[size]"]


@pytest.mark.parametrize("writer", ["pandas", "polars"])
def test_a_partitioned_parquet_folder_is_one_table(writer):
    table = pd.DataFrame(
        {
            "x": np.arange(12) / 4,
            "month": np.repeat([2, 9, 10], 4),
            "site": ["007", "007", "a/b c", "a/b c"] * 3,
            "class": ["p", "q"] * 6,
        }
    )
    if writer == "pandas":
        table.to_parquet("folder", partition_cols=["month", "site"])
    else:
        pl.from_pandas(table).write_parquet("folder", partition_by=["month", "site"])
    Path("folder/_SUCCESS").touch()
    expected = read_text(table.to_csv(index=False))
    pd.testing.assert_frame_equal(evoann.read_table("folder"), expected)


@pytest.mark.parametrize(
    ("stray", "message"), [("notes.csv", "'notes.csv' is not"), ("_delta_log", "deleted rows")]
)
def test_a_folder_with_more_than_parquet_is_refused(stray, message):
    TABLE.to_parquet("folder", partition_cols=["class"])
    Path("folder", stray).write_text("a,b\n1,2\n")
    with pytest.raises(InputError, match=message):
        evoann.read_table("folder")


def test_parquet_keeps_an_unnamed_index_of_times():
    days = pd.date_range("2024-01-01", periods=20)
    TABLE.set_index(days).to_parquet("t.parquet")
    assert evoann.read_table("t.parquet")["index"].tolist() == list(days)


@pytest.mark.parametrize("remark", ["", "# This remark makes the reader repair the file.\n"])
@pytest.mark.parametrize("names", [[" size", "class"], ["class", "  size "], ["# size", "class"]])
@pytest.mark.parametrize(
    "cells", [[1, 2, 3] * 10 + [70, 80, 90] * 10, [" small"] * 30 + [" big one"] * 30]
)
def test_sql_uses_headings_and_cells_with_their_spaces(names, cells, remark):
    classes = ["p"] * 30 + ["q"] * 30
    table = pd.DataFrame({name: classes if name == "class" else cells for name in names})
    Path("t.csv").write_text(table.to_csv(index=False) + remark)
    model = evoann.rules("t.csv", target="class", restarts=1).model
    with closing(sqlite3.connect(":memory:")) as database:
        table.to_sql("t", database)
        found = [x for (x,) in database.execute(f"SELECT {model.rule_set.to_sql()} FROM t")]
    assert found == classes


def test_the_users_own_files_are_never_replaced(cli):
    Path("mine").mkdir()
    for name in ("keep.dat", "mine/rules.html", "mine/rules.sql"):
        Path(name).write_text("a,b\n1,2\n")
    assert (
        cli("fit", "iris", "--out", "keep.dat").code
        == cli("rules", "iris", "--out", "mine").code
        == 2
    )
    assert {path.read_text() for path in Path().rglob("*.*")} == {"a,b\n1,2\n"}


def test_another_table_of_the_same_name_gets_another_folder(cli):
    for place, scale in (("a", 1), ("b", 2), ("a", 1)):
        Path(place).mkdir(exist_ok=True)
        TABLE.assign(x=TABLE["x"] * scale).to_csv(f"{place}/data.csv", index=False)
        assert cli("compare", f"{place}/data.csv", "--learners", "hebb", *QUICK).code == 0
    assert len(list(Path("runs/results").iterdir())) == 2


def test_earlier_learners_stay_and_damage_is_named(cli):
    for learner in ("hebb", "perceptron"):
        cli("compare", "iris", "--learners", learner, "--out", "r", *QUICK)
    assert set(pd.read_csv("r/trials.csv")["learner"]) == {"hebb", "perceptron"}
    with closing(sqlite3.connect("r/results.sqlite")) as store, store:
        store.execute("UPDATE trials SET scores='{'")
    done = cli("report", "r")
    assert (done.code, "results.sqlite" in done.err) == (2, True)
