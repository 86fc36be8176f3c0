"""The files that a study leaves beside its store."""

import logging
from pathlib import Path

from evoann.comparison.answers import answer_table
from evoann.comparison.contests import featured
from evoann.comparison.measures import difference_table
from evoann.comparison.report import Report
from evoann.comparison.tables import to_latex, to_markdown
from evoann.compute.workers import cancelling
from evoann.plotting.files import write_files

log = logging.getLogger(__name__)

REPORT_FILES = (
    *("trials.csv", "curves.csv", "answers.csv", "differences.csv"),
    *("summary.md", "summary.tex", "curves.png", "report.html", "figures"),
)


def write_report(
    report: Report, folder: Path, tables_only: bool = False, jobs: int = 1
) -> list[Path]:
    """Write REPORT_FILES, each whole or not at all, and return their paths."""
    trials, curves, answers, differences, markdown, latex, opening, page, figures = REPORT_FILES
    records = {trials: report.record.trials, curves: report.record.curves}
    if tables_only:
        write_files(folder, records)
        return [folder / trials, folder / curves]

    from evoann.comparison.gallery import Gallery  # These import matplotlib.
    from evoann.comparison.page import comparison_page
    from evoann.comparison.pictures import draw_pictures, save_pictures
    from evoann.comparison.plots.overview import draw_opening
    from evoann.plotting.style import image_of

    if len(report.parts) > 1:
        log.info("Drawing the report, which takes a second or so for each table or condition.")
    gallery = Gallery(report)
    with cancelling(draw_pictures(list(gallery.places), jobs)) as drawn:
        files = {
            answers: answer_table(report.answers),
            differences: difference_table(report.measures),
            markdown: to_markdown(report.contests),
            latex: to_latex(report.contests),
            opening: image_of(draw_opening(featured(report.contests))).png,
        }
        write_files(folder, records | files)
        pictures = save_pictures(folder / figures, drawn, gallery.places.values())
    write_files(folder, {page: comparison_page(report, gallery, pictures)})
    return [folder / name for name in REPORT_FILES]


def prepare_to_draw() -> None:
    from evoann.comparison.pictures import prepare

    prepare()
