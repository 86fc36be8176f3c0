"""A study's answer and tables in the terminal."""

import io

import pandas as pd
from rich.console import Console
from rich.text import Text

from evoann.comparison.report import OVERVIEW_KEY, POOLED_KEY, Report, Section
from evoann.comparison.tables import TROUBLES, column_key, score_key, score_table
from evoann.plotting.terminal import fits, show_table
from evoann.plotting.text import one_line

_MOST_SECTIONS = 12
_PROSE_WIDTH = 100


def print_report(report: Report, console: Console | None = None) -> None:
    console = console or Console(highlight=False)
    if not report.parts:
        _say(console, ["No trial has finished."])
    if len(report.parts) > 1:
        _say(console, [" ".join(report.answer)], "bold")
        for table, key in ((report.overview, OVERVIEW_KEY), (report.pooled_rows, POOLED_KEY)):
            if len(table):
                show_table(table, console=console)
                _say(console, [key], "dim")
    if len(report.parts) > _MOST_SECTIONS:
        show_table(score_table(report.contests), console=console)
        _say(console, [score_key(report.contests)], "dim")
        for part in report.parts:
            _warn(console, [f"{part.contest.title}: {text}" for text in part.cautions])
    else:
        tables = [x for part in report.parts for x in _print_section(console, report, part)]
        _say(console, column_key(report.contests, *tables), "dim")
    _warn(console, report.cautions)


def report_text(report: Report) -> str:
    """What `print_report` prints, as plain text."""
    stream = io.StringIO()
    plain = Console(file=stream, width=_PROSE_WIDTH, force_terminal=False, force_jupyter=False)
    print_report(report, plain)
    return "\n".join(line.rstrip() for line in stream.getvalue().splitlines()).rstrip()


def _print_section(console: Console, report: Report, part: Section) -> list[pd.DataFrame]:
    """Returns the tables as they were printed, for their key."""
    description = [f"{part.contest.title}: {part.description}"]
    if len(report.parts) > 1:
        _say(console, description, "bold underline")
        description = []
    _say(console, [" ".join(part.answer)], "bold")
    _warn(console, part.cautions)
    learners = part.learners.drop(columns=list(TROUBLES), errors="ignore")  # The cautions say it.
    while not fits(learners, console) and learners.shape[1] > 5:  # The page has every column.
        learners = learners.iloc[:, :-1]
    tables = [table for table in (part.families, learners) if len(table)]
    for table in tables:
        show_table(table, console=console)
    _say(console, [" ".join([*description, *part.basis])], "dim")
    return tables


def _warn(console: Console, cautions: list[str]) -> None:
    _say(console, [f"! {caution}" for caution in cautions], "yellow")


def _say(console: Console, paragraphs: list[str], style: str = "") -> None:
    """Print each paragraph wrapped, and then an empty line if there was any."""
    for paragraph in filter(None, paragraphs):
        for line in Text(one_line(paragraph), style).wrap(
            console, min(console.width, _PROSE_WIDTH)
        ):
            line.rstrip()
            console.print(line)
    if any(paragraphs):
        console.print()
