"""A trained policy as plain data: its network, its scaling, and what its numbers mean."""

from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from evoann.control.problem import TESTING, seeds_for
from evoann.control.spaces import Space
from evoann.control.task import Policies, Task
from evoann.errors import InputError
from evoann.network.circuit import Circuit, Stepper
from evoann.storage.archive import Archive, restored

if TYPE_CHECKING:
    from evoann.network.onnx import Builder


@dataclass(frozen=True, kw_only=True, eq=False)
class Controller:
    kind: ClassVar[str] = "policy"

    task: str
    circuit: Circuit
    genome: np.ndarray
    """float32 (links,)."""
    scaling: np.ndarray
    observations: Space
    actions: Space
    history: pd.DataFrame
    training: dict[str, Any] = field(default_factory=dict)
    """Plain facts of the run: the learner, seed, cost, simulator, task options and so on."""
    species: np.ndarray | None = None

    def __post_init__(self) -> None:
        # The kernels do not check array bounds, so a damaged file must be refused here.
        circuit, sizes = self.circuit, (self.observations.size, self.actions.size)
        if (circuit.n_inputs, circuit.n_outputs, *self.genome.shape) != (*sizes, circuit.n_genes):
            raise ValueError("the network does not fit the task")
        if self.scaling.shape not in ((2, 0), (2, circuit.n_inputs)):
            raise ValueError("the scaling does not fit the task")

    def node_table(self) -> pd.DataFrame:
        return self.circuit.node_table()

    def link_table(self) -> pd.DataFrame:
        return self.circuit.link_table(self.genome)

    def onnx_graph(self) -> "Builder":
        from evoann.control.export import policy_graph  # The onnx package is optional.

        return policy_graph(self)

    def network(self) -> Stepper:
        return Stepper(self.circuit, self.genome, self.scaling)

    def returns(
        self, task: Task, episodes: int, seed: int | None = None, n_jobs: int | None = 1
    ) -> np.ndarray:
        """Returns (episodes,) in the reference simulator, from seeds that training never saw."""
        self.check(task)
        if not (isinstance(episodes, int | np.integer) and episodes > 0):
            raise InputError(f"episodes must be a whole number from 1, not {episodes!r}.")
        count = 1 if task.is_noisy is False else episodes
        seeds = seeds_for(TESTING, self.training["seed"] if seed is None else seed, 0, count)
        policies = Policies(self.circuit, self.genome[None], self.scaling)
        with task.for_testing() as judge:
            return judge.play_out(policies, seeds, judge.job_count(n_jobs)).returns

    def check(self, task: Task) -> None:
        own = self.observations.size, self.actions.size
        if own != (theirs := (task.observations.size, task.actions.size)):
            raise InputError(
                f"The policy has {own[0]} inputs and {own[1]} outputs, from {self.task}, and "
                f"{task.name} needs {theirs[0]} and {theirs[1]}."
            )

    def to_archive(self) -> Archive:
        meta = {
            "task": self.task,
            "circuit": self.circuit.to_dict(),
            "observations": asdict(self.observations),
            "actions": asdict(self.actions),
            "training": self.training,
            "history": self.history.columns.tolist(),
        }
        arrays = {"genome": self.genome, "scaling": self.scaling}
        arrays |= {} if self.species is None else {"species": self.species}
        return Archive(self.kind, meta, arrays | {"history": self.history.to_numpy(float)})

    @classmethod
    def from_archive(cls, archive: Archive) -> Self:
        meta, arrays = archive.meta, archive.arrays
        return cls(
            task=str(meta["task"]),
            circuit=Circuit.from_dict(meta["circuit"]),
            genome=np.array(arrays["genome"], np.float32),
            scaling=np.array(arrays["scaling"], np.float32, order="C"),
            observations=restored(Space, meta["observations"]),
            actions=restored(Space, meta["actions"]),
            history=pd.DataFrame(arrays["history"], columns=meta["history"]),
            training=dict(meta["training"], seed=int(meta["training"]["seed"])),
            species=arrays.get("species"),
        )
