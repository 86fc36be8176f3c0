"""Discrete hidden activations: the step between a pruned network and its rules."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from evoann.network import forward
from evoann.tables.model import NetworkModel

_COUNTS = (2, 3, 4, 6, 8, 12, 16, 32)
_AGREEMENT = 0.999


@dataclass(frozen=True)
class DiscreteNetwork:
    """A network of one hidden layer, whose units each take the nearest of a few levels."""

    network: NetworkModel
    levels: tuple[np.ndarray | None, ...]
    """For each unit. None leaves a unit as it is."""

    @classmethod
    def fit(cls, network: NetworkModel, inputs: pd.DataFrame) -> Self:
        """Give each unit in turn the fewest levels that keep the network's answers on `inputs`."""
        discrete = cls(network, (None,) * network.architecture.hidden[0])
        hidden = discrete._hidden(inputs)
        answers = discrete._decide(hidden)
        for unit, values in enumerate(hidden.T):
            for levels in (*(_clusters(values, count) for count in _COUNTS), np.unique(values)):
                changed = (*discrete.levels[:unit], levels, *discrete.levels[unit + 1 :])
                discrete = replace(discrete, levels=changed)
                if np.mean(discrete._decide(hidden) == answers) >= _AGREEMENT:
                    break
        return discrete

    def classify(self, inputs: pd.DataFrame) -> np.ndarray:
        """Each row's class number."""
        return self._decide(self._hidden(inputs))

    def _hidden(self, inputs: pd.DataFrame) -> np.ndarray:
        network = self.network
        coded = network.coding.transform(inputs)
        return forward.hidden_outputs(network.architecture, network.genome, coded)[0]

    def _decide(self, hidden: np.ndarray) -> np.ndarray:
        hidden, shape = hidden.copy(), self.network.architecture
        for values, levels in zip(hidden.T, self.levels, strict=True):
            if levels is not None:
                values[:] = levels[_nearest(levels, values)]
        top = replace(shape, n_inputs=shape.hidden[0], hidden=())
        outputs = forward.outputs(top, self.network.genome[shape.layers[1].start :], hidden)
        return self.network.targets.probabilities(outputs).argmax(axis=1)


def _nearest(levels: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.searchsorted((levels[:-1] + levels[1:]) / 2, values)


def _clusters(values: np.ndarray, count: int) -> np.ndarray:
    """At most `count` means, by Lloyd's method from evenly spaced levels."""
    levels = np.linspace(values.min(), values.max(), count)
    for _ in range(4):
        members = _nearest(levels, values)
        sizes = np.bincount(members)
        levels = np.bincount(members, values)[sizes > 0] / sizes[sizes > 0]
    return levels
