"""`evoann fit`: train one network, score it on rows that it never saw, and save it."""

import sys
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter, validators

import evoann
from evoann.cli.options import JobsFlag, JsonFlag, SeedFlag, SetFlag, flags, parse_settings
from evoann.cli.output import show_result
from evoann.errors import InputError
from evoann.learners import resolve_learner
from evoann.learners.plugins import load_plugins
from evoann.storage.folders import refuse_inputs
from evoann.study.kinds import kind_of, setting_panels
from evoann.training.stopping import Stopping


@flags({"Stopping": [Stopping], **setting_panels()}, without=["score"])
def fit(
    data: str,
    /,
    *,
    out: Path,
    learner: str | None = None,
    assignments: SetFlag = (),
    tune: Annotated[int, Parameter(validator=validators.Number(gte=1))] = 1,
    checkpoint: Path | None = None,
    plugin: tuple[Path, ...] = (),
    seed: SeedFlag = 0,
    jobs: JobsFlag = -1,
    json: JsonFlag = False,
    **settings: Any,
) -> None:
    """Train one network, score it on cases that it never saw, and save it.

    Parameters
    ----------
    data
        A table, a built-in data set, or a control task such as CartPole-v1 or double-pole.
    out
        The model file to write.
    learner
        How to train, such as es, ga, cma, neat, backprop, adam, lbfgs, ppo or sac. Default: es.
    tune
        Try this many combinations of the learner's settings, starting with its defaults, and keep
        the one with the lowest validation loss.
    checkpoint
        A file that training is saved to as it goes, and resumes from if it exists.
    plugin
        A Python file that registers a learner or operator of your own. May be repeated.
    """
    refuse_inputs([out, checkpoint], plugin)
    load_plugins(plugin)
    learner = learner or kind_of(data).default_learner
    values = _own_settings(learner, assignments)
    space = {name: listed for name, listed in values.items() if len(listed) > 1}
    if networks := settings.get("hidden"):
        settings["hidden"] = networks[0]
        if len(networks) > 1:
            space = {"hidden": networks, **space}
    result = evoann.fit(
        data,
        out=out,
        learner=resolve_learner(learner, **{name: listed[0] for name, listed in values.items()}),
        space=space,
        tune=tune,
        checkpoint=checkpoint,
        seed=seed,
        n_jobs=jobs,
        progress=sys.stderr.isatty(),
        **settings,
    )
    show_result(result, json, f"Saved the model as {out}.", model=out)


def _own_settings(learner: str, assignments: tuple[str, ...]) -> dict[str, list[Any]]:
    """What `--set` gives, with or without the learner's name before each setting."""
    values = {}
    for key, listed in parse_settings(assignments).items():
        name = key.removeprefix(f"{learner}.")
        if (owner := name.rpartition(".")[0]) not in ("", "select", "mate", "mutate"):
            raise InputError(f"--set {key} is for {owner}, but the learner is {learner}.")
        values[name] = listed
    return values
