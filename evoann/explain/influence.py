"""How a network's outputs depend on each attribute, in the table's own columns and units."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from evoann.data.columns import level_text
from evoann.data.dataset import Dataset
from evoann.data.kinds import all_numbers, column_kind
from evoann.tables.model import NetworkModel
from evoann.tables.scores import score_predictions

_POINTS, _LEVELS = 41, 20  # The most values of a number, and of a category, in a response.
_VARIED_CELLS = 2_000_000  # The most coded cells that one partial dependence may compute.
_SHUFFLED_ROWS = 10_000  # About this many rows are predicted over all shuffles of one attribute.


class Sensitivity(NamedTuple):
    ranking: pd.DataFrame
    """A row for each attribute, as `Explanation.sensitivity` describes."""
    responses: dict[str, pd.DataFrame]
    """For each attribute, a row for each value tried and a column for each output."""


def sensitivity(model: NetworkModel, inputs: pd.DataFrame) -> Sensitivity:
    """Vary one attribute of the average row at a time, and measure how far the outputs move."""
    average = average_row(inputs)
    responses, rows = {}, []
    for name, column in inputs.items():
        values = _values_to_try(column)
        varied = average.take(np.zeros(len(values), int))
        varied[name] = values
        responses[name] = _outputs(model, varied).set_axis(pd.Index(values, name=name))
        rank, effect = _effect(model, responses[name])
        rows.append((rank, {"attribute": name, "average": average[name].iloc[0], **effect}))
    table = pd.DataFrame(row for _, row in sorted(rows, key=lambda item: item[0], reverse=True))
    return Sensitivity(table, {name: responses[name] for name in table["attribute"]})


def partial_dependence(
    model: NetworkModel, dataset: Dataset, values: pd.Index, rng: np.random.Generator
) -> pd.DataFrame:
    """Partial dependence (Friedman, 2001) on the attribute `values.name`, at `values`."""
    most = max(min(_SHUFFLED_ROWS, _VARIED_CELLS // model.coding.width // len(values)), 50)
    sample = dataset.take(rng.permutation(len(dataset))[:most])
    varied = sample.inputs.take(np.tile(np.arange(len(sample)), len(values)))
    varied[values.name] = values.repeat(len(sample)).array
    outputs = _outputs(model, varied)
    by_value = outputs.to_numpy().reshape(len(values), len(sample), -1)
    return pd.DataFrame(np.average(by_value, 1, sample.weights), values, outputs.columns)


def permutation_importance(
    model: NetworkModel, dataset: Dataset, rng: np.random.Generator
) -> pd.DataFrame:
    """How far balanced accuracy or R² falls when an attribute is shuffled: mean and deviation."""
    measure = "balanced_accuracy" if dataset.task == "classification" else "r2"
    inputs, repeats = dataset.inputs, int(np.clip(_SHUFFLED_ROWS // len(dataset), 3, 10))
    stacked = inputs.take(np.tile(np.arange(len(inputs)), repeats))
    whole = score_predictions(dataset, model.predict(inputs))[measure]
    rows = []
    for name, column in inputs.items():
        order = np.concatenate([rng.permutation(len(inputs)) for _ in range(repeats)])
        shuffled = stacked.copy(deep=False)
        shuffled[name] = column.array[order]
        parts = np.split(model.predict(shuffled), repeats)
        falls = [whole - score_predictions(dataset, part)[measure] for part in parts]
        rows.append((name, np.mean(falls), np.std(falls, ddof=1)))
    table = pd.DataFrame(rows, columns=["attribute", "importance", "deviation"])
    return table.sort_values("importance", ascending=False, kind="stable", ignore_index=True)


def average_members(model: NetworkModel, dataset: Dataset) -> pd.DataFrame:
    """For each class: its size, the network's prediction for its average row, and that row.

    For a regression, the lowest, middle and highest third of the first target stand for classes.
    """
    groups = dataset.targets.iloc[:, 0]
    if dataset.task == "regression":
        thirds = groups.rank(pct=True).to_numpy() * 3
        names = ["lowest third", "middle third", "highest third"]
        groups = pd.Categorical.from_codes(np.ceil(thirds).astype(int) - 1, names)
    parts = dict(list(dataset.inputs.groupby(pd.Categorical(groups), observed=True)))
    members = pd.concat(map(average_row, parts.values())).set_axis(pd.Index(parts, name="class"))
    predicted = model.predict(members).reshape(len(members), -1)[:, 0]
    answers = {"(rows)": list(map(len, parts.values())), "(prediction)": predicted}
    return pd.concat([pd.DataFrame(answers, index=members.index), members], axis=1)


def average_row(inputs: pd.DataFrame) -> pd.DataFrame:
    """One row with the mean of each number or date, and the mode of each category."""
    if all_numbers(inputs):
        return inputs.astype(float).copy().mean().to_frame().T
    return pd.DataFrame({name: _average(column) for name, column in inputs.items()})


def _average(column: pd.Series) -> Any:
    if column_kind(column) in ("numeric", "date"):
        return pd.Series([column.mean()], dtype=column.dtype if column.dtype.kind == "M" else float)
    return column.mode().reindex([0])


def _values_to_try(column: pd.Series) -> Any:
    """The most common categories, or evenly spaced numbers from percentile 1 to 99."""
    known = column.dropna()
    if known.empty:
        return column.array[:1]
    if column_kind(column) not in ("numeric", "date"):
        counts = known.value_counts()
        return counts[counts > 0].index[:_LEVELS].sort_values().array
    if known.nunique() <= _POINTS:
        return known.drop_duplicates().sort_values().array
    low, high = known.quantile([0.01, 0.99])
    if low == high:
        low, high = known.min(), known.max()
    dated = column_kind(column) == "date"
    return pd.date_range(low, high, _POINTS).array if dated else np.linspace(low, high, _POINTS)


def _effect(model: NetworkModel, response: pd.DataFrame) -> tuple[tuple, dict[str, Any]]:
    """A key to rank by, and the range of the output that moves most."""
    values = response.to_numpy()
    ranges = np.ptp(values, axis=0)
    scaled = ranges / (model.targets.scale or 1.0)
    most = scaled.argmax()
    effect = {"effect": ranges[most], "output": response.columns[most]}
    if model.targets.task == "regression":
        return (scaled[most],), effect
    # A confident classifier's probabilities move by about 0 or 1, so the log-odds break the ties.
    shares = values.clip(1e-7, 1 - 1e-7)
    odds = np.ptp(np.log(shares / (1 - shares)), axis=0).max()
    return (round(ranges[most], 2), odds), effect | {"log_odds": odds}


def _outputs(model: NetworkModel, inputs: pd.DataFrame) -> pd.DataFrame:
    """Each target in its units, or each class's probability (of two classes, only the second)."""
    if model.targets.task == "regression":
        return pd.DataFrame(model.predict(inputs), columns=model.targets.names)
    names = [level_text(label) for label in model.targets.labels]
    shares = pd.DataFrame(model.predict_proba(inputs), columns=names)
    return shares.iloc[:, 1:] if len(names) == 2 else shares
