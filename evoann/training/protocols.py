"""What a problem may offer beyond losses: a gradient, cases to sample, or episodes to step."""

from functools import cached_property
from math import inf
from typing import Protocol, TypeGuard, TypeVar

import numpy as np

from evoann.errors import InputError
from evoann.training.descent import PlainDescent, UpdateRule
from evoann.training.encoding import Layered
from evoann.training.problem import BudgetSpentError, Problem

GRADIENT_COST = 3
"""A loss with its gradient costs this many evaluations: one forward, and two backward."""

P = TypeVar("P", bound=Problem)


def offers(problem: Problem, protocol: type[P]) -> TypeGuard[P]:
    """Whether `problem` implements `protocol`, and has not withheld it."""
    return isinstance(problem, protocol) and protocol not in problem.traits.withheld


class Optimiser(Protocol):
    """A run of gradient descent on one problem, which charges that problem's budget."""

    @property
    def genome(self) -> np.ndarray: ...

    def advance(self, epochs: int) -> tuple[float, int]:
        """Run up to `epochs` epochs. Returns the last one's loss, and how many were run.

        The loss serves only to detect divergence, when it is +inf.
        """


class DifferentiableProblem(Problem):
    """A `Problem` with a gradient, so that gradient learners can be compared with evolution.

    Subclass it with an `encoding`, `losses` and `derivative`. A loss with its gradient costs three
    evaluations. The attributes are those of `Problem`.

    Examples
    --------
    >>> import evoann
    >>> class Bowl(evoann.DifferentiableProblem):
    ...     encoding = evoann.Vector([0.0, 0.0])
    ...     def losses(self, candidates):
    ...         return ((candidates - 3) ** 2).sum(axis=1)
    ...     def derivative(self, candidate):
    ...         return 2 * (candidate - 3)
    >>> evoann.fit(Bowl(), learner="lbfgs").estimator.x.round(2)
    array([3., 3.])
    """

    def derivative(self, candidate: np.ndarray) -> np.ndarray:
        """Return the gradient of the loss at one candidate. Every subclass defines this.

        Parameters
        ----------
        candidate : ndarray of shape (genes,)
            A genome after the encoding has decoded it.

        Returns
        -------
        ndarray of shape (genes,)
        """
        raise NotImplementedError

    def gradient(self, genome: np.ndarray) -> tuple[float, np.ndarray]:
        """Score a genome with its gradient, and charge three evaluations. Searches call this.

        Parameters
        ----------
        genome : ndarray of shape (genes,)

        Returns
        -------
        loss : float
            +inf if the loss or the gradient is not finite.
        gradient : ndarray of shape (genes,)
            With respect to the genes.
        """
        self.budget.bill(GRADIENT_COST * self.budget.ticks)
        candidates = self.encoding.decode(genome[None])
        loss = float(self.losses(candidates)[0])
        slope = np.asarray(self.derivative(candidates[0]), float)
        if slope.shape != genome.shape:
            raise InputError(
                f"The gradient has the shape {slope.shape}. It must have the shape of the "
                f"candidate, {genome.shape}."
            )
        if not (np.isfinite(loss) and np.isfinite(slope).all()):
            return inf, np.zeros_like(slope)
        return loss, slope * self.encoding.slopes(genome)

    def optimiser(
        self, genome: np.ndarray, batch_size: int, rule: UpdateRule, rng: np.random.Generator | None
    ) -> Optimiser:
        """Start gradient descent. A problem overrides this to take faster steps of its own.

        Parameters
        ----------
        genome : ndarray of shape (genes,)
            Where to start.
        batch_size : int
            Cases for each step, if the problem has cases.
        rule : UpdateRule
            Momentum or Adam, with its settings.
        rng : numpy.random.Generator or None
            Shuffles the cases in each epoch. None keeps their order.
        """
        return _FullSteps(self, genome, rule)

    def steady_rate(self, batch_size: int) -> float:
        """Return a high learning rate at which descent without momentum does not diverge.

        Parameters
        ----------
        batch_size : int
            Cases for each step.
        """
        return 0.01


class _FullSteps(PlainDescent):
    """Descent in which an epoch is one step along the problem's `gradient`."""

    def __init__(self, problem: DifferentiableProblem, genome: np.ndarray, rule: UpdateRule):
        super().__init__(genome, rule)
        self.problem = problem

    def advance(self, epochs: int) -> tuple[float, int]:
        budget = self.problem.budget
        epochs = budget.affordable(epochs, GRADIENT_COST * budget.ticks)
        if not epochs:
            raise BudgetSpentError
        for done in range(1, epochs + 1):
            loss, slope = self.problem.gradient(self.genome)
            if loss == inf:
                return loss, done
            self.step(slope)
            if ranges := self.problem.encoding.ranges:  # Projected gradient descent.
                self.genome = self.genome.clip(ranges.low, ranges.high)
        return loss, epochs


class CaseProblem(Problem):
    """A problem whose loss is a mean over cases, such as the rows of a table.

    A search may score genomes on some of the cases, and then pays one tick for each case.
    """

    case_weights: np.ndarray
    """float32 (cases,), with a mean of one."""

    @cached_property
    def n_cases(self) -> int:
        return len(self.case_weights)

    def evaluate_batch(
        self,
        genomes: np.ndarray,
        batch: np.ndarray,
        weights: np.ndarray | None = None,
        mirrored: bool = False,
    ) -> np.ndarray:
        """Like `evaluate`, on the cases whose numbers are in `batch`.

        `weights` (cases,) replace `case_weights`.
        """
        raise NotImplementedError

    def case_errors(self, genomes: np.ndarray, cases: np.ndarray | None = None) -> np.ndarray:
        """(count, cases): the size of each genome's error on the given cases, or on all."""
        raise NotImplementedError


class Environments(Protocol):
    """Several copies of a control task that are stepped together. None resets by itself."""

    count: int
    """How many there are. A user's vector environment has its own size, whatever was asked for."""

    def reset(self, which: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        """Restart some copies. Returns their first inputs (len(which), inputs), unscaled.

        When all are reset, the seeds decide all that follows. envpool cannot seed one copy alone,
        so there a copy that is reset without the others continues its own random sequence.
        """

    def step(self, outputs: np.ndarray) -> tuple[np.ndarray, ...]:
        """Act in every copy. Returns the next inputs, the rewards, terminated and truncated."""

    def close(self) -> None:
        """Hand the copies back. The problem does this when its run ends."""


class EpisodeProblem(Problem):
    """A control task whose episodes a search may run step by step. A tick is one step."""

    encoding: Layered
    jobs: int
    """The threads that a search may use."""
    choice_edges: np.ndarray
    """(choices, 2): for each discrete action, its first output and the one after its last."""
    can_save_environments: bool
    """Whether a checkpoint can hold the state of `environments`."""
    scaling: np.ndarray
    """float32 (2, inputs): each input's mean, and 1 over its standard deviation."""

    def environments(self, count: int) -> Environments:
        """New copies of the task. The search charges the budget for the steps that it takes."""
        raise NotImplementedError

    def new_seeds(self, count: int) -> np.ndarray:
        """Seeds for training episodes, which no earlier episode has used."""
        raise NotImplementedError

    def scaled(self, inputs: np.ndarray) -> np.ndarray:
        """`inputs` (count, inputs) as the policy must see them."""
        raise NotImplementedError

    def observe(self, inputs: np.ndarray) -> None:
        """Add unscaled `inputs` (count, inputs) to the statistics behind `scaling`.

        A problem whose scaling is fixed ignores them.
        """
        raise NotImplementedError

    def training_rewards(self, rewards: np.ndarray) -> np.ndarray:
        """The rewards to train on: `rewards`, minus the survival bonus if that is withheld."""
        raise NotImplementedError

    def note_episodes(self, returns: list[float], lengths: list[int]) -> None:
        """Record finished training episodes: their returns, with any bonus, and their lengths."""
        raise NotImplementedError


class ContinuousEpisodeProblem(EpisodeProblem):
    """A control task whose actions are all continuous."""
