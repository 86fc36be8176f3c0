"""Do networks forecast better than the last value and a linear autoregression?

Each cell is the mean test RMSE, in the target's units, over five rolling origins. Learners have
their defaults. Mackey-Glass is forecast one sample (6 time units) ahead from 8, and AirQuality's
benzene one hour ahead from 6 hours of all its columns. A drifting random walk, which leaves its
training range, shows why networks learn the change from the last value.
"""

import logging

import measure
import numpy as np
import pandas as pd

import evoann

NETWORKS = {"feed-forward": None, "elman": "elman", "jordan": "jordan"}


def errors(data, quick, **settings):
    size = {"repeats": 2, "budget": 60} if quick else {"repeats": 5}
    results = evoann.compare(data, learners=["es", "adam"], progress=False, **settings | size)
    return results.trials.groupby("learner", sort=False)["test_rmse"].mean().to_dict()


if __name__ == "__main__":
    args = measure.arguments(__doc__)
    logging.disable()
    air = evoann.read_table(args.data / "tables" / "AirQualityUCI.csv", missing=-200)
    hourly = {"target": "C6H6(GT)", "order": ["Date", "Time"], "window": 6, "budget": 1000}
    rows = []
    for network, recurrent in NETWORKS.items():
        rmse = errors("mackey-glass", args.quick, recurrent=recurrent, budget=5000)
        beats = max(rmse["es"], rmse["adam"]) < rmse["autoregression"]
        rows.append({"network": network, **rmse, "both beat autoregression": beats})
    measure.print_table("Mackey-Glass, 5,000 passes", rows)

    rows = []
    for network, recurrent in NETWORKS.items():
        rmse = errors(air, args.quick, recurrent=recurrent, **hourly)
        beats = min(rmse["es"], rmse["adam"]) < rmse["last-value"]
        rows.append({"network": network, **rmse, "best beats last-value": beats})
    measure.print_table("AirQuality, 1,000 passes", rows)

    steps = np.random.default_rng(0).normal(0.3, 1, 1000)
    walk = pd.DataFrame({"t": range(len(steps)), "y": steps.cumsum()})
    rows = [
        {
            "forecast": what,
            **errors(walk, args.quick, order="t", window=4, forecast=what, budget=2000),
        }
        for what in ("change", "level")
    ]
    measure.print_table("A drifting random walk, 2,000 passes", rows)
    measure.print_machine()
