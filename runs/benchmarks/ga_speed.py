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
        "evoann": ours.search(work, GA(population=work.population)),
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
    targets = dict.fromkeys(main_shapes(quick), 6) | dict.fromkeys(other_shapes(quick), 6)
    every, fastest, usual = [], [], []
    for work, target in targets.items():
        found, shape = rates(work, quick), {"shape": work.label}
        every.append(shape | {"population": work.population} | found)
        own = found.pop("evoann")
        del found["ga, all units mutate"], found["ga-classic"]
        fastest.append(shape | measure.versus(own, found, target, rates=True))
        plain = {"evosax, usual": found["evosax, usual"]}
        usual.append(shape | measure.versus(own, plain, target, rates=True))
    measure.print_table("Whole GA runs, genomes per second", every)
    measure.print_table("GA against the fastest peer in its fastest form", fastest)
    measure.print_table("GA against evosax with the usual fitness", usual)
    measure.print_machine("evosax", "jax", "evotorch", "torch", "deap", "pygad", "mlrose-ky")


if __name__ == "__main__":
    main()
