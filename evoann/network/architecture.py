"""A network's shape, and where each weight lies in its flat genome."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import NamedTuple, get_args

import numpy as np

from evoann.errors import InputError, unknown_name
from evoann.network.names import Activation, Init, Output, Recurrence


class Layer(NamedTuple):
    """Where one layer's weights are in the genome.

    Each unit's genes are consecutive: its `fan_in` weights from the layer below, then its
    `context` recurrent weights, then its bias.
    """

    start: int
    units: int
    fan_in: int
    context: int
    bias: bool

    @property
    def unit_genes(self) -> int:
        return self.fan_in + self.context + self.bias

    @property
    def stop(self) -> int:
        return self.start + self.units * self.unit_genes


@dataclass(frozen=True)
class Architecture:
    """The layer sizes and activation functions of a layered network.

    A recurrent network splits a row into `steps` equal time steps, oldest first. It starts from a
    zero state, and its output is that of the last step. A layer's context is its recurrent input.
    In an Elman network each hidden layer receives its own previous output. In a Jordan network the
    first layer receives the network's previous output.
    """

    n_inputs: int
    hidden: tuple[int, ...]
    n_outputs: int
    activation: Activation = "tanh"
    output: Output = "linear"
    bias: bool = True
    recurrent: Recurrence | None = None
    steps: int = 1

    def __post_init__(self) -> None:
        object.__setattr__(self, "hidden", tuple(self.hidden))
        sizes = (self.n_inputs, *self.hidden, self.n_outputs, self.steps)
        if not all(isinstance(size, Integral) and 0 < size < 2**31 for size in sizes):
            raise InputError(f"Layer sizes and steps must be whole numbers from 1, not {sizes}.")
        if self.bias not in (True, False):
            raise InputError(f"bias must be true or false, not {self.bias!r}.")
        for what, name, choices in [
            ("activation", self.activation, get_args(Activation)),
            ("output unit", self.output, get_args(Output)),
            ("recurrence", self.recurrent, (None, *get_args(Recurrence))),
        ]:
            if name not in choices:
                raise unknown_name(what, name, choices)
        if self.recurrent and self.n_inputs % self.steps:
            raise InputError(f"{self.n_inputs} inputs do not divide into {self.steps} steps.")
        if self.recurrent == "elman" and not self.hidden:
            raise InputError("An Elman network needs a hidden layer. Add one, or use jordan.")
        if self.output == "softmax" and self.n_outputs == 1:
            raise InputError("A single softmax unit always outputs 1. Use a sigmoid output.")

    @cached_property
    def time_steps(self) -> int:
        """How many times the layers run on one row."""
        return self.steps if self.recurrent else 1

    @property
    def has_thresholds(self) -> bool:
        return self.output == "threshold" or (bool(self.hidden) and self.activation == "threshold")

    @cached_property
    def layers(self) -> tuple[Layer, ...]:
        layers: list[Layer] = []
        start, fan_in = 0, self.n_inputs // self.time_steps
        for depth, units in enumerate((*self.hidden, self.n_outputs)):
            context = 0
            if self.recurrent == "elman" and depth < len(self.hidden):
                context = units
            elif self.recurrent == "jordan" and depth == 0:
                context = self.n_outputs
            layers.append(Layer(start, int(units), int(fan_in), int(context), bool(self.bias)))
            start, fan_in = layers[-1].stop, units
        return tuple(layers)

    @cached_property
    def n_genes(self) -> int:
        return self.layers[-1].stop

    @cached_property
    def unit_bounds(self) -> np.ndarray:
        """(units + 1,): unit i owns the genes from `unit_bounds[i]` to `unit_bounds[i + 1]`."""
        starts = [np.arange(layer.start, layer.stop, layer.unit_genes) for layer in self.layers]
        return np.concatenate([*starts, [self.n_genes]])

    @property
    def is_link(self) -> np.ndarray:
        """(genes,): False for the biases."""
        links = np.ones(self.n_genes, bool)
        links[self.unit_bounds[1:] - 1] = not self.bias
        return links

    def unpack(self, genome: np.ndarray) -> list[tuple[np.ndarray, np.ndarray | None]]:
        """Views of each layer's weights (units, fan_in + context) and biases (units,)."""
        views: list[tuple[np.ndarray, np.ndarray | None]] = []
        for layer in self.layers:
            genes = genome[layer.start : layer.stop].reshape(layer.units, layer.unit_genes)
            views.append((genes[:, :-1], genes[:, -1]) if self.bias else (genes, None))
        return views

    def random_genomes(
        self, rng: np.random.Generator, count: int, init: Init = "glorot", scale: float = 1.0
    ) -> np.ndarray:
        """(count, genes) of initial weights.

        `uniform` draws from -scale to scale, and `normal` has the standard deviation `scale`.
        `glorot` multiplies the uniform range by sqrt(6 / (fan in + fan out)) in each layer.
        """
        if init not in get_args(Init):
            raise unknown_name("initialisation", init, get_args(Init))
        shape, spread = (count, self.n_genes), np.float32(scale)
        if init == "normal":
            return spread * rng.standard_normal(shape, np.float32)
        genomes = spread * (2 * rng.random(shape, np.float32) - 1)
        if init == "glorot":
            for layer in self.layers:
                links = layer.fan_in + layer.context + layer.units
                genomes[:, layer.start : layer.stop] *= (6 / links) ** 0.5
        return genomes
