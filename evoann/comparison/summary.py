"""One row for each learner in each contest, and what a reader must be warned of."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from evoann.comparison.contests import Contest, is_rival
from evoann.comparison.measures import measure, text_of
from evoann.comparison.targets import race
from evoann.plotting.text import counted, listed

_ERRORS = ("loss", "mse")


def summary_table(contests: Sequence[Contest]) -> pd.DataFrame:
    """A column that applies to no row is left out. docs/reports.md describes them all."""
    rows = [
        {"dataset": contest.dataset, **contest.conditions, "learner": label}
        | learner_row(contest, label, trials)
        for contest in contests
        for label, trials in contest.by_learner(contest.trials).items()
    ]
    if not rows:
        return pd.DataFrame(columns=["dataset", "learner"])
    return pd.DataFrame(rows).dropna(axis=1, how="all")


def learner_row(contest: Contest, label: str, trials: pd.DataFrame) -> dict[str, object]:
    """Scores are means, costs to the target are those of the verdicts, and the rest are medians."""
    finished = trials[trials["status"] == "ok"]
    numbers = finished.drop(columns=contest.record.varied)  # Such as loss or test_fraction.
    numbers = numbers.select_dtypes(["number", "bool"]).astype(float)
    with np.errstate(invalid="ignore"):  # A trial that blew up has infinite errors.
        means, medians = numbers.mean(), numbers.median()
    deviations = numbers.where(np.isfinite(numbers)).std()
    row: dict[str, object] = {
        "family": trials["family"].max(),
        "trials": len(trials),
        "failed": len(trials) - len(finished),
        "diverged": int((finished["stop_reason"] == "diverged").sum()),
        "one_class": int(np.sum(finished.get("one_class", 0))),
    }
    held_out = contest.info.scheme != "training"
    for name in numbers:
        if (name.endswith(_ERRORS) and name != "test_log_loss") or name in ("picked_cost", "cost"):
            row[name] = medians[name] if held_out or "test" not in name else np.nan
        elif name.startswith("test_") and held_out:
            row |= {name: means[name], f"{name}_sd": deviations[name]}
            row[f"{name}_median"] = medians[name]
        elif name.endswith(("_accuracy", "_r2", "_score")) and not name.startswith("test_"):
            row[name] = means[name]
    score = measure(contest, "score")
    row["score"] = score.centres.get(label, np.nan)
    if held_out:
        row[score.scale.column] = row["score"]
    row["success_rate"] = means["solved"] if contest.info.is_solvable else np.nan
    row["cost_to_solve"] = medians["cost_to_solve"]
    reached = race(contest)["reached"][race(contest)["learner"] == label]
    row["reached_target"] = reached.mean()
    row["cost_to_target"] = measure(contest, "passes").centres.get(label, np.nan)
    row["seconds_to_target"] = measure(contest, "seconds").centres.get(label, np.nan)
    row["seconds"] = contest.timed(finished)["seconds"].dropna().median()
    return row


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
        if (one_class := np.sum(trials.get("one_class", 0))) and contest.info.scheme != "training":
            found.append(f"{label} predicted one class for every test row in {one_class} {of_all}.")
    if elsewhere := len(contest.finished) - len(contest.timed(contest.finished)):
        found.append(
            f"Seconds are those of {contest.processor} alone. They leave out "
            f"{counted(elsewhere, 'trial')} that ran on another kind of processor."
        )
    return found + _no_better_than_baselines(contest)


def _no_better_than_baselines(contest: Contest) -> list[str]:
    score, trials = measure(contest, "score"), contest.finished
    sign = 1 if score.scale.higher_is_better else -1
    rivals = set(trials["learner"][is_rival(trials)])
    bars = {f"{contest.info.baseline} ({text_of(score.scale, contest.baseline)})": contest.baseline}
    references = score.centres.drop(list(rivals), errors="ignore")
    if len(references) and contest.info.scheme == "time":
        bars[f"the baseline {references.index[0]}"] = references.iloc[0]
    found, centres = [], score.centres.reindex([x for x in contest.learners if x in rivals])
    for name, bar in bars.items():
        if weak := list(centres.index[sign * (centres - bar) <= 1e-9]):
            found.append(f"{listed(weak)} did no better than {name}.")
    return found
