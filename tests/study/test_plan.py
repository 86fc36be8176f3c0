import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from evoann.errors import InputError
from evoann.learners import GA
from evoann.study.plan import make_plan
from evoann.study.specification import parse_study, read_study

RUNS = Path(__file__).parents[2] / "runs"


def places(plan):
    return pd.DataFrame([trial.place for trial in plan.trials])


def keys(plan):
    return {trial.recipe.key for trial in plan.trials}


def test_the_design_is_the_full_product_and_learners_take_turns(plan):
    sweep = {"ga.population": list(np.array([10, 20, 30]))}
    made = plan(hidden=[[4], [4, 2]], train_fraction=[0.5, 1], sweep=sweep)
    table = places(made)
    assert len(table) == len(keys(made)) == 2 * 2 * (3 + 1) * 2
    assert list(table["hidden"].unique()) == ["4", "4,2"]
    labels = [*(f"ga(population={size})" for size in (10, 20, 30)), "adam"]
    assert list(table["learner"]) == labels * 8
    assert made.trials[1].recipe.method.population == 20


def test_a_list_of_sizes_is_layers_and_one_value_is_no_sweep(plan):
    made = plan(hidden=[4, 2], sweep={"ga": {"population": 12}})
    assert made.description["varied"] == []
    assert made.description["learners"] == ["ga(population=12)", "adam"]
    assert made.trials[0].experiment.network.hidden == (4, 2)


@pytest.mark.parametrize(
    "more",
    [
        {"learners": ["es", "ga", "adam"]},
        {"repeats": 7},
        {"hidden": [[3], [2]]},
        {"sweep": {"ga.population": [GA().population, 7]}},
        {"name": "renamed"},
    ],
)
def test_a_larger_study_keeps_the_keys_of_the_smaller(plan, more):
    assert keys(plan()) <= keys(plan(**more))


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 1},
        {"budget": 121},
        {"activation": "relu"},
        {"numbers": "0-1"},
        {"ignore": "b"},
        {"folds": 4},
        {"validation_fraction": 0.3},
        {"train_fraction": 0.5},
        {"tune": 2},
        {"class_weight": "balanced"},
        {"costs": np.array([[0, 1], [5, 0]]), "learners": ["ga"]},
        {"patience": 5},
    ],
)
def test_a_changed_setting_shares_no_key(plan, change):
    assert not keys(plan()) & keys(plan(**change))


def test_one_changed_cell_shares_no_key(plan, table):
    before = keys(plan())
    table.loc[40, "a"] += 1e-6
    assert not before & keys(plan())


def test_each_data_set_has_its_own_options_and_name(plan, table):
    made = plan(data=[table, {"source": table, "target": "a", "repeats": 1}, "xor"])
    experiments = {trial.place["dataset"]: trial.experiment for trial in made.trials}
    schemes = {name: (x.dataset.task, x.study_splitting.split) for name, x in experiments.items()}
    assert schemes == {
        "table": ("classification", "k-fold"),
        "table-2": ("regression", "k-fold"),
        "xor": ("classification", "training"),
    }
    assert list(places(made).groupby("dataset").size()) == [4, 2, 4]


@pytest.mark.parametrize(
    ("given", "scheme"), [({"test_fraction": 0.3}, "hold-out"), ({"folds": 4}, "k-fold")]
)
def test_a_split_option_implies_its_scheme(plan, given, scheme):
    for data in ("spirals:100", "spirals:600"):
        assert plan(data=data, **given).trials[0].experiment.study_splitting.split == scheme


def test_a_word_in_a_source_can_be_swept(plan):
    made = plan(data="recall:{delay}", recurrent="elman", sweep={"delay": [2, 5]})
    assert list(made.description["datasets"]) == ["recall"]
    assert {(x.place["delay"], x.experiment.dataset.steps) for x in made.trials} == {(2, 3), (5, 6)}


def test_a_reference_runs_once_for_all_networks(plan):
    made = plan(learners=["adam", "hebb"], hidden=[[2], [3]])
    assert (len(made.trials), len(made.pending(set()))) == (8, 6)


def test_learners_get_equal_tuning_over_their_own_or_a_given_space(plan):
    made = plan(tune=3, space={"ga.population": [8, 9, 10, 11], "hidden": [2, [3, 3]]})
    ga, adam = (trial.recipe.candidates for trial in made.trials[:2])
    assert len(ga) == len(adam) == made.description["tuned"] == 6
    assert {frozenset(candidate) for candidate in ga} == {frozenset({"hidden", "population"})}


def test_the_written_specification_plans_the_same_trials(plan):
    made = plan(
        data=[{"source": "stock", "hidden": 3}],
        learners=[GA(population=np.int64(9), label="mine"), {"name": "es"}, "hebb"],
        sweep={"mine.mate": ["cxBlend", "cxOnePoint"], "activation": ["tanh", "relu"]},
        budget=None,
        max_steps=3,
    )
    again = make_plan(parse_study(tomllib.loads(made.description["specification"])))
    assert [x.place for x in again.trials] == [x.place for x in made.trials]
    assert keys(again) == keys(made)


def test_paths_start_at_the_study_file(tmp_path, table):
    table.to_csv(tmp_path / "mine.csv", index=False)
    (tmp_path / "a.toml").write_text('data = ["mine.csv"]\nrepeats = 1', encoding="utf-8-sig")
    made = make_plan(read_study(tmp_path / "a.toml"))
    assert (made.name, made.files) == ("a", [tmp_path / "mine.csv"])
    assert made.description["learners"] == ["ga-classic", "ga", "es", "backprop", "adam"]


@pytest.mark.parametrize("path", sorted(RUNS.glob("*.toml")), ids=lambda path: path.stem)
def test_the_shipped_studies_can_be_planned(path):
    assert len(make_plan(read_study(path)).trials) >= 100


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"repeets": 3}, "no setting 'repeets'. Did you mean 'repeats'"),
        ({"repeats": 0}, "Bad value 0 for repeats"),
        ({"repeats": 900_000}, "over 1,000,000 trials"),
        ({"sweep": {"budget": range(3, 2000), "ga.population": range(4, 2000)}}, "over 1,000,000"),
        ({"budget": 2}, "budget"),
        ({"seed": -1}, "seed"),
        ({"version": 2}, "version 2"),
        ({"data": []}, "data"),
        ({"data": np.zeros((3, 3))}, "not ndarray"),
        ({"data": {"path": "a.csv"}}, "needs a `source`"),
        ({"data": {"source": "xor", "taget": "a"}}, "Did you mean 'target'"),
        ({"data": ["xor", "irs"]}, "irs: There is no file or built-in"),
        ({"learners": []}, "learners"),
        ({"learners": ["gaa"]}, "no learner 'gaa'"),
        ({"learners": ["ga", "ga"]}, "'ga' is among the learners twice"),
        ({"learners": [{"population": 3}]}, "needs a name"),
        ({"learners": [{"name": "ga", "mutate": "os.system"}]}, "no mutate operator"),
        ({"learners": ["hebb"], "target": "a"}, "hebb learns classes"),
        ({"learners": ["hebb"], "sweep": {"hebb.rate": [1, 2]}}, "rate"),
        ({"sweep": {"es.population": [4]}}, "not among the learners"),
        ({"sweep": {"population": [4]}}, "such as ga.population"),
        ({"sweep": {"ga.populaton": [4]}}, "Did you mean 'population'"),
        ({"sweep": {"ga.population": [10, -1]}}, "Bad value -1"),
        ({"sweep": {"ga.population": []}}, "no values"),
        ({"sweep": {"hidden": [2, [2]]}}, "twice"),
        ({"sweep": {"repeats": [2, 3]}}, "cannot be swept"),
        ({"sweep": {"budget": [9, "auto"]}}, "numbers only"),
        ({"data": "recall:{steps}", "sweep": {"steps": [2, 3]}}, "another word"),
        ({"sweep": ["hidden"]}, "maps settings to values"),
        ({"space": {"ga.population": [4, 5]}}, "needs `tune`"),
        ({"space": {"budget": [4, 5]}}, "Cannot tune budget"),
        ({"space": {"ga.nothing": [4, 5]}, "tune": 2}, "nothing"),
        ({"space": {"ga.population": [4, 5, 6, -1]}, "tune": 2}, "Bad value -1"),
        ({"tune": 2, "validation_fraction": 0}, "validation"),
        ({"activation": "threshold"}, "adam follows gradients"),
        ({"recurrent": "elman"}, "--order"),
        ({"folds": 500}, "too few rows"),
    ],
)
def test_mistakes_are_refused_by_name_before_any_training(plan, changes, message):
    with pytest.raises(InputError, match=message):
        plan(**changes)
