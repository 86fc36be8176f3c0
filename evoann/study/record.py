"""A study's results as tables, read from the store alone."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evoann.errors import InputError, unknown_name
from evoann.storage.archive import restored
from evoann.study.methods import cell
from evoann.study.store import Curve, Store
from evoann.training.description import ProblemInfo

RESULT_COLUMNS = {
    **dict.fromkeys(["method", "family", "status", "error"], "str"),
    **dict.fromkeys(["train_loss", "validation_loss"], "float64"),
    **dict.fromkeys(["final_train_loss", "final_validation_loss", "baseline_score"], "float64"),
    "solved": "bool",
    **dict.fromkeys(["cost_to_solve", "cost", "picked_cost", "budget", "seconds"], "float64"),
    "steps": "float64",
    "stop_reason": "str",
    "n_genes": "float64",
    **dict.fromkeys(["tuned_settings", "processor"], "str"),
}
"""The columns of every trial, with their dtypes. Each kind of problem adds its own."""


@dataclass(frozen=True, kw_only=True)
class StudyRecord:
    name: str
    trials: pd.DataFrame
    """One row a trial: dataset, learner, repeat, the varied settings, the results and key.

    Numbers that do not apply are NaN, and text that does not apply is empty.
    """
    curves: pd.DataFrame
    """dataset, learner, repeat, the varied settings, key and the history, at common costs."""
    predictions: Callable[[str], pd.DataFrame]
    """From a trial's key to its test rows: row, time (if ordered), target, truth, prediction."""
    datasets: dict[str, ProblemInfo]
    variants: list[tuple[dict[str, Any], ProblemInfo]] = field(default_factory=list)
    """Descriptions that swept settings have changed, each after its data set and values."""
    learners: list[str]
    """The learners' labels, in the order given."""
    varied: list[str] = field(default_factory=list)
    """The swept settings. A name with a dot belongs to one learner, and the others to all."""
    tuned: int = 0
    """Tuning candidates that each learner was allowed in each trial; 0 if none was tuned."""
    missing: int = 0
    """Trials of the plan that have not run yet."""
    specification: str = ""
    """The study as TOML."""
    command: str = ""
    environment: dict[str, str] = field(default_factory=dict)
    """Versions of Python, evoann and its libraries."""
    setup: str = ""
    """A hash of the data and settings that all the study's learners share."""
    left_out: dict[str, np.ndarray] = field(default_factory=dict)
    """By trial key, the jackknife's values: the test score with each block of rows left out."""

    model_file: Callable[[str], bytes] = NotImplemented
    """From a trial's key to the content of its model's file, or None."""

    @cached_property
    def methods(self) -> dict[str, str]:
        """By label, each learner's name without its settings."""
        return dict(zip(self.trials["learner"], self.trials["method"], strict=True))


def read_record(source: str | Path | Store) -> StudyRecord:
    """The study last run in a folder, without the trials of earlier studies there."""
    store = source if isinstance(source, Store) else Store(Path(source))
    description, rows = store.read_study()
    description.pop("samples", None)
    with store.refusing_damage():
        datasets = {
            name: restored(ProblemInfo, x) for name, x in description.pop("datasets").items()
        }
        variants = [(at, restored(ProblemInfo, x)) for at, x in description.pop("variants")]
        columns = ["dataset", "learner", "repeat", *description["varied"], "key"]
        places = pd.DataFrame([place for place, _, _ in rows], columns=columns)
        left_out = {}
        for place, own, _ in rows:  # A trial stores these for every score. Take the study's score.
            column = datasets[place["dataset"]].score.column
            own["baseline_score"] = own.pop("baselines", {}).get(column, np.nan)
            if blocks := own.pop("left_out", {}).get(column):
                left_out[place["key"]] = np.array(blocks, float)
        scores = _score_table([scores for _, scores, _ in rows], datasets.values())
        scores = scores.drop(columns=description["varied"], errors="ignore")  # a swept budget
        return StudyRecord(
            trials=pd.concat([places.drop(columns="key"), scores, places["key"]], axis=1),
            curves=_curve_table(places, [curve for _, _, curve in rows]),
            predictions=partial(_read_predictions, store),
            model_file=partial(store.read, "model"),
            datasets=datasets,
            variants=variants,
            left_out=left_out,
            missing=description.pop("planned") - len(rows),
            **description,
        )


def _score_table(scores: list[dict[str, Any]], problems: Iterable[ProblemInfo]) -> pd.DataFrame:
    kinds = dict(islice(RESULT_COLUMNS.items(), 4))
    for info in problems:
        kinds |= info.columns | {info.score.column: "float64"}
    kinds |= RESULT_COLUMNS
    blanks = {"str": "", "bool": False, "float64": np.nan}
    blank = {name: blanks[kind] for name, kind in kinds.items()}
    rows = [blank | row for row in scores]
    return pd.DataFrame(rows, columns=None if rows else list(blank)).astype(kinds)


def _curve_table(places: pd.DataFrame, curves: list[Curve]) -> pd.DataFrame:
    names = dict.fromkeys(["cost", "step", "seconds", *(name for one in curves for name in one)])
    lengths = [len(curve.get("cost", ())) for curve in curves]
    values = {
        name: np.concatenate(
            [[], *(x.get(name, [np.nan] * n) for x, n in zip(curves, lengths, strict=True))]
        )
        for name in names
    }
    repeated = places.loc[places.index.repeat(lengths)].reset_index(drop=True)
    return pd.concat([repeated, pd.DataFrame(values)], axis=1)


def _read_predictions(store: Store, key: str) -> pd.DataFrame:
    text = store.read("predictions", key)
    if text is None:
        return pd.DataFrame(columns=["row", "target", "truth", "prediction"])
    with store.refusing_damage():
        table = pd.DataFrame(json.loads(text))
    if "time" in table and pd.api.types.is_string_dtype(table["time"]):
        table["time"] = pd.to_datetime(table["time"], format="ISO8601")
    return table


def choose_trial(trials: pd.DataFrame, where: Mapping[str, object]) -> pd.Series:
    """Of the trials that have these values, the one with the lowest validation loss.

    Test rows play no part. Without validation rows, the training loss decides.
    """
    for name, value in where.items():
        if name not in trials:
            raise unknown_name("column of the trials", name, trials.columns)
        texts = trials[name].map(_text)
        if _text(value) not in set(texts):
            raise unknown_name(f"trial with the {name}", value, texts.unique())
        trials = trials[texts == _text(value)]
    if trials.empty:
        raise InputError("No trial of this study has finished yet. Run it first.")
    if trials["dataset"].nunique() > 1:
        raise InputError(f"Name one data set of: {', '.join(trials['dataset'].unique())}.")
    finished = trials[trials["status"] == "ok"]
    if finished.empty:
        raise InputError(f"That trial failed, and has no model: {trials['error'].iloc[0]}")
    return finished.sort_values(["validation_loss", "train_loss"], kind="stable").iloc[0]


def _text(value: object) -> str:
    plain = cell(value)
    return str(plain).removesuffix(".0") if isinstance(plain, float) else str(plain)
