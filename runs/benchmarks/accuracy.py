"""Test scores with all defaults on real tables, against scikit-learn's default MLP, scaled.

Both sides get the same typed columns and the same ten splits, with a quarter of the rows held
out. The MLP has 100 ReLU units behind median imputing, standard scaling and one-hot coding, and
its regression targets are standardised.
"""

from pathlib import Path

import measure
import pandas as pd
from joblib import Parallel, delayed
from peers.sklearn import fit_quietly, scaled_mlp
from sklearn.model_selection import train_test_split

import evoann
from evoann.data.dataset import Dataset, load_dataset
from evoann.data.sources import is_built_in
from evoann.data.table_options import DataOptions

TABLES: dict[str, dict] = {
    "iris": {},
    "diabetes": {},
    "wine": {},
    "breast-cancer": {},
    "digits": {},
    "penguins.csv": {"target": ["species"]},
    "titanic.csv": {"target": ["Survived"]},
    "bank.csv": {},
    "credit-g.arff": {},
    "sonar.csv": {"target": [61]},
    "agaricus-lepiota.data": {"target": [1]},
    "processed.cleveland.data": {"target": [14], "task": "classification"},
    "auto-mpg.data": {"target": [1]},
    "Concrete_Data.xls": {"target": [9]},
    "ENB2012_data.xlsx": {"target": ["Y1", "Y2"]},
    "winequality-red.csv": {"target": ["quality"], "task": "regression"},
    "cpu.with.vendor.arff": {"task": "regression"},
}
# task: title, scale of the scores
MEASURES = {"classification": ("Test accuracy, %", 100), "regression": ("Test R²", 1)}


def load(data: Path, name: str) -> Dataset:
    source = name if is_built_in(name) else data / "tables" / name
    return load_dataset(source, DataOptions(**TABLES[name]))


def scores(dataset: Dataset, seed: int) -> dict:
    labelled, targets = dataset.task == "classification", dataset.targets.squeeze(axis=1)
    inputs, test_inputs, targets, test_targets = train_test_split(
        dataset.inputs, targets, stratify=targets if labelled else None, random_state=seed
    )
    network = evoann.NetworkClassifier if labelled else evoann.NetworkRegressor
    models = {
        "evoann": network(n_jobs=1, random_state=seed).fit(inputs, targets),
        "MLP": fit_quietly(scaled_mlp(dataset.task, seed), inputs, targets),
    }
    found = {name: model.score(test_inputs, test_targets) for name, model in models.items()}
    return {"task": dataset.task, "table": dataset.name} | found


def main() -> None:
    args = measure.arguments(__doc__)
    datasets = [load(args.data, name) for name in list(TABLES)[: 2 if args.quick else None]]
    seeds = range(1 if args.quick else 10)
    trials = Parallel(n_jobs=-1)(
        delayed(scores)(dataset, seed) for dataset in datasets for seed in seeds
    )
    for task, found in pd.DataFrame(trials).groupby("task"):
        title, scale = MEASURES[task]
        means = scale * found.groupby("table", sort=False)[["evoann", "MLP"]].mean()
        means.loc["mean"] = means.mean()
        means["difference"] = means["evoann"] - means["MLP"]
        rows = means.reset_index().to_dict("records")
        measure.print_table(title, rows)
    measure.print_machine("scikit-learn")


if __name__ == "__main__":
    main()
