"""Finding the parts of a value that come from the user: their functions and random generators."""

import functools
import random
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from types import BuiltinMethodType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

AnyGenerator = np.random.Generator | np.random.RandomState | random.Random

_MOST_ITEMS = 1000
"""Only this many items of a list or dict are searched. A longer one holds data, not code."""
_MOST_LIBRARY_OBJECTS = 2
"""How many library objects in a row are searched. A logger, say, leads to the whole process."""


def is_evoann(module: str | None) -> bool:
    return (module or "").partition(".")[0] == "evoann"


@functools.cache
def is_users(module: str | None) -> bool:
    """Whether `module` is neither evoann, the standard library nor an installed package."""
    package = (module or "__main__").partition(".")[0]
    if package in ("__main__", "evoann"):
        return package == "__main__"
    location = Path(getattr(sys.modules.get(package), "__file__", None) or "")
    if {"site-packages", "dist-packages"} & set(location.parts):
        return False
    is_standard = not location.name or location.is_relative_to(sysconfig.get_path("stdlib"))
    return not (package in sys.stdlib_module_names and is_standard)


def is_users_function(value: object) -> bool:
    # A decorator copies `__module__` to its wrapper. The globals tell where it was written.
    return isinstance(value, FunctionType) and is_users(value.__globals__.get("__name__"))


def reachable(root: object) -> Iterator[Any]:
    """`root` and the objects that it holds or names, each once.

    The search follows attributes, items, captured variables and the globals that the user's
    functions name. It does not enter the classes and modules of libraries.
    """
    seen, waiting = {}, [(root, 0)]
    while waiting:
        value, depth = waiting.pop()
        if id(value) in seen:
            continue
        seen[id(value)] = value  # Held, so that no other object takes its id.
        yield value
        module = type(value).__module__
        if is_users_function(value) or is_users(module) or is_evoann(module):
            depth = 0
        elif not (callable(value) or isinstance(value, list | tuple | dict)):
            depth += 1
        if depth <= _MOST_LIBRARY_OBJECTS:
            waiting.extend((part, depth) for part in _parts(value))


def generators_in(value: object) -> list[AnyGenerator]:
    """The random generators that the user's code in `value` may draw from."""
    return [
        found
        for found in reachable(value)
        if isinstance(found, AnyGenerator) and not isinstance(found, random.SystemRandom)
    ]


def _parts(value: Any) -> list[Any]:
    if isinstance(value, FunctionType):
        return _parts_of_function(value)
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, BuiltinMethodType):
        return [value.__self__]
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if isinstance(value, type):
        if not is_users(value.__module__):
            return []
        members = vars(value).items()
        return [*value.__bases__, *(x for name, x in members if callable(x) or name[:2] != "__")]
    if isinstance(value, ModuleType):
        return []
    if isinstance(value, list | tuple | dict):
        return list(islice(value.values() if isinstance(value, dict) else value, _MOST_ITEMS))
    attributes = getattr(value, "__dict__", {})
    if is_evoann(type(value).__module__):  # evoann's own generators follow from the run's seed.
        return [x for x in attributes.values() if not isinstance(x, AnyGenerator)]
    if "__wrapped__" in attributes and not is_users(type(value).__module__):
        return [attributes["__wrapped__"]]  # numba.njit, functools.cache and the like
    slots = [getattr(value, name, None) for name in _slots(type(value))]
    return [type(value), *attributes.values(), *slots]


def _slots(kind: type) -> list[str]:
    return list(getattr(kind, "__slots__", ())) if is_users(kind.__module__) else []


def _parts_of_function(function: FunctionType) -> list[Any]:
    parts = [function.__defaults__, function.__kwdefaults__, *vars(function).values()]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The variable has no value yet.
            parts.append(cell.cell_contents)
    if is_users_function(function):
        names, namespace = _names_in(function.__code__), function.__globals__
        parts += [namespace[name] for name in names if name in namespace]
        for module in [x for x in parts if isinstance(x, ModuleType) and is_users(x.__name__)]:
            parts += [vars(module)[name] for name in names if name in vars(module)]
    return parts


def _names_in(code: CodeType) -> list[str]:
    """The globals and attributes that `code` names, inner functions included."""
    inner = [x for x in code.co_consts if isinstance(x, CodeType)]
    return sorted({*code.co_names, *(name for one in inner for name in _names_in(one))})
