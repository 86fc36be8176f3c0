"""What a study asks for, whether in a TOML file, the flags of `compare` or Python keywords."""

import os
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import field
from pathlib import Path
from typing import Annotated, Any

import tomli_w
from pydantic import Field, NonNegativeFloat

from evoann.errors import InputError
from evoann.settings import check_names, names_of, settings
from evoann.study.kinds import PROBLEM_SETTINGS, sources_in
from evoann.training.learner import Learner
from evoann.training.stopping import Stopping

VERSION = 1
MAX_TRIALS = 1_000_000


@settings
class Design:
    """How often learners are compared, and whether they are tuned first."""

    repeats: Annotated[int, Field(ge=1, le=MAX_TRIALS)] = 10
    """How many times each learner runs, each time with another seed and, on a table, another
    split. In k-fold cross-validation, each fold is one repeat. A simulated control task gets 5
    by default."""
    margin: NonNegativeFloat | None = None
    """Two families count as equivalent if their scores differ by less than this. The default is
    0.02 in accuracy or R², and 2% of the range of a score that has a unit."""
    tune: Annotated[int, Field(ge=0, le=10_000)] = 0
    """In each trial, let every learner try this many combinations of its settings, and keep the
    one with the lowest validation loss."""


SHARED_SETTINGS = names_of(Design, Stopping, *PROBLEM_SETTINGS)
"""The settings that hold for all learners alike."""
_OWN_KEYS = ("data", "learners", "name", "seed", "sweep", "space")
STUDY_KEYS = [*_OWN_KEYS, *SHARED_SETTINGS]


@settings
class Study:
    data: Annotated[list[dict[str, Any]], Field(min_length=1)]
    """For each data set: its `source`, perhaps a `name`, and the settings that are its own."""
    learners: Annotated[list[Any], Field(min_length=1)] | None = None
    """Names, instances, or tables with a `name` and settings. By default, the problems' own."""
    name: str = ""
    seed: Annotated[int, Field(ge=0)] = 0
    shared: dict[str, Any] = field(default_factory=dict)
    """Any of SHARED_SETTINGS, for every data set."""
    sweep: dict[str, list[Any]] = field(default_factory=dict)
    """Values to compare: of a shared setting, of `learner.setting`, or of a source's {word}."""
    space: dict[str, list[Any]] = field(default_factory=dict)
    """Values to choose among on validation rows: of `learner.setting`, or of `hidden`."""
    folder: Path = Path()
    """Where relative paths start."""

    def to_toml(self) -> str:
        """The study file that runs this study again. Python objects are only named in it."""
        document = {"version": VERSION, "name": self.name, "seed": self.seed, **self.shared}
        lists = {name: getattr(self, name) for name in ("learners", "sweep", "space", "data")}
        return tomli_w.dumps(_plain(document | {name: x for name, x in lists.items() if x}))


def read_study(path: Path) -> Study:
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise InputError(f"There is no study file {path}. Check the path.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(
            f"{path} is not a study file in TOML and UTF-8 ({error}). "
            "For a table of data, use `evoann compare`."
        ) from None
    return parse_study({"name": path.stem} | document, path.parent)


def parse_study(document: Mapping[str, Any], folder: Path = Path()) -> Study:
    """From the keys of a study file. Unknown ones are refused by name."""
    values = dict(document)
    if (version := values.pop("version", VERSION)) != VERSION:
        raise InputError(f"This study has version {version!r}, and evoann reads version {VERSION}.")
    check_names(values, STUDY_KEYS)
    if "data" not in values:
        raise InputError('A study needs data, such as data = ["iris"], or a [[data]] table.')
    given = {name: values.pop(name) for name in _OWN_KEYS if name in values}
    sweep = _lists(given.get("sweep", {}), "sweep")
    for name in [name for name in values if _is_sweep(name, values[name])]:
        sweep.setdefault(name, []).extend(values.pop(name))
    learners = given.get("learners")
    given |= {
        "data": [_data_entry(entry) for entry in sources_in(given["data"])],
        "learners": None if learners is None else _listed(learners),
        "sweep": sweep,
        "space": _lists(given.get("space", {}), "space"),
    }
    return Study(**given, shared=_with_nones(values), folder=folder)


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | range) else [value]


def _is_sweep(name: str, value: Any) -> bool:
    """hidden = [16, 8] is two layers, whereas [[16], [8]] is two networks."""
    if not isinstance(value, list | tuple):
        return False
    if name == "hidden":
        return any(isinstance(item, list | tuple) for item in value)
    return name == "train_fraction"


def _with_nones(values: Mapping[str, Any]) -> dict[str, Any]:
    """TOML has no null, so budget = "none" stands for no limit."""
    unlimited = [name for name in names_of(Stopping) if str(values.get(name)) == "none"]
    return {**values, **dict.fromkeys(unlimited)}


def _data_entry(entry: Any) -> dict[str, Any]:
    if not isinstance(entry, Mapping):
        return {"source": entry}
    if "source" not in entry:
        raise InputError("Each data set needs a `source`: a file, a built-in name or a DataFrame.")
    check_names(entry, ["source", "name", *SHARED_SETTINGS])
    return _with_nones(entry)


def _lists(table: Any, title: str) -> dict[str, list[Any]]:
    if not isinstance(table, Mapping):
        raise InputError(f'{title} maps settings to values, such as "ga.population" = [50, 200].')
    lists = dict(_flattened(table))
    if empty := [name for name, values in lists.items() if not values]:
        raise InputError(f"{title} gives {empty[0]} no values. List some, or remove it.")
    return lists


def _flattened(table: Mapping[str, Any]) -> Iterator[tuple[str, list[Any]]]:
    for name, value in table.items():
        if isinstance(value, Mapping):  # how TOML reads ga.population without quotes
            is_operator = "name" in value and name.endswith(("select", "mate", "mutate"))
            inner = [("", [value])] if is_operator else _flattened(value)
            yield from ((f"{name}.{key}".rstrip("."), values) for key, values in inner)
        else:
            yield name, _listed(value.tolist() if hasattr(value, "tolist") else value)


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        kept = {key: item for key, item in value.items() if item is not None or key == "budget"}
        return {str(key): _plain(item) for key, item in kept.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Learner):
        label = {"label": value.label} if value.get_params()["label"] else {}
        return _plain({"name": value.name, **value.changes(), **label})
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, bool | int | float | str):
        return value
    if value is None:
        return "none"
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    return f"<{getattr(value, '__name__', type(value).__name__)}>"
