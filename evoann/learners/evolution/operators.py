"""The operators of `ga`. Each works on a whole population at once, and on whole units."""

from math import exp

import numpy as np

from evoann.compute.compiling import kernel
from evoann.compute.random import random_below, random_share

CENTRE, VELOCITY, MOMENTUM_STEP = range(3)

_FEWEST_SIBLINGS = 12  # Children come in up to four families, each of at least this size.
_FOLLOW = np.float32(0.3)  # The share of each selection differential that joins the velocity.
_TINY = np.float32(1e-25)  # Keeps a fading velocity clear of the slow denormal numbers.


@kernel
def tournament(losses: np.ndarray, count: int, size: int, stream: np.ndarray) -> np.ndarray:
    """The positions of `count` winners, each the best of `size` genomes drawn at random."""
    winners = np.zeros(count, np.int64)
    for i in range(count):
        winner = random_below(stream, len(losses))
        lowest = losses[winner]
        for _ in range(size - 1):
            rival = random_below(stream, len(losses))
            winner += (rival - winner) * (losses[rival] < lowest)  # A branch would be mispredicted.
            lowest = min(lowest, losses[rival])
        winners[i] = winner
    return winners


@kernel
def keep_elite(
    population: np.ndarray,
    losses: np.ndarray,
    n_elite: int,
    successors: np.ndarray,
    successor_losses: np.ndarray,
) -> None:
    """Copy the best genomes and their losses to the front of the next generation."""
    taken = np.zeros(len(losses), np.int64)
    for place in range(n_elite):
        best = -1
        for i in range(len(losses)):
            if not taken[i] and (best < 0 or losses[i] < losses[best]):
                best = i
        taken[best], successor_losses[place] = 1, losses[best]
        for gene in range(population.shape[1]):
            successors[place, gene] = population[best, gene]


@kernel
def follow_selection(
    population: np.ndarray,
    n_elite: int,
    mothers: np.ndarray,
    fathers: np.ndarray,
    gain: float,
    momentum: float,
    motion: np.ndarray,
) -> None:
    """Update `motion`: rows CENTRE, VELOCITY and MOMENTUM_STEP. The elite take no part.

    The selection differential is the mean of the chosen parents minus the mean of their
    generation. It is an average of several mutations, so it is much shorter than any of them.
    `gain` scales it back up.
    """
    size, n_genes = population.shape
    centre, velocity, step = motion[CENTRE], motion[VELOCITY], motion[MOMENTUM_STEP]
    picks, n_picks = np.zeros(size, np.float32), 0
    for i in range(len(mothers)):
        for parent in (mothers[i], fathers[i]):
            picks[parent] += 1
            n_picks += parent >= n_elite
    for gene in range(n_genes):
        centre[gene] = step[gene] = 0
    for i in range(n_elite, size):
        genome, share = population[i], np.float32(1 / (size - n_elite))
        surplus = np.float32((picks[i] - n_picks * share) / (2 * len(mothers)))
        for gene in range(n_genes):
            centre[gene] += share * genome[gene]
            step[gene] += surplus * genome[gene]
    for gene in range(n_genes):
        velocity[gene] = np.float32(momentum) * (velocity[gene] + _FOLLOW * step[gene] + _TINY)
        step[gene] = np.float32(gain) * (step[gene] + velocity[gene])


@kernel
def blend_units(
    children: np.ndarray,
    population: np.ndarray,
    mothers: np.ndarray,
    fathers: np.ndarray,
    unit_bounds: np.ndarray,
    rate: float,
    inheritance: float,
    motion: np.ndarray,
    stream: np.ndarray,
) -> None:
    """Breed siblings: centre + step + inheritance * (a unit-wise blend of two parents - centre).

    Siblings differ only by their mutations, so the fitness kernel reuses most of their units.
    """
    centre, step, own = motion[CENTRE], motion[MOMENTUM_STEP], np.float32(inheritance)
    siblings = max(2 * ((len(children) + 7) // 8), _FEWEST_SIBLINGS)
    for first in range(0, len(children), siblings):
        child = children[first]
        mother = population[mothers[first]]
        father = population[fathers[first]]
        crosses = random_share(stream) < rate
        for unit in range(len(unit_bounds) - 1):
            share = np.float32(crosses * random_share(stream))
            for gene in range(np.uint64(unit_bounds[unit]), np.uint64(unit_bounds[unit + 1])):
                child[gene] = mother[gene] + share * (father[gene] - mother[gene])
        for gene in range(len(child)):
            child[gene] = centre[gene] + step[gene] + own * (child[gene] - centre[gene])
        for i in range(first + 1, min(first + siblings, len(children))):
            sibling = children[i]
            for gene in range(len(child)):
                sibling[gene] = child[gene]


@kernel
def mutate_units(
    genomes: np.ndarray,
    unit_bounds: np.ndarray,
    rate: float,
    step: float,
    noise: np.ndarray,
    stream: np.ndarray,
) -> None:
    """Add Gaussian noise of length about `step` to one unit, and to the rest with chance `rate`.

    Every second genome gets the opposite of the one before it: if one is worse, the other is
    likely to be better. The units take turns, so that none is tried twice before all are.
    """
    n_units = len(unit_bounds) - 1
    certain = random_below(stream, n_units)
    for i in range(0, len(genomes), 2):
        certain = (certain + 1) % n_units
        offset = np.uint64(random_below(stream, len(noise) - genomes.shape[1]))
        for unit in range(n_units):
            if unit == certain or (rate > 0 and random_share(stream) < rate):
                first, stop = np.uint64(unit_bounds[unit]), np.uint64(unit_bounds[unit + 1])
                spread = np.float32(step / np.sqrt(stop - first))
                for twin in range(i, min(i + 2, len(genomes))):
                    for gene in range(first, stop):
                        genomes[twin, gene] += spread * noise[offset + gene]
                    spread = -spread


def adapted_step(step: float, surplus: float, pace: float, longest: float) -> float:
    """step * exp(pace * surplus), where `surplus` is the success rate minus its target."""
    return min(max(step * exp(pace * surplus), 1e-3), longest)
