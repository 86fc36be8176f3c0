"""One fit's scores, for the terminal."""

import pandas as pd

from evoann.data.columns import level_text
from evoann.plotting.terminal import show_table
from evoann.plotting.text import counted, error_text, number, one_line
from evoann.tables.assessment import Assessment

_HEADINGS = {"r2": "R²", "rmse": "RMSE", "mae": "MAE", "mse": "coded MSE", "auc": "AUC"}
_LARGEST_CONFUSION = 30


def print_assessment(assessment: Assessment) -> None:
    if len(assessment.search) > 1:
        search = assessment.search.assign(hidden=assessment.search["hidden"].map(_layers))
        show_table(_headed(search), "Candidates")
    print(_summary(assessment), end="\n\n")
    classifies = assessment.confusion is not None
    errors = [error_text(mse, classifies) for mse in assessment.scores["mse"]]
    show_table(_headed(assessment.scores.assign(mse=errors).reset_index(names="")))
    rows = f"{assessment.judged_on} rows"
    measure = "accuracy" if classifies else "R²"
    for name, value in assessment.baselines.items():
        print(f"Always predicting {name} gives an {measure} of {number(value)} on the {rows}.")
    print()
    if len(assessment.details) > 1:
        name = assessment.details.columns[0]
        details = assessment.details.assign(**{name: assessment.details[name].map(level_text)})
        show_table(_headed(details), f"By {name}, on the {rows}")
    if assessment.confusion is not None and len(assessment.confusion) <= _LARGEST_CONFUSION:
        table = assessment.confusion.rename(index=level_text, columns=level_text)
        table = table.reset_index(names="true", allow_duplicates=True)
        show_table(table, "Confusion: a column for each predicted class")


def _summary(assessment: Assessment) -> str:
    facts = assessment.facts
    return (
        f"{one_line(facts['learner'])} trained {counted(facts['weights'], 'weight')} "
        f"(hidden units: {_layers(facts['hidden'])}) with "
        f"{counted(facts['cost'], 'pass', 'passes')} in {number(facts['seconds'], 2)} s. "
        f"Reason for stopping: {facts['stop_reason']}."
    )


def _layers(hidden: tuple[int, ...]) -> str:
    return ",".join(map(str, hidden)) or "0"


def _headed(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.rename(columns=lambda name: _HEADINGS.get(name, name.replace("_", " ")))
