"""Gymnasium environments of every kind: who owns them, how they end, and what they pay."""

import logging
import subprocess
import sys
import tracemalloc
from contextlib import closing
from functools import partial
from types import SimpleNamespace

import cloudpickle
import gymnasium
import joblib
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers import NormalizeObservation, TimeLimit, TransformReward

import evoann
from evoann import InputError, NetworkFitness, Policy
from evoann.control import in_python
from evoann.control.simulated import SimulatedProblem
from evoann.control.sources import task_of
from evoann.control.survey import survey
from evoann.control.task import training_rewards
from evoann.learners import ES
from evoann.network.architecture import Architecture
from evoann.training.encoding import Layered
from evoann.training.problem import Budget


class Reach(gymnasium.Env):
    """Each step pays minus the squared distance between the action and the observed goal."""

    observation_space = action_space = spaces.Box(-1, 1, (1,))
    length = 10

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.observe(), {}

    def observe(self):
        self.goal = self.np_random.uniform(-0.8, 0.8, 1).astype(np.float32)
        return self.goal.copy()

    def pay(self, action):
        return -float((action[0] - self.goal[0]) ** 2)

    def step(self, action):
        self.steps += 1
        reward = self.pay(action)
        return self.observe(), reward, False, self.steps == self.length, {}


def fit(task, **settings):
    return Policy(**{"budget": 4000, "n_jobs": 1} | settings).fit(task)


@pytest.fixture
def eager_workers(monkeypatch):
    monkeypatch.setattr(in_python, "_SECONDS_BEFORE_WORKERS", -1)
    monkeypatch.setattr(in_python, "_SECONDS_TO_SHARE", -1e9)


def test_every_environment_is_closed():
    made, closed = [], []

    class Tracked(Reach):
        def __init__(self):
            made.append(self)

        def close(self):
            closed.append(self)

    fit(Tracked, budget=1000).score(2)
    evoann.compare(Tracked, learners=["es", "ppo"], budget=1000, repeats=1, n_jobs=1)
    assert made and sorted(map(id, made)) == sorted(map(id, closed))


def test_an_episode_that_ends_itself_late_is_not_cut(caplog):
    class Late(Reach):
        length = 1500

        def pay(self, action):
            return 100.0 * (self.steps == 1500)

    policy = fit(Late, budget=12_000, learner=ES(population=4))
    assert policy.score(2) == 100 == policy.history_["train_return"].iloc[-1]
    assert "did not end" not in caplog.text


@pytest.mark.parametrize("is_last", [False, True])
@pytest.mark.parametrize(("length", "expected"), [(1500, 1500), (None, 1000)])
def test_validation_agrees_with_the_test_if_only_late_policies_last(
    length, expected, is_last, caplog
):
    class Improving(Reach):
        def pay(self, action):
            return 1

        def step(self, action):
            seen, reward, _, has_ended, facts = super().step(action)
            return seen, reward, has_ended, False, facts

    encoding = Layered(Architecture(1, (), 1))
    with closing(SimulatedProblem(task_of(Improving), encoding, 40_000, 0)) as problem:
        Improving.length = length
        problem.budget.spent = 36_000 if is_last else 10_000
        genome = np.zeros(2, np.float32)
        now = SimpleNamespace(genome=genome, step=1, is_final=is_last, cost=problem.budget.spent)
        assert problem.measure("selection_loss", now) == -expected
        assert problem.budget.spent <= 40_000
    assert ("did not end" in caplog.text) == (length is None)


def test_only_an_endless_episode_is_capped_and_that_is_said(caplog):
    class Endless(Reach):
        length = None

        def pay(self, action):
            return 1

    assert fit(Endless, budget=6000).score(2) == 1000
    assert "did not end" in caplog.text


@pytest.mark.parametrize("part", ["rewards", "observations"])
def test_nan_is_named_if_it_is_rare_and_refused_if_it_is_all(part, caplog):
    class Broken(Reach):
        def __init__(self, share):
            self.share = share

        def step(self, action):
            seen, reward, *rest = super().step(action)
            if self.np_random.random() >= self.share:
                return seen, reward, *rest
            return (seen, np.nan, *rest) if part == "rewards" else (seen * np.nan, reward, *rest)

    fit(partial(Broken, 0.002))
    assert f"Some {part} were NaN" in caplog.text
    with pytest.raises(InputError, match=f"Every {part[:-1]} .* is NaN"):
        fit(partial(Broken, 1))


def test_copies_may_share_one_observation_buffer():
    class Shared(Reach):
        buffer = np.zeros(1, np.float32)

        def observe(self):
            self.buffer[:] = super().observe()
            return self.buffer

    own, shared = (fit(kind, learner="ppo").genome_ for kind in (Reach, Shared))
    np.testing.assert_array_equal(own, shared)


def test_a_reward_may_be_an_array_of_one_number():
    wrapped = fit(lambda: TransformReward(Reach(), lambda reward: np.array([reward])))
    np.testing.assert_array_equal(wrapped.genome_, fit(Reach).genome_)


def test_whole_numbers_without_a_bound_stay_small():
    class Counts(Reach):
        action_space = spaces.Box(0, np.inf, (1,), np.int64)

    assert 0 <= fit(Counts, budget=500).predict([0.5])[0] < 100


def test_pictures_take_little_memory_before_training():
    class Camera(Reach):
        observation_space = spaces.Box(0, 255, (96, 96, 3), np.uint8)

        def observe(self):
            return np.full((96, 96, 3), super().observe()[0] * 99 + 99, np.uint8)

    task = task_of(Camera)
    survey(task, Budget(40), 0, np.arange)
    tracemalloc.start()
    survey(task, Budget(20_000), 0, np.arange)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6


def test_a_wrapper_that_changes_as_it_runs_is_warned_of(caplog):
    fit(lambda: NormalizeObservation(Reach()), budget=500)
    assert "NormalizeObservation changes as it runs" in caplog.text


def test_scaling_follows_the_observations_that_the_policy_meets():
    seen = []

    class Far(Reach):
        def observe(self):
            seen.append(1e6 + 50 * super().observe())
            return seen[-1]

    scaling = fit(Far).model_.scaling[:, 0]
    assert scaling[0] == pytest.approx(np.mean(seen, dtype=float), abs=3)
    assert 1 / scaling[1] == pytest.approx(np.std(seen, dtype=float), rel=0.1)


def test_a_survival_bonus_is_paid_only_as_far_as_it_is_earned():
    assert training_rewards(np.array([0.5, 1, 1.25, 2, 3]), 1).tolist() == [-0.5, 0, 0.5, 2, 3]


@pytest.mark.parametrize("learner", ["es", "ppo"])
@pytest.mark.parametrize(("extra", "is_withheld"), [(0.05, True), (0, False)])
def test_a_bonus_is_withheld_unless_it_is_the_whole_reward(extra, is_withheld, learner):
    class Alive(Reach):
        healthy_reward = 1.0

        def pay(self, action):
            return 1 + extra * float(action[0])

    policy = fit(Alive, learner=learner, budget=3000)
    assert (policy.model_.training["bonus_withheld_from"] is not None) == is_withheld
    assert policy.score(1) >= 10


def test_short_episodes_are_used_only_if_they_rank_as_whole_ones_do():
    class Steady(Reach):
        length = 64

    class AtTheEnd(Steady):
        def pay(self, action):
            return super().pay(action) * (self.steps == self.length)

    steady, late = (fit(kind, budget=12_000).model_.training for kind in (Steady, AtTheEnd))
    assert late["cost"] / late["episodes"] > 64 > 1.5 * steady["cost"] / steady["episodes"]


@pytest.mark.parametrize("learner", ["es", "ppo"])
@pytest.mark.parametrize("mode", AutoresetMode)
def test_a_vector_environment_trains_and_every_step_is_billed(mode, learner):
    steps = []

    class Uneven(Reach):
        def step(self, action):
            steps.append(1)
            seen, reward, _, truncated, info = super().step(action)
            return seen, reward, bool(self.goal[0] > 0.75), truncated, info

    vector = SyncVectorEnv([lambda: TimeLimit(Uneven(), 10)] * 8, autoreset_mode=mode)
    policy = fit(vector, learner=learner, budget=12_000)
    # In place of a step after an episode's end, the next-step mode resets.
    assert 0.8 * policy.cost_ < len(steps) <= policy.cost_ <= 12_000
    assert policy.score(20, task=Reach) > -1  # Doing nothing gives -2.1.
    np.testing.assert_allclose(policy.returns(20), policy.returns(20, task=Uneven), rtol=1e-5)
    assert not vector.closed


@pytest.mark.parametrize("mode", AutoresetMode)
def test_a_vector_environment_gives_the_true_final_observation(mode):
    class Clock(Reach):
        length = 2

        def observe(self):
            super().observe()
            return np.float32([self.steps / 2])

    copies = task_of(SyncVectorEnv([Clock] * 2, autoreset_mode=mode)).environments(5)
    both, still = np.arange(copies.count), np.zeros((2, 1), np.float32)
    copies.reset(both, both)
    copies.step(still)
    assert copies.reset(both[1:], both[1:]).tolist() == [[0]]
    seen, _, _, truncated = copies.step(still)
    assert (seen.ravel().tolist(), truncated.tolist()) == ([1, 0.5], [True, False])
    assert copies.reset(both[:1], both[:1]).tolist() == [[0]]
    assert copies.step(still)[0].ravel().tolist() == [0.5, 1]


def test_threads_take_turns_with_a_vector_environment():
    def returns():
        vector = SyncVectorEnv([Reach] * 4)
        results = evoann.compare(vector, learners=["es", "ppo"], budget=1500, repeats=2)
        return results.trials["test_return"].tolist()

    with joblib.parallel_config("sequential"):
        alone = returns()
    with joblib.parallel_config("threading", n_jobs=2):
        assert returns() == alone


def test_a_vector_environment_with_other_options_is_trained_anew(tmp_path):
    def returns(gravity, out):
        vector = gymnasium.make_vec("Pendulum-v1", 4, g=gravity, max_episode_steps=5)
        results = evoann.compare(vector, learners=["es"], budget=400, repeats=1, n_jobs=1, out=out)
        return results.trials["test_return"].tolist()

    assert returns(2.0, tmp_path) != returns(20.0, tmp_path) == returns(20.0, None)


def test_gymnasiums_own_vectorised_cart_pole_trains():
    vector = gymnasium.make_vec("CartPole-v1", 16, "vector_entry_point")
    assert fit(vector, budget=60_000).score(20, task="CartPole-v1") > 150


def test_threads_give_the_result_of_one_job(eager_workers):
    with joblib.parallel_config("threading"):
        threaded = fit(Reach, n_jobs=2)
    np.testing.assert_array_equal(threaded.genome_, fit(Reach).genome_)


def test_a_dask_cluster_gives_the_result_of_one_job(eager_workers):
    from distributed import Client

    def make():
        return TimeLimit(gymnasium.make("CartPole-v1").unwrapped, 50)

    cluster = Client(processes=False, n_workers=3, threads_per_worker=1, dashboard_address=None)
    with cluster, joblib.parallel_config("dask"):
        spread = fit(make, n_jobs=-1, budget=1500)
        assert all(cluster.run(lambda dask_worker: dask_worker.state.executed_count).values())
    alone = fit(make, budget=1500)
    np.testing.assert_array_equal(spread.genome_, alone.genome_)
    np.testing.assert_array_equal(spread.model_.scaling, alone.model_.scaling)


SCRIPT = """
import gymnasium, numpy as np, evoann
from evoann.control import in_python
in_python._SECONDS_BEFORE_WORKERS = in_python._SECONDS_TO_SHARE = -1e9

class Mine(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Box(-1, 1, (1,))
    def reset(self, seed=None, options=None):
        return np.float32([0]), {}
    def step(self, action):
        return np.float32([0]), float(action[0]), False, False, {}

gymnasium.register("Mine-v0", "__main__:Mine", max_episode_steps=5, disable_env_checker=True)
for task in ("Mine-v0", lambda: gymnasium.Wrapper(gymnasium.make("Mine-v0"))):
    print(evoann.Policy(budget=1000, n_jobs=2).fit(task).score(2))
"""


def test_workers_can_make_what_a_script_registered(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    printed = subprocess.check_output([sys.executable, tmp_path / "script.py"], text=True)
    assert [float(line) > 3 for line in printed.split()] == [True, True]


def test_a_worker_is_sent_the_ids_that_an_entry_point_makes(monkeypatch):
    entries = {"Inner-v0": Reach, "Outer-v0": lambda: gymnasium.make("Inner-v0")}
    for name, make in entries.items():
        monkeypatch.setitem(gymnasium.registry, name, EnvSpec(name, make))
    packed = cloudpickle.dumps(task_of("Outer-v0"))
    for name in entries:
        del gymnasium.registry[name]
    assert fit(cloudpickle.loads(packed)).score(5) > -1


def test_workers_do_not_repeat_the_draws_of_an_environments_own_generator(eager_workers):
    class Private(Reach):
        def __init__(self):
            self.rng = np.random.default_rng(0)

        def pay(self, action):
            return self.rng.random()

    policy = fit(lambda: TimeLimit(TimeLimit(TimeLimit(Private(), 10), 10), 10), budget=200)
    policy.n_jobs = 2
    assert len({*policy.returns(6), *policy.returns(6, seed=1)}) == 12


def test_a_function_of_a_vector_is_no_task():
    with pytest.raises(InputError, match=r"evoann.Function\(function, x0\)"):
        evoann.fit(lambda x: x.sum())


def test_an_environment_that_is_refused_is_closed():
    closed = []

    class Wordy(Reach):
        observation_space = spaces.Text(3)

        def close(self):
            closed.append(self)

    with pytest.raises(InputError, match="fixed size"):
        fit(Wordy)
    assert len(closed) == 1


def test_a_checkpoints_refusal_names_the_setting(tmp_path):
    fit(Reach, budget=300, checkpoint=tmp_path / "run")
    for name, value in {"short_episodes": False, "survival_bonus": 1, "bias": False}.items():
        with pytest.raises(InputError, match=f"{name} was .*, and is now {value}"):
            fit(Reach, checkpoint=tmp_path / "run", **{name: value})


def test_a_trials_policy_has_the_trials_settings():
    learner = ES(sigma=0.3)
    results = evoann.compare(Reach, learners=[learner], budget=600, repeats=1, n_jobs=1)
    policy = results.model()
    assert (policy.learner, policy.budget) == (learner, 600)
    genome = policy.genome_
    np.testing.assert_array_equal(policy.fit(Reach).genome_, genome)


def test_an_id_needs_no_version_and_its_entry_point_may_wrap(monkeypatch):
    def make():
        return TransformReward(Reach(), lambda reward: reward + 1)

    entry = EnvSpec("Wrapped-v2", make, max_episode_steps=10)
    monkeypatch.setitem(gymnasium.registry, entry.id, entry)
    assert evoann.fit("Wrapped", budget=4000, n_jobs=1).estimator.score(5) > 9


@pytest.mark.parametrize("learner", ["es", "ga", "cma", "neat"])
def test_a_rare_win_is_not_a_solution(learner):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        game = NetworkFitness(lambda _, rng=rng: float(rng.random() < 0.02), 1, 1, solved_at=0.9)
        policy = fit(game, learner=learner, budget="auto", max_steps=20, random_state=seed)
        assert policy.stop_reason_ == "steps"
        assert policy.model_.training["cost_to_solve"] is None


def test_too_few_generations_are_warned_of(caplog):
    with caplog.at_level(logging.WARNING):
        fit(Reach, budget=600)
        assert "generations" in caplog.text
        caplog.clear()
        fit(Reach, budget=8000)
    assert not caplog.text
