"""MuJoCo and Box2D, in envpool and in Gymnasium. These need the extras `mujoco` and `box2d`."""

import gymnasium
import numpy as np
import pytest

import evoann
from evoann import InputError, Policy
from evoann.control.in_python import make_gymnasium
from evoann.control.sources import task_of
from evoann.control.task import Policies
from evoann.network.architecture import Architecture
from evoann.network.circuit import circuit_of
from evoann.training import monitor
from evoann.training.fingerprint import fingerprint

envpool = pytest.importorskip("envpool")
pytest.importorskip("mujoco")
pytest.importorskip("Box2D")


def policies_for(task, count, bonus=0.0):
    shape = Architecture(task.observations.size, (3,), task.actions.size, recurrent="elman")
    scaling = np.array([[0.0], [1.0]], np.float32).repeat(shape.n_inputs, axis=1)
    weights = shape.random_genomes(np.random.default_rng(0), count)
    return Policies(circuit_of(shape), weights, scaling, bonus)


def test_envpool_gives_gymnasiums_episodes_from_the_same_start():
    task = task_of("Hopper-v5", {"reset_noise_scale": 0.0, "ctrl_cost_weight": 0.1})
    assert task.simulator.startswith("envpool")
    assert task.for_testing().simulator.startswith("Gymnasium")
    policies, players = policies_for(task, 40, bonus=1.0), np.arange(40)
    ours, theirs = (x.play(policies, players, players, 20, 1) for x in (task, task.for_testing()))
    assert 0 < ours.is_cut.sum() < 40
    for found, expected in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-3)


def test_an_episode_depends_on_its_seed_and_not_on_its_company():
    task = task_of("LunarLander-v3")
    policies, players = policies_for(task, 6), np.arange(6)
    together = task.play(policies, players, players, 1000, 1).returns
    alone = [
        task.play(policies, players[[at]], players[[at]], 1000, 1).returns[0] for at in players
    ]
    assert together.tolist() == alone


def test_envpool_is_used_only_for_the_same_task():
    assert task_of("LunarLander-v3", {"continuous": True}).simulator.startswith("envpool")
    assert task_of("LunarLander-v3", {"gravity": -5.0}).simulator.startswith("Gymnasium")
    assert task_of(lambda: gymnasium.make("Hopper-v5")).simulator.startswith("Gymnasium")


@pytest.mark.filterwarnings("ignore:.*precision lowered")
@pytest.mark.parametrize("learner", ["es", "ppo"])
def test_a_users_own_pool_trains(learner):
    pool = envpool.make_gymnasium("CartPole-v1", num_envs=16, num_threads=1)
    policy = Policy(learner=learner, budget=60_000, n_jobs=1).fit(pool)
    assert policy.score(20, task="CartPole-v1") > 150


def test_an_instance_that_copying_would_change_is_refused():
    lander = gymnasium.make("LunarLander-v3")
    assert task_of(lander).name == "LunarLander-v3"
    lander.unwrapped.gravity = -3.0
    with pytest.raises(InputError, match="Give a function"):
        Policy().fit(lander)


def test_a_change_that_random_steps_do_not_show_is_refused_too():
    hopper = gymnasium.make("Hopper-v5")
    hopper.unwrapped._healthy_state_range = (-50.0, 50.0)
    with pytest.raises(InputError, match="_healthy_state_range"):
        task_of(hopper)


def test_a_saved_policy_keeps_its_options(tmp_path):
    options = {"continuous": True, "max_episode_steps": 20}
    policy = Policy(budget=2000, task_options=options, n_jobs=1).fit("LunarLander-v3")
    policy.save(tmp_path / "lander.evoann")
    loaded = evoann.load(tmp_path / "lander.evoann")
    assert loaded.task_options == options
    np.testing.assert_array_equal(loaded.returns(3), policy.returns(3))
    assert evoann.play(loaded, tmp_path / "lander.gif").steps == 20


def test_cpu_seconds_include_envpools_thread(monkeypatch):
    monkeypatch.setattr(monitor, "thread_time", lambda: 0.0)
    options = {"max_episode_steps": 5}
    results = evoann.compare(
        "LunarLander-v3", learners=["es"], budget=500, repeats=1, n_jobs=1, task_options=options
    )
    assert results.trials.set_index("learner").loc["es", "seconds"] > 0


def test_pools_with_other_options_have_other_fingerprints():
    pools = [envpool.make_gymnasium("Hopper-v5", ctrl_cost_weight=x) for x in (0.1, 0.1, 0.2)]
    first, same, other = (fingerprint(task_of(pool).identity()) for pool in pools)
    assert first == same != other


def test_mujoco_does_not_repeat_its_warnings_about_a_model(capfd):
    mujoco = pytest.importorskip("mujoco")
    make_gymnasium("HalfCheetah-v5").close()
    assert capfd.readouterr() == ("", "")
    assert mujoco.get_mju_user_warning() is None
