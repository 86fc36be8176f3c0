import io
import json
import pickle
import zipfile

import numpy as np
import pytest

from evoann.errors import InputError
from evoann.storage.archive import Archive, read_archive, write_archive

ARCHIVE = Archive(
    "thing",
    {"name": "größe", "count": np.int64(3), "sizes": (1, 2)},
    {
        "weights": np.arange(6, dtype=np.float32).reshape(2, 3).T,
        "none": np.empty((0, 2), bool),
        "one": np.array(7),
    },
)


def zipped(members, version=1, compression=zipfile.ZIP_STORED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", compression) as bundle:
        bundle.writestr("evoann.json", json.dumps({"version": version, "kind": "x", "meta": {}}))
        for name, content in members.items():
            bundle.writestr(name, content)
    return stream


def header(descr, shape):
    stream = io.BytesIO()
    fields = {"descr": descr, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream, fields)
    return stream.getvalue()


def test_round_trip_through_a_path_and_a_stream(tmp_path):
    stream = io.BytesIO()
    write_archive(ARCHIVE, stream)
    write_archive(ARCHIVE, tmp_path / "a")
    assert (tmp_path / "a").read_bytes() == stream.getvalue()
    back = read_archive(tmp_path / "a")
    assert (back.kind, back.meta) == ("thing", {"name": "größe", "count": 3, "sizes": [1, 2]})
    for name, array in ARCHIVE.arrays.items():
        np.testing.assert_array_equal(back.arrays[name], array, strict=True)


def test_a_failed_write_keeps_the_old_file(tmp_path):
    write_archive(ARCHIVE, tmp_path / "a")
    with pytest.raises(ValueError, match="pickle"):
        write_archive(Archive("new", {}, {"objects": np.array([{}])}), tmp_path / "a")
    assert read_archive(tmp_path / "a").kind == "thing"
    assert [path.name for path in tmp_path.iterdir()] == ["a"]


def test_a_newer_version_asks_for_an_upgrade():
    with pytest.raises(InputError, match=r"^The file has format version 99.*Upgrade evoann.$"):
        read_archive(zipped({}, version=99))


@pytest.mark.parametrize(
    "stream",
    [
        io.BytesIO(),
        io.BytesIO(b"a,b\n1,2\n"),
        io.BytesIO(zipped({}).getvalue()[:-9]),
        zipped({}, version="one"),
        zipped({"objects.npy": header("|O", (1,)) + pickle.dumps([1])}),
        zipped({"claims.npy": header("<f8", (10**15,))}),
        zipped({"bomb.npy": header("|u1", (10**6,)) + bytes(10**6)}, 1, zipfile.ZIP_DEFLATED),
    ],
    ids=["empty", "text", "truncated", "version", "pickle", "huge header", "compressed"],
)
def test_other_files_are_refused(stream):
    with pytest.raises(InputError, match="damaged, or was not written by evoann"):
        read_archive(stream)
