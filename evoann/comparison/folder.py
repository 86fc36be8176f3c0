"""The files that a study leaves beside its store."""

import logging
from pathlib import Path

from evoann.comparison.answers import answer_table
from evoann.comparison.contests import featured
from evoann.comparison.measures import difference_table
from evoann.comparison.page import comparison_page
from evoann.comparison.plots.overview import draw_opening
from evoann.comparison.report import Report
from evoann.comparison.tables import to_latex, to_markdown
from evoann.plotting.files import FigureFolder, write_files

log = logging.getLogger(__name__)

FIGURES = "figures"
REPORT_FILES = (
    *("trials.csv", "curves.csv", "answers.csv", "differences.csv"),
    *("summary.md", "summary.tex", "curves.png", "report.html", FIGURES),
)


def write_report(report: Report, folder: Path, tables_only: bool = False) -> list[Path]:
    """Write REPORT_FILES, each whole or not at all, and return their paths."""
    trials, curves, answers, differences, markdown, latex, picture, page, _ = REPORT_FILES
    write_files(folder, {trials: report.record.trials, curves: report.record.curves})
    if tables_only:
        return [folder / trials, folder / curves]
    if len(report.parts) > 1:
        log.info("Drawing the report, which takes a second or so for each table or condition.")
    with FigureFolder(folder / FIGURES) as figures:
        files = {
            answers: answer_table(report.answers),
            differences: difference_table(report.measures),
            markdown: to_markdown(report.contests),
            latex: to_latex(report.contests),
            picture: draw_opening(featured(report.contests)),
            page: comparison_page(report, figures),
        }
    write_files(folder, files)
    return [folder / name for name in REPORT_FILES]
