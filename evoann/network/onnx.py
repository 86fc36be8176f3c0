"""Building ONNX graphs: a small builder, and the nodes that run a `Circuit`."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np

from evoann import __version__
from evoann.errors import InputError
from evoann.network.circuit import Circuit
from evoann.storage.writing import atomic_path

try:
    import onnx
except ImportError:
    raise InputError('Export needs the onnx package. Run: pip install "evoann[onnx]"') from None

FLOAT, DOUBLE, STRING = onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE, onnx.TensorProto.STRING
_ML_DOMAIN = "ai.onnx.ml"
_OPSETS = {"": 17, _ML_DOMAIN: 2}

Shape = list[int | str]
Signature = dict[str, list[dict[str, str]]]


@dataclass
class Builder:
    """Collects the nodes of an ONNX graph.

    `graph("Add", a, b)` adds a node and returns the name of its result. An operand is the name of
    a tensor, or an array, which becomes a constant.
    """

    properties: dict[str, Any] = field(default_factory=dict)
    """Metadata of the ONNX model. Each value is stored as JSON."""
    nodes: list[Any] = field(default_factory=list)
    constants: list[Any] = field(default_factory=list)
    inputs: list[Any] = field(default_factory=list)
    outputs: list[Any] = field(default_factory=list)
    numbers: Iterator[int] = field(default_factory=count)

    def __call__(self, operator: str, *operands: Any, **attributes: Any) -> str:
        return self.several(1, operator, *operands, **attributes)[0]

    def several(
        self, n_results: int, operator: str, *operands: Any, **attributes: Any
    ) -> list[str]:
        """Add a node that has `n_results` results, and return their names."""
        names = [x if isinstance(x, str) else self._constant(np.asarray(x)) for x in operands]
        results = [self.new_name() for _ in range(n_results)]
        domain = _ML_DOMAIN if operator == "LabelEncoder" else ""
        self.nodes.append(
            onnx.helper.make_node(operator, names, results, domain=domain, **attributes)
        )
        return results

    def new_name(self) -> str:
        return f"evoann/{next(self.numbers)}"

    def inner(self) -> "Builder":
        """A builder for a loop's body. It shares this one's constants and names."""
        return Builder(constants=self.constants, numbers=self.numbers)

    def take(self, name: str, element: int, shape: Shape) -> str:
        """Declare an input of the graph."""
        self.inputs.append(onnx.helper.make_tensor_value_info(name, element, shape))
        return name

    def give(self, tensor: str, name: str, element: int, shape: Shape) -> None:
        """Declare `tensor` as an output. Its name gains a "_" if an input has it too."""
        while any(name == taken.name for taken in self.inputs):
            name += "_"
        self.nodes.append(onnx.helper.make_node("Identity", [tensor], [name]))
        self.outputs.append(onnx.helper.make_tensor_value_info(name, element, shape))

    def body(self) -> Any:
        return onnx.helper.make_graph(self.nodes, self.new_name(), self.inputs, self.outputs)

    def write(self, path: str | os.PathLike[str]) -> Signature:
        """Check the graph, write it to `path`, and return its `signature`."""
        graph = self.body()
        graph.initializer.extend(self.constants)
        model = onnx.helper.make_model_gen_version(
            graph,
            opset_imports=[onnx.helper.make_opsetid(*opset) for opset in _OPSETS.items()],
            producer_name="evoann",
            producer_version=__version__,
        )
        properties = {key: json.dumps(value) for key, value in self.properties.items()}
        onnx.helper.set_model_props(model, properties)
        onnx.checker.check_model(model)
        with atomic_path(path) as draft:
            draft.write_bytes(model.SerializeToString())
        return self.signature()

    def signature(self) -> Signature:
        """The name, type and shape of each input and output."""
        sides = {"inputs": self.inputs, "outputs": self.outputs}
        return {side: list(map(_describe, tensors)) for side, tensors in sides.items()}

    def _constant(self, values: np.ndarray) -> str:
        self.constants.append(onnx.numpy_helper.from_array(values, self.new_name()))
        return self.constants[-1].name


def element_type(values: np.ndarray) -> int:
    return onnx.helper.np_dtype_to_tensor_dtype(values.dtype)


def _describe(value: Any) -> dict[str, str]:
    tensor = value.type.tensor_type
    sizes = ", ".join(size.dim_param or str(size.dim_value) for size in tensor.shape.dim)
    element = onnx.TensorProto.DataType.Name(tensor.elem_type).lower()
    return {"name": value.name, "type": element, "shape": f"[{sizes}]"}


def add_units(graph: Builder, name: str, nets: str) -> str:
    """Apply the activation function `name` to the net inputs `nets`."""
    if name == "threshold":
        return graph("Cast", graph("Greater", nets, np.float32(0)), to=FLOAT)
    return nets if name == "linear" else graph(name.capitalize(), nets)


def add_circuit(
    graph: Builder, circuit: Circuit, weights: np.ndarray, inputs: str, memory: str | None = None
) -> tuple[str, str]:
    """Add a circuit's nodes. Returns the tensors of its outputs, and of all its slots.

    For a recurrent circuit, `memory` holds all slots of the previous time step. Consecutive nodes
    that do not feed each other share one matrix product.
    """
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
