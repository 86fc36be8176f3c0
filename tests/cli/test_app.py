import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("compare iris --budget 1", "Bad value 1.0 for budget: it should be greater than or equal"),
        ("compare iris --repeats x", "Invalid value for --repeats"),
        ("predict none.evoann iris", "none.evoann: No such file or directory. Check the path."),
        ("comapre", 'Did you mean "compare"?'),
    ],
)
def test_a_mistake_exits_2_with_one_plain_line(cli, arguments, message):
    ended = cli(*arguments.split())
    assert (ended.code, ended.out, ended.err.count("\n")) == (2, "", 1)
    assert message in ended.err


def test_import_and_help_load_nothing_heavy():
    program = (
        "import sys, evoann; from evoann.cli.app import main; main(['--help']);"
        "sys.exit(len({'numpy', 'pandas', 'numba', 'pydantic'} & set(sys.modules)))"
    )
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (ended.returncode, "compare" in ended.stdout) == (0, True)
