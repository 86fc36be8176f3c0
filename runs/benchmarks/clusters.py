"""How well the default `SelfOrganizingMap` finds clusters, without being told their number.

The score is the adjusted Rand index against the known groups, beside scikit-learn's k-means, which
is told the number, and its default HDBSCAN, whose noise counts as one more cluster. A real table is
fitted whole, and then on random 90% parts. Generated shapes are drawn afresh for each seed; the
seeds start at 1,000. The method's thresholds were chosen on other seeds, and on the real tables.
"""

import measure
import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

from evoann import SelfOrganizingMap, read_table

FCPS = {"hepta": 0.95, "lsun": 0.95, "chainlink": 0.95, "target": 0.95, "twodiamonds": 0.95}
FCPS["engytime"] = 0.75
THREE = [[-9, -5.5], [-4.5, 0], [2, 0.5]]
random = np.random.default_rng


def spirals(seed):
    draw = random(seed)
    turn, arm = 3 * np.pi * np.sqrt(draw.uniform(0.05, 1, 1_500)), draw.integers(2, size=1_500)
    curve = turn * np.exp(1j * (turn + np.pi * arm))
    return np.column_stack([curve.real, curve.imag]) + draw.normal(0, 0.25, (1_500, 2)), arm


def sheared(seed):
    X, y = datasets.make_blobs(1_500, centers=THREE, random_state=seed)
    return X @ [[0.6, -0.6], [-0.4, 0.8]], y


def blobs(*sizes, **settings):
    return lambda seed: datasets.make_blobs(*sizes, **settings, random_state=seed)


def moons(rows, noise):
    return lambda seed: datasets.make_moons(rows, noise=noise, random_state=seed)


def rings(rows, noise):
    return lambda seed: datasets.make_circles(rows, noise=noise, factor=0.5, random_state=seed)


SHAPES = {
    "moons, 200 rows, noise 0.05": moons(200, 0.05),
    "moons, 1,000 rows, noise 0.1": moons(1_000, 0.1),
    "rings, 300 rows, noise 0.04": rings(300, 0.04),
    "rings, 2,000 rows, noise 0.06": rings(2_000, 0.06),
    "spirals, 1,500 rows": spirals,
    "blobs of 1,000, 200 and 40 rows": blobs([1_000, 200, 40], centers=[[0, 0], [7, 0], [0, 7]]),
    "blobs of unequal spread": blobs(1_500, centers=THREE, cluster_std=[1, 2.5, 0.5]),
    "sheared blobs": sheared,
    "25 blobs on a lattice": blobs(2_500, centers=6 * np.argwhere(np.ones((5, 5)))),
    "3 blobs, 60 x 3": blobs(60, 3, centers=3),
    "5 blobs, 300 x 50": blobs(300, 50, centers=5),
    "20 blobs, 3,000 x 32": blobs(3_000, 32, centers=20),
    "4 overlapping blobs, 1,000 x 20": blobs(1_000, centers=3.5 * np.eye(4, 20)),
}
NO_CLUSTERS = {
    "Gaussian": (lambda draw, size: draw.normal(size=size)),
    "uniform": (lambda draw, size: draw.random(size)),
    "log-normal": (lambda draw, size: draw.lognormal(size=size)),
    "ratings 1 to 5": (lambda draw, size: draw.integers(1, 6, size)),
}
SIZES = [(50, 2), (300, 1), (300, 2), (3_000, 2), (200, 10), (2_000, 10), (100, 100)]


def fit(X, **settings):
    return SelfOrganizingMap(scale=False, **settings).fit(X)


def beside_peers(X, y):
    k_means = KMeans(len(np.unique(y)), n_init=3, random_state=0).fit_predict(X)
    hdbscan = HDBSCAN(copy=True).fit_predict(X)
    return {"k-means": adjusted_rand_score(y, k_means), "HDBSCAN": adjusted_rand_score(y, hdbscan)}


def part(n_rows, seed):
    return random(seed).permutation(n_rows)[: n_rows * 9 // 10]


def real_table(name, X, y, seeds):
    som, parts = fit(X), [part(len(X), seed) for seed in seeds]
    scores = [adjusted_rand_score(y[rows], fit(X[rows]).labels_) for rows in parts]
    row = {"data": name, "groups": len(np.unique(y)), "found": som.n_clusters_}
    row["evoann"] = adjusted_rand_score(y, som.labels_)
    row |= {"parts, mean": np.mean(scores), "parts, worst": min(scores)} | beside_peers(X, y)
    return row | ({"target": measure.verdict(row["evoann"] >= FCPS[name])} if name in FCPS else {})


def real_tables(folder):
    for name in FCPS:
        table = pd.read_csv(folder / "clustering" / f"{name}.csv")
        yield name, table.iloc[:, :-1].to_numpy(), table["label"].to_numpy()
    penguins = pd.read_csv(folder / "tables" / "penguins.csv").dropna(subset="body_mass_g")
    yield "penguins, scaled", scale(penguins.iloc[:, 2:6]), penguins["species"].to_numpy()
    for name in ("iris", "wine", "breast_cancer"):
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        yield f"{name}, scaled", scale(X), y
    yield "digits", *datasets.load_digits(return_X_y=True)


def generated(name, seeds):
    draws = [SHAPES[name](seed) for seed in seeds]
    found = [(fit(X).labels_, y) for X, y in draws]
    scores = [adjusted_rand_score(y, labels) for labels, y in found]
    right = sum(labels.max() == y.max() for labels, y in found)
    row = {"data": name, "right number": f"{right} of {len(seeds)}"}
    peers = pd.DataFrame(beside_peers(X, y) for X, y in draws[:3]).mean().to_dict()
    return row | {"mean": np.mean(scores), "worst": min(scores)} | peers


def no_clusters(name, seeds):
    def ones(size):
        return sum(fit(NO_CLUSTERS[name](random(seed), size)).n_clusters_ == 1 for seed in seeds)

    return {"data": name} | {f"{n:,} x {d}": f"{ones((n, d))} of {len(seeds)}" for n, d in SIZES}


def stability(name, table, seeds):
    whole = SelfOrganizingMap().fit(table)
    refits = {
        "other seeds": [SelfOrganizingMap(random_state=seed).fit(table) for seed in seeds[:2]],
        "random starts": [
            SelfOrganizingMap(init="random", random_state=x).fit(table) for x in seeds
        ],
        "90% parts": [SelfOrganizingMap().fit(table.iloc[part(len(table), x)]) for x in seeds],
    }
    row = {"data": name, "found": whole.n_clusters_}
    for kind, soms in refits.items():
        alike = sum(adjusted_rand_score(whole.labels_, som.predict(table)) > 0.8 for som in soms)
        row[kind] = f"{alike} of {len(soms)}"
    return row


if __name__ == "__main__":
    args = measure.arguments(__doc__)
    seeds, tables = range(1_000, 1_001 if args.quick else 1_020), args.data / "tables"
    measure.print_table("Real tables", [real_table(*x, seeds) for x in real_tables(args.data)])
    measure.print_table("Generated shapes", [generated(name, seeds) for name in SHAPES])
    nulls = [no_clusters(name, seeds) for name in NO_CLUSTERS]
    measure.print_table("Data without clusters: how often one cluster is found", nulls)
    mixed = {"titanic": read_table(tables / "titanic.csv")}
    mixed["bank"] = read_table(tables / "bank.csv").drop(columns="y")
    stable = [stability(name, table, seeds) for name, table in mixed.items()]
    measure.print_table("Mixed tables: refits that agree (adjusted Rand index over 0.8)", stable)
