"""How well the default `SelfOrganizingMap` finds groups, without being told their number.

The score is the adjusted Rand index against the known groups. The peers get the map's own coding,
and choose from 2 to 12 groups: k-means by the silhouette, and a Gaussian mixture by BIC. The
method was chosen with the public tables and the FCPS sets in view. To judge it on others, give
--others a folder of CSV files whose last column is the class.
"""

from pathlib import Path

import measure
import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.mixture import GaussianMixture

from evoann import SelfOrganizingMap
from evoann.data.dataset import load_dataset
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
    dataset = load_dataset(source, options, need_target=False)
    truth = pd.factorize(dataset.targets.iloc[:, 0])[0]
    some = slice(None, None, len(dataset) // 2500 + 1)
    rows = MapCoding.fit(dataset.inputs).transform(dataset.inputs)[some].astype(float)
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
