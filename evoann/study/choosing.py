"""Which stored trial a user means, and its model."""

from collections.abc import Mapping

import pandas as pd

from evoann.errors import InputError, unknown_name
from evoann.study.methods import cell
from evoann.study.store import Store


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


def stored_model(store: Store, trial: pd.Series) -> bytes:
    """The content of a model file."""
    content = store.read("model", trial["key"])
    if content is None:
        raise InputError(
            f"{trial['learner']} leaves no model: it is a baseline, or its problem has none."
        )
    return content


def _text(value: object) -> str:
    plain = cell(value)
    return str(plain).removesuffix(".0") if isinstance(plain, float) else str(plain)
