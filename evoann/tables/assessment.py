"""A single fit on a table: how its rows are split, and the scores on each part."""

from typing import Any

import pandas as pd

from evoann.data.columns import level_text
from evoann.data.dataset import Dataset
from evoann.data.splits import Split, choose_scheme, hold_out_rows, make_split
from evoann.data.table_options import Splitting
from evoann.plotting.text import counted, error_text, layers_text, number
from evoann.tables.scores import (
    MAIN_SCORE,
    class_scores,
    confusion,
    score,
    score_predictions,
    target_scores,
    trivial_score,
)
from evoann.training.experiment import Assessment

_HEADINGS = {"r2": "R²", "rmse": "RMSE", "mae": "MAE", "mse": "coded MSE", "auc": "AUC"}
_LARGEST_CONFUSION = 30


def split_once(dataset: Dataset, splitting: Splitting, seed: int) -> Split:
    """The split for a single fit. It follows time, or the data's own split, if there is one."""
    if splitting.test_fraction == 0:
        fraction = 0 if dataset.truth_table else splitting.validation_fraction
        train, validation = hold_out_rows(dataset, fraction, seed)
        return Split(train, validation, train[:0])
    scheme = choose_scheme(dataset, splitting.split)
    if splitting.split == "auto" and scheme in ("hold-out", "k-fold"):
        scheme = "k-fold" if splitting.folds else "hold-out"
    return make_split(
        dataset,
        seed=seed,
        scheme=scheme,
        test_fraction=splitting.test_fraction or 0.2,
        validation_fraction=splitting.validation_fraction,
        folds=splitting.folds or 5,
        train_fraction=splitting.train_fraction,
    )


def assess(model: Any, training: Dataset, validation: Dataset | None, test: Dataset) -> Assessment:
    """Score each part. The last one that has rows is also scored by class, or by target."""
    given = {"training": training, "validation": validation}
    given["test"] = None if test is training else test
    parts = {name: part for name, part in given.items() if part}
    scores = {name: {"rows": len(part), **score(model, part)} for name, part in parts.items()}
    judged_on, judged = list(parts.items())[-1]
    classifies, baselines = training.task == "classification", _baselines(training, judged)
    details = class_scores(model, judged) if classifies else target_scores(model, judged)
    facts = {"task": training.task, **model.size_facts(), **model.training}
    facts |= {"scores": scores, "judged_on": judged_on, "baselines": baselines}
    facts["classes" if classifies else "targets"] = details.to_dict("records")

    table = pd.DataFrame.from_dict(scores, "index")
    errors = [error_text(mse, classifies) for mse in table["mse"]]
    paragraphs: list[Any] = [("", _headed(table.assign(mse=errors).reset_index(names="")))]
    measure = "accuracy" if classifies else "R²"
    paragraphs += [
        f"Always predicting {name} gives an {measure} of {number(value)} on the {judged_on} rows."
        for name, value in baselines.items()
    ]
    paragraphs.append("")
    if len(details) > 1:
        name = details.columns[0]
        labelled = details.assign(**{name: details[name].map(level_text)})
        paragraphs.append((f"By {name}, on the {judged_on} rows", _headed(labelled)))
    if classifies:
        counts = confusion(judged, model.predict(judged.inputs))
        facts["confusion"] = counts.to_numpy()
        if len(counts) <= _LARGEST_CONFUSION:
            counts = counts.rename(index=level_text, columns=level_text)
            counts = counts.reset_index(names="true", allow_duplicates=True)
            paragraphs.append(("Confusion: a column for each predicted class", counts))
    subject = counted(facts["weights"], "weight")
    if "hidden" in facts:
        subject += f" ({layers_text(facts['hidden'])})"
    return Assessment(model, table, facts, subject, paragraphs)


def _baselines(training: Dataset, judged: Dataset) -> dict[str, float]:
    """The accuracy or R² of predictors that learn nothing."""
    name = "the commonest class" if judged.task == "classification" else "the mean"
    baselines = {name: trivial_score(training, judged)}
    if judged.ordering and judged.ordering.history:
        last = judged.ordering.last_values(judged.inputs).to_numpy()
        guesses = last[:, 0] if last.shape[1] == 1 else last
        baselines["the last value"] = score_predictions(judged, guesses)[MAIN_SCORE[judged.task]]
    return baselines


def _headed(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.rename(columns=lambda name: _HEADINGS.get(name, name.replace("_", " ")))
