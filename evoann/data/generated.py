"""Data that is made rather than measured. Each table names its target in `attrs`."""

import itertools
from typing import Any

import numpy as np
import pandas as pd

from evoann.errors import InputError

AGRAWAL_CUTS: dict[str, tuple[float, ...]] = {
    "salary": tuple(range(25_000, 150_000, 25_000)),
    "commission": tuple(range(10_000, 80_000, 10_000)),
    "age": tuple(range(30, 80, 10)),
    "elevel": (1, 2, 3, 4),
    "hvalue": tuple(range(100_000, 1_400_000, 100_000)),
    "hyears": tuple(range(4, 31, 3)),
    "loan": tuple(range(50_000, 500_000, 50_000)),
}
_AGRAWAL_RANGES = {
    "salary": (20_000, 150_000),
    "commission": (10_000, 75_000),
    "age": (20, 80),
    "hvalue": (50_000, 1_350_000),
    "hyears": (1, 30),
    "loan": (0, 500_000),
}


def _table(columns: Any, target: str, task: str = "classification", **attrs: Any) -> pd.DataFrame:
    table = pd.DataFrame(columns)
    table.attrs = {"target": [target], "task": task, **attrs}
    return table


def _within(what: str, value: int, low: int, high: int) -> None:
    if not low <= value <= high:
        raise InputError(f"{what} must be from {low} to {high:,}, not {value}.")


def parity(bits: int = 4) -> pd.DataFrame:
    """Every pattern of `bits` bits, and whether an odd number of them are set."""
    _within("The number of parity bits", bits, 2, 16)
    patterns = np.array(list(itertools.product((0, 1), repeat=bits)))
    columns = {f"x{bit + 1}": patterns[:, bit] for bit in range(bits)}
    return _table(columns | {"y": patterns.sum(axis=1) % 2}, "y", truth_table=True)


def xor() -> pd.DataFrame:
    return parity(2)


def stock() -> pd.DataFrame:
    """Eight market days, and whether to buy or sell on each."""
    moves, volumes = ["Drop", "Rise"], ["Small", "Medium", "Large"]
    columns = {
        "HS_Index": pd.Categorical.from_codes([0, 1, 1, 0, 1, 1, 1, 0], moves),
        "Trading_Vol": pd.Categorical.from_codes([2, 2, 1, 0, 0, 2, 0, 2], volumes, ordered=True),
        "DJIA": pd.Categorical.from_codes([0, 1, 0, 0, 0, 0, 1, 1], moves),
        "Buy_Sell": pd.Categorical.from_codes([0, 1, 0, 1, 1, 0, 1, 1], ["Buy", "Sell"]),
    }
    return _table(columns, "Buy_Sell", truth_table=True)


def spirals(
    rows: int = 1000, turns: float = 1.5, noise: float = 0.03, seed: int = 0
) -> pd.DataFrame:
    """Two interlocked spirals of radius one."""
    _within("The number of rows", rows, 20, 10_000_000)
    rng = np.random.default_rng(seed)
    arm = np.arange(rows) % 2
    radius = np.sqrt(rng.uniform(0.01, 1, rows))
    angle = 2 * np.pi * turns * radius + np.pi * arm
    x1, x2 = radius * [np.cos(angle), np.sin(angle)] + rng.normal(0, noise, (2, rows))
    return _table(
        {"x1": x1, "x2": x2, "spiral": pd.Categorical.from_codes(arm, ["a", "b"])}, "spiral"
    )


def agrawal_class(function: int, people: Any) -> np.ndarray:
    """Whether each row of `people` is in class A."""
    _within("The Agrawal function", function, 1, 3)
    band = np.digitize(people["age"], [40, 60])
    if function == 1:
        return band != 1
    column, lows, highs = {
        2: ("salary", [50_000, 75_000, 25_000], [100_000, 125_000, 75_000]),
        3: ("elevel", [0, 1, 2], [1, 3, 4]),
    }[function]
    values = np.asarray(people[column])
    return (np.take(lows, band) <= values) & (values <= np.take(highs, band))


def agrawal(
    function: int = 2, rows: int = 1000, noise: float = 0.05, seed: int = 0
) -> pd.DataFrame:
    """Loan applicants, labelled by one of the functions of Agrawal, Imielinski and Swami.

    After labelling, each quantity moves by up to `noise` / 2 of its range either way.
    """
    rng = np.random.default_rng(seed)
    salary, zipcode = rng.uniform(20_000, 150_000, rows), rng.integers(0, 9, rows)
    people = {
        "salary": salary,
        "commission": np.where(salary >= 75_000, 0, rng.uniform(10_000, 75_000, rows)),
        "age": rng.integers(20, 81, rows),
        "elevel": rng.integers(0, 5, rows),
        "car": pd.Categorical(rng.integers(1, 21, rows), range(1, 21)),
        "zipcode": pd.Categorical(zipcode, range(9)),
        "hvalue": (9 - zipcode) * 100_000 * rng.uniform(0.5, 1.5, rows),
        "hyears": rng.integers(1, 31, rows),
        "loan": rng.uniform(0, 500_000, rows),
    }
    people["class"] = pd.Categorical.from_codes(1 - agrawal_class(function, people), ["A", "B"])
    for name, (low, high) in _AGRAWAL_RANGES.items() if noise else ():
        moved = people[name] + rng.uniform(-0.5, 0.5, rows) * noise * (high - low)
        stays = (people[name] == 0) & (name == "commission")
        people[name] = np.where(stays, 0, moved.clip(low, high))
    return _table(people, "class")


def mackey_glass(delay: int = 17, rows: int = 1500) -> pd.DataFrame:
    """The chaotic series dx/dt = 0.2 x(t - delay) / (1 + x(t - delay)^10) - 0.1 x(t).

    It is sampled every six time units, the usual distance for forecasting it.
    """
    _within("The Mackey-Glass delay", delay, 1, 1000)
    substeps, spacing, settling = 10, 6, 50
    lag, x = delay * substeps, [1.2] * (delay * substeps + 1)
    for _ in range((settling + rows) * spacing * substeps):
        past = x[-1 - lag]
        x.append(x[-1] + (0.2 * past / (1 + past**10) - 0.1 * x[-1]) / substeps)
    values = x[lag :: spacing * substeps][-rows:]
    columns = {"t": np.arange(rows) * spacing, "x": values}
    return _table(columns, "x", "regression", order=["t"], window=8)


def recall(delay: int = 10, sequences: int = 600, seed: int = 0) -> pd.DataFrame:
    """Sequences that open with a cue of -1 or 1, then run on through `delay` steps of noise.

    The class is the cue, so a recurrent network must hold it to the end.
    """
    _within("The recall delay", delay, 1, 1000)
    rng = np.random.default_rng(seed)
    cues = rng.permutation(sequences) % 2
    signal = rng.uniform(-0.5, 0.5, (sequences, delay + 1))
    signal[:, 0] = 2 * cues - 1
    columns = {
        "sequence": np.repeat(np.arange(sequences), delay + 1),
        "step": np.tile(np.arange(delay + 1), sequences),
        "signal": signal.ravel(),
        "cue": pd.Categorical.from_codes(np.repeat(cues, delay + 1), ["down", "up"]),
    }
    return _table(columns, "cue", order=["step"], series="sequence")
