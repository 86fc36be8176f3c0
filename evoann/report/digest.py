"""A study's summary and verdicts in the terminal."""

from rich.console import Console
from rich.text import Text

from evoann.report.cells import one_line
from evoann.report.findings import ContestFindings, Findings
from evoann.report.terminal import fits, show_table
from evoann.report.verdicts import Verdict
from evoann.study.record import StudyRecord

_MOST_TABLES = 12
_PROSE_WIDTH = 100
_SAID_IN_CAUTIONS = ["Failed", "Diverged", "One class"]
# What a narrow terminal does without, in this order. The page has them all.
_DISPENSABLE = (["Test MSE, final", "Test MSE, picked"], ["Picked at pass"], ["Train MSE, picked"])


def print_summary(record: StudyRecord) -> None:
    findings = Findings(record)
    if not findings.parts:
        _say("No trial has finished.")
    for part in findings.parts:
        if len(findings.parts) <= _MOST_TABLES:
            _print_table(part)
            _warn(part.cautions)
    if len(findings.parts) > 1:
        show_table(findings.overview, "Who is ahead")
        _say(findings.overview_key, "dim")
        _say("")
        if findings.main_condition:
            _say(f"{findings.main_condition}:")
    _print_verdicts(findings.main_verdicts)
    _warn(findings.cautions)


def _print_table(part: ContestFindings) -> None:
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
