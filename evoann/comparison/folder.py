"""The files that a study leaves beside its store."""

import logging
from pathlib import Path

from evoann.comparison.contests import featured
from evoann.comparison.measures import difference_table
from evoann.comparison.page import comparison_page
from evoann.comparison.plots.curves import draw_sheet, views_of
from evoann.comparison.report import Report
from evoann.comparison.tables import to_latex, to_markdown
from evoann.plotting.files import write_files
from evoann.study.record import StudyRecord

log = logging.getLogger(__name__)

REPORT_FILES = (
    "trials.csv",
    "curves.csv",
    "differences.csv",
    "summary.md",
    "summary.tex",
    "curves.png",
    "report.html",
)


def write_report(record: StudyRecord, folder: str | Path, tables_only: bool = False) -> list[Path]:
    """Write REPORT_FILES, each whole or not at all, and return their paths."""
    folder = Path(folder)
    trials, curves, differences, markdown, latex, picture, page = REPORT_FILES
    write_files(folder, {trials: record.trials, curves: record.curves})  # even if a plot fails
    if tables_only:
        return [folder / trials, folder / curves]
    report = Report(record)
    if len(report.parts) > 1:
        log.info("Drawing the report, which takes a second or so for each table or condition.")
    contests = featured([part.contest for part in report.parts])
    write_files(
        folder,
        {
            differences: difference_table(report.measures),
            markdown: to_markdown(report.summary),
            latex: to_latex(report.summary),
            picture: draw_sheet(contests, views_of(contests)),
            page: comparison_page(report),
        },
    )
    return [folder / name for name in REPORT_FILES]
