"""The flags of the commands, made from the settings classes that declare them."""

import inspect
import json
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin

from cyclopts import Group, Parameter
from pydantic import NonNegativeInt

from evoann.docstrings import Option, options_of
from evoann.errors import InputError
from evoann.network.names import LossName
from evoann.network.options import LayerOptions

MAIN = Group("Main options", sort_key=0)


class _TextForm(NamedTuple):
    """How a setting is typed on a command line, where that differs from Python."""

    annotation: Any
    parse: Callable[[Any], Any]
    help: str
    flag: str | None = None


def _networks(texts: tuple[str, ...]) -> list[Any]:
    """Each different network once. On a control task, auto stands for each learner's own."""
    networks = (text if text == "auto" else LayerOptions(hidden=text).hidden for text in texts)  # type: ignore[arg-type]
    return list(dict.fromkeys(networks))


def _class_weight(texts: tuple[str, ...]) -> str | dict[str, float]:
    if texts == ("balanced",):
        return "balanced"
    form = "--class-weight takes balanced, or CLASS=WEIGHT"
    return dict(_named_number(text, form) for text in texts)


def _costs(texts: tuple[str, ...]) -> dict[str, dict[str, float]]:
    form = "--cost takes TRUE:PREDICTED=COST"
    costs: dict[str, dict[str, float]] = {}
    for text in texts:
        pair, cost = _named_number(text, form)
        true, colon, predicted = pair.partition(":")
        if not colon:
            raise InputError(f"{form}, not {text!r}.")
        costs.setdefault(true, {})[predicted] = cost
    return costs


def _task_options(texts: tuple[str, ...]) -> dict[str, Any]:
    options = {}
    for text in texts:
        name, _, listed = (part.strip() for part in text.partition("="))
        if not name or not listed:
            raise InputError(f"--task-option takes NAME=VALUE, such as gravity=-5, not {text!r}.")
        values = _values(listed)
        options[name] = values[0] if len(values) == 1 else values
    return options


_TEXT_FORMS = {
    "shape": _TextForm(
        str, str, "The map's rows and columns, such as 20x20. Default: about 5 x sqrt(rows) nodes."
    ),
    "task_options": _TextForm(
        tuple[str, ...],
        _task_options,
        "A keyword argument of the environment, such as continuous=true. It may be repeated.",
        flag="--task-option",
    ),
    "hidden": _TextForm(
        tuple[str, ...],
        _networks,
        "The units in each hidden layer: 16,8 is two layers, and 0 is none. Repeat the flag to try "
        "several networks. Default: 16 on a table, and each learner's own on a control task.",
    ),
    "loss": _TextForm(
        LossName,
        str,
        "What training minimises. Gradient learners can minimise only mse and cross-entropy. "
        "Default: mse.",
    ),
    "class_weight": _TextForm(
        tuple[str, ...],
        _class_weight,
        "Weight the rows of each class: balanced, or CLASS=WEIGHT, which may be repeated.",
    ),
    "costs": _TextForm(
        tuple[str, ...],
        _costs,
        "Minimise the cost of mistakes. TRUE:PREDICTED=COST prices one kind of mistake, and may be "
        "repeated. All others cost 1.",
        flag="--cost",
    ),
}


def flags(
    panels: Mapping[str, Iterable[type]], main: Iterable[str] = (), without: Iterable[str] = ()
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command a flag for each field of some settings classes.

    `panels` lists the classes under the title that their flags have in the help. The flags named in
    `main` are shown first instead. The command's `**settings` gets only the flags that were given.
    """

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        signature = inspect.signature(command)
        parameters = {x.name: x for x in signature.parameters.values() if x.kind != x.VAR_KEYWORD}
        forms = {}
        for position, (title, groups) in enumerate(panels.items(), start=2):
            panel = Group(title, sort_key=position)
            for option in options_of(*groups):
                if option.name not in parameters and option.name not in without:
                    # A plain number needs no text form, as with the `hidden` of `rules`.
                    if option.name in _TEXT_FORMS and option.annotation != int | None:
                        forms[option.name] = _TEXT_FORMS[option.name]
                    group = MAIN if option.name in main else panel
                    parameters[option.name] = _flag(option, forms.get(option.name), group)

        @wraps(command)
        def run(*arguments: Any, **given: Any) -> None:
            for name in given.keys() & forms.keys():
                given[name] = forms[name].parse(given[name])
            command(*arguments, **given)

        vars(run)["__signature__"] = signature.replace(parameters=list(parameters.values()))
        run.__annotations__ = {name: x.annotation for name, x in parameters.items()}
        return run

    return decorate


def _flag(option: Option, form: _TextForm | None, panel: Group) -> inspect.Parameter:
    annotation: Any
    if form:
        shown = Parameter(name=form.flag, help=form.help, group=panel, show_default=False)
        annotation = Annotated[form.annotation | None, shown]
        return option.parameter().replace(annotation=annotation, default=None)
    annotation, members = option.annotation, get_args(option.annotation)
    if members and all(get_origin(x) is Literal for x in members):  # Help would say CHOICE|CHOICE.
        annotation = Literal[tuple(choice for x in members for choice in get_args(x))]
    shown = Parameter(help=option.help, group=panel)
    return option.parameter().replace(annotation=Annotated[annotation, shown])


SetFlag = Annotated[
    tuple[str, ...],
    Parameter(
        name="--set",
        help="Change a learner's setting, as in population=50. With a list, such as "
        "population=50,200, the value with the lowest validation loss is kept. May be repeated.",
    ),
]
SeedFlag = Annotated[
    NonNegativeInt, Parameter(name="--seed", help="The same seed gives the same result.")
]
JobsFlag = Annotated[int, Parameter(name="--jobs", help="How many cores to use. -1 uses all.")]
JsonFlag = Annotated[
    bool, Parameter(name="--json", negative=(), help="Print the result as one JSON document.")
]


def parse_settings(assignments: Iterable[str]) -> dict[str, list[Any]]:
    """The values that `--set` gives each name: ga.population=50,200 is [50, 200]."""
    values: dict[str, list[Any]] = {}
    for text in assignments:
        name, _, listed = (part.strip() for part in text.partition("="))
        if not name or not listed:
            raise InputError(f"--set takes NAME=VALUE, such as ga.population=50, not {text!r}.")
        values.setdefault(name, []).extend(_values(listed))
    return values


def _values(listed: str) -> list[Any]:
    try:
        return json.loads(f"[{listed}]")
    except ValueError:
        if "," in listed:
            return [value for item in listed.split(",") for value in _values(item)]
        word = listed.strip()
    try:
        return [float(word)]  # Such as .5, which is not JSON.
    except ValueError:
        return [{"true": True, "false": False, "none": None}.get(word.lower(), word)]


def _named_number(text: str, form: str) -> tuple[str, float]:
    name, equals, number = text.rpartition("=")
    try:
        if equals:
            return name, float(number)
    except ValueError:
        pass
    raise InputError(f"{form}, not {text!r}.")
