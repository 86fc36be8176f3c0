"""DEAP's `eaSimple` and stock operators on our toolbox, against the same loop on a numpy fitness.

Both sides have the same individuals, operators, cheap `clone` and seed, so only `evaluate` and
`map` differ. The numpy fitness scores a generation in one float32 call (peers/numpy_network.py).
Figures are genomes evaluated per second.
"""

from collections.abc import Callable
from functools import partial

import measure
import ours
from deap import base
from peers import deap, numpy_network
from workloads import Workload, main_shapes

from evoann.learners.evolution.individuals import Individual
from evoann.learners.toolbox import make_toolbox


def loop(toolbox: base.Toolbox, work: Workload) -> Callable[[int], float]:
    first = work.genomes()

    def run(generations: int) -> float:
        population = [Individual.of(genes.copy()) for genes in first]
        return deap.evolve(toolbox, population, generations, cxpb=0.7, mutpb=0.5).evaluations

    return run


def compare(work: Workload, quick: bool) -> dict:
    own = make_toolbox(ours.objective(work))
    other = deap.numpy_toolbox(numpy_network.fitness(work))
    for slot in ("clone", "select", "mate", "mutate"):
        setattr(other, slot, getattr(own, slot))
    # The first generation is not bred, so both sides must run equally long.
    generations = 1 if quick else 8
    sides = {"evoann": loop(own, work), "DEAP with numpy": loop(other, work)}
    for run in sides.values():
        run(1)
    calls = {name: partial(run, generations) for name, run in sides.items()}
    rates = measure.median_rates(calls, 1 if quick else 3, warm_up=False)
    cells = measure.versus(rates.pop("evoann"), rates, rates=True)
    return {"shape": work.label} | cells


def main() -> None:
    quick = measure.arguments(__doc__).quick
    rows = [compare(work, quick) for work in main_shapes(quick)]
    measure.print_table("DEAP's own loop, genomes per second", rows)
    measure.print_machine("deap")


if __name__ == "__main__":
    main()
