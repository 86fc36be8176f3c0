"""A user's PyTorch module, checked against plain PyTorch."""

import random
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import evoann
from evoann.learners import LEARNERS, resolve_learner
from evoann.pytorch.experiment import TorchExperiment
from evoann.training.experiment import Repeat, Run
from evoann.training.stopping import Stopping

torch = pytest.importorskip("torch")
nn, functional = torch.nn, torch.nn.functional

rng = np.random.default_rng(0)
X = rng.normal(size=(120, 4)).astype(np.float32)
Y = X[:, :3].argmax(axis=1)
IMAGES = rng.normal(size=(120, 1, 7, 6))
TOKENS = rng.integers(6, size=(120, 5), dtype=np.uint8)


def mlp():
    return nn.Sequential(nn.Linear(4, 6), nn.Tanh(), nn.Linear(6, 3))


def cnn():
    layers = nn.Conv2d(1, 2, 2), nn.MaxPool2d((3, 2), (1, 2)), nn.MaxPool2d(2, padding=1)
    return nn.Sequential(*layers, nn.Flatten(), nn.LazyLinear(3))


def normalised():
    return nn.Sequential(nn.Linear(4, 6), nn.Dropout(0.2), nn.BatchNorm1d(6), nn.Linear(6, 3))


def dropping():
    return nn.Sequential(nn.Linear(4, 6), nn.Dropout(0.5), nn.Linear(6, 3))


def tied():
    frozen, twice, twin = nn.Linear(4, 3).requires_grad_(False), nn.Linear(3, 3), nn.Linear(3, 3)
    twin.weight = twice.weight
    return nn.Sequential(frozen, twice, nn.Tanh(), twice, twin)


class Reader(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.head = nn.Embedding(6, 3), nn.Linear(4, 3)
        self.memory, self.unused = nn.GRU(3, 4, batch_first=True), nn.Parameter(torch.ones(2))

    def forward(self, tokens):
        return self.head(self.memory(self.words(tokens))[0][:, -1])


def experiment_of(build, X=X, y=Y, **keywords):
    return TorchExperiment.load(evoann.TorchProblem(build, X, y, **keywords), "module", {}, {})


def objective_of(*arguments, repeat=0, **keywords):
    run = Run(resolve_learner("es"), Stopping(), Repeat(repeat, 0))
    return experiment_of(*arguments, **keywords).prepare(run).problem


def loaded(build, state):
    module = build()
    module.load_state_dict({name: torch.as_tensor(x) for name, x in state.items()})
    return module.eval()


def softmax_mse(logits, labels):
    return functional.mse_loss(logits.softmax(1), functional.one_hot(labels, 3).float())


def one_logit(outputs, labels):
    return functional.binary_cross_entropy_with_logits(outputs[:, 0], labels.float())


WEIGHTED = nn.CrossEntropyLoss(torch.tensor([1.0, 2.0, 5.0]))
QUANTITIES = 50 + X[:, 1:]


@pytest.mark.parametrize(
    ("build", "X", "y", "loss", "reference", "is_vectorised"),
    [
        (mlp, X, Y, None, softmax_mse, True),
        (mlp, X, Y, WEIGHTED, WEIGHTED, True),
        (mlp, X, QUANTITIES, None, functional.mse_loss, True),
        (mlp, X, QUANTITIES, nn.L1Loss(reduction="none"), functional.l1_loss, True),
        (mlp, TOKENS[:, :4], Y, None, softmax_mse, True),
        (lambda: nn.Linear(4, 1), X, Y > 0, "cross-entropy", one_logit, True),
        (cnn, IMAGES, Y, "cross-entropy", functional.cross_entropy, True),
        (tied, X, Y, None, softmax_mse, True),
        (Reader, TOKENS, Y, None, softmax_mse, False),
    ],
)
def test_losses_and_gradients_are_those_of_plain_pytorch(
    build, X, y, loss, reference, is_vectorised
):
    objective = objective_of(build, X, y, loss=loss)
    genomes, rows = objective.encoding.initial_genomes(rng, 3), objective.training
    inputs = torch.tensor(X, dtype=torch.int64 if build is Reader else torch.float32)[rows]
    expected = []
    for genome in genomes:
        module = loaded(build, objective.result(genome).result_state())
        expected.append(reference(module(inputs), torch.tensor(y)[rows]))
    assert objective.is_vectorised == is_vectorised
    assert objective.evaluate(genomes) == pytest.approx([x.item() for x in expected], rel=1e-5)
    free = [x for x in module.parameters() if x.requires_grad]
    parts = torch.autograd.grad(expected[-1], free, materialize_grads=True)
    slope = torch.cat([x.flatten() for x in parts]) * objective.encoding.scales
    assert objective.gradient(genomes[-1])[1] == pytest.approx(slope.numpy(), rel=1e-3, abs=1e-5)
    assert objective.budget.cost == 3 + 3


def test_chunks_and_blocks_change_no_value():
    many = np.random.default_rng(1).normal(size=(900, 4))
    objective = objective_of(mlp, many, many[:, :3].argmax(axis=1))
    network = objective.encoding
    genomes = network.initial_genomes(rng, 5)

    def values():
        slope = objective.gradient(genomes[0])[1]
        return np.r_[objective.evaluate(genomes), objective.case_errors(genomes).ravel(), slope]

    whole = values()
    for capacity in (1, 200 * network.example_numbers):
        network.capacity = capacity
        assert len(network.blocks(objective.training)) > 1
        assert values() == pytest.approx(whole, rel=1e-4, abs=1e-6)
    cases = np.array([7, 0, 300])
    everywhere = objective.case_errors(genomes)
    assert objective.case_errors(genomes, cases) == pytest.approx(everywhere[:, cases], rel=1e-4)


@pytest.mark.parametrize("learner", sorted(LEARNERS.keys() - {"neat", "ppo", "sac"}))
def test_every_fixed_length_learner_improves_within_its_budget(learner):
    history = evoann.fit(evoann.TorchProblem(mlp, X, Y), learner=learner, budget=120).history
    assert history["train_loss"].min() < history["train_loss"][0]
    assert history["cost"].max() <= 120


@pytest.mark.parametrize("learner", ["es", "adam"])
def test_running_statistics_are_those_of_the_training_examples(learner):
    problem = evoann.TorchProblem(normalised, 3 + X, Y)
    result = evoann.fit(problem, learner=learner, budget=30)
    split = result._experiment.parts(Repeat.single(0)).split
    module, inputs = loaded(normalised, result.estimator.state_dict()), torch.tensor(3 + X)
    hidden = module[0](inputs[split.train])
    torch.testing.assert_close(module[2].running_mean, hidden.mean(0))
    torch.testing.assert_close(module[2].running_var, hidden.var(0))
    error = softmax_mse(module(inputs[split.test]), torch.tensor(Y[split.test]))
    assert result.scores.loc["test", "mse"] == pytest.approx(error.item(), rel=1e-5)


@pytest.mark.parametrize("is_vectorised", [True, False])
def test_a_generation_shares_its_dropout_masks_and_the_next_has_others(is_vectorised):
    objective = objective_of(dropping)
    assert objective.is_vectorised
    objective.is_vectorised = is_vectorised
    twins = np.tile(objective.encoding.start, (3, 1))
    first, second = objective.evaluate(twins), objective.evaluate(twins)
    assert first == pytest.approx([first[0]] * 3, rel=1e-6)
    assert first[0] != pytest.approx(second[0], rel=1e-4)
    assert objective.gradient(twins[0])[0] != objective.gradient(twins[0])[0]


def test_the_users_module_and_generators_are_left_alone():
    def generators():
        numpy_state = np.random.get_state()[1].tolist()  # noqa: NPY002
        return torch.get_rng_state().tolist(), random.getstate(), numpy_state

    module = nn.Sequential(nn.ReLU(inplace=True), normalised())
    module[1][0].requires_grad_(False)
    inputs, before = X.copy(), generators()
    state = {name: x.clone() for name, x in module.state_dict().items()}
    for learner in ("ga-classic", "adam"):
        problem = evoann.TorchProblem(lambda: module, inputs, Y)
        trained = evoann.fit(problem, learner=learner, budget=60).estimator.state_dict()
        assert torch.equal(trained["1.0.weight"], state["1.0.weight"])
    torch.testing.assert_close(module.state_dict(), state, rtol=0, atol=0)
    assert module.training
    assert generators() == before
    assert np.array_equal(inputs, X)


def test_a_comparison_has_a_tables_splits_and_columns_and_stores_the_weights(tmp_path):
    labels = np.array(["b", "c", "a"])[Y]
    options = {"learners": ["es", "adam"], "budget": 30, "repeats": 2, "n_jobs": 1}
    results = evoann.compare(evoann.TorchProblem(mlp, torch.tensor(X), labels), **options)
    table = evoann.compare((X, labels), **options)
    assert list(results.trials) == list(table.trials)
    first = results.curves.query("cost == 0").groupby("repeat")["train_loss"]
    assert first.nunique().tolist() == [1, 1]
    results.model("es", repeat=1).save(tmp_path / "weights")
    weights, predictions = evoann.load(tmp_path / "weights"), results.predictions("es", repeat=1)
    rows = predictions["row"].tolist()
    assert rows == table.predictions("es", repeat=1)["row"].tolist()
    logits = loaded(mlp, weights.state_dict())(torch.tensor(X[rows]))
    assert weights.classes_[logits.argmax(1)].tolist() == predictions["prediction"].tolist()


@pytest.mark.parametrize("learner", ["es", "backprop"])
def test_large_targets_are_learnt_without_scaling(learner):
    problem = evoann.TorchProblem(mlp, X, 300 * X[:, 1:])
    assert (
        evoann.fit(problem, learner=learner, budget=1000 if learner == "es" else 90).scores.loc[
            "test", "r2"
        ]
        > 0.7
    )


@pytest.mark.parametrize(("mean", "spread"), [(1000, 5), (0, 1e-6)])
@pytest.mark.parametrize(("learner", "budget"), [("es", 300), ("adam", 90), ("backprop", 90)])
def test_the_units_of_the_targets_favour_no_family(learner, budget, mean, spread):
    problem = evoann.TorchProblem(mlp, X, mean + spread * X[:, 1:])
    assert evoann.fit(problem, learner=learner, budget=budget).scores.loc["test", "r2"] > 0.7


def test_trained_weights_are_not_rescaled_to_the_targets():
    module = nn.Linear(4, 1)
    module.load_state_dict({"weight": torch.full((1, 4), 5.0), "bias": torch.tensor([1000.0])})
    problem = evoann.TorchProblem(lambda: module, X, 1000 + 5 * X.sum(axis=1))
    assert evoann.fit(problem, learner="es", budget=20).history["train_mse"].iloc[0] < 1e-6


def test_what_one_genome_leaves_in_a_buffer_does_not_reach_the_next():
    class Centring(nn.Linear):
        def forward(self, inputs):
            outputs = super().forward(inputs)
            if self.training:
                self.mean = (self.mean + outputs.mean(0)) / 2
            return outputs - self.mean

    def build():
        layer = Centring(4, 3)
        layer.register_buffer("mean", torch.zeros(3))
        return layer

    objective = objective_of(build)
    start = objective.encoding.start
    assert len(set(objective.evaluate(np.tile(start, (3, 1))))) == 1
    assert objective.gradient(start)[0] == objective.gradient(start)[0]


@pytest.mark.parametrize("loss", [None, "cross-entropy"])
@pytest.mark.parametrize(("last", "y"), [(nn.Sigmoid(), Y > 0), (nn.Softmax(1), Y)])
def test_a_last_sigmoid_or_softmax_is_not_applied_twice(last, y, loss):
    def build():
        return nn.Linear(4, 3 if y is Y else 1)

    plain = objective_of(build, X, y, loss=loss)
    ending = objective_of(lambda: nn.Sequential(build(), last, nn.Flatten()), X, y, loss=loss)
    genomes, rows = plain.encoding.initial_genomes(rng, 3), np.arange(20)
    assert ending.evaluate(genomes) == pytest.approx(plain.evaluate(genomes), rel=1e-4)
    assert ending.answers(genomes[0], rows) == pytest.approx(plain.answers(genomes[0], rows), 1e-4)
    assert ending.is_vectorised


@pytest.mark.parametrize(
    ("y", "loss"),
    [(np.eye(3)[Y], nn.CrossEntropyLoss()), (1.0 * (X[:, 0] > 0), nn.BCEWithLogitsLoss())],
)
def test_floats_under_a_cross_entropy_are_classes(y, loss):
    problem = evoann.TorchProblem(lambda: nn.Linear(4, y[0].size), X, y, loss=loss)
    assert evoann.fit(problem, learner="lbfgs", budget=60).scores.loc["test", "accuracy"] > 0.85
    with pytest.raises(evoann.InputError, match="is for classes"):
        evoann.TorchProblem(mlp, X, y / 2, loss=loss)


def test_evolution_leaves_the_padding_of_an_embedding_as_gradients_do():
    def build():
        return nn.Sequential(nn.Embedding(6, 2, padding_idx=1), nn.Flatten(), nn.Linear(10, 3))

    result = evoann.fit(evoann.TorchProblem(build, TOKENS, Y), learner="ga", budget=100)
    is_zero = (result.estimator.state_dict()["0.weight"] == 0).all(dim=1)
    assert is_zero.tolist() == [False, True, False, False, False, False]


def test_each_repeat_has_its_own_first_weights():
    starts = [objective_of(mlp, repeat=repeat).encoding.start.tolist() for repeat in (0, 0, 1)]
    assert starts[0] == starts[1] != starts[2]


def test_copies_of_an_example_are_held_out_together():
    split = experiment_of(cnn, np.vstack([IMAGES] * 2), np.tile(Y, 2)).parts(Repeat(0, 0)).split
    assert not set(split.train % len(Y)) & set(split.test % len(Y))


def test_stored_trials_are_reused_until_build_changes(tmp_path):
    choices = {"activation": nn.Tanh, "bias": 0.0}

    def build():
        module = nn.Sequential(nn.Linear(4, 6), choices["activation"](), *dropping()[1:])
        nn.init.constant_(module[0].bias, choices["bias"])
        return module

    def seconds():
        problem = evoann.TorchProblem(build, X, Y)
        options = {"learners": ["es", "adam"], "budget": 15, "repeats": 1, "n_jobs": 1}
        return set(evoann.compare(problem, out=tmp_path, **options).trials["seconds"])

    seen = seconds()
    assert seconds() == seen
    for edit in ({"activation": nn.ReLU}, {"bias": 0.5}):
        choices |= edit
        now = seconds()
        assert not seen & now
        seen |= now


@pytest.mark.parametrize("learner", ["es", "adam"])
def test_a_checkpoint_goes_on_as_if_never_stopped(learner, tmp_path):
    def weights(steps, **keywords):
        problem = evoann.TorchProblem(normalised, X, Y)
        result = evoann.fit(problem, learner=learner, max_steps=steps, **keywords)
        return result.estimator.state_dict()

    weights(3, checkpoint=tmp_path / "run")
    torch.testing.assert_close(weights(6, checkpoint=tmp_path / "run"), weights(6))


def mistakes(logits, labels):
    return (logits.argmax(1) != labels).float().mean()


@pytest.mark.parametrize(
    ("problem", "settings", "message"),
    [
        ({"build": mlp()}, {}, "returns a new module"),
        ({"X": X[:, :3]}, {}, "cannot take a batch"),
        ({"X": X * np.nan}, {}, "missing or infinite"),
        ({"y": Y[1:]}, {}, "120 examples"),
        ({"y": Y.astype(float)}, {}, "give y as integers"),
        ({"y": np.arange(120) % 4}, {}, "3 outputs, and y has 4 classes"),
        ({"device": "abacus"}, {}, "cannot use the device"),
        ({"loss": mistakes}, {"learner": "adam"}, "has no gradient"),
        ({}, {"learner": "neat"}, "evolves a network's links"),
        ({}, {"hidden": 8}, "does not apply"),
    ],
)
def test_mistakes_are_named(problem, settings, message):
    with pytest.raises(evoann.InputError, match=message):
        evoann.fit(evoann.TorchProblem(**{"build": mlp, "X": X, "y": Y} | problem), **settings)


def test_a_bare_module_is_sent_to_torch_problem():
    with pytest.raises(evoann.InputError, match="TorchProblem"):
        evoann.compare(mlp())


def test_the_guides_example_runs_on_a_small_budget():
    guide = (Path(__file__).parents[2] / "docs" / "pytorch.md").read_text()
    code = "".join(re.findall(r"^```py\n(.*?)^```", guide, re.DOTALL | re.MULTILINE))
    names = {}
    exec(code.replace("budget=2000", "budget=3").replace("repeats=5", "repeats=2, n_jobs=1"), names)
    assert set(names["results"].trials["n_genes"]) == {1010}


def test_a_study_of_a_table_does_not_import_torch():
    code = "import evoann.study.kinds, sys; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
