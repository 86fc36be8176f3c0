"""The learner protocol: a dataclass of settings that starts a search."""

from collections.abc import Callable
from dataclasses import fields
from functools import partial
from math import inf
from typing import Any, ClassVar, Literal, Self

import numpy as np

from evoann.network.forward import kernel_matrix
from evoann.settings import settings
from evoann.training.objective import BudgetSpentError, Objective

Family = Literal["evolution", "search", "gradient", "hybrid"]


class DivergedError(Exception):
    """The weights have left the finite numbers. This ends a search."""


class Search:
    """One run of a learner. Only `step` may spend the budget.

    Checkpoints hold its arrays and numbers, and its `strategy`'s or `descent`'s.
    """

    can_resume: ClassVar[bool] = True
    population: np.ndarray | None = None
    losses: np.ndarray | None = None
    """The current genomes and their losses, where a search has them, for the history."""

    def __init__(self, learner: Any, objective: Objective, rng: np.random.Generator) -> None:
        self.learner, self.objective, self.rng = learner, objective, rng
        self.best = objective.initial_genomes(rng, 1)[0]
        """The genome that the search would hand in now."""
        self.best_loss = inf

    def step(self) -> None:
        """Take one generation or epoch."""
        raise NotImplementedError

    def run(self, after_steps: Callable[[int], int]) -> None:
        """Step until an exception ends it. One with its own loop overrides this, and may return.

        `after_steps` is told how many steps were taken, and says how many more may be.
        """
        while True:
            self.step()
            after_steps(1)

    def first_population(self, size: int) -> np.ndarray:
        """(size, genes). It includes the weights that every learner starts from on this seed."""
        population = self.objective.initial_genomes(self.rng, size)
        population[0] = self.best
        return population

    def evaluate(self, genomes: np.ndarray) -> np.ndarray:
        """Losses, with the best genome so far remembered. Those past the budget get +inf."""
        if not len(genomes):
            return np.empty(0)
        genomes = kernel_matrix(genomes, self.objective.n_genes, "genomes")
        count = self.objective.affordable(len(genomes))
        if count == 0:
            raise BudgetSpentError
        losses = self.objective.evaluate(genomes[:count])
        if losses[winner := losses.argmin()] < self.best_loss:
            self.best, self.best_loss = genomes[winner].copy(), losses[winner]
        return (
            losses if count == len(genomes) else np.append(losses, [inf] * (len(genomes) - count))
        )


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


@settings
class Learner:
    """Subclass this under `@settings`, and name the `Search` that it starts."""

    name: ClassVar[str]
    search: ClassVar[type[Search]]
    family: ClassVar[Family] = "search"
    tuning_space: ClassVar[dict[str, tuple[Any, ...]]] = {}
    """Candidate values of the settings that are worth tuning."""

    label: str = _Label()  # type: ignore[assignment]
    """The name in tables and plots."""

    def genomes_held(self, n_genes: int) -> int:
        """About how many genomes a search keeps in memory."""
        return 4 * (getattr(self, "population", None) or 32)

    def changes(self) -> dict[str, Any]:
        """The settings that differ from their defaults."""
        defaults = {
            item.name: item.default_factory() if callable(item.default_factory) else item.default
            for item in fields(self)
        }
        given = self.get_params().items()
        return {name: value for name, value in given if name != "label" and value != defaults[name]}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {item.name: vars(self)[item.name] for item in fields(self)}

    def with_settings(self, **values: Any) -> Self:
        """A validated copy with some settings changed."""
        return type(self)(**{**self.get_params(), **values})

    def set_params(self, **values: Any) -> Self:
        self.__dict__ = vars(self.with_settings(**values))
        return self

    def __sklearn_clone__(self) -> Self:
        return self.with_settings()
