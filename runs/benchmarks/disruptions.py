"""Ways to run and to disturb a study: a Dask cluster on loopback, and signals at a given trial."""

import json
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Self

import pandas as pd

_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    """A real `dask scheduler` and two `dask worker` processes, whose folder holds no data."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._processes: list[subprocess.Popen] = []

    def __enter__(self) -> Self:
        self._folder.mkdir()
        contact = self._folder / "scheduler.json"
        self._start("scheduler", "--port", "0", "--scheduler-file", contact.name)
        try:
            wait_until(lambda: contact.exists() and contact.read_text().endswith("}"))
            self.address = json.loads(contact.read_text())["address"]
            self.replace_workers()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._kill_all_but(0)

    def replace_workers(self) -> None:
        self._kill_all_but(1)
        for _ in range(2):
            self._start("worker", self.address, "--nthreads=1", "--no-nanny", "--local-directory=.")

    def _start(self, *words: str) -> None:
        command = [sys.executable, "-m", "dask", *words, *_LOOPBACK]
        self._processes.append(
            subprocess.Popen(command, cwd=self._folder, stderr=subprocess.DEVNULL)
        )

    def _kill_all_but(self, kept: int) -> None:
        while len(self._processes) > kept:
            process = self._processes.pop()
            process.kill()
            process.wait()


def wait_until(condition: Callable[[], object], seconds: float = 300) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"nothing happened for {seconds} s")
        time.sleep(0.02)


def stored_trials(folder: Path) -> int:
    try:
        with closing(sqlite3.connect(f"file:{folder}/results.sqlite?mode=rw", uri=True)) as store:
            return store.execute("SELECT count(*) FROM trials").fetchone()[0]
    except sqlite3.OperationalError:  # The store is not there yet.
        return 0


def without_timings(folder: Path) -> pd.DataFrame:
    """trials.csv as the text that it holds, less its seconds."""
    return pd.read_csv(folder / "trials.csv", dtype=str).drop(columns="seconds")
