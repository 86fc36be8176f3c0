"""The peers on control tasks."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np


def baselines_rate(name: str, steps: int) -> float:
    """With evoann's numbers of environments, steps, epochs and rows, and the same two networks."""
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env

    rates = []
    for threads in (1, 2):
        torch.set_num_threads(threads)
        networks = {"net_arch": {"pi": [16], "vf": [64, 64]}}
        options = {"n_steps": 128, "batch_size": 256, "n_epochs": 10, "policy_kwargs": networks}
        model = PPO("MlpPolicy", make_vec_env(name, 16), device="cpu", **options).learn(1)
        start = time.perf_counter()
        rates.append(model.learn(steps).num_timesteps / (time.perf_counter() - start))
    return max(rates)


def _sac(algorithm: type, name: str, units: int, batch: int, **options: object) -> Callable:
    """`learn(steps)`. Its 256 updates come in one call, which is the fastest way for SBX."""
    from stable_baselines3.common.env_util import make_vec_env

    options |= {"train_freq": 16, "gradient_steps": 256, "learning_starts": 0, "batch_size": batch}
    options |= {"policy_kwargs": {"net_arch": [units, units]}, "buffer_size": 100_000}
    model = algorithm("MlpPolicy", make_vec_env(name, 16), **options)
    return partial(model.learn, reset_num_timesteps=False)


def baselines_sac(name: str, units: int, batch: int, threads: int) -> Callable:
    import torch
    from stable_baselines3 import SAC

    torch.set_num_threads(threads)
    return _sac(SAC, name, units, batch, device="cpu")


def sbx_sac(name: str, units: int, batch: int) -> Callable:
    from sbx import SAC

    return _sac(SAC, name, units, batch)


def evosax_rate(name: str, population: int, generations: int) -> float:
    """Open-ES, with the environment's own step, which does not pay for automatic resets."""
    import gymnax
    import jax
    import jax.numpy as jnp
    import optax
    from evosax.algorithms import Open_ES

    environment, settings = gymnax.make(name)
    n_inputs = environment.observation_space(settings).shape[0]
    is_choice = name != "Pendulum-v1"
    n_outputs = environment.num_actions if is_choice else 1
    shapes = [(n_inputs, 16), (16,), (16, n_outputs), (n_outputs,)]
    start = [0.3 * jax.random.normal(jax.random.key(at), x) for at, x in enumerate(shapes)]
    strategy = Open_ES(population, start, optimizer=optax.adam(0.1), std_schedule=lambda _: 0.3)

    def episode(weights: list, key: jax.Array) -> tuple:
        def step(carried: tuple, _: None) -> tuple:
            seen, state, is_live, total, steps = carried
            outputs = jnp.tanh(seen @ weights[0] + weights[1]) @ weights[2] + weights[3]
            action = outputs.argmax() if is_choice else 2 * jnp.tanh(outputs)
            seen, state, reward, *ends, _ = environment.step_env(key, state, action, settings)
            still = is_live * (1 - ends[0])
            return (seen, state, still, total + is_live * reward.squeeze(), steps + is_live), None

        first = (*environment.reset_env(key, settings), 1.0, 0.0, 0.0)
        return jax.lax.scan(step, first, length=settings.max_steps_in_episode)[0][3:]

    def generation(state: object, key: jax.Array) -> tuple:
        ask, play, tell = jax.random.split(key, 3)
        members, state = strategy.ask(ask, state, strategy.default_params)
        totals, steps = jax.vmap(episode)(members, jax.random.split(play, population))
        return strategy.tell(tell, members, -totals, state, strategy.default_params)[0], steps.sum()

    @jax.jit
    def run(key: jax.Array) -> tuple:
        state = strategy.init(key, start, strategy.default_params)
        return jax.lax.scan(generation, state, jax.random.split(key, generations))

    rates = []
    for seed in range(4):  # The first one compiles.
        began = time.perf_counter()
        steps = np.asarray(jax.block_until_ready(run(jax.random.key(seed)))[1], float).sum()
        rates.append(steps / (time.perf_counter() - began))
    return float(np.median(rates[1:]))


def numpy_loop(environment: object, steps: int) -> int:
    rng, done = np.random.default_rng(0), 0
    while done < steps:
        seen, is_over = environment.reset(seed=done)[0], False
        first, second = rng.normal(size=(len(seen), 16)), rng.normal(size=(16, 3))
        while not is_over:
            seen, _, *ends, _ = environment.step(int((np.tanh(seen @ first) @ second).argmax()))
            done, is_over = done + 1, any(ends)
    return done
