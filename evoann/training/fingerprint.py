"""A hash of settings that changes whenever they, or the user's code inside them, change."""

import copyreg
import dis
import functools
import hashlib
import inspect
import re
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from importlib.metadata import packages_distributions, version
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

_PLAIN = (bool, int, float, complex, str, bytes, range, type(None), type(Ellipsis))
# What Python, dataclasses and pydantic add to a class says nothing more about what it does.
_CLASS_BOOKKEEPING = re.compile(r"_abc_impl|__\w+__")


def fingerprint(value: object, *, code_only: bool = False) -> str | None:
    """Equal in every process for equal values. None if `value` holds something opaque.

    A user's function counts with its code, defaults, captured values and the globals it reads,
    whereas a library's counts with its name and the library's version. `code_only` leaves out the
    values, which running may change.
    """
    describer = _Describer()
    try:
        text = describer.describe(value)
    except (TypeError, RecursionError):
        return None
    if code_only:
        text = repr(sorted(describer.code))
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:20]


class _Describer:
    def __init__(self) -> None:
        self.code: set[str] = set()
        self._ancestors: list[int] = []

    def describe(self, value: Any) -> str:
        if type(value) in _PLAIN:
            return repr(value)
        if id(value) in self._ancestors:
            return f"<ancestor {self._ancestors.index(id(value))}>"
        self._ancestors.append(id(value))
        parts = [self.describe(part) for part in self._parts(value)]
        self._ancestors.pop()
        if isinstance(value, set | frozenset):
            parts.sort()
        text = f"{type(value).__name__}({', '.join(parts)})"
        if isinstance(value, CodeType):
            self.code.add(text)
        return text

    def _parts(self, value: Any) -> list[Any]:
        if type(value) in (list, tuple, set, frozenset):
            return list(value)
        if type(value) is dict:
            return list(value.items())
        if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            return [str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).digest()]
        if isinstance(value, CodeType):
            return [value.co_code, value.co_consts, value.co_names, value.co_varnames]
        if isinstance(value, MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, property):
            return [value.fget]
        if isinstance(value, functools.cached_property):
            return [value.func]
        if isinstance(value, ModuleType):
            return _module_parts(value)
        if isinstance(value, type):
            return _class_parts(value)
        if isinstance(value, FunctionType):
            return _function_parts(value)
        return _object_parts(value)


def _function_parts(function: FunctionType) -> list[Any]:
    home = function.__globals__.get("__name__", "")
    release = _release(home)
    if release and "<" not in function.__code__.co_qualname:
        return [home, function.__qualname__, release]
    captured = [cell.cell_contents for cell in function.__closure__ or ()]
    defaults = [function.__defaults__, function.__kwdefaults__]
    reached = [release] if release else list(_reached(function.__code__, function.__globals__))
    return [function.__code__, defaults, captured, vars(function), reached]


def _reached(code: CodeType, namespace: Mapping[str, Any]) -> Iterator[object]:
    """The globals that `code` reads, and the modules that it imports."""
    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in namespace:
            yield namespace[step.argval]
        elif step.opname == "IMPORT_NAME":
            if not (release := _release(step.argval)):
                raise TypeError("the user's code that it imports as it runs cannot be seen")
            yield release
        elif isinstance(step.argval, CodeType):
            yield from _reached(step.argval, namespace)


def _module_parts(module: ModuleType) -> list[Any]:
    if release := _release(module.__name__):
        return [module.__name__, release]
    return [item for item in vars(module).items() if not item[0].startswith("__")]


def _class_parts(cls: type) -> list[Any]:
    if release := _release(cls.__module__):
        return [cls.__module__, cls.__qualname__, release]
    members = [
        (name, member)
        for name, member in vars(cls).items()
        if _is_written_by_user(member)
        or not (_CLASS_BOOKKEEPING.fullmatch(name) or inspect.ismemberdescriptor(member))
    ]
    return [cls.__qualname__, cls.__bases__, members]


def _is_written_by_user(member: object) -> bool:
    if not isinstance(member, FunctionType) or member.__code__.co_qualname.startswith("__create"):
        return False
    return not _release(member.__globals__.get("__name__", ""))


def _object_parts(value: Any) -> list[Any]:
    if is_dataclass(value) and _release(type(value).__module__):
        return [type(value), {item.name: getattr(value, item.name) for item in fields(value)}]
    for wrapper in ("py_func", "__wrapped__"):  # numba; functools.cache, staticmethod
        if inspect.isfunction(inner := inspect.getattr_static(value, wrapper, None)):
            return [inner]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    # As pickle would take it apart. Files, locks and the like raise TypeError.
    reduce = copyreg.dispatch_table.get(type(value))
    recipe = reduce(value) if reduce else value.__reduce_ex__(4)
    if isinstance(recipe, str):
        return [getattr(value, "__module__", None), recipe]
    return [list(part) if isinstance(part, Iterator) else part for part in recipe]


@functools.cache
def _release(module: str) -> str | None:
    """The version of the library that holds `module`, or None if it is the user's own code."""
    package = module.partition(".")[0]
    location = getattr(sys.modules.get(package), "__file__", None) or ""
    if package == "evoann":
        return "evoann"
    if {"site-packages", "dist-packages"} & set(Path(location).parts) and package != "__main__":
        stated = getattr(sys.modules[package], "__version__", None)
        return str(stated or [version(name) for name in packages_distributions().get(package, [])])
    if package in sys.stdlib_module_names and (
        not location or Path(location).is_relative_to(sysconfig.get_path("stdlib"))
    ):
        return "python"
    return None
