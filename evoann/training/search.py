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
    """The genome has left the finite numbers. This ends a search."""


class Search(Generic[P]):
    """Write `generate` and `update`, DEAP's ask and tell. One that needs more writes `step`.

    `objective` is the `Problem`, and `rng` the only source of randomness.
    """

    can_resume = True
    figures: tuple[str, ...] = ()
    """Columns of its own for the history, which `measure` gives."""
    copies: Any = None
    """The environments that the search steps, if any. They belong to the problem."""
    species: np.ndarray | None = None
    population: np.ndarray | None = None
    losses: np.ndarray | None = None
    """The current genomes and their losses, where a search has them, for the history."""

    def __init__(self, learner: Any, objective: P, rng: np.random.Generator) -> None:
        self.learner, self.objective, self.rng = learner, objective, rng
        self.best = objective.encoding.initial_genomes(rng, 1)[0]
        """The genome that the search would hand in now."""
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

        It returns how many steps may be taken before the next report. A search that wraps a
        library's loop overrides this method, and returns once that has converged.
        """
        while True:
            self.step()
            after_steps(1)

    def measure(self, genome: np.ndarray) -> tuple[float, ...]:
        return ()

    def first_population(self, size: int) -> np.ndarray:
        """(size, genes). It includes the genome that every learner starts from on this seed."""
        population = self.objective.encoding.initial_genomes(self.rng, size)
        population[0] = self.best
        return population

    def evaluate(self, genomes: np.ndarray, mirrored: bool = False) -> np.ndarray:
        """The losses (count,) of `genomes`, billed. Those past the budget get +inf."""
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
        """Under noise an old score means little, so the latest generation's best is kept."""
        if losses[winner := losses.argmin()] < (
            inf if self.objective.traits.is_noisy else self.best_loss
        ):
            self.best, self.best_loss = genomes[winner].copy(), losses[winner]

    def state(self) -> State:
        """What a checkpoint holds: the arrays and numbers of the search, and of its two parts."""
        state = numbers_of(self)
        for part in {"strategy", "descent"} & vars(self).keys():
            state |= {f"{part}.{name}": x for name, x in numbers_of(vars(self)[part]).items()}
        return state

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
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
