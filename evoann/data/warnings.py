"""What may be wrong with the inputs, though only their owner can tell."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from evoann.data.kinds import column_kind
from evoann.data.options import Task
from evoann.data.roles import copies_of_target

_FAR = 100  # times the range of the middle 90% of a column
_SAMPLE_ROWS = 1000


def input_warnings(inputs: pd.DataFrame, targets: pd.DataFrame, task: Task) -> Iterator[str]:
    """Warnings of inputs that give the answer away, or that one value would flatten."""
    for name in copies_of_target(inputs, targets, task):
        yield (
            f"Column {name!r} has one value for each class, and gives the answer away. "
            "If it is not known when you predict, --ignore it."
        )
    far = {name: x for name, column in inputs.items() if (x := _far_value(column)) is not None}
    if far:
        name, value = next(iter(far.items()))
        others = f" {len(far) - 1:,} more columns are like it." if len(far) > 1 else ""
        yield (
            f"Column {name!r} holds {value:.15g}, so far from its other values that scaling "
            "flattens them. Correct it, name it with --missing, or give the column "
            f"the thermometer coding.{others}"
        )


def _far_value(column: pd.Series) -> float | None:
    if column_kind(column) != "numeric":
        return None
    values = np.asarray(column.values, dtype=np.float64)
    spaced = values[:: len(values) // _SAMPLE_ROWS + 1]
    sample = np.sort(spaced[~np.isnan(spaced)]).tolist()
    if not (tail := len(sample) // 20):
        return None
    low, high = sample[tail], sample[-1 - tail]
    reach = _FAR * (high - low)
    extremes = float(np.fmax.reduce(values)), float(np.fmin.reduce(values))
    return next((x for x in extremes if reach and not low - reach <= x <= high + reach), None)
