"""What both kinds of pruning share: the coded rows, and the test that a smaller network passes."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from deap import base, tools

from evoann.data.dataset import Dataset
from evoann.errors import InputError
from evoann.explain.explain_options import ExplainOptions
from evoann.explain.rows import RowRoles
from evoann.explain.wiring import wiring_of
from evoann.learners import resolve_learner
from evoann.network import forward
from evoann.network.losses import CostMatrix
from evoann.tables.fitting import coded_rows
from evoann.tables.model import NetworkModel
from evoann.tables.scores import score_predictions
from evoann.tables.train import check_trainable, train
from evoann.training.objective import Objective
from evoann.training.rows import Rows
from evoann.training.stopping import Stopping

_BATCH = 0.25
_REFUSALS = 4  # In a row, before a phase ends.
_MEASURED_LINKS = 400

_CROSSOVER, _DROP, _RESTORE = 0.2, 0.3, 0.1  # The other children have their weights moved.
_STEPS = (0.01, 1.0)


class Pruning(NamedTuple):
    model: NetworkModel
    """The network with the fewest links whose validation scores hold."""
    steps: pd.DataFrame
    """A row for each network met: its size, training loss, errors, and whether its scores hold."""
    cost: float
    """The passes spent."""
    method: str


class Judge:
    def __init__(self, model: NetworkModel, parts: RowRoles, tolerance: float) -> None:
        # A vote is among the unpruned network's outputs, which mean nothing after retraining.
        self.model, self.parts = replace(model, vote=None), parts
        self.wiring = wiring_of(model.architecture)
        facts = model.training
        self.loss: Any = facts.get("loss") or "mse"
        if facts.get("costs") is not None:
            self.loss = CostMatrix(facts["costs"])
        self.training, self.validation = self._rows(parts.training), self._rows(parts.validation)
        self.objective = Objective(model.architecture, self.training, loss=self.loss)
        validation, training, recalls = self._marks(model.genome)
        # A few validation rows are passed by luck after many tries. The training rows then show it.
        scores = np.append(validation, np.minimum(training, validation))
        self._least = np.append(scores - tolerance, recalls / 2) - 1e-9

    @property
    def attributes(self) -> dict[str, range]:
        """The input nodes of each column. A recurrent network's are those of its last step."""
        skipped = self.model.coding.width - int(self.wiring.bounds[1])
        return {
            column.name: range(column.start - skipped, column.slice.stop - skipped)
            for column in self.model.coding.columns
            if column.start >= skipped
        }

    def holds(self, genome: np.ndarray) -> bool:
        """Whether no score has fallen too far, and no class has lost half its recall."""
        return bool((np.concatenate(self._marks(genome)) >= self._least).all())

    def outcome(self, genomes: list[np.ndarray], cost: float, method: str) -> Pruning:
        genomes = sorted(genomes, key=lambda genome: -len(self.wiring.links(genome)))
        steps = pd.DataFrame(map(self._describe, genomes))
        held = [genome for genome, holds in zip(genomes, steps["holds"], strict=True) if holds]
        genome = held[-1] if held else self.model.genome
        training = self.model.training | {"pruned_by": method}
        return Pruning(replace(self.model, genome=genome, training=training), steps, cost, method)

    def attributes_left(self, genome: np.ndarray) -> list[str]:
        senders = self.wiring.senders(genome)
        return [name for name, nodes in self.attributes.items() if senders[nodes].any()]

    def size(self, genome: np.ndarray) -> dict[str, int]:
        senders = self.wiring.senders(genome)
        return {
            "links": len(self.wiring.links(genome)),
            "units": int(senders[self.wiring.is_hidden].sum()),
            "attributes": len(self.attributes_left(genome)),
        }

    def _describe(self, genome: np.ndarray) -> dict[str, Any]:
        model = replace(self.model, genome=genome)
        measure = "balanced_accuracy" if model.targets.task == "classification" else "r2"
        parts = {"validation_error": self.parts.validation, "test_error": self.parts.test}
        errors = {
            name: 1 - score_predictions(part, model.predict(part.inputs))[measure]
            for name, part in parts.items()
        }
        loss = float(self.objective.evaluate(genome[None])[0])
        return self.size(genome) | {"train_loss": loss, **errors, "holds": self.holds(genome)}

    def _rows(self, part: Dataset) -> Rows:
        given = self.model.training.get("class_weights")
        per_class = None if given is None else np.array(given)
        rows = coded_rows(part, self.model.coding, self.model.targets, per_class)
        if rows is None:
            raise InputError("Too few rows have any weight to divide them. Give more rows one.")
        return rows

    def _marks(self, genome: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The validation scores, the training scores, and each class's recall over both."""
        validation, tally = self._scores(genome, self.validation)
        training, more = self._scores(genome, self.training)
        right, counts = tally + more
        return validation, training, right / np.maximum(counts, 1e-12)

    def _scores(self, genome: np.ndarray, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Scores where more is better, and for each class the weight of its right and all rows."""
        targets = self.model.targets
        outputs = forward.outputs(self.model.architecture, genome, rows.inputs)
        squared = np.average((outputs - rows.targets) ** 2, axis=0, weights=rows.weights)
        if targets.task == "regression":
            return -squared / np.maximum(rows.targets.var(axis=0), 1e-12), np.empty((2, 0))
        truth, guess = (targets.probabilities(x).argmax(axis=1) for x in (rows.targets, outputs))
        weights = np.ones(len(truth)) if rows.weights is None else rows.weights
        right = np.bincount(truth, weights * (truth == guess), len(targets.labels))
        counts = np.bincount(truth, weights, len(targets.labels))
        balanced = np.mean(right[counts > 0] / counts[counts > 0])
        # Few rows make accuracy coarse, so the squared error must hold as well.
        closeness = -squared.sum() / min(len(squared), 2) / (targets.high - targets.low) ** 2
        scores = np.array([right.sum() / counts.sum(), balanced, closeness])
        return scores, np.array([right, counts])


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


class _LossAndLinks(base.Fitness):
    weights = (-1.0, -1.0)


@dataclass(eq=False)
class _Individual:
    genome: np.ndarray
    """The weights, with zero where the mask has no link."""
    fitness: _LossAndLinks = field(default_factory=_LossAndLinks)


def prune_by_evolution(judge: Judge, options: ExplainOptions, seed: int) -> Pruning:
    """The front of training loss against links, from thinned copies of the trained network."""
    breeder, size = _Breeder(judge, np.random.default_rng(seed)), options.population
    population = breeder.scored(breeder.thinned(size))
    for _ in range(options.generations):
        parents = breeder.rng.integers(len(population), size=(size, 2))
        children = [breeder.child(population[a].genome, population[b].genome) for a, b in parents]
        population = tools.selNSGA2(_distinct(population + breeder.scored(children)), size, "log")
    (front,) = tools.sortNondominated(_distinct(population), size, first_front_only=True)
    genomes = [individual.genome for individual in front]
    return judge.outcome(genomes, size * (options.generations + 1), "NSGA-II")


def _distinct(individuals: list[_Individual]) -> list[_Individual]:
    return list({individual.fitness.wvalues: individual for individual in individuals}.values())


class _Breeder:
    def __init__(self, judge: Judge, rng: np.random.Generator) -> None:
        self.judge, self.wiring, self.rng = judge, judge.wiring, rng
        self.trained = judge.model.genome
        self.means = self.wiring.means(self.trained, judge.training)
        self.spreads = self.wiring.spreads(self.trained, judge.training)

    def scored(self, genomes: list[np.ndarray]) -> list[_Individual]:
        losses = self.judge.objective.evaluate(np.array(genomes))
        return [
            _Individual(genome, _LossAndLinks((float(loss), len(self.wiring.links(genome)))))
            for genome, loss in zip(genomes, losses, strict=True)
        ]

    def thinned(self, count: int) -> list[np.ndarray]:
        """The trained network, and copies with fewer and fewer of its strongest links."""
        links = self.wiring.links(self.trained)
        kept = np.geomspace(max(len(links), 2), 2, count).round().astype(int)
        return [self._dropped(self.trained, max(len(links) - left, 0)) for left in kept]

    def child(self, genome: np.ndarray, other: np.ndarray) -> np.ndarray:
        draw, links = self.rng.random(), self.wiring.links(genome)
        if draw < _CROSSOVER:
            return self._crossed(genome, other)
        if draw < _CROSSOVER + _DROP:
            return self._dropped(genome, 1 + int(self.rng.exponential(len(links) / 20)))
        if draw < _CROSSOVER + _DROP + _RESTORE:
            return self._restored(genome)
        return self._moved(genome)

    def _tidied(self, genome: np.ndarray) -> np.ndarray:
        return self.wiring.without(genome, np.empty(0, int), self.means)

    def _crossed(self, genome: np.ndarray, other: np.ndarray) -> np.ndarray:
        """Each unit takes all its incoming weights from one parent."""
        swapped = self.rng.random(len(self.means)) < 0.3
        return self._tidied(np.where(swapped[self.wiring.target], other, genome))

    def _dropped(self, genome: np.ndarray, count: int) -> np.ndarray:
        """Without `count` links, of which the weak are the likeliest to go."""
        links = self.wiring.links(genome)
        strength = (
            np.abs(genome[links]) * self.spreads[links] * self.rng.lognormal(0, 0.7, len(links))
        )
        return self.wiring.without(genome, links[np.argsort(strength)[:count]], self.means)

    def _restored(self, genome: np.ndarray) -> np.ndarray:
        """With one link back at its trained weight, into a unit that is still in use."""
        in_use = (self.wiring.senders(genome) | ~self.wiring.is_hidden)[self.wiring.target]
        absent = np.flatnonzero(self.wiring.is_link & (genome == 0) & in_use)
        genome = genome.copy()
        if absent.size:
            link = self.rng.choice(absent)
            genome[link] = self.trained[link]
        return self._tidied(genome)

    def _moved(self, genome: np.ndarray) -> np.ndarray:
        """With a few weights moved, by a step of a random order of size."""
        free = np.flatnonzero(self.wiring.mask(genome))
        moved = free[self.rng.random(len(free)) * len(free) < 4]
        step = np.exp(self.rng.uniform(*np.log(_STEPS)))
        genome = genome.copy()
        genome[moved] += step * self.rng.standard_normal(len(moved)) * (0.5 + np.abs(genome[moved]))
        return genome
