"""A hash of settings that changes whenever they, or the user's code inside them, change."""

import dis
import functools
import inspect
import pickle
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from joblib.hashing import NumpyHasher


def fingerprint(
    value: object, *, code_only: bool = False, by_name_if_opaque: bool = False
) -> str | None:
    """joblib's hash, equal in every process for equal values. None if a part cannot be hashed.

    joblib knows a function by its name. Here a user's counts with its code, defaults, captured
    values and the globals it reads. `code_only` leaves out the values, which running may change.
    """
    hasher = _Hasher(by_name_if_opaque)
    try:
        digest = hasher.hash(value)
    except pickle.PicklingError:
        return None
    return _Hasher().hash(sorted(hasher.code)) if code_only else digest


class _Hasher(NumpyHasher):
    def __init__(self, by_name_if_opaque: bool = False) -> None:
        super().__init__()
        self.by_name_if_opaque, self.code, self.seen = by_name_if_opaque, set[str](), set[Any]()
        self.fast = True  # Which equal values are one object must not matter.

    def save(self, value: Any) -> None:
        try:
            super().save(self._stand_in(value))
        except (TypeError, pickle.PicklingError, RecursionError):
            if not self.by_name_if_opaque:  # joblib would pass over a TypeError inside a dict.
                raise pickle.PicklingError from None
            self.save(type(value).__name__)

    def _stand_in(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            parts = (value.co_code, value.co_consts, value.co_names)
            self.code.add(_Hasher().hash(parts))
            return parts
        if isinstance(value, FunctionType | type | ModuleType):
            return self._definition(value)
        if isinstance(value, frozenset):
            return set(value)
        if isinstance(value, MethodType):
            return value.__func__, value.__self__
        for wrapped in ("py_func", "__wrapped__", "__func__", "fget", "func"):
            inner = getattr(value, wrapped, None) if hasattr(type(value), "__get__") else None
            if inspect.isfunction(inner):  # numba, functools.cache, staticmethod, property
                return self._definition(inner)
        return value

    def _definition(self, value: Any) -> Any:
        name = getattr(value, "__qualname__", value.__name__)
        module = getattr(value, "__globals__", {}).get("__name__")
        release = _release(module or getattr(value, "__module__", None) or name)
        if value in self.seen or (release and "<" not in name):
            return name, release
        self.seen.add(value)
        if not isinstance(value, FunctionType):
            members = {key: x for key, x in vars(value).items() if _is_users(key, x)}
            return name, getattr(value, "__bases__", ()), members
        captured = [cell.cell_contents for cell in value.__closure__ or ()]
        read = [] if release else list(_globals_read(value.__code__, value.__globals__))
        return value.__code__, value.__defaults__, value.__kwdefaults__, vars(value), captured, read

    def save_reduce(self, func: Any, args: Any, *rest: Any, **options: Any) -> None:
        # pickle would insist on finding a user's class by its name.
        parts = [list(part) if isinstance(part, Iterator) else part for part in rest]
        self.save((func, args, parts))


def _globals_read(code: CodeType, namespace: dict[str, Any]) -> Iterator[object]:
    yield from (namespace[name] for name in code.co_names if name in namespace)
    if any(x.opname == "IMPORT_NAME" and not _release(x.argval) for x in dis.Bytecode(code)):
        raise TypeError("the user's code that it imports as it runs cannot be seen")
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _globals_read(inner, namespace)


def _is_users(name: str, member: object) -> bool:
    """What Python, dataclasses and pydantic add to a class says nothing about what it does."""
    if isinstance(member, FunctionType) and name.startswith("__"):
        is_generated = member.__code__.co_qualname.startswith("__create")
        return not (is_generated or _release(member.__globals__.get("__name__", "")))
    return not (name.startswith(("__", "_abc_")) or inspect.ismemberdescriptor(member))


@functools.cache
def _release(module: str) -> str | None:
    """The name and version of the library that holds `module`. None for the user's own code."""
    package = module.partition(".")[0]
    location = Path(getattr(sys.modules.get(package), "__file__", None) or "")
    if package == "evoann":
        return package
    if {"site-packages", "dist-packages"} & set(location.parts) and package != "__main__":
        return f"{module} {getattr(sys.modules[package], '__version__', '')}"
    is_standard = not location.name or location.is_relative_to(sysconfig.get_path("stdlib"))
    return module if package in sys.stdlib_module_names and is_standard else None
