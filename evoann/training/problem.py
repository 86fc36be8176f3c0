"""A problem scores genomes, and charges each evaluation to a budget."""

from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from math import inf, isfinite, nan
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from evoann.errors import InputError
from evoann.training.description import ProblemInfo, Scale, Unit
from evoann.training.encoding import Encoding

if TYPE_CHECKING:
    from evoann.training.history import Snapshot

INFEASIBLE = 1e150
"""A loss from this value up stands for a violated constraint, and serves only to rank."""


class BudgetSpentError(Exception):
    """The work asked for would exceed the budget, and was not done. This ends a search."""


@dataclass
class Budget:
    """How much work one run may do, and how much it has done.

    Work is counted in whole ticks, so that many small costs add up exactly. On a table the unit
    is a pass over the training rows, and a tick is one row.
    """

    limit: float = inf
    """In the problem's unit."""
    ticks: int = 1
    """The number of ticks in one unit."""
    spent: int = 0
    """In ticks."""
    reserve: int = 0
    """Ticks that the problem holds back from the search, for a last validation."""
    was_cut_short: bool = False
    """Whether the search has asked for more work than the budget could cover."""

    @property
    def cost(self) -> float:
        """The units spent so far."""
        return self.spent / self.ticks

    @property
    def remaining(self) -> float:
        """The units that the search may still spend."""
        return (self.limit * self.ticks - self.spent - self.reserve) / self.ticks

    def affordable(self, count: int, ticks_each: int | None = None) -> int:
        """How many of `count` evaluations the limit still covers. Each costs a unit by default."""
        covered = (self.limit * self.ticks - self.spent) / (ticks_each or self.ticks)
        self.was_cut_short |= covered < count
        return int(min(count, covered))

    def bill(self, ticks: int) -> None:
        """Charge for work that is about to be done, or raise BudgetSpentError."""
        if self.spent + ticks > self.limit * self.ticks:
            raise BudgetSpentError
        self.spent += ticks


@dataclass(frozen=True, kw_only=True)
class Traits:
    """What a problem tells learners about itself, so that their defaults can suit it."""

    budget: float = 10_000
    """The budget that "auto" stands for."""
    is_noisy: bool = False
    """Whether the loss of one genome varies from one evaluation to the next."""
    is_piecewise_constant: bool | None = False
    """Whether most small changes to a genome leave its loss unchanged. None if that is unknown."""
    population: int | None = None
    """A population size that suits the budget. None leaves it to each learner."""
    sigma: float | None = None
    """A first standard deviation for each gene. None leaves it to each learner."""
    has_few_generations: bool = False
    """Whether evaluations cost so much that the budget affords tens or hundreds of generations,
    not thousands. A strategy must then take long steps, and adapt their size quickly."""
    has_cheap_losses: bool = False
    """Whether scoring a genome again costs less than finding out that it has been scored."""
    has_own_threads: bool = False
    """Whether evaluations may run in threads that a library starts, as envpool's do. CPU seconds
    are then those of the whole process, and not of the run's own thread."""
    late_genes: tuple[int, ...] = ()
    """The indices of genes that should mutate only slightly in the first generations."""
    is_warm: bool = False
    """Whether the first genome has been trained already, so that learners must start from it."""
    longest_full_covariance: int = 1000
    """With more genes than this, CMA-ES would spend far longer on a full covariance matrix than
    on evaluations."""
    hidden_genes: int = 0
    """How many genes, counted from the first, are the weights of hidden units."""
    may_regularise: bool = False
    """Whether a learner may add weight decay of its own. A comparison forbids it."""
    horizon: int = 200
    """On a control task, about how many steps ahead an action matters. It suggests a discount."""
    has_cheap_steps: bool = False
    """Whether a step of a control task costs far less than a gradient update does."""
    withheld: dict[type, str] = field(default_factory=dict)
    """Protocols that the problem's class implements but this problem cannot offer, each with the
    reason. For example, a network of threshold units has no gradient."""


class Figures(NamedTuple):
    """The columns that a problem's `measure` adds to the history of a run."""

    columns: tuple[str, ...] = ("train_loss", "validation_loss")
    error: str = "train_loss"
    """The column that `target_error` is compared with."""
    pick: str = "train_loss"
    """The column whose lowest value picks the genome to keep."""

    @property
    def validates(self) -> bool:
        """Whether the genome is picked on data that the search does not train on."""
        return self.pick != "train_loss"


class Status(NamedTuple):
    """What a problem has learnt during a run, from its own validation and tests."""

    champion: np.ndarray | None = None
    """The candidate to return, if the problem knows a better one than the search does."""
    stop_reason: str = ""
    """If this is not empty, the run ends for that reason."""
    rejections: int = 0
    """How many candidates with a good loss have failed the problem's own test of a solution."""
    dead_ends: int = 0
    """How many times validation has found the search stuck below the task's solved level. A search
    may restart whenever this count rises. The run still returns its best genome."""
    scored: Iterable[tuple[np.ndarray, float]] | None = None
    """A few candidates that the run has scored, the best one last, each with its loss. They are
    scored again before stored work is reused: the last three always, and the others if that is
    quick. Without them, storing a run costs two evaluations."""


class Problem:
    """Something to minimise, which every learner, `fit` and `compare` accept.

    Subclass it with an `encoding` and a method `losses`. Everything else has a default. To let
    gradient learners enter too, subclass `DifferentiableProblem` instead.

    Attributes
    ----------
    encoding : Encoding
        What a genome is. For a plain vector of numbers, use ``evoann.Vector(x0, bounds)``.
    name : str, default "problem"
        The name in results and reports.
    unit : Unit, default Unit("evaluation", "evaluations")
        The unit of cost. Scoring one genome costs one unit.
    score : Scale, default Scale("test_value", "value")
        The column of `test` by which learners are compared, and its name in reports.
    traits : Traits
        Facts that learners choose their defaults by: the automatic budget, whether the loss is
        noisy, and so on.
    figures : Figures
        The columns that `measure` adds to the history.
    budget : Budget
        The limit of the present run, and what it has spent. The driver sets the limit.
    status : Status
        A best candidate or a reason to stop, if the problem has found one itself.

    Examples
    --------
    >>> import evoann
    >>> class Bowl(evoann.Problem):
    ...     encoding = evoann.Vector([0.0, 0.0])
    ...     def losses(self, candidates):
    ...         return ((candidates - 3) ** 2).sum(axis=1)
    >>> evoann.fit(Bowl(), learner="cma", budget=1000).estimator.x.round(2)
    array([3., 3.])
    """

    encoding: Encoding
    name = "problem"
    unit = Unit("evaluation", "evaluations")
    score = Scale("test_value", "value")
    traits = Traits()
    figures = Figures()

    @cached_property
    def budget(self) -> Budget:
        """The limit of the present run, and what it has spent."""
        return Budget()

    @property
    def status(self) -> Status:
        """A best candidate or a reason to stop, if the problem has found one itself."""
        return Status()

    def losses(self, candidates: np.ndarray) -> np.ndarray:
        """Score candidates. Every subclass defines this.

        Parameters
        ----------
        candidates : ndarray of shape (count, ...)
            Genomes after the encoding has decoded them.

        Returns
        -------
        ndarray of shape (count,)
            Lower is better. NaN ranks last.
        """
        raise NotImplementedError

    def evaluate(self, genomes: np.ndarray, mirrored: bool = False) -> np.ndarray:
        """Decode and score genomes, and charge the budget one unit for each. Searches call this.

        Parameters
        ----------
        genomes : ndarray of shape (count, genes)
        mirrored : bool, default False
            A promise that consecutive genomes form pairs that mirror each other about one centre,
            and that each is compared only with its partner. A problem may use it to save work.

        Returns
        -------
        ndarray of shape (count,)
            The losses, with +inf in place of any that is not finite.
        """
        self.budget.bill(len(genomes) * self.budget.ticks)
        losses = np.asarray(self.losses(self.encoding.decode(genomes)), float)
        if losses.shape != (len(genomes),):
            raise InputError(
                f"{self.name} gave losses of shape {losses.shape} for {len(genomes)} candidates. "
                "Return one number for each."
            )
        return np.where(np.isfinite(losses), losses, inf)

    def test(self, candidate: np.ndarray) -> dict[str, Any]:
        """Score the result of a run. This is not charged to the budget.

        Parameters
        ----------
        candidate : ndarray
            The decoded genome that the run returned.

        Returns
        -------
        dict
            Values by column of the results. It must include ``score.column``.
        """
        return {self.score.column: float(self.losses(candidate[None])[0])}

    def measure(self, figure: str, now: "Snapshot") -> float:
        """Work out one value of the history. This is not charged to the budget.

        Parameters
        ----------
        figure : str
            One of ``figures.columns``.
        now : Snapshot
            The run so far. ``now.genome`` is its current result, and ``now.best_loss`` is the
            loss that the search saw for it.

        Returns
        -------
        float
            NaN if the figure does not apply.
        """
        if figure != "train_loss":
            return nan
        if now.best_loss < inf:
            return now.best_loss
        # The search has not scored this genome: it has just begun, or it follows gradients.
        loss = float(self.losses(now.genome[None])[0])
        return loss if isfinite(loss) else inf

    def identity(self) -> object:
        """Return everything that decides the losses, to tell whether stored work still applies.

        Returns
        -------
        object
            Data and settings, best as a dict whose keys name them. Functions and objects of your
            own may stand in it: they are checked by scoring stored candidates again.
        """
        return {"the problem": self, "the encoding": self.encoding}

    def describe(self) -> ProblemInfo:
        """Return what a report needs to know about the problem."""
        summary = f"{self.encoding.n_genes:,} parameters"
        is_loss = type(self).test is Problem.test  # The default score is the result's loss.
        return ProblemInfo(
            summary=summary,
            unit=self.unit,
            score=self.score,
            is_held_out=not is_loss,
            score_is_loss=is_loss,
            falls_by_factors=is_loss,
        )

    def for_run(self, seed: int) -> Self:
        """Return a copy with its own budget, for one run.

        Parameters
        ----------
        seed : int
            A problem that draws random numbers overrides this method, and seeds them with this.
        """
        problem = copy(self)
        problem.budget = copy(problem.budget)
        return problem

    def state(self) -> dict[str, np.ndarray]:
        """Return the attributes that a run changes, by name, for a checkpoint to save."""
        return {}
