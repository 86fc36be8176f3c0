"""Draws the manual's pictures, into its own folder."""

from pathlib import Path

import numpy as np

import evoann
from evoann.data.sources import load_table
from evoann.som.plots import plot_u_matrix

HERE = Path(__file__).parent
TABLES = ["iris", "wine", "breast-cancer", "diabetes", "spirals", "agrawal:1", "agrawal", "digits"]
TASKS = ["CartPole-v1", "Acrobot-v1", "Pendulum-v1", "MountainCar-v0"]


def rosenbrock(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


wine = load_table("wine").drop(columns="cultivar")
iris = evoann.fit("iris", hidden=3, learner="adam").estimator
function = evoann.Function(rosenbrock, np.zeros(8))
tasks = evoann.compare(TASKS, learners=["es", "neat", "ppo"], budget=200_000, repeats=4)
figures = {
    "curves": evoann.compare("breast-cancer").plot_curves(against="passes"),
    "answers": evoann.compare(TABLES, learners=["es", "adam"], budget=3000).plot_answers(),
    "control": evoann.compare("Acrobot-v1", budget=1e6).plot_curves(error="validation"),
    "profiles": tasks.plot_profiles(),
    "function": evoann.compare(function, learners=["ga", "cma", "de"]).plot_curves(),
    "map": plot_u_matrix(evoann.SelfOrganizingMap().fit(wine)),
    "pruned": evoann.explain_model(iris, "iris").plot_network(pruned=True),
}
for name, figure in figures.items():
    figure.savefig(HERE / f"{name}.png", dpi=100)
evoann.play(evoann.Policy().fit("Pendulum-v1"), HERE / "pendulum.gif", seed=6)
