"""Removing links from a trained network while its scores stay within a tolerance.

Stepwise pruning removes what raises the loss least, and retrains after each removal. Pruning by
evolution runs DEAP's NSGA-II on two objectives, loss and number of links, and needs no gradient.
"""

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
from evoann.network.architecture import Architecture
from evoann.network.forward import CostMatrix
from evoann.tables.model import NetworkModel
from evoann.tables.scores import score_predictions
from evoann.tables.train import check_trainable, coded_rows, train
from evoann.training.objective import Objective
from evoann.training.rows import Rows
from evoann.training.stopping import Stopping

_LARGEST_BATCH = 0.25  # The share of the candidates that one step may remove.
_REFUSALS = 4  # A phase of stepwise pruning ends when this many removals in a row are refused.
_MEASURED_LINKS = 400  # With more links, they are ranked by their signal, not by a loss each.

# The probabilities of NSGA-II's operators. The remaining children get a mutation of the weights.
_CROSSOVER, _DROP, _RESTORE = 0.2, 0.3, 0.1
_STEPS = (0.01, 1.0)  # The range of that mutation's step size.


class Pruning(NamedTuple):
    """The record of one method of pruning."""

    model: NetworkModel
    """The network with the fewest links whose scores are within the tolerance."""
    steps: pd.DataFrame
    """A row for each network: its size, training loss and errors, and under `holds` whether its
    scores are within the tolerance."""
    cost: float
    """The passes spent."""
    method: str
    """The learner that retrained the network, or "NSGA-II"."""


def why_no_pruning(model: NetworkModel) -> str | None:
    if isinstance(model.architecture, Architecture):
        return None
    return "Pruning applies to layered networks. This one was grown link by link by neat."


def attribute_nodes(model: NetworkModel) -> dict[str, range]:
    """The input nodes of each column. For a recurrent network, those of its last time step."""
    skipped = model.coding.width - int(wiring_of(model.architecture).bounds[1])
    return {
        column.name: range(column.start - skipped, column.slice.stop - skipped)
        for column in model.coding.columns
        if column.start >= skipped
    }


def attributes_read(model: NetworkModel) -> list[str]:
    """The columns that have a link into the network."""
    senders = wiring_of(model.architecture).senders(model.genome)
    return [name for name, nodes in attribute_nodes(model).items() if senders[nodes].any()]


def network_size(model: NetworkModel) -> dict[str, int]:
    """The numbers of links, hidden units and columns that are in use."""
    wiring = wiring_of(model.architecture)
    return {
        "links": len(wiring.links(model.genome)),
        "units": int(wiring.senders(model.genome)[wiring.is_hidden].sum()),
        "attributes": len(attributes_read(model)),
    }


class Pruner:
    """Prunes one network on one split of the rows, by either method."""

    def __init__(
        self, model: NetworkModel, parts: RowRoles, options: ExplainOptions, learner: Any, seed: int
    ) -> None:
        self._judge, self._options, self._seed = (
            _Judge(model, parts, options.tolerance),
            options,
            seed,
        )
        self._learner = resolve_learner(learner or "lbfgs")
        try:
            check_trainable(model.architecture, self._learner, self._judge.loss)
        except InputError:
            if learner:
                raise
            self._learner = resolve_learner("es")  # The network or its loss has no gradient.

    def stepwise(self) -> Pruning:
        """Remove whole attributes first, then hidden units, then single links."""
        steps = _Steps(self._judge, self._learner, self._options.retrain_budget, self._seed)
        for candidates in (steps.attributes, steps.units, steps.links):
            steps.remove_while_holding(candidates)
        steps.remove_the_rest()
        return self._judge.outcome(steps.path, steps.cost, self._learner.label)

    def by_evolution(self) -> Pruning:
        """Evolve the Pareto front of loss and links, from thinned copies of the network."""
        breeder = _Breeder(self._judge, np.random.default_rng(self._seed))
        size, generations = self._options.population, self._options.generations
        population = breeder.scored(breeder.thinned(size))
        for _ in range(generations):
            pairs = breeder.rng.integers(len(population), size=(size, 2))
            children = [breeder.child(population[a].genome, population[b].genome) for a, b in pairs]
            everyone = _distinct(population + breeder.scored(children))
            population = tools.selNSGA2(everyone, size, "log")
        (front,) = tools.sortNondominated(_distinct(population), size, first_front_only=True)
        genomes = [individual.genome for individual in front]
        return self._judge.outcome(genomes, size * (generations + 1), "NSGA-II")


class _Judge:
    """Holds the coded rows, and decides whether a smaller network is still good enough."""

    def __init__(self, model: NetworkModel, parts: RowRoles, tolerance: float) -> None:
        # The neighbours' vote stores outputs of the unpruned network, so retraining voids it.
        self.model, self.parts = replace(model, vote=None), parts
        self.wiring = wiring_of(model.architecture)
        facts = model.training
        self.loss: Any = facts.get("loss") or "mse"
        if facts.get("costs") is not None:
            self.loss = CostMatrix(facts["costs"])
        self.training, self.validation = self._rows(parts.training), self._rows(parts.validation)
        self.objective = Objective(model.architecture, self.training, loss=self.loss)
        validation, training, recalls = self._marks(model.genome)
        # After many tries, some bad network passes a small validation set by luck. So the training
        # scores must hold too, though only to the validation level, since they include overfitting.
        scores = np.append(validation, np.minimum(training, validation))
        self._least = np.append(scores - tolerance, recalls / 2) - 1e-9

    def holds(self, genome: np.ndarray) -> bool:
        """Whether all scores are within the tolerance, and no class has lost half its recall."""
        return bool((np.concatenate(self._marks(genome)) >= self._least).all())

    def outcome(self, genomes: list[np.ndarray], cost: float, method: str) -> Pruning:
        genomes = sorted(genomes, key=lambda genome: -len(self.wiring.links(genome)))
        steps = pd.DataFrame(map(self._describe, genomes))
        held = [genome for genome, holds in zip(genomes, steps["holds"], strict=True) if holds]
        genome = held[-1] if held else self.model.genome
        training = self.model.training | {"pruned_by": method}
        return Pruning(replace(self.model, genome=genome, training=training), steps, cost, method)

    def _describe(self, genome: np.ndarray) -> dict[str, Any]:
        model = replace(self.model, genome=genome)
        measure = "balanced_accuracy" if model.targets.task == "classification" else "r2"
        parts = {"validation_error": self.parts.validation, "test_error": self.parts.test}
        errors = {
            name: 1 - score_predictions(part, model.predict(part.inputs))[measure]
            for name, part in parts.items()
        }
        loss = float(self.objective.evaluate(genome[None])[0])
        return network_size(model) | {"train_loss": loss, **errors, "holds": self.holds(genome)}

    def _rows(self, part: Dataset) -> Rows:
        given = self.model.training.get("class_weights")
        per_class = None if given is None else np.array(given)
        rows = coded_rows(part, self.model.coding, self.model.targets, per_class)
        if rows is None:
            raise InputError(
                "Too few rows have a weight above 0 to split them into training and validation "
                "rows. Give more rows a positive weight."
            )
        return rows

    def _marks(self, genome: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The validation scores, the training scores, and each class's recall over both."""
        validation, tally = self._scores(genome, self.validation)
        training, more = self._scores(genome, self.training)
        right, counts = tally + more
        return validation, training, right / np.maximum(counts, 1e-12)

    def _scores(self, genome: np.ndarray, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """The scores (higher is better), and each class's weight of correct and of all rows."""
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
        # On few rows accuracy moves in large steps, so the squared error is checked as well.
        closeness = -squared.sum() / min(len(squared), 2) / (targets.high - targets.low) ** 2
        scores = np.array([right.sum() / counts.sum(), balanced, closeness])
        return scores, np.array([right, counts])


class _Steps:
    """The path of stepwise pruning. `attributes`, `units` and `links` rank what to remove next."""

    def __init__(self, judge: _Judge, learner: Any, budget: int, seed: int) -> None:
        self.judge, self.wiring, self.learner, self.seed = judge, judge.wiring, learner, seed
        self.stopping = Stopping(budget=budget * (1 if learner.family == "gradient" else 10))
        self.path, self.cost = [judge.model.genome], 0.0

    def attributes(self) -> list[np.ndarray]:
        nodes = list(attribute_nodes(self.judge.model).values())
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
        """Remove the first candidates in batches, for as long as the judge accepts the result.

        A refused batch is halved. If it is small already, its first candidate is skipped.
        """
        ranked, refusals = candidates(), 0
        batch = int(len(ranked) * _LARGEST_BATCH)
        while len(ranked) > refusals and refusals < _REFUSALS:
            batch = max(1, min(batch, int(len(ranked) * _LARGEST_BATCH)))
            smaller = self._without(ranked[refusals : refusals + batch])
            if self.judge.holds(smaller):
                self.path.append(smaller)
                ranked, refusals, batch = candidates(), 0, batch + (batch + 3) // 4
            elif batch > max(1, len(ranked) // 50):
                batch //= 2
            else:
                refusals += 1

    def remove_the_rest(self) -> None:
        """Go on down to one link, so that the plot shows what further pruning would cost."""
        while len(ranked := self.links()) > 1:
            self.path.append(self._without(ranked[: max(1, len(ranked) // 7)]))

    def _by_loss(self, groups: list[np.ndarray]) -> list[np.ndarray]:
        """Sort `groups` of links by the training loss without each group, lowest first."""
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
    """The weights, with 0 for a removed link."""
    fitness: _LossAndLinks = field(default_factory=_LossAndLinks)


def _distinct(individuals: list[_Individual]) -> list[_Individual]:
    return list({individual.fitness.wvalues: individual for individual in individuals}.values())


class _Breeder:
    """Makes and scores NSGA-II's genomes."""

    def __init__(self, judge: _Judge, rng: np.random.Generator) -> None:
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
        """The trained network, and copies that keep geometrically fewer of its strongest links."""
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
        """Crossover in which each unit takes all its incoming weights from one parent."""
        swapped = self.rng.random(len(self.means)) < 0.3
        return self._tidied(np.where(swapped[self.wiring.target], other, genome))

    def _dropped(self, genome: np.ndarray, count: int) -> np.ndarray:
        """Remove `count` random links, favouring those with a small |weight| * std(source)."""
        links = self.wiring.links(genome)
        strength = (
            np.abs(genome[links]) * self.spreads[links] * self.rng.lognormal(0, 0.7, len(links))
        )
        return self.wiring.without(genome, links[np.argsort(strength)[:count]], self.means)

    def _restored(self, genome: np.ndarray) -> np.ndarray:
        """Give one removed link its trained weight back, if its target is still in use."""
        in_use = (self.wiring.senders(genome) | ~self.wiring.is_hidden)[self.wiring.target]
        absent = np.flatnonzero(self.wiring.is_link & (genome == 0) & in_use)
        genome = genome.copy()
        if absent.size:
            link = self.rng.choice(absent)
            genome[link] = self.trained[link]
        return self._tidied(genome)

    def _moved(self, genome: np.ndarray) -> np.ndarray:
        """Add Gaussian noise to about four weights, with a log-uniform step size."""
        free = np.flatnonzero(self.wiring.mask(genome))
        moved = free[self.rng.random(len(free)) * len(free) < 4]
        step = np.exp(self.rng.uniform(*np.log(_STEPS)))
        genome = genome.copy()
        genome[moved] += step * self.rng.standard_normal(len(moved)) * (0.5 + np.abs(genome[moved]))
        return genome
