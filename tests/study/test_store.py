import pickle
import sqlite3
import threading
from contextlib import closing

import pandas as pd
import pytest

from evoann.errors import InputError
from evoann.storage.folders import holding
from evoann.study.record import read_record
from evoann.study.store import FILE_NAME, Store
from runs.benchmarks.disruptions import wait_until


def execute(folder, statement):
    with closing(sqlite3.connect(folder / FILE_NAME)) as database:
        return database.execute(statement).fetchall()


def test_the_store_alone_gives_the_record_with_versions_settings_and_hash(study, tmp_path):
    written = study(Store(tmp_path, create=True))
    read = read_record(tmp_path)
    pd.testing.assert_frame_equal(read.trials, written.trials)
    assert {"evoann", "numpy", "python"} <= set(read.environment)
    ((provenance,),) = execute(tmp_path, "SELECT provenance FROM trials LIMIT 1")
    assert read.datasets["table"].fingerprint in provenance and "population=" in provenance


def test_a_store_in_memory_survives_pickling(study):
    record = study()
    key = record.trials["key"][0]
    assert pickle.loads(pickle.dumps(record)).predictions(key).equals(record.predictions(key))


def test_another_version_is_refused(tmp_path):
    Store(tmp_path, create=True)
    execute(tmp_path, "PRAGMA user_version = 99")
    with pytest.raises(InputError, match="store format 99"):
        Store(tmp_path, create=True)


@pytest.mark.parametrize("kind", ["database", "text"])
def test_someone_elses_file_is_refused_and_left_alone(tmp_path, kind):
    if kind == "database":
        execute(tmp_path, "CREATE TABLE trials (mine)")
    else:
        (tmp_path / FILE_NAME).write_text("my notes " * 100)
    before = (tmp_path / FILE_NAME).read_bytes()
    with pytest.raises(InputError, match="another folder"):
        Store(tmp_path, create=True)
    assert (tmp_path / FILE_NAME).read_bytes() == before


def test_reading_a_folder_without_a_store_creates_none(tmp_path):
    with pytest.raises(InputError, match=r"no results\.sqlite"):
        read_record(tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_second_writer_waits_for_the_first(tmp_path, caplog):
    order = []

    def second():
        with holding(tmp_path):
            order.append("second")

    with holding(tmp_path):
        (thread := threading.Thread(target=second)).start()
        wait_until(lambda: "Waiting" in caplog.text)
        order.append("first")
    thread.join()
    assert order == ["first", "second"]
