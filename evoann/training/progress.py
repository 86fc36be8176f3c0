"""A progress bar for one fit, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def progress_bar(label: str) -> Iterator[tuple[Callable[..., None]]]:
    """The training callbacks that move a bar, for as long as the block runs."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    name, passes = TextColumn("{task.description}", markup=False), "{task.completed:,.0f} passes"
    columns = (name, BarColumn(), TextColumn(passes), TimeElapsedColumn())
    with Progress(
        *columns, console=Console(stderr=True), redirect_stdout=False, redirect_stderr=False
    ) as bar:
        task = bar.add_task(label, total=None)

        def advance(record: dict[str, Any], genome: object) -> None:
            bar.update(task, completed=record["cost"], total=record["budget"])

        yield (advance,)
