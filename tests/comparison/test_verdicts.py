from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from evoann.comparison.measures import difference_table
from evoann.comparison.report import Report


def verdicts(record):
    report = Report(record)
    return [x for x, _ in report.rankings] + [x for part in report.parts for x in part.verdicts]


def differences(record):
    return difference_table(Report(record).measures)


def winners(record):
    return {verdict.question: verdict.winner for verdict in verdicts(record)}


def terms(record):
    return Report(record).parts[0].basis[0]


def test_the_answer_states_its_budget_and_tuning(study):
    assert terms(study()).endswith("10 splits with a budget of 1,000 passes, and was not tuned.")
    assert "tuned over up to 8 candidates" in terms(study(tuned=8))


@pytest.mark.parametrize(
    ("merits", "repeats", "headline"),
    [
        ({"a": 0.8, "b": 0.8}, 10, "no learner is clearly behind"),
        ({"a": 0.5, "b": 0.799, "c": 0.8}, 10, "c and b lead, with a clearly behind"),
        ({"a": 0.5, "b": 0.9}, 1, "one repeat is too few"),
        ({"a": 0.5}, 10, "there is nothing to compare with"),
    ],
)
def test_no_winner_is_named_without_evidence(study, merits, repeats, headline):
    verdict = verdicts(study(merits, repeats=repeats))[0]
    assert verdict.winner is None
    assert verdict.headline.startswith(headline)


@pytest.mark.parametrize(
    ("scheme", "overlap"), [("hold-out", 0.25), ("k-fold", 0.25), ("given", 0)]
)
def test_the_test_allows_for_the_overlap_of_the_scheme(study, scheme, overlap):
    record = study({"a": 0.81, "b": 0.8}, scheme=scheme, task="regression")
    scores = record.trials.pivot(index="repeat", columns="learner", values="test_r2")
    t = stats.ttest_rel(scores["a"], scores["b"]).statistic / np.sqrt(1 + 10 * overlap)
    assert differences(record)["p_holm"][0] == pytest.approx(2 * stats.t.sf(abs(t), 9))


def test_seeds_on_the_same_period_count_once(study):
    record = study(task="regression", scheme="time")
    info = record.datasets["table"]
    info = replace(info, repeats=replace(info.repeats, periods=5))
    record = replace(record, datasets={"table": info})
    assert set(differences(record)["pairs"]) == {5}
    assert verdicts(record)[0].topic == "Test RMSE"


def test_seconds_of_different_processors_are_never_pooled(study):
    def elsewhere(trial):
        if trial["repeat"] >= 7:
            trial.update(processor="two", seconds=0.01)

    found = differences(study(change=elsewhere)).set_index("question")
    assert found["pairs"].to_dict() == {"score": 10, "passes": 10, "seconds": 7}


def test_failed_trials_lose_their_pair_and_diverged_ones_count_against(study):
    def spoil(trial):
        if trial["learner"] == "adam" and trial["repeat"] == 0:
            trial.update(status="failed", test_r2=np.nan)
        elif trial["learner"] == "adam" and trial["repeat"] > 1:
            trial.update(stop_reason="diverged", test_r2=np.nan, final_train_loss=np.inf)

    record = study(task="regression", change=spoil)
    assert set(differences(record)["pairs"]) == {9}
    assert "adam" not in winners(record).values()


def test_an_erratic_learner_is_no_leader_but_denies_a_clear_win(study):
    def swing(trial):
        if trial["learner"] == "c":
            trial["test_accuracy"] = 0.3 + 0.7 * (trial["repeat"] % 2)

    verdict = verdicts(study({"a": 0.9, "b": 0.8, "c": 0.5}, change=swing))[0]
    assert (verdict.leaders, verdict.winner) == (["a"], None)
    assert verdict.headline == "a leads, with b clearly behind"


def test_a_printed_verdict_says_what_it_is_about(study):
    verdict = verdicts(study(hidden=["4", "8"], repeats=2))[0]
    assert str(verdict).startswith("Test accuracy (table, hidden = 4): ")


def test_a_score_says_when_the_clock_ended_training(study):
    record = study(change=lambda trial: trial.update(stop_reason="seconds"))
    assert "cut short by the limit on time" in terms(record)


def test_references_compete_on_the_score_alone(study):
    found = differences(study({"ga": 0.7, "adam": 0.8, "som": 0.95}))
    assert set(found["question"][found["better"] == "som"]) == {"score"}
    assert "som" not in set(found["worse"])


def test_a_truth_table_is_judged_by_success_on_its_training_rows(study):
    def solve(trial):
        trial["solved"] = trial["learner"] == "ga" or trial["repeat"] < 3

    verdict = verdicts(study(scheme="training", change=solve))[0]
    assert (verdict.topic, verdict.winner) == ("Success rate", "ga")


def test_a_data_set_counts_once_in_the_ranks_however_much_was_swept(study):
    few = verdicts(study(datasets="ab", hidden=["1", "2", "3"], repeats=2))[0]
    assert (few.dataset, few.winner) == (None, None)
    assert few.headline == "telling 2 learners apart takes 6 problems"
    assert verdicts(study(datasets="abcdef", repeats=2))[0].winner == "adam"


def test_a_learner_that_always_fails_on_a_data_set_ranks_last_there(study):
    def fail(trial):
        if (trial["learner"], trial["dataset"]) == ("adam", "c"):
            trial["status"] = "failed"

    _, ranking = Report(study(datasets="abc", repeats=2, change=fail)).rankings[0]
    assert ranking.mean_ranks["adam"] == pytest.approx(4 / 3)


def test_a_learner_that_is_first_on_ten_data_sets_is_clearly_best(study):
    merits = {"de": 0.6, "ga": 0.7, "es": 0.8, "adam": 0.9}
    verdict, ranking = Report(study(merits, datasets="abcdefghij", repeats=1)).rankings[0]
    assert verdict.winner == "adam"
    assert ranking.pairs["adam", "es"].p == pytest.approx(6 * 2 / 2**10)  # Holm, over six pairs
