"""Networks of any topology, stored as nodes in the order of evaluation and the links into each."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from evoann.compute.threads import task_board
from evoann.errors import InputError
from evoann.network.architecture import Architecture
from evoann.network.kernels import circuits
from evoann.network.kernels.activations import CODES
from evoann.network.kernels.layers import NO_ORDER, plan_for
from evoann.network.names import Activation, Output

if TYPE_CHECKING:
    import pandas as pd

Names = Sequence[str] | None

_NO_LOSSES, _NO_RESULTS = np.empty(0), np.empty((0, 0, 0), np.float32)
_UNSCALED = np.empty((2, 0), np.float32)


@dataclass(frozen=True, eq=False)
class Circuit:
    """The topology of a network. Its weights are kept separately, as a genome with one per link.

    Every value has a numbered slot: first the inputs, then a constant 1 for the biases, then the
    hidden nodes, then the outputs. A recurrent link has the source `n_slots + slot`, and reads
    the value that `slot` had one time step earlier.
    """

    n_inputs: int
    n_outputs: int
    fan_ins: np.ndarray
    """(nodes,): the number of links into each hidden and output node. Links are in this order."""
    sources: np.ndarray
    """(links,): the slot that each link reads."""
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
        return (self.n_hidden,) if self.n_hidden else ()

    @property
    def n_slots(self) -> int:
        return self.n_inputs + 1 + len(self.fan_ins)

    @property
    def targets(self) -> np.ndarray:
        """(links,): the slot that each link feeds."""
        return np.arange(self.n_inputs + 1, self.n_slots).repeat(self.fan_ins)

    @cached_property
    def recurrent(self) -> bool:
        return bool((self.sources >= self.n_slots).any())

    @cached_property
    def code(self) -> np.ndarray:
        """The circuit as one int32 array, which is how the kernels take it."""
        sizes = self.n_inputs, len(self.fan_ins), self.n_outputs
        header = *sizes, CODES[self.activation], CODES[self.output], self.recurrent
        return np.concatenate([header, self.fan_ins, self.sources], dtype=np.int32)

    @cached_property
    def depths(self) -> np.ndarray:
        """(slots,): 0 for the inputs and the bias, and for a node one more than its deepest source.

        Recurrent links do not count, and all outputs share the last depth.
        """
        depths = np.zeros(self.n_slots, int)
        incoming = np.split(self.sources, np.cumsum(self.fan_ins)[:-1])
        for slot, sources in enumerate(incoming, self.n_inputs + 1):
            depths[slot] = 1 + depths[sources[sources < self.n_slots]].max(initial=0)
        depths[-self.n_outputs :] = 1 + depths[: -self.n_outputs].max()
        return depths

    def node_table(self, input_names: Names = None, output_names: Names = None) -> "pd.DataFrame":
        """List the nodes, in the order in which they are computed.

        Parameters
        ----------
        input_names, output_names : sequence of str, optional
            The defaults are "input 1", "input 2", ... and "output 1", "output 2", ...

        Returns
        -------
        pandas.DataFrame
            A row for each node, indexed by its number. The columns are `name`, `kind` (input,
            bias, hidden or output), `layer` (0 for the inputs) and `activation`.
        """
        import pandas as pd

        names = {
            "input": input_names or _numbered("input", self.n_inputs),
            "bias": ["bias"],
            "hidden": _numbered("hidden", self.n_hidden),
            "output": output_names or _numbered("output", self.n_outputs),
        }
        activations = {"hidden": self.activation, "output": self.output}
        nodes = [(name, kind, activations.get(kind)) for kind in names for name in names[kind]]
        table = pd.DataFrame(nodes, columns=["name", "kind", "activation"]).rename_axis("node")
        table.insert(2, "layer", self.depths)
        return table

    def link_table(
        self, weights: np.ndarray, input_names: Names = None, output_names: Names = None
    ) -> "pd.DataFrame":
        """List the links. Those of weight 0, which is how pruning removes a link, are left out.

        Parameters
        ----------
        weights : ndarray of shape (links,)
            The genome.
        input_names, output_names : sequence of str, optional
            As for `node_table`.

        Returns
        -------
        pandas.DataFrame
            A row for each link. `source` and `target` are numbers of nodes in `node_table`, and
            `source_name` and `target_name` are their names. `weight` is the link's weight; a
            node's bias is a link from the node "bias". `recurrent` is True for a link that
            carries its source's value from the previous time step.
        """
        import pandas as pd

        names = self.node_table(input_names, output_names)["name"].to_numpy()
        links = np.flatnonzero(weights)
        delays, sources = np.divmod(self.sources[links], self.n_slots)
        targets = self.targets[links]
        return pd.DataFrame(
            {
                "source": sources.astype(int),
                "target": targets,
                "source_name": names[sources],
                "target_name": names[targets],
                "weight": weights[links],
                "recurrent": delays > 0,
            }
        )

    def outputs(self, weights: np.ndarray, inputs: np.ndarray, threads: int = 1) -> np.ndarray:
        """(genomes, rows, outputs), from `weights` (genomes, links) and float32 `inputs`."""
        results = np.empty((len(weights), len(inputs), self.n_outputs), np.float32)
        examples = inputs, np.zeros(results.shape[1:], np.float32), np.ones(len(inputs), np.float32)
        self._run(threads, weights, examples, 0, _NO_LOSSES, results)
        return results

    def summed_losses(
        self, weights: np.ndarray, examples: Any, loss: int, threads: int
    ) -> np.ndarray:
        """Each genome's summed loss. `examples` is (inputs, targets, weights of the rows)."""
        self._run(threads, weights, examples, loss, losses := np.zeros(len(weights)), _NO_RESULTS)
        return losses

    def _run(self, threads: int, weights: np.ndarray, examples: Any, *rest: Any) -> None:
        layers, threads = _output_layer(self.n_outputs, self.output), min(threads, len(weights))
        circuits.run_rows(
            task_board(threads), threads, self.code, weights, examples, NO_ORDER, layers, *rest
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
        # The kernels do not check array bounds, so a damaged file must be refused here.
        Architecture(circuit.n_inputs, (), circuit.n_outputs, circuit.activation, circuit.output)
        sources, fan_ins, slots = circuit.sources, circuit.fan_ins, circuit.n_slots
        is_sound = circuit.n_hidden >= 0 and fan_ins.min() >= 0 and fan_ins.sum() == len(sources)
        if is_sound and sources.ndim == fan_ins.ndim == 1:
            is_forward = sources < np.minimum(circuit.targets, slots - circuit.n_outputs)
            if ((sources >= 0) & (is_forward | (sources >= slots)) & (sources < 2 * slots)).all():
                return circuit
        raise ValueError("its links do not fit its nodes")


def _numbered(kind: str, count: int) -> list[str]:
    return [f"{kind} {number}" for number in range(1, count + 1)]


@lru_cache(maxsize=64)
def _output_layer(units: int, output: Output) -> np.ndarray:
    return plan_for(Architecture(1, (), units, output=output)).layers


@lru_cache(maxsize=64)
def circuit_of(network: Architecture | Circuit) -> Circuit:
    """A layered network as a circuit that takes the same genome. A circuit is returned unchanged.

    For a recurrent network, the circuit computes one time step.
    """
    if isinstance(network, Circuit):
        return network
    n_inputs, units = network.layers[0].fan_in, [layer.units for layer in network.layers]
    firsts = n_inputs + 1 + np.cumsum([0, *units])
    below, sources = np.arange(n_inputs), []
    for depth, layer in enumerate(network.layers):
        own = np.arange(firsts[depth], firsts[depth + 1])
        fed_back = own if network.recurrent == "elman" else np.arange(firsts[-2], firsts[-1])
        context, bias = fed_back[: layer.context] + firsts[-1], [n_inputs] if layer.bias else []
        sources.append(np.tile(np.concatenate([below, context, bias]), layer.units))
        below = own
    links = np.diff(network.unit_bounds), np.concatenate(sources).astype(np.int32)
    return Circuit(n_inputs, network.n_outputs, *links, network.activation, network.output)


class Stepper:
    """Runs a network one time step for each call, and keeps a recurrent network's state between."""

    def __init__(
        self, circuit: Circuit, weights: np.ndarray, scaling: np.ndarray = _UNSCALED
    ) -> None:
        self.circuit, self._shape = circuit, (circuit.n_inputs,)
        self._memory = np.zeros(circuits.value_floats(circuit.code.tolist()), np.float32)
        self._arguments = circuit.code, np.array(weights, np.float32), scaling, self._memory

    def reset(self) -> None:
        """Set the recurrent state to zero."""
        self._memory[:] = 0

    def __call__(self, inputs: Any) -> np.ndarray:
        """The outputs for one vector of inputs. The rows of a matrix are consecutive time steps."""
        inputs = np.array(inputs, np.float32, order="C")
        if inputs.shape != self._shape:
            if inputs.shape[1:] == self._shape:
                return np.array([self(row) for row in inputs])
            raise InputError(f"The network takes {self._shape[0]} inputs, not {inputs.shape}.")
        results = np.empty(self.circuit.n_outputs, np.float32)
        circuits.act(*self._arguments, inputs, results)
        return results
