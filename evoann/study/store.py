"""The SQLite file that keeps every finished trial, and the plan of the study last run."""

import json
import sqlite3
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple

from evoann.errors import InputError

FILE_NAME = "results.sqlite"
VERSION = 1
APPLICATION_ID = int.from_bytes(b"evoa")

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE study (description TEXT NOT NULL);
CREATE TABLE plan (position INTEGER PRIMARY KEY, key TEXT NOT NULL, place TEXT NOT NULL);
CREATE TABLE trials (
    key TEXT PRIMARY KEY, ok INTEGER NOT NULL, scores TEXT NOT NULL, provenance TEXT NOT NULL,
    curve BLOB, predictions TEXT, model BLOB
);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {VERSION};
COMMIT;
"""
_ADD_TRIAL = "INSERT OR REPLACE INTO trials VALUES (?, ?, ?, ?, ?, ?, ?)"


class Outcome(NamedTuple):
    """What one trial leaves behind, in the form in which it is stored."""

    key: str
    scores: dict[str, Any]
    provenance: dict[str, Any]
    curve: bytes | None = None
    predictions: str | None = None
    model: bytes | None = None

    @property
    def ok(self) -> bool:
        return bool(self.scores["status"] == "ok")


class Store:
    """Trials are filed by key and never dropped; the plan says which of them form the study.

    Without a folder the store lives in memory.
    """

    def __init__(self, folder: Path | None = None, *, create: bool = False) -> None:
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
            self._check_format()

    def __reduce__(self) -> tuple[Any, ...]:
        if self.path:
            return Store, (self.path.parent,)
        return Store, (), self._database.serialize()

    def __setstate__(self, image: bytes) -> None:
        self._database.deserialize(image)

    def begin(self, description: dict[str, Any], plan: Iterable[tuple[str, dict]]) -> None:
        """Make this the folder's study. `plan` gives each trial's key and place in the design."""
        rows = ((key, json.dumps(place)) for key, place in plan)
        with self._explaining_errors(), self._database as database:
            database.execute("DELETE FROM study")
            database.execute("DELETE FROM plan")
            database.execute("INSERT INTO study VALUES (?)", [json.dumps(description)])
            database.executemany("INSERT INTO plan (key, place) VALUES (?, ?)", rows)

    def add(self, outcome: Outcome) -> None:
        key, scores, provenance, *files = outcome
        row = [key, outcome.ok, json.dumps(scores), json.dumps(provenance), *files]
        with self._explaining_errors(), self._database as database:
            database.execute(_ADD_TRIAL, row)

    def finished_keys(self) -> set[str]:
        """Failed trials are not among them, so the next run tries those again."""
        with self._explaining_errors():
            return {key for (key,) in self._database.execute("SELECT key FROM trials WHERE ok")}

    def read_study(self) -> tuple[dict[str, Any], list[tuple[dict, dict, bytes | None]]]:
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
        return json.loads(description), [
            (json.loads(place) | {"key": key}, json.loads(scores), curve)
            for key, place, scores, curve in rows
        ]

    def read_plan(self) -> tuple[dict[str, Any], list[tuple[str, dict]]]:
        """What `begin` was last given."""
        with self._explaining_errors():
            rows = self._database.execute("SELECT key, place FROM plan ORDER BY position")
            plan = [(key, json.loads(place)) for key, place in rows]
            return json.loads(self._value("SELECT description FROM study")), plan

    def copy_trials(self, source: "Store", keys: Iterable[str]) -> None:
        with self._explaining_errors(), self._database as database:
            for key in keys:
                found = source._database.execute("SELECT * FROM trials WHERE key = ?", [key])
                database.executemany(_ADD_TRIAL, found.fetchall())

    def read(self, column: Literal["provenance", "predictions", "model"], key: str) -> Any:
        with self._explaining_errors():
            return self._value(f"SELECT {column} FROM trials WHERE key = ?", key)

    def _value(self, query: str, *parameters: object) -> Any:
        rows = self._database.execute(query, parameters).fetchall()
        return rows[0][0] if rows else None

    def _check_format(self) -> None:
        if self._value("PRAGMA application_id") != APPLICATION_ID:
            raise InputError(f"{self.path} is not an evoann store. Choose another folder.")
        if (version := self._value("PRAGMA user_version")) != VERSION:
            raise InputError(
                f"{self.path} has store format {version}, and this evoann reads format {VERSION}. "
                "Use the evoann that wrote it, or choose another folder."
            )

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise InputError(
                f"Cannot use {self.path}: {error}. Check the disk and the file's permissions, "
                "or choose another folder."
            ) from None
