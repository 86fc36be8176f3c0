"""Writes evoann/keywords.pyi. After a change to the options, run `python -m tests.keywords`."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path

import evoann

STUB = Path(evoann.__file__).with_name("keywords.pyi")
HEADER = """\
# The options that public functions take as **settings, for editors and type checkers.
# Do not edit. `python -m tests.keywords` writes this from the fields of the settings classes.
# ruff: noqa: E501
# fmt: off
from collections.abc import {containers}
from typing import Any, Literal, TypedDict

from pydantic import JsonValue
"""


def functions_with_options() -> Iterator[tuple[str, object]]:
    """Each public function or constructor that `documented` has given more parameters."""
    for name in sorted(evoann.__all__):
        public = getattr(evoann, name)
        function = public.__init__ if inspect.isclass(public) else public
        if inspect.isfunction(function) and "__signature__" in vars(function):
            owner = function.__qualname__.partition(".")[0]
            yield re.sub(r"(?:^|_)(.)", lambda x: x[1].upper(), owner), function


def stub_text() -> str:
    classes = ""
    for name, function in dict(functions_with_options()).items():
        code = function.__code__
        written = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        classes += f"\nclass {name}(TypedDict, total=False):\n"
        for option in inspect.signature(function).parameters.values():
            if option.name not in written:
                classes += f"    {option.name}: {option.annotation}\n"
    containers = [x for x in ("Callable", "Iterable", "Mapping", "Sequence") if f"{x}[" in classes]
    return HEADER.format(containers=", ".join(containers)) + classes


if __name__ == "__main__":
    STUB.write_text(stub_text())
