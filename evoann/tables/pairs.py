"""Inputs and targets that come as a pair (X, y), as scikit-learn's users have them."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from evoann.data.dataset import Dataset, load_dataset
from evoann.data.reading.cells import numbered
from evoann.data.sources import as_pandas
from evoann.data.table_options import DataOptions
from evoann.data.targets import target_names
from evoann.errors import InputError


def is_pair(source: Any) -> bool:
    """Whether `source` is (X, y). Two frames that share a column are two tables instead."""
    if not (isinstance(source, tuple) and len(source) == 2):
        return False
    X, y = map(as_pandas, source)
    if isinstance(X, pd.DataFrame) and isinstance(y, pd.DataFrame):
        return len(X) == len(y) and X.columns.intersection(y.columns).empty
    return all(isinstance(x, pd.DataFrame | pd.Series | np.ndarray | list) for x in (X, y))


def load_pair(pair: tuple[Any, Any], options: DataOptions, *, name: str) -> Dataset:
    """A frame is read like a file. Every column of an array of numbers is an input."""
    if options.target:
        raise InputError("In a pair (X, y), y is the target. Leave the setting target out.")
    X, y = map(as_pandas, pair)
    if np.ndim(X) != 2:
        raise InputError(
            f"X has {np.ndim(X)} dimensions. Give it a row for each case and a column for each "
            "input, or use TorchProblem for images and sequences."
        )
    if len(X) != len(y):
        raise InputError(f"X has {len(X)} rows and y has {len(y)}. Give one target for each row.")
    inputs = pd.DataFrame(X).infer_objects()
    if not isinstance(X, pd.DataFrame):
        inputs.columns = [numbered(at) for at in range(inputs.shape[1])]
        if not (options.forced or options.ignore):
            options = replace(options, numeric=tuple(inputs.select_dtypes("number")))
    y = y if isinstance(y, pd.DataFrame | pd.Series) else np.asarray(y)
    names = [f"{x} (target)" if x in inputs else x for x in target_names(y)]
    # Rows are matched by position, as in scikit-learn, and not by their index.
    targets = pd.DataFrame(y).set_axis(names, axis=1).set_axis(inputs.index)
    table = pd.concat([inputs, targets], axis=1)
    return load_dataset(table, replace(options, target=tuple(names)), name=name)
