"""What both kinds of pruning share: the coded rows, and the test that a smaller network passes."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from evoann.data.dataset import Dataset
from evoann.errors import InputError
from evoann.explain.pruning.wiring import wiring_of
from evoann.explain.rows import RowRoles
from evoann.network import forward
from evoann.network.losses import CostMatrix
from evoann.tables.fitting import coded_rows
from evoann.tables.model import NetworkModel
from evoann.tables.scores import score_predictions
from evoann.training.objective import Objective
from evoann.training.rows import Rows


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
