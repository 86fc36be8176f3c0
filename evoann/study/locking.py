"""One writer at a time in a study's folder."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from evoann.errors import InputError

log = logging.getLogger(__name__)

LOCK_NAME = ".lock"


@contextmanager
def holding(folder: Path) -> Iterator[None]:
    """Make `folder` if need be, wait until no other run holds it, and hold it.

    The lock is SQLite's, on an empty file: it is portable, and dies with its process.
    """
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder to write the results in.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / LOCK_NAME).touch()
    with closing(sqlite3.connect(folder / LOCK_NAME, timeout=0.2)) as lock:
        if not _acquire(lock):
            log.warning("Another run is using %s. Waiting for it to end.", folder)
            while not _acquire(lock):
                pass
        yield


def _acquire(lock: sqlite3.Connection) -> bool:
    try:
        lock.execute("PRAGMA journal_mode = OFF")
        lock.execute("BEGIN EXCLUSIVE")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise InputError(f"Cannot lock the folder ({error}). Choose another.") from None
        return False
    return True
