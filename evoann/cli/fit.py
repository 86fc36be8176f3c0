"""`evoann fit`: train one network, score it on rows that it never saw, and save it."""

import sys
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter, validators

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
    parse_settings,
)
from evoann.cli.output import print_json, show_note
from evoann.errors import InputError
from evoann.network.options import NetworkOptions
from evoann.storage.folders import check_model_file
from evoann.training.stopping import Stopping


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
        A table, or the name of a built-in data set.
    out
        The model file to write.
    learner
        How to train, such as es, ga, cma, backprop, adam or lbfgs.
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
    from evoann.data.dataset import load_dataset
    from evoann.storage.archive import write_archive
    from evoann.tables.assessment import assess, split_once
    from evoann.tables.fitting import NetworkMethod
    from evoann.tables.printing import print_assessment
    from evoann.tables.tuning import TunedMethod
    from evoann.training.progress import progress_bar

    _check_paths(out, checkpoint, [data, *plugin])
    network = network or NetworkText()
    method, candidates = _candidates(learner, settings, plugin, network, tune, seed)
    if checkpoint and len(candidates) > 1:
        raise InputError("--checkpoint follows one fit. Give one value for each setting.")
    dataset = load_dataset(data, options)
    split = split_once(dataset, test_fraction, validation_fraction, seed)
    shape = NetworkOptions(**network.values())
    contestant = NetworkMethod(shape, method, stopping or Stopping(), checkpoint=checkpoint)
    TunedMethod(contestant, candidates).check(dataset)
    with progress_bar(method.name) if sys.stderr.isatty() else nullcontext(()) as shown:
        search = TunedMethod(replace(contestant, callbacks=shown), candidates).search(
            dataset.take(split.train), dataset.take(split.validation), seed=seed, n_jobs=jobs
        )
    model = search.best.model.holding_out(dataset, split.test, split.validation)
    write_archive(model.to_archive(), out)
    assessment = assess(model, dataset, split, search)
    if json:
        print_json({"model": out, **assessment.to_dict()})
    else:
        print_assessment(assessment)
    show_note(f"Saved the model as {out}.")


def _check_paths(out: Path, checkpoint: Path | None, inputs: list[Any]) -> None:
    from evoann.storage.writing import refuse_overwrite

    refuse_overwrite([out, checkpoint], inputs)
    if checkpoint and checkpoint.resolve() == out.resolve():
        raise InputError("--checkpoint and --out are one file. Give each its own.")
    check_model_file(out)


def _candidates(
    name: str,
    settings: tuple[str, ...],
    plugins: tuple[Path, ...],
    network: NetworkText,
    tune: int,
    seed: int,
) -> tuple[Any, list[dict[str, Any]]]:
    """The learner, and each set of changes to try on it."""
    from evoann.learners import resolve_learner
    from evoann.study.plugins import load_plugin
    from evoann.tables.tuning import draw_candidates, every_candidate, open_space

    for path in plugins:
        load_plugin(path)
    space = {}
    for key, values in parse_settings(settings).items():
        owner, _, setting = key.rpartition(".")
        if owner not in ("", name):
            raise InputError(f"--set {key} is for {owner}, but the learner is {name}.")
        space[setting] = values
    learner = resolve_learner(name, **{setting: values[0] for setting, values in space.items()})
    listed = {setting: values for setting, values in space.items() if len(values) > 1}
    free = {key: values for key, values in open_space(learner).items() if key not in space}
    drawn = draw_candidates(learner, tune, seed, free) if tune > 1 else [{}]
    grid = every_candidate({"hidden": network.hidden_sizes(), **listed})
    return learner, [point | other for point in grid for other in drawn]
