"""One row for each learner in each contest, and what a reader must be warned of."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from evoann.comparison.contests import Contest, find_contests, is_rival
from evoann.plotting.text import counted, listed, percent
from evoann.study.record import StudyRecord

_MEDIANS = (
    "final_train_mse", "train_mse", "final_test_mse", "test_mse", "picked_cost", "cost",
)  # fmt: skip
_TEST_SCORES = ("test_accuracy", "test_balanced_accuracy", "test_r2", "test_rmse")


def summarise(record: StudyRecord) -> pd.DataFrame:
    """Scores are means over the repeats; errors, costs and seconds are medians.

    A column that applies to no row is left out. docs/reports.md describes them all.
    """
    return summary_table(find_contests(record))


def summary_table(contests: Sequence[Contest]) -> pd.DataFrame:
    rows = [
        {"dataset": contest.dataset, **contest.conditions, "learner": label}
        | _learner_row(contest, trials)
        for contest in contests
        for label, trials in contest.by_learner(contest.trials).items()
    ]
    if not rows:
        return pd.DataFrame(columns=["dataset", "learner"])
    return pd.DataFrame(rows).dropna(axis=1, how="all")


def cautions(contest: Contest) -> list[str]:
    found = []
    for label, trials in contest.by_learner(contest.trials).items():
        of_all = f"of {counted(len(trials), 'trial')}"
        errors = trials["error"][trials["status"] == "failed"]
        if len(errors):
            cause = errors.iloc[0].strip().rpartition("\n")[2][:300]
            found.append(f"{label} failed in {len(errors)} {of_all}, which are left out: {cause}")
        if diverged := (trials["stop_reason"] == "diverged").sum():
            found.append(f"{label} diverged in {diverged} {of_all}. Try smaller steps.")
        if (one_class := trials["one_class"].sum()) and not contest.is_truth_table:
            found.append(f"{label} predicted one class for every test row in {one_class} {of_all}.")
    if elsewhere := len(contest.finished) - len(contest.timed(contest.finished)):
        found.append(
            f"Seconds are those of {contest.processor} alone. They leave out "
            f"{counted(elsewhere, 'trial')} that ran on another kind of processor."
        )
    return found + _no_better_than_trivial(contest) + _no_better_than_baselines(contest)


def _learner_row(contest: Contest, trials: pd.DataFrame) -> dict[str, object]:
    finished = trials[trials["status"] == "ok"]
    column = {name: values.to_numpy() for name, values in finished.items()}
    row: dict[str, object] = {
        "family": trials["family"].max(),
        "trials": len(trials),
        "failed": len(trials) - len(finished),
        "diverged": int((column["stop_reason"] == "diverged").sum()),
    }
    held_out = not contest.is_truth_table
    for name in _TEST_SCORES:
        scores = column[name] if held_out else np.array([])
        row[name], row[f"{name}_sd"] = _mean(scores), _deviation(scores)
        row[f"{name}_median"] = _median(scores)
    row["success_rate"] = _mean(column["solved"]) if contest.is_solvable else np.nan
    row["cost_to_solve"] = _median(column["cost_to_solve"])
    for name in ("accuracy", "r2"):
        row[f"train_{name}"] = np.nan if held_out else _mean(column[f"test_{name}"])
    row["trivial_score"] = _mean(column["trivial_score"])
    row["one_class"] = int(column["one_class"].sum())
    for name in _MEDIANS:
        applies = is_rival(trials).any() and (held_out or name in ("final_train_mse", "cost"))
        row[name] = _median(column[name]) if applies else np.nan
    row["seconds"] = _median(column["seconds"][column["processor"] == contest.processor])
    return row


def _no_better_than_trivial(contest: Contest) -> list[str]:
    trials = contest.finished[is_rival(contest.finished)]
    if contest.is_truth_table or trials.empty:
        return []
    classifies = contest.info.task == "classification"
    gains = trials["test_accuracy" if classifies else "test_r2"] - trials["trivial_score"]
    means = gains.groupby(trials["learner"], sort=False).mean()
    weak = list(means.index[means <= 1e-9])
    share = percent(trials["trivial_score"].mean())
    trivial = f"the commonest class ({share})" if classifies else "the training mean"
    return [f"{listed(weak)} did no better than always predicting {trivial}."] if weak else []


def _no_better_than_baselines(contest: Contest) -> list[str]:
    trials = contest.finished
    rival = is_rival(trials)
    networks, baselines = (
        trials[chosen].groupby("learner", sort=False)["test_rmse"].mean()
        for chosen in (rival, ~rival)
    )
    weak = list(networks.index[networks >= baselines.min()])
    return [f"{listed(weak)} did no better than the baseline {baselines.idxmin()}."] if weak else []


def _mean(values: np.ndarray) -> float:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else np.nan


def _median(values: np.ndarray) -> float:
    known = values[~np.isnan(values)]
    return float(np.median(known)) if len(known) else np.nan


def _deviation(values: np.ndarray) -> float:
    finite = values[np.isfinite(values)]
    return float(finite.std(ddof=1)) if len(finite) > 1 else np.nan
