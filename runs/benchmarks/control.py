"""Control beside evosax with gymnax, Stable-Baselines3 and a plain numpy loop.

Speeds are live environment steps a second over whole runs, with 16 tanh units. evosax runs whole
generations under jit and scan, on all cores. Policies are judged in Gymnasium's own environments.
"""

import time
from functools import partial

import gymnasium
import measure
import numpy as np
from peers import control as peers

import evoann
from evoann.control.built_in import BUILT_IN
from evoann.learners import ES

PPO_BUDGETS = {"CartPole-v1": 100_000, "Acrobot-v1": 500_000, "Pendulum-v1": 300_000}
POPULATION = 128


def judged(policy: evoann.Policy, name: str, episodes: int) -> float:
    return policy.score(episodes, partial(gymnasium.make, name), seed=1)


def rate(task: object, **options: object) -> float:
    seconds, policy = measure.timed(lambda: evoann.Policy(**options).fit(task))
    return policy.cost_ / seconds


def defaults(seeds: range, episodes: int) -> None:
    rows = []
    for name in (name for name in BUILT_IN if name[0].isupper()):
        runs = [measure.timed(partial(evoann.Policy(random_state=s).fit, name)) for s in seeds]
        returns = [judged(policy, name, episodes) for _, policy in runs]
        rows.append(
            {"task": name, "solved at": BUILT_IN[name].solved_at, "worst return": min(returns)}
            | {"median steps": np.median([policy.cost_ for _, policy in runs])}
            | {"most seconds": max(seconds for seconds, _ in runs)}
        )
    measure.print_table("Policy() with its defaults", rows)


def ppo(seeds: range, episodes: int, share: float) -> None:
    rows = []
    for name, budget in PPO_BUDGETS.items():
        options = {"learner": "ppo", "budget": budget * share}
        returns = [
            judged(evoann.Policy(random_state=s, **options).fit(name), name, episodes)
            for s in seeds
        ]
        ours, theirs = rate(name, **options), peers.baselines_rate(name, int(40_000 * share))
        in_python = rate(partial(gymnasium.make, name), **options)
        rows.append(
            {"task": name, "steps": budget, "worst return": min(returns)}
            | measure.versus(ours, {"Stable-Baselines3": theirs}, rates=True)
            | {"ratio in Gymnasium's environment": in_python / theirs}
        )
    measure.print_table("PPO, steps a second", rows)


def evolution(generations: int) -> None:
    rows = []
    for name in PPO_BUDGETS:
        options = {"learner": ES(population=POPULATION), "budget": 1e12, "max_steps": generations}
        ours = np.median([rate(name, **options) for _ in range(5)])
        theirs = peers.evosax_rate(name, POPULATION, generations)
        rows.append({"task": name} | measure.versus(ours, {"evosax": theirs}, rates=True))
    measure.print_table("es, live steps a second", rows)


def in_python(budget: int) -> None:
    make = partial(gymnasium.make, "Acrobot-v1")
    rates = {f"{jobs} core": rate(make, budget=budget, n_jobs=jobs) for jobs in (1, 2)}
    start = time.perf_counter()
    rates["numpy loop"] = peers.numpy_loop(make(), budget // 10) / (time.perf_counter() - start)
    measure.print_table("es on Gymnasium's own Acrobot, steps a second", [rates])


def poles(seeds: range) -> None:
    rows = []
    for name in ("double-pole", "double-pole-no-velocity"):
        for learner, hidden in (("cma", 16), ("cma", 6), ("neat", 16)):
            runs = [evoann.Policy(hidden, learner=learner, random_state=s).fit(name) for s in seeds]
            episodes = [run.model_.training["episodes"] for run in runs]
            rows.append(
                {"task": name, "learner": learner, "hidden": np.mean([x.n_hidden_ for x in runs])}
                | {"mean episodes": np.mean(episodes), "median": np.median(episodes)}
                | {"failures": sum(run.stop_reason_ != "solved" for run in runs)}
            )
    measure.print_table(f"The double pole, {len(seeds)} seeds", rows)


if __name__ == "__main__":
    quick = measure.arguments(__doc__).quick
    evoann.Policy(learner="ppo", budget=5000).fit("CartPole-v1")
    evolution(3 if quick else 300)
    defaults(range(1 if quick else 5), 2 if quick else 100)
    ppo(range(1 if quick else 5), 2 if quick else 100, 0.1 if quick else 1)
    in_python(10_000 if quick else 500_000)
    poles(range(1 if quick else 50))
    measure.print_machine("evosax", "gymnax", "stable-baselines3", "gymnasium")
