"""`evoann fit`: train one network, score it on rows that it never saw, and save it."""

import sys
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter, validators

import evoann
from evoann.cli.options import (
    DataFlags,
    Fraction,
    JobsFlag,
    JsonFlag,
    NetworkFlags,
    NetworkText,
    SeedFlag,
    SetFlag,
    StoppingFlags,
    flag_values,
    parse_settings,
)
from evoann.cli.output import show_result
from evoann.errors import InputError
from evoann.storage.folders import refuse_inputs


def fit(
    data: str,
    /,
    *,
    out: Path,
    learner: str = "es",
    settings: SetFlag = (),
    tune: Annotated[int, Parameter(validator=validators.Number(gte=1))] = 1,
    test_fraction: Fraction = 0.2,
    validation_fraction: Fraction = 0.2,
    checkpoint: Path | None = None,
    plugin: tuple[Path, ...] = (),
    seed: SeedFlag = 0,
    jobs: JobsFlag = -1,
    json: JsonFlag = False,
    options: DataFlags = None,
    network: NetworkFlags = None,
    stopping: StoppingFlags = None,
) -> None:
    """Train one network, score it on rows that it never saw, and save it.

    Where several hidden sizes or settings are given, validation rows choose among them.

    Parameters
    ----------
    data
        A table, a built-in data set, or a control task such as CartPole-v1 or double-pole.
    out
        The model file to write.
    learner
        How to train, such as es, ga, cma, neat, backprop, adam, lbfgs or ppo.
    tune
        Try this many of the learner's settings, starting with its defaults.
    test_fraction
        The share of rows that is only scored. 0 learns from them too.
    validation_fraction
        The share of the other rows that chooses which weights to keep.
    checkpoint
        A file that training is saved to as it goes, and resumes from if it exists.
    plugin
        A Python file that registers a learner or operator of your own. May repeat.
    """
    from evoann.learners import resolve_learner
    from evoann.learners.plugins import load_plugins

    refuse_inputs([out, checkpoint], plugin)
    load_plugins(plugin)
    network, values = network or NetworkText(), _own_settings(learner, settings)
    shares: dict[str, Any] = {"test_fraction": test_fraction}
    shares["validation_fraction"] = validation_fraction
    assessment = evoann.fit(
        data,
        out=out,
        learner=resolve_learner(learner, **{name: x[0] for name, x in values.items()}),
        space={"hidden": network.hidden_sizes()} | {n: x for n, x in values.items() if len(x) > 1},
        tune=tune,
        checkpoint=checkpoint,
        seed=seed,
        n_jobs=jobs,
        progress=sys.stderr.isatty(),
        **{name: share for name, share in shares.items() if share != 0.2},
        **flag_values(options, network.parsed(), stopping),
    )
    show_result(assessment, json, f"Saved the model as {out}.", model=out)


def _own_settings(learner: str, assignments: tuple[str, ...]) -> dict[str, list[Any]]:
    """What `--set` gives, with or without the learner's name before each setting."""
    values = {}
    for key, listed in parse_settings(assignments).items():
        name = key.removeprefix(f"{learner}.")
        if (owner := name.rpartition(".")[0]) not in ("", "select", "mate", "mutate"):
            raise InputError(f"--set {key} is for {owner}, but the learner is {learner}.")
        values[name] = listed
    return values
