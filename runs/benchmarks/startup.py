"""Starting up: importing, `--help`, and a default comparison on its first ever run and its next.

Each figure is the wall time of a new process. The first ever run has an empty kernel cache.
"""

import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import measure


def row(work: str, usage: measure.Usage, limit: float) -> dict:
    cells = {"work": work, "seconds": usage.seconds, "peak MB": usage.megabytes}
    return cells | {"target": f"< {limit:g}", "result": measure.verdict(usage.seconds < limit)}


def typical(command: list[str], repeats: int) -> measure.Usage:
    measure.run_process(command)
    usages = [measure.run_process(command) for _ in range(repeats)]
    return measure.Usage(*map(median, zip(*usages, strict=True)))


def main() -> None:
    args = measure.arguments(__doc__)
    repeats = 1 if args.quick else 5
    rows = [
        row("`import evoann`", typical([sys.executable, "-c", "import evoann"], repeats), 0.3),
        row("`evoann --help`", typical([*measure.EVOANN, "--help"], repeats), 0.5),
    ]
    penguins = args.data / "tables" / "penguins.csv"
    with TemporaryDirectory() as folder:
        compare = [*measure.EVOANN, "compare", penguins, "--target", "species"]
        compare += ["--repeats", 2] if args.quick else []
        cache = {} if args.quick else {"NUMBA_CACHE_DIR": folder}
        for run, limit in (("first ever", 20), ("compiled", 10)):
            usage = measure.run_process([*compare, "--out", Path(folder, run)], env=cache)
            rows.append(row(f"`evoann compare penguins.csv`, {run}", usage, limit))
    measure.print_table("Starting up", rows)
    measure.print_machine()


if __name__ == "__main__":
    main()
