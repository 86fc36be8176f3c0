"""What ppo and sac share: checkpoints on any task, small budgets and rewards of any size."""

from functools import partial

import gymnasium
import numpy as np
import pytest

from evoann import Policy
from evoann.learners import PPO, SAC
from evoann.learners.gradient import rollouts

SMALL = [
    PPO(environments=3, steps=16, epochs=2, critic=8),
    SAC(environments=3, batch_size=16, critic=8, warm_up=50, replay_size=200),
]
by_name = partial(pytest.mark.parametrize, ids=lambda x: getattr(x, "name", None))


class Drift(gymnasium.Env):
    """Steer back to 0 against a hidden random drift. Episodes have unequal lengths."""

    observation_space = gymnasium.spaces.Box(-9, 9, (1,))
    action_space = gymnasium.spaces.Box(-1, 1, (1,))

    def __init__(self, reward=1.0, is_seeded=True):
        self.reward, self.is_seeded = reward, is_seeded

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed if self.is_seeded else None)
        self.place, self.left = self.np_random.uniform(-2, 2), self.np_random.integers(5, 20)
        return np.float32([self.place]), {}

    def step(self, action):
        self.place += float(action[0]) + self.np_random.normal(0, 0.1)
        self.left -= 1
        reward = -self.reward * abs(self.place)
        return np.float32([self.place]), reward, False, bool(self.left == 0), {}


def drift(**options):
    return partial(lambda **x: gymnasium.wrappers.TimeLimit(Drift(**x), 20), **options)


@by_name("learner", SMALL)
@pytest.mark.parametrize("task", [drift(), "Pendulum-v1", "InvertedPendulum-v5"])
def test_a_resumed_run_equals_an_unbroken_one(learner, task, tmp_path, monkeypatch):
    if task == "InvertedPendulum-v5":
        pytest.importorskip("mujoco")
    monkeypatch.setattr(rollouts, "_STEPS_BEFORE_RESTART", 40)
    monkeypatch.setattr(rollouts, "_EPISODES_BEFORE_RESTART", 1)
    policy = partial(Policy, learner=learner, hidden=4, budget=4000, n_jobs=1)
    whole = policy(max_steps=12).fit(task)
    for steps in (5, 8, 12):
        resumed = policy(max_steps=steps, checkpoint=tmp_path / "run").fit(task)
    np.testing.assert_array_equal(resumed.genome_, whole.genome_)
    assert resumed.cost_ == whole.cost_


def test_an_environment_that_ignores_seeds_resumes_with_new_episodes(tmp_path, caplog):
    policy = partial(Policy, learner=SMALL[0], budget=4000, n_jobs=1, checkpoint=tmp_path / "run")
    task = drift(is_seeded=False)
    first = policy(max_steps=3).fit(task)
    assert policy(max_steps=6).fit(task).cost_ > first.cost_
    assert "did not repeat its steps" in caplog.text


@pytest.mark.parametrize("learner", ["ppo", "sac"])
def test_a_small_budget_is_spent_on_learning(learner):
    policy = Policy(16, learner=learner, budget=2000, n_jobs=1).fit(drift())
    assert 1700 < policy.cost_ <= 2000
    assert policy.score(20) > -9  # Doing nothing gives about -12.


@by_name("learner", SMALL)
def test_the_size_of_the_rewards_does_not_matter(learner):
    policy = partial(Policy, learner=learner, hidden=4, budget=1000, n_jobs=1)
    small, large = (policy().fit(drift(reward=x)).genome_ for x in (2.0**-12, 2.0**20))
    np.testing.assert_array_equal(small, large)


def test_ppo_lowers_its_rate_while_updates_exceed_the_target():
    def distance(target_kl):
        genomes, learner = [], SMALL[0].with_settings(target_kl=target_kl)
        options = {"max_steps": 20, "callbacks": lambda _, genome: genomes.append(genome)}
        Policy(4, learner=learner, budget=4000, n_jobs=1, **options).fit(drift())
        return np.abs(np.diff(genomes[-5:], axis=0)).mean()

    assert distance(1e-9) < distance(None) / 20
    assert distance(1e3) == distance(None)


@pytest.mark.parametrize("learner", ["ppo", "sac"])
def test_a_warm_start_begins_from_the_given_actor(learner):
    policy = Policy(4, budget=3000, n_jobs=1).fit("Pendulum-v1")
    start, genomes = policy.genome_.copy(), []
    policy.learner, policy.warm_start, policy.budget, policy.max_steps = learner, True, 50_000, 1
    policy.callbacks = [lambda _, genome: genomes.append(genome)]
    policy.fit("Pendulum-v1")
    # sac's first updates are for its critics alone. ppo takes 80 steps of at most about 0.005.
    assert np.abs(genomes[0] - start).max() <= (0 if learner == "sac" else 0.4)
    assert np.corrcoef(genomes[0], start)[0, 1] > 0.95
