"""Tables that would train without an error, and give a result that means nothing."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from evoann.data.column_fitting import measure_spread
from evoann.data.kinds import column_kind
from evoann.data.options import Task
from evoann.data.roles import copies_of_target
from evoann.errors import InputError

_FLATTENED = 30


def refuse_copies(
    inputs: pd.DataFrame, targets: pd.DataFrame, task: Task, kept: Collection[str]
) -> None:
    """A table's only input may be such a copy, since it is then a lookup table."""
    for name in copies_of_target(inputs, targets, task) if inputs.shape[1] > 1 else ():
        if name not in kept:
            flag = "numeric" if column_kind(inputs[name]) == "numeric" else "categorical"
            raise InputError(
                f"Column {name!r} is a one-to-one copy of the target, so every learner would be "
                f"perfect. Drop it with --ignore {name!r}, or keep it with --{flag} {name!r}."
            )


def refuse_wild_targets(targets: pd.DataFrame, kept: Collection[str]) -> None:
    values = targets.to_numpy(np.float64, na_value=np.nan)
    spread = measure_spread(values, flattened=_FLATTENED)
    for place in np.flatnonzero(np.isfinite(spread.reach)):
        if (name := targets.columns[place]) not in kept:
            wild = values[np.nanargmax(np.abs(values[:, place] - spread.mean[place])), place]
            raise InputError(
                f"The target {name!r} holds {wild:.15g}, so far from its other values that nothing "
                f"else would be learnt. Correct it, name it with --missing, predict a logarithm, "
                f"or keep it with --numeric {name!r}."
            )
