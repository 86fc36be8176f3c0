"""evoann compare"""

from dataclasses import fields
from typing import Annotated, Any

from cyclopts import Group, Parameter

from evoann.cli.options import (
    DataFlags,
    NetworkFlags,
    SeedFlag,
    StoppingFlags,
    parse_settings,
)
from evoann.cli.studies import Running, RunningFlags, run_study
from evoann.errors import InputError
from evoann.network.options import NetworkOptions
from evoann.study.design import DEFAULT_LEARNERS, Design

DesignFlags = Annotated[Design | None, Parameter(name="*", group=Group("Design", sort_key=0.5))]


def compare(
    *data: str,
    learners: tuple[str, ...] = (),
    sweep: Annotated[tuple[str, ...], Parameter(name="--set")] = (),
    space: tuple[str, ...] = (),
    seed: SeedFlag = 0,
    running: RunningFlags = None,
    design: DesignFlags = None,
    options: DataFlags = None,
    network: NetworkFlags = None,
    stopping: StoppingFlags = None,
) -> None:
    """Train one network with several learners on the same splits, and say which did better.

    Parameters
    ----------
    data
        A file, or a built-in name such as iris, breast-cancer or xor. Several may be given.
    learners
        Any of ga, ga-classic, es, cma, de, anneal, hill-climb, random, memetic, backprop, adam,
        rprop and lbfgs, and the references som, hebb and perceptron. Default: ga,es,backprop,adam.
    sweep
        A setting, such as ga.population=50. A list compares each value: ga.population=50,200,
        activation=tanh,relu, or train_fraction=0.25,0.5,1 for a learning curve. May repeat.
    space
        Values to choose among on validation rows: hidden=4,16,64, or with --tune a learner's own,
        such as ga.population=20,50,200.
    """
    if not data:
        raise InputError("Name a table to learn from, as in: evoann compare breast-cancer")
    study: dict[str, Any] = {
        "data": data,
        "learners": ",".join(learners or DEFAULT_LEARNERS).replace(",", " ").split(),
        "sweep": parse_settings(sweep),
        "space": parse_settings(space),
        "seed": seed,
    }
    for group in filter(None, (design, options, stopping)):
        study |= _changed(group)
    if network:
        sizes = network.hidden_sizes()
        study |= _changed(NetworkOptions(hidden=sizes[0], **network.values()))
        if len(sizes) > 1:
            study["hidden"] = sizes
    run_study(study, running or Running())


def _changed(options: Any) -> dict[str, Any]:
    """Defaults stay out of the study file that the report shows."""
    default = type(options)()
    values = {item.name: getattr(options, item.name) for item in fields(options)}
    return {name: value for name, value in values.items() if value != getattr(default, name)}
