"""Eight averaged 32-32 ReLU networks under Adam, beside our default and a random forest.

Test R² and seconds on the regression tables of accuracy.py, over five splits, on all cores.
"""

import measure
import pandas as pd
from accuracy import load
from sklearn.ensemble import RandomForestRegressor, VotingRegressor
from sklearn.model_selection import ShuffleSplit, cross_validate

from evoann import NetworkRegressor

TABLES = ["diabetes", "auto-mpg.data", "Concrete_Data.xls", "ENB2012_data.xlsx"]
TABLES += ["winequality-red.csv", "cpu.with.vendor.arff"]
OPTIONS = {"hidden": (32, 32), "activation": "relu", "learner": "adam", "budget": 600}
MODELS = {
    "eight networks": VotingRegressor(
        [(str(seed), NetworkRegressor(random_state=seed, **OPTIONS)) for seed in range(8)]
    ),
    "default": NetworkRegressor(),
    "forest": RandomForestRegressor(n_jobs=-1, random_state=0),
}

if __name__ == "__main__":
    args, rows = measure.arguments(__doc__), []
    for table in TABLES[: 1 if args.quick else None]:
        dataset, splits = load(args.data, table), ShuffleSplit(5, test_size=0.25, random_state=0)
        inputs, y = pd.get_dummies(dataset.inputs).to_numpy(float), dataset.targets.iloc[:, 0]
        for name, model in MODELS.items():
            found = pd.DataFrame(cross_validate(model, inputs, y, cv=splits))
            rows.append(
                {
                    "model": name,
                    "R²": found["test_score"].mean(),
                    "seconds": found["fit_time"].median(),
                }
            )
    means = pd.DataFrame(rows).groupby("model", sort=False).mean().reset_index()
    measure.print_table("Means over the tables", means.to_dict("records"))
