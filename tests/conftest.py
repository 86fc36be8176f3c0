import json
import signal
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")

# A shell's background jobs ignore Ctrl-C, and the tests that interrupt a run would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session")
def shared_data():
    if not (SHARED / "data").is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return SHARED / "data"


@pytest.fixture(scope="session")
def worked_examples():
    """The figures of the textbook examples: Hebb, perceptron, backpropagation, maps and coding."""
    return json.loads(Path(__file__).with_name("worked_examples.json").read_text())


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Run the command line in this process: `cli("inspect", "iris").out`."""
    from evoann.cli.app import main

    def run(*arguments):
        code = 0
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
        return Outcome(code, *capsys.readouterr())

    return run
