"""`minimize` beside pycma with restarts, on the 24 noiseless BBOB functions with their bounds.

Both sides start from the same random point in [-4, 4], and have 1,000 evaluations a dimension. A
run is scored by how many of the 51 usual targets (100 down to 1e-8 above the minimum) it reaches,
after 100 and after 1,000 evaluations a dimension. `minimize` runs with all its defaults. pycma runs
as its authors run it on this suite: a first step of 2, and restarts from random points. It is tried
in each of the forms in `PYCMA`. Seconds are CPU seconds, the function's own included.
"""

import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cma
import ioh
import measure
import numpy as np

import evoann

TARGETS = np.logspace(2, -8, 51)
EVALUATIONS_A_DIMENSION = (100, 1000)
PYCMA = {
    "IPOP": ({}, False),
    "IPOP with diagonal decoding": ({"CMA_diagonal_decoding": 1}, False),
    "IPOP with mirrored samples": ({"CMA_mirrors": True}, False),
    "IPOP with diagonal decoding and mirrored samples": (
        {"CMA_diagonal_decoding": 1, "CMA_mirrors": True},
        False,
    ),
    "BIPOP": ({}, True),
}


def ours(function: Callable, start: np.ndarray, budget: int, seed: int) -> None:
    bounds = [(-5, 5)] * len(start)
    evoann.minimize(
        function, start, budget=budget, bounds=bounds, target=TARGETS[-1], random_state=seed
    )


def pycma(form: str, function: Callable, start: np.ndarray, budget: int, seed: int) -> None:
    options, bipop = PYCMA[form]
    options = options | {"bounds": [-5, 5], "maxfevals": budget, "ftarget": TARGETS[-1]}
    options |= {"seed": seed, "verbose": -9, "verb_log": 0}
    rng, starts = np.random.default_rng([seed, 1]), [start]

    def next_start() -> np.ndarray:
        return starts.pop() if starts else rng.uniform(-4, 4, len(start))

    cma.fmin2(function, next_start, 2, options, restarts=9, bipop=bipop)


def trial(solver: Callable, number: int, instance: int, size: int) -> list[float]:
    """The targets reached at each budget, and the CPU seconds."""
    problem, errors = ioh.get_problem(number, instance, size), []
    minimum, seed = problem.optimum.y, 1000 * instance + number

    def error(x: np.ndarray) -> float:
        errors.append(problem(x) - minimum)
        return errors[-1]

    start, began = np.random.default_rng([seed, 0]).uniform(-4, 4, size), time.process_time()
    solver(error, start, EVALUATIONS_A_DIMENSION[-1] * size, seed)
    seconds = time.process_time() - began
    lowest = [min(errors[: count * size]) for count in EVALUATIONS_A_DIMENSION]
    return [*(int((value <= TARGETS).sum()) for value in lowest), seconds]


def suite(solver: Callable, instance: int, size: int, numbers: range) -> list[list[float]]:
    return [trial(solver, number, instance, size) for number in numbers]


def main() -> None:
    parser = measure.parser(__doc__)
    parser.add_argument("--instances", type=int, nargs="+", default=[11])
    parser.add_argument("--forms", nargs="+", choices=PYCMA, default=["IPOP"])
    parser.add_argument("--keep", type=Path, help="a JSON file that keeps pycma's results")
    args = parser.parse_args()
    numbers, sizes = (range(1, 3), (2,)) if args.quick else (range(1, 25), (5, 20))
    kept = json.loads(args.keep.read_text()) if args.keep and args.keep.exists() else {}
    trial(ours, 1, 1, 2)  # Loads the compiled code.
    rows = []
    for size in sizes:
        results = {"evoann": [suite(ours, at, size, numbers) for at in args.instances]}
        for form in args.forms:
            for at in args.instances:
                if (key := f"{form}, {at}, {size}") not in kept:
                    kept[key] = suite(partial(pycma, form), at, size, numbers)
                results.setdefault(f"pycma, {form}", []).append(kept[key])
        for name, trials in results.items():
            early, late, seconds = np.sum(trials, axis=(0, 1))
            late_by_instance = np.sum(trials, axis=1)[:, 1]
            error = late_by_instance.std(ddof=1) * len(trials) ** 0.5 if len(trials) > 1 else np.nan
            rows.append(
                {"dimensions": size, "optimiser": name}
                | {"targets at 100": early, "targets at 1,000": late}
                | {"its standard error": error, "CPU seconds": seconds}
            )
    if args.keep:
        args.keep.write_text(json.dumps(kept))
    total = len(TARGETS) * len(numbers) * len(args.instances)
    measure.print_table(f"Targets reached, of {total:,}", rows)
    measure.print_machine("cma", "ioh")


if __name__ == "__main__":
    main()
