"""Bringing a store of format 1 up to format 2, in which curves and problems describe themselves."""

import json
import sqlite3
from dataclasses import asdict

import numpy as np

from evoann.study.store import pack_curve
from evoann.tables.description import describe_table

_CURVE_COLUMNS = (
    "cost", "step", "seconds", "train_mse", "validation_mse", "train_loss", "validation_loss",
    "train_accuracy", "population_best", "population_mean", "population_worst", "diversity",
)  # fmt: skip


def upgrade(database: sqlite3.Connection) -> None:
    """All of it or, after a fault, none."""
    with database:
        database.execute("BEGIN IMMEDIATE")
        is_mse = True
        for key, text, blob in database.execute("SELECT key, scores, curve FROM trials").fetchall():
            scores = json.loads(text)
            trivial = scores.get("trivial_score", np.nan)
            scores["baselines"] = {"test_accuracy": trivial, "test_r2": trivial}
            database.execute(
                "UPDATE trials SET scores = ? WHERE key = ?", [json.dumps(scores), key]
            )
            if blob is None:
                continue
            values = np.frombuffer(blob, "<f8").reshape(-1, len(_CURVE_COLUMNS))
            curve = dict(zip(_CURVE_COLUMNS, values.T, strict=True))
            picked = min(curve["cost"].searchsorted(scores["picked_cost"]), len(values) - 1)
            is_own_mse = np.array_equal(curve["train_loss"], curve["train_mse"])
            for part in ("train", "validation"):
                losses = curve[f"{part}_loss"]
                scores[f"{part}_loss"] = scores[f"{part}_mse"] if is_own_mse else losses[picked]
                scores[f"final_{part}_loss"] = losses[-1]
            is_mse &= is_own_mse
            row = [json.dumps(scores), pack_curve(curve), key]
            database.execute("UPDATE trials SET scores = ?, curve = ? WHERE key = ?", row)
        for (text,) in database.execute("SELECT description FROM study").fetchall():
            study = json.loads(text)
            for name, facts in study["datasets"].items():
                del facts["ordered"]
                study["datasets"][name] = asdict(
                    describe_table("mse" if is_mse else None, "auto", **facts)
                )
            database.execute("UPDATE study SET description = ?", [json.dumps(study)])
        database.execute("PRAGMA user_version = 2")
