"""A problem scores genomes, and bills each use to a budget."""

from copy import copy
from math import inf, nan
from typing import Any, Literal, Self

import numpy as np

from evoann.errors import InputError
from evoann.training.description import ProblemInfo, Scale, Unit
from evoann.training.encoding import Encoding

Need = Literal["gradient", "cases", "episodes", "graph"]
"""What a learner may ask of a problem, beyond losses. Cases are rows that can be sampled."""


class BudgetSpentError(Exception):
    """The work asked for would exceed the budget, and was not done. This ends a search."""


class Problem:
    """Subclass this with an `encoding` and `losses`. Everything else has a default."""

    encoding: Encoding
    name = "problem"
    unit = Unit("evaluation", "evaluations")
    score = Scale("test_value", "value")
    """The column of `test` that learners are judged by."""
    default_budget: float = 10_000
    figures: tuple[str, ...] = ("train_loss", "validation_loss")
    """The columns that `measure` adds to a history."""
    error_figure = "train_loss"
    """The one that `target_error` is set against."""
    validates = False
    """Whether `measure` gives a validation loss, which then picks the genome to keep."""
    is_noisy = False
    """Whether one genome's loss varies between evaluations."""
    is_piecewise_constant: bool | None = False
    """Whether small changes leave the loss as it is. None if that is unknown."""

    longest_full_covariance = 1000
    """Past this many genes, CMA-ES would spend far longer on its covariance than on the losses."""
    may_regularise = False
    """Whether a learner may add a penalty of its own, which a comparison forbids."""
    pick_figure = ""
    """The figure that picks the genome to keep, if not the validation or else the training loss."""

    champion: np.ndarray | None = None
    """The candidate to hand in, where the problem knows better than the search."""
    rejections = 0
    """How often a candidate with a good loss has failed the problem's own test of a solution."""
    stop_reason = ""
    """Set it to end the run."""
    is_over = False
    """Whether the search has ended, and `measure` is called for the last time."""
    budget: float = inf
    spent = 0
    ticks = 1
    """`spent` counts whole ticks, this many to a unit, so that small costs add up exactly."""
    was_cut_short = False
    """Whether the budget has refused some of the work that a search asked for."""

    def losses(self, candidates: np.ndarray) -> np.ndarray:
        """(count,) from decoded genomes (count, ...). Lower is better."""
        raise NotImplementedError

    def test(self, candidate: np.ndarray) -> dict[str, Any]:
        """The held-out scores of a run's result, by column. They are not billed."""
        return {self.score.column: float(self.losses(candidate[None])[0])}

    def lacks(self, need: Need) -> str | None:
        """Why this problem cannot meet a learner's need, or None if it can."""
        return f"{self.name} offers none"

    def measure(self, figure: str, now: Any) -> float:
        """One of `figures` for `now.genome`, whose loss in the search was `now.best_loss`."""
        return now.best_loss if figure == "train_loss" else nan

    def identity(self) -> object:
        """All that decides the losses. A checkpoint or a stored trial is reused if it is equal."""
        return self

    def describe(self) -> ProblemInfo:
        summary = f"{self.encoding.n_genes:,} parameters"
        return ProblemInfo(summary=summary, unit=self.unit, score=self.score)

    def for_run(self, seed: int) -> Self:
        """A copy for one run to spend. Randomness of the problem's own starts from `seed`."""
        return copy(self)

    def state(self) -> dict[str, np.ndarray]:
        """The attributes that a run changes, for a checkpoint."""
        return {"spent": np.asarray(self.spent)}

    @property
    def cost(self) -> float:
        """Units spent so far."""
        return self.spent / self.ticks

    @property
    def remaining(self) -> float:
        return (self.budget * self.ticks - self.spent) / self.ticks

    def affordable(self, count: int, ticks_each: int | None = None) -> int:
        """How many of `count` evaluations the budget still covers."""
        covered = (self.budget * self.ticks - self.spent) / (ticks_each or self.ticks)
        self.was_cut_short |= covered < count
        return int(min(count, covered))

    def bill(self, ticks: int) -> None:
        if self.spent + ticks > self.budget * self.ticks:
            raise BudgetSpentError
        self.spent += ticks

    def baseline(self) -> float:
        """The score of not searching at all."""
        return nan

    def evaluate_pairs(self, genomes: np.ndarray) -> np.ndarray:
        """`evaluate`, for pairs that mirror each other about one centre, and are compared only
        with each other."""
        return self.evaluate(genomes)

    def evaluate(self, genomes: np.ndarray) -> np.ndarray:
        """The losses (count,) of `genomes` (count, genes), at a unit each. NaN becomes +inf."""
        self.bill(len(genomes) * self.ticks)
        losses = np.asarray(self.losses(self.encoding.decode(genomes)), float)
        if losses.shape != (len(genomes),):
            raise InputError(
                f"{self.name} gave losses of shape {losses.shape} for {len(genomes)} candidates. "
                "Return one number for each."
            )
        return np.where(np.isfinite(losses), losses, inf)
