"""What learns from a table, and the model that it gives back."""

from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from evoann.data.dataset import Dataset
    from evoann.training.experiment import Trained


class Method(Protocol):
    @property
    def label(self) -> str: ...

    @property
    def family(self) -> str:
        """A learner's family, or "reference" for a method that is only there to compare with."""

    def check(self, dataset: "Dataset") -> None:
        """Raise InputError if this method cannot learn from `dataset`. It trains nothing."""

    def fit(
        self, training: "Dataset", validation: "Dataset | None", *, seed: int, n_jobs: int
    ) -> "Trained":
        """Its model has `predict(inputs)`, which answers in the user's labels or units."""
