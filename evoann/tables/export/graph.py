"""The whole graph: coding, layers, and the way back to the user's labels or units."""

import os
from typing import Any

import numpy as np

from evoann.data.targets import TargetCoding
from evoann.errors import InputError
from evoann.network.onnx import DOUBLE, FLOAT, Builder, add_circuit, add_units, element_type
from evoann.tables.export.inputs import add_inputs
from evoann.tables.model import NetworkModel

Signature = dict[str, list[dict[str, str]]]


def write_onnx(model: Any, path: str | os.PathLike[str]) -> Signature:
    """Write `model` to `path`, and return the graph's inputs and outputs."""
    if not isinstance(model, NetworkModel):
        raise InputError(
            f"Only networks can be exported, and this is a {model.kind} model. Give a file from "
            "fit, or the rules-network.evoann that lies beside a rule set."
        )
    if model.vote:
        raise InputError("A vote of neighbours cannot be exported. Fit without neighbours.")
    graph = Builder()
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
    return graph.write(path, {"targets": model.targets.names, "classes": model.targets.labels})


def _layers(graph: Builder, model: NetworkModel, signal: str, context: dict[int, str]) -> list[str]:
    """Each layer's output. `context` holds what is fed back into a layer, by its depth."""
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
    """A Scan over the time steps, whose state is every layer's previous output."""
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
    """`TargetCoding.decode` and `probabilities`."""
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
