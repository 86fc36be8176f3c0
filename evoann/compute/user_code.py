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


def package_of(module: object) -> str:
    """The top-level package of a `__module__`. For Cython's own types, that is not text."""
    if module is None or isinstance(module, str):
        return (module or "__main__").partition(".")[0]
    return "builtins"


def is_evoann(module: str | None) -> bool:
    return package_of(module) == "evoann"


@functools.cache
def is_users(module: str | None) -> bool:
    """Whether `module` is neither evoann, the standard library nor an installed package."""
    package = package_of(module)
    if package in ("__main__", "evoann"):
        return package == "__main__"
    location = Path(getattr(sys.modules.get(package), "__file__", None) or "")
    if {"site-packages", "dist-packages"} & set(location.parts):
        return False
    is_standard = not location.name or location.is_relative_to(sysconfig.get_path("stdlib"))
    return not (package in sys.stdlib_module_names and is_standard)


def is_users_function(value: object) -> bool:
    """False for the functions that Python and dataclasses generate inside a user's class."""
    if not isinstance(value, FunctionType):
        return False
    code = value.__code__
    if code.co_name == "__annotate__" or code.co_qualname.startswith("__create_fn__"):
        return False
    # A decorator copies `__module__` to its wrapper. The globals tell where it was written.
    return is_users(value.__globals__.get("__name__"))


def reachable(root: object, without: object = None) -> Iterator[Any]:
    """`root` and the objects that it holds or names, each once.

    The search follows attributes, items, captured variables and the globals that the user's
    functions name. It does not enter `without`, or the classes and modules of libraries.
    """
    seen, waiting = {id(without): without}, [(root, 0)]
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


def variables_of(value: Any) -> dict[str, Any]:
    """By name, the variables that one of the user's functions, classes or objects holds."""
    if isinstance(value, FunctionType):
        return _variables_of_function(value) if is_users_function(value) else {}
    if isinstance(value, functools.partial):
        if is_evoann(getattr(value.func, "__module__", None)):
            return {}
        return {f"argument {at + 1}": x for at, x in enumerate(value.args)} | value.keywords
    if isinstance(value, type):
        members = vars(value).items() if is_users(value.__module__) else ()
        return {
            name: x for name, x in members if callable(x) or not name.startswith(("__", "_abc_"))
        }
    if not is_users(type(value).__module__):
        return {}
    slots = {name: getattr(value, name, None) for name in getattr(type(value), "__slots__", ())}
    return getattr(value, "__dict__", {}) | slots


def _parts(value: Any) -> list[Any]:
    if isinstance(value, FunctionType):
        return list(_variables_of_function(value).values())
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
        return [*value.__bases__, *variables_of(value).values()]
    if isinstance(value, ModuleType):
        return []
    if isinstance(value, list | tuple | dict):
        return list(islice(value.values() if isinstance(value, dict) else value, _MOST_ITEMS))
    if is_users(type(value).__module__):
        return [type(value), *variables_of(value).values()]
    attributes = getattr(value, "__dict__", {})
    if is_evoann(type(value).__module__):  # evoann's own generators follow from the run's seed.
        return [x for x in attributes.values() if not isinstance(x, AnyGenerator)]
    if "__wrapped__" in attributes:  # numba.njit, functools.cache and the like
        return [attributes["__wrapped__"]]
    return list(attributes.values())


def _variables_of_function(function: FunctionType) -> dict[str, Any]:
    """Its defaults, attributes and captured variables and, if it is the user's, its globals."""
    code, defaults = function.__code__, function.__defaults__ or ()
    last_arguments = code.co_varnames[code.co_argcount - len(defaults) : code.co_argcount]
    found = dict(zip(last_arguments, defaults, strict=False))
    found |= (function.__kwdefaults__ or {}) | vars(function)
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The variable has no value yet.
            found[name] = cell.cell_contents
    if is_users_function(function):
        names, namespace = _names_in(code), function.__globals__
        found = {name: namespace[name] for name in names if name in namespace} | found
        for alias, module in list(found.items()):
            if isinstance(module, ModuleType) and is_users(module.__name__):
                found |= {f"{alias}.{x}": vars(module)[x] for x in names if x in vars(module)}
    return found


def _names_in(code: CodeType) -> list[str]:
    """The globals and attributes that `code` names, inner functions included."""
    inner = [x for x in code.co_consts if isinstance(x, CodeType)]
    return sorted({*code.co_names, *(name for one in inner for name in _names_in(one))})
