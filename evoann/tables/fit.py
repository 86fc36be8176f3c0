"""`evoann.fit` on a table: train one network, score it on rows that it never saw, and save it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from evoann.data.dataset import load_dataset
from evoann.data.table_options import DataOptions
from evoann.errors import InputError
from evoann.learners import resolve_learner
from evoann.network.options import NetworkOptions
from evoann.settings import grouped
from evoann.storage.archive import write_archive
from evoann.storage.folders import check_file, refuse_inputs
from evoann.tables.assessment import Assessment, assess, split_once
from evoann.tables.fitting import NetworkMethod
from evoann.training.experiment import Trained
from evoann.training.learner import Learner
from evoann.training.progress import progress_callbacks
from evoann.training.stopping import Stopping
from evoann.training.tuning import applied, fit_candidates, tune


def fit_table(
    data: Any,
    *,
    out: str | os.PathLike[str] | None = None,
    learner: Any = "es",
    space: Mapping[str, Sequence[Any]] | None = None,
    tries: int = 1,
    test_fraction: float = 0.2,
    validation_fraction: float = 0.2,
    checkpoint: str | Path | None = None,
    seed: int = 0,
    n_jobs: int = -1,
    progress: bool = False,
    **settings: Any,
) -> Assessment:
    """`settings` are those of the data, the network and the stopping. See `evoann.fit`."""
    options, network, stopping = grouped(settings, DataOptions, NetworkOptions, Stopping)
    learner = resolve_learner(learner)
    candidates = fit_candidates(learner, {"hidden": [network.hidden], **(space or {})}, tries, seed)
    check_outputs(out, checkpoint, [data], len(candidates))
    dataset = load_dataset(data, options)
    split = split_once(dataset, test_fraction, validation_fraction, seed)
    training, validation = dataset.take(split.train), dataset.take(split.validation)
    if len(candidates) > 1 and not (validation or dataset.truth_table):
        raise InputError(
            "Settings are chosen on validation rows, and there are none. "
            "Raise the validation fraction, or give one value for each setting."
        )

    def method(learner: Learner, hidden: Any, callbacks: Any = ()) -> NetworkMethod:
        shape = replace(network, hidden=hidden)
        return NetworkMethod(shape, learner, stopping, callbacks, checkpoint)

    def train(learner: Learner, hidden: Any) -> Trained:
        with progress_callbacks("passes", progress) as callbacks:
            trainer = method(learner, hidden, callbacks)
            return trainer.fit(training, validation, seed=seed, n_jobs=n_jobs)

    for candidate in candidates:
        method(*applied(learner, candidate)).check(dataset)
    best, table = tune(train, learner, candidates)
    model = best.model.holding_out(dataset.take(split.test), validation)
    if out:
        write_archive(model.to_archive(), out)
    return assess(model, dataset, split, table)


def check_outputs(out: Any, checkpoint: Any, inputs: Sequence[object], n_fits: int = 1) -> None:
    if checkpoint and n_fits > 1:
        raise InputError("--checkpoint follows one fit. Give one value for each setting.")
    if checkpoint and out and Path(checkpoint).resolve() == Path(out).resolve():
        raise InputError("--checkpoint and --out are one file. Give each its own.")
    refuse_inputs([checkpoint], inputs)
    if out:
        check_file(Path(out), "model", inputs)
