"""The quality of extracted rules, all with `RuleClassifier`'s defaults.

- Agrawal: 1,000 noisy training rows for each of 20 seeds, scored on 20,000 clean rows.
- MONK's 1 on its test file, mushroom on the whole file after training on a third, and bank.
- Real tables: five-fold cross-validation beside a decision tree with as many leaves as the rule
  set has rules, the default included, and beside the smallest tree whose leaves, read as rules,
  have as many conditions. The trees get one-hot categories and the missing values.

Seconds are processor time. The published figures need --full, which takes a few minutes; without
it, three seeds and one fold are run.
"""

import time
from pathlib import Path

import measure
import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.tree import DecisionTreeClassifier

from evoann import RuleClassifier
from evoann.data.dataset import load_dataset
from evoann.data.generated import AGRAWAL_CUTS, agrawal
from evoann.data.table_options import DataOptions

TABLES = {
    "tables/titanic.csv": "Survived",
    "tables/credit-g.arff": (),
    "tables/penguins.csv": "species",
    "tables/sonar.csv": "61",
    "proben1/cancer1.dt": (),
    "proben1/card1.dt": (),
    "proben1/diabetes1.dt": (),
    "proben1/glass1.dt": (),
    "proben1/thyroid1.dt": (),
}


def read(path: Path, target: str | tuple = ()) -> tuple[pd.DataFrame, pd.Series]:
    dataset = load_dataset(path, DataOptions(target=target, task="classification"))
    return dataset.inputs, dataset.targets.iloc[:, 0]


def figures(rules: RuleClassifier, X: pd.DataFrame, y: pd.Series) -> dict[str, float]:
    return {
        "accuracy": 100 * rules.score(X, y),
        "fidelity": 100 * rules.fidelity(X),
        "links": rules.n_links_,
        "rules": len(rules.rules_),
        "conditions": rules.rule_set_.n_conditions,
    }


def agrawal_row(function: int, given: bool, seeds: range) -> dict:
    test = agrawal(function, 20_000, noise=0, seed=1000)
    runs = []
    for seed in seeds:
        rows, start = agrawal(function, 1000, seed=seed), time.process_time()
        rules = RuleClassifier(AGRAWAL_CUTS if given else None, random_state=seed)
        rules.fit(rows.drop(columns="class"), rows["class"])
        runs.append({"seconds": time.process_time() - start} | figures(rules, test, test["class"]))
    table = pd.DataFrame(runs)
    met = table.query("links <= 15 and accuracy >= 98 and rules <= 5 and fidelity >= 99.5")
    spans = {
        name: f"{column.median():.4g} ({column.min():.4g} to {column.max():.4g})"
        for name, column in table.round(1).items()
    }
    case = {"function": function, "cuts": "given" if given else "automatic"}
    return case | spans | {"all four bars met": f"{len(met)} of {len(table)}"}


def known_rows(tables: Path) -> list[dict]:
    monks = [read(tables / f"monks-1.{part}", "1") for part in ("train", "test")]
    mushrooms = read(tables / "agaricus-lepiota.data", "1")
    third = train_test_split(*mushrooms, train_size=1 / 3, random_state=0)[::2]
    bank = train_test_split(*read(tables / "bank.csv"), test_size=0.2, random_state=0)
    cases = {"MONK's 1": monks, "mushroom": (third, mushrooms), "bank": (bank[::2], bank[1::2])}
    rows = []
    for name, (training, (X, y)) in cases.items():
        rules = RuleClassifier().fit(*training)
        rare = y.value_counts().idxmin()
        recall = f"{100 * np.mean(rules.predict(X)[y == rare] == rare):.1f} ({rare})"
        scores = pd.Series(figures(rules, X, y)).map("{:.4g}".format)
        rows.append({"data": name, **scores, "recall of the rarer class": recall})
    return rows


def tree_conditions(tree: DecisionTreeClassifier, columns: np.ndarray) -> int:
    """Conditions in the leaves' rules, counted like ours: one for each column that a rule tests.

    The leaves of the class that has the longest rules become the default, and cost nothing.
    """
    nodes, lengths = tree.tree_, np.zeros(tree.n_classes_, int)
    stack: list[tuple[int, frozenset]] = [(0, frozenset())]
    while stack:
        node, tested = stack.pop()
        if nodes.children_left[node] < 0:
            lengths[nodes.value[node].argmax()] += len(tested)
            continue
        tested |= {columns[nodes.feature[node]]}
        stack += [(nodes.children_left[node], tested), (nodes.children_right[node], tested)]
    return lengths.sum() - lengths.max()


def table_row(X: pd.DataFrame, y: pd.Series, folds: int) -> pd.Series:
    parts = [pd.get_dummies(X[[name]], dtype=float) for name in X]
    coded, columns = np.hstack(parts), X.columns.repeat([part.shape[1] for part in parts])
    runs = []
    for train, test in list(StratifiedKFold(5, shuffle=True, random_state=0).split(X, y))[:folds]:
        rules = RuleClassifier().fit(X.iloc[train], y.iloc[train])
        run = figures(rules, X.iloc[test], y.iloc[test])
        for name, enough in {
            "as many leaves": lambda tree, n=run["rules"]: tree.get_n_leaves() > n,
            "as many conditions": lambda tree, n=run["conditions"]: (
                tree_conditions(tree, columns) >= n
            ),
        }.items():
            trees = (DecisionTreeClassifier(max_leaf_nodes=n, random_state=0) for n in range(2, 99))
            for tree in trees:
                if enough(tree.fit(coded[train], y.iloc[train])):
                    break
            run[f"tree, {name}"] = 100 * tree.score(coded[test], y.iloc[test])
        runs.append(run)
    return pd.DataFrame(runs).mean()


if __name__ == "__main__":
    parser = measure.parser(__doc__)
    parser.add_argument("--full", action="store_true", help="all seeds, functions and folds")
    args = parser.parse_args()
    seeds = range(20 if args.full else 1 if args.quick else 3)
    cases = [(2, True), (2, False), (1, True), (1, False), (3, True), (3, False)]
    rows = [agrawal_row(*case, seeds) for case in cases[: None if args.full else 2]]
    measure.print_table("Rules for the Agrawal functions: median (range)", rows)
    measure.print_table("Rules for well-known tables", known_rows(args.data / "tables"))
    real = pd.DataFrame(
        {
            Path(name).stem: table_row(*read(args.data / name, target), 5 if args.full else 1)
            for name, target in list(TABLES.items())[: 1 if args.quick else None]
        }
    )
    real["mean"] = real.mean(axis=1)
    rows = real.T.map("{:.1f}".format).reset_index(names="table").to_dict("records")
    measure.print_table("Rules beside a decision tree of equal size", rows)
    measure.print_machine("scikit-learn")
