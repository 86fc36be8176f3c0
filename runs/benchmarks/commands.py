"""Every command from start to finish, on a small table and a large one, with its peak memory.

The small table is the penguins. The large one is Agrawal's generated data, with nine columns of
numbers and categories: 1,000,000 rows where a command only reads or applies, and fewer where it
trains. Settings are the defaults, except that the large comparison has two repeats. A command
compiles its kernels on its first ever run, so run this twice on a new installation. Memory is that
of the largest process.
"""

import json
import re
from pathlib import Path
from tempfile import TemporaryDirectory

import measure

from evoann.data.generated import agrawal

# Each command with the rows of its large table. Later ones use what earlier ones wrote.
COMMANDS = [
    ("inspect {table}", 1_000_000),
    ("fit {table} --target {target} --out model.evoann", 100_000),
    ("predict model.evoann {table} --out predictions.csv", 1_000_000),
    ("export model.evoann --out model.onnx", None),
    ("compare {table} --target {target} --repeats {repeats} --out compared", 20_000),
    ("run study.toml --out studied", None),
    ("report compared", 20_000),
    ("cluster {table} --ignore {target} --out map", 100_000),
    ("explain model.evoann {table} --out explained", 20_000),
    ("rules {table} --target {target} --out rules", 20_000),
    ("fit {table} --target {target} --learner neat --out grown.evoann", 100_000),
    ("fit Pendulum-v1 --out policy.evoann", None),
    ("play policy.evoann --out policy.gif", None),
    ("compare CartPole-v1 --repeats {repeats} --out balanced", None),
]


def timed(command: str, folder: Path, **values: object) -> measure.Usage:
    words = [word.format(**values) for word in command.split()]
    return measure.run_process([*measure.EVOANN, *words], cwd=folder)


def small(penguins: Path, folder: Path, repeats: int) -> dict[str, measure.Usage]:
    study = (
        f'repeats = {repeats}\n[[data]]\nsource = {json.dumps(str(penguins))}\ntarget = "species"'
    )
    (folder / "study.toml").write_text(study, encoding="utf-8")
    values = {"table": penguins, "target": "species", "repeats": repeats}
    return {command: timed(command, folder, **values) for command, _ in COMMANDS}


def large(folder: Path, shrink: int) -> dict[str, measure.Usage]:
    table = agrawal(rows=1_000_000 // shrink)
    for rows in {rows for _, rows in COMMANDS if rows}:
        table.head(rows // shrink).to_csv(folder / f"{rows}.csv", index=False, float_format="%.2f")
    return {
        command: timed(command, folder, table=f"{rows}.csv", target=table.columns[-1], repeats=2)
        for command, rows in COMMANDS
        if rows
    }


def main() -> None:
    args = measure.arguments(__doc__)
    penguins, shrink = (args.data / "tables" / "penguins.csv").resolve(), 50 if args.quick else 1
    with TemporaryDirectory() as first, TemporaryDirectory() as second:
        on_small = small(penguins, Path(first), 2 if args.quick else 10)
        on_large = large(Path(second), shrink)
    rows = []
    for command, n_rows in COMMANDS:
        seconds, megabytes = on_small[command]
        row = {
            "command": re.sub(r" --(target|out|repeats|ignore) \S+| {table}", "", command),
            "small, seconds": seconds,
            "small, MB": megabytes,
        }
        if n_rows:
            seconds, megabytes = on_large[command]
            row |= {"large, rows": n_rows // shrink, "seconds": seconds, "MB": megabytes}
        rows.append(row)
    measure.print_table("Commands from start to finish", rows)
    measure.print_machine()


if __name__ == "__main__":
    main()
