"""The files that a study leaves beside its store."""

import io
import logging
import re
from collections.abc import Container
from importlib import import_module
from itertools import count
from pathlib import Path

from evoann.comparison.answers import answer_table
from evoann.comparison.measures import difference_table
from evoann.comparison.report import Report
from evoann.comparison.tables import to_latex, to_markdown
from evoann.plotting.files import Content, write_files

log = logging.getLogger(__name__)

REPORT_FILES = (
    *("trials.csv", "curves.csv", "answers.csv", "differences.csv"),
    *("summary.md", "summary.tex", "curves.png", "report.html", "figures"),
)
_MANY_FIGURES = 20


def write_report(
    report: Report, folder: Path, tables_only: bool = False, pdf: bool = False
) -> list[Path]:
    """Write REPORT_FILES, each one atomically, and return their paths."""
    trials, curves, answers, differences, markdown, latex, opening, page, figures = REPORT_FILES
    write_files(folder, {trials: report.record.trials, curves: report.record.curves})
    if tables_only:
        return [folder / trials, folder / curves]

    from evoann.comparison.page import comparison_page, exhibits  # These import matplotlib.
    from evoann.plotting.style import SOFTWARE, image_of

    shown, images, names = exhibits(report), {}, set[str]()
    if len(shown) > _MANY_FIGURES:
        log.info("Drawing the report's %d figures.", len(shown))
    for exhibit in shown:
        names.add(name := _file_name(exhibit.name, names))
        images[exhibit] = image_of(figure := exhibit.draw())
        document = io.BytesIO()
        if pdf:
            figure.savefig(document, format="pdf", dpi=200, facecolor="white")
        # Without `pdf`, an earlier report's PDF is deleted, because it may show other results.
        files = {f"{name}.png": images[exhibit].png, f"{name}.pdf": document.getvalue() or None}
        write_files(folder / figures, files)
    for path in list((folder / figures).glob("*.png")):
        if path.stem not in names and SOFTWARE.encode() in path.read_bytes()[:200]:
            write_files(path.parent, {path.name: None, f"{path.stem}.pdf": None})
    texts: dict[str, Content] = {
        answers: answer_table(report.answers),
        differences: difference_table(report.measures),
        markdown: to_markdown(report.contests),
        latex: to_latex(report.contests),
        opening: images[shown[0]].png if shown else None,
        page: comparison_page(report, images),
    }
    write_files(folder, texts)
    return [folder / name for name in REPORT_FILES if (folder / name).exists()]


def _file_name(title: str, taken: Container[str]) -> str:
    stem = re.sub(r"[\W_]+", "-", title.lower()).strip("-")[:60] or "figure"
    names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    return next(name for name in names if name not in taken)


def prepare_to_draw() -> None:
    """Import matplotlib now. A study calls this while it waits for its workers."""
    import_module("evoann.comparison.page")
