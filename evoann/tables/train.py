"""Training a network on a table: code the rows, build the problem, and make the model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from evoann.data.coding import Coding
from evoann.data.columns import level_text
from evoann.data.dataset import Dataset
from evoann.data.targets import TargetCoding
from evoann.errors import InputError, unknown_name
from evoann.learners.neat.genome import Graph
from evoann.network.architecture import Architecture
from evoann.network.forward import DIFFERENTIABLE, CostMatrix, Loss
from evoann.network.names import Output
from evoann.network.options import ClassWeight, Costs, NetworkOptions
from evoann.tables.model import NeighbourVote, NetworkModel
from evoann.tables.prediction import table_fields
from evoann.training.driver import check_match, solve
from evoann.training.experiment import Prepared, Run
from evoann.training.history import Fit
from evoann.training.learner import Learner
from evoann.training.monitor import Callback
from evoann.training.objective import Objective
from evoann.training.protocols import CaseProblem, DifferentiableProblem
from evoann.training.rows import Rows, Scorer
from evoann.training.stopping import Stopping


class GraphScorer(Scorer):
    """Scores NEAT's genomes on rows, by running them all as one `Circuit`."""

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
    """A table's problem for NEAT, whose genomes are graphs and not fixed vectors of weights."""

    def __init__(
        self,
        architecture: Architecture,
        rows: Rows,
        *,
        validation: Rows | None = None,
        **options: Any,
    ) -> None:
        if architecture.recurrent or options.pop("start", None) is not None:
            raise InputError(
                "On a table, neat grows feed-forward networks from scratch. Leave out recurrent "
                "and warm_start."
            )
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
    """Train a network on rows that are already coded. `options` are those of `Objective`."""
    objective = objective_for(learner)(architecture, rows, **options)
    return solve(
        objective, learner, stopping, seed=seed, callbacks=callbacks, checkpoint=checkpoint
    )


def check_trainable(architecture: Architecture, learner: Learner, loss: Loss = "mse") -> None:
    """Raise InputError if `learner` cannot train this network on this loss, whatever the data."""
    row = Rows(np.zeros((1, architecture.n_inputs)), np.zeros((1, architecture.n_outputs)))
    check_match(objective_for(learner)(architecture, row, loss=loss), learner)


def objective_for(learner: Learner) -> type[Objective]:
    return GraphObjective if learner.encoding is Graph else Objective


# The range that targets are scaled to for each kind of output unit. Relu has no upper limit, but it
# cannot go below zero.
_TARGET_RANGE = dict.fromkeys(("sigmoid", "softmax", "threshold", "relu"), (0.0, 1.0))
_TARGET_RANGE |= dict.fromkeys(("tanh", "softsign"), (-1.0, 1.0))


@dataclass(frozen=True)
class NetworkSetup:
    """Makes the problem for a data set and a network's options, and the model after training."""

    network: NetworkOptions
    steps: int | None = None
    """How many time steps a row holds, if the data set has no time order that says so."""
    start: NetworkModel | None = None
    """A model whose coding and weights training continues from."""

    def check(self, dataset: Dataset, learner: Learner) -> None:
        """Raise InputError if `learner` cannot train this network on `dataset`."""
        self.check_options(dataset)
        _, targets, architecture = self._design(dataset)
        check_trainable(architecture, learner, self._loss(targets))

    def check_options(self, dataset: Dataset) -> None:
        """The quick part of `check`: whether the options suit the task and its classes."""
        network = self.network
        if network.recurrent and not (dataset.ordering or self.steps):
            raise InputError(
                "A recurrent network reads time steps. Give --order and --window, or from Python "
                "an array of (rows, steps, features)."
            )
        if network.costs is not None and network.loss != "mse":
            raise InputError("With costs, the loss is the mean cost. Give either costs or a loss.")
        if dataset.task == "regression":
            if misfit := _for_classes_only(network):
                raise InputError(f"{misfit} is for classes, and this is a regression. Drop it.")
        elif network.class_weight or network.costs:
            check_labels(network.class_weight, network.costs, dataset.classes)

    def prepare(self, training: Dataset, validation: Dataset | None, run: Run) -> Prepared:
        coding, targets, architecture = self._design(training)
        per_class = self._class_weights(training, targets)
        rows = coded_rows(training, coding, targets, per_class)
        if rows is None:
            raise _weightless()
        held = coded_rows(validation, coding, targets, per_class) if validation else None
        check_voters(self.network, len(held or ()))
        is_compared, classifies = run.repeat.is_compared, training.task == "classification"
        problem = objective_for(run.learner)(
            architecture,
            rows,
            validation=held,
            loss=self._loss(targets),
            init=self.network.init,
            init_scale=self.network.init_scale,
            n_jobs=run.n_jobs,
            scores_accuracy=classifies and (is_compared or training.truth_table),
            penalty=self.network.penalty,
            is_compared=is_compared,
            start=self.start.genome if self.start else None,
        )

        def to_model(fit: Fit) -> NetworkModel:
            shape, genome = problem.network_of(fit.genome)
            model = NetworkModel(
                coding=coding,
                targets=targets,
                architecture=shape,
                genome=genome,
                species=fit.species,
                history=fit.history,
                **table_fields(training),
                training=fit.facts(run.learner.label) | self._record(fit, targets, per_class),
            )
            if self.network.neighbours and validation:
                return replace(model, vote=_vote(model, validation, self.network.neighbours))
            return model

        return Prepared(problem, to_model)

    def _record(
        self, fit: Fit, targets: TargetCoding, per_class: np.ndarray | None
    ) -> dict[str, Any]:
        """The loss, class weights, costs and chosen step, for saving. A custom loss is None."""
        loss, costs = self.network.loss, self.network.costs
        return {
            "loss": loss if isinstance(loss, str) else None,
            "class_weights": None if per_class is None else per_class.tolist(),
            "costs": None if costs is None else cost_table(costs, targets.classes).tolist(),
            "picked": fit.picked,
        }

    def _design(self, dataset: Dataset) -> tuple[Coding, TargetCoding, Architecture]:
        """The coding of the inputs, the coding of the targets, and the network's architecture."""
        network, steps = self.network, self.steps or dataset.steps
        counted = _counted(dataset)
        if not counted:
            raise _weightless()
        targets, output = _code_targets(counted, network)
        coding = (
            self.start.coding if self.start else Coding.fit(counted.inputs, dataset.coding, steps)
        )
        if self.start:
            if unknown := [x for x in targets.labels if x not in self.start.targets.labels]:
                raise InputError(f"The class {unknown[0]!r} is new. Fit without warm_start.")
            targets, output = self.start.targets, self.start.architecture.output
        architecture = Architecture(
            coding.width,
            network.hidden,
            targets.width,
            activation=network.activation,
            output=output,
            bias=network.bias,
            recurrent=network.recurrent,
            steps=steps if network.recurrent else 1,
        )
        if self.start and architecture != self.start.architecture:
            raise InputError("The network's shape has changed. Fit without warm_start.")
        return coding, targets, architecture

    def _loss(self, targets: TargetCoding) -> Any:
        if self.network.costs is None:
            return self.network.loss
        return CostMatrix(cost_table(self.network.costs, targets.classes).tolist())

    def _class_weights(self, training: Dataset, targets: TargetCoding) -> np.ndarray | None:
        if self.network.class_weight is None:
            return None
        numbers = targets.class_numbers(training.targets)
        totals = np.bincount(numbers, training.weights, len(targets.classes))
        return class_weights(self.network.class_weight, targets.classes, totals)


def check_voters(network: NetworkOptions, n_validation: int) -> None:
    if (network.neighbours or 0) > n_validation:
        raise InputError(
            f"A vote of {network.neighbours} neighbours needs as many validation rows, and there "
            f"are {n_validation}. Ask for fewer neighbours, or raise the validation fraction."
        )


def _weightless() -> InputError:
    return InputError("Every training row has a weight of zero. Give some a larger one.")


def _for_classes_only(network: NetworkOptions) -> str | None:
    """The first option that makes sense only for classification, as a message words it."""
    if network.output in ("softmax", "threshold"):
        return f"A {network.output} output"
    if isinstance(network.loss, str) and network.loss != "mse":
        return f"The loss {network.loss}"
    names = ("class_weight", "costs", "neighbours", "unit_per_class")
    return next((f"The setting {name}" for name in names if getattr(network, name)), None)


def _code_targets(dataset: Dataset, network: NetworkOptions) -> tuple[TargetCoding, Output]:
    """The coding of the targets, and the activation of the output units."""
    output = network.output
    if output == "auto" and dataset.task == "regression":
        output = "linear"
    low, high = _TARGET_RANGE.get(output, (None, None))
    # Losses that count mistakes threshold a single output at 0.5. That is wrong for an output
    # from -1 to 1, so each class then gets a unit of its own.
    counts_mistakes = network.costs is not None or network.loss in ("error-rate", "f1")
    one_each = network.unit_per_class or output == "softmax" or (counts_mistakes and low == -1)
    targets = TargetCoding.fit(
        dataset.targets, dataset.task, one_each, low, high, dataset.base, dataset.classes
    )
    if output == "auto":
        output = "softmax" if targets.unit_per_class else "sigmoid"
    return targets, output


def _counted(dataset: Dataset) -> Dataset:
    """`dataset` without its rows of weight zero, which must not affect even the scaling."""
    if dataset.weights is None or dataset.weights.all():
        return dataset
    return dataset.take(np.flatnonzero(dataset.weights))


def coded_rows(
    dataset: Dataset, coding: Coding, targets: TargetCoding, per_class: np.ndarray | None = None
) -> Rows | None:
    """The coded rows, weighted also by their class's `per_class`. None if all weights are zero."""
    dataset = _counted(dataset)
    weights = dataset.weights
    if per_class is not None:
        own = per_class[targets.class_numbers(dataset.targets)]
        weights = own if weights is None else own * weights
    if weights is not None and not weights.any():
        return None
    coded = coding.transform(dataset.inputs)
    return Rows(coded, targets.encode(dataset.targets, dataset.base), weights)


def _vote(model: NetworkModel, validation: Dataset, count: int) -> NeighbourVote:
    voters = _counted(validation)
    numbers = model.targets.class_numbers(voters.targets)
    members = numbers[:, None] == np.arange(len(model.targets.classes))
    return NeighbourVote(count, model.outputs(voters.inputs), members)


def class_weights(wanted: ClassWeight, classes: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """A weight for each class. `totals` is each class's number of rows, or their summed weight."""
    if isinstance(wanted, Mapping):
        given = _by_text(wanted)
        return np.array([given.get(level_text(label), 1.0) for label in classes.tolist()])
    share = totals.sum() / np.count_nonzero(totals)
    return np.divide(share, totals, out=np.ones(len(totals)), where=totals > 0)


def cost_table(costs: Costs, classes: np.ndarray) -> np.ndarray:
    """The costs as a matrix (true class, predicted class). A mistake that is not listed costs 1."""
    if not isinstance(costs, Mapping):
        if {len(costs), *map(len, costs)} != {len(classes)}:
            raise InputError(
                "The cost matrix needs a row and a column for each class, in the order "
                f"{classes.tolist()}."
            )
        return np.array(costs)
    given = {true: _by_text(row) for true, row in _by_text(costs).items()}
    names = [level_text(label) for label in classes.tolist()]
    return np.array([[given.get(a, {}).get(b, float(a != b)) for b in names] for a in names])


def check_labels(weight: ClassWeight | None, costs: Costs | None, classes: np.ndarray) -> None:
    """Refuse a label that is not a class, since its weight or cost would have no effect."""
    labels = list(weight) if isinstance(weight, Mapping) else []
    if isinstance(costs, Mapping):
        labels += [*costs, *(label for row in costs.values() for label in row)]
    names = [level_text(label) for label in classes.tolist()]
    for label in labels:
        if level_text(label) not in names:
            raise unknown_name("class", label, names)


def _by_text(values: Mapping[Any, Any]) -> dict[str, Any]:
    """Key a mapping by its labels' text, because flags and study files give labels as text."""
    return {level_text(label): value for label, value in values.items()}
