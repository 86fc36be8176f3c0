"""The files that a study leaves beside its store."""

from pathlib import Path

from evoann.data.writing import atomic_path, write_csv
from evoann.report.comparison import comparison_page
from evoann.report.contests import featured
from evoann.report.findings import Findings
from evoann.report.measures import difference_table
from evoann.report.plots.curves import draw_sheet, views_of
from evoann.report.style import save_figure
from evoann.report.tables import to_latex, to_markdown
from evoann.study.record import StudyRecord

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
    paths = [Path(folder) / name for name in REPORT_FILES]
    trials, curves, differences, markdown, latex, picture, page = paths
    write_csv(record.trials, trials)
    write_csv(record.curves, curves)
    findings = Findings(record)
    write_csv(difference_table(findings.measures), differences)
    _write_text(to_markdown(findings.summary), markdown)
    _write_text(to_latex(findings.summary), latex)
    contests = featured([part.contest for part in findings.parts])
    with atomic_path(picture) as temporary:
        save_figure(draw_sheet(contests, views_of(contests)), temporary, "png")
    _write_text(comparison_page(findings), page)
    return paths


def _write_text(text: str, path: Path) -> None:
    with atomic_path(path) as temporary:
        temporary.write_text(text, encoding="utf-8")
