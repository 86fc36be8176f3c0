"""How well the default `SelfOrganizingMap` finds groups, without being told their number.

The score is the adjusted Rand index against the known groups. The peers get the map's own coding,
and choose from 2 to 12 groups: k-means by the silhouette, and a Gaussian mixture by BIC. The
method was chosen with the public tables and the FCPS sets in view. To judge it on others, give
--others a folder of CSV files whose last column is the class. The last table is of two uniform
slabs of thickness 1 with a narrow gap between them, turned at random.
"""

from pathlib import Path

import measure
import numpy as np
import pandas as pd
from scipy.stats import special_ortho_group
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.mixture import GaussianMixture

from evoann import SelfOrganizingMap
from evoann.data.dataset import load_dataset, with_clipped_inputs
from evoann.data.table_options import DataOptions
from evoann.som.map_coding import MapCoding

TABLES = dict.fromkeys(["iris", "wine", "breast-cancer", "digits"]) | {
    "tables/penguins.csv": "species",
    "tables/penguins_raw.csv": "Species",
    "tables/agaricus-lepiota.data": 1,
    "tables/processed.cleveland.data": 14,
    **dict.fromkeys(f"proben1/{name}1.dt" for name in ("cancer", "glass", "soybean")),
    "tables/titanic.csv": "Survived",
    "tables/auto-mpg.data": 2,
    "tables/sonar.csv": 61,
    "tables/labor.arff": None,
    "tables/ENB2012_data.xlsx": "X5",
    **dict.fromkeys(f"proben1/{name}1.dt" for name in ("card", "diabetes", "gene", "thyroid")),
}
FCPS = ("hepta", "lsun", "chainlink", "target", "twodiamonds", "engytime")


def scores(source: object, target: object) -> dict[str, float]:
    options = DataOptions(target=target or (), task="classification")
    dataset = with_clipped_inputs(load_dataset(source, options, need_target=False))
    truth = pd.factorize(dataset.targets.iloc[:, 0])[0]
    some = slice(None, None, len(dataset) // 2500 + 1)
    rows = (
        MapCoding.fit(dataset.inputs, options=dataset.coding)
        .transform(dataset.inputs)[some]
        .astype(float)
    )
    rows, counts = np.where(np.isnan(rows), np.nanmean(rows, axis=0), rows), range(2, 13)
    cuts = (KMeans(count, n_init=3, random_state=0).fit_predict(rows) for count in counts)
    mixtures = (
        GaussianMixture(count, reg_covar=1e-3, random_state=0).fit(rows) for count in counts
    )
    labels = {
        "evoann": SelfOrganizingMap().fit_predict(dataset.inputs)[some],
        "k-means": max(cuts, key=lambda cut: silhouette_score(rows, cut)),
        "mixture": min(mixtures, key=lambda mixture: mixture.bic(rows)).predict(rows),
    }
    return {name: adjusted_rand_score(truth[some], found) for name, found in labels.items()}


def slab_score(rows: int, width: int, gap: float, rng: np.random.Generator) -> float:
    """The slabs' lengths and shares of the rows are random, and so is whether they are scaled."""
    points = rng.random((rows, width)) * np.append(2, rng.uniform(1, 6, width - 1))
    truth = points[:, 0] > rng.uniform(0.6, 1.4)
    points[truth, 0] += gap
    turned = points @ special_ortho_group.rvs(width, random_state=rng)
    som = SelfOrganizingMap(scale=rng.random() < 0.7)
    return adjusted_rand_score(truth, som.fit_predict(turned))


def slab_table(draws: int, seed: int) -> list[dict[str, float]]:
    rng = np.random.default_rng(seed)
    return [
        {"rows": rows, "gap": gap}
        | {
            f"{width} columns": np.mean([slab_score(rows, width, gap, rng) for _ in range(draws)])
            for width in (2, 3, 5, 8)
        }
        for rows, gap in [(1000, 0.2), (2000, 0.1), (5000, 0.05), (20_000, 0.05), (20_000, 0.2)]
    ]


if __name__ == "__main__":
    parser = measure.parser(__doc__)
    parser.add_argument("--others", type=Path, help="a folder of further tables")
    args, shapes = parser.parse_args(), {}
    groups = {"Tables in view": {args.data / x if "/" in x else x: y for x, y in TABLES.items()}}
    if args.others:
        files = sorted(args.others.glob("*.csv"))
        groups["Other tables"] = {x: pd.read_csv(x, nrows=0).columns[-1] for x in files}
    for title, tables in groups.items():
        chosen = list(tables.items())[: 1 if args.quick else None]
        found = pd.DataFrame({Path(x).name: scores(x, y) for x, y in chosen})
        found["mean"] = found.mean(axis=1)
        measure.print_table(title, found.T.reset_index(names="table").to_dict("records"))
    for name in FCPS:
        table = pd.read_csv(args.data / "clustering" / f"{name}.csv")
        labels = SelfOrganizingMap(scale=False).fit_predict(table.drop(columns="label").to_numpy())
        shapes[name] = adjusted_rand_score(table["label"], labels)
    measure.print_table("FCPS, unscaled", [shapes])
    measure.print_table("Two slabs, mean of 3 draws", slab_table(1 if args.quick else 3, seed=1))
