"""The rule for ambiguous outputs: ask the held-out rows whose outputs lie nearest."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class NeighbourVote:
    count: int
    outputs: np.ndarray
    """The network's outputs on the held-out rows: (rows, outputs)."""
    members: np.ndarray
    """Whether each of those rows belongs to each class: (rows, classes)."""

    def probabilities(self, outputs: np.ndarray, own: np.ndarray) -> np.ndarray:
        """Each class's share of the votes, (rows, classes).

        The network's `own` probabilities count as half a vote: they settle a tie, and cannot
        overturn a majority.
        """
        _, nearest = self._tree.query(outputs, k=self.count)
        votes = own / 2
        for rank in nearest.reshape(len(outputs), self.count).T:
            votes += self.members[rank]
        return votes / (self.count + 0.5)

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.outputs)
