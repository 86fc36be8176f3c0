"""Separable CMA-ES (Ros and Hansen, 2008): one variance per gene, so linear in the genes."""

from math import exp, log, sqrt

import numpy as np

from evoann.compute.compiling import kernel
from evoann.compute.random import new_stream, random_below
from evoann.learners.evolution.noise import noise_table

_MEAN, _VARIANCE, _STEP_PATH, _COVARIANCE_PATH = range(4)


@kernel
def _sample(
    state: np.ndarray, sigma: float, noise: np.ndarray, stream: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    mean, n_genes = state[_MEAN], state.shape[1]
    spread = np.zeros(n_genes, state.dtype)
    population = np.zeros((len(offsets), n_genes), state.dtype)
    for gene in range(n_genes):
        spread[gene] = np.float32(sigma) * np.sqrt(state[_VARIANCE, gene])
    for i in range(len(offsets)):
        offsets[i] = random_below(stream, len(noise) - n_genes)
        genome, draws = population[i], noise[offsets[i] :]
        for gene in range(n_genes):
            genome[gene] = mean[gene] + spread[gene] * draws[gene]
    return population


@kernel
def _update(
    state: np.ndarray,
    sigma: float,
    noise: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
    rates: np.ndarray,
) -> float:
    """Learn from the draws at `offsets`, best first. Returns the step path's length."""
    mass, c_sigma, c_c, c_1, c_mu = rates[0], rates[1], rates[2], rates[3], rates[4]
    n_genes = state.shape[1]
    means, squares = np.zeros(n_genes, state.dtype), np.zeros(n_genes, state.dtype)
    for rank in range(len(weights)):
        draws, weight = noise[offsets[rank] :], weights[rank]
        for gene in range(n_genes):
            means[gene] += weight * draws[gene]
            squares[gene] += weight * draws[gene] * draws[gene]
    gain_sigma, gain_c = sqrt(c_sigma * (2 - c_sigma) * mass), sqrt(c_c * (2 - c_c) * mass)
    length = 0.0
    for gene in range(n_genes):
        variance = state[_VARIANCE, gene]
        move = np.sqrt(variance) * means[gene]
        step_path = (1 - c_sigma) * state[_STEP_PATH, gene] + gain_sigma * means[gene]
        path = (1 - c_c) * state[_COVARIANCE_PATH, gene] + gain_c * move
        variance = (1 - c_1 - c_mu + c_mu * squares[gene]) * variance + c_1 * path * path
        state[_MEAN, gene] += sigma * move
        state[_VARIANCE, gene] = min(max(variance, 1e-8), 1e4)
        state[_STEP_PATH, gene], state[_COVARIANCE_PATH, gene] = step_path, path
        length += step_path * step_path
    return sqrt(length)


class SeparableCMA:
    def __init__(
        self, start: np.ndarray, sigma: float, size: int, rng: np.random.Generator
    ) -> None:
        n = len(start)
        self.state, self.sigma = np.zeros((4, n), start.dtype), sigma
        self.state[_MEAN], self.state[_VARIANCE] = start, 1
        self.stream, self.offsets = new_stream(rng), np.zeros(size, np.int64)
        weights = log(size // 2 + 0.5) - np.log(np.arange(1, size // 2 + 1))
        self.weights = (weights / weights.sum()).astype(np.float32)
        mass = float(weights.sum() ** 2 / (weights**2).sum())
        # The rates of the full form, with the covariance's raised by (n + 2) / 3.
        c_sigma, c_c = (mass + 2) / (n + mass + 5), (4 + mass / n) / (n + 4 + 2 * mass / n)
        c_1 = min(2 / ((n + 1.3) ** 2 + mass) * (n + 2) / 3, 1)
        c_mu = min(2 * (mass - 2 + 1 / mass) / ((n + 2) ** 2 + mass) * (n + 2) / 3, 1 - c_1)
        self.rates = np.array([mass, c_sigma, c_c, c_1, c_mu])
        self.pace = c_sigma / (1 + c_sigma + 2 * max(sqrt((mass - 1) / (n + 1)) - 1, 0))
        self.expected_length = sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n * n))

    def generate(self) -> np.ndarray:
        noise = noise_table(self.state.shape[1])
        return _sample(self.state, self.sigma, noise, self.stream, self.offsets)

    def update(self, population: np.ndarray, losses: np.ndarray) -> None:
        noise = noise_table(self.state.shape[1])
        ranked = self.offsets[losses.argsort(kind="stable")]
        length = _update(self.state, self.sigma, noise, ranked, self.weights, self.rates)
        growth = exp(min(self.pace * (length / self.expected_length - 1), 1))
        self.sigma = min(max(self.sigma * growth, float(np.finfo(self.state.dtype).eps)), 1e2)

    @property
    def centroid(self) -> np.ndarray:
        return self.state[_MEAN]
