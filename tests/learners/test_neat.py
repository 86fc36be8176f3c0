import graphlib

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import evoann
from evoann.compute.compiling import kernel
from evoann.learners import NEAT
from evoann.learners.neat.genome import (
    ENABLED,
    INNOVATION,
    MOST_NEW_LINKS,
    SOURCE,
    TARGET,
    WEIGHT,
    Graph,
    cross,
)
from evoann.learners.neat.learner import distance
from evoann.network.architecture import Architecture
from evoann.network.circuit import Stepper
from evoann.training.problem import Problem

XOR = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), [0, 1, 1, 0]


def evolved(learner, generations, losses, recurrent=None, seed=0):
    """A search after `generations` on made-up `losses(count)`."""
    problem = Problem()
    problem.encoding = Graph(Architecture(3, (), 2, output="sigmoid", recurrent=recurrent))
    search = learner.search(learner, problem, np.random.default_rng(seed))
    for _ in range(generations):
        search.tell(genomes := search.generate(), losses(len(genomes)))
        assert len(search.members) == len(search.losses) == learner.population
    return search


def interpreted(genes, rows):
    """Node by node, as the genome says."""
    before, found = {}, []
    for row in rows:
        now = {0.0: 1.0} | {at - 3.0: value for at, value in enumerate(row)}
        for node in sorted({1.0, 2.0, *genes[:, TARGET]} - {0.0}):
            net = sum(
                weight * (now[source] if source < min(node, 1) else before.get(source, 0.0))
                for _, source, target, weight, is_on in genes
                if is_on and target == node
            )
            now[node] = np.tanh(net) if node < 1 else 0.5 + np.tanh(net / 2) / 2
        before = now
        found.append([now[1.0], now[2.0]])
    return found


@pytest.mark.parametrize("recurrent", [None, "jordan"])
def test_after_thousands_of_mutations_the_network_run_is_the_genome(recurrent):
    rng = np.random.default_rng(1)
    learner = NEAT(population=30, node_rate=0.3, link_rate=0.6, mutation_step=0.3)
    search, rows = evolved(learner, 400, rng.random, recurrent), rng.normal(size=(3, 3))
    graph, meanings = search.graph, {}
    together, weights = graph.circuit(search.members)
    assert together.recurrent == bool(recurrent) and together.n_hidden > 15
    for genome, own in zip(search.members, weights, strict=True):
        genes = graph.genes(genome[None])[0]
        genes = genes[genes[:, INNOVATION] > 0]
        assert len(genes) <= graph.n_first + MOST_NEW_LINKS
        assert (np.diff(genes[:, INNOVATION]) > 0).all()
        assert all(meanings.setdefault(x[0], (x[1], x[2])) == (x[1], x[2]) for x in genes)
        expected = interpreted(genes, rows)
        for circuit, links in ((together, own), graph.champion(genome)):
            np.testing.assert_allclose(Stepper(circuit, links)(rows), expected, atol=2e-3)
        if not recurrent:
            batch = together.outputs(own[None], rows.astype(np.float32))[0]
            np.testing.assert_allclose(batch, expected, atol=2e-3)
            feeds = {x: genes[genes[:, TARGET] == x, SOURCE] for x in genes[:, TARGET]}
            assert list(graphlib.TopologicalSorter(feeds).static_order())


@pytest.mark.parametrize("population", [2, 7, 60])
@pytest.mark.parametrize("threshold", [1e-6, 1e6])
@pytest.mark.parametrize("loss", [0.0, -3.0, np.inf])
def test_the_population_survives_any_fitness(population, threshold, loss):
    learner = NEAT(population=population, threshold=threshold, stagnation=2)
    assert evolved(learner, 25, lambda count: np.full(count, loss)).generation == 25


@pytest.mark.parametrize("threshold", [1e-3, 1e3])
def test_the_threshold_finds_the_number_of_species_and_the_best_is_never_lost(threshold):
    rng, drawn = np.random.default_rng(0), []
    search = evolved(
        NEAT(threshold=threshold), 80, lambda n: drawn.append(rng.random(n)) or drawn[-1]
    )
    assert 5 <= np.bincount(search.species[:, 0])[40:].mean() <= 12
    assert search.losses.min() == np.concatenate(drawn).min()


@kernel
def share_disabled(child, fitter, other, stream):
    count = 0
    for _ in range(4000):
        cross(child, fitter, other, 0.75, stream)
        count += not child[0, ENABLED]
    return count / 4000


def test_crossover_and_distance_follow_the_paper():
    first = np.array([[1, 0, 1, 0.5, 1], [2, 0, 1, 1, 1], [4, 0, 1, 1, 1], [0] * 5], float)
    second = np.array([[1, 0, 1, 1.5, 0], [3, 0, 1, 1, 1], [5, 0, 1, 1, 1], [6, 0, 1, 1, 1]], float)
    child = np.zeros_like(first)
    assert share_disabled(child, first, second, np.ones(1, np.uint64)) == pytest.approx(
        0.75, abs=0.02
    )
    assert child[:, INNOVATION].tolist() == [1, 2, 4, 0]
    weights, first = np.array([100, 10, 1.0]), first[:3]
    pairs = [(first, second), (second, first), (first, first), (first[1:], second[1:])]
    for (one, other), expected in zip(pairs, [231, 231, 0, 230], strict=True):
        by_number = np.full(7, np.nan)
        by_number[one[:, INNOVATION].astype(int)] = one[:, WEIGHT]
        assert distance(one, by_number, other, weights) == expected


def test_xor_takes_few_evaluations_and_few_nodes():
    solved = [lambda record, _: record["train_accuracy"] == 1]
    models = [
        evoann.NetworkClassifier(learner="neat", callbacks=solved, random_state=seed).fit(*XOR)
        for seed in range(100)
    ]
    assert {model.score(*XOR) for model in models} == {1}
    assert np.mean([model.cost_ for model in models]) < 2400
    assert 1 <= np.mean([model.n_hidden_ for model in models]) <= 3


@pytest.mark.parametrize("loss", ["mse", "cross-entropy", "error-rate"])
def test_on_a_table_it_resumes_saves_and_exports(loss, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(150, 2)), columns=["a", "b"])
    labels = np.digitize(table["a"] * table["b"], [-0.3, 0.3])
    options = {"learner": "neat", "loss": loss, "validation_fraction": 0}
    model = evoann.NetworkClassifier(budget=4000, **options).fit(table, labels)
    assert model.history_["train_loss"][1:].is_monotonic_decreasing
    squared = np.square(model.predict_proba(table) - np.eye(3)[labels]).mean()
    assert model.history_["train_mse"].iloc[-1] == pytest.approx(squared, rel=1e-4)
    for budget in (1500, 4000):
        resumed = evoann.NetworkClassifier(budget=budget, checkpoint=tmp_path / "c", **options)
        resumed.fit(table, labels).save(tmp_path / "m")
    loaded = evoann.load(tmp_path / "m")
    np.testing.assert_array_equal(loaded.predict_proba(table), model.predict_proba(table))
    assert (loaded.n_hidden_, loaded.n_links_) == (model.n_hidden_, model.n_links_)
    loaded.export(tmp_path / "m.onnx")
    feed = {name: column.to_numpy() for name, column in table.items()}
    shares = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(["probabilities"], feed)[0]
    np.testing.assert_allclose(shares, model.predict_proba(table), atol=1e-4)


def test_it_is_compared_beside_fixed_networks():
    results = evoann.compare("iris", learners=["neat", "adam"], budget=1500, repeats=2, n_jobs=1)
    assert results.trials["test_accuracy"].min() > 0.8
    assert results.trial("neat")["n_genes"] == results.model("neat").n_links_ < 40
    for plot in (results.plot_champion, results.plot_species, results.plot_sizes):
        assert plot().axes[0].has_data()
