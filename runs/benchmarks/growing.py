"""NEAT: its evaluations on XOR, its speed beside neat-python, and its networks on real tables.

Speeds are genomes a second over whole runs of 150 genomes. neat-python gets the same inputs, tanh
units and rates of growth, and runs the double pole in plain Python, as its own example does.
"""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import cos, pi, sin, tanh
from pathlib import Path

import measure
import neat
import numpy as np
from accuracy import TABLES

import evoann
from evoann.control.built_in import BUILT_IN

XOR = np.array([[0, 0], [0, 1], [1, 0], [1, 1]], float), np.array([0, 1, 1, 0])
NUMBERS = {"init_mean": 0, "init_stdev": 1, "max_value": 30, "min_value": -30, "mutate_power": 0.5}
GENOME = (
    {f"{part}_{name}": x for part in ("bias", "weight", "response") for name, x in NUMBERS.items()}
    | {f"{part}_mutate_rate": 0.8 for part in ("bias", "weight")}
    | {f"{part}_replace_rate": 0.1 for part in ("bias", "weight")}
    | dict.fromkeys(["response_init_stdev", "response_mutate_rate", "response_replace_rate"], 0)
    | dict.fromkeys(["activation_mutate_rate", "aggregation_mutate_rate", "num_hidden"], 0)
    | dict.fromkeys(["conn_delete_prob", "node_delete_prob", "enabled_mutate_rate"], 0)
    | dict.fromkeys(["activation_default", "activation_options"], "tanh")
    | dict.fromkeys(["aggregation_default", "aggregation_options"], "sum")
    | {"response_init_mean": 1, "conn_add_prob": 0.4, "node_add_prob": 0.08, "num_outputs": 1}
    | {"compatibility_disjoint_coefficient": 1, "compatibility_weight_coefficient": 0.4}
    | {"enabled_default": True, "feed_forward": True, "initial_connection": "full_direct"}
)


def peer_rate(fitness: Callable, n_inputs: int, generations: int) -> float:
    sections = {
        "NEAT": {"fitness_criterion": "max", "fitness_threshold": 1e9, "pop_size": 150}
        | {"reset_on_extinction": True, "no_fitness_termination": True, "seed": 0},
        "DefaultGenome": GENOME | {"num_inputs": n_inputs},
        "DefaultSpeciesSet": {"compatibility_threshold": 3},
        "DefaultStagnation": {
            "species_fitness_func": "max",
            "max_stagnation": 15,
            "species_elitism": 1,
        },
        "DefaultReproduction": {"elitism": 1, "survival_threshold": 0.2},
    }
    text = (
        f"[{x}]\n" + "".join(f"{k} = {v}\n" for k, v in own.items()) for x, own in sections.items()
    )
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "settings")).write_text("".join(text))
        kinds = neat.DefaultReproduction, neat.DefaultSpeciesSet, neat.DefaultStagnation
        config, counts = neat.Config(neat.DefaultGenome, *kinds, str(path)), []

    def score(genomes: list, config: neat.Config) -> None:
        counts.append(len(genomes))
        for _, genome in genomes:
            genome.fitness = fitness(neat.nn.FeedForwardNetwork.create(genome, config).activate)

    seconds = measure.timed(lambda: neat.Population(config).run(score, generations))[0]
    return sum(counts) / seconds


def on_rows(rows: list, targets: list, network: Callable) -> float:
    return -sum((network(row)[0] - target) ** 2 for row, target in zip(rows, targets, strict=True))


def pole_rates(state: list, force: float) -> list:
    parts = []
    for angle, spin, mass, length in ((*state[2:4], 0.1, 0.5), (*state[4:], 0.01, 0.05)):
        pull, c = -9.8 * sin(angle) + 2e-6 * spin / (mass * length), cos(angle)
        force += mass * length * spin * spin * sin(angle) + 0.75 * mass * pull * c
        parts.append((mass * (1 - 0.75 * c * c), c, pull))
    push = force / (1 + parts[0][0] + parts[1][0])
    long, short = (push * c + pull for _, c, pull in parts)
    return [state[1], push, state[3], -1.5 * long, state[5], -15 * short]


def on_pole(network: Callable, limit: int = 1000) -> float:
    state = [0, 0, 0.07, 0, 0, 0]
    for step in range(limit):
        force = 10 * tanh(
            network([x / y for x, y in zip(state, (4.8, 2, 0.52, 2, 0.52, 2), strict=True)])[0]
        )
        for _ in range(2):
            rates = [pole_rates(state, force)]
            for reach in (0.005, 0.005, 0.01):
                rates.append(
                    pole_rates(
                        [x + reach * r for x, r in zip(state, rates[-1], strict=True)], force
                    )
                )
            state = [
                x + (a + 2 * b + 2 * c + d) / 600
                for x, a, b, c, d in zip(state, *rates, strict=True)
            ]
        if abs(state[0]) > 2.4 or max(abs(state[2]), abs(state[4])) > pi / 5:
            return step
    return limit


def speeds(generations: int) -> None:
    inputs = np.random.default_rng(0).normal(size=(200, 8))
    tables, rows = {"XOR": XOR, "200 rows": (inputs, inputs[:, 0] * inputs[:, 1] > 0)}, []
    for name, (x, y) in tables.items():
        model = evoann.NetworkClassifier(
            learner="neat", budget=150 * generations, validation_fraction=0
        )
        ours = model.budget / measure.median_seconds({"": partial(model.fit, x, y)}, 5)[""]
        theirs = peer_rate(partial(on_rows, x.tolist(), y.tolist()), x.shape[1], generations)
        rows.append({"problem": name} | measure.versus(ours, {"neat-python": theirs}, rates=True))
    task = replace(BUILT_IN["double-pole"], step_limit=1000, is_symmetric=False)
    policy = evoann.Policy(learner="neat", budget=1e12, max_steps=generations)
    seconds = measure.median_seconds({"": partial(policy.fit, task)}, 5)[""]
    ours, theirs = policy.model_.training["episodes"] / seconds, peer_rate(on_pole, 6, generations)
    rows.append(
        {"problem": "double pole, 1,000 steps"}
        | measure.versus(ours, {"neat-python": theirs}, rates=True)
    )
    measure.print_table("Genomes a second", rows)


def xor(seeds: range) -> None:
    solved = [lambda record, _: record["train_accuracy"] == 1]
    runs = [
        evoann.NetworkClassifier(learner="neat", callbacks=solved, random_state=s).fit(*XOR)
        for s in seeds
    ]
    means = {
        x: np.mean([getattr(run, f"{x}_") for run in runs]) for x in ("cost", "n_hidden", "n_links")
    }
    measure.print_table(
        f"XOR, {len(seeds)} seeds", [means | {"failures": sum(run.score(*XOR) < 1 for run in runs)}]
    )


def tables(data: Path, names: list[str]) -> None:
    rows = []
    for name in names:
        results = evoann.compare(
            data / "tables" / name, learners=["neat", "es", "adam"], **TABLES[name]
        )
        links = results.trials.groupby("learner")["n_genes"].mean()
        row = {"table": name} | dict(results.summary()[["learner", "score"]].to_numpy())
        rows.append(row | {"neat's links": links["neat"], "fixed links": links["adam"]})
    measure.print_table("Test accuracy or R²", rows)


if __name__ == "__main__":
    args = measure.arguments(__doc__)
    speeds(3 if args.quick else 133)  # The default budget of 20,000.
    xor(range(2 if args.quick else 100))
    tables(
        args.data, ["titanic.csv", "sonar.csv", "Concrete_Data.xls"][: 1 if args.quick else None]
    )
    measure.print_machine("neat-python")
