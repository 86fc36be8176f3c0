import numpy as np
import pandas as pd
import pytest

from evoann.learners import LEARNERS, OPERATORS
from evoann.study.plan import make_plan
from evoann.study.record import read_record
from evoann.study.runner import run_plan
from evoann.study.specification import parse_study
from evoann.study.store import Store


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(80, 2)), columns=["a", "b"])
    frame["colour"] = rng.choice(["red", "green"], 80)
    frame["label"] = np.where(frame["a"] + frame["b"] + rng.normal(size=80) > 0, "yes", "no")
    return frame


@pytest.fixture
def plan(table):
    """A small study's plan, with any of its keys changed."""

    def make(**changes):
        study = {"data": table, "learners": ["ga", "adam"], "hidden": 2, "budget": 120}
        return make_plan(parse_study(study | {"repeats": 2} | changes))

    return make


@pytest.fixture
def study(plan):
    """That study's record, after running it in a given store or a new one."""

    def run(store=None, jobs=1, scheduler=None, **changes):
        store = store or Store()
        run_plan(plan(**changes), store, jobs=jobs, scheduler=scheduler)
        return read_record(store)

    return run


@pytest.fixture(autouse=True)
def _own_registrations():
    before = dict(LEARNERS), dict(OPERATORS)
    yield
    for registry, entries in zip((LEARNERS, OPERATORS), before, strict=True):
        registry.clear()
        registry.update(entries)
