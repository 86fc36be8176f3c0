"""evoann compare"""

from typing import Annotated, Any

from cyclopts import Group, Parameter

from evoann.cli.options import (
    DataFlags,
    NetworkFlags,
    SeedFlag,
    StoppingFlags,
    flag_values,
    parse_settings,
)
from evoann.cli.studies import Running, RunningFlags, run_study
from evoann.data.table_options import Splitting
from evoann.errors import InputError
from evoann.study.design import Design

_DESIGN = Parameter(name="*", group=Group("Design", sort_key=0.5))
DesignFlags = Annotated[Design | None, _DESIGN]
SplittingFlags = Annotated[Splitting | None, _DESIGN]


def compare(
    *data: str,
    learners: tuple[str, ...] = (),
    sweep: Annotated[tuple[str, ...], Parameter(name="--set")] = (),
    space: tuple[str, ...] = (),
    seed: SeedFlag = 0,
    running: RunningFlags = None,
    design: DesignFlags = None,
    splitting: SplittingFlags = None,
    options: DataFlags = None,
    network: NetworkFlags = None,
    stopping: StoppingFlags = None,
) -> None:
    """Train one network with several learners on the same splits, and say which did better.

    Parameters
    ----------
    data
        A file, a built-in table such as iris or xor, or a control task: double-pole, CartPole-v1
        or any other Gymnasium id. Several may be given.
    learners
        Any of ga, ga-classic, es, cma, de, neat, anneal, hill-climb, random, memetic, backprop,
        adam, rprop, lbfgs and ppo, and the references linear, forest, som, hebb and perceptron.
        Default: ga-classic,ga,es,backprop,adam for a table, and ga,es,cma,neat,ppo for control.
    sweep
        A setting, such as ga.population=50. A list compares each value: ga.population=50,200,
        ga.mutate.sigma=0.1,0.3, activation=tanh,relu, or for a learning curve
        train_fraction=0.25,0.5,1. May repeat.
    space
        Values to choose among on validation rows: hidden=4,16,64, or with --tune a learner's own,
        such as ga.population=20,50,200.
    """
    if not data:
        raise InputError("Name a table to learn from, as in: evoann compare breast-cancer")
    study: dict[str, Any] = {
        "data": data,
        "learners": ",".join(learners).replace(",", " ").split() or None,
        "sweep": parse_settings(sweep),
        "space": parse_settings(space),
        "seed": seed,
    }
    study |= flag_values(design, splitting, options, stopping, network and network.parsed())
    if network and len(sizes := network.hidden_sizes()) > 1:
        study["hidden"] = sizes
    run_study(study, running or Running())
