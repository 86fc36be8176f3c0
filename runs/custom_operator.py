"""Put a mutation of your own into the GA, beside a stock DEAP operator and ours."""

import random

import evoann
from evoann.learners import GA


def rescale_one_weight(individual):
    """DEAP's convention: change the list in place, and return it in a tuple."""
    gene = random.randrange(len(individual))
    individual[gene] = individual[gene] * random.uniform(0.5, 1.5) + random.gauss(0, 0.3)
    return (individual,)


learners = [GA(), GA(mutate="mutGaussian"), GA(mutate=rescale_one_weight)]
print(evoann.compare("wine", learners=learners, hidden=(4,), budget=2000, repeats=5))
