"""Validated dataclasses: the one declaration that flags, study files and Python all reach."""

import functools
from collections.abc import Mapping
from dataclasses import field, fields
from typing import Any, TypeVar, dataclass_transform

import pydantic
import pydantic.dataclasses

from evoann.errors import InputError, unknown_name

T = TypeVar("T")

_CONFIG = pydantic.ConfigDict(extra="forbid", arbitrary_types_allowed=True, allow_inf_nan=False)


@dataclass_transform(kw_only_default=True, field_specifiers=(field,))
def settings(cls: type[T]) -> type[T]:
    """Make `cls` a keyword-only dataclass whose bad values and unknown keys raise InputError."""
    declared: Any = pydantic.dataclasses.dataclass(cls, config=_CONFIG, kw_only=True)
    validate = declared.__init__

    @functools.wraps(validate)
    def __init__(self: Any, *args: Any, **values: Any) -> None:
        try:
            validate(self, *args, **values)
        except pydantic.ValidationError as error:
            raise in_plain_words(error, declared) from None

    declared.__init__ = __init__
    return declared


def grouped(values: Mapping[str, Any], *groups: Any) -> list[Any]:
    """An instance of each settings class, from the `values` that bear its fields' names."""
    names = [[item.name for item in fields(group)] for group in groups]
    for name in values.keys() - set().union(*names):
        raise unknown_name("setting", name, [name for own in names for name in own])
    pairs = zip(groups, names, strict=True)
    return [group(**{name: values[name] for name in own if name in values}) for group, own in pairs]


def in_plain_words(error: pydantic.ValidationError, cls: Any = None) -> InputError:
    """The first of pydantic's complaints. With the class, a misspelt setting gets a suggestion."""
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


def picked(kind: Any, given: Mapping[str, Any]) -> Any:
    """An instance of a settings class, from the values that bear its fields' names."""
    return kind(**{name: given[name] for name in kind.__dataclass_fields__ if name in given})
