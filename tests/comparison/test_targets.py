"""Targets, and the answers that rest on them, on every kind of problem."""

import numpy as np
import pytest
from scipy import stats

import evoann
from evoann.comparison.contests import find_contests
from evoann.comparison.measures import measure
from evoann.comparison.page import exhibits
from evoann.comparison.plots.methods import Plots
from evoann.comparison.pooling import pooled_table
from evoann.comparison.printing import report_text
from evoann.comparison.report import Report
from evoann.comparison.targets import shared_targets
from evoann.training.description import Repeats, Scale

FUNCTION = {"score": Scale("test_value", "value"), "repeats": Repeats(), "least_loss": None}
FUNCTION |= {"score_is_loss": True, "falls_by_factors": True, "is_held_out": False, "plots": []}
TASK = {"score": Scale("test_return", "test return", True), "repeats": Repeats(), "plots": []}
TASK |= {"loss": "return", "loss_sign": -1, "score_is_loss": True, "least_loss": None}
TASK |= {"is_solvable": True, "solved_at": 200.0, "baseline": "a random policy"}
TASK |= {"pools_scores": True, "cost_axis": "linear"}


def text(record):
    return " ".join(report_text(Report(record)).split())


def answers(record):
    return {answer.question: answer for answer in Report(record).answers}


def function_study(study, values, shift=0.0):
    """Each learner ends near its value, with the spread of a real optimiser: a factor of e."""
    rng = np.random.default_rng(0)

    def change(trial):
        value = values[trial["learner"]] * rng.lognormal()
        trial.update(test_value=value + shift, final_train_loss=value, baseline_score=1 + shift)

    return study(dict.fromkeys(values, 0.5), scheme="training", info=FUNCTION, change=change)


def task_study(study, returns, datasets=("task",), **options):
    """A random policy earns -100. Curves rise from there to each trial's return."""
    rng = np.random.default_rng(0)

    def change(trial):
        earned = returns[trial["learner"]] + rng.normal(0, 5)
        trial.update(test_return=earned, validation_loss=-earned, baseline_score=-100.0)
        trial.update(solved=earned >= 200, cost_to_solve=500.0 if earned >= 200 else np.nan)

    merits = dict.fromkeys(returns, 0.5)
    record = study(merits, info=TASK, change=change, datasets=datasets, **options)
    final = record.curves["key"].map(record.trials.set_index("key")["validation_loss"])
    losses = 100 + (final - 100) * record.curves["cost"] / 1000
    record.curves["train_loss"] = record.curves["validation_loss"] = losses
    return record


def test_the_target_is_at_95_percent_of_the_weaker_familys_progress(study):
    record = study({"ga": 0.7, "adam": 0.9})
    lowest = record.curves.query("learner == 'ga'").groupby("repeat")["validation_loss"].min()
    expected = 1.2 - 0.95 * (1.2 - lowest)
    assert shared_targets(find_contests(record)[0]).tolist() == pytest.approx(expected.tolist())
    (line,) = Plots(record).plot_curves(against="cost").axes[1].lines[-1:]
    assert line.get_ydata()[0] == pytest.approx(expected.median())
    assert f"a validation MSE of {expected.median():.2f}" in Report(record).answer[1]


def test_the_ratio_of_costs_is_given_for_easier_and_harder_targets():
    results = evoann.compare("wine", learners=["ga", "adam"], budget=300, repeats=3, n_jobs=1)
    ratios = results.cost_ratios().set_index("progress")
    assert ratios["target"].is_monotonic_decreasing
    assert ratios["estimate"][0.95] == results.answers()["estimate"][1]
    assert np.isfinite(ratios["estimate"]).all()
    assert "The ratio of costs depends on the target" in " ".join(repr(results).split())


def test_a_learner_that_hardly_moves_sets_no_target():
    def rosenbrock(x):
        return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)

    problem = evoann.Function(rosenbrock, np.zeros(8))
    results = evoann.compare(problem, learners=["ga", "cma"], budget=5000, repeats=2, n_jobs=1)
    assert results.summary()["reached_target"].tolist() == [0, 1]
    assert "Held-out" not in repr(results)
    assert "Test" not in repr(results)


@pytest.mark.parametrize("shift", [0, 5, -100])
def test_values_that_differ_by_orders_of_magnitude_are_clearly_different(study, shift):
    record = function_study(study, {"cma": 3e-8, "de": 1e-5, "ga": 2e-3}, shift)
    score = Report(record).parts[0].measures[0]
    assert all(score.beats(*pair) for pair in score.pairs)
    assert list(score.values) == ["cma", "de", "ga"]


def test_equal_optimisers_are_not_told_apart_and_zero_is_a_value(study):
    assert (
        answers(function_study(study, {"ga": 1e-6, "adam": 1e-6}))["score"].outcome == "undecided"
    )
    exact = function_study(study, {"ga": 1e-6, "adam": 0})
    assert answers(exact)["score"].outcome == "gradient"
    assert Report(exact).parts[0].measures[0].centres["adam"] == 0


def test_a_task_that_no_trial_solved_says_so_first(study):
    record = task_study(study, {"es": 50, "adam": 100})
    printed = text(record)
    assert printed.startswith("No trial solved it (a test return of 200). The budget of 1,000")
    assert "was too small" in printed
    assert "Reached target" not in printed
    assert Report(record).parts[0].learners["Solved"][:2].tolist() == ["0 of 10", "0 of 10"]


def test_solved_trials_are_counted_and_curves_show_the_level_on_a_linear_axis(study):
    record = task_study(study, {"es": 50, "adam": 250})
    assert text(record).startswith("0 of 10 evolution trials and 10 of 10 gradient trials solved")
    training, validation = Plots(record).plot_curves(against="cost").axes
    assert validation.get_xscale() == "linear"
    assert validation.lines[-1].get_ydata()[0] == 200
    assert training.get_ylim() == validation.get_ylim()


def test_policies_no_better_than_random_get_no_answer_on_cost(study):
    record = task_study(study, {"es": -120, "adam": -110})
    assert "Neither family did better than a random policy" in text(record)
    assert np.isnan(answers(record)["cost"].estimate)


@pytest.mark.parametrize("broken", [np.nan, -np.inf])
def test_scores_that_are_not_numbers_give_no_answer(study, broken):
    record = task_study(study, {"es": 50, "adam": 100, "som": -100})
    record.trials.loc[record.trials["learner"] != "som", "test_return"] = broken
    assert {answer.outcome for answer in answers(record).values()} == {"undecided"}
    assert text(record).startswith("There is no answer. In 20 of 20 trials")
    assert list(measure(find_contests(record)[0], "score").values) == ["som"]


def test_a_family_that_is_still_improving_is_named(study):
    def late(trial):
        trial["picked_cost"] = 1000.0 if trial["learner"] == "ga" else 300.0

    said = " ".join(Report(study(change=late)).parts[0].cautions)
    assert "Evolution was still improving" in said
    assert "Gradients" not in said


def test_a_flat_curve_is_not_still_improving(study):
    record = study(change=lambda trial: trial.update(picked_cost=1000.0))
    record.curves["validation_loss"] = 0.5
    assert "still improving" not in " ".join(Report(record).parts[0].cautions)


def test_a_warning_that_learners_share_is_given_once(study):
    def late(trial):
        trial["picked_cost"] = 1000.0

    record = study(change=late)
    record.trials["warning"] = "Raise the budget."
    improving, shared = Report(record).parts[0].cautions
    assert improving.startswith("Both families were still improving")
    assert shared == "ga (10 of 10 trials) and adam (10 of 10 trials): Raise the budget."


def test_caveats_and_the_test_rows_are_stated_beside_the_answer(study):
    printed = text(study(info={"caveats": ["'id' is left out."], "tested_on": "New patients."}))
    assert printed.index("'id' is left out.") < printed.index("Family")
    assert "New patients." in printed


def test_the_interquartile_mean_and_its_interval_agree_with_scipy(study):
    record = task_study(study, {"es": 50, "adam": 250}, datasets="abc")
    found = pooled_table(find_contests(record)).set_index("name").loc["es"]
    runs = (record.trials.query("learner == 'es'")["test_return"].to_numpy() + 100) / 300
    assert found["iqm"] == pytest.approx(stats.trim_mean(runs, 0.25))

    def pooled(*tasks, axis):
        return stats.trim_mean(np.concatenate(tasks, axis=axis), 0.25, axis=axis)

    expected = stats.bootstrap(runs.reshape(3, 10), pooled, method="percentile", random_state=0)
    assert [found["low"], found["high"]] == pytest.approx(expected.confidence_interval, abs=1e-3)
    profile = Plots(record).plot_profiles().axes[1].lines[0]
    assert profile.get_ydata().tolist() == [np.mean(runs > x) for x in profile.get_xdata()]
    assert "interquartile mean of the normalised return" in text(record)


def test_costs_on_new_splits_get_a_quarter_of_nadeau_and_bengios_correction(study):
    (contest,) = find_contests(study())
    assert contest.dependence(is_score=True).overlap == 20 / 80
    assert contest.dependence(is_score=False).overlap == 20 / 80 / 4
    assert find_contests(study(scheme="given"))[0].dependence(is_score=False).overlap == 20 / 80


def test_each_value_of_a_swept_split_has_its_own_kind_of_repeats():
    sweep = {"split": ["hold-out", "k-fold"]}
    results = evoann.compare("iris", learners=["adam"], sweep=sweep, budget=9, repeats=2, n_jobs=1)
    assert [x.info.repeats.noun for x in find_contests(results.record)] == ["split", "fold"]


def test_tuning_for_loss_never_makes_a_learner_look_slower():
    options = {"learners": ["adam"], "budget": 300, "repeats": 2, "n_jobs": 1}
    rates = [0.01, 0.001, 0.1]
    tuned = evoann.compare("diabetes", tune=4, space={"adam.learning_rate": rates}, **options)
    swept = evoann.compare("diabetes", sweep={"adam.learning_rate": rates}, **options)
    lowest = swept.curves.groupby(["repeat", "cost"])["validation_loss"].min().to_numpy()
    assert (tuned.curves["tuned_validation_loss"].to_numpy() <= lowest + 1e-12).all()
    assert (
        tuned.cost_to_target(0.6)["median_cost"][0]
        <= swept.cost_to_target(0.6)["median_cost"].min()
    )
    assert "unbiased" not in repr(tuned)


def test_a_list_of_sizes_is_stated_to_be_one_deep_network():
    results = evoann.compare(
        "iris", learners=["adam"], hidden=[4, 16, 64], budget=9, repeats=1, n_jobs=1
    )
    assert "3 hidden layers of 4, 16 and 64 units (1,383 weights)" in " ".join(
        repr(results).split()
    )


def test_a_problems_own_curve_is_drawn_beside_the_loss(study):
    record = task_study(study, {"es": 50, "adam": 250})
    record.datasets["task"].curves["episode_length"] = "Episode length"
    record.curves["episode_length"] = record.curves["cost"] / 2
    *_, lengths = exhibits(Report(record))[0].draw().axes
    assert lengths.get_title("left") == "Episode length"
    assert lengths.lines[0].get_ydata()[-1] == 500
