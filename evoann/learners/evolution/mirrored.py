"""The search distribution of `es`: a Gaussian whose centre follows its mirrored samples."""

from math import sqrt
from typing import Any

import numpy as np

from evoann.compute.compiling import kernel
from evoann.compute.random import new_stream, random_below
from evoann.learners.evolution.noise import noise_table
from evoann.training.problem import Problem

_CENTRE, _SCALE, _VELOCITY, _AVERAGE = range(4)

_SMOOTH_SIGMA, _PLATEAU_SIGMA, _WIDEST_SIGMA = 0.03, 0.3, 3.0
_GENERATIONS_TO_SLOW = 300
_PLATEAU_RATE = 5.0
_AVERAGING, _USUAL_DECAY = 0.1, 4.0
_LARGEST_GAP = 3.0


@kernel
def _sample(
    state: np.ndarray,
    sigma: float,
    noise: np.ndarray,
    stream: np.ndarray,
    offsets: np.ndarray,
    population: np.ndarray,
) -> None:
    centre, scale, n_genes = state[_CENTRE], state[_SCALE], state.shape[1]
    for pair in range(len(offsets)):
        offsets[pair] = random_below(stream, len(noise) - n_genes)
        plus, minus, draws = population[2 * pair], population[2 * pair + 1], noise[offsets[pair] :]
        for gene in range(n_genes):
            change = np.float32(sigma) * scale[gene] * draws[gene]
            plus[gene], minus[gene] = centre[gene] + change, centre[gene] - change


@kernel
def _update(
    state: np.ndarray,
    noise: np.ndarray,
    offsets: np.ndarray,
    losses: np.ndarray,
    typical: float,
    rate: float,
    momentum: float,
    averaging: float,
    shrinkage: float,
    n_hidden_genes: int,
) -> tuple[float, float]:
    """Move the centre. Returns the running mean square gap within a pair, and the share of ties."""
    centre = state[_CENTRE]
    scale = state[_SCALE]
    velocity = state[_VELOCITY]
    average = state[_AVERAGE]
    pairs, square, ties = len(offsets), 0.0, 0
    for pair in range(pairs):
        gap = losses[2 * pair] - losses[2 * pair + 1]
        square += gap * gap / pairs if abs(gap) < 1e30 else 0.0
        ties += gap == 0
    typical = 0.7 * typical + 0.3 * square if typical else square
    for gene in range(len(centre)):
        velocity[gene] = velocity[gene] * np.float32(momentum) + np.float32(1e-25)
    for pair in range(pairs):
        # Gaps are measured against the typical one, so the loss's scale does not matter.
        gap = (losses[2 * pair] - losses[2 * pair + 1]) / sqrt(typical + 1e-60)
        if abs(gap) > 0:
            pull = min(max(gap, -_LARGEST_GAP), _LARGEST_GAP) * (1 - momentum) / sqrt(pairs)
            draws = noise[offsets[pair] :]
            for gene in range(len(centre)):
                velocity[gene] += np.float32(pull) * draws[gene]
    for gene in range(n_hidden_genes):
        centre[gene] *= np.float32(1 - shrinkage)
    for gene in range(len(centre)):
        centre[gene] -= np.float32(rate) * scale[gene] * velocity[gene]
        average[gene] += np.float32(averaging) * (centre[gene] - average[gene])
    return typical, ties / pairs


class MirroredStrategy:
    """Each weight's step is scaled to its unit's size, so every unit's net input moves alike."""

    def __init__(
        self, learner: Any, objective: Problem, start: np.ndarray, rng: np.random.Generator
    ) -> None:
        self.learner, self.generation, self.typical_gap = learner, 0, 0.0
        automatic = _PLATEAU_SIGMA if objective.traits.is_piecewise_constant else _SMOOTH_SIGMA
        self.sigma = self.least_sigma = automatic if learner.sigma == "auto" else learner.sigma
        self.n_hidden_genes = objective.traits.hidden_genes
        usual = _USUAL_DECAY * objective.traits.may_regularise
        self.decay = usual if learner.weight_decay == "auto" else learner.weight_decay
        unit_sizes = np.diff(objective.encoding.unit_bounds)
        self.state = np.zeros((4, len(start)), start.dtype)
        self.state[_CENTRE] = self.state[_AVERAGE] = start
        self.state[_SCALE] = np.repeat(np.sqrt(16 / unit_sizes), unit_sizes)
        self.stream, self.offsets = new_stream(rng), np.zeros(learner.population // 2, np.int64)

    @property
    def average(self) -> np.ndarray:
        """A running mean of the centre, in which the noise of its moves cancels."""
        return self.state[_AVERAGE]

    def generate(self) -> np.ndarray:
        population = np.empty((2 * len(self.offsets), self.state.shape[1]), self.state.dtype)
        noise = noise_table(self.state.shape[1])
        _sample(self.state, self.sigma, noise, self.stream, self.offsets, population)
        return population

    def update(self, losses: np.ndarray) -> None:
        self.generation += 1
        learner, noise = self.learner, noise_table(self.state.shape[1])
        rate = learner.learning_rate / sqrt(1 + self.generation / _GENERATIONS_TO_SLOW)
        shrinkage = min(self.decay * rate * rate, 1)
        # Where it takes wide mutations to see a slope, it takes long moves to follow one.
        rate *= min(max(self.sigma / _SMOOTH_SIGMA / 2, 1), _PLATEAU_RATE)
        averaging = max(_AVERAGING / sqrt(1 + self.generation / 100), 2 / (self.generation + 1))
        self.typical_gap, ties = _update(
            self.state, noise, self.offsets, losses, self.typical_gap, rate, learner.momentum,
            averaging, shrinkage, self.n_hidden_genes,
        )  # fmt: skip
        # Pairs that tie say nothing: on a plateau, look further.
        widened = self.sigma * (1.1 if ties > 0.5 else 0.95)
        self.sigma = max(min(widened, _WIDEST_SIGMA), self.least_sigma)
