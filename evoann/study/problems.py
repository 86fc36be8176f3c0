"""The kinds of problem that a study takes, and how each source becomes an experiment."""

import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from evoann.control.experiment import ControlExperiment
from evoann.control.sources import is_task, task_of
from evoann.data.dataset import Dataset, load_dataset
from evoann.data.sources import is_built_in, is_table, source_name
from evoann.data.splits import settled
from evoann.data.table_options import DataOptions
from evoann.errors import InputError
from evoann.study.specification import Setup
from evoann.tables.experiment import TableExperiment
from evoann.training.experiment import Experiment, SeededExperiment
from evoann.training.problem import Problem

log = logging.getLogger(__name__)


class Loader:
    """Turns sources into experiments. Those that differ only by a sweep share one table."""

    def __init__(self) -> None:
        self._tables: list[tuple[tuple[str, object, DataOptions], Dataset]] = []

    def load(self, name: str, source: Any, setup: Setup) -> Experiment:
        return kind_of(source).load(self, name, source, setup)

    def _table(self, name: str, source: Any, setup: Setup) -> Experiment:
        key = name, source if isinstance(source, str | Path) else None, setup.data
        dataset = next((held for other, held in self._tables if other == key), None)
        if dataset is None:
            if self._tables and self._tables[-1][0][0] != name:
                log.info("Reading %s", name)
            self._tables.append((key, dataset := load_dataset(source, setup.data, name=name)))
        return TableExperiment(
            dataset, settled(setup.splitting, dataset), setup.network, setup.design.score
        )

    def _control(self, name: str, source: Any, setup: Setup) -> Experiment:
        return ControlExperiment(task_of(source), setup.network)

    def _problem(self, name: str, source: Any, setup: Setup) -> Experiment:
        return SeededExperiment(source)


class ProblemKind(NamedTuple):
    accepts: Callable[[Any], bool]
    name: Callable[[Any], str]
    load: Callable[[Loader, str, Any, Setup], Experiment]


KINDS = [
    ProblemKind(lambda source: isinstance(source, Problem), lambda x: x.name, Loader._problem),
    ProblemKind(is_task, lambda x: task_of(x).name.replace("/", "-"), Loader._control),
    ProblemKind(is_table, source_name, Loader._table),
]


def kind_of(source: Any) -> ProblemKind:
    for kind in KINDS:
        if kind.accepts(source):
            return kind
    raise InputError(
        "Data must be a DataFrame, a file, a built-in name, a task or a Function, "
        f"not {type(source).__name__}."
    )


def locate(source: Any, words: dict[str, Any], folder: Path) -> Any:
    """`source` with each {word} filled in, as a path from `folder` if it names a file."""
    if not isinstance(source, str | os.PathLike):
        return source
    text = os.fspath(source)
    for word, value in words.items():
        text = text.replace(f"{{{word}}}", str(value))
    path = folder / Path(text).expanduser()
    return text if (is_built_in(text) or is_task(text)) and not path.is_file() else path
