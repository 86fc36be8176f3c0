import numpy as np
import pandas as pd
import pytest
from rich.cells import cell_len

from evoann.comparison.printing import print_report
from evoann.comparison.report import Report
from evoann.comparison.tables import column_key, to_latex
from evoann.plotting.terminal import show_table
from evoann.plotting.text import cell


def print_summary(record):
    print_report(Report(record))


@pytest.fixture(autouse=True)
def eighty_columns(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.delenv("FORCE_COLOR", raising=False)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.012345, "0.0123"),
        (0.9996, "1.00"),
        (12345.6, "12,346"),
        (1.5e-7, "1.50e-7"),
        (-0.0, "0"),
        (np.inf, "inf"),
        (np.nan, "\N{EN DASH}"),
        (np.int64(20000), "20,000"),
        (np.True_, "yes"),
    ],
)
def test_cells(value, text):
    assert cell(value) == text


def test_a_wide_table_loses_no_cell(capsys):
    numbers = {f"a long heading {place}": [1000 + place] for place in range(25)}
    show_table(pd.DataFrame({"name": ["中文"], **numbers}))
    printed = capsys.readouterr().out
    assert all(f"1,{place:03}" in printed for place in range(25))
    assert max(map(cell_len, printed.splitlines())) <= 80


def test_names_are_neither_markup_nor_escape_codes(capsys, study):
    print_summary(study({"[/red]:smile:": 0.7, "a\x1b[2Jb": 0.9}, datasets=["[bold]\x07"]))
    printed = capsys.readouterr().out
    assert "[/red]:smile:" in printed
    assert "[bold]" in printed
    assert not {"\x1b", "\x07"} & set(printed)


def test_the_summary_names_the_best_learner_where_a_family_is_missing(capsys, study):
    print_summary(study({"ga": 0.7, "hill-climb": 0.9}, missing=2))
    printed = capsys.readouterr().out
    assert "(trivial)" in printed
    assert "Test accuracy: hill-climb is clearly best" in printed
    assert "2 trials still to run" in printed
    assert max(map(len, printed.splitlines())) <= 80


def test_the_answer_comes_first(capsys, study):
    print_summary(study())
    assert capsys.readouterr().out.startswith("Gradients score better here")


def test_a_printed_sweep_answers_for_every_value(capsys, study):
    def swap(trial):
        if trial["hidden"] == "4" and trial["learner"] == "ga":
            trial["test_accuracy"] += 0.29

    print_summary(study(hidden=["4", "16"], change=swap))
    assert " ".join(capsys.readouterr().out.split()).startswith(
        "Evolution scores better with hidden = 4; gradients score better with hidden = 16."
    )


def test_families_come_before_learners_and_every_column_is_explained(capsys, study):
    print_summary(record := study({"ga": 0.7, "es": 0.75, "adam": 0.9}))
    printed = " ".join(capsys.readouterr().out.split())
    assert printed.index("Evolution ga and es 7") < printed.index("ga † ")
    assert "so this can exceed the budget of 1,000" in printed
    report = Report(record)
    tables = report.parts[0].families, report.parts[0].learners
    named = {
        x for line in column_key(report.contests, *tables) for x in line.split(":")[0].split(", ")
    }
    assert {name for table in tables for name in table.columns[1:]} <= named
    assert "can exceed the budget" in to_latex(report.contests)
