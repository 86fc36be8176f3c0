"""Soft actor-critic, against a float64 reference and on small tasks."""

import numpy as np
import pytest
from scipy import stats

from evoann import InputError, Policy
from evoann.compute.threads import task_board
from evoann.learners import SAC
from evoann.learners.gradient.rollouts import Rollout
from evoann.learners.gradient.sac import transitions
from evoann.learners.gradient.sac_update import Network, update
from evoann.network.architecture import Architecture
from evoann.network.kernels.circuits import LARGEST_INPUT
from evoann.network.kernels.epochs import GRADIENT, WEIGHTS
from tests import reference


def numerical_gradient(loss, genome):
    steps = 1e-6 * np.eye(len(genome))
    return np.array([(loss(genome + x) - loss(genome - x)) / 2e-6 for x in steps])


@pytest.mark.parametrize(
    ("hidden", "activation", "bias", "critic_hidden", "n_actions", "size"),
    [((7, 5), "tanh", True, (9, 6), 3, 88), ((), "tanh", False, (5,), 1, 8),
     ((4,), "relu", True, (), 2, 64), ((3,), "tanh", True, (4,), 1, 712)],
)  # fmt: skip
def test_an_update_follows_the_gradients_of_the_papers_losses(
    hidden, activation, bias, critic_hidden, n_actions, size
):
    rng, n_inputs, alpha, reward_scale, rate = np.random.default_rng(size), 4, 0.3, 0.7, 0.01
    actor_net = Architecture(n_inputs, hidden, 2 * n_actions, activation, bias=bias)
    critic_net = Architecture(n_inputs + n_actions, critic_hidden, 1, "relu")
    genome = actor_net.random_genomes(rng, 1, scale=0.4)[0]
    starts, old_targets = critic_net.random_genomes(rng, 4).reshape(2, 2, -1)
    actor = Network.of(actor_net, genome, rate, size, 2)
    critics = [Network.of(critic_net, x, rate, size, 2) for x in starts]
    targets = np.array([Network.of(critic_net, x, 0, size, 2).state[WEIGHTS] for x in old_targets])
    replay = rng.normal(size=(200, 2 * n_inputs + n_actions + 2)).astype(np.float32)
    rows, temperature = rng.integers(200, size=size), np.array([np.log(alpha), 0, 0, 0])
    replay[rows[0], 0] = 1e6  # It must be clipped, as the policy's inputs are.
    scaling = rng.uniform(0.5, 1.5, (2, n_inputs)).astype(np.float32)
    noise = rng.standard_normal((2, size, n_actions), np.float32)
    by_block = np.hstack(
        [x.swapaxes(1, 2).reshape(2, -1) for x in np.split(noise, range(64, size, 64), 1)]
    )
    update(
        task_board(2),
        actor, *critics, targets, temperature, replay, rows[None], np.ascontiguousarray(by_block),
        scaling, np.array([True]), reward_scale, -1.0, 0.25, rate,
    )  # fmt: skip

    edges = np.cumsum([n_inputs, n_actions, n_inputs, 1])
    seen, actions, later, rewards, discounts = np.split(replay[rows].astype(float), edges, 1)
    seen, later = (
        np.clip((x - scaling[0]) * scaling[1], -LARGEST_INPUT, LARGEST_INPUT) for x in (seen, later)
    )

    def sample(genome, inputs, noise):
        means, log_stds = np.split(reference.outputs(actor_net, genome, inputs), 2, 1)
        assert -10 < log_stds.min() < log_stds.max() < 2  # Within the limits.
        u = means + np.exp(log_stds) * noise
        density = stats.norm.logpdf(u, means, np.exp(log_stds)) + 2 * np.log(np.cosh(u))
        return np.tanh(u), density.sum(1, keepdims=True)

    def values(genomes, inputs, actions):
        return [reference.outputs(critic_net, x, np.hstack([inputs, actions])) for x in genomes]

    next_actions, log_pi = sample(genome, later, noise[0])
    future = np.minimum(*values(old_targets, later, next_actions)) - alpha * log_pi
    wanted = reward_scale * rewards + discounts * future
    for critic, start in zip(critics, starts, strict=True):
        expected = numerical_gradient(
            lambda x: ((values([x], seen, actions)[0] - wanted) ** 2).sum() / 2, start.astype(float)
        )
        np.testing.assert_allclose(critic.state[GRADIENT, : len(start)], expected, 1e-3, 1e-3)

    trained = np.array([x.state[WEIGHTS, : critic_net.n_genes] for x in critics])
    followed = 0.75 * old_targets + 0.25 * trained
    np.testing.assert_allclose(targets[:, : critic_net.n_genes], followed, atol=1e-6)

    def actor_loss(genome):
        actions, log_pi = sample(genome, seen, noise[1])
        return (alpha * log_pi - np.minimum(*values(trained, seen, actions))).sum()

    expected = numerical_gradient(actor_loss, genome.astype(float))
    np.testing.assert_allclose(actor.state[GRADIENT, : len(genome)], expected, 1e-3, 1e-3)
    # Adam's first step moves each weight by the rate, against its gradient.
    moved = actor.state[WEIGHTS, : len(genome)] - genome
    np.testing.assert_allclose(moved, -rate * np.sign(expected), atol=1e-4)
    excess_entropy = 1 - sample(genome, seen, noise[1])[1].mean()
    assert temperature[1] == pytest.approx(0.1 * excess_entropy, rel=1e-4)
    assert temperature[0] == pytest.approx(np.log(alpha) - rate * np.sign(excess_entropy))


def test_a_time_limit_keeps_the_later_value_and_a_termination_does_not():
    # In step 1, the first episode goes on, the second is cut off, and the third terminates.
    seen = np.arange(4.0).repeat(3).reshape(4, 3, 1)
    terminated, ended = np.zeros((2, 4, 3), bool)
    ended[1, 1:], terminated[1, 2] = True, True
    rollout = Rollout(seen, 0 * seen, np.full((4, 3), 8.0), seen + 1, terminated, ended)
    later, totals, weights = transitions(rollout, 0.5, 3).reshape(4, 3, 5).T[2:].tolist()
    assert later == [[3, 4, 4, 4], [2, 2, 4, 4], [2, 2, 4, 4]]
    assert totals == [[14, 14, 12, 8], [12, 8, 12, 8], [12, 8, 12, 8]]
    assert weights == [[0.125, 0.125, 0.25, 0.5], [0.25, 0.5, 0.25, 0.5], [0, 0, 0.25, 0.5]]


def test_it_swings_the_pendulum_up_in_few_steps():
    assert Policy(learner="sac", budget=20_000).fit("Pendulum-v1").score() > -200


def test_the_number_of_threads_does_not_change_the_policy():
    learner = SAC(batch_size=200, warm_up=0)
    one, two = (Policy(learner=learner, budget=3000, n_jobs=n).fit("Pendulum-v1") for n in (1, 2))
    np.testing.assert_array_equal(one.history_["train_return"], two.history_["train_return"])
    np.testing.assert_array_equal(one.genome_, two.genome_)


def test_discrete_actions_are_refused():
    with pytest.raises(InputError, match="sac needs continuous actions"):
        Policy(learner=SAC()).fit("CartPole-v1")
