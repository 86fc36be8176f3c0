"""CMA-ES with a full covariance and active updates. Numbers are equations of Hansen (2016)."""

from math import exp, log, sqrt
from typing import NamedTuple

import numpy as np


class _Rates(NamedTuple):
    weights: np.ndarray
    mass: float
    c_sigma: float
    d_sigma: float
    c_c: float
    c_1: float
    c_mu: float


def _rates(n: int, size: int) -> _Rates:
    """Table 1."""
    weights = log((size + 1) / 2) - np.log(np.arange(1, size + 1))
    good, bad = weights[: size // 2], weights[size // 2 :]
    mass, bad_mass = (float(x.sum() ** 2 / (x**2).sum()) for x in (good, bad))
    c_1 = 2 / ((n + 1.3) ** 2 + mass)
    c_mu = min(1 - c_1, 2 * (0.25 + mass + 1 / mass - 2) / ((n + 2) ** 2 + mass))
    limits = 1 + c_1 / c_mu, 1 + 2 * bad_mass / (mass + 2), (1 - c_1 - c_mu) / (n * c_mu)
    weights = np.append(good / good.sum(), -min(limits) * bad / bad.sum())
    c_sigma, c_c = (mass + 2) / (n + mass + 3), (4 + mass / n) / (n + 4 + 2 * mass / n)
    d_sigma = 1 + 2 * max(sqrt((mass - 1) / (n + 1)) - 1, 0) + c_sigma
    return _Rates(weights, mass, c_sigma, d_sigma, c_c, c_1, c_mu)


class FullCMA:
    """The covariance `C` is B diag(`diagD`)² Bᵀ. `pc` and `ps` are the evolution paths."""

    def __init__(
        self, start: np.ndarray, sigma: float, size: int, rng: np.random.Generator
    ) -> None:
        n = len(start)
        self.centroid = start.astype(float)
        self.sigma = sigma
        self.rng = rng
        self.rates = _rates(n, size)
        self.C, self.B, self.diagD = np.eye(n), np.eye(n), np.ones(n)
        self.pc, self.ps, self.update_count = np.zeros(n), np.zeros(n), 0
        self.least_step = float(np.finfo(start.dtype).eps)
        self._draws = [np.empty(0)]

    def generate(self) -> np.ndarray:
        draws = self.rng.standard_normal((len(self.rates.weights), len(self.centroid)))
        self._draws = [draws, steps := (draws * self.diagD) @ self.B.T]
        return self.centroid + self.sigma * steps  # 40

    def update(self, population: np.ndarray, losses: np.ndarray) -> None:
        weights, mass, c_sigma, d_sigma, c_c, c_1, c_mu = self.rates
        order, n, mu = losses.argsort(kind="stable"), len(self.centroid), len(weights) // 2
        draws, steps = (part[order] for part in self._draws)
        self.update_count += 1
        move = weights[:mu] @ steps[:mu]
        self.centroid = self.centroid + self.sigma * move  # 42
        whitened = self.B @ (weights[:mu] @ draws[:mu])
        self.ps = (1 - c_sigma) * self.ps + sqrt(c_sigma * (2 - c_sigma) * mass) * whitened  # 43
        length = sqrt(self.ps @ self.ps) / (sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n * n)))
        is_calm = length < (1.4 + 2 / (n + 1)) * sqrt(1 - (1 - c_sigma) ** (2 * self.update_count))
        self.pc = (1 - c_c) * self.pc + is_calm * sqrt(c_c * (2 - c_c) * mass) * move  # 45
        active = c_mu * weights
        active[mu:] *= n / np.einsum("ij,ij->i", draws[mu:], draws[mu:])  # 46
        self.C *= 1 + c_1 * (not is_calm) * c_c * (2 - c_c) - c_1 - c_mu * weights.sum()
        self.C += (steps.T * active) @ steps + np.outer(c_1 * self.pc, self.pc)  # 47
        self.sigma *= exp(min(c_sigma / d_sigma * (length - 1), 1))  # 44
        # The covariance changes slowly, and its decomposition is what takes the time.
        if self.update_count % max(round(0.5 / (n * (c_1 + c_mu))), 1) == 0:
            self._decompose()
        # On a plateau the step wanders without bound.
        self.sigma = min(max(self.sigma * self.diagD[-1], self.least_step), 1e6) / self.diagD[-1]

    def _decompose(self) -> None:
        squares, axes = np.linalg.eigh(self.C)
        self.B = np.ascontiguousarray(axes)  # As a checkpoint restores it.
        if squares[0] < 1e-14 * squares[-1] or not 1e-30 < squares[-1] < 1e30:
            self.sigma, self.pc = self.sigma * sqrt(squares[-1]), self.pc / sqrt(squares[-1])
            squares = np.maximum(squares / squares[-1], 1e-14)
            self.C = (self.B * squares) @ self.B.T
        self.diagD = np.sqrt(squares)
