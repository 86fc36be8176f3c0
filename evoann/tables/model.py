"""A trained network with its column coding: from raw columns to the user's labels or units."""

import hashlib
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from evoann.compute.threads import run_chunks
from evoann.data.coding import Coding, Inputs
from evoann.data.dataset import Dataset
from evoann.data.targets import TargetCoding
from evoann.errors import InputError
from evoann.network import forward
from evoann.network.architecture import Architecture
from evoann.network.circuit import Circuit, circuit_of
from evoann.storage.archive import Archive, restored
from evoann.tables.prediction import (
    TableModel,
    prediction_columns,
    storable_settings,
    stored_table_fields,
)

if TYPE_CHECKING:
    from evoann.network.onnx import Builder

_CHUNK_CELLS = 200_000
BY_ROW = "by row"


@dataclass(frozen=True, eq=False)
class NeighbourVote:
    """Classifies a row by a vote of its nearest validation rows, in the network's output space."""

    count: int
    outputs: np.ndarray
    """The network's outputs on the held-out rows: (rows, outputs)."""
    members: np.ndarray
    """Whether each of those rows belongs to each class: (rows, classes)."""

    def probabilities(self, outputs: np.ndarray, own: np.ndarray) -> np.ndarray:
        """Each class's share of the votes, (rows, classes).

        The network's `own` probabilities count as half a vote, so they break a tie but cannot
        overturn a majority.
        """
        _, nearest = self._tree.query(outputs, k=self.count)
        votes = own / 2
        for rank in nearest.reshape(len(outputs), self.count).T:
            votes += self.members[rank]
        return votes / (self.count + 0.5)

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.outputs)


class HeldOut(NamedTuple):
    """The rows that a model was not trained on. It stores a hash of each coded row, not the row."""

    rows: np.ndarray
    """The test rows, or the validation rows if there were no test rows."""
    validation: np.ndarray
    fingerprint: str = BY_ROW
    """In files of format 1, this is a hash of the whole table, and the arrays hold row numbers."""


@dataclass(frozen=True, kw_only=True, eq=False)
class NetworkModel(TableModel):
    kind: ClassVar[str] = "network"

    coding: Coding
    targets: TargetCoding
    architecture: Any
    """An `Architecture`, or the `Circuit` that NEAT has grown."""
    genome: np.ndarray
    history: pd.DataFrame = field(default_factory=pd.DataFrame)
    vote: NeighbourVote | None = None
    training: dict[str, Any] = field(default_factory=dict)
    """The learner's label, the cost, the seconds and the reason for stopping."""
    held_out: HeldOut | None = None
    species: np.ndarray | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    """The estimator parameters that repeat this training. Defaults are left out."""

    def __post_init__(self) -> None:
        # The kernels do not check array bounds, so inconsistent shapes must be refused here.
        shape, vote = self.architecture, self.vote
        if (shape.n_inputs, shape.n_outputs) != (self.coding.width, self.targets.width):
            raise ValueError("the coding does not fit the architecture")
        if self.genome.shape != (shape.n_genes,) or self.genome.dtype != np.float32:
            raise ValueError("the weights do not fit the architecture")
        if self.is_grown and shape.recurrent:
            raise ValueError("a network grown for a table cannot have recurrent links")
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
    def is_grown(self) -> bool:
        """Whether NEAT grew the network, so that `architecture` is a `Circuit`."""
        return isinstance(self.architecture, Circuit)

    def node_table(self) -> pd.DataFrame:
        circuit = circuit_of(self.architecture)
        return circuit.node_table(self.coding.labels[-circuit.n_inputs :])

    def link_table(self) -> pd.DataFrame:
        circuit = circuit_of(self.architecture)
        return circuit.link_table(self.genome, self.coding.labels[-circuit.n_inputs :])

    def size_facts(self) -> dict[str, Any]:
        return {"hidden": self.architecture.hidden, "weights": self.architecture.n_genes}

    def onnx_graph(self) -> "Builder":
        from evoann.tables.export import table_graph  # The onnx package is optional.

        return table_graph(self)

    def outputs(self, inputs: Inputs, n_jobs: int = 1, *, warn: bool = False) -> np.ndarray:
        """The output units' values, as float32 (rows, outputs). `warn` logs unseen categories."""
        return self._in_chunks(lambda outputs, _: outputs, inputs, n_jobs, warn)

    def predict(self, inputs: Inputs, n_jobs: int = 1, *, warn: bool = False) -> np.ndarray:
        return self._in_chunks(self._decode, inputs, n_jobs, warn)

    def predict_proba(self, inputs: Inputs, n_jobs: int = 1, *, warn: bool = False) -> np.ndarray:
        """(rows, classes), in the order of `targets.classes`."""
        return self._in_chunks(lambda out, _: self._probabilities(out), inputs, n_jobs, warn)

    def holding_out(self, test: Dataset | None, validation: Dataset | None) -> Self:
        """A copy of this model that records `test` and `validation` as its held-out rows."""
        if not (either := test or validation) or either.truth_table:
            return self
        tested, validated = map(self._hashes, (test, validation))
        return replace(self, held_out=HeldOut(tested if test else validated, validated))

    def held_out_rows(self, dataset: Dataset) -> HeldOut | None:
        """Find the held-out rows in `dataset`, whatever its order, and return their row numbers.

        Returns None if `dataset` has fewer than half of the test rows.
        """
        if (held := self.held_out) is None:
            return None
        if held.fingerprint != BY_ROW:
            digest = hashlib.sha256(b"".join(part.tobytes() for part in self._coded(dataset)))
            return held if held.fingerprint == digest.hexdigest() else None
        is_one_part = np.array_equal(held.rows, held.validation)
        wanted = held.rows if is_one_part else np.append(held.rows, held.validation)
        places = _numbered(self._hashes(dataset)).get_indexer(_numbered(wanted))
        test = places[: len(held.rows)]
        if (test >= 0).mean() < 0.5:
            return None
        validation = test if is_one_part else places[len(test) :]
        return HeldOut(np.sort(test[test >= 0]), np.sort(validation[validation >= 0]))

    def _coded(self, dataset: Dataset) -> list[np.ndarray]:
        inputs = self.coding.transform(dataset.inputs)
        return [inputs, self.targets.encode(dataset.targets, dataset.base)]

    def _hashes(self, dataset: Dataset | None) -> np.ndarray:
        if not dataset:
            return np.empty(0, np.uint32)
        bits = np.ascontiguousarray(np.hstack(self._coded(dataset)) + np.float32(0)).view(np.uint32)
        factors = pd.util.hash_array(np.arange(1, bits.shape[1] + 1)) | np.uint64(1)
        return pd.util.hash_array(np.einsum("ij,j->i", bits, factors)).astype(np.uint32)

    def _in_chunks(
        self,
        finish: Callable[[np.ndarray, Any], np.ndarray],
        inputs: Inputs,
        n_jobs: int,
        warn: bool,
    ) -> np.ndarray:
        """Run the network and return `finish(outputs, inputs)`.

        A long numeric array is processed in chunks that fit in the CPU cache.
        """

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
            return run(inputs, n_jobs)  # Raises again, with the row's number in the whole array.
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
        shape = self.architecture
        meta = {
            "coding": self.coding.to_dict(),
            "targets": self.targets.to_dict(),
            **({"circuit": shape.to_dict()} if self.is_grown else {"architecture": asdict(shape)}),
            "neighbours": self.vote and self.vote.count,
            **self._table_meta(),
            "training": self.training,
            "settings": storable_settings(self.settings),
            "history": self.history.columns.tolist(),
            "held_out": self.held_out and self.held_out.fingerprint,
        }
        arrays = {"genome": self.genome, "history": self.history.to_numpy(np.float64)}
        if self.species is not None:
            arrays["species"] = self.species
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
            held_out = HeldOut(
                arrays["held_out/rows"], arrays["held_out/validation"], meta["held_out"]
            )
        if meta["neighbours"]:
            vote = NeighbourVote(meta["neighbours"], arrays["vote/outputs"], arrays["vote/members"])
        model = cls(
            coding=Coding.from_dict(meta["coding"]),
            targets=TargetCoding.from_dict(meta["targets"]),
            architecture=Circuit.from_dict(meta["circuit"])
            if "circuit" in meta
            else restored(Architecture, meta["architecture"]),
            species=arrays.get("species"),
            genome=arrays["genome"],
            history=history.astype({"step": int}) if len(history) else history,
            vote=vote,
            training=dict(meta["training"]),
            held_out=held_out,
            settings=dict(meta.get("settings", {})),
            **stored_table_fields(meta),
        )
        model._check_predicts()
        return model

    def _check_predicts(self) -> None:
        """Predict a row of missing values, so that a damaged file fails on loading."""
        with np.errstate(divide="raise", invalid="raise"):
            self._results(pd.DataFrame(np.nan, range(1), list(self.coding.kinds)))


def _numbered(hashes: np.ndarray) -> pd.Index:
    """Add a count to repeated hashes to make them unique, since a row may have copies."""
    counts = pd.Series(hashes).groupby(hashes).cumcount().to_numpy(np.int64)
    return pd.Index((counts << 32) + hashes)
