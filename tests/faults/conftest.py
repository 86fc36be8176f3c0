import io

import numpy as np
import pandas as pd
import pytest


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def predicted(cli):
    """Fit on `table`, and return what `predict` writes for `later`, as text."""

    def run(table, later, fit=(), predict=()):
        table.to_csv("t.csv", index=False)
        pd.DataFrame(later).to_csv("later.csv", index=False)
        fitted = cli(
            "fit", "t.csv", "--learner", "lbfgs", "--budget", 900, "--out", "m.evoann", *fit
        )
        assert fitted.code == 0, fitted.err
        done = cli("predict", "m.evoann", "later.csv", *predict)
        return done if done.code else pd.read_csv(io.StringIO(done.out), dtype=str)

    return run
