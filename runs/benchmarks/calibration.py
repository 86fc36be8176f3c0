"""How often an answer is false, and how often it is found, under each kind of split.

A simulated study draws a new table of 300 rows. Each family is a linear unit that descends from a
random start on six columns of its own, and the labels depend on all twelve. The splits and the
answers are evoann's. With equal families, any winner is false. With unequal ones, the margin is
set to their true difference, so that any equivalence is false. No data folder is read.
"""

import measure
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.signal import lfilter

from evoann.comparison.answers import answer_table, contest_answers
from evoann.comparison.contests import find_contests
from evoann.data.dataset import Dataset
from evoann.data.splits import BLOCKS, jackknife_blocks, make_split
from evoann.study.record import StudyRecord
from evoann.tables.description import describe_table

ROWS, COLUMNS, REPEATS = 300, 6, 10
STEPS = 2 ** (np.arange(60) / 6)
KINDS = ("hold-out", "k-fold", "groups", "given", "time 0.5", "time 0.995", "training")


def draw_table(kind: str, strength: float, rng: np.random.Generator) -> tuple[np.ndarray, Dataset]:
    values, known = rng.standard_normal((ROWS + 1000, 2 * COLUMNS + 1)), {}
    if kind.startswith("time"):
        autocorrelation = float(kind.split()[1])
        values = lfilter([np.sqrt(1 - autocorrelation**2)], [1, -autocorrelation], values, axis=0)
        known = {"moments": np.arange(ROWS)}
    elif kind == "groups":
        values = 0.95 * values[np.arange(len(values)) // 5] + 0.3 * values[::-1]
        known = {"groups": np.arange(ROWS) // 5}
    elif kind == "given":
        known = {"given_split": np.repeat([0, 1, 2], [ROWS // 2, ROWS // 4, ROWS // 4])}
    values = values[-ROWS:]
    score = values @ np.r_[[strength] * COLUMNS, [1] * COLUMNS, 1]
    # The table is all there is, so it must not take sides.
    if kind == "training" and strength == 1:
        values[:, :COLUMNS] = values[:, COLUMNS:-1]
    labels = pd.DataFrame({"y": score > np.median(score)})
    inputs = np.array([values[:, :COLUMNS], values[:, COLUMNS:-1]])
    return inputs, Dataset(inputs=labels, targets=labels, task="classification", **known)


def descend(inputs: np.ndarray, y: np.ndarray, train: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The outputs (rows, steps) along gradient descent on the squared error, in closed form."""
    inputs = np.column_stack([inputs, np.ones(len(inputs))])
    sizes, axes = np.linalg.eigh(inputs[train].T @ inputs[train] / len(train))
    best = axes.T @ np.linalg.lstsq(inputs[train], y[train], rcond=None)[0]
    shrinking = (1 - 0.05 * sizes / sizes.max())[:, None] ** STEPS
    return inputs @ axes @ (best[:, None] + (start - best)[:, None] * shrinking)


def simulate(kind: str, is_equal: bool, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng([seed, is_equal])
    scheme = kind.replace("groups", "hold-out").split()[0]
    # With no rows held out, an answer is about that table alone, so every study has the same one.
    of_table = np.random.default_rng(0) if kind == "training" else rng
    inputs, dataset = draw_table(kind, 1 if is_equal else 0.6, of_table)
    y, trials, curves, left_out = 2.0 * dataset.targets["y"].to_numpy() - 1, [], [], {}
    folds = 10 if scheme == "time" else 5
    for repeat in range(REPEATS):
        train, validation, test = make_split(dataset, repeat, seed, scheme=scheme, folds=folds)
        judged = validation if len(validation) else train
        blocks = jackknife_blocks(dataset, test, scheme)
        for own, family in zip(inputs, ("evolution", "gradient"), strict=True):
            key, cost = f"{family}{repeat}", STEPS * (1 if is_equal or family == "gradient" else 3)
            outputs = descend(own, y, train, rng.normal(0, 0.5, COLUMNS + 1))
            losses = np.square(outputs[judged] - y[judged, None]).mean(axis=0)
            right = outputs[test, losses.argmin()] * y[test] > 0
            if blocks is not None:
                left_out[key] = np.array([right[blocks != at].mean() for at in range(BLOCKS)])
            curve = {"cost": cost, "seconds": cost * rng.lognormal(-5, 0.2), "train_loss": losses}
            curves.append(curve | {"validation_loss": losses, "key": [key] * len(cost)})
            trials.append(
                {"dataset": "", "learner": family, "family": family, "repeat": repeat, "key": key}
                | {"test_accuracy": right.mean(), "validation_loss": losses.min(), "cost": cost[-1]}
                | {"n_train": len(train), "n_validation": len(validation), "n_test": len(test)}
                | {"status": "ok", "stop_reason": "budget", "processor": "", "solved": False}
            )
    facts = {"task": dataset.task, "rows": ROWS, "targets": ["y"], "classes": ["a", "b"]}
    names = ("key", "cost", "seconds", "train_loss", "validation_loss")
    record = StudyRecord(
        name="",
        trials=pd.DataFrame(trials),
        curves=pd.DataFrame({name: np.concatenate([x[name] for x in curves]) for name in names}),
        predictions=pd.DataFrame,
        datasets={"": describe_table("mse", "accuracy", scheme=scheme, folds=folds, **facts)},
        learners=["evolution", "gradient"],
        left_out=left_out,
    )
    return answer_table(contest_answers(find_contests(record)[0]))


def calibrate(kind: str, studies: int) -> list[dict]:
    equal, unequal = (
        pd.concat(Parallel(-1)(delayed(simulate)(kind, case, seed) for seed in range(studies)))
        for case in (True, False)
    )
    rows = []
    for question, found in unequal.groupby("question", sort=False):
        sizes = found[["estimate", "low", "high"]].replace([0, np.inf], np.nan)
        sizes = found[["estimate", "low", "high"]] if question == "score" else np.log(sizes)
        margin = abs(sizes["estimate"].mean())
        outcomes = equal["outcome"][equal["question"] == question]
        shares = {
            "false winner": outcomes.isin(["evolution", "gradient"]),
            "false equivalence": (sizes["low"] >= -margin) & (sizes["high"] <= margin),
            "power": found["outcome"] == "gradient",
        }
        figures = {f"{name}, %": 100 * share.mean() for name, share in shares.items()}
        rows.append({"split": kind, "question": question} | figures)
    return rows


if __name__ == "__main__":
    studies = 10 if measure.arguments(__doc__).quick else 1000
    rows = [row for kind in KINDS for row in calibrate(kind, studies)]
    measure.print_table(f"{studies:,} simulated studies each", rows)
