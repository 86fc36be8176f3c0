"""A study's summary and verdicts in the terminal."""

from rich.console import Console
from rich.text import Text

from evoann.comparison.report import Report, Section
from evoann.comparison.verdicts import Verdict
from evoann.plotting.terminal import fits, show_table
from evoann.plotting.text import one_line
from evoann.study.record import StudyRecord

_MOST_TABLES = 12
_PROSE_WIDTH = 100
_SAID_IN_CAUTIONS = ["Failed", "Diverged", "One class"]
# What a narrow terminal does without, in this order. The page has them all.
_DISPENSABLE = (["Test MSE, final", "Test MSE, picked"], ["Picked at pass"], ["Train MSE, picked"])


def print_summary(record: StudyRecord) -> None:
    report = Report(record)
    if not report.parts:
        _say("No trial has finished.")
    for part in report.parts:
        if len(report.parts) <= _MOST_TABLES:
            _print_table(part)
            _warn(part.cautions)
    if len(report.parts) > 1:
        show_table(report.overview, "Who is ahead")
        _say(report.overview_key, "dim")
        _say("")
        if report.main_condition:
            _say(f"{report.main_condition}:")
    _print_verdicts(report.main_verdicts)
    _warn(report.cautions)


def _print_table(part: Section) -> None:
    _say(part.contest.title, "bold")
    _say(part.description, "dim")
    _say("")
    table = part.table.drop(columns=_SAID_IN_CAUTIONS, errors="ignore")
    for headings in _DISPENSABLE:
        if not fits(table):
            table = table.drop(columns=headings, errors="ignore")
    show_table(table)


def _print_verdicts(verdicts: list[Verdict]) -> None:
    for verdict in verdicts:
        _say(f"{verdict.topic}: {verdict.headline}", "bold")
        _say(verdict.detail, indent=2)
        _say(verdict.basis, "dim", indent=2)
        _say("")


def _warn(cautions: list[str]) -> None:
    for caution in cautions:
        _say(f"! {caution}", "yellow")
    if cautions:
        _say("")


def _say(text: str, style: str = "", indent: int = 0) -> None:
    console = Console(highlight=False)
    width = min(console.width, _PROSE_WIDTH) - indent
    for line in Text(one_line(text), style).wrap(console, width):
        line.rstrip()
        console.print(" " * indent, line, sep="")
