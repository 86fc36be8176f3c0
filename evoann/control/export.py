"""A policy as an ONNX graph, from raw observations to actions."""

from typing import TYPE_CHECKING, Any

import numpy as np

from evoann.control.spaces import Space
from evoann.network.kernels.circuits import LARGEST_INPUT
from evoann.network.onnx import FLOAT, Builder, add_circuit, element_type

if TYPE_CHECKING:
    from evoann.control.controller import Controller


def policy_graph(model: "Controller") -> Builder:
    """A recurrent policy also takes `memory`, zero at first, and gives `next_memory`."""
    graph, circuit = Builder({"task": model.task}), model.circuit
    inputs = graph.take("observation", FLOAT, ["rows", circuit.n_inputs])
    if model.scaling.size:
        inputs = graph("Mul", graph("Sub", inputs, model.scaling[0]), model.scaling[1])
        inputs = graph("Clip", inputs, *np.array([-LARGEST_INPUT, LARGEST_INPUT], np.float32))
    shape: Any = ["rows", circuit.n_slots]
    memory = graph.take("memory", FLOAT, shape) if circuit.recurrent else None
    outputs, slots = add_circuit(graph, circuit, model.genome, inputs, memory)
    _give_actions(graph, model.actions, outputs, 0, "action")
    graph.give(outputs, "outputs", FLOAT, ["rows", circuit.n_outputs])
    if memory:
        graph.give(slots, "next_memory", FLOAT, shape)
    return graph


def _give_actions(graph: Builder, space: Space, outputs: str, start: int, name: str) -> None:
    """Add the nodes that do what `Space.action` does. Each part of a group is its own output."""
    if space.kind == "group":
        for key, part in zip(space.keys or range(len(space.parts)), space.parts, strict=True):
            _give_actions(graph, part, outputs, start, f"{name}.{key}")
            start += part.size
        return
    low, high = space.bounds
    if space.kind == "choices":
        parts = (graph("Slice", outputs, [a], [b], [1]) for a, b in space.choice_edges + start)
        chosen = graph("Concat", *(graph("ArgMax", part, axis=1) for part in parts), axis=1)
        action = graph("Add", chosen, low.astype(np.int64))
    else:
        own = graph("Slice", outputs, [start], [start + space.size], [1])
        centre, reach, slope = space.mapping.astype(np.float32)
        action = graph("Add", graph("Mul", graph("Tanh", own), reach), graph("Mul", own, slope))
        action = graph("Add", action, centre)
        action = action if "float" in space.dtype else graph("Round", action)
        action = graph("Min", graph("Max", action, np.float32(low)), np.float32(high))
    element = element_type(np.zeros(0, space.dtype))
    action = graph("Reshape", graph("Cast", action, to=element), [-1, *space.shape])
    graph.give(action, name, element, ["rows", *space.shape])
