"""Starting up: the median wall time of a new process that imports evoann, or prints its help.

studies.py times the first ever comparison, with its compiling.
"""

import sys
from statistics import median

import measure


def row(work: str, usage: measure.Usage, limit: float) -> dict:
    cells = {"work": work, "seconds": usage.seconds, "peak MB": usage.megabytes}
    return cells | {"target": f"< {limit:g}", "result": measure.verdict(usage.seconds < limit)}


def typical(command: list[str], repeats: int) -> measure.Usage:
    measure.run_process(command)
    usages = [measure.run_process(command) for _ in range(repeats)]
    return measure.Usage(*map(median, zip(*usages, strict=True)))


def main() -> None:
    repeats = 1 if measure.arguments(__doc__).quick else 5
    rows = [
        row("`import evoann`", typical([sys.executable, "-c", "import evoann"], repeats), 0.3),
        row("`evoann --help`", typical([*measure.EVOANN, "--help"], repeats), 0.5),
    ]
    measure.print_table("Starting up", rows)
    measure.print_machine()


if __name__ == "__main__":
    main()
