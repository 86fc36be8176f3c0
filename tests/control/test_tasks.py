"""The compiled tasks against Gymnasium's, and spaces of every kind."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from evoann import InputError, Policy
from evoann.control.built_in import BUILT_IN
from evoann.control.spaces import Space
from evoann.control.task import Policies
from evoann.network.architecture import Architecture
from evoann.network.circuit import Stepper, circuit_of
from evoann.network.forward import outputs

FIRST = np.zeros(1, int)


@pytest.mark.parametrize("name", [name for name in BUILT_IN if name[0].isupper()])
def test_each_step_agrees_with_gymnasium(name):
    task, theirs, rng = BUILT_IN[name], gymnasium.make(name), np.random.default_rng(0)
    assert (task.step_limit, task.actions) == (
        theirs.spec.max_episode_steps,
        Space.of(theirs.action_space),
    )
    lanes, ends = task.environments(1), 0
    # States from all over the space, so that walls, clips and terminal steps all occur.
    reach = {"Car": [2.5, 3, 0.22, 3], "Acr": [3.14, 3.14, 6, 12], "Pen": [9, 8]}.get(name[:3])
    for _ in range(1500):
        theirs.reset(seed=0)
        state = (
            rng.uniform(-1, 1, len(reach)) * reach
            if reach
            else rng.uniform([-1.2, -0.07], [0.6, 0.07])
        )
        lanes.state[: len(state), 0] = state
        theirs.unwrapped.state = lanes.state[: len(state), 0].astype(float)
        chosen = rng.normal(0, 2, (1, task.actions.size)).astype(np.float32)
        seen, reward, terminated, _ = lanes.step(chosen)
        expected = theirs.step(task.actions.action(chosen[0]))
        np.testing.assert_allclose(seen[0], expected[0], atol=2e-4 if "Acro" in name else 5e-6)
        assert (reward[0], terminated[0]) == (pytest.approx(expected[1], abs=2e-5), expected[2])
        ends += terminated[0]
    assert bool(ends) == (name != "Pendulum-v1")


def test_the_double_pole_gives_the_published_figures():
    lanes = BUILT_IN["double-pole"].environments(1)
    lanes.reset(FIRST, FIRST)
    expected = [0.001936, 0.193608, 0.067307, -0.269419, -0.029169, -2.930648]
    assert lanes.step(np.full((1, 1), 30))[0][0] == pytest.approx(expected, abs=3e-6)
    lanes.reset(FIRST, FIRST)
    assert [lanes.step(np.zeros((1, 1)))[2][0] for _ in range(23)] == [False] * 22 + [True]


@pytest.mark.parametrize("recurrent", [None, "elman", "jordan"])
def test_a_circuit_steps_as_the_layered_kernels_read_a_window(recurrent):
    rng, steps = np.random.default_rng(0), 4 if recurrent else 1
    whole = Architecture(3 * steps, (5, 4), 2, recurrent=recurrent, steps=steps)
    genome, window = whole.random_genomes(rng, 1)[0], rng.normal(size=(steps, 3))
    network = Stepper(circuit_of(Architecture(3, (5, 4), 2, recurrent=recurrent)), genome)
    for _ in range(2):
        expected = outputs(whole, genome, window.reshape(1, -1))[0]
        np.testing.assert_allclose(network(window)[-1], expected, atol=1e-6)
        network.reset()


@pytest.mark.parametrize("name", ["CartPole-v1", "double-pole-no-velocity"])
def test_lanes_that_are_refilled_give_what_single_episodes_do(name):
    task, rng = BUILT_IN[name], np.random.default_rng(0)
    shape = Architecture(task.observations.size, (4,), task.actions.size, recurrent="elman")
    scaling = np.array([[0.0], [3.0]], np.float32).repeat(shape.n_inputs, axis=1)
    policies, players = (
        Policies(circuit_of(shape), shape.random_genomes(rng, 100), scaling),
        np.arange(100),
    )
    found, lanes = task.play(policies, players, players, 300, 2), task.environments(1)
    for player in players:
        network, steps = Stepper(policies.circuit, policies.weights[player], scaling), 1
        seen = lanes.reset(FIRST, player[None])
        while not (answer := lanes.step(network(seen)))[2][0] and steps < 300:
            seen, steps = answer[0], steps + 1
        assert found.steps[player] == steps


class Echo(gymnasium.Env):
    """It never ends, and checks every action."""

    def __init__(self, space):
        self.observation_space = self.action_space = space

    def reset(self, seed=None):
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        return action, 1.0, False, False, {}


SPACES = [
    spaces.Discrete(3, start=-5),
    spaces.MultiDiscrete([2, 4], start=[1, -1]),
    spaces.MultiBinary(3),
    spaces.Box(np.float32([-1, 0, -np.inf, 0.1]), np.float32([300, np.inf, np.inf, 0.3])),
    spaces.Box(0, 9, (2, 2), int),
    spaces.Dict(a=spaces.Discrete(2), b=spaces.Tuple([spaces.Box(0, 1), spaces.Discrete(3)])),
]


@pytest.mark.parametrize("learner", ["es", "ppo"])
@pytest.mark.parametrize("space", SPACES, ids=str)
def test_every_space_gets_legal_actions_and_an_endless_episode_a_cap(space, learner):
    policy = Policy(hidden=2, learner=learner, budget=3500, n_jobs=1).fit(lambda: Echo(space))
    assert policy.score(1) == 1000


def test_what_cannot_be_run_is_refused_in_plain_words():
    class Old(Echo):
        def step(self, action):
            return super().step(action)[:4]

    with pytest.raises(InputError, match="old Gym interface"):
        Policy().fit(lambda: Old(SPACES[0]))
    with pytest.raises(InputError, match="fixed size"):
        Policy().fit(lambda: Echo(spaces.Sequence(SPACES[0])))
    with pytest.raises(InputError, match="CartPol"):
        Policy().fit("CartPol-v1")
