import functools
import os
import pathlib
import subprocess
import sys
import threading

import numpy as np
import pytest
from deap import tools
from hypothesis import given
from hypothesis import strategies as st

from evoann.compute.user_code import reachable
from evoann.learners import GA
from evoann.training.fingerprint import captured_values, fingerprint, holds_code, source_hash

PRELUDE = "import dataclasses, functools, types, numpy as np\nfrom deap import tools\n"
# Each defines `f`, and holds one {} whose value changes what `f` does.
DEFINITIONS = {
    "constant": "def f(x): return x * {}",
    "lambda": "f = lambda x: x * {}",
    "default": "def f(x, a={}): return x * a",
    "keyword default": "def f(x, *, a={}): return x * a",
    "closure": "f = (lambda a: lambda x: x * a)({})",
    "global": "A = {}\ndef f(x): return x * A",
    "global in a comprehension": "A = {}\ndef f(x): return [y * A for y in x]",
    "global array": "A = np.full(5000, 1.0)\nA[2500] = {}\ndef f(x): return x * A",
    "global set": "A = {{'a', 'b', 'c', {}}}\ndef f(x): return x in A",
    "callee": "def g(x): return x * {}\ndef f(x): return g(x)",
    "cached callee": "@functools.cache\ndef g(x): return x * {}\ndef f(x): return g(x)",
    "compiled callee": "import numba\n@numba.njit\ndef g(x): return x * {}\nf = lambda x: g(x)",
    "recursion": "def f(x): return f(x - {}) if x else 0",
    "attribute": "def f(x): return x * f.a\nf.a = {}",
    "own module": "m = types.ModuleType('mine')\nm.a = {}\ndef f(x): return x * m.a",
    "partial": "f = functools.partial(tools.mutGaussian, sigma={})",
    "instance": "class C:\n def __call__(s, x): return x * s.a\nf = C()\nf.a = {}",
    "call method": "class C:\n def __call__(s, x): return x * {}\nf = C()",
    "bound method": "class C:\n a = {}\n def m(s, x): return x * s.a\nf = C().m",
    "base class": "class B:\n @staticmethod\n def m(x): return x * {}\nclass C(B): pass\nf = C()",
    "dataclass": "@dataclasses.dataclass\nclass C:\n a: int\n def m(s): return {}\nf = C(1)",
    "dataclass extra": "@dataclasses.dataclass\nclass C:\n a: int\nf = C(1)\nf.b = {}",
    "decorated": (
        "def times(a):\n def outer(g):\n  @functools.wraps(g)\n  def h(x): return a * g(x)\n"
        "  return h\n return outer\n@times({})\ndef f(x): return x"
    ),
    "under a library's decorator": "@np.errstate(all='ignore')\ndef f(x): return x * {}",
}


def text_and_values(source, path=None):
    """What stands in for a replay. Without a `path` the code has no file, as at a prompt."""
    namespace = {"__name__": "users_script"}
    if path:
        path.write_text(PRELUDE + source)
    exec(compile(PRELUDE + source, str(path or "<stdin>"), "exec"), namespace)
    objects = list(reachable(namespace["f"]))
    return source_hash(objects), captured_values(objects)


@pytest.mark.parametrize("in_a_file", [True, False])
@pytest.mark.parametrize("template", DEFINITIONS.values(), ids=DEFINITIONS)
def test_a_change_in_users_code_shows_and_a_comment_does_not(template, in_a_file, tmp_path):
    def seen(name, source):
        return text_and_values(source, tmp_path / name if in_a_file else None)

    first = seen("first.py", template.format(2))
    assert first == seen("moved.py", "# moved down a line\n" + template.format(2))
    assert first != seen("edited.py", template.format(3))


def test_the_text_around_a_lambda_is_not_its_source(tmp_path):
    line = "f, repeats = lambda x: x, {}"
    assert text_and_values(line.format(2), tmp_path / "a.py") == text_and_values(
        line.format(3), tmp_path / "b.py"
    )


def test_fingerprints_are_the_same_in_another_process():
    value = "[{'a', 'b', 'c'}, np.arange(3.0), np.sin, pathlib.PurePosixPath('x')]"
    script = "import pathlib, numpy as np\nfrom evoann.training.fingerprint import *\n"
    script += f"print(fingerprint({value}))"
    env = os.environ | {"PYTHONHASHSEED": "1"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=env, text=True)
    assert printed.strip() == fingerprint(eval(value, {"np": np, "pathlib": pathlib}))


def test_library_functions_count_by_name():
    functions = [tools.cxBlend, tools.cxUniform, np.sin, np.cos, np.mean, np.median, abs, len]
    assert len({fingerprint(function) for function in functions}) == len(functions)


@pytest.mark.parametrize(
    "value",
    [
        functools.partial(print, threading.Lock()),
        {"inside a dict": threading.Lock()},
        (x for x in [1]),
        GA(mutate=lambda individual: (individual,)),
    ],
)
def test_what_a_fingerprint_cannot_read_needs_a_replay(value):
    assert holds_code(value)


def test_settings_and_library_functions_need_no_replay_and_count_in_full():
    learners = [GA(mutate=functools.partial(tools.mutShuffleIndexes, indpb=x)) for x in (0.1, 0.2)]
    assert not holds_code([learners, np.arange(3), pathlib.Path("x")])
    assert fingerprint(learners[0]) != fingerprint(learners[1])


plain = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | st.sampled_from([1.0, "1", "a, b", ""]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text("ab"), inner, max_size=2),
)


@given(plain, plain)
def test_plain_values_match_exactly_when_they_are_the_same(first, second):
    assert (fingerprint(first) == fingerprint(second)) == (repr(first) == repr(second))
