"""Saving a run between its steps, and resuming it with the same result."""

import logging
import re
from ast import literal_eval
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import inf
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np

from evoann.compute.user_code import is_evoann, is_users
from evoann.errors import InputError
from evoann.storage.archive import Archive, read_archive, refusing_damage, write_archive
from evoann.training.fingerprint import captured_values, fingerprint
from evoann.training.history import Snapshot
from evoann.training.monitor import Monitor
from evoann.training.progress import StopWatchedRun, Watcher
from evoann.training.replay import REPLAY_SECONDS, Evidence, Recorder, check, run_watched
from evoann.training.search import Search, State, numbers_of, restore_numbers

log = logging.getLogger(__name__)

KIND = "checkpoint"
SECONDS_BETWEEN_SAVES = 5.0
_BUDGET_FIELDS = ("spent", "reserve")
"""The fields of a `Budget` that a run changes."""

Restart = Callable[[float | None], object]
"""Starts the run again from its beginning, with this budget and no checkpoint."""


class Checkpoint:
    """A file that belongs to one problem, learner and seed. The run's limits may change."""

    def __init__(self, path: Path, monitor: Monitor, restart: Restart) -> None:
        search = monitor.search
        if not search.can_resume:
            raise InputError(
                f"{search.learner.name} runs here in a library's own loop or environment, which "
                "cannot be saved midway. Leave the checkpoint out, or choose another learner."
            )
        self.path, self.monitor, self.restart = path, monitor, restart
        self.stop_reason = ""
        """Why the saved run ended, if it did so under the present limits."""
        self.facts, self.recorder = _facts(search), Recorder()
        self.recorder.begin(monitor)
        self.callables: dict[str, object] = {}
        limit = monitor.problem.budget.limit
        self.first_budget = limit if limit < inf else None
        """A replay needs it, since a learner may plan its first steps by the budget."""
        if path.exists():
            self._resume(read_archive(path))
            self._remember()
            self.saved_at = monotonic()
        else:
            self.save()  # An unwritable path fails now, not after hours.

    def after_steps(self, next_steps: int) -> None:
        """Save every few seconds, and near the budget's end, so that a larger budget can go on."""
        budget, now = self.monitor.problem.budget, monotonic()
        if budget.was_cut_short:
            return
        self.recorder.after_steps(self.monitor)
        is_late = budget.remaining < (next_steps + 1) * self.monitor.step_cost
        if is_late or now - self.saved_at >= SECONDS_BETWEEN_SAVES:
            self.save()
        elif self.recorder.has_code and now >= self.remember_at:
            self._remember()

    def save(self, stop_reason: str = "") -> None:
        self.recorder.update(Snapshot(self.monitor.search, 0, 0).genome)
        self._remember()
        self._write(stop_reason)

    def save_after_error(self) -> None:
        """Save the last whole step, and any better point that the broken step had found."""
        best = self.monitor.problem.state().items()
        self.latest.arrays.update({f"objective.{k}": x for k, x in best if k.startswith("lowest")})
        self.recorder.update(None)
        self._write("")

    def _remember(self) -> None:
        """Copy the run's state in memory, since a user's code may fail in the next step."""
        monitor, began = self.monitor, monotonic()
        budget = {name: getattr(monitor.problem.budget, name) for name in _BUDGET_FIELDS}
        arrays = {
            **_prefixed("monitor", numbers_of(monitor)),
            **_prefixed("objective", monitor.problem.state() | budget),
            **_prefixed("search", monitor.search.state()),
        }
        meta = {
            "random": repr(monitor.search.rng.bit_generator.state),
            "attributes": _pack_other_attributes(monitor.search, arrays, self.callables),
        }
        self.latest = Archive(KIND, meta, {name: np.array(x) for name, x in arrays.items()})
        self.remember_at = began + 20 * (monotonic() - began)  # At most 5% of the run's time.

    def _write(self, stop_reason: str) -> None:
        evidence = self.recorder.evidence.to_archive()
        meta = self.latest.meta | {
            "facts": self.facts,
            "evidence": evidence.meta,
            "first_budget": self.first_budget,
            "columns": self.monitor.columns,
            "limits": repr(self.monitor.stopping),
            "stop_reason": stop_reason,
        }
        arrays = self.latest.arrays | _prefixed("evidence", evidence.arrays)
        write_archive(Archive(KIND, meta, arrays), self.path)
        self.saved_at = monotonic()

    def _resume(self, archive: Archive) -> None:
        monitor, problem = self.monitor, self.monitor.problem
        if archive.kind != KIND:
            raise self.refusal(f"it holds a {archive.kind}", "Name another file.")
        if archive.version < 3:
            archive = _EarlierFormat(self, archive).checked()
        else:
            self._check(archive)
        with refusing_damage(str(self.path)):
            arrays, columns = archive.arrays, list(archive.meta["columns"])
            monitor.search.rng.bit_generator.state = literal_eval(archive.meta["random"])
            restore_numbers(monitor, _part(arrays, "monitor"))
            monitor.rows = _with_columns(monitor.rows, columns, monitor.columns)
            if monitor.picked_row.size:
                monitor.picked_row = _with_columns(monitor.picked_row, columns, monitor.columns)
            own = _part(arrays, "objective")
            restore_numbers(problem.budget, {x: own.pop(x) for x in _BUDGET_FIELDS if x in own})
            restore_numbers(problem, own)
            monitor.search.restore(_part(arrays, "search"))
            for key, packed in archive.meta.get("attributes", {}).items():
                part, _, name = key.rpartition(".")
                owner = vars(monitor.search)[part] if part else monitor.search
                vars(owner)[name] = _unpack(packed, arrays)
        if problem.budget.cost > problem.budget.limit:
            raise InputError(
                f"{self.path} has spent {problem.budget.cost:,.0f} {problem.unit.many} already, "
                "which is more than the budget. Raise the budget, or name another file."
            )
        if archive.meta.get("limits") == repr(monitor.stopping):
            self.stop_reason = archive.meta["stop_reason"]

    def _check(self, archive: Archive) -> None:
        with refusing_damage(str(self.path)):
            saved, self.first_budget = dict(archive.meta["facts"]), archive.meta["first_budget"]
            stored = Evidence.from_archive(
                Archive("evidence", archive.meta["evidence"], _part(archive.arrays, "evidence"))
            )
        if difference := _first_difference(saved, self.facts):
            raise self.refusal(difference)
        if self.recorder.has_code:
            self.check_code(stored, compares_source=True)
            now = self.recorder.evidence
            self.recorder.evidence = replace(stored, source=now.source, captured=now.captured)

    def check_code(self, stored: Evidence, compares_source: bool) -> bool:
        """Refuse the file if the user's code has changed. Returns whether it could be replayed."""
        found = check(stored, partial(self.restart, self.first_budget), compares_source)
        if found.change:
            raise self.refusal(found.change, "Undo the change, or name another file to start anew.")
        if found.by_source:
            log.warning(
                "Resuming %s without a replay that confirms it, since your code is noisy or slow. "
                "If you have changed something outside its source text and variables, such as a "
                "file that it reads, name another checkpoint.",
                self.path,
            )
        return not found.by_source

    def refusal(
        self, reason: str, remedy: str = "Give the same as then, or name another file."
    ) -> InputError:
        return InputError(f"{self.path} is not a checkpoint of this run: {reason}. {remedy}")


def _facts(search: Search) -> dict[str, str]:
    """What must be as it was for a run to resume, under the names that a refusal uses.

    A number or text is given as it is, and any other value as "#" and its hash.
    """

    def shown(value: object) -> str:
        is_plain = value is None or isinstance(value, int | float | str)
        return repr(value) if is_plain else f"#{fingerprint(value)}"

    learner, identity = search.learner, search.objective.identity()
    settings = learner.with_settings(label="").get_params()
    facts = {
        "the learner": learner.name,
        **{f"{learner.name}'s {name}": value for name, value in settings.items()},
        "the seed": [_stream_of(search.rng.bit_generator.state)],
        **(identity if isinstance(identity, dict) else {"the problem or its data": identity}),
        "the starting point": search.best,
    }
    return {name: shown(value) for name, value in facts.items()}


def _stream_of(state: Mapping[str, Any]) -> int:
    """PCG64's increment, which follows from the seed and never changes."""
    return state["state"]["inc"]


def _first_difference(saved: dict[str, str], now: dict[str, str]) -> str:
    """Facts that only one side has belong to another version of evoann, and are not compared."""
    for name, value in now.items():
        then = saved.get(name, value)
        if then != value:
            if then.startswith("#") or value.startswith("#"):
                return f"there is a change in {name}"
            return f"{name} was {then}, and is now {value}"
    return ""


def _prefixed(prefix: str, state: Mapping[str, Any]) -> dict[str, Any]:
    return {f"{prefix}.{name}": value for name, value in state.items()}


def _part(arrays: State, prefix: str) -> State:
    start = f"{prefix}."
    return {key.removeprefix(start): x for key, x in arrays.items() if key.startswith(start)}


def _with_columns(rows: np.ndarray, saved: list[str], wanted: tuple[str, ...]) -> np.ndarray:
    """History rows, with NaN in the columns that were added after they were saved."""
    padded = np.insert(rows, len(saved), np.nan, axis=-1)
    return padded[..., [saved.index(x) if x in saved else len(saved) for x in wanted]]


def _pack_other_attributes(
    search: Search, arrays: State, callables: dict[str, object]
) -> dict[str, Any]:
    """What a user's search keeps beside arrays and numbers, as JSON. Arrays go into `arrays`.

    Functions cannot be saved, so they must not change during the run. `callables` collects the
    name and variables that each had when it was first seen.
    """
    if not is_users(type(search).__module__) or type(search).state is not Search.state:
        return {}
    found = dict(vars(search))
    for name in ("strategy", "descent"):  # `Search.state` saves the numbers of these two.
        part = found.pop(name, None)
        if is_users(type(part).__module__):
            found |= _prefixed(name, vars(part))
    packed = {}
    for name, value in found.items():
        is_given = name in ("learner", "objective", "rng")
        if callable(value) and not is_given:
            now = getattr(value, "__qualname__", ""), captured_values([value])
            is_setting = any(value is x for x in search.learner.get_params().values())
            is_given = is_setting or callables.setdefault(name, now) == now
        if not (is_given or f"search.{name}" in arrays or is_evoann(type(value).__module__)):
            try:
                packed[name] = _pack(value, arrays)
            except TypeError as error:
                raise InputError(
                    f"A checkpoint cannot save {type(search).__name__}.{name}, which holds a "
                    f"{error}. Keep the search's state in arrays, numbers, text, lists and dicts, "
                    "and draw only from self.rng; or define its state() and restore(state)."
                ) from None
    return packed


def _pack(value: Any, arrays: State) -> Any:
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        arrays[key := f"attributes.{len(arrays)}"] = np.asarray(value)
        return ["array" if isinstance(value, np.ndarray) else "scalar", key]
    if value is None or type(value) in (bool, int, float, str):
        return ["plain", value]
    if type(value) is dict:
        return ["dict", [_pack(item, arrays) for item in value.items()]]
    if type(value) in (list, tuple, set, deque):
        items = [_pack(item, arrays) for item in value]
        return [type(value).__name__, items, getattr(value, "maxlen", None)]
    raise TypeError(type(value).__name__)


def _unpack(packed: list[Any], arrays: State) -> Any:
    kind, content = packed[:2]
    if kind == "plain":
        return content
    if kind in ("array", "scalar"):
        return arrays[content] if kind == "array" else arrays[content][()]
    items = [_unpack(item, arrays) for item in content]
    if kind == "deque":
        return deque(items, packed[2])
    return {"dict": dict, "list": list, "tuple": tuple, "set": set}[kind](items)


class _EarlierFormat(Watcher):
    """A checkpoint of version 1 or 2, whose only description of its run is a hash of old code.

    It is matched by its contents instead: a replay must give the first rows of its history.
    """

    RENAMED_AFTER_VERSION_1 = (
        ("objective.rows_spent", "objective.spent"),
        ("search.course", "search.motion"),
        ("search.tickets", "search.pool"),
        ("strategy.", "search.strategy."),
        ("descent.", "search.descent."),
    )
    COLUMNS_ADDED_IN_VERSION = (("validation_accuracy", 2), ("episode_length", 3))
    OTHER_DRAWS_AFTER_VERSION_1 = ("es", "cma", "ga-classic")
    ROWS_TO_REPLAY = 5
    COLUMNS_TO_REPLAY = ("train_loss", "population_mean", "diversity")
    """Unlike a control task's cost and validation loss, these do not depend on the budget."""

    def __init__(self, checkpoint: Checkpoint, archive: Archive) -> None:
        self.checkpoint, self.archive, monitor = checkpoint, archive, checkpoint.monitor
        self.fresh = _prefixed("search", monitor.search.state())
        known = _prefixed("monitor", numbers_of(monitor))
        known |= _prefixed("objective", monitor.problem.state() | dict.fromkeys(_BUDGET_FIELDS))
        self.arrays = {}
        for key, value in archive.arrays.items():
            for old, new in self.RENAMED_AFTER_VERSION_1 if archive.version == 1 else ():
                key = key.replace(old, new) if key.startswith(old) else key
            if key in known or key.startswith(("search.", "objective.champion")):
                self.arrays[key] = value
        added = [name for name, since in self.COLUMNS_ADDED_IN_VERSION if since > archive.version]
        self.columns = [name for name in monitor.columns if name not in added]

    def checked(self) -> Archive:
        """The checkpoint with today's names, if it belongs to this run."""
        checkpoint, search = self.checkpoint, self.checkpoint.monitor.search
        with refusing_damage(str(checkpoint.path)):
            rows, genes = self.arrays["monitor.rows"], self.arrays["search.best"].shape
            stream = _stream_of(literal_eval(self.archive.meta["random"]))
            budget = re.search(r"budget=([\d.e+]+)", self.archive.meta.get("limits", ""))
        if stream != _stream_of(search.rng.bit_generator.state):
            raise checkpoint.refusal("it has another seed")
        if genes != search.best.shape:
            raise self._other_problem(
                f"its genomes have {genes[0]:,} genes, not {search.best.size:,}"
            )
        if rows.shape[1] != len(self.columns):
            raise checkpoint.refusal("it has another learner, or another kind of problem")
        if not self._agree(rows[:1], checkpoint.monitor.rows, search.objective.figures.columns):
            raise self._other_problem("its losses before the first step differ")
        if not self._is_same_function() or not self._replays(rows, budget and float(budget[1])):
            log.warning(
                "%s is from an earlier evoann, and cannot show which settings %s had. It is "
                "resumed on the assumption that they were the ones given now.",
                *(checkpoint.path, search.learner.name),
            )
            for key, value in self.fresh.items():
                if value.size > 1 and np.shape(self.arrays.get(key, 0)) != value.shape:
                    raise checkpoint.refusal("it has another learner, or another population")
        return Archive(KIND, self.archive.meta | {"columns": self.columns}, self.arrays)

    def after_steps(self, monitor: Monitor) -> None:
        self.replayed = monitor.rows
        if monitor.steps >= self.last_step:
            raise StopWatchedRun

    def _is_same_function(self) -> bool:
        """Refuses a function that has changed. False if it is noisy, so that no replay can tell."""
        if not self.arrays.get("objective.lowest", inf) < inf:
            return True
        best = self.arrays["objective.lowest_point"][None], self.arrays["objective.lowest"][None]
        stored = Evidence(candidates=best[0], losses=best[1])
        return self.checkpoint.check_code(stored, compares_source=False)

    def _replays(self, rows: np.ndarray, budget: float | None) -> bool:
        """Refuses a run whose first steps differ. False if they cannot be replayed."""
        checkpoint, name = self.checkpoint, self.checkpoint.monitor.search.learner.name
        seconds = REPLAY_SECONDS if checkpoint.recorder.has_code else 60
        first = rows[rows[:, self.columns.index("seconds")] <= seconds][: self.ROWS_TO_REPLAY]
        if len(first) < min(len(rows), 3):
            return False
        if name == "cma":  # Its first eigenvectors are arbitrary, so rounding decides later steps.
            first = first[:2]
        self.last_step, self.replayed = first[-1, 0], checkpoint.monitor.rows
        if self.last_step:
            run_watched(partial(checkpoint.restart, budget or checkpoint.first_budget), self)
        if self._agree(first, self.replayed, self.COLUMNS_TO_REPLAY):
            return True
        if self.archive.version == 1 and name in self.OTHER_DRAWS_AFTER_VERSION_1:
            return False
        raise checkpoint.refusal(
            "it is from an earlier evoann, and its first steps went differently. Either it had "
            f"another learner or other settings of {name}, such as the learning rate, or {name} "
            "has changed on this kind of problem since",
            f"Give the same settings, or finish it with the evoann that wrote it. {self._anew()}",
        )

    def _agree(self, saved: np.ndarray, rows: np.ndarray, columns: Sequence[str]) -> bool:
        """Whether the `saved` rows equal today's `rows` of the same steps, in these columns."""
        now = _with_columns(rows, list(self.checkpoint.monitor.columns), tuple(self.columns))
        _, at_saved, at_now = np.intersect1d(saved[:, 0], now[:, 0], return_indices=True)
        if len(at_saved) < min(len(saved), 3):
            return False
        saved, now = saved[at_saved], now[at_now]
        compared = np.isfinite(saved) & np.isin(self.columns, columns)
        return np.allclose(saved[compared], now[compared], rtol=1e-4, atol=1e-9)

    def _other_problem(self, reason: str) -> InputError:
        return self.checkpoint.refusal(
            f"{reason}, so there is a change in the data, their split or the network",
            "It is from an earlier evoann, which may have split the same table differently: "
            "today's keeps related rows together. To split rows one by one, pass "
            "--independent-rows (independent_rows=True). Otherwise give the same data and network, "
            f"or finish it with the evoann that wrote it. {self._anew()}",
        )

    def _anew(self) -> str:
        if "objective.lowest_point" not in self.arrays:
            return "To start anew, name another file."
        best = self.arrays["objective.lowest_point"].tolist()
        return f"To go on from its best point, name another file and pass x0={best}."
