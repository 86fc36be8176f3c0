"""A new kind of problem needs no change to the package."""

import re

import numpy as np
import pytest

import evoann
from evoann.training.description import Scale, Unit
from evoann.training.problem import Traits
from evoann.training.vector import Vector


class Throw(evoann.Problem):
    """Choose an angle and a speed so that a ball lands 20 m away."""

    name, unit, traits = "throw", Unit("throw", "throws"), Traits(budget=600)
    score = Scale("test_miss", "miss in metres")
    encoding = Vector([0.2, 5], bounds=[(0, 1.5), (0, 30)])

    def losses(self, candidates):
        angle, speed = candidates.T
        return np.abs(speed**2 * np.sin(2 * angle) / 9.81 - 20)


def test_it_runs_through_compare_the_store_and_the_report(tmp_path):
    evoann.compare(Throw(), learners=["ga-classic", "cma", "random"], repeats=3, out=tmp_path)
    results = evoann.report(tmp_path)
    assert results.trials["cost"].tolist() == [600] * 9
    assert results.summary().set_index("learner")["test_miss"]["cma"] < 0.01
    page = (tmp_path / "report.html").read_text() + repr(results)
    assert "Miss in metres" in page and "throws" in page
    page = re.sub(r"base64,[^\"]*", "", page)
    assert not any(word in page for word in ("passes", "MSE", " rows"))
    with pytest.raises(evoann.InputError, match="adam follows gradients, and throw offers none"):
        evoann.compare(Throw(), learners=["adam"])
