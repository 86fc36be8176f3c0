"""Seeding operators in DEAP's convention, which draw from the `random` module."""

import os
import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import module_from_spec
from typing import Any

import numpy as np
from deap import algorithms, tools

from evoann.learners.evolution import mutation

_STOCK_MODULES = algorithms, tools.selection, tools.crossover, tools.mutation, mutation

# A second copy of the module `random`, with its own state. A `Random` object would serve too, but
# looking up its methods slows ga-classic by up to a tenth.
_spec: Any = random.__spec__
_own_random = module_from_spec(_spec)
_spec.loader.exec_module(_own_random)

_lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


@contextmanager
def own_random_from(rng: np.random.Generator) -> Iterator[None]:
    """While the block runs, let DEAP's operators draw from a private generator, seeded by `rng`.

    They use the global `random`, from which other threads, such as a Dask worker's, may draw at any
    time. So the name `random` is replaced inside DEAP's modules. tests/learners/test_deap.py fails
    if a new DEAP no longer draws through that name.
    """
    with _lock:
        _own_random.seed(int(rng.integers(2**32)))
        earlier = [(names, names["random"]) for names in map(vars, _STOCK_MODULES)]
        try:
            for names, _ in earlier:
                names["random"] = _own_random
            yield
        finally:
            for names, value in earlier:
                names["random"] = value


@contextmanager
def global_random_from(rng: np.random.Generator) -> Iterator[None]:
    """For a user's operators: seed `random` and `numpy.random`, and put them back afterwards."""
    seed = int(rng.integers(2**32))
    with _lock:
        python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)  # noqa: NPY002
