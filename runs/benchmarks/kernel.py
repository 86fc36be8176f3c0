"""The fitness kernel against the machine's float32 matrix multiplication, in GFLOP/s.

Both use all cores. The kernel is credited with the multiplications and additions of its weights
alone, though it also computes every activation and the loss. The machine's rate is the best that
numpy's BLAS reaches on square matrices of 1,024 and 2,048 rows.
"""

from collections.abc import Callable
from itertools import pairwise

import measure
import numpy as np
import ours
from workloads import Workload, main_shapes, other_shapes


def repeated(call: Callable[[], object], operations: int) -> Callable[[int], float]:
    def run(times: int) -> float:
        for _ in range(times):
            call()
        return times * operations / 1e9

    return run


def matmul(size: int) -> Callable[[int], float]:
    left, right, product = np.random.default_rng(0).random((3, size, size), np.float32)
    return repeated(lambda: np.matmul(left, right, out=product), 2 * size**3)


def kernel(work: Workload) -> Callable[[int], float]:
    objective, genomes = ours.objective(work), work.genomes()
    links = sum(fan_in * units for fan_in, units in pairwise(work.sizes))
    return repeated(
        lambda: objective.evaluate(genomes), 2 * links * len(work.inputs) * len(genomes)
    )


def main() -> None:
    quick = measure.arguments(__doc__).quick
    shapes = main_shapes(quick) + other_shapes(quick)
    products = {f"matmul {size}": matmul(size) for size in (1024, 2048)}
    rates = measure.steady_rates(products | {work.name: kernel(work) for work in shapes}, quick)
    machine = {name: rates[name] for name in products}
    rows = [
        {"shape": work.label} | measure.versus(rates[work.name], machine, rates=True)
        for work in shapes
    ]
    measure.print_table("Fitness kernel, GFLOP/s", rows)
    measure.print_machine()


if __name__ == "__main__":
    main()
