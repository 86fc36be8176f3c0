"""sac's speed beside Stable-Baselines3 and SBX, or with --returns, what ppo and sac learn.

Speeds are environment steps a second on HalfCheetah. All three libraries step 16 environments and
take one update of the actor and of both critics for each step, on equal ReLU networks and batches.
Compiling and the first steps are left out.

Returns are those of `Policy(learner=..., budget=...)` with every other setting at its default.
Each policy plays new episodes in Gymnasium's own environment. That part takes about half an hour.
"""

import time
from collections.abc import Callable
from functools import partial

import gymnasium
import measure
import numpy as np
from peers import control as peers

import evoann
from evoann.learners import SAC

SPEED_TASK = "HalfCheetah-v5"
ROUND = 256
"""The steps, and so the updates, in one round of acting and training."""
SHAPES = [(64, 128), (64, 256), (256, 256)]
"""The units in each of two hidden layers, and the batch size."""
RUNS = [
    ("ppo", "LunarLander-v3", 500_000),
    ("ppo", "Hopper-v5", 1_000_000),
    ("ppo", "HalfCheetah-v5", 1_000_000),
    ("sac", "Hopper-v5", 300_000),
    ("sac", "HalfCheetah-v5", 300_000),
]
HELD_OUT = ["Walker2d-v5", "BipedalWalker-v3", "InvertedDoublePendulum-v5"]
"""No default was chosen on these tasks."""


def clocks() -> np.ndarray:
    return np.array([time.perf_counter(), time.process_time()])


def our_rates(units: int, batch: int, rounds: int) -> np.ndarray:
    """Steps for each second, and for each CPU second. Validation episodes cost time here too."""
    learner = SAC(critic=(units, units), batch_size=batch, actor_delay=1, lookahead=1, warm_up=0)
    learner = learner.with_settings(environments=16)
    times: list[np.ndarray] = []
    options = {"max_steps": rounds + 2, "callbacks": lambda *_: times.append(clocks())}
    options |= {"activation": "relu", "learner": learner, "budget": 300_000}
    evoann.Policy((units, units), **options).fit(SPEED_TASK)
    return rounds * ROUND / (times[-1] - times[1])


def peer_rates(learn: Callable[[int], object], rounds: int) -> np.ndarray:
    learn(2 * ROUND)
    start = clocks()
    learn(rounds * ROUND)
    return rounds * ROUND / (clocks() - start)


def speeds(quick: bool) -> None:
    rows = []
    for units, batch in SHAPES[:1] if quick else SHAPES:
        rounds = 1 if quick or units > 64 else 4
        ours = our_rates(units, batch, 8 * rounds)
        setting = SPEED_TASK, units, batch
        baselines = [peer_rates(peers.baselines_sac(*setting, x), rounds) for x in (1, 2)]
        sbx = peer_rates(peers.sbx_sac(*setting), 2 * rounds)
        for clock, name in enumerate(["wall", "CPU"]):
            row = {"networks": f"{units}-{units}", "batch": batch, "clock": name}
            row["evoann"] = ours[clock]
            for peer, rates in [("Stable-Baselines3", np.max(baselines, axis=0)), ("SBX", sbx)]:
                row |= {peer: rates[clock], f"ratio to {peer}": ours[clock] / rates[clock]}
            rows.append(row)
    measure.print_table("sac, steps a second", rows)


def one_run(learner: str, task: str, budget: int, seed: int, episodes: int) -> tuple[float, float]:
    """The mean return in Gymnasium, and the CPU seconds of training."""
    start = time.process_time()
    policy = evoann.Policy(learner=learner, budget=budget, random_state=seed, n_jobs=1).fit(task)
    seconds = time.process_time() - start
    return policy.score(episodes, partial(gymnasium.make, task), seed=1), seconds


def returns(title: str, runs: list[tuple[str, str, int]], seeds: range, quick: bool) -> None:
    rows = []
    for learner, task, budget in runs:
        run = partial(one_run, learner, task, 2000 if quick else budget)
        scores, seconds = np.transpose([run(x, 1 if quick else 20) for x in seeds])
        rows.append(
            {"learner": learner, "task": task, "steps": budget, "median return": np.median(scores)}
            | {"by seed": " / ".join(f"{x:,.0f}" for x in scores), "CPU seconds": seconds.mean()}
        )
    measure.print_table(title, rows)


if __name__ == "__main__":
    parser = measure.parser(__doc__)
    parser.add_argument("--returns", action="store_true", help="train policies in full")
    arguments = parser.parse_args()
    if arguments.returns:
        budgets = {"ppo": 1_000_000, "sac": 300_000}
        others = [(name, task, budget) for name, budget in budgets.items() for task in HELD_OUT]
        returns(
            "The tasks that the defaults were chosen on", RUNS, range(100, 103), arguments.quick
        )
        returns("Other tasks", others, range(1), arguments.quick)
    else:
        speeds(arguments.quick)
    measure.print_machine("stable-baselines3", "sbx-rl", "gymnasium", "envpool")
