import _thread
import io
import re
import sys
import threading

import pandas as pd
import pytest
from threadpoolctl import threadpool_info

from evoann.errors import InputError
from evoann.learners import GA
from evoann.learners.plugins import load_plugin
from evoann.study import runner, trial
from evoann.study.record import read_record
from evoann.study.runner import estimate, run_plan
from evoann.study.store import Store
from evoann.training import progress


@pytest.fixture
def ran(monkeypatch):
    """The methods of the trials that have really run."""
    methods, run_trial = [], runner.run_trial

    def counting(recipe, *rest):
        methods.append(recipe.name)
        return run_trial(recipe, *rest)

    monkeypatch.setattr(runner, "run_trial", counting)
    return methods


def test_only_what_is_missing_runs_and_earlier_learners_stay(study, ran):
    first = study(store := Store())
    ran.clear()
    assert study(store, learners=["es", "adam"]).learners == ["ga", "es", "adam"]
    assert ran == ["es", "es"]
    assert set(read_record(store).curves["learner"]) == {"ga", "es", "adam"}
    assert set(study(store).trials["key"]) > set(first.trials["key"])
    assert ran == ["es", "es"]


def test_what_cannot_be_sent_to_a_worker_runs_here_and_is_reused(study, ran, caplog):
    lock, store = threading.Lock(), Store()

    def mutate(individual):
        with lock:
            return (individual,)

    for _ in range(2):
        assert len(study(store, jobs=2, learners=[GA(mutate=mutate)]).trials) == 2
    assert len(ran) == 2 and "Using one job" in caplog.text


def test_a_failed_trial_is_recorded_and_tried_again_and_the_rest_go_on(study, ran):
    store, learners = Store(), [GA(mutate=lambda individual: 1 / 0, label="broken"), "adam"]
    trials = study(store, learners=learners).trials
    assert list(trials["status"]) == ["failed", "ok"] * 2
    assert trials["error"][0] == "ZeroDivisionError: division by zero"
    study(store, learners=learners)
    assert ran[4:] == ["ga", "ga"]


def test_an_interrupted_study_keeps_its_trials_and_resumes(study, tmp_path, monkeypatch, caplog):
    store, run_trial = Store(tmp_path, create=True), runner.run_trial

    def interrupting(recipe, *rest):
        if recipe.repeat.number:
            raise KeyboardInterrupt
        return run_trial(recipe, *rest)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(runner, "run_trial", interrupting)
        study(store)
    assert "2 of 4 trials kept" in caplog.text and read_record(tmp_path).missing == 2
    resumed, whole = (record.trials.drop(columns="seconds") for record in (study(store), study()))
    pd.testing.assert_frame_equal(resumed, whole)


def test_a_trial_has_one_thread_for_linear_algebra(study):
    seen = set()

    def mutate(individual):
        seen.update(x["num_threads"] for x in threadpool_info() if x["user_api"] == "blas")
        raise RuntimeError

    study(learners=[GA(mutate=mutate)], repeats=1)
    assert seen == {1}


@pytest.fixture
def brief_timing(monkeypatch):
    """Estimates look only briefly, and by the runs' own clocks, so that load cannot skew them."""
    runs, begin = [], runner._Timer.begin
    monkeypatch.setattr(runner, "_MOST_TIMING_SECONDS", 0)
    monkeypatch.setattr(runner._Timer, "begin", lambda *x: runs.append(x[1]) or begin(*x))
    monkeypatch.setattr(runner, "working_seconds", lambda: sum(run.seconds for run in runs))


@pytest.mark.usefixtures("brief_timing")
def test_an_estimate_extends_a_brief_try_to_the_limit(plan):
    timed = estimate(plan(budget=None, max_seconds=1000), set(), jobs=2)
    assert (timed.trials, timed.to_run, timed.open_ended) == (4, 4, False)
    assert timed.seconds == pytest.approx(2000, rel=0.5)
    assert estimate(plan(budget=None, target_error=0), set(), jobs=1).open_ended
    done = {trial.recipe.key for trial in plan().trials}
    assert str(estimate(plan(), done, jobs=1)) == "4 trials, 0 to run."


def test_a_short_study_prints_no_estimate_and_runs_no_trial_twice(plan, capsys, monkeypatch):
    started, train = [], trial._train_and_test
    monkeypatch.setattr(trial, "_train_and_test", lambda *x: started.append(x) or train(*x))
    monkeypatch.setattr(runner, "working_seconds", lambda: 0.0)
    run_plan(plan(), Store(), progress=True)
    assert len(started) == 4 and not capsys.readouterr().err


@pytest.mark.usefixtures("brief_timing")
@pytest.mark.parametrize("jobs", [1, 2])
def test_a_long_study_prints_its_time_and_then_progress_within_trials(plan, monkeypatch, jobs):
    """The trials would last for hours. The study is interrupted once it has shown both."""
    lines = []

    class Terminal(io.StringIO):
        def write(self, text):
            lines.append(text)
            if "running: ga" in text and not interrupted:
                interrupted.append(_thread.interrupt_main())

    interrupted = []
    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(progress, "_LINE_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        study = plan(learners=["ga"], budget=None, max_seconds=3600)
        run_plan(study, Store(), jobs=jobs, progress=True)
    assert re.fullmatch(rf"2 trials, 2 to run: about [0-2]:\d\d:\d\d on {jobs} jobs?\.", lines[0])
    assert any(line.startswith("0/2 trials; running: ga 0%") for line in lines)


def test_a_broken_plugin_is_named_with_its_line(tmp_path):
    (path := tmp_path / "mine.py").write_text("a = 1\nb = a / 0\n")
    with pytest.raises(InputError, match=r"mine\.py failed at line 2: ZeroDivisionError"):
        load_plugin(path)


def test_the_bar_shows_its_text_and_clears_itself(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setattr(progress, "_DRAW_SECONDS", 0)
    with progress.progress_bar() as show:
        show(2, 4, "2/4 trials, 1 failed")
    drawn = capsys.readouterr().err
    assert "2/4 trials, 1 failed" in drawn and drawn.endswith("\x1b[2K")
