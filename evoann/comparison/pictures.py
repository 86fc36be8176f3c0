"""A page's figures as PNG and PDF files, drawn on several cores where that is possible."""

import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from fontTools import subset
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont
from matplotlib.text import Text

from evoann.compute.workers import in_workers, may_fork
from evoann.plotting.files import write_files
from evoann.plotting.style import FONT, SOFTWARE, Image, Plot, image_of

Drawing = Callable[[], Figure]

_COMMON_LETTERS = frozenset([*map(chr, range(32, 127)), *"\N{MINUS SIGN}²…"])


class Picture(NamedTuple):
    title: str
    image: Image
    pdf: bytes


def draw_pictures(drawings: Sequence[Drawing], jobs: int = 1) -> Iterator[Picture]:
    """In order, and with few figures in memory at a time. Other cores begin at once."""
    calls = [partial(_picture, drawing) for drawing in drawings]
    if (jobs := min(jobs, len(calls))) > 1 and may_fork():
        prepare()
        return iter(in_workers(calls, jobs, ordered=True, fork=True))
    return (call() for call in calls)


def save_pictures(
    folder: Path, pictures: Iterable[Picture], places: Iterable[str]
) -> list[Picture]:
    """Name each after its place and title, and then remove the figures of an earlier page."""
    saved: dict[str, Picture] = {}
    for picture, place in zip(pictures, places, strict=True):
        stem = (
            re.sub(r"[\W_]+", "-", f"{place} {picture.title}".lower()).strip("-")[:60] or "figure"
        )
        names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
        saved[name := next(name for name in names if name not in saved)] = picture
        write_files(folder, {f"{name}.png": picture.image.png, f"{name}.pdf": picture.pdf})
    for path in list(folder.glob("*.png")):
        if path.stem not in saved and SOFTWARE.encode() in path.read_bytes()[:200]:
            write_files(folder, {path.name: None, f"{path.stem}.pdf": None})
    return list(saved.values())


@cache
def prepare() -> None:
    """Load all that drawing needs, so that forked workers need not each do so."""
    figure = Plot((1, 1))
    figure.add_subplot()
    _picture(lambda: figure)


def _picture(drawing: Drawing) -> Picture:
    figure = drawing()
    image, (whole, small, _) = image_of(figure), _fonts()
    for text in figure.findobj(Text):
        font = text.get_fontproperties().copy()  # The original is a key in matplotlib's cache.
        if (
            _COMMON_LETTERS.issuperset(text.get_text())
            and findfont(text.get_fontproperties()) == whole
        ):
            font.set_file(small)
            text.set_fontproperties(font)
    figure.savefig(pdf := io.BytesIO(), format="pdf", dpi=200, facecolor="white")
    ax = figure.axes[0]
    title = str(figure.get_label()) or f"{ax.get_title('left')} by {ax.get_xlabel()}"
    return Picture(title, image, pdf.getvalue())


@cache
def _fonts() -> tuple[str, Path, TemporaryDirectory]:
    """The usual font's file, a copy with the common letters alone, and that copy's folder.

    Most of the time to write a PDF would otherwise go to cutting down the whole font again.
    """
    whole, folder = findfont(FontProperties(family=[FONT])), TemporaryDirectory()
    options = subset.Options(glyph_names=True, notdef_outline=True, legacy_kern=True)
    options.drop_tables += ["FFTM", "MATH", "GDEF", "GPOS", "GSUB"]  # Its older kerning stays.
    with subset.load_font(whole, options, lazy=True) as font:
        subsetter = subset.Subsetter(options)
        subsetter.populate(text="".join(_COMMON_LETTERS))
        subsetter.subset(font)
        font.save(small := Path(folder.name, "common.ttf"))
    return whole, small, folder
