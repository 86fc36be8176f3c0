"""Whole runs of `es`, `cma` and `de` against evosax, in genomes evaluated per second.

The counterparts are Open_ES with Adam steps, Sep_CMA_ES and DifferentialEvolution. The work is
equal: the same population, every genome scored on all rows, and a diagonal covariance on both
sides. evosax runs with the usual `vmap` fitness and with the fastest of five forms
(peers/jax_network.py). Compiling is left out.
"""

from collections.abc import Callable
from functools import partial

import measure
import ours
from peers import evosax, jax_network
from workloads import counting, main_shapes

from evoann.learners import CMA, ES, DifferentialEvolution

COUNTERPARTS: dict[str, tuple[Callable, Callable]] = {
    "es": (partial(ES, batch_size="full"), evosax.es),
    "cma": (partial(CMA, covariance="diagonal"), evosax.cma),
    "de": (DifferentialEvolution, evosax.de),
}


def main() -> None:
    quick = measure.arguments(__doc__).quick
    tables: dict[str, list[dict]] = {form: [] for form in jax_network.FORMS}
    for work in main_shapes(quick):
        for name, (learner, counterpart) in COUNTERPARTS.items():
            runs = {"evoann": counting(ours.search(work, learner(population=work.population)))}
            runs |= {form: counting(counterpart(work, form)) for form in tables}
            rates = measure.steady_rates(runs, quick, repeats=2)
            for form, rows in tables.items():
                cells = measure.versus(rates["evoann"], {"evosax": rates[form]}, rates=True)
                rows.append({"shape": work.label, "learner": name} | cells)
    for form, rows in tables.items():
        measure.print_table(f"Against evosax with the {form} fitness, genomes per second", rows)
    measure.print_machine("evosax", "jax")


if __name__ == "__main__":
    main()
