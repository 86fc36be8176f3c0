"""Self-contained HTML pages, from each feature's templates."""

import base64
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from evoann import __version__
from evoann.plotting import text as cells


def render_page(template: str, **context: object) -> str:
    """Fill a template, named by its path in the package. Every value in `context` is escaped."""
    return _environment().get_template(template).render(version=__version__, **context)


def _data_uri(png: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"


@cache
def _environment() -> Environment:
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
