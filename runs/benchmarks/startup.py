"""Starting up, and the default comparison of a small table: the wall time of a new process.

A comparison is the whole command, with its report. A first run has an empty kernel cache. With
--beside, another checkout of evoann takes turns with this one, each with its own default learners.
Figures are medians.
"""

import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, mkdtemp

import measure

CHECKOUT = Path(__file__).parents[2]


def starting(repeats: int) -> None:
    commands = {
        "`import evoann`": [sys.executable, "-c", "import evoann"],
        "`evoann --help`": [*measure.EVOANN, "--help"],
    }
    rows = []
    for work, command in commands.items():
        _, *usages = (measure.run_process(command) for _ in range(repeats + 1))
        seconds, megabytes = map(median, zip(*usages, strict=True))
        rows.append({"work": work, "seconds": seconds, "peak MB": megabytes})
    measure.print_table("Starting up", rows)


def comparing(table: list[object], checkouts: list[Path], repeats: int, work: Path) -> list[dict]:
    def seconds(checkout: Path, kernels: str) -> float:
        command = [*measure.EVOANN, "compare", *table, "--out", mkdtemp(dir=work)]
        settings = {"PYTHONPATH": str(checkout.resolve()), "NUMBA_CACHE_DIR": kernels}
        return measure.run_process(command, cwd=work, env=settings).seconds

    first, later = [], []
    for _ in range(repeats):
        caches = [mkdtemp(dir=work) for _ in checkouts]
        for times in (first, later):
            times.append(list(map(seconds, checkouts, caches)))
    rows = []
    for run, times in {"first": first, "later": later}.items():
        ours, *others = map(median, zip(*times, strict=True))
        rows.append({"table": Path(str(table[0])).stem, "run": run, "seconds": ours})
        for theirs in others:
            rows[-1] |= {"beside": theirs, "ratio": ours / theirs}
    return rows


def main() -> None:
    parser = measure.parser(__doc__)
    parser.add_argument("--beside", type=Path, help="another checkout, such as the last release's")
    args = parser.parse_args()
    starting(1 if args.quick else 5)
    penguins = [args.data.resolve() / "tables/penguins.csv", "--target", "species"]
    tables = [[*penguins, "--repeats", 1]] if args.quick else [penguins, ["breast-cancer"]]
    checkouts, repeats = [CHECKOUT, *filter(None, [args.beside])], 1 if args.quick else 3
    with TemporaryDirectory() as work:
        rows = [row for x in tables for row in comparing(x, checkouts, repeats, Path(work))]
    measure.print_table("The default comparison", rows)
    measure.print_machine()


if __name__ == "__main__":
    main()
