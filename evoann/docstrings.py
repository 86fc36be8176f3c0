"""Docstrings and signatures made from the fields of settings classes, so that each stands once."""

import ast
import inspect
import re
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import MISSING, Field, dataclass, fields
from functools import cache, reduce
from importlib import import_module
from itertools import pairwise
from operator import or_
from types import GenericAlias, NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

from pydantic import BeforeValidator

T = TypeVar("T", bound=Callable[..., Any])

_LATER_SECTIONS = ("Attributes", "Returns", "Raises", "See Also", "Notes", "References", "Examples")


@dataclass(frozen=True)
class Option:
    """One field of a settings class."""

    name: str
    annotation: Any
    """The type of the validated value, without pydantic's constraints."""
    accepted: Any
    """The type of what a caller may pass, such as a list in place of a tuple."""
    default: Any
    """`inspect.Parameter.empty` if it has none."""
    help: str

    def parameter(self) -> inspect.Parameter:
        kind, annotation = inspect.Parameter.KEYWORD_ONLY, _Source.of(self.accepted)
        return inspect.Parameter(self.name, kind, default=self.default, annotation=annotation)

    def entry(self) -> str:
        """Its lines in the Parameters section of a numpy docstring."""
        has_default = self.default is not inspect.Parameter.empty
        default = f", default {self.default!r}" if has_default else ""
        text = textwrap.fill(self.help, 92, initial_indent="    ", subsequent_indent="    ")
        shown = self.annotation if self.accepted is Any else self.accepted
        return f"{self.name} : {type_text(shown)}{default}\n{text}".rstrip()


class _Source(str):
    """A type as it would be written in code, which a signature prints without quotes."""

    __repr__ = str.__str__

    @classmethod
    def of(cls, annotation: Any) -> "_Source":
        if get_origin(annotation) in (Union, UnionType):
            return cls(" | ".join(map(cls.of, get_args(annotation))))
        if annotation is NoneType:
            return cls("None")
        text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
        return cls(re.sub(r"\b(collections|evoann|typing)\.(\w+\.)*", "", text))


def default_of(item: Field) -> Any:
    """A dataclass field's default, or `inspect.Parameter.empty` if it has none."""
    default = item.default_factory() if callable(item.default_factory) else item.default
    return inspect.Parameter.empty if default is MISSING else default


def options_of(*groups: type) -> list[Option]:
    """The fields of settings classes, in order. Of two with one name, the first counts."""
    found: dict[str, Option] = {}
    for group in groups:
        for item in fields(group):
            texts = (_field_docs(x.__module__).get((x.__name__, item.name)) for x in group.__mro__)
            text = next(filter(None, texts), "")
            types = _plain(item.type), _accepted(item.type)
            found.setdefault(item.name, Option(item.name, *types, default_of(item), text))
    return list(found.values())


def documented(*groups: type, without: Iterable[str] = ()) -> Callable[[T], T]:
    """Spell out the options that a function, or a class's constructor, takes as `**settings`.

    Each field of `groups`, except those in `without`, joins the signature and the docstring's
    Parameters. A parameter that the docstring already describes keeps its own text. Editors and
    type checkers cannot see that signature, so they read its copy in evoann/keywords.pyi.
    """

    def decorate(target: Any) -> Any:
        options = [x for x in options_of(*groups) if x.name not in without]
        function = vars(target)["__init__"] if inspect.isclass(target) else target
        signature = inspect.signature(function)
        named = [
            x if x.annotation is x.empty else x.replace(annotation=_Source.of(x.annotation))
            for x in signature.parameters.values()
            if x.kind is not x.VAR_KEYWORD
        ]
        if len(named) < len(signature.parameters):
            named += [x.parameter() for x in options if x.name not in signature.parameters]
            result = _Source.of(signature.return_annotation)
            function.__signature__ = inspect.Signature(named, return_annotation=result)
        taken = {x.name for x in named}
        target.__doc__ = with_parameters(target.__doc__, [x for x in options if x.name in taken])
        return target

    return decorate


def with_sections_of(base: type) -> Callable[[T], T]:
    """Give a subclass the docstring of `base`, apart from its first line.

    Where both have a section, such as Attributes, the entries of `base` come first.
    """

    def decorate(target: T) -> T:
        own, shared = _sections(target.__doc__), _sections(base.__doc__)
        description = shared.pop("").partition("\n\n")[2]
        parts = [own.pop(""), description]
        for title in ("Parameters", *_LATER_SECTIONS):
            if entries := [x[title] for x in (shared, own) if title in x]:
                parts.append("\n".join([title, "-" * len(title), *entries]))
        target.__doc__ = "\n\n".join(filter(None, parts))
        return target

    return decorate


def _sections(docstring: str | None) -> dict[str, str]:
    """The text of a numpy docstring under each title. Its opening text has an empty title."""
    opening, *rest = re.split(r"\n\n(.+)\n-{3,}\n", inspect.cleandoc(docstring or ""))
    return {"": opening} | dict(zip(rest[::2], rest[1::2], strict=True))


def with_parameters(docstring: str | None, options: Iterable[Option]) -> str:
    """Add `options` to the end of the Parameters section of a numpy docstring."""
    text = inspect.cleandoc(docstring or "")
    starts = (text.find(f"\n\n{name}\n---") for name in _LATER_SECTIONS)
    end = min((at for at in starts if at >= 0), default=len(text))
    head, tail = text[:end], text[end:]
    entries = [x.entry() for x in options if f"\n{x.name} : " not in head]
    if entries and "\nParameters\n---" not in head:
        head += "\n\nParameters\n----------"
    return "\n".join([head, *entries]) + tail


def type_text(annotation: Any) -> str:
    """A type as a numpy docstring words it, such as ``int or {'auto', 'full'}``."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        return " or ".join(dict.fromkeys(map(type_text, arguments)))
    if origin is Literal:
        listed = ", ".join(map(repr, arguments))
        return listed if len(arguments) == 1 else f"{{{listed}}}"
    if origin in (tuple, list, Sequence, Iterable) and arguments[0] is not Any:
        return f"{origin.__name__.lower()} of {type_text(arguments[0])}"
    if origin is Callable:
        return "callable"
    names = {NoneType: "None", Any: "object", Mapping: "dict"}
    return names.get(origin or annotation) or getattr(
        origin or annotation, "__name__", str(annotation)
    )


def _plain(annotation: Any) -> Any:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _plain(arguments[0])
    if origin in (Union, UnionType):
        return reduce(or_, map(_plain, arguments))
    if origin in (tuple, list, dict):
        return origin[tuple(map(_plain, arguments))]
    return annotation


def _accepted(annotation: Any) -> Any:
    """What a field takes. If a function converts it first, that is what the function takes."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        for converter in (x.func for x in arguments if isinstance(x, BeforeValidator)):
            (value,) = inspect.signature(converter).parameters.values()
            if value.annotation is not value.empty:
                return Any if value.annotation is object else value.annotation
        return _accepted(arguments[0])
    if origin in (Union, UnionType):
        members = [_accepted(x) for x in arguments]
        return Any if Any in members else reduce(or_, members)
    if origin is list or (origin is tuple and arguments[-1] is ...):
        return GenericAlias(Sequence, _accepted(arguments[0]))
    if origin is dict:
        return GenericAlias(Mapping, tuple(map(_accepted, arguments)))
    return _plain(annotation)


@cache
def _field_docs(module: str) -> dict[tuple[str, str], str]:
    """By class and field: the string under each field. Python itself does not keep these."""
    docs = {}
    with suppress(ImportError, OSError, TypeError):  # A class typed at a prompt has no source.
        source = inspect.getsource(import_module(module))
        for owner in ast.parse(source).body:
            if not isinstance(owner, ast.ClassDef):
                continue
            for statement, after in pairwise(owner.body):
                match statement, after:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        docs[owner.name, name] = " ".join(text.split())
    return docs
