"""Results go to standard output; notes, progress and errors go to standard error."""

import json
import logging
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from evoann.errors import GuessWarning

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def show_note(text: str) -> None:
    print(_CONTROL_CHARACTERS.sub("?", text), file=sys.stderr)


def print_json(document: object) -> None:
    """Print one strict JSON document. NaN becomes null, and numpy values become plain ones."""
    from pydantic_core import to_json

    def plain(value: object) -> object:
        return value.tolist() if hasattr(value, "tolist") else str(value)

    # JSON's own escapes hold in any terminal's encoding.
    strict = json.loads(to_json(document, inf_nan_mode="null", fallback=plain))
    print(json.dumps(strict, indent=2))


def show_result(result: Any, as_json: bool, note: str, **facts: object) -> None:
    """Print a result for people, or with `facts` as JSON, and then say where its files are."""
    print_json(facts | result.to_dict()) if as_json else result.show()
    show_note(note)


class _NoteHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        show_note(record.getMessage())


@contextmanager
def showing_notes() -> Iterator[None]:
    """Print what the package logs while a command runs."""
    logger, handler = logging.getLogger("evoann"), _NoteHandler()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        # Guesses are logged too, and need not be printed twice.
        with warnings.catch_warnings(action="ignore", category=GuessWarning):
            yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
