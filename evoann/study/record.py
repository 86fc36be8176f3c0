"""A study's results as tables, read from the store alone."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from evoann.study.store import Store

SCORE_COLUMNS = {
    "method": "str",
    "family": "str",
    "status": "str",
    "error": "str",
    **dict.fromkeys(["train_mse", "validation_mse", "test_mse"], "float64"),
    **dict.fromkeys(["final_train_mse", "final_validation_mse", "final_test_mse"], "float64"),
    **dict.fromkeys(["test_accuracy", "test_balanced_accuracy", "test_r2", "test_rmse"], "float64"),
    "trivial_score": "float64",
    "one_class": "bool",
    "solved": "bool",
    **dict.fromkeys(["cost_to_solve", "cost", "picked_cost", "budget", "seconds"], "float64"),
    "steps": "float64",
    "stop_reason": "str",
    **dict.fromkeys(["n_train", "n_validation", "n_test", "n_genes"], "float64"),
    "tuned_settings": "str",
    "processor": "str",
}
CURVE_COLUMNS = (
    "cost",
    "step",
    "seconds",
    "train_mse",
    "validation_mse",
    "train_loss",
    "validation_loss",
    "train_accuracy",
    "population_best",
    "population_mean",
    "population_worst",
    "diversity",
)
CURVE_TYPE = np.dtype("<f8")


@dataclass(frozen=True, kw_only=True)
class DatasetInfo:
    task: Literal["classification", "regression"]
    rows: int
    targets: list[str]
    classes: list[str]
    """As text, which is how predictions give them. Empty for regression."""
    scheme: Literal["hold-out", "k-fold", "given", "training", "time"]
    folds: int | None = None
    ordered: bool = False
    notes: list[str] = field(default_factory=list)
    fingerprint: str = ""


@dataclass(frozen=True, kw_only=True)
class StudyRecord:
    name: str
    trials: pd.DataFrame
    """One row a trial: dataset, learner, repeat, the varied settings, SCORE_COLUMNS and key.

    Numbers that do not apply are NaN, and text that does not apply is empty.
    """
    curves: pd.DataFrame
    """dataset, learner, repeat, the varied settings, key and CURVE_COLUMNS, at common costs."""
    predictions: Callable[[str], pd.DataFrame]
    """From a trial's key to its test rows: row, time (if ordered), target, truth, prediction."""
    datasets: dict[str, DatasetInfo]
    learners: list[str]
    """Labels, in the order given."""
    varied: list[str] = field(default_factory=list)
    """Names without a dot are conditions that learners share; the others are part of a label."""
    tuned: int = 0
    """Tuning candidates that each learner was allowed in each trial; 0 if none was tuned."""
    missing: int = 0
    """Trials of the plan that have not run yet."""
    specification: str = ""
    """The study as TOML."""
    command: str = ""
    environment: dict[str, str] = field(default_factory=dict)
    """Versions of Python, evoann and its libraries."""


def read_record(source: str | Path | Store) -> StudyRecord:
    """The study last run in a folder. Trials that earlier studies left there stay out of it."""
    store = source if isinstance(source, Store) else Store(Path(source))
    description, rows = store.read_study()
    columns = ["dataset", "learner", "repeat", *description["varied"], "key"]
    places = pd.DataFrame([place for place, _, _ in rows], columns=columns)
    scores = _score_table([scores for _, scores, _ in rows])
    scores = scores.drop(columns=description["varied"], errors="ignore")  # a swept budget
    return StudyRecord(
        trials=pd.concat([places.drop(columns="key"), scores, places["key"]], axis=1),
        curves=_curve_table(places, [curve or b"" for _, _, curve in rows]),
        predictions=partial(_read_predictions, store),
        datasets={name: DatasetInfo(**info) for name, info in description.pop("datasets").items()},
        missing=description.pop("planned") - len(rows),
        **description,
    )


def _score_table(scores: list[dict[str, Any]]) -> pd.DataFrame:
    blanks = {"str": "", "bool": False, "float64": np.nan}
    blank = {name: blanks[kind] for name, kind in SCORE_COLUMNS.items()}
    return pd.DataFrame([blank | row for row in scores], columns=list(blank)).astype(SCORE_COLUMNS)


def _curve_table(places: pd.DataFrame, curves: list[bytes]) -> pd.DataFrame:
    values = np.frombuffer(b"".join(curves), CURVE_TYPE).reshape(-1, len(CURVE_COLUMNS))
    lengths = [len(curve) // (CURVE_TYPE.itemsize * len(CURVE_COLUMNS)) for curve in curves]
    repeated = places.loc[places.index.repeat(lengths)].reset_index(drop=True)
    return pd.concat([repeated, pd.DataFrame(values, columns=CURVE_COLUMNS)], axis=1)


def _read_predictions(store: Store, key: str) -> pd.DataFrame:
    text = store.read("predictions", key)
    if text is None:
        return pd.DataFrame(columns=["row", "target", "truth", "prediction"])
    table = pd.DataFrame(json.loads(text))
    if "time" in table and pd.api.types.is_string_dtype(table["time"]):
        table["time"] = pd.to_datetime(table["time"], format="ISO8601")
    return table
