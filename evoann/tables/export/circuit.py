"""A network of any shape as ONNX nodes: one product for each group that can run together."""

import numpy as np

from evoann.network.circuit import Circuit
from evoann.tables.export.builder import FLOAT, Builder


def add_units(graph: Builder, name: str, nets: str) -> str:
    if name == "threshold":
        return graph("Cast", graph("Greater", nets, np.float32(0)), to=FLOAT)
    return nets if name == "linear" else graph(name.capitalize(), nets)


def add_circuit(
    graph: Builder, circuit: Circuit, weights: np.ndarray, inputs: str, memory: str | None = None
) -> tuple[str, str]:
    """Returns the outputs, and all slots. `memory` holds the slots of the step before."""
    count, first_output = circuit.n_slots, circuit.n_slots - circuit.n_outputs
    matrix = np.zeros((2 * count, count), np.float32)
    np.add.at(matrix, (circuit.sources, circuit.targets), weights)
    slots, start = graph("Pad", inputs, [0, 0, 0, 1], np.float32(1)), circuit.n_inputs + 1
    while start < count:
        stop = count if start == first_output else start + 1
        while stop < first_output and not matrix[start:stop, stop].any():
            stop += 1
        nets = graph("MatMul", slots, matrix[:start, start:stop])
        if memory:
            nets = graph("Add", nets, graph("MatMul", memory, matrix[count:, start:stop]))
        units = add_units(graph, circuit.output if stop == count else circuit.activation, nets)
        slots, start = graph("Concat", slots, units, axis=1), stop
    return units, slots
