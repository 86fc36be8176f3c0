import functools
import os
import subprocess
import sys
import threading

import numpy as np
import pytest
from deap import tools
from hypothesis import given
from hypothesis import strategies as st

from evoann.training.fingerprint import fingerprint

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
    "generator state": "rng = np.random.default_rng({})\ndef f(x): return rng.random()",
}


def defined(source):
    namespace = {"__name__": "users_script"}
    exec(PRELUDE + source, namespace)
    return namespace["f"]


@pytest.mark.parametrize("template", DEFINITIONS.values(), ids=DEFINITIONS)
def test_a_change_in_users_code_shows_and_a_comment_does_not(template):
    first = fingerprint(defined(template.format(2)))
    assert first is not None
    assert first == fingerprint(defined("# moved down a line\n" + template.format(2)))
    assert first != fingerprint(defined(template.format(3)))


def test_fingerprints_are_the_same_in_another_process():
    source = DEFINITIONS["global set"].format(2)
    script = f"{source}\nfrom evoann.training.fingerprint import *\nprint(fingerprint(f))"
    env = os.environ | {"PYTHONHASHSEED": "1"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=env, text=True)
    assert printed.strip() == fingerprint(defined(source))


def test_code_only_ignores_the_state_that_running_changes():
    function = defined(DEFINITIONS["generator state"].format(2))
    before = fingerprint(function), fingerprint(function, code_only=True)
    function(0)
    assert fingerprint(function) != before[0]
    assert fingerprint(function, code_only=True) == before[1]


def test_library_functions_count_by_name():
    functions = [tools.cxBlend, tools.cxUniform, np.sin, np.cos, np.mean, np.median, abs, len]
    assert len({fingerprint(function) for function in functions} - {None}) == len(functions)


@pytest.mark.parametrize(
    "value",
    [
        functools.partial(print, threading.Lock()),
        {"inside a dict": threading.Lock()},
        defined("g = (x for x in [1])\ndef f(): return next(g)"),
        defined("def f():\n import my_own_module\n return my_own_module.a"),
    ],
)
def test_what_cannot_be_seen_has_no_fingerprint(value):
    assert fingerprint(value) is None


plain = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | st.sampled_from([1.0, "1", "a, b", ""]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text("ab"), inner, max_size=2),
)


@given(plain, plain)
def test_plain_values_match_exactly_when_they_are_the_same(first, second):
    assert (fingerprint(first) == fingerprint(second)) == (repr(first) == repr(second))
