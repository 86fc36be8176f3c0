"""Training by gradients, in rows per second, timed from outside the whole call.

Against JAX with optax, both sides train the sigmoid network on its MSE by Adam, shuffling every
epoch; compiling is left out. Against scikit-learn's MLPClassifier, both train sigmoid units under a
softmax on cross-entropy, in float32.
"""

from statistics import geometric_mean
from typing import Any

import measure
import ours
from peers import optax, sklearn
from workloads import Workload, main_shapes

from evoann.learners import Adam, Backprop


def against_jax(work: Workload, batch: int | str, quick: bool) -> dict:
    size = batch if isinstance(batch, int) else len(work.inputs)
    runs = {"evoann": ours.trainer(work, Adam(batch_size=size)), "JAX": optax.adam(work, size)}
    rates = measure.steady_rates(runs, quick)
    cells = measure.versus(rates.pop("evoann"), rates, rates=True)
    return {"batch": batch, "shape": work.label} | cells


def against_sklearn(work: Workload, learner: Any, solver: str, quick: bool) -> dict:
    runs = {
        "evoann": ours.trainer(work, learner, output="softmax", loss="cross-entropy"),
        "scikit-learn": sklearn.trainer(work, solver, learner.batch_size),
    }
    rates = measure.steady_rates(runs, quick, repeats=1)
    cells = measure.versus(rates.pop("evoann"), rates, rates=True)
    return {"learner": learner.name, "batch": learner.batch_size, "shape": work.label} | cells


def main() -> None:
    quick = measure.arguments(__doc__).quick
    shapes = main_shapes(quick)
    rows = []
    for batch in (1, 64, "full"):
        found = [against_jax(work, batch, quick) for work in shapes]
        mean = geometric_mean(row["ratio"] for row in found)
        rows += [*found, {"batch": batch, "shape": "geometric mean", "ratio": mean}]
    measure.print_table("Adam against JAX with optax, rows per second", rows)
    rows = [
        against_sklearn(work, learner(batch_size=batch), solver, quick)
        for learner, solver in ((Backprop, "sgd"), (Adam, "adam"))
        for batch in (1, 64)
        for work in shapes
    ]
    measure.print_table("Backprop and Adam against scikit-learn, rows per second", rows)
    measure.print_machine("jax", "optax", "scikit-learn")


if __name__ == "__main__":
    main()
