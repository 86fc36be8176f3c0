"""Hashes that tell whether stored work had the same settings, and the same source text.

What a user's code does cannot be read from it, so `fingerprint` leaves that code out. Stored work
that involves such code is checked by running it: see `replay`.
"""

import ast
import hashlib
import linecache
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import fields, is_dataclass
from functools import cached_property, lru_cache, partial
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from evoann.compute.user_code import (
    AnyGenerator,
    is_evoann,
    is_users,
    is_users_function,
    package_of,
    reachable,
    variables_of,
)


class Unreadable:
    """Stands in an identity for something that cannot be hashed, so that a replay checks it."""


def fingerprint(value: object) -> str:
    """A hash of settings and data that is the same in every process.

    A library's function or class counts by its name and the library's version. The user's
    functions and objects all count alike, as do open files and other things that cannot be read.
    """
    return _Hasher().digest(value)


def holds_code(value: object) -> bool:
    """Whether `value` has a part that could change without changing its fingerprint."""
    hasher = _Hasher(reads_arrays=False)
    hasher.digest(value)
    return hasher.left_out


def source_hash(objects: Iterable[Any], with_handlers: bool = True) -> str:
    """A hash of the text of the user's functions among `objects`, without comments or layout.

    Unless `with_handlers`, a `try` statement counts as the lines that run when nothing is raised.
    """
    functions = filter(is_users_function, objects)
    return fingerprint(sorted({_source(x.__code__, with_handlers) for x in functions}))


def captured_values(objects: Iterable[object]) -> dict[str, str]:
    """By name, a hash of each variable that the user's functions and objects among these hold."""
    found: dict[str, list[str]] = {}
    for owner in objects:
        for name, value in variables_of(owner).items():
            found.setdefault(name, []).append(fingerprint(value))
    return {name: fingerprint(sorted(hashes)) for name, hashes in found.items()}


def loaded_code(value: object) -> dict[str, set[CodeType]]:
    """By name, the compiled code of the user's functions in `value`, as this process loaded it."""
    found: dict[str, set[CodeType]] = {}
    for function in filter(is_users_function, reachable(value)):
        name = f"{function.__module__}.{function.__code__.co_qualname}"
        found.setdefault(name, set()).add(function.__code__)
    return found


def agree(stored: Any, now: Any) -> bool:
    """Whether values are equal, but for the rounding of another processor or batch size.

    They must agree to five digits. A large constant that they all share does not count as digits.
    """
    stored, now = np.asarray(stored, float), np.asarray(now, float)
    if stored.shape != now.shape:
        return False
    is_finite = np.isfinite(stored)
    if not np.array_equal(stored[~is_finite], now[~is_finite], equal_nan=True):
        return False
    stored, now = stored[is_finite], now[is_finite]
    size = np.abs(stored)
    spread = np.ptp(stored) if len(stored) > 1 else np.inf
    is_single = not (np.frexp(stored)[0] * 2**24 % 1).any()  # They may be float32 values.
    rounding = (1e-6 if is_single else 1e-13) * size + 1e-12 * min(size.max(initial=0), 1)
    return bool(np.all(np.abs(now - stored) <= 1e-5 * np.minimum(size, spread) + rounding))


class _Hasher:
    def __init__(self, reads_arrays: bool = True) -> None:
        self.reads_arrays, self.left_out = reads_arrays, False
        self._known: dict[int, tuple[object, str]] = {}

    def digest(self, value: Any) -> str:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or type(value) in (bool, int, float, complex, str, bytes):
            return repr(value)
        if id(value) not in self._known:
            self._known[id(value)] = value, "itself"  # For a value that contains itself.
            text = " ".join(map(self.digest, self._parts(value)))
            self._known[id(value)] = value, hashlib.sha256(text.encode()).hexdigest()[:32]
        return self._known[id(value)][1]

    def _parts(self, value: Any) -> list[Any]:
        kind = type(value)
        if isinstance(value, np.ndarray):
            return ["array", value.dtype.str, value.shape, self._contents(value)]
        if isinstance(value, list | tuple):
            return ["list", *value]
        if isinstance(value, Mapping):
            return ["dict", *sorted(map(self.digest, value.items()))]
        if isinstance(value, set | frozenset):
            return ["set", *sorted(map(self.digest, value))]
        if isinstance(value, type | ModuleType | FunctionType | BuiltinFunctionType | np.ufunc):
            return self._named(value)
        if hasattr(kind, "get_params") and not isinstance(value, partial):
            return [kind, value.get_params(deep=False)]  # A learner or an estimator.
        if isinstance(value, partial):
            function = value.func
            if holds_code(function):  # Its arguments may be counters or logs.
                return self._leave_out()
            return [function, value.args, value.keywords]
        if is_users(kind.__module__) or isinstance(value, AnyGenerator | Unreadable):
            return self._leave_out()
        if is_evoann(kind.__module__):
            return [kind, _attributes(value)]
        if callable(value):  # A library's object that wraps code: its own, or the user's.
            is_named = hasattr(value, "__qualname__") and hasattr(value, "__module__")
            self.left_out = True
            return self._named(value) if is_named else self._leave_out()
        try:
            reduced = value.__reduce_ex__(2)
        except Exception:  # Objects refuse to be pickled in many ways.
            return self._leave_out()
        # The first part is a function that rebuilds the object, and says no more than its class.
        parts = [reduced] if isinstance(reduced, str) else reduced[1:]
        return [kind, *(list(part) if isinstance(part, Iterator) else part for part in parts)]

    def _contents(self, array: np.ndarray) -> object:
        if not self.reads_arrays:
            return None
        if array.dtype.hasobject:
            return array.tolist()
        content = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        return hashlib.sha256(content.data).hexdigest()

    def _named(self, value: Any) -> list[Any]:
        name = getattr(value, "__qualname__", None) or value.__name__
        if isinstance(value, np.ufunc):
            return [name]
        module = name if isinstance(value, ModuleType) else value.__module__
        if is_users(module) or is_users_function(value):
            return self._leave_out()
        if is_evoann(module):
            return [name]
        # A library's closure holds values that its name does not show.
        self.left_out |= bool(getattr(value, "__closure__", None))
        package = package_of(module)
        if package in _DATA_LIBRARIES:
            return [package, name]
        self.left_out |= package not in _VERSIONED_LIBRARIES
        return [package, name, str(getattr(sys.modules.get(package), "__version__", ""))]

    def _leave_out(self) -> list[Any]:
        self.left_out = True
        return ["code"]


_DATA_LIBRARIES = {"numpy", "pandas", *sys.stdlib_module_names}
"""Their classes hold data, whose meaning does not change with the library's version."""
_VERSIONED_LIBRARIES = {"deap", "envpool", "gymnasium", "scipy", "sklearn", "torch"}
"""Their version says what their code does. Another installed package may be the user's own, edited
and installed again under the same version."""


def _attributes(value: Any) -> dict[str, Any]:
    """The attributes that define one of evoann's objects, without caches and private state."""
    if is_dataclass(value):
        return {item.name: getattr(value, item.name) for item in fields(value)}
    return {
        name: x
        for name, x in getattr(value, "__dict__", {}).items()
        if not name.startswith("_")
        and not isinstance(getattr(type(value), name, None), cached_property)
    }


def _source(code: CodeType, with_handlers: bool = True) -> str:
    """The function's text. One that was typed at a prompt has none, and its bytecode stands in."""
    linecache.checkcache(code.co_filename)
    definitions = _definitions("".join(linecache.getlines(code.co_filename)))
    if nodes := definitions.get((code.co_name, code.co_firstlineno)):
        if not with_handlers:
            nodes = [_HandlerRemover().visit(deepcopy(node)) for node in nodes]
        return "\n".join(map(ast.unparse, nodes))
    constants = [_source(x) if isinstance(x, CodeType) else x for x in code.co_consts]
    return fingerprint([code.co_code, code.co_names, constants])


class _HandlerRemover(ast.NodeTransformer):
    def visit_Try(self, node: ast.Try) -> ast.Try | list[ast.stmt]:
        self.generic_visit(node)
        return node if node.finalbody else [*node.body, *node.orelse]


@lru_cache(maxsize=32)
def _definitions(text: str) -> dict[tuple[str, int], list[ast.AST]]:
    """The functions in a file, by name and first line. Lambdas may share a line."""
    found: dict[tuple[str, int], list[ast.AST]] = {}
    with suppress(SyntaxError):
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Lambda):
                found.setdefault(("<lambda>", node.lineno), []).append(node)
            elif isinstance(node, ast.FunctionDef):
                first = node.decorator_list[0] if node.decorator_list else node
                found[node.name, first.lineno] = [node]
    return found
