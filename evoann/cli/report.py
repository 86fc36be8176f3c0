"""evoann report"""

from pathlib import Path

import evoann
from evoann.cli.options import JsonFlag
from evoann.cli.output import print_json, show_note
from evoann.cli.studies import show_results
from evoann.errors import InputError


def report(
    *folders: Path,
    out: Path | None = None,
    model: Path | None = None,
    where: tuple[str, ...] = (),
    pdf: bool = False,
    json: JsonFlag = False,
) -> None:
    """Write a study's tables, plots and page again from its store, or take a model out of it.

    Parameters
    ----------
    folders
        The folder that compare or run wrote. The study may be unfinished, or still running.
        Several are the shards of one study.
    out
        The folder to merge shards in.
    model
        Save a trial's model as this file, instead of writing the report.
    where
        Which trial, by a column of trials.csv: learner=es, repeat=3. May repeat. Of several that
        match, the one with the lowest validation error is taken.
    pdf
        Save each figure as a PDF file too.
    """
    if not model:
        if where:
            raise InputError("--where picks the trial for --model. Give --model FILE too.")
        show_results(evoann.report(*folders, out=out, pdf=pdf), json)
        return
    if len(folders) != 1:
        raise InputError("--model takes a trial from one folder. Merge shards first.")
    if unnamed := [text for text in where if "=" not in text]:
        raise InputError(f"--where takes COLUMN=VALUE, such as learner=es, not {unnamed[0]!r}.")
    chosen = dict(text.split("=", 1) for text in where)
    trial = evoann.Results(folders[0]).save_model(model, **chosen)
    if json:
        print_json({"model": model, "trial": trial.to_dict()})
    show_note(f"Saved {model}: {trial['learner']} on {trial['dataset']}, repeat {trial['repeat']}.")
