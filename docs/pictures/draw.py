"""Draws the manual's pictures, into its own folder: all of them, or those named as arguments."""

import sys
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


def curves():
    return evoann.compare("breast-cancer").plot_curves(against="passes")


def answers():
    return evoann.compare(TABLES, learners=["es", "adam"], budget=3000).plot_answers()


def control():
    return evoann.compare("Acrobot-v1", budget=500_000, repeats=5).plot_curves(error="validation")


def profiles():
    learners = ["es", "neat", "ppo"]
    return evoann.compare(TASKS, learners=learners, budget=200_000, repeats=4).plot_profiles()


def function():
    problem, learners = evoann.Function(rosenbrock, np.zeros(8)), ["ga", "cma", "de"]
    return evoann.compare(problem, learners=learners, budget=5000, repeats=5).plot_curves()


def u_matrix():
    wine = load_table("wine").drop(columns="cultivar")
    return plot_u_matrix(evoann.SelfOrganizingMap().fit(wine))


def pruned():
    model = evoann.fit("iris", hidden=3, learner="adam").estimator
    return evoann.explain_model(model, "iris").plot_network(pruned=True)


FIGURES = {draw.__name__: draw for draw in (curves, answers, control, profiles, function, pruned)}
FIGURES["map"] = u_matrix

for name in sys.argv[1:] or [*FIGURES, "pendulum"]:
    if name == "pendulum":
        evoann.play(evoann.Policy().fit("Pendulum-v1"), HERE / "pendulum.gif", seed=6)
    else:
        FIGURES[name]().savefig(HERE / f"{name}.png", dpi=100)
