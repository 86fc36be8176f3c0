"""Made-up studies, in which each learner's true merit is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from evoann.study.record import RESULT_COLUMNS, StudyRecord
from evoann.tables.description import describe_table

CURVE_COLUMNS = ["cost", "step", "seconds", "train_loss", "validation_loss", "diversity"]
CURVE_COLUMNS += ["population_best", "population_mean", "population_worst"]
GRADIENTS = ("adam", "backprop")
BUDGET = 1000.0
COSTS = np.array([0, 1, 3, 10, 30, 100, 200, 300, 500, 700, BUDGET])
REFERENCES = ("som", "last-value", "autoregression")


def make_record(
    merits=None,
    *,
    datasets=("table",),
    repeats=10,
    task="classification",
    scheme="hold-out",
    hidden=(),
    classes=("cat", "dog"),
    targets=("y",),
    change=None,
    info=None,
    **fields,
):
    """`merits` maps a label to its mean score. Its final training MSE is near 1 - score, and the
    nth learner takes n seconds. `change(trial)` may alter each trial's dictionary, and `info`
    replaces fields of the problem's description."""
    merits = merits or {"ga": 0.7, "adam": 0.9}
    random, trials, curves = np.random.default_rng(0), [], []
    for dataset in datasets:
        for size in hidden or [None]:
            for repeat in range(repeats):
                for position, (label, merit) in enumerate(merits.items()):
                    place = {"dataset": dataset, "learner": label, "repeat": repeat}
                    place |= {"hidden": size} if hidden else {}
                    trial = place | {"key": f"k{len(trials)}"}
                    trial |= _scores(label, merit + random.normal(0, 0.01), position + 1.0, task)
                    trial["n_validation"] *= scheme != "training"
                    trial["validation_loss"] *= np.nan if scheme == "training" else 1
                    if change:
                        change(trial)
                    trials.append(trial)
                    if trial["status"] == "ok" and label not in REFERENCES:
                        curves.append(_curve(place, trial))
    table = describe_table(
        "mse",
        "auto",
        task=task,
        rows=100,
        targets=list(targets),
        classes=list(classes) if task == "classification" else [],
        scheme=scheme,
    )
    info = replace(table, **info or {})
    blank = pd.DataFrame(columns=["key", *CURVE_COLUMNS])
    defaults = {"name": "study", "varied": ["hidden"] if hidden else []}
    return StudyRecord(
        trials=pd.DataFrame(trials).astype(info.columns | RESULT_COLUMNS),
        curves=pd.concat(curves, ignore_index=True) if curves else blank,
        predictions=lambda key: _predictions(info),
        datasets=dict.fromkeys(datasets, info),
        learners=list(merits),
        **defaults | fields,
    )


def _scores(label, score, seconds, task):
    blanks = {"str": "", "bool": False, "float64": np.nan}
    facts = {"task": task, "classes": [], "scheme": "hold-out", "rows": 1, "targets": ["y"]}
    columns = RESULT_COLUMNS | describe_table("mse", "auto", **facts).columns
    family = (
        "reference" if label in REFERENCES else "gradient" if label in GRADIENTS else "evolution"
    )
    error, classifies = 1 - score, task == "classification"
    names = ["test_accuracy", "test_balanced_accuracy"] if classifies else ["test_r2"]
    return (
        {name: blanks[kind] for name, kind in columns.items()}
        | dict.fromkeys(names, score)
        | ({} if classifies else {"test_rmse": 10 * error})
        | {"method": label.split("(")[0], "status": "ok", "stop_reason": "budget"}
        | {"family": family, "processor": "one"}
        | {"final_train_mse": error, "train_mse": 1.1 * error, "test_mse": 1.2 * error}
        | {"final_test_mse": 1.3 * error, "trivial_score": 0.5 if classifies else 0.0}
        | {"final_train_loss": error, "train_loss": 1.1 * error, "validation_loss": 1.2 * error}
        | {"baseline_score": 0.5 if classifies else 0.0}
        | {"cost": BUDGET, "budget": BUDGET, "picked_cost": 300.0, "seconds": seconds}
        | {"n_train": 60, "n_validation": 20, "n_test": 20, "n_genes": 17}
    )


def _curve(place, trial):
    costs = COSTS[trial["cost"] >= COSTS]
    errors = trial["final_train_loss"] ** (costs / trial["cost"])  # Its logarithm falls evenly.
    columns = dict.fromkeys(CURVE_COLUMNS, np.nan) | {
        "cost": costs,
        "step": costs / 10,
        "seconds": trial["seconds"] * costs / trial["cost"],
        "train_loss": errors,
        "validation_loss": 1.2 * errors if trial["n_validation"] else np.nan,
    }
    if trial["method"] == "ga":
        columns |= {"population_best": errors, "population_mean": 2 * errors}
        columns |= {"population_worst": 3 * errors, "diversity": errors / 2}
    return pd.DataFrame(place | {"key": trial["key"]} | columns)


def _predictions(info):
    if info.classes:
        first, last = info.classes[0], info.classes[-1]
        truth, prediction = [first, first, first, last], [first, first, last, last]
    else:
        truth, prediction = [1.0, 2.0, 4.0, 3.0], [1.5, 2.0, 3.0, 3.25]
    rows = {"row": range(4), "truth": truth, "prediction": prediction}
    rows["time"] = pd.date_range("2024-01-01", periods=4)
    return pd.concat(pd.DataFrame(rows | {"target": name}) for name in info.targets)


@pytest.fixture(scope="session")
def study():
    return make_record
