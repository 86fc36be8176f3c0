"""A trained network with its coding: from raw columns to the user's labels or units."""

import hashlib
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from evoann.compute.threads import run_chunks
from evoann.data.coding import Coding, Inputs
from evoann.data.dataset import Dataset
from evoann.data.kinds import Kind
from evoann.data.targets import TargetCoding
from evoann.errors import InputError
from evoann.network import forward
from evoann.network.architecture import Architecture
from evoann.storage.archive import Archive, restored
from evoann.tables.base_model import TableModel, stored_table_fields
from evoann.tables.neighbours import NeighbourVote
from evoann.tables.predictions import prediction_columns

_CHUNK_CELLS = 200_000


class HeldOut(NamedTuple):
    """The rows that a model was not trained on, in the data set that has this fingerprint."""

    fingerprint: str
    rows: np.ndarray
    """The test rows, or the validation rows where there were none."""
    validation: np.ndarray


@dataclass(frozen=True, kw_only=True, eq=False)
class NetworkModel(TableModel):
    kind: ClassVar[str] = "network"

    coding: Coding
    targets: TargetCoding
    architecture: Architecture
    genome: np.ndarray
    history: pd.DataFrame = field(default_factory=pd.DataFrame)
    vote: NeighbourVote | None = None
    training: dict[str, Any] = field(default_factory=dict)
    """The learner's label, the cost, the seconds and the reason for stopping."""
    held_out: HeldOut | None = None

    def __post_init__(self) -> None:
        # The kernels check no bounds, so nothing inconsistent may get past here.
        shape, vote = self.architecture, self.vote
        if (shape.n_inputs, shape.n_outputs) != (self.coding.width, self.targets.width):
            raise ValueError("the coding does not fit the architecture")
        if self.genome.shape != (shape.n_genes,) or self.genome.dtype != np.float32:
            raise ValueError("the weights do not fit the architecture")
        if not np.isfinite(self.genome).all():
            raise ValueError("some weights are not finite")
        if self.ordering and not (
            self.ordering.order
            and self.coding.names[-1].endswith(self.ordering.lagged(""))
            and self.coding.names[0].endswith(self.ordering.lagged("", self.ordering.window - 1))
        ):
            raise ValueError("the windows do not fit the coding")
        if vote and not (
            vote.outputs.shape == (len(vote.members), shape.n_outputs)
            and vote.members.shape[1:] == self.targets.classes.shape
            and 1 <= vote.count <= len(vote.members)
        ):
            raise ValueError("the held-out outputs do not fit the architecture")

    @property
    def column_kinds(self) -> dict[str, Kind]:
        return self._kinds_without(self.targets.names, self.coding.kinds)

    def outputs(self, inputs: Inputs, n_jobs: int = 1, *, warn: bool = False) -> np.ndarray:
        """The output units' values, as float32 (rows, outputs). `warn` logs unseen categories."""
        return self._in_chunks(lambda outputs, _: outputs, inputs, n_jobs, warn)

    def predict(self, inputs: Inputs, n_jobs: int = 1, *, warn: bool = False) -> np.ndarray:
        return self._in_chunks(self._decode, inputs, n_jobs, warn)

    def predict_proba(self, inputs: Inputs, n_jobs: int = 1, *, warn: bool = False) -> np.ndarray:
        """(rows, classes), in the order of `targets.classes`."""
        return self._in_chunks(lambda out, _: self._probabilities(out), inputs, n_jobs, warn)

    def holding_out(self, dataset: Dataset, test: np.ndarray, validation: np.ndarray) -> Self:
        """This model, remembering which rows of `dataset` it was not trained on."""
        if dataset.truth_table or not (test.size or validation.size):
            return self
        rows = test if test.size else validation
        return replace(self, held_out=HeldOut(self._fingerprint(dataset), rows, validation))

    def held_out_rows(self, dataset: Dataset) -> HeldOut | None:
        """What `holding_out` was told, if `dataset` holds the same rows in the same order."""
        known = self.held_out and self.held_out.fingerprint == self._fingerprint(dataset)
        return self.held_out if known else None

    def _fingerprint(self, dataset: Dataset) -> str:
        """A hash of what the network sees, whatever else the table holds or was read with."""
        digest = hashlib.sha256(self.coding.transform(dataset.inputs).data)
        digest.update(self.targets.encode(dataset.targets, dataset.base).tobytes())
        return digest.hexdigest()

    def _in_chunks(
        self,
        finish: Callable[[np.ndarray, Any], np.ndarray],
        inputs: Inputs,
        n_jobs: int,
        warn: bool,
    ) -> np.ndarray:
        """`finish(outputs, inputs)`. A long array goes through in pieces that stay in cache."""

        def run(rows: Inputs, threads: int) -> np.ndarray:
            coded = self.coding.transform(rows, warn=warn, n_jobs=threads)
            return finish(forward.outputs(self.architecture, self.genome, coded, threads), rows)

        size = max(_CHUNK_CELLS // self.coding.width, 256)
        if len(inputs) <= size:
            return run(inputs, 1)
        if not self._is_plain(inputs):
            return run(inputs, n_jobs)
        first = run(inputs[:1], 1)
        results = np.empty((len(inputs), *first.shape[1:]), first.dtype)

        def fill(chunk: int) -> None:
            rows = slice(chunk * size, (chunk + 1) * size)
            results[rows] = run(inputs[rows], 1)

        try:
            run_chunks(fill, -(-len(inputs) // size), n_jobs)
        except InputError:
            return run(inputs, n_jobs)  # Raises again, with the row counted from the top.
        return results

    def _is_plain(self, inputs: Inputs) -> bool:
        return isinstance(inputs, np.ndarray) and set(self.coding.kinds.values()) == {"numeric"}

    def _results(self, inputs: pd.DataFrame) -> pd.DataFrame:
        outputs = self.outputs(inputs, n_jobs=-1, warn=True)
        classifies = self.targets.task == "classification"
        return prediction_columns(
            self._decode(outputs, inputs),
            self.targets.names,
            self._probabilities(outputs) if classifies else None,
            self.targets.labels,
        )

    def _decode(self, outputs: np.ndarray, inputs: Inputs) -> np.ndarray:
        if self.vote:
            return self.targets.classes[self._probabilities(outputs).argmax(axis=1)]
        return self.targets.decode(outputs, self.ordering.base(inputs) if self.ordering else None)

    def _probabilities(self, outputs: np.ndarray) -> np.ndarray:
        if self.targets.task != "classification":
            raise InputError("This model predicts quantities, which have no probabilities.")
        own = self.targets.probabilities(outputs)
        return self.vote.probabilities(outputs, own) if self.vote else own

    def to_archive(self) -> Archive:
        meta = {
            "coding": self.coding.to_dict(),
            "targets": self.targets.to_dict(),
            "architecture": asdict(self.architecture),
            "neighbours": self.vote and self.vote.count,
            **self._table_meta(),
            "training": self.training,
            "history": self.history.columns.tolist(),
            "held_out": self.held_out and self.held_out.fingerprint,
        }
        arrays = {"genome": self.genome, "history": self.history.to_numpy(np.float64)}
        if self.vote:
            arrays |= {"vote/outputs": self.vote.outputs, "vote/members": self.vote.members}
        if self.held_out:
            arrays["held_out/rows"] = self.held_out.rows
            arrays["held_out/validation"] = self.held_out.validation
        return Archive(self.kind, meta, arrays)

    @classmethod
    def from_archive(cls, archive: Archive) -> Self:
        meta, arrays = archive.meta, archive.arrays
        history = pd.DataFrame(arrays["history"], columns=meta["history"])
        vote = held_out = None
        if meta["held_out"]:
            parts = (arrays[f"held_out/{name}"] for name in ("rows", "validation"))
            held_out = HeldOut(meta["held_out"], *parts)
        if meta["neighbours"]:
            vote = NeighbourVote(meta["neighbours"], arrays["vote/outputs"], arrays["vote/members"])
        model = cls(
            coding=Coding.from_dict(meta["coding"]),
            targets=TargetCoding.from_dict(meta["targets"]),
            architecture=restored(Architecture, meta["architecture"]),
            genome=arrays["genome"],
            history=history.astype({"step": int}) if len(history) else history,
            vote=vote,
            training=dict(meta["training"]),
            held_out=held_out,
            **stored_table_fields(meta),
        )
        model._rehearse()
        return model

    def _rehearse(self) -> None:
        """Predict a blank row, so that a stored value of the wrong kind fails while loading."""
        with np.errstate(divide="raise", invalid="raise"):
            self._results(pd.DataFrame(np.nan, range(1), list(self.coding.kinds)))
