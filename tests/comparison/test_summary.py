import numpy as np
import pytest

from evoann.comparison.contests import find_contests
from evoann.comparison.summary import cautions, summary_table
from evoann.comparison.tables import to_latex, to_markdown
from evoann.comparison.targets import target_table
from evoann.errors import InputError


def summarise(record):
    return summary_table(find_contests(record))


def cost_to_target(record, loss=None):
    return target_table(find_contests(record), loss)


def test_scores_are_means_and_errors_are_medians(study):
    record = study(hidden=["4", "16,8"])
    summary = summarise(record).set_index(["hidden", "learner"]).sort_index()
    groups = record.trials.groupby(["hidden", "learner"])
    assert summary["test_accuracy"].tolist() == pytest.approx(list(groups["test_accuracy"].mean()))
    assert summary["test_accuracy_sd"].tolist() == pytest.approx(
        list(groups["test_accuracy"].std())
    )
    for name in ("train_mse", "final_train_mse", "test_mse", "seconds"):
        assert summary[name].tolist() == pytest.approx(list(groups[name].median()))
    assert "test_r2" not in summary


def test_a_truth_table_shows_no_test_score(study):
    def solve(trial):
        if trial["repeat"] < 3:
            trial.update(solved=True, cost_to_solve=10.0 * (trial["repeat"] + 1))

    record = study(scheme="training", change=solve)
    summary = summarise(record)
    assert not [name for name in summary if "test" in name]
    assert summary.loc[0, ["success_rate", "cost_to_solve"]].tolist() == [0.3, 20]
    assert cost_to_target(record).loc[0, "expected_cost"] == (60 + 7 * 1000) / 3


def test_a_regression_on_every_row_has_a_training_score_and_no_success_rate(study):
    summary = summarise(study(task="regression", scheme="training"))
    assert summary["score"].tolist() == pytest.approx([0.7, 0.9], abs=0.02)
    assert not {"success_rate", "test_r2"} & set(summary)


def test_trouble_is_counted_and_named(study):
    def spoil(trial):
        if trial["learner"] == "ga":
            trial.update(one_class=True, test_accuracy=0.5)
        elif trial["repeat"] == 0:
            trial.update(status="failed", error="ZeroDivisionError: no", test_accuracy=np.nan)
        elif trial["repeat"] == 1:
            trial.update(stop_reason="diverged", processor="two", seconds=1e6)

    record = study(repeats=3, change=spoil)
    counts = summarise(record)[["failed", "diverged", "one_class", "seconds"]]
    assert counts.to_numpy().tolist() == [[0, 0, 3, 1], [1, 1, 0, 2]]
    said = " ".join(cautions(find_contests(record)[0]))
    assert "adam failed in 1 of 3 trials, which are left out: ZeroDivisionError: no" in said
    assert "adam diverged in 1 of 3" in said
    assert "ga predicted one class" in said
    assert "ga did no better than always predicting the commonest class (50.0%)" in said
    assert "another kind of processor" in said


def test_a_forecast_that_loses_to_a_baseline_is_flagged(study):
    record = study({"ga": 0.7, "adam": 0.9, "last-value": 0.8}, task="regression", scheme="time")
    assert cautions(find_contests(record)[0])[-1:] == [
        "ga did no better than the baseline last-value."
    ]
    assert summarise(record)["cost_to_target"].isna().tolist() == [False, False, True]


def test_cost_to_a_target_is_the_first_record_at_or_below_it(study):
    # After 500 of 1,000 passes ga stands at 0.3 ** 0.5 = 0.55; after 300 adam is at 0.50.
    assert cost_to_target(study(), 0.6)["median_cost"].tolist() == [500, 300]
    assert cost_to_target(study(), 0.2)["success_rate"].tolist() == [0, 1]
    assert cost_to_target(study())["success_rate"].mean() >= 0.75
    with pytest.raises(InputError, match="training loss"):
        cost_to_target(study(), np.nan)


@pytest.fixture
def awkward(study):
    return find_contests(study({"a|<b>_$": 0.9, "[c]&": 0.7}))


def test_markdown_keeps_names_as_text(awkward):
    names = [line.split(" ")[1] for line in to_markdown(awkward).splitlines()[2:4]]
    assert names == [r"a\|\<b\>\_\$", r"\[c\]\&"]


def test_latex_keeps_names_as_text_and_marks_the_best(awkward):
    text = " ".join(to_latex(awkward).split())
    assert r"a\textbar{}\textless{}b\textgreater{}\_\$ & \textbf{" in text
    assert r"{[}c]\& & $\dagger$ 70" in text
