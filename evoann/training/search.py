"""One run of a learner: it proposes genomes, and takes in their losses."""

from collections.abc import Callable, Mapping
from math import inf
from typing import Any, Generic, TypeVar

import numpy as np

from evoann.errors import InputError
from evoann.training.encoding import Layered
from evoann.training.problem import BudgetSpentError, Problem

State = dict[str, np.ndarray]
P = TypeVar("P", bound=Problem)


class DivergedError(Exception):
    """The genome or its loss is no longer finite. This ends a search."""


class Search(Generic[P]):
    """One run of a learner. Subclass it to write a learner of your own.

    Define `generate` and `update`, which are DEAP's names for ask and tell. A search that needs
    more control defines `step` instead, and calls `evaluate`. The driver looks after the budget,
    stopping, the history and checkpoints. Keep all state in arrays and numbers, so that a
    checkpoint can save it.

    Parameters
    ----------
    learner : Learner
        The settings.
    objective : Problem
        The problem. Subclass ``Search[DifferentiableProblem]`` to have its `gradient` type-checked.
    rng : numpy.random.Generator
        The only source of randomness that the search may use.

    Attributes
    ----------
    best : ndarray of shape (genes,)
        The genome that the search would return now. `evaluate` keeps it up to date.
    best_loss : float
        Its loss.
    population, losses : ndarray or None
        The present genomes and their losses. If they are set, the history records their spread.

    Examples
    --------
    >>> import evoann
    >>> from evoann.learners import Learner, Search, settings
    >>> class Jitter(Search):
    ...     def generate(self):
    ...         return self.best + self.rng.normal(0, 0.3, (20, len(self.best)))
    ...     def update(self, genomes, losses):
    ...         pass
    >>> @settings
    ... class BestOfTwenty(Learner):
    ...     name, search = "best-of-twenty", Jitter
    >>> found = evoann.minimize(lambda x: (x[0] - 3) ** 2, [0.0], BestOfTwenty(), budget=1000)
    >>> round(float(found.x[0]), 1)
    3.0
    """

    can_resume = True
    figures: tuple[str, ...] = ()
    """Further columns for the history. `measure` gives their values."""
    copies: Any = None
    """The environments that the search steps, if any. They belong to the problem."""
    species: np.ndarray | None = None
    population: np.ndarray | None = None
    losses: np.ndarray | None = None
    """The current genomes and their losses, where a search has them, for the history."""

    def __init__(self, learner: Any, objective: P, rng: np.random.Generator) -> None:
        self.learner, self.objective, self.rng = learner, objective, rng
        self.best = objective.encoding.initial_genomes(rng, 1)[0]
        self.best_loss = inf

    def generate(self) -> np.ndarray:
        """The genomes (count, genes) to score next."""
        raise NotImplementedError

    def update(self, genomes: np.ndarray, losses: np.ndarray) -> None:
        """Take in the `losses` (count,) of the genomes last generated, in their order."""
        raise NotImplementedError

    def tell(self, genomes: np.ndarray, losses: np.ndarray) -> None:
        """`update`, for a caller who has scored the genomes itself."""
        if len(losses):
            self.keep_best(genomes, losses)
        self.update(genomes, losses)

    def step(self) -> None:
        """Take one generation or epoch."""
        genomes = self.generate()
        self.update(genomes, self.evaluate(genomes))

    def run(self, after_steps: Callable[[int], int]) -> None:
        """Take steps, and report each count of them to `after_steps`, which raises to end the run.

        `after_steps` returns how many steps may be taken before the next report. A search that
        wraps a library's loop overrides this method, and returns once that loop has converged.
        """
        while True:
            self.step()
            after_steps(1)

    def measure(self, genome: np.ndarray) -> tuple[float, ...]:
        """The values of `figures` for the history, given the present best genome."""
        return ()

    def first_population(self, size: int) -> np.ndarray:
        """Random genomes (size, genes). The first is the start that all learners share."""
        population = self.objective.encoding.initial_genomes(self.rng, size)
        population[0] = self.best
        return population

    def evaluate(self, genomes: np.ndarray, mirrored: bool = False) -> np.ndarray:
        """Score `genomes`, and update `best`. Genomes that the budget cannot cover get +inf."""
        if not len(genomes):
            return np.empty(0)
        genomes = np.asarray(genomes, self.best.dtype)
        if not (count := self.objective.budget.affordable(len(genomes))):
            raise BudgetSpentError
        losses = self.objective.evaluate(genomes[:count], mirrored)
        self.keep_best(genomes, losses)
        unscored = len(genomes) - len(losses)
        return np.append(losses, [inf] * unscored) if unscored else losses

    def keep_best(self, genomes: np.ndarray, losses: np.ndarray) -> None:
        """Update `best`. Under noise an old score may be luck, so the latest winner replaces it."""
        winner = losses.argmin()
        to_beat = inf if self.objective.traits.is_noisy else self.best_loss
        if losses[winner] < to_beat:
            self.best, self.best_loss = genomes[winner].copy(), losses[winner]

    def state(self) -> State:
        """For a checkpoint: the arrays and numbers of the search, its `strategy` and `descent`."""
        state = numbers_of(self)
        for part in {"strategy", "descent"} & vars(self).keys():
            state |= {f"{part}.{name}": x for name, x in numbers_of(vars(self)[part]).items()}
        return state

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """Go on from what `state` returned."""
        restore_numbers(self, state)


def check_asks_and_tells(learner: Any) -> None:
    """Raise InputError unless `learner` can run by `generate` and `update` alone."""
    search = getattr(learner, "search", Search)
    if search.generate is Search.generate or learner.needs or learner.encoding is not Layered:
        raise InputError(
            f"{getattr(learner, 'name', learner)} cannot run by generate and update alone. Use a "
            "learner that needs only losses, such as ES(), CMA() or GA()."
        )


def numbers_of(owner: object) -> State:
    kinds = np.ndarray | np.number | int | float
    return {name: np.asarray(x) for name, x in vars(owner).items() if isinstance(x, kinds)}


def restore_numbers(owner: object, state: Mapping[str, np.ndarray]) -> None:
    for key, saved in state.items():
        part, _, name = key.rpartition(".")
        value = np.array(saved) if saved.ndim else saved.item()
        setattr(vars(owner)[part] if part else owner, name, value)
