import json

import pytest


@pytest.fixture
def table(tmp_path):
    rows = (
        f"{n};{'[b]=1+1' if n % 2 else 'b'};x;{n * 7 % 11 or -200},0;2024-01-0{n % 3 + 1}\n"
        for n in range(1, 13)
    )
    path = tmp_path / "table.csv"
    path.write_text("id;class;site;size;day\n" + "".join(rows))
    return path


def test_json_gives_each_columns_kind_and_use(cli, table):
    outcome = cli("inspect", table, "--missing", "-200", "--json")
    document = json.loads(outcome.out)
    assert document["rows"] == 12
    assert [(c["name"], c["kind"], c["missing"], c["use"]) for c in document["columns"]] == [
        ("id", "numeric", 0, "left out: identifier"),
        ("class", "categorical", 0, "target"),
        ("site", "categorical", 0, "left out: constant"),
        ("size", "numeric", 1, "input"),
        ("day", "date", 0, "input"),
    ]
    assert "--delimiter" in outcome.err


def test_labels_are_shown_as_they_are(cli, table):
    shown = cli("inspect", table).out
    assert "12 rows, 5 columns" in shown
    assert "[b]=1+1" in shown


def test_built_in_data_needs_no_file(cli):
    assert "left out" not in (shown := cli("inspect", "xor").out)
    assert "4 rows" in shown


def test_a_mistake_exits_with_a_message(cli, table):
    outcome = cli("inspect", table, "--target", "siz")
    assert (outcome.code, outcome.out) == (2, "")
    assert "Did you mean 'size'" in outcome.err
