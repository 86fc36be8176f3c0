"""Evolution on Box2D and MuJoCo: the returns of `Policy()`, and its speed beside bare envpool.

By default it measures speed alone, in about a minute. `--returns` trains on every task with three
seeds, which takes about 12 CPU minutes. It needs Linux and the extras `mujoco` and `box2d`.
"""

import os
import time
from importlib.util import find_spec

import measure
import numpy as np

import evoann

BUDGETS = {
    "Swimmer-v5": 300_000,
    "LunarLander-v3": 1_000_000,
    "Hopper-v5": 1_000_000,
    "HalfCheetah-v5": 1_000_000,
}
UNSEEN = ["Walker2d-v5", "BipedalWalker-v3", "InvertedDoublePendulum-v5"]
"""These played no part in choosing the defaults."""
COPIES = 16


def bare_rate(name: str, steps: int) -> float:
    """Steps a CPU second with random actions and no learner, in a pool as large as a population."""
    import envpool

    pool = envpool.make_gymnasium(name, num_envs=COPIES, num_threads=1, seed=0)
    pool.action_space.seed(0)
    actions = np.array([[pool.action_space.sample() for _ in range(COPIES)] for _ in range(100)])
    pool.reset()
    start = time.process_time()
    for step in range(steps // COPIES):
        pool.step(actions[step % len(actions)])
    return steps / (time.process_time() - start)


def rates(steps: int) -> None:
    rows, cores = [], os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])  # Otherwise envpool's own thread takes a second core.
    for name in BUDGETS:
        evoann.Policy(max_steps=1, n_jobs=1).fit(name)  # Imports and compiles.
        start = time.process_time()
        policy = evoann.Policy(budget=steps, n_jobs=1).fit(name)
        ours, bare = policy.cost_ / (time.process_time() - start), bare_rate(name, steps // 4)
        rows.append({"task": name, "whole run": ours, "bare envpool": bare, "ratio": ours / bare})
    os.sched_setaffinity(0, cores)
    measure.print_table("Steps a CPU second, on one core", rows)


def returns(budgets: dict[str, int], seeds: range, episodes: int) -> None:
    rows = []
    for name, budget in budgets.items():
        policies = (evoann.Policy(budget=budget, random_state=seed).fit(name) for seed in seeds)
        found = [round(policy.score(episodes)) for policy in policies]
        each = ", ".join(map(str, found))
        rows.append({"task": name, "steps": budget, "median": np.median(found), "each seed": each})
    measure.print_table(f"Mean return of Policy() over {episodes} episodes in Gymnasium", rows)


def main() -> None:
    parser = measure.parser(__doc__)
    parser.add_argument("--returns", action="store_true", help="also train to the full budgets")
    args = parser.parse_args()
    if not all(map(find_spec, ("envpool", "mujoco", "Box2D"))):
        print('Skipped: run pip install "evoann[mujoco,box2d]".')
        return
    rates(20_000 if args.quick else 300_000)
    if args.returns:
        returns(BUDGETS, range(100, 103), 20)  # The defaults were chosen with other seeds.
        returns(dict.fromkeys(UNSEEN, 1_000_000), range(1), 20)


if __name__ == "__main__":
    main()
