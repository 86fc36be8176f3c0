"""Users' own learners and operators, from a file that they name on the command line."""

import os
import runpy
import traceback
from pathlib import Path
from typing import Any

from evoann.errors import InputError


def load_plugins(paths: Any) -> None:
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        load_plugin(Path(path))


def load_plugin(path: Path) -> None:
    """Run a Python file, which calls `register` or `register_operator`.

    It is not imported as a module, so its functions and classes are pickled whole, and workers
    need no copy of the file.
    """
    if not path.is_file():
        raise InputError(f"There is no plugin file {path}. Check the path.")
    try:
        runpy.run_path(str(path), run_name="evoann_plugin")
    except Exception as error:
        frames = traceback.walk_tb(error.__traceback__)
        lines = [line for frame, line in frames if frame.f_code.co_filename == str(path)]
        where = f" at line {lines[-1]}" if lines else ""
        raise InputError(
            f"The plugin {path} failed{where}: {type(error).__name__}: {error}"
        ) from error
