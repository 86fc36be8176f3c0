"""A trained PyTorch module: as it is scored after its run, and as it is stored."""

import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from evoann.data.targets import TargetCoding
from evoann.storage.archive import Archive, write_archive

if TYPE_CHECKING:
    from evoann.pytorch.objective import TorchObjective


@dataclass(frozen=True, eq=False)
class ModuleWeights:
    """The weights of a trained PyTorch module. It holds no code: `build` makes the module.

    Attributes
    ----------
    classes_ : ndarray
        The label that each logit stands for. A single logit stands for the second of the two.
        It is empty for a regression.
    history : DataFrame
        The learning curves, against cost and seconds.
    training : dict
        The learner, the cost, the seconds and the reason for stopping.
    """

    kind: ClassVar[str] = "module"

    arrays: dict[str, np.ndarray] = field(repr=False)
    targets: TargetCoding = field(repr=False)
    history: pd.DataFrame = field(repr=False)
    training: dict[str, Any]

    @property
    def classes_(self) -> np.ndarray:
        return self.targets.classes

    def state_dict(self) -> dict[str, Any]:
        """Return the weights and buffers, for ``build().load_state_dict``.

        Returns
        -------
        dict of Tensor
            New tensors on the CPU, under the module's own names.
        """
        import torch

        return {name: torch.tensor(array) for name, array in self.arrays.items()}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the weights as one file with no pickle, which `evoann.load` reads.

        Parameters
        ----------
        path : str or path
        """
        write_archive(self.to_archive(), path)

    def to_archive(self) -> Archive:
        meta = {
            "names": list(self.arrays),
            "targets": self.targets.to_dict(),
            "history": self.history.columns.tolist(),
            "training": self.training,
        }
        arrays = {f"state.{at}": array for at, array in enumerate(self.arrays.values())}
        return Archive(self.kind, meta, arrays | {"history": self.history.to_numpy(float)})

    @classmethod
    def from_archive(cls, archive: Archive) -> Self:
        meta, arrays = archive.meta, archive.arrays
        return cls(
            {str(name): arrays[f"state.{at}"] for at, name in enumerate(meta["names"])},
            TargetCoding.from_dict(meta["targets"]),
            pd.DataFrame(arrays["history"], columns=meta["history"]),
            dict(meta["training"]),
        )


@dataclass(frozen=True, eq=False)
class TrainedModule:
    """A run's result, with the attributes and methods by which a table's network is scored.

    Its `inputs` are frames with no columns, whose index picks examples from X.
    """

    is_grown: ClassVar[bool] = False

    architecture: "TorchObjective"
    genome: np.ndarray
    targets: TargetCoding
    history: pd.DataFrame
    training: dict[str, Any]

    def outputs(self, inputs: pd.DataFrame) -> np.ndarray:
        return self.architecture.answers(self.genome, inputs.index.to_numpy())

    def predict(self, inputs: pd.DataFrame) -> np.ndarray:
        return self.targets.decode(self.outputs(inputs))

    def predict_proba(self, inputs: pd.DataFrame) -> np.ndarray:
        return self.targets.probabilities(self.outputs(inputs))

    def size_facts(self) -> dict[str, Any]:
        return {"weights": self.genome.size}

    def to_archive(self) -> Archive:
        arrays = self.architecture.result(self.genome).result_state()
        return ModuleWeights(arrays, self.targets, self.history, self.training).to_archive()
