"""Train one network by a genetic algorithm and by backpropagation, and say which did better."""

import evoann
from evoann.learners import GA, Backprop

results = evoann.compare(
    "breast-cancer",
    learners=[GA(), Backprop()],
    hidden=(8,),
    repeats=10,
    out="runs/results/genetic_vs_gradient",
)
print(results)
