"""Saving a run between steps, and going on from there with the same result."""

from ast import literal_eval
from pathlib import Path
from time import monotonic

import numpy as np

from evoann.errors import InputError
from evoann.storage.archive import Archive, read_archive, refusing_damage, write_archive
from evoann.training.fingerprint import fingerprint
from evoann.training.monitor import Monitor
from evoann.training.search import State, numbers_of, restore_numbers

KIND = "checkpoint"
SECONDS_BETWEEN_SAVES = 5.0
_ACCOUNT = ("spent", "reserve")
"""What a run changes of its budget."""

_RENAMED_SINCE_VERSION_1 = {
    "objective.rows_spent": "objective.spent",
    "search.course": "search.motion",
    "search.tickets": "search.pool",
    "strategy.": "search.strategy.",
    "descent.": "search.descent.",
}


class Checkpoint:
    """One file that belongs to one run: its problem, learner and seed. The limits may change."""

    def __init__(self, path: str | Path, monitor: Monitor) -> None:
        search, learner = monitor.search, monitor.search.learner
        if not search.can_resume:
            raise InputError(
                f"{learner.name} runs here in a library's own loop or environment, which "
                "cannot be saved midway. Leave the checkpoint out, or choose another learner."
            )
        self.path, self.monitor, self.saved_at = Path(path), monitor, monotonic()
        self.stop_reason = ""
        """Why the saved run ended, if it did so under the present limits."""
        settings = learner.with_settings(label="").changes()
        start = (search.best, search.rng.bit_generator.state)
        # Where a user's function holds something opaque, its name is all there is to go by.
        self.run = fingerprint(
            (monitor.problem.identity(), type(learner), settings, start), by_name_if_opaque=True
        )
        if self.path.exists():
            self._restore(read_archive(self.path))
        else:
            self.save()  # An unwritable path fails now, not after hours.

    def save_if_due(self, next_steps: int) -> None:
        """Also saves the last whole steps of a budget, for a larger one to go on from."""
        problem = self.monitor.problem
        is_late = problem.budget.remaining < (next_steps + 1) * self.monitor.step_cost
        is_due = is_late or monotonic() - self.saved_at >= SECONDS_BETWEEN_SAVES
        if is_due and not problem.budget.was_cut_short:
            self.save()

    def save(self, stop_reason: str = "") -> None:
        meta = {
            "run": self.run,
            "random": repr(self.monitor.search.rng.bit_generator.state),
            "limits": repr(self.monitor.stopping),
            "stop_reason": stop_reason,
        }
        write_archive(Archive(KIND, meta, self._state()), self.path)
        self.saved_at = monotonic()

    def _state(self) -> State:
        parts = {
            "monitor": numbers_of(self.monitor),
            "objective": self.monitor.problem.state()
            | {name: np.asarray(getattr(self.monitor.problem.budget, name)) for name in _ACCOUNT},
            "search": self.monitor.search.state(),
        }
        return {f"{part}.{name}": x for part, state in parts.items() for name, x in state.items()}

    def _restore(self, archive: Archive) -> None:
        monitor, problem = self.monitor, self.monitor.problem
        if archive.kind == KIND and archive.version == 1:
            archive = self._upgraded(archive)
        if archive.kind != KIND or archive.meta.get("run") != self.run:
            raise InputError(
                f"{self.path} is not a checkpoint of this run: the data, settings or seed differ. "
                "Give the same ones, or name another file."
            )
        with refusing_damage(str(self.path)):
            monitor.search.rng.bit_generator.state = literal_eval(archive.meta["random"])
            restore_numbers(monitor, _part(archive, "monitor"))
            own = _part(archive, "objective")
            restore_numbers(problem.budget, {x: own.pop(x) for x in _ACCOUNT if x in own})
            restore_numbers(problem, own)
            monitor.search.restore(_part(archive, "search"))
        if problem.budget.cost > problem.budget.limit:
            raise InputError(
                f"{self.path} has spent {problem.budget.cost:,.0f} {problem.unit.many} already, "
                "which is more than the budget. Raise the budget, or name another file."
            )
        if archive.meta.get("limits") == repr(monitor.stopping):
            self.stop_reason = archive.meta["stop_reason"]

    def _upgraded(self, archive: Archive) -> Archive:
        """Version 1 hashed that release's code. Its run is known by its content instead."""
        arrays, fresh = {}, self._state()
        for key, value in archive.arrays.items():
            for old, new in _RENAMED_SINCE_VERSION_1.items():
                key = key.replace(old, new) if key.startswith(old) else key
            if key in fresh or key.startswith("search."):
                arrays[key] = value
        for key in arrays.keys() & {"monitor.rows", "monitor.picked_row"}:
            arrays[key] = np.insert(arrays[key], 8, np.nan, axis=-1)  # validation_accuracy
        saved, own = [
            state.get("monitor.rows", np.zeros((1, 7)))[:1, 3:7] for state in (arrays, fresh)
        ]
        starts_alike = np.allclose(saved, own, rtol=1e-5, equal_nan=True)
        searches_alike = all(
            key in arrays and arrays[key].shape == value.shape
            for key, value in fresh.items()
            if key.startswith("search.") and value.size > 1
        )
        run = self.run if starts_alike and searches_alike else None
        return Archive(KIND, archive.meta | {"run": run}, arrays)


def _part(archive: Archive, name: str) -> State:
    parts = (key.partition(".") for key in archive.arrays)
    return {rest: archive.arrays[f"{name}.{rest}"] for part, _, rest in parts if part == name}
