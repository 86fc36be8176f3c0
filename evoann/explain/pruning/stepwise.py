"""Pruning step by step: remove what is missed least, retrain, and keep it if the scores hold."""

from collections.abc import Callable
from typing import Any

import numpy as np

from evoann.errors import InputError
from evoann.explain.options import ExplainOptions
from evoann.explain.pruning.judge import Judge, Pruning
from evoann.learners import resolve_learner
from evoann.tables.train import check_trainable, train
from evoann.training.stopping import Stopping

_BATCH = 0.25
_REFUSALS = 4  # In a row, before a phase ends.
_MEASURED_LINKS = 400


def prune_stepwise(judge: Judge, learner: Any, options: ExplainOptions, seed: int) -> Pruning:
    """Attributes go first, then units, then links."""
    pruner = _Pruner(judge, learner, options.retrain_budget, seed)
    for candidates in (pruner.attributes, pruner.units, pruner.links):
        pruner.remove_while_holding(candidates)
    pruner.remove_the_rest()
    return judge.outcome(pruner.path, pruner.cost, pruner.learner.label)


def choose_learner(judge: Judge, wanted: Any) -> Any:
    """What retrains the network. By default it is lbfgs, or else es."""
    learner = resolve_learner(wanted or "lbfgs")
    try:
        check_trainable(judge.model.architecture, learner, judge.loss)
    except InputError:
        if wanted:
            raise
        return resolve_learner("es")
    return learner


class _Pruner:
    def __init__(self, judge: Judge, learner: Any, budget: int, seed: int) -> None:
        self.judge, self.wiring, self.learner, self.seed = judge, judge.wiring, learner, seed
        self.stopping = Stopping(budget=budget * (1 if learner.family == "gradient" else 10))
        self.path, self.cost = [judge.model.genome], 0.0

    def attributes(self) -> list[np.ndarray]:
        nodes = list(self.judge.attributes.values())
        return self._by_loss(self.wiring.links_from(self.path[-1], nodes))

    def units(self) -> list[np.ndarray]:
        nodes = np.flatnonzero(self.wiring.is_hidden)[:, None].tolist()
        return self._by_loss(self.wiring.links_from(self.path[-1], nodes))

    def links(self) -> list[np.ndarray]:
        links = self.wiring.links(self.path[-1])
        if len(links) <= _MEASURED_LINKS:
            return self._by_loss(list(links[:, None]))
        signals = np.abs(self.path[-1]) * self.wiring.spreads(self.path[-1], self.judge.training)
        return list(links[np.argsort(signals[links]), None])

    def remove_while_holding(self, candidates: Callable[[], list[np.ndarray]]) -> None:
        """Remove batches from the head of the ranking. A refusal halves the batch, or moves on."""
        ranked, refusals = candidates(), 0
        batch = int(len(ranked) * _BATCH)
        while len(ranked) > refusals and refusals < _REFUSALS:
            batch = max(1, min(batch, int(len(ranked) * _BATCH)))
            smaller = self._without(ranked[refusals : refusals + batch])
            if self.judge.holds(smaller):
                self.path.append(smaller)
                ranked, refusals, batch = candidates(), 0, batch + (batch + 3) // 4
            elif batch > max(1, len(ranked) // 50):
                batch //= 2
            else:
                refusals += 1

    def remove_the_rest(self) -> None:
        """Go on to the end, to show what further pruning would cost."""
        while len(ranked := self.links()) > 1:
            self.path.append(self._without(ranked[: max(1, len(ranked) // 7)]))

    def _by_loss(self, groups: list[np.ndarray]) -> list[np.ndarray]:
        """`groups` of links, by the training loss that is left without each."""
        genome, objective = self.path[-1], self.judge.objective
        means = self.wiring.means(genome, self.judge.training)
        smaller = (self.wiring.without(genome, group, means) for group in groups)
        losses = [objective.evaluate(candidate[None])[0] for candidate in smaller]
        self.cost += len(groups) + 1
        return [groups[index] for index in np.argsort(losses, kind="stable")]

    def _without(self, groups: list[np.ndarray]) -> np.ndarray:
        judge, genome = self.judge, self.path[-1]
        means = self.wiring.means(genome, judge.training)
        start = self.wiring.without(genome, np.concatenate(groups), means)
        if not self.wiring.links(start).size:
            return start
        fit = train(
            judge.model.architecture,
            judge.training,
            self.learner,
            validation=judge.validation,
            stopping=self.stopping,
            loss=judge.loss,
            start=start,
            mask=self.wiring.mask(start),
            seed=self.seed,
        )
        self.cost += fit.cost
        return fit.genome
