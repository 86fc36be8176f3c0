"""An evolution strategy: a Gaussian whose mean follows the better of each mirrored pair.

On a table it scores each generation on a small batch of the rows that the network finds hard.
"""

from math import sqrt
from typing import ClassVar, Literal

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from evoann.compute.compiling import kernel
from evoann.compute.random import new_stream, random_below, random_item, random_share
from evoann.learners.evolution.cma_strategies import orthogonalise
from evoann.learners.evolution.noise import noise_table
from evoann.learners.fields import BatchSize, Decay, Population
from evoann.settings import settings
from evoann.training.learner import Learner
from evoann.training.problem import Problem
from evoann.training.protocols import CaseProblem, DifferentiableProblem, offers
from evoann.training.search import Search

_MEAN, _SCALE, _VELOCITY, _AVERAGE = range(4)
"""The rows of the strategy's state. Each has one value for each gene."""

_SMOOTH_SIGMA, _FEW_GENERATIONS_SIGMA, _PLATEAU_SIGMA, _WIDEST_SIGMA = 0.03, 0.15, 0.3, 3.0
_GENERATIONS_TO_SLOW, _GENERATIONS_TO_NARROW = 300, 50
_GENERATIONS_TO_FREE_LATE_GENES = 30
_LARGEST_RATE_FACTOR = 5.0
_USUAL_DECAY = 4.0
_LARGEST_GAP = 3.0

_FIRST_BATCH, _LARGEST_BATCH, _GENERATIONS_TO_DOUBLE = 16, 128, 100
_MOST_BATCHES_IN_A_TABLE = 1024
_PASSES_BETWEEN_SURVEYS = 20  # A survey measures every row's error, to refill the pool of rows.
_EVEN_SHARE = 0.1  # The share of that pool that goes to all rows equally, whatever their errors.
_PLACES_PER_ROW = 4  # The size of the pool, as a multiple of the number of rows.


@kernel
def _sample(
    state: np.ndarray,
    sigma: float,
    noise: np.ndarray,
    stream: np.ndarray,
    offsets: np.ndarray,
    population: np.ndarray,
) -> None:
    """Fill `population` with pairs mean ± sigma * scale * z. Each z is a slice of `noise`."""
    mean, scale, n_genes = state[_MEAN], state[_SCALE], state.shape[1]
    for pair in range(len(offsets)):
        offsets[pair] = random_below(stream, len(noise) - n_genes)
        plus, minus, draws = population[2 * pair], population[2 * pair + 1], noise[offsets[pair] :]
        for gene in range(n_genes):
            change = np.float32(sigma) * scale[gene] * draws[gene]
            plus[gene], minus[gene] = mean[gene] + change, mean[gene] - change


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
    """Move the mean against sum(gap * z), where a gap is the difference of a pair's two losses.

    Returns the running mean of the squared gaps, and the share of pairs that tied.
    """
    mean = state[_MEAN]
    scale = state[_SCALE]
    velocity = state[_VELOCITY]
    average = state[_AVERAGE]
    pairs, square, ties = len(offsets), 0.0, 0
    for pair in range(pairs):
        gap = losses[2 * pair] - losses[2 * pair + 1]
        square += gap * gap / pairs if abs(gap) < 1e30 else 0.0
        ties += gap == 0
    typical = 0.7 * typical + 0.3 * square if typical else square
    for gene in range(len(mean)):
        # The tiny constant keeps the velocity from decaying into slow denormal numbers.
        velocity[gene] = velocity[gene] * np.float32(momentum) + np.float32(1e-25)
    for pair in range(pairs):
        # Gaps are divided by their root mean square, so the scale of the loss does not matter.
        gap = (losses[2 * pair] - losses[2 * pair + 1]) / sqrt(typical + 1e-60)
        if abs(gap) > 0:
            pull = min(max(gap, -_LARGEST_GAP), _LARGEST_GAP) * (1 - momentum) / sqrt(pairs)
            draws = noise[offsets[pair] :]
            for gene in range(len(mean)):
                velocity[gene] += np.float32(pull) * draws[gene]
    for gene in range(n_hidden_genes):
        mean[gene] *= np.float32(1 - shrinkage)
    for gene in range(len(mean)):
        mean[gene] -= np.float32(rate) * scale[gene] * velocity[gene]
        average[gene] += np.float32(averaging) * (mean[gene] - average[gene])
    return typical, ties / pairs


def centred_ranks(values: np.ndarray) -> np.ndarray:
    """For each value, the number that are lower minus the number that are higher."""
    ordered = np.sort(values)
    return ordered.searchsorted(values) + ordered.searchsorted(values, "right") - float(len(values))


class MirroredStrategy:
    """The search distribution.

    A gene's steps are scaled by sqrt(16 / the number of weights of its unit), so that the net
    inputs of large and small units move by the same amount.
    """

    def __init__(
        self, learner: "ES", objective: Problem, start: np.ndarray, rng: np.random.Generator
    ) -> None:
        traits = objective.traits
        self.learner, self.traits, self.generation, self.typical_gap = learner, traits, 0, 0.0
        if traits.has_few_generations:
            sigma, momentum = _FEW_GENERATIONS_SIGMA, 0.3
        else:
            sigma, momentum = _PLATEAU_SIGMA if traits.is_piecewise_constant else _SMOOTH_SIGMA, 0.8
        self.sigma = self.least_sigma = sigma if learner.sigma == "auto" else learner.sigma
        self.momentum = momentum if learner.momentum == "auto" else learner.momentum
        self.n_hidden_genes = traits.hidden_genes
        usual_decay = _USUAL_DECAY if traits.may_regularise else 0.0
        self.decay = usual_decay if learner.weight_decay == "auto" else learner.weight_decay
        unit_sizes = np.diff(objective.encoding.unit_bounds)
        self.state = np.zeros((4, len(start)), start.dtype)
        self.state[_MEAN] = self.state[_AVERAGE] = start
        self.state[_SCALE] = np.repeat(np.sqrt(16 / unit_sizes), unit_sizes)
        self.late_scales = self.state[_SCALE, list(traits.late_genes)]
        pairs = (learner.population or traits.population or 64) // 2
        self.rng, self.stream, self.offsets = rng, new_stream(rng), np.zeros(pairs, np.int64)

    @property
    def average(self) -> np.ndarray:
        """A moving average of the mean, in which the noise of its steps cancels."""
        return self.state[_AVERAGE]

    def generate(self) -> np.ndarray:
        pairs, n_genes = len(self.offsets), self.state.shape[1]
        population = np.empty((2 * pairs, n_genes), self.state.dtype)
        if self.traits.has_few_generations:
            share = min((self.generation + 1) / _GENERATIONS_TO_FREE_LATE_GENES, 1) ** 2
            self.state[_SCALE, list(self.traits.late_genes)] = share * self.late_scales
            # Orthogonal directions overlap less than random ones, which helps a small population.
            orthogonalise(draws := self.rng.standard_normal((pairs, n_genes)))
            self.draws = draws.astype(np.float32)
            self.offsets = np.arange(pairs) * n_genes
            changes = self.sigma * self.state[_SCALE] * self.draws
            population[::2], population[1::2] = self.state[_MEAN] + [changes, -changes]
        else:
            noise = noise_table(n_genes)
            _sample(self.state, self.sigma, noise, self.stream, self.offsets, population)
        return population

    def update(self, losses: np.ndarray) -> None:
        self.generation += 1
        generation, least_sigma, averaging = self.generation, self.least_sigma, 0.1
        noise = noise_table(self.state.shape[1])
        if self.traits.has_few_generations:
            noise = self.draws.ravel()
            # Wide mutations get past poor local optima at first, and narrow ones refine the
            # result. Ranks keep one extreme loss from deciding a whole step.
            least_sigma /= sqrt(1 + generation / _GENERATIONS_TO_NARROW)
            losses, averaging = centred_ranks(losses), 0.3
        rate = self.learner.learning_rate / sqrt(1 + generation / _GENERATIONS_TO_SLOW)
        shrinkage = min(self.decay * rate * rate, 1)
        # A large sigma means a coarse loss, so the learning rate grows with it.
        rate *= min(max(self.sigma / _SMOOTH_SIGMA / 2, 1), _LARGEST_RATE_FACTOR)
        averaging = max(averaging / sqrt(1 + generation / 100), 2 / (generation + 1))
        self.typical_gap, ties = _update(
            self.state, noise, self.offsets, losses, self.typical_gap, rate, self.momentum,
            averaging, shrinkage, self.n_hidden_genes,
        )  # fmt: skip
        # A pair that ties gives no direction. If most do, this is a plateau: mutate more widely.
        widened = self.sigma * (1.1 if ties > 0.5 else 0.95)
        self.sigma = max(min(widened, _WIDEST_SIGMA), least_sigma)


@kernel
def _fill_pool(
    errors: np.ndarray,
    weights: np.ndarray,
    stream: np.ndarray,
    pool: np.ndarray,
    corrections: np.ndarray,
) -> None:
    """Importance sampling: list each row in `pool` in proportion to its weighted error.

    `corrections` gets the weights that make the loss of a batch from that pool unbiased.
    """
    n_rows, total = len(errors), 1e-30
    for row in range(n_rows):
        total += weights[row] * errors[row]
    filled, owed, scale = 0, random_share(stream), (1 - _EVEN_SHARE) * n_rows / total
    for row in range(n_rows):
        favour = errors[row] * scale + _EVEN_SHARE
        corrections[row] = (weights[row] > 0) / favour
        owed += weights[row] * favour * _PLACES_PER_ROW
        while filled + 1 <= owed and filled < len(pool):
            pool[filled] = row
            filled += 1


@kernel
def _draw_batch(pool: np.ndarray, stream: np.ndarray, size: int) -> np.ndarray:
    batch = np.zeros(size, np.int64)
    for i in range(size):
        batch[i] = random_item(stream, pool)
    return batch


class ESSearch(Search[Problem]):
    """One run of `es`. On a table, batches favour the rows with large errors.

    A row that the network already gets right says little about which genome of a pair is better.
    """

    def __init__(self, learner: "ES", objective: Problem, rng: np.random.Generator) -> None:
        super().__init__(learner, objective, rng)
        self.strategy = MirroredStrategy(learner, objective, self.best, rng)
        self.stream, self.next_survey = new_stream(rng), float(_PASSES_BETWEEN_SURVEYS)
        self.restarts = 0
        self.cases = objective if offers(objective, CaseProblem) else None
        self.is_smooth = self.cases is not None and offers(objective, DifferentiableProblem)
        # On a piecewise constant loss, a sample can beat the mean. There the average is scored
        # beside the samples, and the best genome seen is returned.
        self.trusts_centre = self.is_smooth or objective.traits.is_noisy
        if self.cases:
            self.pool = np.arange(self.cases.n_cases, dtype=np.int64).repeat(_PLACES_PER_ROW)
            self.corrections = self.cases.case_weights.copy()

    def generate(self) -> np.ndarray:
        samples = self.strategy.generate()
        return samples if self.trusts_centre else np.vstack([samples, self.strategy.average])

    def update(self, genomes: np.ndarray, losses: np.ndarray) -> None:
        self.strategy.update(losses)
        self.population, self.losses = genomes, losses
        if self.trusts_centre:
            self.best = self.strategy.average

    def keep_best(self, genomes: np.ndarray, losses: np.ndarray) -> None:
        if not self.trusts_centre:
            super().keep_best(genomes, losses)

    def step(self) -> None:
        if self.objective.traits.is_noisy and self.objective.status.dead_ends > self.restarts:
            self.restarts += 1
            start = self.objective.encoding.initial_genomes(self.rng, 2)[1]
            self.strategy = MirroredStrategy(self.learner, self.objective, start, self.rng)
        if self.cases and (size := self._batch_size(self.cases.n_cases)) < self.cases.n_cases:
            self._step_on_batch(self.cases, size)
        else:
            # Ranks compare each genome with all the others, not only with its partner.
            genomes, in_pairs = self.generate(), not self.strategy.traits.has_few_generations
            self.update(genomes, self.evaluate(genomes, mirrored=in_pairs))

    def _step_on_batch(self, objective: CaseProblem, size: int) -> None:
        budget = objective.budget
        if budget.cost >= self.next_survey and self.is_smooth:
            errors = objective.case_errors(self.best[None])[0]
            _fill_pool(errors, objective.case_weights, self.stream, self.pool, self.corrections)
            self.next_survey = max(budget.cost + _PASSES_BETWEEN_SURVEYS, 1.1 * budget.cost)
        population = self.strategy.generate()
        scored = 2 * (budget.affordable(len(population) // 2, 2 * size) or 1)
        batch, losses = _draw_batch(self.pool, self.stream, size), np.zeros(len(population))
        pairs = population[:scored]
        losses[:scored] = objective.evaluate_batch(pairs, batch, self.corrections, mirrored=True)
        self.strategy.update(losses)
        self.best, self.population, self.losses = self.strategy.average, population, None

    def _batch_size(self, n_rows: int) -> int:
        size = self.learner.batch_size
        if size == "auto" and self.is_smooth:
            # The batch doubles each time that the number of generations grows fourfold.
            age = 1 + self.strategy.generation // _GENERATIONS_TO_DOUBLE
            grown = min(_FIRST_BATCH << (age.bit_length() - 1) // 2, _LARGEST_BATCH)
            least = n_rows // _MOST_BATCHES_IN_A_TABLE // _FIRST_BATCH * _FIRST_BATCH
            return max(grown, least)
        return n_rows if isinstance(size, str) else size


@settings
class ES(Learner):
    """An evolution strategy with mirrored sampling, and the default learner of policies.

    Each generation scores pairs of opposite mutations of one mean genome, and moves the mean
    towards the better of each pair. It returns a moving average of that mean. Networks are only
    ever run forward.

    Examples
    --------
    >>> import evoann
    >>> from evoann.learners import ES
    >>> policy = evoann.Policy(learner=ES(population=32)).fit("CartPole-v1")
    >>> policy.stop_reason_
    'solved'
    """

    name: ClassVar = "es"
    family: ClassVar = "evolution"
    search: ClassVar = ESSearch
    tuning_space: ClassVar = {
        "learning_rate": (0.01, 0.03, 0.06),
        "sigma": (0.01, 0.03, 0.1),
        "population": (32, 64, 128),
    }
    policy_tuning_space: ClassVar = {
        "learning_rate": (0.015, 0.03, 0.06),
        "sigma": (0.05, 0.1, 0.2, 0.3),
        "population": (8, 16, 32, 64),
    }

    population: Population | None = None
    """The number of genomes in a generation, which is twice the number of pairs. By default it is
    64, or as few as 16 on a simulated control task, so that the budget affords enough
    generations."""
    sigma: PositiveFloat | Literal["auto"] = "auto"
    """The standard deviation of each weight's mutation, for a unit with 16 weights. It grows
    while most pairs tie. By default it is 0.03, or 0.3 on a piecewise constant loss. On a
    simulated control task it starts at 0.15, and is divided by sqrt(1 + generation / 50)."""
    learning_rate: PositiveFloat = 0.03
    """The size of each weight's first steps, for a unit with 16 weights. If sigma is above 0.06,
    steps are longer by a factor of sigma / 0.06, up to 5."""
    momentum: Decay | Literal["auto"] = "auto"
    """The share of the last step that the next one keeps. By default it is 0.8, or 0.3 on a
    simulated control task."""
    weight_decay: NonNegativeFloat | Literal["auto"] = "auto"
    """Each generation shrinks the weights of hidden units, which noise would inflate, by this
    times the squared learning rate. By default it is 4 for a single model on a table, and 0 in a
    comparison or when there is a `penalty`."""
    batch_size: BatchSize = "auto"
    """The number of rows that each generation is scored on. By default it grows from 16 to 128,
    and is at least 1/1,024 of the table. A loss with no gradient uses all rows."""
