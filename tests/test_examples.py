"""Every example in the docs and in runs/ works as written."""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import pytest

import evoann
from evoann.learners import LEARNERS, OPERATORS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def name_of(path):
    return path.name


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    registered = [(table, dict(table)) for table in (LEARNERS, OPERATORS)]
    yield
    for table, before in registered:
        table.clear()
        table.update(before)


@pytest.mark.parametrize("page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=name_of)
def test_a_pages_examples_run_in_order(page, cli, monkeypatch):
    script = ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", script)
    for language, code in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(compile(code, str(page), "exec"), vars(script))
            continue
        for line in code.replace("\\\n", " ").splitlines():
            program, *arguments = shlex.split(line, comments=True)
            ended = cli(*arguments)
            assert (program, ended.code) == ("evoann", 0), f"{line}\n{ended.err}"


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_a_pages_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("script", sorted((ROOT / "runs").glob("*.py")), ids=name_of)
def test_a_script_runs_and_prints(script, capsys):
    if "import torch" in script.read_text():
        pytest.importorskip("torch")
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out


def test_every_public_name_loads():
    assert all(callable(getattr(evoann, name)) for name in evoann.__all__)


def test_the_modules_that_the_docs_name_need_no_import_of_their_own():
    code = "import evoann; evoann.errors.GuessWarning; evoann.learners.GA()"
    subprocess.run([sys.executable, "-c", code], check=True)
