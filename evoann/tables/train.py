"""Training a network on rows that are already coded, be it layered or grown by NEAT."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from evoann.errors import InputError
from evoann.learners.neat.genome import Graph
from evoann.network.architecture import Architecture
from evoann.network.losses import DIFFERENTIABLE, Loss
from evoann.training.driver import check_match, solve
from evoann.training.history import Fit
from evoann.training.learner import Learner
from evoann.training.monitor import Callback
from evoann.training.objective import Objective
from evoann.training.protocols import CaseProblem, DifferentiableProblem
from evoann.training.rows import Rows, Scorer
from evoann.training.stopping import Stopping


class GraphScorer(Scorer):
    def __init__(self, graph: Graph, rows: Rows, n_jobs: int) -> None:
        super().__init__(graph.architecture, rows, n_jobs)
        self.graph = graph

    def losses(self, genomes: np.ndarray, loss: Loss, *_: Any, **__: Any) -> np.ndarray:
        if loss not in DIFFERENTIABLE:
            return super().losses(genomes, loss)
        circuit, links = self.graph.circuit(genomes)
        examples = self.inputs, self.targets, self.weights
        sums = circuit.summed_losses(links, examples, DIFFERENTIABLE.index(loss), self.threads)
        return np.where(np.isfinite(sums), sums * self.mean_of_sum(loss, self.n_rows), np.inf)

    def outputs(self, genomes: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        circuit, links = self.graph.circuit(genomes)
        return circuit.outputs(links, inputs, self.threads)


class GraphObjective(Objective):
    def __init__(
        self,
        architecture: Architecture,
        rows: Rows,
        *,
        validation: Rows | None = None,
        **options: Any,
    ) -> None:
        if architecture.recurrent or options.pop("start", None) is not None:
            raise InputError("On a table, neat is feed-forward, and has no warm start.")
        super().__init__(architecture, rows, validation=validation, **options)
        self.graph = graph = Graph(architecture, init_scale=options.get("init_scale", 1.0))
        self.encoding, threads = graph, self.scorer.threads  # type: ignore[assignment]
        self.scorer = GraphScorer(graph, rows, threads)
        self.validation = GraphScorer(graph, validation, threads) if validation else None
        reason = "an evolving network offers none"
        withheld: dict[type, str] = {DifferentiableProblem: reason, CaseProblem: reason}
        self.traits = replace(self.traits, withheld=withheld)

    def network_of(self, genome: np.ndarray) -> tuple[Any, np.ndarray]:
        return self.graph.champion(genome)

    def _penalties(self, genomes: np.ndarray) -> np.ndarray:
        if not self.penalty:
            return np.zeros(len(genomes))
        return super()._penalties(self.graph.circuit(genomes)[1])


def train(
    architecture: Architecture,
    rows: Rows,
    learner: Learner,
    *,
    stopping: Stopping | None = None,
    seed: int | None = 0,
    callbacks: Sequence[Callback] = (),
    checkpoint: str | Path | None = None,
    **options: Any,
) -> Fit:
    """Let `learner` spend a budget of passes on `rows`. `options` are those of `Objective`."""
    objective = objective_for(learner)(architecture, rows, **options)
    return solve(
        objective, learner, stopping, seed=seed, callbacks=callbacks, checkpoint=checkpoint
    )


def check_trainable(architecture: Architecture, learner: Learner, loss: Loss = "mse") -> None:
    """Raise InputError if this learner cannot train this network on this loss, on any rows."""
    row = Rows(np.zeros((1, architecture.n_inputs)), np.zeros((1, architecture.n_outputs)))
    check_match(objective_for(learner)(architecture, row, loss=loss), learner)


def objective_for(learner: Learner) -> type[Objective]:
    return GraphObjective if learner.encoding is Graph else Objective
