"""`help()` tells the whole story of every public name, and its examples run."""

import doctest
import inspect
import pydoc
import re

import pytest

import evoann
from evoann import learners
from evoann.learners import LEARNERS, OPERATORS
from evoann.study.specification import SHARED_SETTINGS
from tests import keywords

PUBLIC = dict.fromkeys(evoann.__all__, evoann)
PUBLIC |= {name: learners for name in learners.__all__ if not name.isupper() or len(name) < 6}


@pytest.fixture(params=PUBLIC)
def public(request):
    return getattr(PUBLIC[request.param], request.param)


def described(docstring):
    """The names that have an entry with some text under it."""
    entries = re.findall(r"^([\w*, ]+?)(?: : .*)?\n {4}\S", docstring, re.MULTILINE)
    return {name.strip("* ") for entry in entries for name in entry.split(",")}


def test_every_parameter_is_described_and_prints_cleanly(public):
    if public is evoann.InputError:
        return
    signature = inspect.signature(public)
    assert set(signature.parameters) - described(inspect.getdoc(public)) == set()
    assert not re.search("Annotated|FieldInfo|_SupportsArray|<function|0x", str(signature))


def test_it_has_an_example_that_runs(public, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = inspect.getdoc(public)
    if "import torch" in text or "from torch" in text:
        pytest.importorskip("torch")
    example = doctest.DocTestParser().get_doctest(text, {}, public.__name__, None, 0)
    registered = [(table, dict(table)) for table in (LEARNERS, OPERATORS)]
    outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    for table, before in registered:
        table.clear()
        table.update(before)
    assert outcome.attempted > 0 and outcome.failed == 0


def test_compare_lists_every_setting_of_a_study():
    assert set(SHARED_SETTINGS) <= set(inspect.signature(evoann.compare).parameters)


def test_editors_see_the_options_as_they_are_declared():
    assert keywords.STUB.read_text() == keywords.stub_text(), "Run `python -m tests.keywords`."


def test_a_problem_has_few_members():
    members = {*dir(evoann.Problem), *inspect.get_annotations(evoann.Problem)}
    assert len([name for name in members if not name.startswith("_")]) <= 16


def test_a_learners_help_lists_no_internals():
    text = pydoc.render_doc(learners.GA, renderer=pydoc.plaintext)
    assert "mutation_step" in text and "get_params" in text
    assert "__pydantic" not in text and "FieldInfo" not in text
