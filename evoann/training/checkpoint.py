"""Saving a run between steps, and going on from there with the same result."""

import hashlib
from ast import literal_eval
from pathlib import Path
from time import monotonic

import numpy as np

from evoann import __version__
from evoann.errors import InputError
from evoann.network.losses import loss_name
from evoann.storage.archive import Archive, read_archive, write_archive
from evoann.training.fingerprint import fingerprint
from evoann.training.monitor import Monitor

KIND = "checkpoint"
SECONDS_BETWEEN_SAVES = 5.0


class Checkpoint:
    """One file that belongs to one run: its data, network, learner, limits and seed."""

    def __init__(self, path: str | Path, monitor: Monitor) -> None:
        search = monitor.search
        if not search.can_resume:
            raise InputError(
                f"{search.learner.name} runs in a library's own loop, which cannot be saved "
                "midway. Leave the checkpoint out, or choose another learner."
            )
        self.path, self.rng, self.saved_at = Path(path), search.rng, monotonic()
        self.parts = {"monitor": monitor, "objective": search.objective, "search": search}
        self.parts |= {k: part for k, part in vars(search).items() if k in ("strategy", "descent")}
        self.run = _identity(monitor)
        if self.path.exists():
            self._restore()
        else:
            self.save()  # An unwritable path fails now, not after hours.

    def save_if_due(self) -> None:
        if monotonic() - self.saved_at >= SECONDS_BETWEEN_SAVES:
            self.save()

    def save(self) -> None:
        arrays = {
            f"{part}.{name}": np.asarray(value)
            for part, owner in self.parts.items()
            for name, value in vars(owner).items()
            if isinstance(value, np.ndarray | np.number | int | float)
        }
        meta = {"run": self.run, "random": repr(self.rng.bit_generator.state)}
        write_archive(Archive(KIND, meta, arrays), self.path)
        self.saved_at = monotonic()

    def _restore(self) -> None:
        archive = read_archive(self.path)
        if archive.kind != KIND or archive.meta.get("run") != self.run:
            raise InputError(
                f"{self.path} is not a checkpoint of this run: the data, settings or seed differ. "
                "Give the same ones, or name another file."
            )
        self.rng.bit_generator.state = literal_eval(archive.meta["random"])
        for key, saved in archive.arrays.items():
            part, name = key.split(".")
            setattr(self.parts[part], name, np.array(saved) if saved.ndim else saved.item())


def _identity(monitor: Monitor) -> str:
    search, objective = monitor.search, monitor.search.objective
    learner = search.learner.with_settings(label="")
    # Where a user's function holds something opaque, its name is all there is to go by.
    methods = fingerprint((learner, objective.loss)) or (learner.label, loss_name(objective.loss))
    run = (
        __version__,
        objective.architecture,
        methods,
        monitor.stopping,
        search.rng.bit_generator.state,
    )
    digest = hashlib.sha256(repr(run).encode())
    digest.update(search.best.tobytes() + objective.masked(np.ones_like(search.best)).tobytes())
    for scorer in filter(None, (objective.scorer, monitor.validation)):
        for array in (scorer.inputs, scorer.targets, scorer.weights):
            digest.update(array.data)
    return digest.hexdigest()
