import numpy as np
import pytest
from sklearn.metrics import confusion_matrix, f1_score

from evoann.errors import InputError
from evoann.learners import GA
from evoann.network.architecture import Architecture
from evoann.network.forward import CostMatrix
from evoann.tables.train import check_trainable
from evoann.training.objective import Objective
from evoann.training.problem import BudgetSpentError
from evoann.training.rows import Rows
from evoann.training.stopping import Stopping
from tests import reference


def classes_problem(n_classes):
    rng = np.random.default_rng(n_classes)
    labels = rng.integers(n_classes, size=90)
    targets = np.eye(n_classes)[labels] if n_classes > 2 else labels[:, None]
    network = Architecture(3, (4,), targets.shape[1], "tanh", "sigmoid")
    rows = Rows(rng.normal(size=(90, 3)), targets, rng.integers(0, 4, size=90))
    return network, rows, labels, network.random_genomes(rng, 6, "uniform")


@pytest.mark.parametrize("loss", ["mse", "cross-entropy"])
def test_weights_equal_repeated_rows(loss):
    network, rows, _, genomes = classes_problem(3)
    repeated = Rows(*(part.repeat(rows.weights, axis=0) for part in (rows.inputs, rows.targets)))
    weighted, plain = Objective(network, rows, loss=loss), Objective(network, repeated, loss=loss)
    np.testing.assert_allclose(weighted.evaluate(genomes), plain.evaluate(genomes), rtol=1e-6)
    np.testing.assert_allclose(
        weighted.gradient(genomes[0])[1], plain.gradient(genomes[0])[1], atol=1e-6
    )


@pytest.mark.parametrize("n_classes", [2, 4])
def test_counting_losses_equal_scikit_learns(n_classes):
    network, rows, labels, genomes = classes_problem(n_classes)
    costs = np.random.default_rng(0).uniform(size=(n_classes, n_classes))
    outputs = reference.outputs(network, genomes[2], rows.inputs)
    decided = outputs.argmax(axis=1) if n_classes > 2 else outputs[:, 0] > 0.5
    shares = confusion_matrix(labels, decided, sample_weight=rows.weights, normalize="all")
    average = "macro" if n_classes > 2 else "binary"
    for loss, expected in [
        ("error-rate", 1 - shares.trace()),
        ("f1", 1 - f1_score(labels, decided, average=average, sample_weight=rows.weights)),
        (CostMatrix(costs), (shares * costs).sum()),
        (lambda outputs, targets: outputs.max(), outputs.max()),
    ]:
        found = Objective(network, rows, loss=loss).evaluate(genomes)[2]
        assert found == pytest.approx(expected, rel=1e-5)


def test_genomes_are_scored_and_billed_on_a_batch():
    network, rows, _, genomes = classes_problem(3)
    objective = Objective(network, Rows(rows.inputs, rows.targets))
    batch = np.random.default_rng(0).integers(90, size=9)
    chosen = Rows(rows.inputs[batch], rows.targets[batch])
    expected = [reference.loss(network, genome, chosen) for genome in genomes]
    np.testing.assert_allclose(objective.evaluate_batch(genomes, batch), expected, rtol=1e-5)
    assert objective.budget.cost == 0.6
    for bad_row in (-1, 90):
        with pytest.raises(InputError, match="row numbers"):
            objective.evaluate_batch(genomes, [0, bad_row])


def test_work_past_the_budget_is_not_done():
    network, rows, _, genomes = classes_problem(2)
    objective = Objective(network, rows, budget=8)
    objective.evaluate(genomes)
    with pytest.raises(BudgetSpentError):
        objective.gradient(genomes[0])
    assert (objective.budget.cost, objective.budget.affordable(6)) == (6, 2)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (Rows(np.full((2, 1), np.nan), np.ones((2, 1))), "finite"),
        (Rows(np.ones((2, 1)), np.ones((3, 1))), "same number of rows"),
        (Rows(np.ones((2, 1)), np.ones((2, 1)), np.array([1, -1])), "not negative"),
    ],
)
def test_unusable_rows_are_refused(rows, cause):
    with pytest.raises(InputError, match=cause):
        Objective(Architecture(1, (), 1), rows)


def test_a_run_that_could_not_fit_in_memory_or_end_is_refused():
    with pytest.raises(InputError, match="GB"):
        check_trainable(Architecture(10_000, (10_000,), 1), GA(population=1000))
    with pytest.raises(InputError, match="never end"):
        Stopping(budget=None)


def test_the_automatic_budget_falls_as_the_work_grows():
    network = Architecture(1, (166,), 1)  # 499 weights
    zeros = [np.zeros((n_rows, 1)) for n_rows in (100, 3000, 6000, 10**6)]
    budgets = [Objective(network, Rows(column, column)).traits.budget for column in zeros]
    assert budgets == [20_000, 10_000, 5_000, 2_000]
