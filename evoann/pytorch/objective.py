"""The problem of training a PyTorch module on some of its examples."""

import warnings
from collections.abc import Callable, Iterator
from math import inf, nan
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.func import functional_call, vmap
from torch.nn import functional

from evoann.data.targets import TargetCoding
from evoann.errors import InputError
from evoann.pytorch.network import Network, seeded
from evoann.training.descent import PlainDescent, UpdateRule
from evoann.training.history import Snapshot
from evoann.training.objective import PASSES, ROW_FIGURES
from evoann.training.problem import Budget, BudgetSpentError, Figures, Traits
from evoann.training.protocols import GRADIENT_COST, CaseProblem, DifferentiableProblem

_AUTOMATIC_BUDGET = 2000


class Criterion:
    """Compares a module's outputs with the targets of all its examples."""

    def __init__(self, network: Network, coding: TargetCoding, targets: Any, loss: Any) -> None:
        self.loss, self.output_shape = loss, network.output_shape
        self.classifies = coding.task == "classification"
        self.gets_probabilities = self.classifies and network.gives_probabilities
        self.has_softmax = self.classifies and coding.width > 1
        values = coding.class_numbers(targets) if self.has_softmax else targets.to_numpy()
        if self.classifies and not self.has_softmax:
            values = coding.encode(targets)
        dtype = torch.int64 if self.has_softmax else network.output_type
        self.targets = torch.tensor(
            np.ascontiguousarray(values), dtype=dtype, device=network.device
        )
        """Class numbers (examples,) if each class has a logit, or else (examples, outputs)."""
        self.class_numbers = torch.arange(coding.width, device=network.device)

    def _logits(self, outputs: Tensor, n_rows: int) -> Tensor:
        """(rows, outputs). A classifier's own last sigmoid or softmax is undone."""
        outputs = outputs.reshape(n_rows, -1)
        if not self.gets_probabilities:
            return outputs
        limits = torch.finfo(outputs.dtype)
        return outputs.clamp(limits.tiny).log() if self.has_softmax else outputs.logit(limits.eps)

    def answers(self, outputs: Tensor, n_rows: int) -> Tensor:
        """(rows, outputs): the probabilities of the classes, or the quantities."""
        outputs = self._logits(outputs, n_rows)
        if self.has_softmax:
            # On a CPU, softmax is slow along a short last axis.
            return outputs.T.softmax(0).T
        return outputs.sigmoid() if self.classifies else outputs

    def squared_errors(self, outputs: Tensor, rows: Tensor) -> Tensor:
        answers, targets = self.answers(outputs, len(rows)), self.targets[rows]
        if self.has_softmax:
            targets = (self.class_numbers[:, None] == targets).to(answers.dtype).T
        return (answers - targets).square().mean(1)

    def losses(self, outputs: Tensor, rows: Tensor) -> Tensor:
        """(rows,). If the user's loss gives one number for the batch, every row gets that."""
        if self.loss == "mse":
            return self.squared_errors(outputs, rows)
        targets = self.targets[rows]
        if callable(self.loss):
            outputs = outputs.reshape(len(rows), *self.output_shape)
            targets = targets if self.has_softmax else targets.reshape(outputs.shape)
            losses = torch.as_tensor(self.loss(outputs, targets), device=rows.device)
            if losses.numel() == 1:
                return losses.reshape(1).expand(len(rows))
            return losses.reshape(len(rows), -1).mean(1)
        logits = self._logits(outputs, len(rows))
        if self.has_softmax:
            return -logits.T.log_softmax(0).gather(0, targets[None])[0]
        return functional.softplus(logits * (1 - 2 * targets))[:, 0]

    def errors(self, outputs: Tensor, rows: Tensor) -> Tensor:
        """(rows,): the distance from the targets as on a table, or else the user's own loss."""
        if callable(self.loss):
            return self.losses(outputs, rows)
        return self.squared_errors(outputs, rows).sqrt()

    def accuracy(self, outputs: Tensor, rows: Tensor) -> float:
        answers = self.answers(outputs, len(rows))
        decisions = answers.argmax(1) if self.has_softmax else answers > 0.5
        return int((decisions == self.targets[rows]).sum()) / len(rows)


class TorchObjective(DifferentiableProblem, CaseProblem):
    """A module's loss on its `training` examples. A tick is one example run forward.

    Every method ends by fetching its result from the device, so the clock includes a GPU's time.
    """

    name = "a PyTorch module"
    unit = PASSES
    encoding: Network

    def __init__(
        self,
        network: Network,
        criterion: Criterion,
        training: np.ndarray,
        validation: np.ndarray,
        identity: dict[str, Any],
    ) -> None:
        self.encoding, self.criterion, self._identity = network, criterion, identity
        self.training, self.validation = self._on_device(training), self._on_device(validation)
        self.loss_unit = min(network.spread, 1) ** 2
        """Descent divides gradients by this, so that tiny ones stay above Adam's epsilon."""
        self.case_weights = np.ones(len(training), np.float32)
        # Examples are often sorted by class, and each block must be a fair sample of them all.
        self.mixed_cases = np.random.default_rng(network.seed).permutation(len(training))
        self.mixed_rows = self.training[self._on_device(self.mixed_cases)]
        self.budget, self.draws = Budget(ticks=len(training)), 0
        pick = "validation_loss" if len(validation) else "train_loss"
        self.figures = Figures(ROW_FIGURES, error="train_mse", pick=pick)
        self._loaded, self._measured = np.empty(0), dict[str, float]()
        no_gradient = self._why_no_gradient()
        self.is_vectorised = self._can_vmap()
        self.traits = Traits(
            budget=_AUTOMATIC_BUDGET,
            is_noisy=network.is_random,
            is_piecewise_constant=None if no_gradient else False,
            sigma=0.1,
            longest_full_covariance=64,
            withheld={DifferentiableProblem: no_gradient} if no_gradient else {},
        )

    def _on_device(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values, device=self.encoding.device)

    def _why_no_gradient(self) -> str | None:
        network, rows = self.encoding, self.mixed_rows[:4]
        with seeded(0, network.device), torch.enable_grad():
            outputs = network.trainee(network.inputs(rows))
            try:
                self.criterion.losses(outputs.detach().clone(), rows)
            except (RuntimeError, TypeError, ValueError, IndexError) as error:
                raise InputError(f"loss(outputs, targets) fails: {error}") from error
            try:
                self.criterion.losses(outputs, rows).sum().backward()
            except RuntimeError as error:  # The loss counts mistakes, say, or it uses numpy.
                return f"the loss has no gradient ({error})"
        network.trainee.zero_grad()
        return None

    def _can_vmap(self) -> bool:
        """Whether vmap can run the module and the loss, without falling back on a slow loop."""
        network, rows = self.encoding, self.mixed_rows[:4]
        if network.own_statistics:
            return False
        try:
            with warnings.catch_warnings(), seeded(0, network.device), torch.no_grad():
                warnings.filterwarnings("error", "There is a performance drop")
                self._together(np.stack([network.start] * 2), rows, self.criterion.losses)
        except Exception:  # vmap refuses recurrent layers, branches on values, numpy and more.
            return False
        return True

    def _together(self, genomes: np.ndarray, rows: Tensor, of_outputs: Callable) -> Tensor:
        network, inputs = self.encoding, self.encoding.inputs(rows)

        def run(weights: dict[str, Tensor]) -> Tensor:
            placed = {place: weights[name] for place, name in network.places.items()}
            with network.forward_only():
                outputs = functional_call(network.trainee, placed, (inputs,), tie_weights=False)
            return of_outputs(outputs, rows)

        return vmap(run, randomness="same")(network.weights_of(genomes))

    def _alone(self, genomes: np.ndarray, rows: Tensor, of_outputs: Callable) -> Tensor:
        network = self.encoding
        network.load_trainee(genomes[0])
        with network.forward_only():
            outputs = network.trainee(network.inputs(rows))
        return of_outputs(outputs, rows)[None]

    def _in_chunks(
        self, genomes: np.ndarray, cases: np.ndarray, of_outputs: Callable, seed: int
    ) -> Iterator[tuple[slice, slice, Tensor]]:
        """Yield some of the genomes, some of the cases, and the values (genomes, cases) for those.

        All genomes get the same dropout masks, so that their losses differ by their weights alone.
        """
        network, first_case = self.encoding, 0
        for block in network.blocks(self.training[self._on_device(cases)]):
            size = min(network.genomes_in_a_call(len(block)), len(genomes))
            run, size = (
                (self._together, size) if self.is_vectorised and size > 1 else (self._alone, 1)
            )
            for first in range(0, len(genomes), size):
                with seeded(seed + first_case, network.device), torch.no_grad():
                    values = run(genomes[first : first + size], block, of_outputs)
                yield slice(first, first + size), slice(first_case, first_case + len(block)), values
            first_case += len(block)

    def _mean_losses(
        self, genomes: np.ndarray, cases: np.ndarray, weights: np.ndarray, seed: int
    ) -> np.ndarray:
        shares = self._on_device(weights[cases].astype(float) / len(cases))
        totals = shares.new_zeros(len(genomes))
        for some, part, losses in self._in_chunks(genomes, cases, self.criterion.losses, seed):
            totals[some] += losses.double() @ shares[part]
        means = totals.cpu().numpy()
        return np.where(np.isfinite(means), means, inf)

    def _new_seed(self) -> int:
        """A seed for the next dropout masks. It follows from `draws`, which checkpoints hold."""
        self.draws += 1
        return hash((self.encoding.seed, self.draws)) % 2**62

    def losses(self, candidates: np.ndarray) -> np.ndarray:
        return self._mean_losses(candidates, self.mixed_cases, self.case_weights, seed=0)

    def evaluate(self, genomes: np.ndarray, mirrored: bool = False) -> np.ndarray:
        return self.evaluate_batch(genomes, self.mixed_cases)

    def evaluate_batch(
        self,
        genomes: np.ndarray,
        batch: np.ndarray,
        weights: np.ndarray | None = None,
        mirrored: bool = False,
    ) -> np.ndarray:
        self.budget.bill(len(genomes) * len(batch))
        weights = self.case_weights if weights is None else weights
        return self._mean_losses(genomes, batch, weights, self._new_seed())

    def case_errors(self, genomes: np.ndarray, cases: np.ndarray | None = None) -> np.ndarray:
        order = self.mixed_cases if cases is None else cases
        self.budget.bill(len(genomes) * len(order))
        errors = np.empty((len(genomes), len(order)), np.float32)
        chunks = self._in_chunks(genomes, order, self.criterion.errors, self._new_seed())
        for some, part, values in chunks:
            errors[some, part] = values.float().cpu().numpy()
        errors = np.nan_to_num(errors, nan=1e30, posinf=1e30)
        errors -= errors.min(initial=0)  # The user's loss may be negative, and a size may not.
        return errors[:, order.argsort()] if cases is None else errors

    def gradient(self, genome: np.ndarray) -> tuple[float, np.ndarray]:
        return self.batch_gradient(genome, self.mixed_rows)

    def batch_gradient(self, genome: np.ndarray, rows: Tensor) -> tuple[float, np.ndarray]:
        """The mean loss on these examples, and its gradient by autograd. This is billed."""
        self.budget.bill(GRADIENT_COST * len(rows))
        network, parameters = self.encoding, list(self.encoding.parameters.values())
        network.load_trainee(genome)
        loss, slope = 0.0, torch.zeros_like(network.scales)
        with seeded(self._new_seed(), network.device), torch.enable_grad():
            for block in network.blocks(rows):
                outputs = network.trainee(network.inputs(block))
                share = self.criterion.losses(outputs, block).sum() / len(rows)
                parts = torch.autograd.grad(share, parameters, materialize_grads=True)
                slope += torch.cat([part.to_dense().flatten() for part in parts])
                loss += share.item()
        gradient = (slope * network.scales).cpu().numpy()
        if not (np.isfinite(loss) and np.isfinite(gradient).all()):
            return inf, np.zeros_like(gradient)
        return loss, gradient

    def optimiser(
        self, genome: np.ndarray, batch_size: int, rule: UpdateRule, rng: np.random.Generator | None
    ) -> "_Epochs":
        return _Epochs(self, genome, batch_size, rule, rng)

    def steady_rate(self, batch_size: int) -> float:
        criterion, rate = self.criterion, 0.1
        if criterion.classifies and criterion.loss == "mse":
            # Probabilities flatten the squared error, and its mean over the classes does so again.
            rate = 0.5 * len(criterion.class_numbers)
        elif not criterion.classifies:
            # Large targets make a large loss, whose gradient grows in proportion.
            start, cases = self.encoding.start[None], self.mixed_cases[:64]
            loss = float(self._mean_losses(start, cases, self.case_weights, seed=0)[0])
            rate /= max(loss / self.loss_unit, 1)
        return rate * min(batch_size / 32, 1) ** 0.75

    def result(self, genome: np.ndarray) -> Network:
        """The network, with `genome` and its running statistics loaded as its result."""
        if not np.array_equal(genome, self._loaded):
            self.encoding.load_result(genome, self.mixed_rows)
            self._loaded, self._measured = genome.copy(), {}
        return self.encoding

    def answers(self, genome: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """(rows, outputs): the probabilities or quantities that `genome` gives these examples."""
        outputs = self.result(genome).result_outputs(self._on_device(rows))
        return self.criterion.answers(outputs, len(rows)).double().cpu().numpy()

    @torch.no_grad()
    def measure(self, figure: str, now: Snapshot) -> float:
        part, criterion, network = figure.partition("_")[0], self.criterion, self.result(now.genome)
        rows = self.training if part == "train" else self.validation
        if len(rows) and f"{part}_mse" not in self._measured:
            outputs = network.result_outputs(rows)
            for name, errors in (("mse", criterion.squared_errors), ("loss", criterion.losses)):
                with seeded(0, network.device):
                    value = float(errors(outputs, rows).double().mean())
                self._measured[f"{part}_{name}"] = value if np.isfinite(value) else inf
            if criterion.classifies:
                self._measured[f"{part}_accuracy"] = criterion.accuracy(outputs, rows)
        return self._measured.get(figure, nan)

    def identity(self) -> object:
        split = self.training.cpu().numpy(), self.validation.cpu().numpy()
        return self._identity | {"the split": split}

    def state(self) -> dict[str, np.ndarray]:
        return {"draws": np.asarray(self.draws)}


class _Epochs(PlainDescent):
    """Descent on mini-batches of a `TorchObjective`'s examples."""

    def __init__(
        self,
        problem: TorchObjective,
        genome: np.ndarray,
        batch_size: int,
        rule: UpdateRule,
        rng: np.random.Generator | None,
    ) -> None:
        super().__init__(genome, rule)
        self.problem, self.batch_size, self.rng = problem, batch_size, rng

    def advance(self, epochs: int) -> tuple[float, int]:
        """When the budget no longer covers a whole epoch, run the batches that it does cover."""
        budget, loss = self.problem.budget, None
        for done in range(1, epochs + 1):
            for batch in self._batches():
                if not budget.affordable(1, GRADIENT_COST * len(batch)):
                    if loss is None:
                        raise BudgetSpentError
                    return loss, done
                loss, slope = self.problem.batch_gradient(self.genome, batch)
                if loss == inf:
                    return inf, done
                self.step(slope / self.problem.loss_unit)
        assert loss is not None
        return loss, epochs

    def _batches(self) -> tuple[Tensor, ...]:
        rows, size = self.problem.training, self.batch_size
        if size >= len(rows):
            return (self.problem.mixed_rows,)
        if self.rng:
            rows = rows[torch.from_numpy(self.rng.permutation(len(rows))).to(rows.device)]
        # A last example that is left over joins the batch before it: one cannot be normalised.
        return rows.tensor_split(list(range(size, len(rows) - (1 if size > 1 else 0), size)))
