"""How far a run has come: a bar in a terminal or a notebook, and now and then a line in a log.

The bar is drawn between trials. A thread that redrew it would be billed to the learner being timed.
"""

import logging
import shutil
import sys
import time
from datetime import timedelta
from typing import Self

log = logging.getLogger(__name__)

_WIDTH = 24
_DRAW_SECONDS, _LOG_SECONDS = 0.1, 30


class Progress:
    def __init__(self, done: int, total: int, wanted: bool) -> None:
        self._before = self._done = done
        self._total, self._failed, self._wanted = total, 0, wanted
        self._draws = wanted and (sys.stderr.isatty() or "ipykernel" in sys.modules)
        self._began = self._shown = time.monotonic()
        self._drawn = 0

    def __enter__(self) -> Self:
        self._draw(self._bar())
        return self

    def __exit__(self, *_: object) -> None:
        self._draw("", end="\r")

    def advance(self, ok: bool) -> None:
        self._done += 1
        self._failed += not ok
        pause = _DRAW_SECONDS if self._draws else _LOG_SECONDS
        if self._wanted and time.monotonic() - self._shown >= pause:
            self._shown = time.monotonic()
            self._draw(self._bar()) if self._draws else log.info("%s", self._count())

    def _count(self) -> str:
        text = f"{self._done:,}/{self._total:,} trials"
        if self._failed:
            text += f", {self._failed:,} failed"
        if ran := self._done - self._before:
            left = (time.monotonic() - self._began) / ran * (self._total - self._done)
            text += f", {timedelta(seconds=round(left))} to go"
        return text

    def _bar(self) -> str:
        filled = "━" * (_WIDTH * self._done // self._total)
        return f"{filled:·<{_WIDTH}} {self._count()}"[: shutil.get_terminal_size().columns - 1]

    def _draw(self, line: str, end: str = "") -> None:
        if self._draws:
            print(f"\r{line:<{self._drawn}}", end=end, file=sys.stderr, flush=True)
            self._drawn = len(line)
