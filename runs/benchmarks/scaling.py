"""Time and memory of training on ten times the rows, and on ten times the genes.

Each learner has its defaults and the same passes at both sizes. Memory is the peak that
`tracemalloc` sees during the call, so the interpreter and the caller's arrays are not in it.
"""

import tracemalloc
from collections.abc import Callable
from functools import partial

import measure
import ours
from workloads import Workload, generated

from evoann.learners import resolve_learner

PASSES = {"ga": 200, "es": 200, "cma": 200, "de": 200, "backprop": 6, "adam": 6, "rprop": 30}


def peak_megabytes(call: Callable[[], object]) -> float:
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def growth(name: str, passes: int, base: Workload, tenfold: Workload) -> dict:
    calls = {
        size: partial(ours.fit, work, resolve_learner(name), passes)
        for size, work in (("base", base), ("tenfold", tenfold))
    }
    calls["base"]()
    megabytes = {size: peak_megabytes(call) for size, call in calls.items()}
    seconds = measure.median_seconds(calls, repeats=5, warm_up=False)
    time_ratio, memory_ratio = (of["tenfold"] / of["base"] for of in (seconds, megabytes))
    return {
        "learner": name,
        "seconds": seconds["base"],
        "at tenfold": seconds["tenfold"],
        "time ratio": time_ratio,
        "MB at tenfold": megabytes["tenfold"],
        "memory ratio": memory_ratio,
    }


def main() -> None:
    scale = 1 if measure.arguments(__doc__).quick else 100
    rows = [generated("rows", size * scale, (11, 8, 2), 0) for size in (1_000, 10_000)]
    genes = [generated("genes", 20 * scale, (60, units, 3), 0) for units in (32, 320)]
    for base, tenfold in (rows, genes):
        table = [growth(name, passes, base, tenfold) for name, passes in PASSES.items()]
        measure.print_table(
            f"Ten times the {base.name}: from {base.shape} to {tenfold.shape}", table
        )
    runs = {x: partial(ours.fit, rows[1], resolve_learner(x), 2000) for x in ("es", "cma")}
    seconds = measure.median_seconds(runs, repeats=1, warm_up=False)
    cells = seconds | {"ratio": seconds["es"] / seconds["cma"]}
    measure.print_table(f"Seconds for the default 2,000 passes on {rows[1].shape}", [cells])
    measure.print_machine()


if __name__ == "__main__":
    main()
