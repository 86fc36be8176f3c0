"""How far a run has come: a bar in a terminal or a notebook, and now and then a line in a log."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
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
    from rich import console, progress

    draws = wanted and (always or sys.stderr.isatty() or "ipykernel" in sys.modules)
    bar = progress.Progress(
        progress.BarColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.TimeRemainingColumn(),
        console=console.Console(stderr=True),
        auto_refresh=False,
        transient=not always,
        redirect_stdout=False,
        disable=not draws,
    )
    task, shown_at = bar.add_task(unit, total=None), monotonic()

    def show(done: float, total: float | None, remark: str = "") -> None:
        nonlocal shown_at
        if wanted and monotonic() - shown_at >= (_DRAW_SECONDS if draws else _LOG_SECONDS):
            shown_at = monotonic()
            text = f"{done:,.0f}{f'/{total:,.0f}' if total else ''} {unit}{remark}"
            bar.update(task, completed=done, total=total, description=text, refresh=True)
            if not draws:
                log.info("%s", text)

    with bar:
        yield show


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
