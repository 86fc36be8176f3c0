"""The search distributions of CMA-ES, with a full, a scaled or a diagonal covariance matrix.

Each strategy draws a generation in `generate`, and learns from its ranking in `update`. Numbers in
comments are the equations of Hansen (2016), "The CMA Evolution Strategy: A Tutorial".
"""

from math import exp, log, sqrt
from typing import Any, NamedTuple

import numpy as np

from evoann.compute.compiling import kernel
from evoann.compute.random import new_stream, random_below
from evoann.learners.evolution.noise import noise_table
from evoann.training.encoding import Ranges

_MEAN, _VARIANCE, _STEP_PATH, _COVARIANCE_PATH = range(4)


class _Rates(NamedTuple):
    """The constants of a strategy. `mass` is the variance effective selection mass, mu_eff."""

    weights: np.ndarray
    mass: float
    c_sigma: float
    d_sigma: float
    c_c: float
    c_1: float
    c_mu: float


def _rates(n: int, size: int) -> _Rates:
    """The defaults of Table 1, for `n` genes and a population of `size`."""
    weights = log((size + 1) / 2) - np.log(np.arange(1, size + 1))  # 49
    good, bad = weights[: size // 2], weights[size // 2 :]
    mass, bad_mass = (float(x.sum() ** 2 / (x**2).sum()) for x in (good, bad))
    c_sigma = (mass + 2) / (n + mass + 3)  # 55, with pycma's 3 in place of 5
    d_sigma = 1 + 2 * max(sqrt((mass - 1) / (n + 1)) - 1, 0) + c_sigma  # 55
    c_c = (4 + mass / n) / (n + 4 + 2 * mass / n)  # 56
    c_1 = 2 / ((n + 1.3) ** 2 + mass)  # 57
    c_mu = min(1 - c_1, 2 * (0.25 + mass + 1 / mass - 2) / ((n + 2) ** 2 + mass))  # 58
    limits = 1 + c_1 / c_mu, 1 + 2 * bad_mass / (mass + 2), (1 - c_1 - c_mu) / (n * c_mu)  # 50-52
    weights = np.append(good / good.sum(), -min(limits) * bad / bad.sum())  # 53
    return _Rates(weights, mass, c_sigma, d_sigma, c_c, c_1, c_mu)


def _least_deviations(grid: np.ndarray, mass: float) -> np.ndarray:
    """As in pycma, a gene for a whole number keeps steps large enough to try its neighbours."""
    return min(mass / len(grid), 0.2) * grid


class FullCMA:
    """Active CMA-ES. The covariance matrix `C` is B diag(`diagD`)² Bᵀ.

    `pc` and `ps` are the evolution paths of the covariance matrix and of the step size `sigma`.
    """

    has_collapsed = False
    """Whether the steps have become too small to matter."""

    def __init__(
        self, start: np.ndarray, sigma: float, size: int, rng: np.random.Generator
    ) -> None:
        n = len(start)
        self.centroid, self.sigma, self.rng = start.astype(float), sigma, rng
        self.rates = _rates(n, size)
        self.C, self.B, self.diagD = np.eye(n), np.eye(n), np.ones(n)
        self.pc, self.ps, self.update_count = np.zeros(n), np.zeros(n), 0
        self.least_step = float(np.finfo(start.dtype).eps)
        self._samples = (np.empty(0), np.empty(0))

    def generate(self) -> np.ndarray:
        draws = self._draw()  # 38
        steps = (draws * self.diagD) @ self.B.T  # 39
        self._samples = draws, steps
        return self.centroid + self.spread * steps  # 40

    def update(self, losses: np.ndarray) -> None:
        self._learn(losses.argsort(kind="stable"))
        # The matrix changes slowly, and its decomposition is what takes the time (appendix B.2).
        interval = 0.5 / (len(self.centroid) * (self.rates.c_1 + self.rates.c_mu))
        if self.update_count % max(round(interval), 1) == 0:
            self._decompose()
        self._limit_steps()

    def _draw(self) -> np.ndarray:
        return self.rng.standard_normal((len(self.rates.weights), len(self.centroid)))

    @property
    def spread(self) -> Any:
        """The factor by which a step from N(0, C) is multiplied."""
        return self.sigma

    def _learn(self, order: np.ndarray) -> None:
        draws, steps = self._samples
        self.update_count += 1
        move, growth, decay, rows, weighted_rows = _follow_ranking(
            draws, steps, order, self.B, self.ps, self.pc, self.update_count, *self.rates
        )
        self.centroid = self.centroid + self.spread * move  # 42
        self.sigma *= growth  # 44
        self.C *= decay
        self.C += weighted_rows.T @ rows  # 47

    def _decompose(self) -> None:
        squares, axes = np.linalg.eigh(self.C)
        # A checkpoint restores B in this memory order, on which the rounding of products depends.
        self.B = np.ascontiguousarray(axes)
        # Keep the condition number below 1e14, and the matrix clear of overflow.
        if squares[0] < 1e-14 * squares[-1] or not 1e-30 < squares[-1] < 1e30:
            self.sigma, self.pc = self.sigma * sqrt(squares[-1]), self.pc / sqrt(squares[-1])
            squares = np.maximum(squares / squares[-1], 1e-14)
            self.C = (self.B * squares) @ self.B.T
        self.diagD = np.sqrt(squares)

    def _limit_steps(self) -> None:
        """On a plateau the step size takes a random walk, which must not reach 0 or infinity."""
        longest = float(self.diagD[-1])
        self.sigma = min(max(self.sigma * longest, self.least_step), 1e6) / longest


@kernel
def _follow_ranking(
    draws: np.ndarray,
    steps: np.ndarray,
    order: np.ndarray,
    axes: np.ndarray,
    ps: np.ndarray,
    pc: np.ndarray,
    generation: int,
    weights: np.ndarray,
    mass: float,
    c_sigma: float,
    d_sigma: float,
    c_c: float,
    c_1: float,
    c_mu: float,
) -> tuple[np.ndarray, float, float, np.ndarray, np.ndarray]:
    """Update the paths `ps` and `pc` in place, given the `order` of the samples from the best.

    Returns the weighted mean of the better steps, the factor for the step size, the factor for
    the covariance matrix, and two matrices whose product is added to it.
    """
    size, n = steps.shape
    move, mean_draw, decay = np.zeros(n), np.zeros(n), 1 - c_1
    rows, weighted_rows = np.zeros((size + 1, n)), np.zeros((size + 1, n))
    for rank in range(size):
        draw, step, weight, square = draws[order[rank]], steps[order[rank]], weights[rank], 0.0
        decay -= c_mu * weight
        for i in range(n):
            move[i] += max(weight, 0.0) * step[i]  # 41
            mean_draw[i] += max(weight, 0.0) * draw[i]
            square += draw[i] * draw[i]
        if weight < 0:
            weight *= n / square  # 46
        for i in range(n):
            rows[rank, i], weighted_rows[rank, i] = step[i], c_mu * weight * step[i]
    square = 0.0
    for i in range(n):
        whitened = 0.0
        for j in range(n):
            whitened += axes[i, j] * mean_draw[j]
        ps[i] = (1 - c_sigma) * ps[i] + sqrt(c_sigma * (2 - c_sigma) * mass) * whitened  # 43
        square += ps[i] * ps[i]
    length = sqrt(square / n) / (1 - 1 / (4 * n) + 1 / (21 * n * n))  # Over its expected length.
    gain = sqrt(c_c * (2 - c_c) * mass)
    if length >= (1.4 + 2 / (n + 1)) * sqrt(1 - (1 - c_sigma) ** (2.0 * generation)):
        # The step size is far too small and still growing, so pc pauses (h_sigma is 0).
        gain, decay = 0.0, decay + c_1 * c_c * (2 - c_c)
    for i in range(n):
        pc[i] = (1 - c_c) * pc[i] + gain * move[i]  # 45
        rows[size, i], weighted_rows[size, i] = pc[i], c_1 * pc[i]
    return move, exp(min(c_sigma / d_sigma * (length - 1), 1.0)), decay, rows, weighted_rows


class ScaledCMA(FullCMA):
    """CMA-ES for numbers whose scales may differ by any factor, and which may have bounds.

    This is diagonal decoding (Akimoto and Hansen, 2020). Each gene has an entry in `scales`, which
    is learnt much faster than `C` can be, and `C` holds only the correlations.

    Samples are mirrored and orthogonal, with pairwise selection (Wang, Emmerich and Bäck, 2014).
    """

    def __init__(
        self,
        start: np.ndarray,
        sigma: float,
        size: int,
        rng: np.random.Generator,
        ranges: Ranges,
        scales: np.ndarray,
    ) -> None:
        super().__init__(start, sigma, size, rng)
        n, mass = len(start), self.rates.mass
        self.scales, self.scale_path = scales, np.zeros(n)
        self.scale_rate = 1 / (4 * (n + 1) ** 0.75 + mass / 2)
        self.least = np.maximum(_least_deviations(ranges.grid, mass), self.least_step)
        self.most = np.clip((ranges.high - ranges.low) / 3, self.least, 1e30)

    def _draw(self) -> np.ndarray:
        """Orthogonal draws, and then their opposites. If the size is odd, the last has none."""
        size = len(self.rates.weights)
        draws = self.rng.standard_normal((size - size // 2, len(self.centroid)))
        orthogonalise(draws)
        return np.concatenate([draws, -draws[: size // 2]])

    @property
    def spread(self) -> np.ndarray:
        return self.sigma * self.scales

    def _learn(self, order: np.ndarray) -> None:
        order = _winners_first(order)
        super()._learn(order)
        whitened = self._samples[0] @ self.B.T
        # Scales are learnt more slowly as correlations grow, since changing them would spoil those.
        rate = self.scale_rate / max(float(self.diagD[-1] / self.diagD[0]) - 1, 1)
        weights, mass = self.rates[:2]
        _learn_scales(whitened, order, weights, mass, self.scale_rate, rate, self.scale_path,
                      self.scales, self.pc)  # fmt: skip

    def _decompose(self) -> None:
        _move_variances(self.C, self.scales, self.pc)
        super()._decompose()

    def _limit_steps(self) -> None:
        self.scales = np.minimum(np.maximum(self.sigma * self.scales, self.least), self.most)
        self.sigma, self.has_collapsed = 1.0, self.scales.max() < 1e-12  # TolX of appendix B.3


@kernel
def _winners_first(order: np.ndarray) -> np.ndarray:
    """Pairwise selection: rank the better sample of every mirrored pair before all the worse ones.

    If both of a pair were selected, their steps would cancel, and the step size would shrink even
    where the ranking is only noise.
    """
    n_pairs = len(order) - len(order) // 2
    has_winner, result = np.zeros(n_pairs, np.bool_), np.zeros(len(order), np.int64)
    winners, losers = 0, 0
    for sample in order:
        if has_winner[sample % n_pairs]:
            result[n_pairs + losers] = sample
            losers += 1
        else:
            result[winners], has_winner[sample % n_pairs] = sample, True
            winners += 1
    return result


@kernel
def _learn_scales(
    whitened: np.ndarray,
    order: np.ndarray,
    weights: np.ndarray,
    mass: float,
    c_1: float,
    damped_c_1: float,
    path: np.ndarray,
    scales: np.ndarray,
    pc: np.ndarray,
) -> None:
    """Apply the diagonal of equation 47 to `scales`, in coordinates where samples are N(0, I)."""
    size, n = whitened.shape
    rank_mu, mean = np.zeros(n), np.zeros(n)
    for rank in range(size):
        draw, weight, square = whitened[order[rank]], weights[rank], 0.0
        for i in range(n):
            square += draw[i] * draw[i]
        stretch = n / square if weight < 0 else 1.0  # 46
        for i in range(n):
            rank_mu[i] += weight * (stretch * draw[i] * draw[i] - 1)
            mean[i] += max(weight, 0.0) * draw[i]
    c_c = sqrt(mass * c_1) / 2
    ratio = min(mass + 1 / mass - 2 + size / (2 * size + 10), 1 / c_1 - 1)  # c_mu over c_1
    for i in range(n):
        path[i] = (1 - c_c) * path[i] + sqrt(c_c * (2 - c_c) * mass) * mean[i]
        factor = exp(min(damped_c_1 * (path[i] * path[i] - 1 + ratio * rank_mu[i]) / 2, 1.0))
        scales[i] *= factor
        pc[i] /= factor


@kernel
def _move_variances(matrix: np.ndarray, scales: np.ndarray, pc: np.ndarray) -> None:
    """Make `matrix` a correlation matrix, and change `scales` so that the samples stay the same."""
    deviations = np.zeros(len(scales))
    for i in range(len(scales)):
        deviations[i] = sqrt(matrix[i, i])
        scales[i] *= deviations[i]
        pc[i] /= deviations[i]
    for i in range(len(scales)):
        for j in range(len(scales)):
            matrix[i, j] /= deviations[i] * deviations[j]


@kernel
def orthogonalise(draws: np.ndarray) -> None:
    """Make each block of n rows orthogonal by Gram-Schmidt, and keep the length of every row.

    Each row is still N(0, I), but no two in a block test the same direction.
    """
    size, n = draws.shape
    squares = np.zeros(size)
    for k in range(size):
        row = draws[k]
        for i in range(n):
            squares[k] += row[i] * row[i]
        for earlier in range(k - k % n, k):
            overlap = 0.0
            for i in range(n):
                overlap += row[i] * draws[earlier, i]
            overlap /= squares[earlier]
            for i in range(n):
                row[i] -= overlap * draws[earlier, i]
        left = 0.0
        for i in range(n):
            left += row[i] * row[i]
        for i in range(n):
            row[i] *= sqrt(squares[k] / left)


class SeparableCMA:
    """Separable CMA-ES (Ros and Hansen, 2008), which keeps only the diagonal of the covariance.

    Its time and memory are linear in the number of genes. `state` has four rows: the mean, the
    variances and the two evolution paths.
    """

    C = np.empty((0, 0))
    """It knows no correlations."""
    has_collapsed = False

    def __init__(
        self,
        start: np.ndarray,
        sigma: float,
        size: int,
        rng: np.random.Generator,
        grid: np.ndarray | None,
    ) -> None:
        n = len(start)
        self.state, self.sigma = np.zeros((4, n), start.dtype), sigma
        self.state[_MEAN], self.state[_VARIANCE] = start, 1
        self.stream, self.offsets = new_stream(rng), np.zeros(size, np.int64)
        weights = log(size // 2 + 0.5) - np.log(np.arange(1, size // 2 + 1))
        self.weights = (weights / weights.sum()).astype(np.float32)
        mass = float(weights.sum() ** 2 / (weights**2).sum())
        # 55-58. With fewer entries to learn, c_1 and c_mu are (n + 2) / 3 times as large.
        c_sigma, c_c = (mass + 2) / (n + mass + 5), (4 + mass / n) / (n + 4 + 2 * mass / n)
        c_1 = min(2 / ((n + 1.3) ** 2 + mass) * (n + 2) / 3, 1)
        c_mu = min(2 * (mass - 2 + 1 / mass) / ((n + 2) ** 2 + mass) * (n + 2) / 3, 1 - c_1)
        self.rates = np.array([mass, c_sigma, c_c, c_1, c_mu])
        self.least = None if grid is None else _least_deviations(grid, mass)
        self.pace = c_sigma / (1 + c_sigma + 2 * max(sqrt((mass - 1) / (n + 1)) - 1, 0))
        self.expected_length = sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n * n))

    def generate(self) -> np.ndarray:
        noise = noise_table(self.state.shape[1])
        return _sample(self.state, self.sigma, noise, self.stream, self.offsets)

    def update(self, losses: np.ndarray) -> None:
        noise = noise_table(self.state.shape[1])
        ranked = self.offsets[losses.argsort(kind="stable")]
        length = _update(self.state, self.sigma, noise, ranked, self.weights, self.rates)
        growth = exp(min(self.pace * (length / self.expected_length - 1), 1))  # 44
        self.sigma = min(max(self.sigma * growth, float(np.finfo(self.state.dtype).eps)), 1e2)
        if self.least is not None:
            self.state[_VARIANCE] = np.maximum(
                self.state[_VARIANCE], (self.least / self.sigma) ** 2
            )

    @property
    def centroid(self) -> np.ndarray:
        return self.state[_MEAN]

    @property
    def spread(self) -> np.ndarray:
        """The standard deviation of each gene."""
        return self.sigma * np.sqrt(self.state[_VARIANCE])


@kernel
def _sample(
    state: np.ndarray, sigma: float, noise: np.ndarray, stream: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """Draw a generation. Each genome's place in the `noise` table is written to `offsets`."""
    mean, n_genes = state[_MEAN], state.shape[1]
    spread = np.zeros(n_genes, state.dtype)
    population = np.zeros((len(offsets), n_genes), state.dtype)
    for gene in range(n_genes):
        spread[gene] = np.float32(sigma) * np.sqrt(state[_VARIANCE, gene])
    for i in range(len(offsets)):
        offsets[i] = random_below(stream, len(noise) - n_genes)
        genome, draws = population[i], noise[offsets[i] :]
        for gene in range(n_genes):
            genome[gene] = mean[gene] + spread[gene] * draws[gene]  # 40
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
    """Learn from the draws at `offsets`, best first. Returns the length of the step size's path."""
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
        move = np.sqrt(variance) * means[gene]  # 41
        step_path = (1 - c_sigma) * state[_STEP_PATH, gene] + gain_sigma * means[gene]  # 43
        path = (1 - c_c) * state[_COVARIANCE_PATH, gene] + gain_c * move  # 45
        variance = (1 - c_1 - c_mu + c_mu * squares[gene]) * variance + c_1 * path * path  # 47
        state[_MEAN, gene] += sigma * move  # 42
        state[_VARIANCE, gene] = min(max(variance, 1e-8), 1e4)
        state[_STEP_PATH, gene], state[_COVARIANCE_PATH, gene] = step_path, path
        length += step_path * step_path
    return sqrt(length)
