import numpy as np
import pytest

from evoann.learners import Adam, Backprop
from evoann.network.architecture import Architecture
from evoann.tables.train import train
from evoann.training.objective import Objective
from evoann.training.rows import Rows
from evoann.training.stopping import Stopping
from tests import reference


def genome_of(network, layers):
    genome = np.empty(network.n_genes, np.float32)
    for (weights, biases), (by_input, bias) in zip(network.unpack(genome), layers, strict=True):
        weights[:] = np.transpose(by_input)
        if bias is not None:
            biases[:] = bias
    return genome


@pytest.mark.parametrize("name", ["backprop_3_3_2", "backprop_3_2_1"])
def test_the_worked_examples(worked_examples, name):
    given, new = worked_examples[name]["inputs"], worked_examples[name]["expected"]
    sizes = 3, (len(given["W2"]),), len(given["target"])
    network = Architecture(*sizes, "sigmoid", "sigmoid", bias=given["b1"] is not None)
    result = train(
        network,
        Rows(np.array([given["x"]]), np.array([given["target"]])),
        Backprop(learning_rate=given["lr"], momentum=0, batch_size=1),
        start=genome_of(network, [(given["W1"], given["b1"]), (given["W2"], given["b2"])]),
        stopping=Stopping(max_steps=1),
    )
    hidden = new["new_input_hidden"], new["new_hidden_bias"]
    expected = genome_of(network, [hidden, (new["new_hidden_output"], new["new_output_bias"])])
    np.testing.assert_allclose(result.genome, expected, atol=1e-6)
    halved_sums = result.history.train_mse * network.n_outputs / 2
    np.testing.assert_allclose(halved_sums, [new["loss"], new["loss_after_step"]], atol=1e-6)


def numerical_gradient(network, genome, rows):
    steps = 1e-6 * np.eye(len(genome))
    rises = [
        reference.loss(network, genome + step, rows) - reference.loss(network, genome - step, rows)
        for step in steps
    ]
    return np.array(rises) / 2e-6 * network.n_outputs / 2


@pytest.mark.parametrize("batch_size", [1, 7, 20])
@pytest.mark.parametrize("kind", [Backprop, Adam])
def test_two_epochs_follow_the_textbook_update(kind, batch_size):
    rng, network = np.random.default_rng(0), Architecture(3, (2,), 2)
    inputs, targets = rng.normal(size=(20, 3)), rng.normal(size=(20, 2))
    start = network.random_genomes(rng, 1)[0]
    genome, mean, square, count = start.astype(float), 0, 0, 0
    for first in [*range(0, 20, batch_size)] * 2:
        batch = slice(first, first + batch_size)
        slope, count = (
            numerical_gradient(network, genome, Rows(inputs[batch], targets[batch])),
            count + 1,
        )
        if kind is Backprop:
            mean = 0.9 * mean + slope
            genome = genome - 0.02 * mean
        else:
            mean, square = 0.9 * mean + 0.1 * slope, 0.999 * square + 0.001 * slope**2
            size = np.sqrt(square / (1 - 0.999**count)) + 1e-8
            genome = genome - 0.02 * mean / (1 - 0.9**count) / size
    learner = kind(learning_rate=0.02, batch_size=batch_size, shuffle=False)
    result = train(
        network, Rows(inputs, targets), learner, start=start, stopping=Stopping(max_steps=2)
    )
    np.testing.assert_allclose(result.genome, genome, atol=1e-5)


@pytest.mark.parametrize("rate", [5, 1e9])
def test_divergence_is_reported_and_the_best_finite_weights_come_back(problem, rate):
    network, rows = Architecture(4, (6,), 1, "linear", "linear"), problem[1]
    result = train(network, rows, Backprop(learning_rate=rate))
    assert result.stop_reason == "diverged"
    assert reference.loss(network, result.genome, rows) == pytest.approx(
        result.history.train_mse[result.picked]
    )


@pytest.mark.parametrize("hidden", [(), (256,), (32, 32, 32)])
@pytest.mark.parametrize("activation", ["tanh", "relu", "sigmoid"])
@pytest.mark.parametrize("batch_size", [1, "auto", "full"])
def test_the_automatic_rate_holds_on_correlated_inputs(hidden, activation, batch_size):
    rng = np.random.default_rng(0)
    common = rng.normal(size=(100, 1))
    rows = Rows(0.9 * common + 0.4 * rng.normal(size=(100, 60)), common)
    network, stopping = Architecture(60, hidden, 1, activation), Stopping(budget=900)
    result = train(network, rows, Backprop(batch_size=batch_size), stopping=stopping)
    assert result.history.train_mse.iloc[-1] < 0.05


@pytest.mark.parametrize("n_rows", [1000, 16_385, 50_007])
def test_each_epoch_takes_every_row_once_in_batches_from_all_over_the_table(n_rows):
    column = np.zeros((n_rows, 1))
    objective = Objective(Architecture(1, (), 1), Rows(column, column))
    rule = Adam().update_rule(objective, 64)
    descent, orders = objective.optimiser(np.zeros(2), 64, rule, np.random.default_rng(0)), []
    for _ in range(2):
        descent.advance(1)
        orders.append(descent.order.copy())
        assert np.sort(descent.order).tolist() == list(range(n_rows))
        means = descent.order[: n_rows // 64 * 64].reshape(-1, 64).mean(axis=1) / n_rows
        assert np.std(means) < 1.5 * (12 * 64) ** -0.5  # That of 64 independent draws.
    assert np.mean(orders[0] == orders[1]) < 0.01
