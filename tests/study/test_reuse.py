"""Stored trials are reused when the user's code does what it did, and only then."""

import os
import sys
from dataclasses import dataclass, field
from functools import partial
from types import ModuleType

import numpy as np
import pytest

import evoann
from evoann.errors import InputError
from evoann.learners import GA, register_operator
from evoann.study import runner
from evoann.study.plan import make_plan
from evoann.study.record import read_record
from evoann.study.runner import run_plan
from evoann.study.specification import parse_study
from evoann.study.store import Store


def bowl(x, centre=3, floor=0):
    return max(((x - centre) ** 2).sum(), floor)


def from_environment(x):
    return bowl(x, float(os.environ["CENTRE"]))


@pytest.fixture
def store():
    return Store()


@pytest.fixture
def trained(store, monkeypatch):
    """Run a study in `store`, and give the learners whose trials were really trained."""
    names, add = [], runner._Tally.add
    monkeypatch.setattr(
        runner._Tally, "add", lambda self, x: names.append(x.scores["method"]) or add(self, x)
    )

    def run(source, learners=("cma", "de"), into=store, shard="1/1", budget=300, **settings):
        names.clear()
        if callable(source) and "hidden" not in settings:
            source = evoann.Function(source, [0.0, 1.0], name="f")
        study = {"data": source, "learners": list(learners), "repeats": 2, "budget": budget}
        run_plan(make_plan(parse_study(study | settings)).shard(shard), into)
        assert set(read_record(into).trials["status"]) == {"ok"}
        return set(names)

    return run


def configured(centre):
    @dataclass
    class Options:
        centres: list = field(default_factory=lambda: [centre])

    return lambda x: bowl(x, Options().centres[0])


EDITS = {
    "under a decorator": [np.errstate(all="ignore")(partial(bowl, centre=x)) for x in (3, 9)],
    "a default factory": (configured(3), configured(9)),
    "a partial's argument": (partial(bowl, floor=0), partial(bowl, floor=100)),
    "only near the minimum": (partial(bowl, floor=0), partial(bowl, floor=0.01)),
    "the weight of a penalty": [
        partial(lambda x, weight: bowl(x) + weight * max(x[0] - 3.2, 0), weight=x) for x in (9, 99)
    ],
    "text that no replay reaches": (
        lambda x: bowl(x) + (x[0] > 1e6),
        lambda x: bowl(x) + (x[0] > 1e7),
    ),
}


@pytest.mark.parametrize(("before", "after"), EDITS.values(), ids=EDITS)
def test_changed_code_is_trained_anew_and_the_old_study_stays(trained, store, before, after):
    assert trained(before) == {"cma", "de"}
    old = read_record(store).trials["test_value"].tolist()
    assert not trained(before)
    assert trained(after) == {"cma", "de"}
    assert not trained(after)
    trained(after, into=(fresh := Store()))
    assert read_record(store).trials["test_value"].equals(read_record(fresh).trials["test_value"])
    (earlier,) = evoann.Results(store).earlier
    assert earlier.trials["test_value"].tolist() == old


def test_an_environment_variable_counts_only_if_it_changes_a_value(trained, monkeypatch, caplog):
    monkeypatch.setenv("CENTRE", "3")
    trained(from_environment)
    monkeypatch.setenv("UNRELATED", "1")
    assert not trained(from_environment)
    monkeypatch.delenv("CENTRE")
    with pytest.raises(InputError, match=r"cannot be checked.*KeyError"):
        trained(from_environment)
    monkeypatch.setenv("CENTRE", "4")
    assert trained(from_environment) == {"cma", "de"}
    assert "Training cma, de on f anew: a stored candidate had the loss" in caplog.text


@pytest.mark.parametrize("centre", ["3", "4"])
def test_earlier_learners_stay_only_if_the_function_is_the_same(
    trained, store, monkeypatch, centre
):
    monkeypatch.setenv("CENTRE", "3")
    trained(from_environment, ["cma"])
    monkeypatch.setenv("CENTRE", centre)
    trained(from_environment, ["de"])
    assert read_record(store).learners == (["cma", "de"] if centre == "3" else ["de"])


def test_counters_files_and_imports_do_not_prevent_reuse_or_merging(trained, tmp_path):
    calls = []
    with (tmp_path / "log").open("w") as log:

        def function(x):
            if len(calls) < 0:
                import not_installed  # noqa: F401
            calls.append(print(x, file=log))
            return bowl(x)

        trained(function)
        calls.clear()
        assert not trained(function) and len(calls) <= 20
        shards = [Store(), Store()]
        for number, shard in enumerate(shards):
            trained(function, into=shard, shard=f"{number + 1}/2")
    assert len(read_record(Store.merged(shards)).trials) == 4


def test_a_first_try_keeps_the_trials_and_an_edited_handler_does_not(trained):
    def function(x):
        return bowl(x)

    plain = function

    def function(x):
        try:
            return bowl(x)
        except OverflowError:
            return 1e9

    guarded = function

    def function(x):
        try:
            return bowl(x)
        except OverflowError:
            return 0

    assert trained(plain) and not trained(guarded)
    assert trained(guarded, into=(store := Store())) and not trained(guarded, into=store)
    assert trained(function, into=store) == {"cma", "de"}
    shards = [Store(), Store(), Store()]
    for shard, source, part in zip(shards, [plain, guarded, function], "121", strict=True):
        trained(source, into=shard, shard=f"{part}/2")
    assert len(read_record(Store.merged(shards[:2])).trials) == 4
    with pytest.raises(InputError, match="except clauses"):
        Store.merged(shards[1:])


def noisy(centre):
    rng, calls = np.random.default_rng(), []
    return lambda x: calls.append(1) or bowl(x, centre) + rng.normal()


def test_shards_of_a_noisy_function_are_judged_by_its_variables(trained):
    shards, function = [Store(), Store(), Store()], noisy(3)
    for shard, source, part in zip(shards, [function, function, noisy(4)], "122", strict=True):
        trained(source, into=shard, shard=f"{part}/2")
    assert len(read_record(Store.merged(shards[:2])).trials) == 4
    with pytest.raises(InputError, match=r"\(centre\)"):
        Store.merged(shards[::2])


def test_a_noisy_function_is_judged_by_its_source_and_says_so(trained, caplog):
    trained(noisy(3))
    assert not trained(noisy(3)) and "without a replay" in caplog.text
    assert trained(noisy(3.1)) == {"cma", "de"}


def test_a_change_far_beyond_the_noise_is_seen(trained, monkeypatch):
    rng = np.random.default_rng(0)

    def function(x):
        return from_environment(x) + rng.normal(0, 0.1)

    for centre, expected in (("3", {"cma", "de"}), ("3", set()), ("5", {"cma", "de"})):
        monkeypatch.setenv("CENTRE", centre)
        assert trained(function) == expected


def test_an_installed_package_may_change_under_one_version(trained, tmp_path, monkeypatch):
    package = ModuleType("installed_bowl")
    package.__file__ = str(tmp_path / "site-packages" / "installed_bowl.py")
    monkeypatch.setitem(sys.modules, package.__name__, package)
    for centre, expected in ((3, {"cma", "de"}), (3, set()), (5, {"cma", "de"})):
        exec(f"def f(x): return ((x - {centre}) ** 2).sum()", vars(package))
        assert trained(package.f) == expected


@pytest.mark.parametrize("by_name", [False, True])
def test_a_changed_operator_trains_only_its_learner_anew(trained, table, by_name):
    def learners(factor):
        def mutate(individual):
            individual[0] *= factor
            return (individual,)

        register_operator("mine", mutate)
        return [GA(population=10, mutate="mine" if by_name else mutate), "de"]

    assert [trained(table, learners(x)) for x in (0.5, 0.5, 0.9)] == [{"ga", "de"}, set(), {"ga"}]


ENVIRONMENT = """
import os, gymnasium, numpy as np

class Walk(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-9, 9, (1,))
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.uniform(-1, 1, 1).astype("f"), {}

    def step(self, action):
        return np.zeros(1, "f"), action + float(os.environ["PAY"]), False, False, {}

    def render(self):
        import not_installed
"""


def test_an_edited_environment_is_trained_anew(trained, tmp_path, monkeypatch):
    gymnasium = pytest.importorskip("gymnasium")
    (tmp_path / "walk_task.py").write_text(ENVIRONMENT)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "walk_task", raising=False)

    def learners(pay, steps):
        monkeypatch.setenv("PAY", pay)
        entry = gymnasium.envs.registration.EnvSpec(
            "Walk-v0", "walk_task:Walk", max_episode_steps=steps
        )
        monkeypatch.setitem(gymnasium.registry, "Walk-v0", entry)
        return trained("Walk-v0", ["ga"], hidden=0, budget=1000, repeats=1)

    everything = learners("1", 3)
    assert "ga" in everything and not learners("1", 3)
    assert learners("2", 3) == everything == learners("2", 4)


def test_two_gymnasium_tasks_of_one_class_have_other_keys(plan):
    pytest.importorskip("gymnasium")
    sources = [{"source": name, "name": "lake"} for name in ("FrozenLake-v1", "FrozenLake8x8-v1")]
    first, second = (plan(data=[x], learners=["ga"], budget=9000).trials[0] for x in sources)
    assert first.recipe.key != second.recipe.key


def test_shards_merge_after_a_second_run_with_other_learners(trained, table):
    shards = [Store(), Store()]
    for learners in (["ga", "adam"], ["es", "adam"]):
        for number, shard in enumerate(shards):
            trained(table, learners, into=shard, shard=f"{number + 1}/2", budget=60)
    merged = read_record(Store.merged(shards))
    assert merged.trials["learner"].value_counts().to_dict() == {"ga": 2, "adam": 2, "es": 2}
    assert merged.missing == 0


@pytest.mark.parametrize(
    ("changes", "difference"),
    [
        ({"score": "f1"}, "the score of table"),
        ({"margin": 0.1}, "the margin of table"),
        ({"seed": 1}, "their settings"),
        ({"learners": [{"name": "ga", "label": "ga", "population": 9}]}, "the code of ga"),
    ],
)
def test_shards_that_differ_are_refused_with_the_difference(trained, table, changes, difference):
    first, second = Store(), Store()
    trained(table, ["ga"], into=first, shard="1/2", budget=60)
    trained(table, **{"learners": ["ga"]} | changes, into=second, shard="2/2", budget=60)
    with pytest.raises(InputError, match=difference):
        Store.merged([first, second])


def test_shards_whose_function_gave_other_values_are_refused(trained, monkeypatch):
    shards = [Store(), Store()]
    for number, shard in enumerate(shards):
        monkeypatch.setenv("CENTRE", str(number))
        trained(from_environment, into=shard, shard=f"{number + 1}/2")
    with pytest.raises(InputError, match=r"your code for cma on f \(first losses\)"):
        Store.merged(shards)


def test_writing_results_over_those_of_other_code_keeps_both(trained, store):
    trained(partial(bowl, floor=1))
    trained(partial(bowl, floor=2), into=(other := Store()))
    store.copy_trials(other, other.finished_keys())
    store.begin(*other.read_plan())
    results = evoann.Results(store)
    assert [x.trials["test_value"].min() for x in (results, *results.earlier)] == [2, 1]
