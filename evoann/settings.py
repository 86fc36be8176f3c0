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
            raise _explain(declared, error.errors()[0]) from None

    declared.__init__ = __init__
    return declared


def _explain(cls: Any, fault: Mapping[str, Any]) -> InputError:
    cause = fault.get("ctx", {}).get("error")
    if isinstance(cause, InputError):
        return cause
    names = [item.name for item in fields(cls)]
    # Pydantic puts the union branches that it tried in the path too, e.g. "constrained-int".
    parts = [str(part) for part in fault["loc"] if part not in ("float", "int", "str", "callable")]
    path = ".".join(filter(str.isidentifier, parts))
    if fault["type"] == "unexpected_keyword_argument":
        if len(fault["loc"]) == 1:
            return unknown_name(f"{cls.__name__} setting", path, names)
        return InputError(f"There is no setting {path!r}. Check its spelling, or remove it.")
    if fault["type"] == "missing":
        return InputError(f"{cls.__name__} needs the setting {path!r}.")
    reason = fault["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return InputError(f"Bad value {fault['input']!r} for {path or cls.__name__}: {reason}.")
