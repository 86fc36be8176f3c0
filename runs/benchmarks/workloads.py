"""The networks and rows that evoann and its peers are given."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

PROBEN1_CLASSIFICATION = (
    "cancer1",
    "card1",
    "diabetes1",
    "gene1",
    "glass1",
    "soybean1",
    "thyroid1",
)


@dataclass(frozen=True, eq=False)
class Workload:
    """Rows for a network of sigmoid units, scored by its mean squared error."""

    name: str
    inputs: np.ndarray
    targets: np.ndarray
    hidden: tuple[int, ...]
    population: int

    @property
    def sizes(self) -> tuple[int, ...]:
        return (self.inputs.shape[1], *self.hidden, self.targets.shape[1])

    @property
    def n_genes(self) -> int:
        return sum((fan_in + 1) * units for fan_in, units in pairwise(self.sizes))

    @property
    def shape(self) -> str:
        return f"{len(self.inputs):,} rows, {'-'.join(map(str, self.sizes))}"

    @property
    def label(self) -> str:
        return f"{self.name}: {self.shape}"

    def layers(self, genomes: Any) -> Iterator[tuple[Any, Any]]:
        """Yield weights (..., units, fan_in) and biases (..., units, 1), in any array library."""
        start = 0
        for fan_in, units in pairwise(self.sizes):
            stop = start + (fan_in + 1) * units
            layer = genomes[..., start:stop].reshape(*genomes.shape[:-1], units, fan_in + 1)
            yield layer[..., :-1], layer[..., -1:]
            start = stop

    def genomes(self, seed: int = 0) -> np.ndarray:
        """Draw a first population (population, n_genes) with Glorot's uniform weights."""
        rng = np.random.default_rng(seed)
        genomes = np.zeros((self.population, self.n_genes), np.float32)
        for weights, _ in self.layers(genomes):
            weights[:] = rng.uniform(-1, 1, weights.shape) * np.sqrt(6 / sum(weights.shape[1:]))
        return genomes


class Run(NamedTuple):
    """What a search reports: the genomes it really evaluated, and the least error among them."""

    evaluations: float
    error: float


def counting(search: Callable[[int], Run]) -> Callable[[int], float]:
    return lambda generations: search(generations).evaluations


def generated(name: str, n_rows: int, sizes: tuple[int, ...], population: int) -> Workload:
    """Draw normal inputs, and one-hot classes that a random tanh network gives them."""
    rng = np.random.default_rng(0)
    inputs = rng.standard_normal((n_rows, sizes[0]), np.float32)
    features = np.tanh(inputs @ rng.standard_normal((sizes[0], 12)) / np.sqrt(sizes[0]))
    classes = (features @ rng.standard_normal((12, sizes[-1]))).argmax(axis=1)
    targets = np.eye(sizes[-1], dtype=np.float32)[classes]
    return Workload(name, inputs, targets, sizes[1:-1], population)


def main_shapes(quick: bool = False) -> list[Workload]:
    shapes = [
        ("small", 384, (8, 8, 2), 100),
        ("medium", 3_584, (21, 16, 3), 200),
        ("large", 16_384, (54, 32, 7), 128),
    ]
    return [generated(*shape) for shape in shapes[: 1 if quick else None]]


def other_shapes(quick: bool = False) -> list[Workload]:
    shapes = [
        ("odd", 1_001, (13, 7, 5), 74),
        ("deep", 2_000, (20, 12, 12, 12, 12, 3), 100),
        ("wide", 1_000, (100, 128, 10), 50),
    ]
    return [generated(*shape) for shape in shapes[: 1 if quick else None]]


class Part(NamedTuple):
    inputs: np.ndarray
    targets: np.ndarray


def proben1(data: Path, name: str, standardise: bool) -> tuple[Part, Part, Part]:
    """Return a PROBEN1 problem's training, validation and test rows, with its own output coding."""
    lines = (data / "proben1" / f"{name}.dt").read_text().splitlines()
    header = {key: int(count) for key, count in (line.split("=") for line in lines[:7])}
    table = np.loadtxt(lines[7:], dtype=np.float32)
    inputs, targets = np.hsplit(table, [header["bool_in"] + header["real_in"]])
    ends = np.cumsum([header["training_examples"], header["validation_examples"]])
    if standardise:
        seen = inputs[: ends[0]]
        inputs = (inputs - seen.mean(axis=0)) / np.where(np.ptp(seen, axis=0), seen.std(axis=0), 1)
    training, validation, test = (
        Part(inputs[rows], targets[rows]) for rows in np.split(np.arange(len(table)), ends)
    )
    return training, validation, test
