"""Writing a command's folder of results, with its self-contained HTML page."""

import base64
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import pandas as pd

from evoann import __version__
from evoann.plotting import text as cells
from evoann.storage.archive import Archive, write_archive
from evoann.storage.writing import atomic_path, write_csv

if TYPE_CHECKING:
    from jinja2 import Environment

Content: TypeAlias = str | bytes | pd.DataFrame | Archive | None


def write_files(folder: Path, files: Mapping[str, Content]) -> None:
    """Write each file atomically. A content of None deletes the file left by an earlier run."""
    for name, content in files.items():
        path = folder / name
        match content:
            case None:
                path.unlink(missing_ok=True)
            case pd.DataFrame():
                write_csv(content, path)
            case Archive():
                write_archive(content, path)
            case _:
                with atomic_path(path) as draft:
                    draft.write_bytes(content.encode() if isinstance(content, str) else content)


def render_page(template: str, **context: object) -> str:
    """Fill a template, named by its path in the package. Every value in `context` is escaped."""
    return _environment().get_template(template).render(version=__version__, **context)


def _data_uri(png: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("evoann", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        data_uri=_data_uri,
        text_table=cells.text_table,
        number=cells.number,
        percent=cells.percent,
        counted=cells.counted,
    )
    return environment
