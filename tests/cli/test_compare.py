"""`compare`, and `run` and `report` on the same code."""

import json
import os
import signal
import subprocess
import sys

import pandas as pd
import pytest

import evoann
from evoann.comparison.folder import REPORT_FILES
from evoann.data.generated import spirals
from runs.benchmarks.disruptions import stored_trials, wait_until

QUICK = ["--budget", "60", "--repeats", "2"]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def no_page(monkeypatch):
    """Drawing is slow, and most tests here look at something else."""
    monkeypatch.setattr("evoann.comparison.folder.write_report", lambda *_, **__: [])


def test_a_comparison_prints_a_summary_and_report_rebuilds_its_files(cli, tmp_path):
    spirals(60).set_axis(["u", "v", "arm"], axis=1).to_csv("my arms.csv", index=False)
    done = cli("compare", "my arms.csv", "--target", "arm", "--learners", "adam", *QUICK)
    assert done.code == 0 and "adam" in done.out and "(trivial)" in done.out
    folder = tmp_path / "runs/results/my-arms"
    written = {name: (folder / name).read_bytes() for name in REPORT_FILES[:-1]}
    columns = "dataset learner repeat train_mse test_mse test_accuracy cost seconds"
    assert set(columns.split()) <= set(pd.read_csv(folder / "trials.csv"))

    for path in [tmp_path / "my arms.csv", *(folder / name for name in written)]:
        path.unlink()
    assert cli("report", folder).out == done.out
    for name in ("trials.csv", "curves.csv", "differences.csv"):
        assert (folder / name).read_bytes() == written[name]


def test_flags_sweep_and_json_is_all_of_standard_output(cli, no_page):
    sweeps = ["--hidden", "3,2", "--hidden", "0", "--set", "ga.population=6,8"]
    trials = pd.DataFrame(
        json.loads(cli("compare", "xor", *QUICK, *sweeps, "--json").out)["trials"]
    )
    assert list(trials["hidden"].unique()) == ["3,2", "0"]
    assert list(trials["method"][:6]) == ["ga-classic", "ga", "ga", "es", "backprop", "adam"]
    assert list(trials["ga.population"][1:3]) == [6, 8]
    assert list(trials["n_genes"].unique()) == [9 + 8 + 3, 3]


def test_a_model_comes_out_for_predict(cli, no_page):
    cli("compare", "stock", "--learners", "es,adam", *QUICK, "--out", "out")
    where = ["--where", "learner=es", "--where", "repeat=1"]
    assert cli("report", "out", "--model", "es.evoann", *where).code == 0
    wanted = evoann.Results("out").model("es", repeat=1).genome_
    assert (evoann.load("es.evoann").genome_ == wanted).all()
    assert cli("predict", "es.evoann", "stock").code == 0
    assert "overwritten" in cli("report", "out", "--model", "out/results.sqlite").err


def test_a_study_file_imports_nothing_but_a_plugin_can_serve_it(
    cli, tmp_path, no_page, monkeypatch
):
    monkeypatch.setitem(evoann.learners.OPERATORS, "mine", None)  # so that it is removed again
    del evoann.learners.OPERATORS["mine"]
    (tmp_path / "mine.py").write_text(
        "from evoann.learners import register_operator\n"
        "register_operator('mine', lambda individual: 1 / 0)\n"
    )
    study = 'data = "xor"\nrepeats = 1\nlearners = [{name = "ga", mutate = "mine"}]'
    (tmp_path / "a.toml").write_text(study)
    assert "no mutate operator 'mine'" in cli("run", "a.toml").err
    done = cli("run", "a.toml", "--plugin", "mine.py")
    assert done.code == 1 and "ZeroDivisionError" in done.out
    assert stored_trials(tmp_path / "runs/results/a") == 1


def test_a_dry_run_counts_and_writes_nothing(cli, tmp_path):
    assert cli("compare", "xor", "stock", *QUICK, "--dry-run").out.startswith(
        "20 trials, 20 to run"
    )
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("compare", "Name a table"),
        ("compare nowhere.csv", "nowhere.csv"),
        ("compare xor --learners ga,adma", "Did you mean 'adam'"),
        ("compare xor --repeats 0", "repeats"),
        ("compare xor --hidden a", "hidden"),
        ("compare xor --jobs 0", "jobs"),
        ("compare xor --set ga.population", "NAME=VALUE"),
        ("compare xor --target nothing", "nothing"),
        ("compare xor --plugin none.py", "no plugin file"),
        ("compare trials.csv --out trials.csv", "is a file"),
        ("compare trials.csv --out .", "overwrite an input"),
        ("compare xor --out .", "trials.csv would be overwritten"),
        ("run none.toml", "no study file"),
        ("run trials.csv", "evoann compare"),
        ("report .", "no results.sqlite"),
        ("report . --where repeat=1", "--model"),
    ],
)
def test_a_mistake_exits_2_and_leaves_nothing(cli, tmp_path, words, message):
    spirals(40).to_csv("trials.csv", index=False, header=["u", "v", "class"])
    done = cli(*words.split())
    assert done.code == 2 and message in done.err
    assert [path.name for path in tmp_path.iterdir()] == ["trials.csv"]


@pytest.mark.skipif(os.name != "posix", reason="signals a process group")
def test_ctrl_c_and_kill_9_lose_nothing(cli, tmp_path, no_page):
    words = ["compare", "spirals:60", "--budget", "3000", "--repeats", "40", "--out"]
    for stop in (signal.SIGINT, signal.SIGKILL):
        before = stored_trials(tmp_path / "stopped")
        with subprocess.Popen(
            [sys.executable, "-m", "evoann", *words, "stopped"],
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        ) as process:
            wait_until(lambda before=before: stored_trials(tmp_path / "stopped") > before + 10)
            os.killpg(process.pid, stop)
            said = process.communicate()[1]
        assert "Traceback" not in said
        if stop == signal.SIGINT:
            assert process.returncode == 130 and "trials kept in" in said
    assert 20 < stored_trials(tmp_path / "stopped") < 200
    tables = []
    for folder in ("stopped", "whole"):
        assert cli(*words, folder, "--jobs", "1").code == 0
        tables.append(evoann.Results(folder).trials.drop(columns="seconds"))
    pd.testing.assert_frame_equal(*tables, check_exact=True)
