"""The files that a study leaves beside its store."""

import logging
from pathlib import Path

from evoann.report.comparison import comparison_page
from evoann.report.contests import featured
from evoann.report.files import write_files
from evoann.report.findings import Findings
from evoann.report.measures import difference_table
from evoann.report.plots.curves import draw_sheet, views_of
from evoann.report.tables import to_latex, to_markdown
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


def write_report(record: StudyRecord, folder: str | Path) -> list[Path]:
    """Write REPORT_FILES, each whole or not at all, and return their paths."""
    folder = Path(folder)
    trials, curves, differences, markdown, latex, picture, page = REPORT_FILES
    write_files(folder, {trials: record.trials, curves: record.curves})  # even if a plot fails
    findings = Findings(record)
    if len(findings.parts) > 1:
        log.info("Drawing the report, which takes a second or so for each table or condition.")
    contests = featured([part.contest for part in findings.parts])
    write_files(
        folder,
        {
            differences: difference_table(findings.measures),
            markdown: to_markdown(findings.summary),
            latex: to_latex(findings.summary),
            picture: draw_sheet(contests, views_of(contests)),
            page: comparison_page(findings),
        },
    )
    return [folder / name for name in REPORT_FILES]
