"""Calling a user's Python code in joblib's worker processes."""

from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor
from pickle import PicklingError
from typing import Any

import cloudpickle
import numpy as np

from evoann.errors import InputError


def why_not_portable(value: object) -> str | None:
    try:
        cloudpickle.dumps(value)
    except (TypeError, PicklingError) as error:
        return str(error)
    return None


def in_parts(function: Callable[..., Any], arrays: Sequence[np.ndarray], jobs: int) -> list[Any]:
    """The results of `function` on consecutive parts of `arrays`, a part for each worker."""
    if (jobs := min(jobs, len(arrays[0]))) <= 1:
        return [function(*arrays)]
    from joblib import Parallel, delayed

    parts = zip(*(np.array_split(array, jobs) for array in arrays), strict=True)
    try:
        return Parallel(max(jobs, 2), max_nbytes=None)(delayed(function)(*part) for part in parts)
    except BrokenExecutor as error:
        raise InputError(f"A worker process died while it ran your code: {error}") from error
