"""What a trial runs: a contestant learns from a data set, and gives back a model."""

from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from evoann.data.dataset import Dataset
    from evoann.data.kinds import Kind
    from evoann.data.windows import Ordering
    from evoann.storage.archive import Archive
    from evoann.training.history import Fit


class Model(Protocol):
    """A fitted predictor that is plain data, so that it can be saved without pickle."""

    @property
    def kind(self) -> str:
        """The name under which `evoann.load` finds its class."""

    @property
    def column_kinds(self) -> "dict[str, Kind]":
        """The columns of a raw table that it reads or copies, and the kind to read each as."""

    @property
    def ordering(self) -> "Ordering | None":
        """How a table in time order is cut into windows."""

    def predict(self, inputs: "pd.DataFrame") -> "np.ndarray":
        """The user's labels or units for a data set's inputs: (rows,) or (rows, targets)."""

    def prediction_table(self, table: "pd.DataFrame") -> "pd.DataFrame":
        """One row for each row of a raw table: identifiers, `prediction`, and more."""

    def to_archive(self) -> "Archive": ...

    @classmethod
    def from_archive(cls, archive: "Archive") -> Self: ...


class Trained(NamedTuple):
    model: Any
    """A `Model`."""
    fit: "Fit | None"
    """The course of training, where the contestant spends passes."""
    seconds: float
    chosen: dict[str, Any] | None = None
    """The settings that tuning chose, where the contestant was tuned."""


class Method(Protocol):
    @property
    def label(self) -> str: ...

    @property
    def family(self) -> str:
        """A learner's family, or "reference" for a method that is only there to compare with."""

    def check(self, dataset: "Dataset") -> None:
        """Raise InputError if this contestant cannot learn from `dataset`. Trains nothing."""

    def fit(
        self, training: "Dataset", validation: "Dataset | None", *, seed: int, n_jobs: int
    ) -> Trained: ...
