"""Where a control task comes from: a name, an environment, a function that makes one, or a game."""

import inspect
import os
import re
from collections.abc import Mapping
from copy import deepcopy
from functools import partial
from importlib.util import find_spec
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from evoann.control.built_in import BUILT_IN
from evoann.control.in_python import GymnasiumTask, VectorTask, make_gymnasium
from evoann.control.simulators import Stock, first_observation, step
from evoann.control.spaces import Space
from evoann.control.task import Task
from evoann.data.sources import is_built_in
from evoann.errors import InputError

_STEPS_COMPARED = 200


def is_task(source: Any) -> bool:
    """A name is a task if it is built in or a Gymnasium id, unless a file or table has it too."""
    if isinstance(source, str | os.PathLike):
        name = os.fspath(source)
        if Path(name).is_file() or is_built_in(name):
            return False
        return name in BUILT_IN or _has_version(name) or _latest_id(name) is not None
    return isinstance(source, Task) or callable(source) or hasattr(source, "action_space")


def _has_version(name: str) -> bool:
    return re.search(r"-v\d+$", name) is not None


def _latest_id(name: str) -> str | None:
    """The id that Gymnasium means by a name with no version."""
    if not (re.fullmatch(r"[\w/-]+", name) and find_spec("gymnasium")):
        return None
    from gymnasium import registry

    entries = [x for x in registry.values() if re.sub(r"-v\d+$", "", x.id) == name]
    return max(entries, key=lambda entry: entry.version or 0).id if entries else None


def task_of(source: Any, options: Mapping[str, Any] | None = None) -> Task:
    """`options` are keyword arguments for `gymnasium.make`, or for the user's function."""
    options = dict(options or {})
    if isinstance(source, os.PathLike):
        source = os.fspath(source)
    if isinstance(source, str):
        return _named_task(source, options)
    if not is_task(source):
        raise InputError(
            "A task is a name, an environment, a function that makes one, or a NetworkFitness, "
            f"not {type(source).__name__}."
        )
    if options and not callable(source):
        raise InputError(
            "Task options need a Gymnasium id, or a function that makes an environment."
        )
    if isinstance(source, Task):
        return source
    if callable(source):
        _check_arguments(source, options)
        stock = Stock(partial(source, **options) if options else source)
    elif hasattr(source, "num_envs"):
        stock = _Lent(source)
    else:
        _check_copies(source)
        stock = Stock(partial(_copy_of, source))
    with stock.lent() as environment:
        is_vector = hasattr(environment, "single_action_space")
    return (VectorTask if is_vector else GymnasiumTask)(stock, None, options)


def _check_arguments(make: Any, options: dict[str, Any]) -> None:
    try:
        signature = inspect.signature(make, follow_wrapped=False)
    except (TypeError, ValueError):  # Some compiled functions have no signature.
        return
    try:
        signature.bind(**options)
    except TypeError as error:
        name = getattr(make, "__name__", "The function")
        raise InputError(
            f"A function given as the problem must make an environment, and {name} cannot be "
            f"called to do so: {error}. Pass its arguments in task_options. To minimise it "
            "instead, give evoann.Function(function, x0)."
        ) from None


def _named_task(name: str, options: dict[str, Any]) -> Task:
    if name not in BUILT_IN and not _has_version(name):
        name = _latest_id(name) or name
    if name in BUILT_IN and not options:
        return BUILT_IN[name]
    if name in BUILT_IN and not _has_version(name):
        raise InputError(f"{name} takes no task options.")
    return GymnasiumTask(Stock(partial(make_gymnasium, name, **options)), name, options)


class _Lent(Stock):
    """A vector environment that the user made, and will close."""

    def __init__(self, vector: Any) -> None:
        super().__init__(lambda: vector)

    def close(self) -> None:
        """It stays open."""


def _copy_of(environment: Any) -> Any:
    copied = deepcopy(environment)
    if hasattr(environment, "unwrapped"):  # A copy that is rebuilt loses its id and solved level.
        copied.unwrapped.spec = getattr(environment.unwrapped, "spec", None)
    return copied


def _check_copies(environment: Any) -> None:
    """Refuse an environment whose copies behave differently from it.

    Gymnasium's Box2D and MuJoCo environments are copied by calling their constructor again,
    which loses any change made to them since.
    """
    original = getattr(environment, "unwrapped", environment)
    if not hasattr(original, "__setstate__"):
        return
    observations, actions = Space.of(original.observation_space), Space.of(original.action_space)
    outputs = np.random.default_rng(0).normal(size=(_STEPS_COMPARED, actions.size))

    def trajectory(environment: Any) -> np.ndarray:
        found = [observations.inputs(first_observation(environment, 0)).copy()]
        for row in outputs:
            seen, reward, *ends = step(environment, actions.action(row))
            found.append(np.append(observations.inputs(seen), reward))
            if any(ends):
                first_observation(environment, len(found))
        return np.concatenate(found)

    stock = Stock(partial(deepcopy, original))
    with stock.lent() as copied:
        lost = _differing_attributes(original, copied)
        own, again, theirs = trajectory(original), trajectory(original), trajectory(copied)
        # What still differs after the same steps is a setting, and not the state of an episode.
        lost &= _differing_attributes(original, copied)
    stock.close()
    is_repeatable = np.array_equal(own, again, equal_nan=True)
    if is_repeatable and (lost or not np.array_equal(own, theirs, equal_nan=True)):
        names = f" ({', '.join(sorted(lost))})" if lost else ""
        raise InputError(
            f"A copy of this {type(original).__name__} loses the changes that were made after it "
            f"was created{names}. Give a function that makes the environment and then changes it."
        )


def _differing_attributes(original: Any, copied: Any) -> set[str]:
    """The names of the numbers, and tuples of numbers, that two environments disagree on."""

    def numbers(environment: Any) -> dict[str, Any]:
        return {
            name: value
            for name, value in vars(environment).items()
            if all(isinstance(x, Real) for x in (value if isinstance(value, tuple) else [value]))
        }

    own, theirs = numbers(original), numbers(copied)
    shared = own.keys() & theirs.keys() - {"isopen"}  # That one says whether it has a window.
    return {x for x in shared if not np.array_equal(own[x], theirs[x], equal_nan=True)}
