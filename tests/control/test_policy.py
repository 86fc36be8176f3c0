"""What every learner must do on control tasks."""

from dataclasses import replace

import gymnasium
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from PIL import Image
from scipy import special, stats

import evoann
from evoann import InputError, NetworkFitness, Policy
from evoann.control.built_in import BUILT_IN
from evoann.learners.gradient.ppo import advantages, surrogate

FREE = ["ga-classic", "ga", "es", "cma", "de", "anneal", "hill-climb", "random", "neat"]


def in_gymnasium(policy, name, episodes=30):
    environment, total = gymnasium.make(name), 0.0
    for seed in range(episodes):
        seen, is_over = environment.reset(seed=seed)[0], False
        policy.reset()
        while not is_over:
            seen, reward, *ends, _ = environment.step(policy.predict(seen))
            total, is_over = total + reward, any(ends)
    return total / episodes


@pytest.mark.parametrize("name", [name for name in BUILT_IN if name[0].isupper()])
def test_the_defaults_solve_gymnasiums_own_tasks(name):
    policy = Policy().fit(name)
    assert policy.stop_reason_ == "solved"
    assert in_gymnasium(policy, name) >= BUILT_IN[name].solved_at


@pytest.mark.parametrize(
    ("name", "budget", "level"), [("CartPole-v1", 1e5, 475), ("Pendulum-v1", 3e5, -220)]
)
def test_ppo_learns_choices_and_numbers(name, budget, level):
    assert Policy(learner="ppo", budget=budget).fit(name).score() >= level


@pytest.mark.parametrize("learner", [*FREE, "ppo"])
def test_every_step_is_billed_and_no_seed_serves_twice(learner):
    steps, seeds = [], []

    class Counted(gymnasium.Wrapper):
        def reset(self, seed):
            seeds.append(seed)
            return self.env.reset(seed=seed)

        def step(self, action):
            steps.append(1)
            return self.env.step(action)

    policy = Policy(hidden=3, learner=learner, budget=8000, n_jobs=1)
    policy.fit(lambda: Counted(gymnasium.make("CartPole-v1")))
    assert 5000 < policy.cost_ == len(steps) <= 8000
    trained = set(seeds)
    seeds.clear()
    policy.score(5)
    assert not trained & set(seeds)


@pytest.mark.parametrize("learner", [*FREE, "ppo"])
def test_a_resumed_run_equals_an_unbroken_one_on_any_number_of_threads(learner, tmp_path):
    options = {"hidden": 3, "learner": learner, "budget": 5e6, "max_steps": 6}
    whole = Policy(n_jobs=1, **options).fit("CartPole-v1")
    Policy(checkpoint=tmp_path / "run", **options | {"max_steps": 3}).fit("CartPole-v1")
    resumed = Policy(checkpoint=tmp_path / "run", **options).fit("CartPole-v1")
    np.testing.assert_array_equal(resumed.genome_, whole.genome_)
    assert resumed.cost_ == whole.cost_


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("Acrobot-v1", {}),
        ("Pendulum-v1", {"recurrent": "elman", "hidden": (4, 3)}),
        ("double-pole-no-velocity", {"learner": "neat"}),
    ],
)
def test_a_saved_and_an_exported_policy_act_as_the_trained_one(name, options, tmp_path):
    policy = Policy(budget=300_000, **options).fit(name)
    policy.save(tmp_path / "p.evoann")
    evoann.export(tmp_path / "p.evoann", tmp_path / "p.onnx")
    loaded = evoann.load(tmp_path / "p.evoann")
    session = onnxruntime.InferenceSession(tmp_path / "p.onnx")
    np.testing.assert_array_equal(loaded.returns(5), policy.returns(5))
    circuit = policy.model_.circuit
    feed = {"memory": np.zeros((1, circuit.n_slots), np.float32)} if circuit.recurrent else {}
    for seen in np.random.default_rng(0).normal(0, 0.2, (8, circuit.n_inputs)).astype(np.float32):
        action, _, *memory = session.run(None, feed | {"observation": seen[None]})
        feed, expected = dict(zip(feed, memory, strict=True)), policy.predict(seen)
        np.testing.assert_array_equal(loaded.predict(seen), expected)
        np.testing.assert_allclose(action[0], expected, atol=2e-3)


def test_a_file_cannot_name_a_module_to_import():
    policy = Policy(budget=3000).fit("CartPole-v1")
    archive = replace(policy.model_, task="this:Evil-v0").to_archive()
    with pytest.raises(InputError, match="Give the task"):
        Policy.from_archive(archive).score()


class Tank(gymnasium.Env):
    """Hold a pressure of 200,000 with a valve of up to 5,000."""

    observation_space = gymnasium.spaces.Box(0, 1e6, (1,))
    action_space = gymnasium.spaces.Box(0, 5000, (1,))

    def reset(self, seed=None):
        self.pressure, self.steps = np.random.default_rng(seed).uniform(1.9e5, 2.1e5), 0
        return np.float32([self.pressure]), {}

    def step(self, action):
        self.pressure, self.steps = self.pressure + 2000 - float(action[0]), self.steps + 1
        return np.float32([self.pressure]), -abs(self.pressure - 2e5), False, self.steps == 20, {}


@pytest.mark.parametrize("learner", ["es", "ppo"])
def test_quantities_far_from_unit_scale_are_learnt(learner):
    # Doing nothing gives about -130,000, and the best policy about -7,000.
    assert Policy(learner=learner, budget=80_000, n_jobs=1).fit(Tank).score() > -20_000


@pytest.mark.parametrize("learner", ["cma", "neat"])
def test_a_game_of_the_users_own_keeps_its_best_network(learner):
    scores = []

    def play(network):
        answers = network([[0, 0], [0, 1], [1, 0], [1, 1]])[:, 0]
        scores.append(-float(np.square(answers - [0, 1, 1, 0]).sum()))
        return scores[-1]

    policy = Policy(4, learner=learner, budget=5000, n_jobs=1).fit(NetworkFitness(play, 2, 1))
    assert policy.cost_ == len(scores) <= 5000
    assert -0.1 < max(scores) == pytest.approx(policy.score(), rel=1e-12)


def test_a_time_limit_bootstraps_and_a_terminal_step_does_not():
    rewards, values, following = np.ones((3, 3)), np.full((3, 3), 2.0), np.full((3, 3), 10.0)
    terminated, ended = np.zeros((2, 3, 3), bool)
    ended[1, 1:], terminated[1, 2] = True, True  # The second is cut off, and the third ends.
    found = advantages(rewards, values, following, terminated, ended, 0.5, 0.5)
    assert found.T.tolist() == [[5.25, 5, 4], [5, 4, 4], [3.75, -1, 4]]


def test_the_slopes_are_those_of_the_clipped_objective():
    rng, choices = np.random.default_rng(0), np.array([[1, 4]])
    means, samples = rng.normal(size=(2, 40, 4)).astype(np.float32)
    gains, width = rng.normal(size=40), np.array([-0.3, 0, 0, 0])

    def likelihoods(means, width):
        chosen = special.log_softmax(means[:, 1:], 1)[range(40), samples[:, 1:].argmax(1)]
        return (
            chosen
            + stats.norm.logpdf(samples[:, 0], means[:, 0], np.exp(width[0]))
            + np.log(2 * np.pi) / 2
        )

    def objective(means, width):
        ratio = np.exp(likelihoods(means, width) - old)
        entropy = stats.entropy(special.softmax(means[:, 1:], 1), axis=1) + width[0]
        return np.minimum(ratio * gains, ratio.clip(0.8, 1.2) * gains) + 0.1 * entropy

    old = likelihoods(means.astype(float), width) + rng.normal(0, 0.3, 40)
    _, slopes, by_width = surrogate(means, samples, width, choices, old, gains, 0.2, 0.1)
    here = objective(means.astype(float), width)
    expected = [(objective(means + 1e-7 * x, width) - here) / 1e-7 for x in np.eye(4)]
    np.testing.assert_allclose(slopes, np.transpose(expected), atol=1e-4)
    wider = objective(means.astype(float), width + 1e-7)
    assert by_width[0] == pytest.approx((wider - here).mean() / 1e-7, abs=1e-4)


def test_the_commands_compare_fit_and_play(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = cli("compare", "CartPole-v1", "--repeats", 2, "--jobs", 1, "--out", "r")
    assert "environment steps" in done.out
    trials = pd.read_csv("r/trials.csv").set_index("learner")
    assert trials["test_return"]["random-policy"].max() < 40
    assert (trials["cost_to_solve"]["ppo"] < trials["cost"]["ppo"]).all()
    assert "solved it" in (tmp_path / "r/report.html").read_text()
    assert "solved" in cli("fit", "double-pole", "--learner", "cma", "--out", "p.evoann").out
    for _ in range(2):
        assert cli("play", "p.evoann", "--out", "p.gif").code == 0
    with Image.open("p.gif") as animation:
        assert animation.n_frames > 400
    assert cli("play", "p.evoann", "--out", "p.evoann").code == 2


def test_each_learner_gets_its_own_network_unless_one_is_given():
    def make():
        return gymnasium.make("Pendulum-v1")

    def sizes(**options):
        policies = (Policy(learner=x, budget=500, n_jobs=1, **options) for x in ("es", "ppo"))
        return [policy.fit(make).n_hidden_ for policy in policies]

    assert (sizes(), sizes(hidden=3)) == ([0, 128], [3, 3])
    assert Policy(budget=1e6, max_steps=1, n_jobs=1).fit(make).n_hidden_ == 16
    assert Policy(budget=500).fit("Pendulum-v1").n_hidden_ == 16


@pytest.mark.parametrize("learner", ["es", "cma", "ppo"])
def test_a_warm_start_keeps_what_a_loaded_policy_had_learnt(learner, tmp_path):
    Policy(hidden=4).fit("CartPole-v1").save(tmp_path / "p.evoann")
    policy = evoann.load(tmp_path / "p.evoann")
    policy.learner, policy.budget, policy.warm_start = learner, 30_000, True
    assert policy.fit("CartPole-v1").score() > 475
    policy.hidden = 5
    with pytest.raises(InputError, match="same layered network"):
        policy.fit("CartPole-v1")


def test_predict_takes_rows_and_refuses_what_is_no_observation():
    policy = Policy(budget=3000).fit("Pendulum-v1")
    rows = np.random.default_rng(0).normal(size=(5, 3))
    np.testing.assert_array_equal(policy.predict(rows), [policy.predict(row) for row in rows])
    for wrong in (gymnasium.make("Pendulum-v1").reset(), [1, 2], "left"):
        with pytest.raises(InputError):
            policy.predict(wrong)


def test_task_options_reach_the_environment_from_flags_files_and_saved_policies(cli, tmp_path):
    out, study = tmp_path / "p.evoann", tmp_path / "study.toml"
    flags = "--task-option", "max_episode_steps=3", "--budget", 500, "--jobs", 1
    assert cli("fit", "MountainCar-v0", *flags, "--out", out).code == 0
    assert evoann.load(out).score(2) == -3
    study.write_text(
        'data = ["MountainCar-v0"]\nlearners = ["es"]\nbudget = 300\n'
        "task_options = {max_episode_steps = 4}"
    )
    trials = evoann.run(study, n_jobs=1).trials
    assert trials["test_return"].tolist() == [-4] * 15
    assert trials["simulator"].str.startswith("Gymnasium").all()
    with pytest.raises(InputError, match="task_options"):
        Policy(task_options={"g": print}).fit("Pendulum-v1")
    with pytest.raises(InputError, match="colour"):
        Policy(task_options={"colour": 1}).fit("Pendulum-v1")


def test_es_starts_afresh_from_the_pendulums_local_optimum():
    assert all(Policy(random_state=s).fit("Pendulum-v1").cost_ < 2e7 for s in (0, 6))


def test_an_environment_that_cannot_render_says_so(tmp_path):
    policy = Policy(budget=500, n_jobs=1).fit(Tank)
    with pytest.raises(InputError, match="render_mode"):
        evoann.play(policy, tmp_path / "tank.gif")
