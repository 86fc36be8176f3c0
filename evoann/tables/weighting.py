"""Class weights and costs, from the user's labels to the numbers that training takes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from evoann.data.columns import level_text
from evoann.errors import InputError, unknown_name
from evoann.network.options import ClassWeight, Costs


def class_weights(wanted: ClassWeight, classes: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """A weight for each class. `totals` is each class's number of rows, or their summed weight."""
    if isinstance(wanted, Mapping):
        given = _by_text(wanted)
        return np.array([given.get(level_text(label), 1.0) for label in classes.tolist()])
    share = totals.sum() / np.count_nonzero(totals)
    return np.divide(share, totals, out=np.ones(len(totals)), where=totals > 0)


def cost_table(costs: Costs, classes: np.ndarray) -> np.ndarray:
    """(true class, predicted class). A mistake that a mapping leaves out costs 1."""
    if not isinstance(costs, Mapping):
        if {len(costs), *map(len, costs)} != {len(classes)}:
            raise InputError(
                "The cost matrix needs a row and a column for each class, in the order "
                f"{classes.tolist()}."
            )
        return np.array(costs)
    given = {true: _by_text(row) for true, row in _by_text(costs).items()}
    names = [level_text(label) for label in classes.tolist()]
    return np.array([[given.get(a, {}).get(b, float(a != b)) for b in names] for a in names])


def check_labels(weight: ClassWeight | None, costs: Costs | None, classes: np.ndarray) -> None:
    """Refuse a label that is no class: it would silently have no effect."""
    labels = list(weight) if isinstance(weight, Mapping) else []
    if isinstance(costs, Mapping):
        labels += [*costs, *(label for row in costs.values() for label in row)]
    names = [level_text(label) for label in classes.tolist()]
    for label in labels:
        if level_text(label) not in names:
            raise unknown_name("class", label, names)


def _by_text(values: Mapping[Any, Any]) -> dict[str, Any]:
    """Flags and study files can only give labels as text."""
    return {level_text(label): value for label, value in values.items()}
