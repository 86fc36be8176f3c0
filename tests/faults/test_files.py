"""Files that were misread, or lost."""

import gzip
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import evoann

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
