import csv
import io

import pandas as pd
import pytest

from evoann.errors import InputError
from evoann.storage.folders import refuse_inputs
from evoann.storage.writing import atomic_path, write_csv


def test_formulas_stay_text_and_numbers_stay_numbers():
    labels = ["=1+1", "@SUM(A1)", "-2+3", "-1.5", "<b>", "x\r=1", None]
    stream = io.StringIO()
    write_csv(pd.DataFrame({"=name": pd.Categorical(labels), "n": -3}), stream)
    header, *rows = csv.reader(io.StringIO(stream.getvalue(), newline=""))
    assert header == ["'=name", "n"]
    assert [row[0] for row in rows] == ["'=1+1", "'@SUM(A1)", "'-2+3", "-1.5", "<b>", "x\n=1", ""]
    assert {row[1] for row in rows} == {"-3"}


def test_bare_signs_stay_the_labels_that_they_are():
    stream = io.StringIO()
    write_csv(pd.DataFrame({"class": ["+", "-", "+A1"]}), stream)
    assert stream.getvalue().split() == ["class", "+", "-", "'+A1"]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "new" / "out.csv"
    write_csv(pd.DataFrame({"a": ["é"]}), path)
    with pytest.raises(RuntimeError), atomic_path(path) as temporary:
        temporary.write_text("half")
        raise RuntimeError
    assert path.read_text("utf-8") == "a\né\n"
    assert list(path.parent.iterdir()) == [path]


def test_an_input_is_protected_under_any_name(tmp_path):
    source = tmp_path / "in.csv"
    source.write_text("a\n1\n")
    (tmp_path / "link.csv").symlink_to(source)
    refuse_inputs([tmp_path / "other.csv", None], [source, "iris"])
    with pytest.raises(InputError, match="overwrite an input"):
        refuse_inputs([tmp_path / "link.csv"], [str(source)])
