"""`es` on a PyTorch module beside EvoTorch and PyGAD, on one thread, and its peak memory.

All score 64 genomes in a generation, on a new batch of 32 examples. evoann's time is that of a
whole `fit` of 2,000 passes, with its setting up, learning curves and test. The peers are timed on
their generations alone. Each runs through its own interface for modules, and also on a fitness
that is vectorised by hand with `torch.vmap`, in the chunk size that runs fastest.
"""

import logging
import sys
import time
from collections.abc import Callable
from functools import partial
from math import inf

import evotorch
import measure
import numpy as np
import pygad
import torch
from evotorch.algorithms import PGPE
from evotorch.neuroevolution import SupervisedNE
from pygad import torchga
from sklearn.datasets import load_digits
from torch import Tensor, nn

import evoann
from evoann.learners import ES

POPULATION, BATCH = 64, 32
Build = Callable[[], nn.Module]
Generations = Callable[[int], object]

MEMORY = """
import evoann, torch
from torch import nn
torch.set_num_threads(1)
X, y = torch.rand({examples}, 1, 28, 28), torch.arange({examples}) % 10
problem = evoann.TorchProblem(lambda: nn.Sequential({layers}, nn.LazyLinear(10)), X, y)
evoann.fit(problem, learner="{learner}", max_steps={steps})
"""
WIDE = "nn.Flatten(), nn.Linear(784, 1260), nn.ReLU()"
CONVOLUTION = "nn.Conv2d(1, 8, 5, stride=2), nn.ReLU(), nn.Flatten()"


def mlp() -> nn.Module:
    return nn.Sequential(nn.Flatten(), nn.Linear(64, 16), nn.Tanh(), nn.Linear(16, 10))


def small_cnn() -> nn.Module:
    layers = nn.Conv2d(1, 10, 3), nn.ReLU(), nn.MaxPool2d(2)
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(90, 10))


def large_cnn() -> nn.Module:
    first = nn.Conv2d(1, 8, 3), nn.ReLU(), nn.MaxPool2d(2)
    second = nn.Conv2d(8, 16, 3), nn.ReLU(), nn.MaxPool2d(2)
    return nn.Sequential(*first, *second, nn.Flatten(), nn.Linear(400, 10))


def error(logits: Tensor, one_hot: Tensor) -> Tensor:
    return nn.functional.mse_loss(logits.softmax(1), one_hot)


def new_batch(X: Tensor, one_hot: Tensor) -> tuple[Tensor, Tensor]:
    rows = torch.randint(len(X), (BATCH,))
    return X[rows], one_hot[rows]


def vectorised(module: nn.Module, X: Tensor, one_hot: Tensor) -> Callable[[Tensor], Tensor]:
    shapes = {name: x.shape for name, x in module.named_parameters()}
    sizes = [shape.numel() for shape in shapes.values()]

    def loss(genome: Tensor, inputs: Tensor, targets: Tensor) -> Tensor:
        parts = zip(shapes.items(), genome.split(sizes), strict=True)
        weights = {name: part.view(shape) for (name, shape), part in parts}
        return error(torch.func.functional_call(module, weights, inputs), targets)

    def losses(size: int | None, genomes: Tensor) -> Tensor:
        # EvoTorch's read-only tensors pay for a Python hook on every operation.
        together = torch.vmap(loss, (0, None, None), chunk_size=size)
        return together(genomes.clone(), *new_batch(X, one_hot))

    forms = [partial(losses, size) for size in (4, 16, None)]
    return measure.quickest(forms, torch.randn(POPULATION, sum(sizes)))


def pgpe(problem: evotorch.Problem) -> Generations:
    rates = {"center_learning_rate": 0.03, "stdev_learning_rate": 0.1}
    return PGPE(problem, popsize=POPULATION, stdev_init=0.03, **rates).run


def pygad_ga(module: nn.Module, fitness: Callable, **options: object) -> Generations:
    search = pygad.GA(
        num_generations=1,
        num_parents_mating=POPULATION // 4,
        initial_population=torchga.TorchGA(module, POPULATION).population_weights,
        fitness_func=fitness,
        # Its own mutation loops over genes in Python, and takes longer than the module does.
        mutation_type=lambda children, _: children + 0.03 * torch.randn(children.shape).numpy(),
        keep_elitism=0,
        keep_parents=0,
        suppress_warnings=True,
        **options,
    )

    def run(generations: int) -> None:
        search.num_generations = generations - 1  # It also scores the first population.
        search.run()

    return run


def peers(build: Build, X: Tensor, y: Tensor) -> dict[str, dict[str, Generations]]:
    module, one_hot = build(), nn.functional.one_hot(y).float()
    losses, batch = vectorised(build(), X, one_hot), [*new_batch(X, one_hot)]

    def fitness(_: pygad.GA, genome: np.ndarray, number: int) -> float:
        if number == 0:
            batch[:] = new_batch(X, one_hot)
        # This is quicker than torchga.predict, which copies the module for every genome.
        nn.utils.vector_to_parameters(torch.from_numpy(genome).float(), module.parameters())
        return -error(module(batch[0]), batch[1]).item()

    def fitnesses(_: pygad.GA, genomes: np.ndarray, numbers: object) -> np.ndarray:
        return -losses(torch.from_numpy(genomes).float()).numpy()

    data = torch.utils.data.TensorDataset(X, one_hot)
    supervised = SupervisedNE(data, build(), error, minibatch_size=BATCH, common_minibatch=True)
    length = supervised.solution_length
    by_hand = evotorch.Problem(
        "min", losses, solution_length=length, initial_bounds=(-0.1, 0.1), vectorized=True
    )
    return {
        "one genome at a time": {"EvoTorch": pgpe(supervised), "PyGAD": pygad_ga(module, fitness)},
        "vectorised by hand": {
            "EvoTorch": pgpe(by_hand),
            "PyGAD": pygad_ga(module, fitnesses, fitness_batch_size=POPULATION),
        },
    }


def milliseconds(run: Generations, generations: int) -> float:
    """The CPU time of one generation of a peer."""
    start = time.process_time()
    with torch.no_grad():
        run(generations)
    return 1000 * (time.process_time() - start) / generations


def our_milliseconds(problem: evoann.TorchProblem, budget: int) -> float:
    start = time.process_time()
    result = evoann.fit(problem, learner=ES(population=POPULATION, batch_size=BATCH), budget=budget)
    return 1000 * (time.process_time() - start) / result.to_dict()["steps"]


def speed(name: str, build: Build, X: Tensor, y: Tensor, quick: bool) -> list[dict[str, object]]:
    """Everyone takes two turns, and the quicker counts."""
    problem, ways = evoann.TorchProblem(build, X, y), peers(build, X, y)
    our_milliseconds(problem, 25)  # This loads the compiled kernels.
    ours, theirs = inf, {way: dict.fromkeys(runs, inf) for way, runs in ways.items()}
    for _ in range(1 if quick else 2):
        ours = min(ours, our_milliseconds(problem, 30 if quick else 2000))
        generations = 2 if quick else max(round(100 / ours), 8)
        for way, runs in ways.items():
            for peer, run in runs.items():
                theirs[way][peer] = min(theirs[way][peer], milliseconds(run, generations))
    return [
        {"module": name, "peers' fitness": way, "evoann": ours}
        | times
        | {"times faster": min(times.values()) / ours}
        for way, times in theirs.items()
    ]


def memory(quick: bool) -> list[dict[str, object]]:
    cases = [
        ("a million weights", WIDE, 300, "es", 3),
        ("60,000 images", CONVOLUTION, 60_000, "es", 3),
    ]
    cases.append(("60,000 images", CONVOLUTION, 60_000, "rprop", 1))
    rows = []
    for name, layers, examples, learner, steps in cases[: 1 if quick else None]:
        code = MEMORY.format(examples=examples, layers=layers, learner=learner, steps=steps)
        peak = measure.run_process([sys.executable, "-c", code]).megabytes
        rows.append({"case": name, "learner": learner, "peak MB": peak})
    return rows


if __name__ == "__main__":
    quick, digits = measure.arguments(__doc__).quick, load_digits()
    logging.getLogger("evotorch").setLevel(logging.WARNING)
    torch.set_num_threads(1)
    X, y = torch.tensor(digits.images[:, None] / 16).float(), torch.tensor(digits.target)
    enlarged = nn.functional.interpolate(X[:400], 28, mode="bilinear")
    rows = speed("MLP, 1,210 weights", mlp, X, y, quick)
    rows += speed("8 x 8 CNN, 1,010 weights", small_cnn, X, y, quick)
    rows += speed("28 x 28 CNN, 5,258 weights", large_cnn, enlarged, y[:400], quick)
    measure.print_table("CPU milliseconds for a generation", rows)
    measure.print_table("Memory of the whole process", memory(quick))
    measure.print_machine("torch", "evotorch", "pygad")
