"""Where a control task comes from: a name, a function that makes an environment, or a game."""

import os
import re
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

from evoann.control.built_in import BUILT_IN
from evoann.control.in_python import GymnasiumTask, make_gymnasium
from evoann.control.task import Task
from evoann.errors import InputError


def is_task(source: Any) -> bool:
    """A name is a built-in task, or ends in a version as Gymnasium's do. A file wins."""
    if isinstance(source, str | os.PathLike):
        name = os.fspath(source)
        return bool(name in BUILT_IN or re.search(r"-v\d+$", name)) and not Path(name).is_file()
    return isinstance(source, Task) or callable(source) or hasattr(source, "action_space")


def task_of(source: Any) -> Task:
    if isinstance(source, Task):
        return source
    if isinstance(source, str):
        return BUILT_IN.get(source) or GymnasiumTask(_maker(source), source)
    if not is_task(source):
        raise InputError(
            "A task is a name, a function that makes an environment, or a NetworkFitness, "
            f"not {type(source).__name__}."
        )
    return GymnasiumTask(source if callable(source) else partial(deepcopy, source))


def _maker(name: str) -> Any:
    """With the entry itself, since a worker has not seen what this process has registered."""
    environment = make_gymnasium(name)
    environment.close()
    return partial(make_gymnasium, environment.spec)
