"""How often the guesses about subjects, copies, time and wild cells are wrong.

A leaky table is an error if its split still leaks, or if its wild cells set the scale. An ordinary
table is an error if it is refused, loses an input, is split by groups or time, or is clipped.
Nothing is trained. The rules were developed on seeds below 2000, and on the kinds that are not
marked as held back. Real tables have no known answer, so what was guessed about each is listed.
"""

import hashlib
import warnings
from pathlib import Path

import measure
import numpy as np
from guess_tables import HELD_BACK, LEAKY, ORDINARY, Case

from evoann.data.coding import Coding
from evoann.data.dataset import DataOptions, Dataset, load_dataset
from evoann.data.splits import make_split
from evoann.errors import InputError

BUILT_IN = ("iris", "wine", "breast-cancer", "digits", "diabetes", "agrawal", "spirals")
TARGETS: dict[str, dict] = {
    "AirQualityUCI.csv": {"target": ["C6H6(GT)"], "missing": [-200]},
    "Concrete_Data.xls": {"target": [9]},
    "ENB2012_data.xlsx": {"target": ["Y1", "Y2"]},
    "agaricus-lepiota.data": {"target": [1]},
    "auto-mpg.data": {"target": [1]},
    "cpu.with.vendor.arff": {"task": "regression"},
    "german.data": {"target": [21]},
    "penguins.csv": {"target": ["species"]},
    "penguins_raw.csv": {"target": ["Species"]},
    "processed.cleveland.data": {"target": [14], "task": "classification"},
    "sonar.csv": {"target": [61]},
    "titanic.csv": {"target": ["Survived"]},
    "winequality-red.csv": {"target": ["quality"], "task": "regression"},
    **{f"monks-{n}.{part}": {"target": [1]} for n in (1, 2) for part in ("train", "test")},
}


def clipped(dataset: Dataset) -> list[str]:
    columns = Coding.fit(dataset.inputs, dataset.coding).columns
    return [column.name for column in columns if getattr(column, "limit", np.inf) < 1e15]


def is_right(case: Case) -> bool:
    task = "regression" if case.table["y"].dtype.kind == "f" else "classification"
    try:
        dataset = load_dataset(case.table, DataOptions(target=("y",), task=task))
        train, _, test = make_split(dataset)
    except InputError:
        return False
    if case.subjects is not None:
        return not np.isin(case.subjects[test], case.subjects[train]).any()
    if case.times is not None:
        return case.times[train].max() < case.times[test].min()
    if case.wild is not None:
        return clipped(dataset) == [case.wild]
    keeps_inputs = dataset.inputs.shape[1] == case.table.shape[1] - 1
    # A few rows that are equal by chance may be kept together: that moves no score.
    is_ungrouped = dataset.groups is None or len(set(dataset.groups)) > 0.95 * len(dataset)
    return keeps_inputs and is_ungrouped and dataset.moments is None and not clipped(dataset)


def count_errors(title: str, makers: dict, seeds: range) -> None:
    rows = []
    for name, make in makers.items():
        cases = (make(np.random.default_rng([seed, *name.encode()])) for seed in seeds)
        errors = sum(not is_right(case) for case in cases)
        held_back = "yes" if name in HELD_BACK else ""
        rows.append({"kind": name, "held back": held_back, "tables": len(seeds), "errors": errors})
    totals = {column: sum(row[column] for row in rows) for column in ("tables", "errors")}
    measure.print_table(title, [*rows, {"kind": "all"} | totals])


def describe_real(source: str | Path) -> dict:
    dataset = load_dataset(source, DataOptions(**TARGETS.get(Path(source).name, {})))
    split = make_split(dataset)
    coded = Coding.fit(dataset.inputs.take(split.train), dataset.coding).transform(dataset.inputs)
    return {
        "table": Path(source).name,
        "rows": len(dataset),
        "inputs": dataset.inputs.shape[1],
        "groups": None if dataset.groups is None else len(set(dataset.groups)),
        "time": None if dataset.times is None else dataset.times.name,
        "clipped": ", ".join(clipped(dataset)),
        # Two versions that agree on this train on the same numbers.
        "hash of split and coding": hashlib.sha256(
            np.concatenate(split).tobytes() + coded.tobytes()
        ).hexdigest()[:8],
    }


def main() -> None:
    parser = measure.parser(__doc__)
    parser.add_argument("--first-seed", type=int, default=2000)
    parser.add_argument("--seeds", type=int, default=30)
    args = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    seeds = range(args.first_seed, args.first_seed + (1 if args.quick else args.seeds))
    count_errors("Leaky tables", LEAKY, seeds)
    count_errors("Ordinary tables", ORDINARY, seeds)
    files = sorted([*args.data.glob("tables/*"), *args.data.glob("proben1/*.dt")])
    sources = [*BUILT_IN, *([] if args.quick else files)]
    measure.print_table("Real tables", map(describe_real, sources))


if __name__ == "__main__":
    main()
