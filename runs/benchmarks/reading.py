"""Time and peak memory of `read_table` against `pandas.read_csv` on clean CSV files.

Each reader runs in a fresh process, so imports count for both. They take turns, and the figures are
medians after one round of warming up. The long tables have 30 columns: one is all measurements, and
one also has an identifier, a date, counts, labels and missing cells. pandas leaves those as text,
and `read_table` types them. Growth is the time in one process for all the rows over the time for a
tenth of them. The wide tables hold measurements and one label.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import measure
import numpy as np
import pandas as pd

import evoann

COLUMNS = 30
WIDE_SHAPES = [(200, 20_000), (2000, 5000)]
READERS = {"evoann": "read_table", "pandas": "read_csv"}


def write_table(path: Path, rows: int, mixed: bool) -> None:
    """Write `rows` rows by repeating a block of them, each with an identifier of its own."""
    rng, size = np.random.default_rng(0), min(rows, 20_000)
    block = pd.DataFrame(rng.normal(size=(size, COLUMNS - 1)).round(6)).add_prefix("x")
    if mixed:
        block["x0"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 2000, size), "D")
        for name in block.columns[1:7]:
            block[name] = rng.choice(["north", "south", "east", "west"], size)
        for name in block.columns[7:13]:
            block[name] = rng.integers(0, 1000, size)
        for name in block.columns[-3:]:
            block[name] = block[name].mask(rng.random(size) < 0.05)
    header, *lines = block.to_csv(index=False, lineterminator="\n").splitlines(keepends=True)
    with path.open("w") as stream:
        stream.write(f"id,{header}")
        stream.writelines(f"{row},{lines[row % size]}" for row in range(rows))


def write_wide_table(path: Path, rows: int, columns: int) -> None:
    rng = np.random.default_rng(0)
    block = pd.DataFrame(rng.normal(size=(100, columns - 1)).round(6)).add_prefix("x")
    block["class"] = rng.choice(["healthy", "ill"], len(block))
    header, *lines = block.to_csv(index=False, lineterminator="\n").splitlines(keepends=True)
    path.write_text(header + "".join(lines) * (rows // len(lines)))


def against_pandas(work: str, path: Path, repeats: int) -> list[dict[str, object]]:
    commands = [
        [sys.executable, "-c", f"import {name}; {name}.{call}({str(path)!r})"]
        for name, call in READERS.items()
    ]
    # Whichever comes first pays for memory that the machine has not touched yet.
    rounds = [list(map(measure.run_process, commands)) for _ in range(1 + repeats)]
    ours, theirs = np.median(rounds[1:], axis=0)
    return [
        {"work": f"{work}, {unit}", "evoann": own, "pandas": peer, "ratio": own / peer}
        for unit, own, peer in zip(("seconds", "MB"), ours, theirs, strict=True)
    ]


def growth(large: Path, small: Path) -> dict[str, object]:
    short = measure.median_seconds({"small": partial(evoann.read_table, small)})["small"]
    long, _ = measure.timed(partial(evoann.read_table, large))
    return {"work": "mixed, ten times the rows", "ratio": long / short}


def main() -> None:
    quick = measure.arguments(__doc__).quick
    rows, repeats = (10_000, 1) if quick else (1_000_000, 3)
    results = []
    with tempfile.TemporaryDirectory() as folder:
        large, small = Path(folder, "large.csv"), Path(folder, "small.csv")
        for work in ("numbers", "mixed"):
            write_table(large, rows, mixed=work == "mixed")
            results += against_pandas(work, large, repeats)
        write_table(small, rows // 10, mixed=True)
        results.append(growth(large, small))
        for shape in [(100, 1000)] if quick else WIDE_SHAPES:
            write_wide_table(large, *shape)
            results += against_pandas("{:,} rows of {:,} columns".format(*shape), large, repeats)
    title = f"Reading a CSV file, of {rows:,} rows and {COLUMNS} columns unless it says otherwise"
    measure.print_table(title, results)
    measure.print_machine("pandas")


if __name__ == "__main__":
    main()
