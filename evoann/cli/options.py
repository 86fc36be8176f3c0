"""The groups of flags that commands share. Each flattens a settings class."""

import json
from collections.abc import Iterable
from dataclasses import fields
from typing import Annotated, Any

from cyclopts import Group, Parameter, validators
from pydantic import NonNegativeInt

from evoann.data.reading.read_options import ReadOptions
from evoann.data.table_options import DataOptions
from evoann.errors import InputError
from evoann.network.names import LossName
from evoann.network.options import NetworkOptions, UnitOptions
from evoann.settings import settings
from evoann.training.stopping import Stopping


@settings
class NetworkText(UnitOptions):
    """`NetworkOptions` as they are typed on a command line."""

    hidden: tuple[str, ...] = ("16",)
    """Units in each hidden layer: 16,8 is two layers, and 0 is none. Repeat it to try several."""
    loss: LossName = "mse"
    """What training lowers. Only gradient-free learners can lower error-rate and f1."""
    class_weight: tuple[str, ...] = ()
    """Either balanced, or CLASS=WEIGHT, which may repeat."""
    cost: tuple[str, ...] = ()
    """TRUE:PREDICTED=COST trains to lower the cost of mistakes; others cost 1. May repeat."""

    def hidden_sizes(self) -> list[tuple[int, ...]]:
        texts: tuple[Any, ...] = self.hidden
        return list(dict.fromkeys(NetworkOptions(hidden=text).hidden for text in texts))

    def parsed(self) -> NetworkOptions:
        """With the first of the `hidden_sizes`."""
        units = {item.name: getattr(self, item.name) for item in fields(UnitOptions)}
        weights: dict[str, Any] = {"class_weight": self._class_weight(), "costs": self._costs()}
        return NetworkOptions(hidden=self.hidden_sizes()[0], loss=self.loss, **units, **weights)

    def _class_weight(self) -> str | dict[str, float] | None:
        if self.class_weight == ("balanced",):
            return "balanced"
        form = "--class-weight takes balanced, or CLASS=WEIGHT"
        return dict(_named_number(text, form) for text in self.class_weight) or None

    def _costs(self) -> dict[str, dict[str, float]] | None:
        form = "--cost takes TRUE:PREDICTED=COST"
        costs: dict[str, dict[str, float]] = {}
        for text in self.cost:
            pair, cost = _named_number(text, form)
            true, colon, predicted = pair.partition(":")
            if not colon:
                raise InputError(f"{form}, not {text!r}.")
            costs.setdefault(true, {})[predicted] = cost
        return costs or None


def _flattened(title: str, position: int) -> Parameter:
    return Parameter(name="*", group=Group(title, sort_key=position))


ReadFlags = Annotated[ReadOptions | None, _flattened("Reading", 1)]
DataFlags = Annotated[DataOptions | None, _flattened("Data", 1)]
NetworkFlags = Annotated[NetworkText | None, _flattened("Network", 2)]
StoppingFlags = Annotated[Stopping | None, _flattened("Stopping", 3)]

Fraction = Annotated[float, Parameter(validator=validators.Number(gte=0, lt=1))]
SetFlag = Annotated[
    tuple[str, ...],
    Parameter(
        name="--set",
        help="A learner's setting, such as ga.population=50. A list, 50,200, tries each value.",
    ),
]
SeedFlag = Annotated[
    NonNegativeInt, Parameter(name="--seed", help="The same seed gives the same result.")
]
JobsFlag = Annotated[int, Parameter(name="--jobs", help="How many cores to use; -1 is all.")]
JsonFlag = Annotated[
    bool, Parameter(name="--json", negative=(), help="Print the result as one JSON document.")
]


def flag_values(*groups: Any) -> dict[str, Any]:
    """The settings in groups of flags, as keywords, less those that have their default."""
    values: dict[str, Any] = {}
    for group in filter(None, groups):
        default = type(group)()
        given = {item.name: getattr(group, item.name) for item in fields(group)}
        values |= {name: x for name, x in given.items() if x != getattr(default, name)}
    return values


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
