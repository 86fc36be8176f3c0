"""A learner: a dataclass of settings that starts a search."""

from abc import ABCMeta
from collections.abc import Mapping
from dataclasses import fields
from functools import partial
from types import FunctionType
from typing import Any, ClassVar, Literal, Self

import numpy as np

from evoann.settings import changes, settings
from evoann.training.encoding import Layered
from evoann.training.problem import Problem
from evoann.training.protocols import DifferentiableProblem
from evoann.training.search import Search

Family = Literal["evolution", "search", "gradient", "hybrid"]


class _Label:
    """The label that was given, or else the learner's name and changed settings."""

    def __get__(self, learner: "Learner | None", owner: type) -> str:
        if learner is None:
            return ""
        changed = ", ".join(f"{name}={_text(value)}" for name, value in learner.changes().items())
        return vars(learner)["label"] or (f"{learner.name}({changed})" if changed else learner.name)

    def __set__(self, learner: "Learner", label: str) -> None:
        vars(learner)["label"] = label


def _text(value: Any) -> str:
    if isinstance(value, partial):
        given = [*map(_text, value.args), *(f"{k}={_text(v)}" for k, v in value.keywords.items())]
        return f"{_text(value.func)}({', '.join(given)})"
    if isinstance(value, dict):
        rest = ", ".join(f"{key}={_text(item)}" for key, item in value.items() if key != "name")
        return f"{value.get('name', '')}({rest})"
    if callable(value):
        return getattr(value, "__name__", type(value).__name__)
    return f"{value:.12g}" if isinstance(value, float) else str(value)


class _LearnerType(ABCMeta):
    """It derives from ABCMeta so that a learner may also inherit from an abstract class."""

    def __dir__(cls) -> list[str]:
        """Leave out the internals of pydantic and dataclasses, which would clutter `help`."""
        return [
            name
            for name in super().__dir__()
            if not name.startswith("__") or isinstance(getattr(cls, name, None), FunctionType)
        ]


@settings
class Learner(metaclass=_LearnerType):
    """The base class of all learners: a way of training, with its settings.

    To write your own, subclass it under `@settings`. Give it a `name`, the `Search` that it starts,
    and a field for each of its settings.

    Attributes
    ----------
    name : str
        The name by which commands and study files ask for it.
    search : type
        The subclass of `Search` that does the work.
    family : {"evolution", "gradient", "hybrid", "search"}
        Its side in a comparison. A gradient or hybrid learner runs only on a problem that has a
        gradient.
    tuning_space : dict
        For each setting that is worth tuning, the values that `tune` may try.

    Examples
    --------
    >>> from evoann.learners import GA
    >>> GA().with_settings(population=50).label
    'ga(population=50)'
    """

    name: ClassVar[str]
    search: ClassVar[type[Search]]
    family: ClassVar[Family] = "search"
    encoding: ClassVar[Any] = Layered
    """The class that encodes a network as one of its genomes."""
    tuning_space: ClassVar[dict[str, tuple[Any, ...]]] = {}
    """Candidate values of the settings that are worth tuning."""

    label: str = _Label()  # type: ignore[assignment]
    """The name in tables and plots. The default is the learner's name with its changed settings."""

    @property
    def needs(self) -> tuple[type[Problem], ...]:
        """The protocols that a problem must offer it, beyond losses."""
        return (DifferentiableProblem,) if self.family in ("gradient", "hybrid") else ()

    def genomes_held(self, n_genes: int) -> int:
        """About how many genomes a search keeps in memory."""
        return 4 * (getattr(self, "population", None) or 32)

    def changes(self) -> dict[str, Any]:
        """The settings that differ from their defaults."""
        return {name: value for name, value in changes(self).items() if name != "label"}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """All settings by name, as scikit-learn's tools expect. `deep` has no effect."""
        return {item.name: vars(self)[item.name] for item in fields(self)}

    def with_settings(self, **values: Any) -> Self:
        """A validated copy with some settings changed."""
        return type(self)(**{**self.get_params(), **values})

    def set_params(self, **values: Any) -> Self:
        """Change some settings in place, as scikit-learn's tools expect, and return the learner."""
        self.__dict__ = vars(self.with_settings(**values))
        return self

    def __sklearn_clone__(self) -> Self:
        return self.with_settings()


def plain_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that a file can hold. A learner becomes its name and its changed settings."""
    stored = dict(settings)
    learner = stored.get("learner")
    # Only a built-in learner is sure to exist wherever the file is loaded.
    if isinstance(learner, Learner) and type(learner).__module__.startswith("evoann."):
        changes = learner.changes()
        stored["learner"] = {"name": learner.name, "settings": changes} if changes else learner.name
    return {name: value for name, value in stored.items() if _is_plain(value)}


def _is_plain(value: object) -> bool:
    if isinstance(value, dict):
        return all(isinstance(key, str) and _is_plain(item) for key, item in value.items())
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, str | int | float | np.integer | np.floating)
