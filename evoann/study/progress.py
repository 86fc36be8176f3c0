"""How far a run has come: a bar in a terminal or a notebook, and now and then a line in a log."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from rich import progress
from rich.console import Console

log = logging.getLogger(__name__)

_LOG_SECONDS = 30


@contextmanager
def showing_progress(done: int, total: int, wanted: bool) -> Iterator[Callable[[bool], None]]:
    """Yields what to call after each trial, with whether it succeeded."""
    console = Console(stderr=True)
    can_draw = bool(find_spec("ipywidgets")) if console.is_jupyter else console.is_terminal
    bar = progress.Progress(
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        "trials{task.description}",
        progress.TimeElapsedColumn(),
        "so far,",
        progress.TimeRemainingColumn(),
        "to go",
        console=console,
        refresh_per_second=3,  # Drawing holds the interpreter lock, which a timed trial needs.
        speed_estimate_period=3600,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
        disable=not (wanted and can_draw),
    )
    task = bar.add_task("", total=total, completed=done)
    failed, logged = 0, time.monotonic()

    def advance(ok: bool) -> None:
        nonlocal done, failed, logged
        done, failed = done + 1, failed + (not ok)
        note = f" ({failed} failed)" if failed else ""
        bar.update(task, completed=done, description=note)
        if wanted and not can_draw and time.monotonic() - logged > _LOG_SECONDS:
            log.info("%d of %d trials%s", done, total, note)
            logged = time.monotonic()

    with bar:
        yield advance
