"""Whole GA runs, in genomes evaluated per second.

Every library evolves the same sigmoid network on the same rows, with the same population, on all
cores. evoann has its shipped defaults apart from the population, and is timed from outside the
`train` call. Only genomes really evaluated count. Compiling is left out on both sides.

evosax runs twice (see peers/jax_network.py): with the usual `vmap` fitness, and with the fastest
of five forms. So does DEAP (peers/deap.py). EvoTorch, PyGAD and mlrose-ky run tuned only.
"""

import measure
import numpy as np
import ours
import torch
from peers import deap, evosax, evotorch, jax_network, mlrose, numpy_network, pygad
from workloads import Workload, counting, main_shapes, other_shapes

from evoann.learners import GA, ClassicGA

PAIRS = [
    ("ga, all units mutate", "evosax, tuned"),
    ("ga", "evosax, tuned"),
    ("ga-classic", "evosax, tuned"),
    ("ga-classic", "DEAP, plain"),
    ("ga-classic", "DEAP, tuned"),
]


def check_same_fitness(work: Workload) -> None:
    genomes = work.genomes()[:2]
    expected = ours.objective(work).evaluate(genomes)
    for errors in (
        numpy_network.fitness(work)(genomes),
        jax_network.fitness(work, "tuned")(work.genomes())[:2],
        evotorch.fitness(work)(torch.tensor(genomes)).numpy(),
    ):
        np.testing.assert_allclose(errors, expected, rtol=1e-3)


def rates(work: Workload, quick: bool) -> dict[str, float]:
    check_same_fitness(work)
    fitness = numpy_network.fitness(work)
    close = {
        "ga": ours.search(work, GA(population=work.population)),
        "ga, all units mutate": ours.search(work, GA(population=work.population, mutation_rate=1)),
        "ga-classic": ours.search(work, ClassicGA(population=work.population)),
        "evosax, usual": evosax.ga(work, "usual"),
        "evosax, tuned": evosax.ga(work, "tuned"),
        "EvoTorch": evotorch.ga(work),
    }
    distant = {
        "DEAP, plain": deap.plain_ga(work, fitness),
        "DEAP, tuned": deap.ga(work, fitness),
        "PyGAD": pygad.ga(work, fitness),
        "mlrose-ky": mlrose.ga(work, fitness),
    }
    found: dict[str, float] = {}
    for searches, repeats in ((close, 3), (distant, 1)):
        runs = {name: counting(search) for name, search in searches.items()}
        found |= measure.steady_rates(runs, quick, repeats)
    return found


def main() -> None:
    quick = measure.arguments(__doc__).quick
    found = {work.label: rates(work, quick) for work in main_shapes(quick) + other_shapes(quick)}
    measure.print_table("Genomes per second", [{"shape": x} | own for x, own in found.items()])
    ratios = [
        {"shape": shape} | {f"{us} / {peer}": own[us] / own[peer] for us, peer in PAIRS}
        for shape, own in found.items()
    ]
    measure.print_table("Ratios", ratios)
    measure.print_machine("evosax", "jax", "evotorch", "torch", "deap", "pygad", "mlrose-ky")


if __name__ == "__main__":
    main()
