"""The processor and the versions that a trial ran on."""

import functools
import platform
import re
from importlib.metadata import version
from pathlib import Path

from evoann import __version__

_LIBRARIES = ("deap", "numba", "numpy", "pandas", "scikit-learn", "scipy")


@functools.cache
def processor_name() -> str:
    listing = Path("/proc/cpuinfo")
    text = listing.read_text() if listing.exists() else ""
    model = re.search(r"^(?:model name|CPU part)\s*: (.+)", text, re.MULTILINE)
    return model[1] if model else platform.processor() or platform.machine()


@functools.cache
def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in _LIBRARIES}
    return {"evoann": __version__, "python": platform.python_version(), **libraries}
