"""Settings classes: each option is declared once, for flags, study files and Python alike."""

import functools
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import field, fields
from inspect import Signature
from typing import Any, TypeVar, dataclass_transform

import pydantic
import pydantic.dataclasses

from evoann.docstrings import default_of, options_of, with_parameters
from evoann.errors import InputError, unknown_name

T = TypeVar("T")

_CONFIG = pydantic.ConfigDict(extra="forbid", arbitrary_types_allowed=True, allow_inf_nan=False)


class _OnRequest:
    """A class attribute that is worked out when it is read, so that importing stays quick."""

    def __init__(self, work_out: Callable[[], object]) -> None:
        self.work_out = work_out  # Not under functools.cache, which cannot be sent to a worker.

    @functools.cached_property
    def value(self) -> object:
        return self.work_out()

    def __get__(self, instance: object, owner: type | None = None) -> object:
        return self.value


@dataclass_transform(kw_only_default=True, field_specifiers=(field,))
def settings(cls: type[T]) -> type[T]:
    """Make a class a keyword-only dataclass whose values are validated.

    A bad value or an unknown keyword raises `InputError`. The string under each field becomes its
    entry in the class's docstring, and the help of its flag.

    Parameters
    ----------
    cls : type
        A class with annotated fields. Pydantic's constrained types may be used.

    Returns
    -------
    type
        The same class.

    Examples
    --------
    >>> from evoann.learners import settings
    >>> @settings
    ... class Schedule:
    ...     rate: float = 0.1
    >>> Schedule(rate="0.5")
    Schedule(rate=0.5)
    """
    text = cls.__doc__
    declared: Any = pydantic.dataclasses.dataclass(cls, config=_CONFIG, kw_only=True)
    validate = declared.__init__

    @functools.wraps(validate)
    def __init__(self: Any, *args: Any, **values: Any) -> None:
        try:
            validate(self, *args, **values)
        except pydantic.ValidationError as error:
            raise in_plain_words(error, declared) from None

    declared.__init__ = __init__
    declared.__doc__ = _OnRequest(lambda: with_parameters(text, options_of(declared)))
    declared.__signature__ = _OnRequest(
        lambda: Signature([option.parameter() for option in options_of(declared)])
    )
    return declared


def names_of(*groups: Any) -> list[str]:
    """The names of the fields of settings classes."""
    return list(dict.fromkeys(name for group in groups for name in _field_names(group)))


@functools.cache
def _field_names(group: Any) -> tuple[str, ...]:
    return tuple(item.name for item in fields(group))


def check_names(names: Iterable[str], known: Collection[str]) -> None:
    """Raise InputError for the first of `names` that is not `known`, and suggest the nearest."""
    for name in names:
        if name not in known:
            raise unknown_name("setting", name, known)


def picked(group: type[T], given: Mapping[str, Any]) -> T:
    """An instance of a settings class, from those values that are named like its fields."""
    return group(**{name: given[name] for name in names_of(group) if name in given})


def grouped(values: Mapping[str, Any], *groups: Any) -> list[Any]:
    """An instance of each settings class. A value that belongs to none of them is refused."""
    check_names(values, names_of(*groups))
    return [picked(group, values) for group in groups]


def changes(instance: Any) -> dict[str, Any]:
    """The fields of a settings object that differ from their defaults."""
    group: Any = type(instance)
    defaults = _defaults((group,))
    return {name: x for name in defaults if (x := vars(instance)[name]) != defaults[name]}


def with_defaults(values: Mapping[str, Any], *groups: Any) -> dict[str, Any]:
    """A value for every field of `groups`, not validated: as given, or else its default.

    A scikit-learn estimator's constructor stores these, since it may not validate.
    """
    defaults = _defaults(groups)
    check_names(values, defaults)
    return {**defaults, **values}


@functools.cache
def _defaults(groups: tuple[type, ...]) -> dict[str, Any]:
    return {item.name: default_of(item) for group in groups for item in fields(group)}


def in_plain_words(error: pydantic.ValidationError, cls: Any = None) -> InputError:
    """Pydantic's first error, reworded. Given the class, it suggests a name for a typo."""
    fault = error.errors()[0]
    cause = fault.get("ctx", {}).get("error")
    if isinstance(cause, InputError):
        return cause
    # Pydantic puts the union branches that it tried in the path too, e.g. "constrained-int".
    parts = [str(part) for part in fault["loc"] if part not in ("float", "int", "str", "callable")]
    path = ".".join(filter(str.isidentifier, parts))
    if fault["type"] == "unexpected_keyword_argument":
        if cls and len(fault["loc"]) == 1:
            return unknown_name(f"{error.title} setting", path, [f.name for f in fields(cls)])
        return InputError(f"There is no setting {path!r}. Check its spelling, or remove it.")
    if fault["type"] == "missing":
        return InputError(f"{error.title} needs the setting {path!r}.")
    reason = fault["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return InputError(f"Bad value {fault['input']!r} for {path or error.title}: {reason}.")
