"""evoann report"""

from pathlib import Path

from evoann.cli.options import JsonFlag
from evoann.cli.output import print_json, show_note
from evoann.cli.studies import show_results
from evoann.errors import InputError


def report(
    folder: Path,
    /,
    *,
    model: Path | None = None,
    where: tuple[str, ...] = (),
    json: JsonFlag = False,
) -> None:
    """Write a study's tables, plots and page again from its store, or take a model out of it.

    Parameters
    ----------
    folder
        The folder that compare or run wrote. The study may be unfinished, or still running.
    model
        Save a trial's model as this file, instead of writing the report.
    where
        Which trial, by a column of trials.csv: learner=es, repeat=3. May repeat. Of several that
        match, the one with the lowest validation error is taken.
    """
    if model:
        _save_model(folder, model, where, json)
        return
    if where:
        raise InputError("--where picks the trial for --model. Give --model FILE too.")

    from evoann.api import Results
    from evoann.comparison.folder import write_report

    results = Results(folder)
    write_report(results.record, folder)
    show_results(results, folder, json)


def _save_model(folder: Path, path: Path, where: tuple[str, ...], as_json: bool) -> None:
    from evoann.storage.writing import atomic_path, refuse_overwrite
    from evoann.study.choosing import choose_trial, stored_model
    from evoann.study.record import read_record
    from evoann.study.store import Store

    if unnamed := [text for text in where if "=" not in text]:
        raise InputError(f"--where takes COLUMN=VALUE, such as learner=es, not {unnamed[0]!r}.")
    store = Store(folder)
    refuse_overwrite([path], [store.path])
    trial = choose_trial(read_record(store).trials, dict(text.split("=", 1) for text in where))
    with atomic_path(path) as temporary:
        temporary.write_bytes(stored_model(store, trial))
    if as_json:
        print_json({"model": path, "trial": trial.to_dict()})
    show_note(f"Saved {path}: {trial['learner']} on {trial['dataset']}, repeat {trial['repeat']}.")
