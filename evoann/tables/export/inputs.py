"""The graph's inputs: one tensor for each raw column, and the nodes that code it."""

import numpy as np
import pandas as pd

from evoann.data.columns import CategoryColumn, Column, NumberColumn, as_numbers
from evoann.network.onnx import DOUBLE, FLOAT, STRING, Builder, Shape
from evoann.tables.model import NetworkModel

_SECONDS_A_DAY = 86_400.0


def raw_columns(model: NetworkModel) -> dict[str, list[Column]]:
    """For each input tensor, the coded columns that it holds: one, or one for each time step."""
    if model.ordering is None:
        return {column.name: [column] for column in model.coding.columns}
    suffix = model.ordering.lagged("")
    coded = {column.name: column for column in model.coding.columns}
    names = [name.removesuffix(suffix) for name in coded if name.endswith(suffix)]
    steps = range(model.ordering.window - 1, -1, -1)
    return {name: [coded[model.ordering.lagged(name, back)] for back in steps] for name in names}


def add_inputs(graph: Builder, model: NetworkModel) -> str:
    """Declare the inputs, and code them as float (rows, width)."""
    shape: Shape = ["rows", model.ordering.window] if model.ordering else ["rows"]
    coded = []
    for name, (column, *_) in raw_columns(model).items():
        if isinstance(column, CategoryColumn):
            coded.append(_code_category(graph, graph.take(name, STRING, shape), column))
        else:
            coded += _code_number(graph, graph.take(name, DOUBLE, shape), column)
    return graph("Flatten", graph("Concat", *coded, axis=-1), axis=1)


def onnx_inputs(model: NetworkModel, table: pd.DataFrame) -> dict[str, np.ndarray]:
    """A raw table as the graph takes it. An ordered one gives a row for each window."""
    if model.ordering:
        table = model.ordering.windows(table).inputs
    feed = {}
    for name, columns in raw_columns(model).items():
        steps = [_raw_values(table[column.name], column) for column in columns]
        feed[name] = np.stack(steps, axis=1) if model.ordering else steps[0]
    return feed


def _raw_values(values: pd.Series, column: Column) -> np.ndarray:
    if isinstance(column, NumberColumn):
        return as_numbers(values, column.kind) * (_SECONDS_A_DAY if column.kind == "date" else 1)
    other = max(column.levels, key=len, default="") + " (other)"
    return np.array([*column.levels, other, ""], dtype=object)[column.rows(values)[0]]


def _code_category(graph: Builder, texts: str, column: CategoryColumn) -> str:
    other = len(column.levels)
    rows = {"": other + 1} | {level: row for row, level in enumerate(column.levels)}
    found = graph(
        "LabelEncoder",
        texts,
        keys_strings=list(rows),
        values_int64s=list(rows.values()),
        default_int64=other,
    )
    return graph("Gather", column.table, found)


def _code_number(graph: Builder, values: str, column: NumberColumn) -> list[str]:
    """`NumberColumn.encode`, in double precision like it."""
    values = graph("Unsqueeze", values, [-1])
    if column.kind == "date":
        values = graph("Div", values, _SECONDS_A_DAY)
    missing = graph("Not", graph("Equal", values, values))
    filled = graph("Where", missing, np.float64(column.fill), values)
    parts = []
    if column.scaled:
        centred = graph("Sub", filled, np.float64(column.center))
        scaled = graph("Div", centred, np.float64(column.scale))
        parts.append(graph("Clip", scaled, -float(column.limit), float(column.limit)))
    if column.cuts:
        parts.append(graph("GreaterOrEqual", filled, np.array(column.cuts, np.float64)))
    for period in np.array(column.periods, np.float64):
        angle = graph("Mul", graph("Mod", filled, period, fmod=1), 2 * np.pi / period)
        angle = graph("Cast", angle, to=FLOAT)
        parts += [graph("Where", missing, np.float32(0), graph(f, angle)) for f in ("Sin", "Cos")]
    if column.flag:
        parts.append(missing)
    return [graph("Cast", part, to=FLOAT) for part in parts]
