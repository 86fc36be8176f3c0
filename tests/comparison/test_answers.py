import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.neighbors import KNeighborsClassifier

import evoann
from evoann.comparison.answers import answer_table
from evoann.comparison.report import Report
from evoann.comparison.targets import with_restarts


def answers(record):
    return answer_table(Report(record).answers).set_index(["dataset", "question"])


@pytest.mark.parametrize(
    ("merits", "repeats", "outcome", "words"),
    [
        ({"ga": 0.7, "adam": 0.9}, 10, "gradient", "Gradients score better here, by "),
        ({"ga": 0.9, "adam": 0.7}, 10, "evolution", "Evolution scores better here, by "),
        ({"ga": 0.8, "adam": 0.8}, 60, "equivalent", "Evolution and gradients score the same"),
        ({"ga": 0.8, "adam": 0.8}, 2, "undecided", "Neither family clearly scores better"),
    ],
)
def test_the_score_has_four_outcomes(study, merits, repeats, outcome, words):
    record = study(merits, repeats=repeats, task="regression")
    found = answers(record).loc["table", "score"]
    assert found["outcome"] == outcome
    assert found["low"] < merits["ga"] - merits["adam"] < found["high"]
    assert Report(record).answer[0].startswith(words)


def test_a_family_gains_nothing_from_luck_on_the_test_rows(study):
    def lucky(trial):
        if trial["learner"] == "es":
            trial["test_accuracy"] = 1.0

    found = answers(study({"ga": 0.8, "es": 0.6, "adam": 0.8}, change=lucky)).loc["table", "score"]
    assert found["estimate"] == pytest.approx(0, abs=0.01)


def test_cost_is_what_evolution_spends_over_what_gradients_spend(study):
    # The target is 0.335. ga is there at the last mark, 1,000, and adam at 500, in the same time.
    found = answers(study({"ga": 0.7, "adam": 0.92}))
    assert found.loc["table", "cost"][["outcome", "estimate"]].tolist() == [
        "gradient",
        pytest.approx(2),
    ]
    assert found.loc["table", "seconds"]["outcome"] == "equivalent"


def test_a_family_that_never_gets_there_costs_at_least_its_budget(study):
    record = study({"ga": 0.1, "adam": 0.95})
    assert answers(record).loc["table", "cost"]["estimate"] == np.inf
    assert "at least" in Report(record).answer[1]


def test_misses_average_to_the_expected_running_time():
    spent, reached = pd.Series([10.0, 30, 100, 100]), pd.Series([True, True, False, False])
    assert with_restarts(spent, reached).mean() == 240 / 2


def test_an_answer_over_problems_takes_six(study):
    few = study(datasets="abc", repeats=2)
    assert answers(few).loc["all", "score"]["outcome"] == "undecided"
    assert "too few" in Report(few).answer[-1]
    assert answers(study(datasets="abcdef", repeats=2)).loc["all", "score"]["outcome"] == "gradient"


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    learners = ["ga", "adam", "linear", KNeighborsClassifier()]
    options = {"budget": 200, "repeats": 3, "n_jobs": 1, "score": "auc"}
    return evoann.compare("breast-cancer", learners=learners, **options)


def test_scores_are_scikit_learns(real):
    trial, rows = real.trial("adam", repeat=0), real.predictions("adam", repeat=0)
    table = evoann.data.sources.load_table("breast-cancer").iloc[rows["row"].astype(int)]
    truth, model = table.pop("diagnosis").astype(str), real.model("adam", repeat=0)
    assert truth.tolist() == rows["truth"].tolist()
    shares, second = model.predict_proba(table)[:, 1], truth == model.classes_[1]
    assert trial["test_auc"] == pytest.approx(metrics.roc_auc_score(second, shares))
    assert trial["test_log_loss"] == pytest.approx(metrics.log_loss(second, shares))
    assert trial["test_f1"] == pytest.approx(metrics.f1_score(second, shares > 0.5))


def test_references_get_a_row_and_take_no_side(real):
    summary = real.summary().set_index("learner")
    assert summary["family"].tolist() == ["evolution", "gradient", "reference", "reference"]
    lead = summary["score"]["ga"] - summary["score"]["adam"]
    assert real.answers()["estimate"][0] == pytest.approx(lead)
    assert "AUC" in repr(real)


def test_merged_shards_equal_the_whole_run(cli, tmp_path):
    study = tmp_path / "study.toml"
    study.write_text('data = "iris"\nlearners = ["ga", "adam"]\nbudget = 60\nrepeats = 3\n')
    parts = [tmp_path / f"part-{at}" for at in (1, 2)]
    for at, part in enumerate(parts, 1):
        assert cli("run", study, "--shard", f"{at}/2", "--out", part, "--jobs", 1).code == 0
    assert cli("report", *parts, "--out", tmp_path / "merged").code == 0
    merged, whole = evoann.Results(tmp_path / "merged"), evoann.run(study, n_jobs=1)
    pd.testing.assert_frame_equal(*(x.trials.drop(columns="seconds") for x in (merged, whole)))
    pd.testing.assert_frame_equal(merged.answers()[:2], whole.answers()[:2])


def test_a_sweep_reaches_an_operators_arguments():
    options = {"budget": 300, "repeats": 1, "n_jobs": 1}
    sweep = {"ga-classic.mutate.sigma": [0.1, 0.9]}
    trials = evoann.compare("iris", learners=["ga-classic"], sweep=sweep, **options).trials
    assert trials["final_train_mse"].nunique() == 2


def test_a_table_named_all_has_an_answer_of_its_own(study):
    assert Report(study(datasets=["all"])).answer[0].startswith("Gradients score better here")


def test_a_swept_setting_is_not_taken_for_a_result():
    sweep = {"loss": ["mse", "cross-entropy"], "test_fraction": [0.2, 0.3]}
    results = evoann.compare("iris", learners=["adam"], sweep=sweep, budget=30, repeats=2, n_jobs=1)
    summary = results.summary()
    assert summary["loss"].tolist() == ["mse", "mse", "cross-entropy", "cross-entropy"]
    assert "test_fraction_sd" not in summary
