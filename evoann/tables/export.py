"""A table's network as an ONNX graph, from raw columns to the user's labels or units."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from evoann.data.columns import CategoryColumn, Column, NumberColumn, as_numbers
from evoann.data.targets import TargetCoding
from evoann.errors import InputError
from evoann.network.onnx import (
    DOUBLE,
    FLOAT,
    STRING,
    Builder,
    Shape,
    add_circuit,
    add_units,
    element_type,
)

if TYPE_CHECKING:
    from evoann.tables.model import NetworkModel

_SECONDS_A_DAY = 86_400.0


def table_graph(model: NetworkModel) -> Builder:
    """The whole graph: the input coding, the network, and the decoding of its outputs."""
    if model.vote:
        raise InputError("A vote of neighbours cannot be exported. Fit without neighbours.")
    graph = Builder({"targets": model.targets.names, "classes": model.targets.labels})
    coded = add_inputs(graph, model)
    if model.is_grown:
        outputs = add_circuit(graph, model.architecture, model.genome, coded)[0]
    elif model.architecture.recurrent:
        outputs = _recurrent(graph, model, coded)
    else:
        outputs = _layers(graph, model, coded, {})[-1]
    if model.targets.task == "classification":
        _give_classes(graph, model.targets, outputs)
    else:
        _give_quantities(graph, model, outputs)
    graph.give(outputs, "outputs", FLOAT, ["rows", model.targets.width])
    return graph


def _layers(graph: Builder, model: NetworkModel, signal: str, context: dict[int, str]) -> list[str]:
    """Add the layers, and return each one's output. `context` has recurrent inputs by depth."""
    shape, results = model.architecture, []
    for depth, (weights, biases) in enumerate(shape.unpack(model.genome)):
        if depth in context:
            signal = graph("Concat", signal, context[depth], axis=1)
        signal = graph("MatMul", signal, weights.T)
        if biases is not None:
            signal = graph("Add", signal, biases)
        name = shape.activation if depth < len(shape.hidden) else shape.output
        results.append(signal := add_units(graph, name, signal))
    return results


def _recurrent(graph: Builder, model: NetworkModel, coded: str) -> str:
    """Add an ONNX Scan over the time steps. Its state is every layer's previous output."""
    shape, step = model.architecture, graph.inner()
    sizes = [layer.units for layer in shape.layers]
    previous = [step.take(step.new_name(), FLOAT, ["rows", size]) for size in sizes]
    signal = step.take(step.new_name(), FLOAT, ["rows", shape.layers[0].fan_in])
    context = dict(enumerate(previous[:-1] if shape.recurrent == "elman" else previous[-1:]))
    for result, size in zip(_layers(step, model, signal, context), sizes, strict=True):
        step.give(result, step.new_name(), FLOAT, ["rows", size])
    n_rows = graph("Shape", coded, end=1)
    zeros = [graph("ConstantOfShape", graph("Concat", n_rows, [size], axis=0)) for size in sizes]
    sliced = graph("Reshape", coded, [0, shape.steps, shape.layers[0].fan_in])
    in_time = graph("Transpose", sliced, perm=[1, 0, 2])
    last = graph.several(len(sizes), "Scan", *zeros, in_time, body=step.body(), num_scan_inputs=1)
    return last[-1]


def _give_classes(graph: Builder, targets: TargetCoding, outputs: str) -> None:
    """Add the outputs `prediction` and `probabilities`, computed as `TargetCoding` does."""
    zero, one, low, span = np.array([0, 1, targets.low, targets.high - targets.low], np.float32)
    shares = graph("Div", graph("Sub", outputs, low), span)
    if targets.unit_per_class:
        winner = graph("ArgMax", outputs, axis=1, keepdims=0)
        shares = graph("Relu", shares)
        total = graph("ReduceSum", shares, [1])
        fallback = graph("Hardmax", outputs, axis=1)
        shares = graph(
            "Where", graph("Greater", total, zero), graph("Div", shares, total), fallback
        )
    else:
        shares = graph("Clip", shares, zero, one)
        shares = graph("Concat", graph("Sub", one, shares), shares, axis=1)
        winner = graph("ArgMax", shares, axis=1, keepdims=0)
    labels = np.array(targets.labels)
    if labels.dtype.kind not in "bif":
        labels = labels.astype(str).astype(object)
    graph.give(graph("Gather", labels, winner), "prediction", element_type(labels), ["rows"])
    graph.give(shares, "probabilities", FLOAT, ["rows", len(labels)])


def _give_quantities(graph: Builder, model: NetworkModel, outputs: str) -> None:
    """Add the output `prediction`, scaled back to the targets' own units."""
    targets, ordering = model.targets, model.ordering
    values = graph("Mul", graph("Cast", outputs, to=DOUBLE), np.array(targets.scale))
    values = graph("Add", values, np.array(targets.center))
    if ordering and ordering.change:
        last_values = [graph("Gather", name, [-1], axis=1) for name in ordering.history]
        values = graph("Add", values, graph("Concat", *last_values, axis=1))
    if targets.width == 1:
        graph.give(graph("Squeeze", values, [1]), "prediction", DOUBLE, ["rows"])
    else:
        graph.give(values, "prediction", DOUBLE, ["rows", targets.width])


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
    """Declare an input for each raw column, and return the coded float tensor (rows, width)."""
    shape: Shape = ["rows", model.ordering.window] if model.ordering else ["rows"]
    coded = []
    for name, (column, *_) in raw_columns(model).items():
        if isinstance(column, CategoryColumn):
            coded.append(_code_category(graph, graph.take(name, STRING, shape), column))
        else:
            coded += _code_number(graph, graph.take(name, DOUBLE, shape), column)
    return graph("Flatten", graph("Concat", *coded, axis=-1), axis=1)


def onnx_inputs(model: NetworkModel, table: pd.DataFrame) -> dict[str, np.ndarray]:
    """Convert a raw table to the input tensors of the model's ONNX graph, by name.

    A table in time order gives one row for each complete window.
    """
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
    """Add the nodes that compute `NumberColumn.encode`, in double precision as it does."""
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
