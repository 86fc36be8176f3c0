"""The kinds of problem, and which settings each of them takes."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from evoann.control.experiment import ControlExperiment
from evoann.errors import InputError
from evoann.functions.experiment import ProblemExperiment
from evoann.pytorch.experiment import TorchExperiment
from evoann.settings import check_names, names_of
from evoann.tables.experiment import TableExperiment
from evoann.training.experiment import Experiment

KINDS: list[type[Experiment]] = [
    ProblemExperiment,
    TorchExperiment,
    ControlExperiment,
    TableExperiment,
]
"""The first kind that accepts a source gets it."""

PROBLEM_SETTINGS: tuple[type, ...] = tuple(
    dict.fromkeys(x for kind in reversed(KINDS) for x in kind.settings)
)
"""The settings classes of all kinds. Where two declare one name, the docs show a table's."""


def setting_panels() -> dict[str, list[type]]:
    """Each of those classes under its title in a command's help, such as "Data" or "Network"."""
    return {group.__name__.removesuffix("Options"): [group] for group in PROBLEM_SETTINGS}


def kind_of(source: Any) -> type[Experiment]:
    for kind in KINDS:
        if kind.accepts(source):
            return kind
    raise InputError(
        "Data must be a DataFrame, a file, a built-in name, a pair (X, y), a control task or a "
        f"problem such as a Function, not {type(source).__name__}."
    )


def sources_in(data: Any) -> list[Any]:
    """The sources that `data` lists. A tuple may also be one source, as (X, y) is."""
    is_one = not isinstance(data, list | tuple) or any(kind.accepts(data) for kind in KINDS)
    return [data] if is_one else list(data)


def locate(source: Any, words: Mapping[str, Any], folder: Path) -> Any:
    """`source` with each {word} filled in. If it names a file, the path to that from `folder`."""
    if not isinstance(source, str | os.PathLike):
        return source
    text = os.fspath(source)
    for word, value in words.items():
        text = text.replace(f"{{{word}}}", str(value))
    path = folder / Path(text).expanduser()
    is_built_in = any(kind.is_built_in(text) for kind in KINDS)
    return text if is_built_in and not path.is_file() else path


def own_settings(kind: type[Experiment], values: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `values` that `kind` declares."""
    return {name: values[name] for name in names_of(*kind.settings) if name in values}


def refuse_unused(names: Iterable[str], kinds: Mapping[str, type[Experiment]], *also: type) -> None:
    """Raise InputError for a setting that none of these problems uses.

    `kinds` holds each problem's kind by its name. The settings classes in `also` apply to all.
    """
    used = names_of(*also, *(group for kind in kinds.values() for group in kind.settings))
    for name in names:
        if name not in used:
            check_names([name], [*used, *names_of(*PROBLEM_SETTINGS)])
            raise InputError(f"{name} does not apply to {' or '.join(kinds)}. Leave it out.")
