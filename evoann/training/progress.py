"""Following a run: watchers that the driver calls after its steps, and the progress bar."""

import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from math import inf
from time import monotonic
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from evoann.training.monitor import Monitor

FIRST_STEPS = 5
"""Watchers are called after every step up to this one. Later, one call may cover several."""
_DRAW_SECONDS, _LINE_SECONDS = 0.1, 30


class Watcher:
    """Follows runs without changing them. Unlike a callback, it does not slow a quick search."""

    def begin(self, monitor: "Monitor") -> None:
        """Called before the first step."""

    def after_steps(self, monitor: "Monitor") -> None:
        """Called after a step, or after about a millisecond's steps."""

    def end(self, monitor: "Monitor", result: np.ndarray) -> None:
        """Called with the candidate that the run returns."""


class StopWatchedRun(BaseException):
    """Raised by a watcher to end a run. `except Exception` does not count it as a failure."""


active_watchers: ContextVar[tuple[Watcher, ...]] = ContextVar("active_watchers", default=())


@contextmanager
def watching(*watchers: Watcher) -> Iterator[None]:
    """Let these watchers, and no others, follow the runs that the block starts."""
    token = active_watchers.set(watchers)
    try:
        yield
    finally:
        active_watchers.reset(token)


def share_done(monitor: "Monitor") -> float:
    """How far a run has come towards its nearest limit, from 0 to 1. Always 0 if it has none."""
    budget, stopping = monitor.problem.budget, monitor.stopping
    return max(
        budget.cost / budget.limit,
        monitor.steps / (stopping.max_steps or inf),
        monitor.seconds / (stopping.max_seconds or inf),
    )


@contextmanager
def progress_bar(wanted: bool = True, always: bool = False) -> Iterator[Callable[..., None]]:
    """Give a function `show(done, total, text)`, which writes to standard error.

    In a terminal or a notebook it draws a bar. Elsewhere it prints the text every 30 seconds.
    With `always`, it draws the bar anywhere, and leaves the finished bar on the screen.
    """
    draws = wanted and (always or sys.stderr.isatty() or "ipykernel" in sys.modules)
    bar = _bar(always) if draws else None
    task = bar and bar.add_task("", total=None)
    shown_at = -inf if draws else monotonic()  # A bar starts at once, and lines after a wait.

    def show(done: float, total: float | None, text: str) -> None:
        nonlocal shown_at
        if wanted and monotonic() - shown_at >= (_DRAW_SECONDS if draws else _LINE_SECONDS):
            shown_at = monotonic()
            if bar:
                bar.update(task, completed=done, total=total, description=text, refresh=True)
            else:
                print(text, file=sys.stderr, flush=True)

    with bar or nullcontext():
        yield show


def _bar(stays: bool) -> Any:
    state = random.getstate()
    from rich import console, progress

    random.setstate(state)  # Importing rich draws a number from the global generator.
    return progress.Progress(
        progress.BarColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.TimeRemainingColumn(),
        console=console.Console(stderr=True),
        auto_refresh=False,
        transient=not stays,
        redirect_stdout=False,
        speed_estimate_period=3600,
    )


@contextmanager
def progress_callbacks(unit: str, wanted: bool) -> Iterator[tuple[Callable[..., None], ...]]:
    """Give a tuple with a training callback that moves a bar. It is empty unless `wanted`."""
    if not wanted:
        yield ()
        return
    with progress_bar(always=True) as show:

        def advance(record: Any, genome: object) -> None:
            cost, budget = record["cost"], record["budget"]
            show(cost, budget, f"{cost:,.0f}{f'/{budget:,.0f}' if budget else ''} {unit}")

        yield (advance,)
