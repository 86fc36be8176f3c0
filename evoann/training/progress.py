"""How far a run has come: a bar in a terminal or a notebook, and now and then a line in a log."""

import logging
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from time import monotonic
from typing import Any

log = logging.getLogger(__name__)

_DRAW_SECONDS, _LOG_SECONDS = 0.1, 30


@contextmanager
def progress_bar(
    unit: str, wanted: bool = True, always: bool = False
) -> Iterator[Callable[..., None]]:
    """Gives `show(done, total, remark="")`, which draws on standard error.

    `always` draws wherever that leads, and leaves the last bar standing.
    Only that call draws. A thread that redrew the bar would slow the learner being timed.
    """
    draws = wanted and (always or sys.stderr.isatty() or "ipykernel" in sys.modules)
    bar, shown_at = _bar(always) if draws else None, monotonic()
    task = bar and bar.add_task(unit, total=None)

    def show(done: float, total: float | None, remark: str = "") -> None:
        nonlocal shown_at
        if wanted and monotonic() - shown_at >= (_DRAW_SECONDS if draws else _LOG_SECONDS):
            shown_at = monotonic()
            text = f"{done:,.0f}{f'/{total:,.0f}' if total else ''} {unit}{remark}"
            if bar:
                bar.update(task, completed=done, total=total, description=text, refresh=True)
            else:
                log.info("%s", text)

    with bar or nullcontext():
        yield show


def _bar(stays: bool) -> Any:
    state = random.getstate()
    from rich import console, progress

    random.setstate(state)  # The import draws a number.
    return progress.Progress(
        progress.BarColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.TimeRemainingColumn(),
        console=console.Console(stderr=True),
        auto_refresh=False,
        transient=not stays,
        redirect_stdout=False,
    )


@contextmanager
def progress_callbacks(unit: str, wanted: bool) -> Iterator[tuple[Callable[..., None], ...]]:
    """The training callbacks that move a bar, for as long as the block runs."""
    if not wanted:
        yield ()
        return
    with progress_bar(unit, always=True) as show:

        def advance(record: Any, genome: object) -> None:
            show(record["cost"], record["budget"])

        yield (advance,)
