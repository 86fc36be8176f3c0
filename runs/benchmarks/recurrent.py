"""A population's fitness for an Elman network, in genomes per second, against jitted JAX.

JAX runs `vmap` over `scan` (the usual form), and the fastest of five forms (peers/jax_network.py).
Both sides get the same genomes, and their errors are checked to agree.
"""

from collections.abc import Callable

import measure
import numpy as np
from peers import jax_network

from evoann.network.architecture import Architecture
from evoann.training.objective import Objective
from evoann.training.rows import Rows

# name: rows, steps, features, units, population
CASES = {"small": (384, 10, 2, 8, 100), "large": (2_048, 24, 8, 32, 32)}


def compare(name: str, quick: bool) -> list[dict]:
    n_rows, steps, features, units, population = CASES[name]
    network = Architecture(steps * features, (units,), 1, recurrent="elman", steps=steps)
    rng = np.random.default_rng(0)
    sequences = rng.standard_normal((n_rows, steps, features), np.float32)
    targets = sequences[:, 0, :1]
    genomes = rng.standard_normal((population, network.n_genes), np.float32) / units**0.5
    objective = Objective(network, Rows(sequences.reshape(n_rows, -1), targets), n_jobs=-1)
    expected = objective.evaluate(genomes)

    def checked(fitness: Callable) -> Callable[[int], int]:
        np.testing.assert_allclose(fitness(genomes), expected, rtol=1e-3)
        return lambda times: sum(len(fitness(genomes)) for _ in range(times))

    runs = {"evoann": checked(objective.evaluate)}
    for form in jax_network.FORMS:
        fitness = jax_network.elman_fitness(sequences, targets, units, genomes, form)
        runs[f"JAX, {form}"] = checked(fitness)
    rates = measure.steady_rates(runs, quick)
    own = rates.pop("evoann")
    case = f"{name}: {n_rows:,} rows, {steps} steps, {features}-{units}-1"
    return [
        {"case": case} | measure.versus(own, {peer: rate}, rates=True)
        for peer, rate in rates.items()
    ]


def main() -> None:
    quick = measure.arguments(__doc__).quick
    rows = [row for name in list(CASES)[: 1 if quick else None] for row in compare(name, quick)]
    measure.print_table("Recurrent fitness, genomes per second", rows)
    measure.print_machine("jax")


if __name__ == "__main__":
    main()
