import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.neural_network import MLPClassifier

from evoann.compute import matrix
from evoann.errors import InputError
from evoann.network.architecture import Architecture
from evoann.network.forward import hidden_outputs, outputs
from evoann.training.objective import Objective
from evoann.training.rows import Rows
from tests import reference

SMOOTH = ["sigmoid", "tanh", "softsign", "linear"]


@st.composite
def problems(draw, widest=40, most_rows=1300):
    recurrent = draw(st.sampled_from([None, None, "elman", "jordan"]))
    steps = draw(st.integers(1, 5)) if recurrent else 1
    hidden = draw(st.lists(st.integers(1, widest), min_size=recurrent == "elman", max_size=3))
    n_outputs = draw(st.integers(1, 11))
    output = draw(st.sampled_from([*SMOOTH, "relu", *["softmax"] * 2 * (n_outputs > 1)]))
    activation = draw(st.sampled_from([*SMOOTH, "relu"]))
    n_inputs = steps * draw(st.integers(1, widest))
    network = Architecture(
        n_inputs, hidden, n_outputs, activation, output, draw(st.booleans()), recurrent, steps
    )
    rng, n_rows = np.random.default_rng(draw(st.integers(0, 99))), draw(st.integers(1, most_rows))
    rows = Rows(
        rng.normal(size=(n_rows, n_inputs)).astype(np.float32),
        np.eye(n_outputs + (n_outputs == 1))[rng.integers(n_outputs, size=n_rows), :n_outputs],
        rng.uniform(0.1, 3, n_rows) if draw(st.booleans()) else None,
    )
    losses = ["mse", "cross-entropy"] if output in ("sigmoid", "softmax") else ["mse"]
    return network, rows, draw(st.sampled_from(losses)), network.random_genomes(rng, 3)


@settings(max_examples=200)
@given(problems())
def test_losses_and_outputs_match_the_reference(problem):
    network, rows, loss, genomes = problem
    found = Objective(network, rows, loss=loss, n_jobs=2).evaluate(genomes)
    expected = [reference.loss(network, genome, rows, loss) for genome in genomes]
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-7)
    np.testing.assert_allclose(
        outputs(network, genomes[0], rows.inputs, n_jobs=2),
        reference.outputs(network, genomes[0], rows.inputs),
        rtol=1e-4,
        atol=1e-5,
    )


@settings(max_examples=300)
@given(problems(widest=11, most_rows=200) | problems(widest=19, most_rows=9))
def test_gradients_match_finite_differences(problem):
    network, rows, loss, genomes = problem
    genome = genomes[0].astype(float)
    value, gradient = Objective(network, rows, loss=loss).gradient(genomes[0])
    assert value == pytest.approx(reference.loss(network, genome, rows, loss), rel=1e-5, abs=1e-7)
    directions = np.random.default_rng(0).normal(size=(6, network.n_genes))
    slopes = [
        reference.loss(network, genome + 1e-7 * direction, rows, loss) / 2e-7
        - reference.loss(network, genome - 1e-7 * direction, rows, loss) / 2e-7
        for direction in directions
    ]
    np.testing.assert_allclose(
        directions @ gradient, slopes, atol=1e-4 * np.abs(slopes).max() + 1e-6
    )


@given(problems(most_rows=5000))
def test_threads_never_change_a_result(problem):
    network, rows, loss, genomes = problem
    one, two = (Objective(network, rows, loss=loss, n_jobs=jobs) for jobs in (1, 2))
    assert one.evaluate(genomes).tolist() == two.evaluate(genomes).tolist()
    assert one.evaluate(genomes[1:2]) == two.evaluate(genomes)[1]
    assert one.gradient(genomes[0])[1].tolist() == two.gradient(genomes[0])[1].tolist()


@pytest.mark.parametrize("output", ["sigmoid", "softmax"])
@pytest.mark.parametrize("loss", ["mse", "cross-entropy"])
@pytest.mark.parametrize("scale", [1, 30, 1e4])
def test_saturated_units_stay_accurate(output, loss, scale):
    rng, network = np.random.default_rng(0), Architecture(5, (7,), 3, "tanh", output)
    rows = Rows(rng.normal(size=(300, 5)).astype(np.float32), np.eye(3)[rng.integers(3, size=300)])
    genome = network.random_genomes(rng, 1, "uniform", scale)
    found = Objective(network, rows, loss=loss).evaluate(genome)[0]
    assert found == pytest.approx(reference.loss(network, genome[0], rows, loss), rel=1e-5)


@pytest.mark.parametrize("activation", [*SMOOTH, "relu", "threshold"])
def test_a_nan_weight_gives_an_infinite_loss(activation):
    network = Architecture(2, (3,), 2, activation, "softmax")
    genomes = np.ones((network.n_genes, network.n_genes))
    np.fill_diagonal(genomes, np.nan)
    for loss in ("mse", "cross-entropy", "error-rate"):
        objective = Objective(network, Rows(np.ones((4, 2)), np.eye(2)[[0, 1, 0, 1]]), loss=loss)
        assert np.isposinf(objective.evaluate(genomes)).all()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_forward_pass_equals_scikit_learns():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(50, 4))
    peer = MLPClassifier((6, 5), max_iter=3, random_state=0).fit(inputs, rng.integers(3, size=50))
    network = Architecture(4, (6, 5), 3, "relu", "softmax")
    genome = np.empty(network.n_genes, np.float32)
    for depth, (weights, biases) in enumerate(network.unpack(genome)):
        weights[:], biases[:] = peer.coefs_[depth].T, peer.intercepts_[depth]
    np.testing.assert_allclose(outputs(network, genome, inputs), peer.predict_proba(inputs), 1e-5)
    first = np.maximum(inputs @ peer.coefs_[0] + peer.intercepts_[0], 0)
    np.testing.assert_allclose(hidden_outputs(network, genome, inputs)[0], first, atol=1e-6)


def test_wrong_shapes_never_reach_a_kernel():
    network = Architecture(3, (2,), 1)
    with pytest.raises(InputError, match="genomes of shape"):
        outputs(network, np.zeros(network.n_genes - 1), np.zeros((5, 3)))
    with pytest.raises(InputError, match="inputs of shape"):
        outputs(network, np.zeros(network.n_genes), np.zeros((5, 2)))
    assert outputs(network, np.zeros(network.n_genes), np.zeros((0, 3))).shape == (0, 1)


def test_an_elman_network_equals_pytorchs_rnn():
    network = Architecture(8, (3, 3), 2, recurrent="elman", steps=4)
    genome, inputs = 0.8 * np.sin(1.7 * np.arange(47)), np.cos(0.9 * np.arange(16)).reshape(2, 8)
    # PyTorch 2.13: nn.RNN(2, 3, num_layers=2), then nn.Linear(3, 2), with these weights.
    expected = [[0.70088654, 0.64379832], [0.4605291, 0.37823922]]
    np.testing.assert_allclose(outputs(network, genome, inputs), expected, atol=1e-6)


@given(problems(widest=9, most_rows=300), st.integers(0, 99))
def test_reusing_a_siblings_units_changes_no_digit(problem, seed):
    network, rows, loss, genomes = problem
    rng, bounds = np.random.default_rng(seed), network.unit_bounds
    family = np.repeat(genomes[:1], 20, axis=0)
    for genome in family:
        for unit in rng.integers(len(bounds) - 1, size=rng.integers(3)):
            genome[rng.integers(bounds[unit], bounds[unit + 1])] += rng.normal()
    objective = Objective(network, rows, loss=loss)
    assert objective.evaluate(family).tolist() == [objective.evaluate([one])[0] for one in family]


@given(problems(), st.integers(1, 41))
def test_mirrored_pairs_match_the_reference_on_any_threads(problem, count):
    network, rows, loss, (centre, *_) = problem
    steps = 0.1 * network.random_genomes(np.random.default_rng(count), 21)
    genomes = np.stack([centre + steps, centre - steps], 1).reshape(42, -1)[:count]
    one, two = (
        Objective(network, rows, loss=loss, n_jobs=jobs).evaluate(genomes, mirrored=True)
        for jobs in (1, 2)
    )
    expected = [reference.loss(network, genome, rows, loss) for genome in genomes[-3:]]
    np.testing.assert_allclose(one[-3:], expected, rtol=1e-5, atol=1e-7)
    assert one.tolist() == two.tolist()


def test_each_tile_has_a_name_of_its_own_since_cached_kernels_link_by_name():
    names = [x.__qualname__ for x in vars(matrix).values() if getattr(x, "__name__", "") == "rows"]
    assert len(set(names)) == len(names) == 5
