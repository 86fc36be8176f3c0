"""A network of any shape: nodes in running order, each with the links that feed it."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Self, get_args

import numpy as np

from evoann.compute.threads import team_board
from evoann.errors import InputError
from evoann.network.architecture import Architecture
from evoann.network.kernels import circuits
from evoann.network.kernels.activations import CODES
from evoann.network.kernels.plan import NO_ORDER, plan_for
from evoann.network.names import Activation, Output

_NO_LOSSES, _NO_RESULTS = np.empty(0), np.empty((0, 0, 0), np.float32)
_UNSCALED = np.empty((2, 0), np.float32)


@dataclass(frozen=True, eq=False)
class Circuit:
    """Slots are the inputs, a constant 1, the hidden nodes and the outputs, in that order.

    A source past the last slot reads that many slots from the first, one step earlier.
    """

    n_inputs: int
    n_outputs: int
    fan_ins: np.ndarray
    """(nodes,): how many links feed each. The weights follow the same order."""
    sources: np.ndarray
    """(links,): each one's slot."""
    activation: Activation = "tanh"
    output: Output = "linear"

    @property
    def n_genes(self) -> int:
        return len(self.sources)

    @property
    def n_hidden(self) -> int:
        return len(self.fan_ins) - self.n_outputs

    @property
    def hidden(self) -> tuple[int, ...]:
        return (self.n_hidden,) * bool(self.n_hidden)

    @property
    def n_slots(self) -> int:
        return self.n_inputs + 1 + len(self.fan_ins)

    @property
    def targets(self) -> np.ndarray:
        """(links,): the slot that each one feeds."""
        return np.arange(self.n_inputs + 1, self.n_slots).repeat(self.fan_ins)

    @cached_property
    def recurrent(self) -> bool:
        return bool((self.sources >= self.n_slots).any())

    @cached_property
    def code(self) -> np.ndarray:
        """As the kernels take it."""
        sizes = self.n_inputs, len(self.fan_ins), self.n_outputs
        header = *sizes, CODES[self.activation], CODES[self.output], self.recurrent
        return np.concatenate([header, self.fan_ins, self.sources], dtype=np.int32)

    def outputs(self, weights: np.ndarray, inputs: np.ndarray, threads: int = 1) -> np.ndarray:
        """(genomes, rows, outputs), from `weights` (genomes, links) and float32 `inputs`."""
        results = np.empty((len(weights), len(inputs), self.n_outputs), np.float32)
        examples = inputs, np.zeros(results.shape[1:], np.float32), np.ones(len(inputs), np.float32)
        self._run(threads, weights, examples, 0, _NO_LOSSES, results)
        return results

    def summed_losses(
        self, weights: np.ndarray, examples: Any, loss: int, threads: int
    ) -> np.ndarray:
        """(genomes,) on `examples`: the inputs, the targets and the rows' weights."""
        self._run(threads, weights, examples, loss, losses := np.zeros(len(weights)), _NO_RESULTS)
        return losses

    def _run(self, threads: int, weights: np.ndarray, examples: Any, *rest: Any) -> None:
        layers, threads = _output_layer(self.n_outputs, self.output), min(threads, len(weights))
        circuits.run_rows(
            team_board(threads), threads, self.code, weights, examples, NO_ORDER, layers, *rest
        )

    def to_dict(self) -> dict[str, Any]:
        links = {"fan_ins": self.fan_ins.tolist(), "sources": self.sources.tolist()}
        names = ("n_inputs", "n_outputs", "activation", "output")
        return {name: getattr(self, name) for name in names} | links

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        links = {name: np.array(stored[name], np.int32, ndmin=1) for name in ("fan_ins", "sources")}
        fields: dict[str, Any] = stored | links
        circuit = cls(**fields)
        # The kernels check no bounds.
        Architecture(circuit.n_inputs, (), circuit.n_outputs, circuit.activation, circuit.output)
        sources, fan_ins, slots = circuit.sources, circuit.fan_ins, circuit.n_slots
        is_sound = circuit.n_hidden >= 0 and fan_ins.min() >= 0 and fan_ins.sum() == len(sources)
        if is_sound and sources.ndim == fan_ins.ndim == 1:
            is_forward = sources < np.minimum(circuit.targets, slots - circuit.n_outputs)
            if ((sources >= 0) & (is_forward | (sources >= slots)) & (sources < 2 * slots)).all():
                return circuit
        raise ValueError("its links do not fit its nodes")


@lru_cache(maxsize=64)
def _output_layer(units: int, output: Output) -> np.ndarray:
    return plan_for(Architecture(1, (), units, output=output)).layers


@lru_cache(maxsize=64)
def circuit_of(network: Architecture) -> Circuit:
    """A layered network that takes one time step at a time. Its genome is the weights."""
    assert network.activation in get_args(Activation) and network.time_steps == 1
    units = [layer.units for layer in network.layers]
    firsts = network.n_inputs + 1 + np.cumsum([0, *units])
    below, sources = np.arange(network.n_inputs), []
    for depth, layer in enumerate(network.layers):
        own = np.arange(firsts[depth], firsts[depth + 1])
        fed_back = own if network.recurrent == "elman" else np.arange(firsts[-2], firsts[-1])
        context, bias = fed_back[: layer.context] + firsts[-1], [network.n_inputs] * layer.bias
        sources.append(np.tile(np.concatenate([below, context, bias]), layer.units))
        below = own
    links = np.diff(network.unit_bounds), np.concatenate(sources).astype(np.int32)
    return Circuit(network.n_inputs, network.n_outputs, *links, network.activation, network.output)


class Stepper:
    """A network that is called step by step, and remembers between steps if it is recurrent."""

    def __init__(
        self, circuit: Circuit, weights: np.ndarray, scaling: np.ndarray = _UNSCALED
    ) -> None:
        self.circuit, self._shape = circuit, (circuit.n_inputs,)
        self._memory = np.zeros(circuits.value_floats(circuit.code.tolist()), np.float32)
        self._arguments = circuit.code, np.array(weights, np.float32), scaling, self._memory

    def reset(self) -> None:
        """Clear the memory."""
        self._memory[:] = 0

    def __call__(self, inputs: Any) -> np.ndarray:
        """(outputs,) for (inputs,). Rows (rows, inputs) are taken one after another."""
        inputs = np.array(inputs, np.float32, order="C")
        if inputs.shape != self._shape:
            if inputs.shape[1:] == self._shape:
                return np.array([self(row) for row in inputs])
            raise InputError(f"The network takes {self._shape[0]} inputs, not {inputs.shape}.")
        results = np.empty(self.circuit.n_outputs, np.float32)
        circuits.act(*self._arguments, inputs, results)
        return results
