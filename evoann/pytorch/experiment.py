"""A PyTorch module with its examples, and the experiment that splits and scores them as a table.

Every study imports this file, so it imports torch only inside functions.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from evoann.compute.threads import thread_count
from evoann.data.dataset import Dataset, dataset_of_labels
from evoann.data.dependence import find_copies, joined_groups
from evoann.data.table_options import Splitting
from evoann.data.targets import TargetCoding, target_names
from evoann.errors import InputError, unknown_name
from evoann.network.forward import DIFFERENTIABLE
from evoann.network.options import NetworkOptions
from evoann.plotting.text import counted
from evoann.pytorch.model import TrainedModule
from evoann.settings import grouped
from evoann.tables.description import Scoring
from evoann.tables.experiment import TableExperiment
from evoann.training.description import ProblemInfo
from evoann.training.driver import check_match
from evoann.training.experiment import Experiment, Prepared, Reference, Run, Trained
from evoann.training.fingerprint import fingerprint
from evoann.training.history import Fit

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from evoann.pytorch.network import Network
    from evoann.pytorch.objective import TorchObjective


class TorchProblem:
    """A PyTorch module and its examples, to give to `compare` or `fit` in place of a table.

    The splits, the scores, the columns of the results and the cost in passes are those of a table.
    It needs PyTorch: ``pip install "evoann[torch]"``.

    Parameters
    ----------
    build : callable
        Takes no arguments, and returns a new ``torch.nn.Module``. It is seeded for each repeat, so
        that all learners start from the same weights. The module takes a batch of `X`, and returns
        a row for each example: a logit for each class (or one logit for two classes), or the
        predicted quantities. A classifier may also end in a sigmoid or a softmax. Parameters with
        ``requires_grad=False`` are not trained.
    X : array or tensor of shape (examples, ...)
        The inputs, which are not scaled. Integers reach the module as int64 if it takes them, as
        an embedding does, and otherwise as floats.
    y : array or tensor of shape (examples,) or (examples, ...)
        Integer, true/false or text labels make a classification, whose logits follow the sorted
        labels. Floats make a regression, and are not scaled. With a cross-entropy loss, floats
        that are 0 or 1, or one-hot rows, are labels.
    loss : {"mse", "cross-entropy"} or callable, default None
        None stands for "mse", which for classes compares the softmax of the logits with one-hot
        targets. A function is called as PyTorch's losses are, with a batch of the module's outputs
        and their targets, and returns one number or one for each example. The targets are int64
        class numbers if there is a logit for each class, and else floats shaped like the outputs.
    device : str or torch.device, default "cpu"
        Where the examples are kept and the module runs, such as "cuda". The GPU path is untested.
    groups : array of shape (examples,), optional
        A label for each example, such as its patient. Examples that share one stay on one side of
        every split.
    name : str, default "module"
        The name in results and reports.

    Attributes
    ----------
    build, loss, device, name
        As given.
    X, y, groups : ndarray
        As numpy arrays.

    Examples
    --------
    >>> import evoann, torch  # doctest: +SKIP
    >>> def build():
    ...     return torch.nn.Linear(2, 2)
    >>> X = torch.randn(100, 2)  # doctest: +SKIP
    >>> problem = evoann.TorchProblem(build, X, X[:, 0] > 0)  # doctest: +SKIP
    >>> result = evoann.fit(problem, learner="es", budget=200)  # doctest: +SKIP
    >>> build().load_state_dict(result.estimator.state_dict())  # doctest: +SKIP
    <All keys matched successfully>
    """

    def __init__(
        self,
        build: Callable[[], Any],
        X: ArrayLike,
        y: ArrayLike,
        loss: str | Callable[..., Any] | None = None,
        device: Any = "cpu",
        *,
        groups: ArrayLike | None = None,
        name: str = "module",
    ) -> None:
        try:
            import torch
        except ImportError:
            raise InputError("TorchProblem needs PyTorch: pip install 'evoann[torch]'.") from None
        from evoann.pytorch.network import device_named

        if isinstance(build, torch.nn.Module) or not callable(build):
            raise InputError(
                "build must be a function that returns a new module, so that each repeat gets its "
                "own first weights. To start every repeat from one module, give `lambda: module`."
            )
        if not (loss is None or callable(loss) or loss in DIFFERENTIABLE):
            raise unknown_name("loss", loss, DIFFERENTIABLE)
        device_named(device)
        self.build, self.loss, self.device, self.name = build, loss, device, name
        self.X, self.y = _checked_inputs(_as_array(X)), _checked_targets(_as_array(y))
        self.groups = None if groups is None else _as_array(groups)
        for title, values in (("y", self.y), ("groups", self.groups)):
            if values is not None and len(values) != len(self.X):
                raise InputError(f"X has {len(self.X)} examples, and {title} has {len(values)}.")
        if self.y.dtype.kind == "f" and _is_cross_entropy(loss):
            self.y = _labels_of(self.y)

    def __repr__(self) -> str:
        return f"TorchProblem({self.name!r}, X of shape {self.X.shape})"


def _as_array(values: Any) -> np.ndarray:
    import torch

    if isinstance(values, torch.Tensor):
        values = (values.float() if values.dtype == torch.bfloat16 else values).numpy(force=True)
    try:
        return np.atleast_1d(values)
    except ValueError:
        raise InputError("All examples must have one shape. Pad the shorter ones.") from None


def _checked_inputs(X: np.ndarray) -> np.ndarray:
    if X.dtype.kind not in "biuf" or not X.size:
        raise InputError("X must be an array of numbers, with the examples along its first axis.")
    if not np.isfinite([X.min(), X.max()]).all():
        raise InputError("X has missing or infinite values. Fill them in, or drop those examples.")
    return X


def _checked_targets(y: np.ndarray) -> np.ndarray:
    if y.dtype.kind == "O":
        y = pd.DataFrame(y).infer_objects().to_numpy()
    if pd.isna(y).any() or (y.dtype.kind == "f" and np.isinf(y).any()):
        raise InputError("y has missing or infinite values. Drop those examples.")
    if y.dtype.kind != "f" and y.size != len(y):
        raise InputError("y must have one label for each example. For quantities, give floats.")
    return y.reshape(len(y), -1) if y.size > len(y) else y.ravel()


def _is_cross_entropy(loss: Any) -> bool:
    from torch import nn

    functions = (
        nn.functional.cross_entropy,
        nn.functional.binary_cross_entropy,
        nn.functional.binary_cross_entropy_with_logits,
    )
    classes = (nn.CrossEntropyLoss, nn.BCELoss, nn.BCEWithLogitsLoss)
    return loss in ("cross-entropy", *functions) or isinstance(loss, classes)


def _labels_of(y: np.ndarray) -> np.ndarray:
    """The classes that floats stand for, as PyTorch's cross-entropies take them."""
    if np.isin(y, (0, 1)).all():
        if y.ndim == 1:
            return y.astype(np.int64)
        if (y.sum(axis=1) == 1).all():
            return y.argmax(axis=1)
    raise InputError(
        "Cross-entropy is for classes, with one for each example. Give y as integers or text."
    )


def _dataset_for(problem: TorchProblem, network: Network, name: str) -> Dataset:
    """The targets as a table with no inputs, if they suit the module's outputs."""
    y, width = problem.y, prod(network.output_shape)
    outputs = counted(width, "output")
    if y.dtype.kind == "f":
        if width != y[0].size:
            raise InputError(
                f"The module has {outputs}, and y has {y[0].size} for each example. Floats "
                "make a regression. For classes, give y as integers or text."
            )
        return dataset_of_labels(y, "regression", name, problem.groups)
    dataset = dataset_of_labels(y, "classification", name, problem.groups)
    count = len(dataset.classes)
    if count < 2:
        raise InputError("y has only one class, so there is nothing to learn.")
    if width == count or (width, count) == (1, 2):
        return dataset
    if y.dtype.kind in "iu" and y.min() >= 0 and y.max() < width:
        # As in PyTorch, a label is then the number of its logit, and some never occur.
        return replace(dataset, all_classes=np.arange(width))
    raise InputError(
        f"The module has {outputs}, and y has {count} classes. Give it a logit for each "
        "class. For a regression, give y as floats."
    )


def _with_copies(dataset: Dataset, X: np.ndarray) -> Dataset:
    """Keep the copies of an example on one side of every split, as a table's rows are kept."""
    copies = find_copies(pd.DataFrame(X.reshape(len(X), -1), copy=False), dataset.targets)
    if copies is None:
        return dataset
    note = (
        f"Copies of an earlier example ({len(X) - copies.max() - 1:,} of {len(X):,}) are held out "
        "together with that example."
    )
    return replace(dataset, groups=joined_groups(dataset.groups, copies), notes=(note,))


@contextmanager
def _torch_threads(n_jobs: int | None) -> Iterator[None]:
    """Hold torch to `n_jobs` threads, or to fewer if the user has set it so."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(min(before, thread_count(n_jobs)))
    try:
        yield
    finally:
        torch.set_num_threads(before)


@dataclass(frozen=True, eq=False)
class TorchExperiment(TableExperiment):
    """A table's splits and scores, around the user's module. Of `network` it uses the loss."""

    settings: ClassVar = (Splitting, Scoring)

    problem: TorchProblem = field(kw_only=True)
    coding: TargetCoding = field(kw_only=True)
    hashes: dict[str, str] = field(kw_only=True)
    """Of the data, and of the module that `build` makes from the seed 0."""
    n_weights: int = field(kw_only=True)

    @classmethod
    def accepts(cls, source: Any) -> bool:
        torch = sys.modules.get("torch")  # Whoever has a module has imported torch.
        if torch and isinstance(source, torch.nn.Module):
            raise InputError(
                "A PyTorch module needs examples. Give evoann.TorchProblem(build, X, y), where "
                "build() returns a new module."
            )
        return isinstance(source, TorchProblem)

    @classmethod
    def is_built_in(cls, text: str) -> bool:
        return False

    @classmethod
    def name_of(cls, source: Any) -> str:
        return str(source.name)

    @classmethod
    def load(
        cls, source: Any, name: str, settings: Mapping[str, Any], cache: dict[Any, Any]
    ) -> Self:
        from evoann.pytorch.network import Network

        splitting, scoring = grouped(settings, *cls.settings)
        if splitting.split in ("time", "given"):
            raise InputError(
                f"The split {splitting.split!r} needs a table. Use hold-out or k-fold."
            )
        network = Network(source.build, source.X[:4], source.device, seed=0)
        dataset = _with_copies(_dataset_for(source, network, name), source.X)
        width = prod(network.output_shape)
        if dataset.task == "classification":
            coding = TargetCoding.fit(
                dataset.targets, dataset.task, width > 1, classes=dataset.classes
            )
        else:  # The module's own outputs must be the predictions, so the targets are not scaled.
            names = target_names(dataset.targets)
            coding = TargetCoding(dataset.task, names, center=(0.0,) * width, scale=(1.0,) * width)
        coding.to_dict()  # This refuses labels that cannot be stored.
        modes = [layer.training for layer in network.result.modules()]
        hashes = {
            "the data": fingerprint([dataset.fingerprint, source.X]),
            "the module": fingerprint([network.result_state(), list(network.parameters), modes]),
        }
        return cls(
            dataset,
            splitting,
            NetworkOptions(loss="mse" if source.loss is None else source.loss),
            scoring.score,
            problem=source,
            coding=coding,
            hashes=hashes,
            n_weights=network.n_genes,
        )

    @cached_property
    def info(self) -> ProblemInfo:
        info, y = super().info, self.problem.y
        least_loss = info.least_loss
        if least_loss and self.dataset.task == "regression":
            least_loss *= float(y.var(axis=0, dtype=float).mean())  # A table's has variance 1.
        task = f"{len(info.classes)} classes" if info.classes else "regression"
        return replace(
            info,
            summary=f"{len(y):,} examples ({task}), and a module with {self.n_weights:,} weights",
            fingerprint=self.hashes["the data"],
            least_loss=least_loss,
        )

    def _identity(self) -> dict[str, Any]:
        problem = self.problem
        code = {"build": problem.build, "the loss": self.network.loss}
        return self.hashes | code | {"the device": str(problem.device).partition(":")[0]}

    def identity(self, method: Any) -> object:
        return self._identity(), self.study_splitting

    def check_reference(self, reference: Reference) -> None:
        Experiment.check_reference(self, reference)

    def check(self, run: Run, is_tuned: bool = False) -> None:
        objective = self._objective(run)
        check_match(objective, run.learner)
        if is_tuned and not objective.figures.validates:
            raise InputError(
                "Settings are chosen on validation examples, and there are none. "
                "Raise the validation fraction, or give one value for each setting."
            )

    def _objective(self, run: Run) -> TorchObjective:
        from evoann.pytorch.network import Network
        from evoann.pytorch.objective import Criterion, TorchObjective

        problem, split = self.problem, self.parts(run.repeat).split
        quantities = None
        if self.dataset.task == "regression":
            quantities = split.train, self.dataset.targets.to_numpy(float)[split.train]
        network = Network(problem.build, problem.X, problem.device, run.repeat.seed, quantities)
        criterion = Criterion(network, self.coding, self.dataset.targets, self.network.loss)
        return TorchObjective(network, criterion, split.train, split.validation, self._identity())

    def prepare(self, run: Run) -> Prepared:
        objective = self._objective(run)

        def to_model(fit: Fit) -> TrainedModule:
            facts = fit.facts(run.learner.label)
            return TrainedModule(objective, fit.genome, self.coding, fit.history, facts)

        return Prepared(objective, to_model)

    def train(self, run: Run, *arguments: Any, **keywords: Any) -> Trained:
        with _torch_threads(run.n_jobs):
            trained = super().train(run, *arguments, **keywords)
        if trained.fit and trained.model.architecture.encoding.device.type != "cpu":
            # A study counts the seconds in which the CPU worked. Here it also waits for the device.
            return trained._replace(fit=replace(trained.fit, cpu_share=1.0))
        return trained
