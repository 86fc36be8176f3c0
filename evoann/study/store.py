"""The SQLite file that keeps every finished trial, and the plans of the studies run in a folder."""

import json
import re
import secrets
import sqlite3
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from evoann.errors import InputError
from evoann.storage.archive import refusing_damage
from evoann.training.fingerprint import agree

FILE_NAME = "results.sqlite"
VERSION = 3
APPLICATION_ID = int.from_bytes(b"evoa")

_EARLIER_TABLE = "CREATE TABLE earlier (description TEXT NOT NULL, plan TEXT NOT NULL UNIQUE)"
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE study (description TEXT NOT NULL);
CREATE TABLE plan (position INTEGER PRIMARY KEY, key TEXT NOT NULL, place TEXT NOT NULL);
CREATE TABLE trials (
    key TEXT PRIMARY KEY, ok INTEGER NOT NULL, scores TEXT NOT NULL, provenance TEXT NOT NULL,
    curve BLOB, predictions TEXT, model BLOB, evidence BLOB
);
{_EARLIER_TABLE};
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {VERSION};
COMMIT;
"""
_ADD_TRIAL = "INSERT OR REPLACE INTO trials VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
_FORMAT_1_CURVE = (
    "cost", "step", "seconds", "train_mse", "validation_mse", "train_loss", "validation_loss",
    "train_accuracy", "population_best", "population_mean", "population_worst", "diversity",
)  # fmt: skip

Curve = Mapping[str, np.ndarray]
Entry = tuple[str, dict[str, Any]]
"""A trial's key, and its place in the study: data set, learner, repeat and varied settings."""


def stem_of(key: str) -> str:
    """The part of a trial's key that all its repeats share."""
    return key.partition("-")[0]


def pack_curve(curve: Curve) -> bytes:
    """A line of JSON with the columns' names, and then the numbers."""
    return json.dumps(list(curve)).encode() + b"\n" + np.array([*curve.values()], "<f8").tobytes()


def unpack_curve(content: bytes) -> Curve:
    header, _, numbers = content.partition(b"\n")
    names = json.loads(header)
    return dict(zip(names, np.frombuffer(numbers, "<f8").reshape(len(names), -1), strict=True))


class TrialOutcome(NamedTuple):
    """The results of one trial, in the form in which they are stored."""

    key: str
    scores: dict[str, Any]
    provenance: dict[str, Any]
    curve: Curve | None = None
    predictions: str | None = None
    model: bytes | None = None
    evidence: bytes | None = None
    """What the user's code did, if the trial involves any. It is replayed before any reuse."""

    @property
    def ok(self) -> bool:
        return bool(self.scores["status"] == "ok")


class Store:
    """Trials are stored by key and never deleted. The plan lists those of the present study.

    Without a folder, the store lives in memory.
    """

    def __init__(self, folder: Path | None = None, *, create: bool = False) -> None:
        self.folder: Any = folder
        self.path = None if folder is None else folder.absolute() / FILE_NAME
        if self.path and not create and not self.path.is_file():
            raise InputError(
                f"There is no {FILE_NAME} in {folder}. Name the folder that `evoann compare` or "
                "`evoann run` wrote."
            )
        with self._explaining_errors():
            self._database = sqlite3.connect(
                self.path or ":memory:", timeout=600, check_same_thread=False
            )
            weakref.finalize(self, self._database.close)
            if (create or folder is None) and not self._value("SELECT count(*) FROM sqlite_master"):
                self._database.executescript(_SCHEMA)
            self._check_format(may_write=create)

    def __reduce__(self) -> tuple[Any, ...]:
        if self.path:
            return Store, (self.path.parent,)
        return Store, (), self._database.serialize()

    def __setstate__(self, image: bytes) -> None:
        self._database.deserialize(image)

    def begin(self, description: dict[str, Any], plan: Sequence[Entry]) -> None:
        """Make this the present study. If it omits trials of the last one, that is kept too."""
        rows = ((key, json.dumps(place)) for key, place in plan)
        last = self.read_plan()
        omits_trials = (dict(last[1]).keys() - dict(plan).keys()) & self.finished_keys()
        with self._explaining_errors(), self._database as database:
            if omits_trials:
                texts = list(map(json.dumps, last))
                database.execute("INSERT OR REPLACE INTO earlier VALUES (?, ?)", texts)
            database.execute("DELETE FROM study")
            database.execute("DELETE FROM plan")
            database.execute("INSERT INTO study VALUES (?)", [json.dumps(description)])
            database.executemany("INSERT INTO plan (key, place) VALUES (?, ?)", rows)

    def add(self, outcome: TrialOutcome) -> None:
        key, scores, provenance, curve, *files = outcome
        texts = [
            json.dumps(part, default=lambda number: number.item()) for part in (scores, provenance)
        ]
        row = [key, outcome.ok, *texts, curve and pack_curve(curve), *files]
        with self._explaining_errors(), self._database as database:
            database.execute(_ADD_TRIAL, row)

    def set_aside(self, keys: Iterable[str]) -> None:
        """Give these trials new keys, so that they are run again. Their studies keep them."""
        with self._explaining_errors(), self._database as database:
            for key in keys:
                new = f"{key}-{secrets.token_hex(3)}"
                database.execute("UPDATE trials SET key = ? WHERE key = ?", [new, key])
                database.execute("UPDATE plan SET key = ? WHERE key = ?", [new, key])
                quoted = [json.dumps(key), json.dumps(new)]
                database.execute("UPDATE earlier SET plan = replace(plan, ?, ?)", quoted)

    def earlier(self) -> list["Store"]:
        """The studies that the present one has replaced, latest first, as stores in memory."""
        with self._explaining_errors():
            rows = self._database.execute("SELECT * FROM earlier ORDER BY rowid DESC").fetchall()
        stores = [Store() for _ in rows]
        with self.refusing_damage():
            for store, (description, plan) in zip(stores, rows, strict=True):
                store.copy_trials(self, dict(json.loads(plan)))
                store.begin(json.loads(description), json.loads(plan))
        return stores

    def finished_keys(self) -> set[str]:
        """The keys of the trials that succeeded. The next run tries failed ones again."""
        with self._explaining_errors():
            return {key for (key,) in self._database.execute("SELECT key FROM trials WHERE ok")}

    def read_study(self) -> tuple[dict[str, Any], list[tuple[dict, dict, Curve]]]:
        """The study's description, and the place, scores and curve of its trials so far."""
        with self._explaining_errors(), self._database as database:
            database.execute("BEGIN")  # one snapshot, even while a run is writing
            description = self._value("SELECT description FROM study")
            rows = database.execute(
                "SELECT key, place, scores, curve FROM plan JOIN trials USING (key) "
                "ORDER BY position"
            ).fetchall()
        if description is None:
            raise InputError(f"{self.path} holds no study yet. Run one with this folder as --out.")
        with self.refusing_damage():
            return json.loads(description), [
                (json.loads(at) | {"key": key}, json.loads(scores), unpack_curve(x) if x else {})
                for key, at, scores, x in rows
            ]

    def read_plan(self) -> tuple[dict[str, Any], list[Entry]]:
        """The present study's description and plan."""
        with self._explaining_errors(), self.refusing_damage():
            rows = self._database.execute("SELECT key, place FROM plan ORDER BY position")
            plan = [(key, json.loads(place)) for key, place in rows]
            return self.description(), plan

    def description(self) -> dict[str, Any]:
        """The present study's description, which is empty if there is no study."""
        with self._explaining_errors(), self.refusing_damage():
            return json.loads(self._value("SELECT description FROM study") or "{}")

    @classmethod
    def merged(cls, shards: Sequence["Store"]) -> "Store":
        """The trials of all `shards` of one study, in memory."""
        whole, studies = cls(), [shard.read_plan() for shard in shards]
        plan: dict[str, Entry] = {}
        for number, (shard, (description, entries)) in enumerate(zip(shards, studies, strict=True)):
            for other, study in zip(shards[:number], studies, strict=False):
                if difference := _difference(study, (description, entries)):
                    raise InputError(
                        f"{other.folder} and {shard.folder} hold different studies: they differ "
                        f"in {difference}. Merge only shards that were run alike."
                    )
            plan |= {json.dumps(place): (key, place) for key, place in entries}
            whole.copy_trials(shard, dict(entries).keys() - whole.finished_keys())
        description = studies[0][0] | {"planned": len(plan)}
        for name in ("learners", "varied"):
            description[name] = list(dict.fromkeys(x for one, _ in studies for x in one[name]))
        lines = (line for one, _ in studies for line in one["command"].splitlines())
        commands = (re.sub(r" --(shard|out)[ =]('[^']*'|\S+)", "", line) for line in lines)
        description["command"] = "\n".join(dict.fromkeys(commands))
        whole.begin(description, list(plan.values()))
        return whole

    def copy_trials(self, source: "Store", keys: Iterable[str]) -> None:
        """Where this store has a trial of the same key that ran other code, it keeps both."""
        keys = list(keys)
        held = self.finished_keys().intersection(keys)
        self.set_aside([x for x in held if self.read("evidence", x) != source.read("evidence", x)])
        with self._explaining_errors(), self._database as database:
            for key in keys:
                found = source._database.execute("SELECT * FROM trials WHERE key = ?", [key])
                database.executemany(_ADD_TRIAL, found.fetchall())

    def read(
        self, column: Literal["provenance", "predictions", "model", "evidence"], key: str
    ) -> Any:
        with self._explaining_errors():
            return self._value(f"SELECT {column} FROM trials WHERE key = ?", key)

    def _value(self, query: str, *parameters: object) -> Any:
        rows = self._database.execute(query, parameters).fetchall()
        return rows[0][0] if rows else None

    def _check_format(self, may_write: bool) -> None:
        if self._value("PRAGMA application_id") != APPLICATION_ID:
            raise InputError(f"{self.path} is not an evoann store. Choose another folder.")
        if (version := self._value("PRAGMA user_version")) in (1, 2):
            if not may_write:  # Convert a copy, so that the older evoann can still read the file.
                self._database.backup(copy := sqlite3.connect(":memory:", check_same_thread=False))
                self._database = copy
                weakref.finalize(self, copy.close)
            with self.refusing_damage():
                if version == 1:
                    _upgrade_format_1(self._database)
                _upgrade_format_2(self._database)
        elif version != VERSION:
            raise InputError(
                f"{self.path} has store format {version}, and this evoann reads format {VERSION}. "
                "Use the evoann that wrote it, or choose another folder."
            )

    def refusing_damage(self) -> AbstractContextManager[None]:
        return refusing_damage(str(self.path))

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise InputError(
                f"Cannot use {self.path}: {error}. Check the disk and the file's permissions, "
                "or choose another folder."
            ) from None


def _difference(
    first: tuple[dict[str, Any], list[Entry]], second: tuple[dict[str, Any], list[Entry]]
) -> str:
    """Why two shards cannot be merged, if they cannot. Their learners and repeats may differ."""
    (one, plan), (other, other_plan) = first, second
    if not (one and other):
        return "that one of them holds no study"
    if one.get("setup") != other.get("setup") or not (one.get("setup") or plan == other_plan):
        return "their data, their settings, your code or the version of evoann"
    for name, info in one["datasets"].items():
        for setting in ("score", "margin"):
            if info[setting] != other["datasets"][name][setting]:
                return f"the {setting} of {name}"
    keys = {json.dumps(place): key for key, place in plan}
    samples, other_samples = one.get("samples", {}), other.get("samples", {})
    for key, place in other_plan:
        if keys.get(json.dumps(place), key) != key:
            return f"the settings or the code of {place['learner']}"
        ours, theirs = samples.get(stem_of(key), {}), other_samples.get(stem_of(key), {})
        for name in ours.keys() & theirs.keys():
            is_hash = isinstance(ours[name], str)
            if not (ours[name] == theirs[name] if is_hash else agree(ours[name], theirs[name])):
                return f"your code for {place['learner']} on {place['dataset']} ({name})"
    return ""


def _upgrade_format_1(database: sqlite3.Connection) -> None:
    """Convert to format 2, whose curves name their columns. An error leaves the store as it was."""
    from evoann.tables.description import describe_table

    with database:
        database.execute("BEGIN IMMEDIATE")
        is_mse = True
        for key, text, blob in database.execute("SELECT key, scores, curve FROM trials").fetchall():
            scores = json.loads(text)
            trivial = scores.get("trivial_score", np.nan)
            scores["baselines"] = {"test_accuracy": trivial, "test_r2": trivial}
            database.execute(
                "UPDATE trials SET scores = ? WHERE key = ?", [json.dumps(scores), key]
            )
            if blob is None:
                continue
            values = np.frombuffer(blob, "<f8").reshape(-1, len(_FORMAT_1_CURVE))
            curve = dict(zip(_FORMAT_1_CURVE, values.T, strict=True))
            picked = min(curve["cost"].searchsorted(scores["picked_cost"]), len(values) - 1)
            is_own_mse = np.array_equal(curve["train_loss"], curve["train_mse"])
            for part in ("train", "validation"):
                losses = curve[f"{part}_loss"]
                scores[f"{part}_loss"] = scores[f"{part}_mse"] if is_own_mse else losses[picked]
                scores[f"final_{part}_loss"] = losses[-1]
            is_mse &= is_own_mse
            row = [json.dumps(scores), pack_curve(curve), key]
            database.execute("UPDATE trials SET scores = ?, curve = ? WHERE key = ?", row)
        for (text,) in database.execute("SELECT description FROM study").fetchall():
            study = json.loads(text)
            for name, facts in study["datasets"].items():
                del facts["ordered"]
                info = describe_table("mse" if is_mse else None, "auto", **facts)
                study["datasets"][name] = asdict(info) | facts
            database.execute("UPDATE study SET description = ?", [json.dumps(study)])
        database.execute("PRAGMA user_version = 2")


def _upgrade_format_2(database: sqlite3.Connection) -> None:
    """Convert to format 3, which keeps earlier studies, evidence, and more about each problem."""
    with database:
        database.execute("BEGIN IMMEDIATE")
        if database.execute("PRAGMA user_version").fetchone() == (3,):
            return  # Another process has just converted it.
        places = [json.loads(text) for (text,) in database.execute("SELECT place FROM plan")]
        for (text,) in database.execute("SELECT description FROM study").fetchall():
            study = json.loads(text)
            old, names = study["datasets"], ["dataset", *study["varied"]]
            shared = ({x: at.get(x) for x in names if "." not in x} for at in places)
            swept = {json.dumps(at): at for at in shared if at.keys() & {"split", "folds"}}
            study["datasets"] = {name: _format_3_info(info, {}) for name, info in old.items()}
            study["variants"] = [(x, _format_3_info(old[x["dataset"]], x)) for x in swept.values()]
            database.execute("UPDATE study SET description = ?", [json.dumps(study)])
        database.execute("ALTER TABLE trials ADD COLUMN evidence BLOB")
        database.execute(_EARLIER_TABLE)
        database.execute("PRAGMA user_version = 3")


def _format_3_info(old: dict[str, Any], swept: dict[str, Any]) -> dict[str, Any]:
    """Convert a `ProblemInfo` of format 2, under these values of the swept settings."""
    from evoann.tables.description import split_facts

    info = {name: x for name, x in old.items() if name not in ("task", "rows", "scheme", "folds")}
    if old["task"]:
        scheme = old["scheme"] if swept.get("split", "auto") == "auto" else swept["split"]
        folds = swept.get("folds", old.get("folds"))
        facts = split_facts(scheme, folds, old["rows"], bool(old["classes"]))
        return info | facts | {"repeats": asdict(facts["repeats"])}
    if old["score"]["column"] == "test_return":
        level = old["summary"].partition("solved at a return of ")[2].replace(",", "")
        info |= {"solved_at": float(level) if level else None, "cost_axis": "linear"}
        return info | {"score_is_loss": old["loss"] == "return", "pools_scores": True}
    if old["falls_by_factors"]:
        return info | {"score_is_loss": True, "is_held_out": False, "training_loss": "best value"}
    return info
