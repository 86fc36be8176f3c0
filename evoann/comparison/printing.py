"""A study's answer, summary and verdicts in the terminal."""

from rich.console import Console
from rich.text import Text

from evoann.comparison.report import OVERVIEW_KEY, Report, Section
from evoann.comparison.tables import FLAGS
from evoann.plotting.terminal import fits, show_table
from evoann.plotting.text import one_line

_MOST_TABLES = 12
_PROSE_WIDTH = 100


def print_report(report: Report) -> None:
    if not report.parts:
        _say("No trial has finished.")
    if report.answer:
        _say(" ".join(report.answer), "bold")
        if report.main:
            _say(report.main.basis, "dim")
        _say("")
    if len(report.parts) > 1 and len(overview := report.overview):
        show_table(overview)
        _say(f"{OVERVIEW_KEY}", "dim")
        _say("")
    for part in report.parts if len(report.parts) <= _MOST_TABLES else ():
        _print_table(part)
        _warn(part.cautions)
    if verdicts := report.main_verdicts:
        _say(report.main_condition, "bold")
        _say(verdicts[0].basis, "dim")
        for verdict in verdicts:
            _say(f"{verdict.topic}: {verdict.headline}.")
            _say(verdict.detail, "dim", indent=2)
        _say("")
    _warn(report.cautions)


def _print_table(part: Section) -> None:
    _say(part.contest.title, "bold")
    _say(part.description, "dim")
    _say("")
    table = part.table.drop(columns=list(FLAGS.values()), errors="ignore")  # The cautions say it.
    while not fits(table) and table.shape[1] > 5:  # The page has the last columns too.
        table = table.iloc[:, :-1]
    show_table(table)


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
