"""One row of figures for each learner in each contest, and the warnings that go with them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from evoann.comparison.contests import FAMILIES, FAMILY_NAMES, Contest
from evoann.comparison.measures import champions, lacks_score, measure, text_of
from evoann.comparison.targets import is_tuned, race, target_level
from evoann.plotting.text import counted, listed
from evoann.training.description import is_reference

_LATE = 0.8
"""A trial was still improving if its best weights came after this share of its budget."""


def summary_table(contests: Sequence[Contest]) -> pd.DataFrame:
    """A column that applies to no row is left out. docs/reports.md describes them all."""
    rows = [
        {"dataset": contest.dataset, **contest.conditions, "learner": label}
        | _learner_row(contest, label, trials)
        for contest in contests
        for label, trials in contest.by_learner(contest.trials).items()
    ]
    if not rows:
        return pd.DataFrame(columns=["dataset", "learner"])
    return pd.DataFrame(rows).dropna(axis=1, how="all")


def _learner_row(contest: Contest, label: str, trials: pd.DataFrame) -> dict[str, object]:
    """Scores are means, costs to the target are geometric means, and the rest are medians."""
    info, finished = contest.info, trials[trials["status"] == "ok"]
    numbers = finished.drop(columns=contest.record.varied)  # A swept `loss` is not a result.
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
    # Where the test cases are the training cases, a column called "test" would mislead.
    shows_tests = info.is_held_out or info.score_is_loss
    for name in numbers:
        is_error = name.endswith(("loss", "mse")) and name != "test_log_loss"
        if is_error or name in ("picked_cost", "cost"):
            row[name] = medians[name] if shows_tests or "test" not in name else np.nan
        elif name.startswith("test_") and shows_tests:
            row |= {name: means[name], f"{name}_sd": deviations[name]}
            row[f"{name}_median"] = medians[name]
        elif name.endswith(("_accuracy", "_r2", "_score")) and not name.startswith("test_"):
            row[name] = means[name]
    row["score"] = measure(contest, "score").centres.get(label, np.nan)
    if shows_tests and contest.score.form != "ratio":
        row[contest.score.column] = row["score"]
    row["success_rate"] = means["solved"] if info.is_solvable else np.nan
    row["cost_to_solve"] = medians["cost_to_solve"]
    reached = race(contest)["reached"][race(contest)["learner"] == label]
    row["target"] = target_level(contest) if len(reached) else np.nan
    row["reached_target"] = reached.mean()
    row["cost_to_target"] = measure(contest, "passes").centres.get(label, np.nan)
    row["seconds_to_target"] = measure(contest, "seconds").centres.get(label, np.nan)
    row["seconds"] = contest.timed(finished)["seconds"].dropna().median()
    return row


def cautions(contest: Contest) -> list[str]:
    """What a reader must know before relying on the contest's answer."""
    found = [*contest.info.caveats, *_still_improving(contest)]
    for label, trials in contest.by_learner(contest.trials).items():
        found += _troubles(contest, label, trials)
    found += _warnings(contest)
    if elsewhere := len(contest.finished) - len(contest.timed(contest.finished)):
        found.append(
            f"Seconds are those of {contest.processor} alone. They leave out "
            f"{counted(elsewhere, 'trial')} that ran on another kind of processor."
        )
    traces = contest.traces(contest.trained)
    if contest.record.tuned > 1 and traces and not any(map(is_tuned, traces)):
        found.append(
            "These trials kept only the candidate that tuning chose for its loss, which may be a "
            "slow one. Run the study again for an unbiased answer on cost."
        )
    return found + _no_better_than_baselines(contest)


def _troubles(contest: Contest, label: str, trials: pd.DataFrame) -> list[str]:
    found, of_all = [], f"of {counted(len(trials), 'trial')}"
    has_failed, has_diverged = trials["status"] == "failed", trials["stop_reason"] == "diverged"
    if failed := has_failed.sum():
        cause = trials["error"][has_failed].iloc[0].strip().rpartition("\n")[2][:300]
        found.append(f"{label} failed in {failed} {of_all}, which are left out: {cause}")
    if diverged := has_diverged.sum():
        found.append(f"{label} diverged in {diverged} {of_all}. Try smaller steps.")
    if lost := (lacks_score(contest, trials) & ~has_failed & ~has_diverged).sum():
        found.append(f"{label}'s {contest.score.name} is NaN or infinite in {lost} {of_all}.")
    if (one_class := np.sum(trials.get("one_class", 0))) and contest.info.is_held_out:
        found.append(f"{label} predicted one class for every test row in {one_class} {of_all}.")
    return found


def _warnings(contest: Contest) -> list[str]:
    """Each learner's first warning. Learners with the same one share a line."""
    concerned: dict[str, list[str]] = {}
    for label, trials in contest.by_learner(contest.trials).items():
        if texts := [text for text in trials.get("warning", []) if text]:
            share = f"{len(texts)} of {counted(len(trials), 'trial')}"
            concerned.setdefault(texts[0], []).append(f"{label} ({share})")
    return [f"{listed(learners, most=6)}: {text}" for text, learners in concerned.items()]


def _still_improving(contest: Contest) -> list[str]:
    best = champions(contest)
    best = best[best.index.isin(contest.trained.index)]
    if contest.validates:
        improved_at = best["picked_cost"]
    else:  # Without validation the last weights are picked, whenever the loss last fell.
        traces = contest.traces(best)
        improved_at = [x["cost"][np.fmin(x["train_loss"], np.inf).argmin()] for x in traces]
    is_late = (improved_at > _LATE * best["budget"]) & ~best["solved"]
    # A tie in validation goes to the later weights, so a flat curve is picked late too.
    curves = (x[contest.judged_loss] for x in contest.traces(best))
    is_late &= np.array([np.unique(x[~np.isnan(x)]).size > 1 for x in curves], bool)
    if contest.info.least_loss:
        is_late &= best[contest.judged_loss] > contest.info.least_loss
    shares = {}
    for family in FAMILIES:
        own = is_late[best["family"] == family]
        if own.sum() > len(own) / 2:
            shares[family] = f"{own.sum()} of {counted(len(own), 'repeat')}"
    if not shares:
        return []
    if len(shares) == 1:
        [(family, when)] = shares.items()
        subject = "Evolution was" if family == "evolution" else "Gradients were"
    else:
        subject = "Both families were"
        when = listed([f"{x} for {FAMILY_NAMES[name].lower()}" for name, x in shares.items()])
    return [
        f"{subject} still improving when the budget ran out: the best result came in the last "
        f"fifth of the budget in {when}. A larger budget may change the answer."
    ]


def _no_better_than_baselines(contest: Contest) -> list[str]:
    score, trials = measure(contest, "score"), contest.finished
    sign = 1 if score.scale.higher_is_better else -1
    references = set(trials["learner"][is_reference(trials)])
    bars = {f"{contest.info.baseline} ({text_of(score.scale, contest.baseline)})": contest.baseline}
    # In a series the past is a far stronger baseline than the mean, and the references use it.
    if contest.info.repeats.dependence == "serial":
        for label in [x for x in score.centres.index if x in references][:1]:
            bars[f"the baseline {label}"] = score.centres[label]
    centres = score.centres.reindex([x for x in contest.learners if x not in references])
    found = []
    for name, bar in bars.items():
        if weak := list(centres.index[sign * (centres - bar) <= 1e-9 * abs(bar)]):
            found.append(f"{listed(weak)} did no better than {name}.")
    return found
