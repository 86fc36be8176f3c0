"""The manual's Sphinx settings. Build it with `sphinx-build -W docs docs/_build`."""

import inspect
import re
from pkgutil import resolve_name
from typing import Any, ClassVar

from docutils import nodes
from docutils.utils.math.latex2mathml import tex2mathml
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util import logging
from sphinx.util.docutils import SphinxDirective

import evoann
from evoann.docstrings import Option, options_of, type_text

project = "evoann"
release = evoann.__version__
extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc", "sphinx.ext.autosummary"]
templates_path = ["_templates"]
exclude_patterns = ["_build", "_templates"]
smartquotes = False  # They would turn the two hyphens of a flag into a dash.

myst_enable_extensions = ["dollarmath"]
myst_dmath_allow_space = False  # So that prices in prose are not read as formulas.
myst_heading_anchors = 4

default_role = "literal"  # Docstrings put names in single backticks.
autosummary_ignore_module_all = False
autosummary_imported_members = True
autodoc_typehints = "none"  # The docstrings give the types in words.
autodoc_member_order = "groupwise"
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"

html_theme = "pydata_sphinx_theme"
html_title = f"evoann {release}"
html_math_renderer = "mathml"  # MathJax would need a network to show the formulas.
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_sidebars = {page: [] for page in ("architecture", "benchmarks", "changelog")}
html_show_copyright = False
html_show_sourcelink = False
html_theme_options = {"header_links_before_dropdown": 6}


class OptionsTable(SphinxDirective):
    """A table of the options that some settings classes declare.

    The argument lists the classes by their full names. `:only:` and `:without:` list options.
    """

    required_arguments = 1
    final_argument_whitespace = True
    option_spec: ClassVar = {"only": str.split, "without": str.split}

    def run(self) -> list[nodes.Node]:
        groups = [resolve_name(name) for name in self.arguments[0].split()]
        for group in groups:
            self.env.note_dependency(inspect.getfile(group))
        declared = {option.name: option for option in options_of(*groups)}
        only, without = self.options.get("only", declared), self.options.get("without", [])
        if unknown := {*only, *without} - declared.keys():
            raise self.error(f"These options are not declared: {', '.join(sorted(unknown))}.")
        rows = [_row(declared[name]) for name in only if name not in without]
        table = ["| Option | Default | Meaning |", "|---|---|---|", *rows]
        return [
            nodes.container("", *self.parse_text_to_nodes("\n".join(table)), classes=["options"])
        ]


def _row(option: Option) -> str:
    default = "" if option.default is inspect.Parameter.empty else f"`{option.default!r}`"
    meaning = option.help.replace("|", r"\|").replace("*", r"\*").replace("<", r"\<")
    kind = type_text(option.annotation if option.accepted is Any else option.accepted)
    return f"| `{option.name}` | {default} | {meaning} *Type: {kind}.* |"


def _write_mathml(writer: Any, node: nodes.Element) -> None:
    writer.body.append(tex2mathml(node.astext(), as_block=isinstance(node, nodes.math_block)))
    raise nodes.SkipNode


def _skip_inherited(app: Sphinx, what: str, name: str, member: Any, *rest: Any) -> bool | None:
    """Leave out what classes inherit from scikit-learn and Python, which document it themselves."""
    module = getattr(member, "__module__", None) or "builtins"
    is_foreign = inspect.isroutine(member) and not module.startswith("evoann")
    return True if is_foreign or re.fullmatch(r"set_\w+_request", name) else None


def _check_api(app: Sphinx, env: BuildEnvironment) -> None:
    """Warn of a public name that has no page, since autosummary skips one silently."""
    for name in evoann.__all__:
        if f"generated/evoann.{name}" not in env.found_docs:
            logging.getLogger(__name__).warning("evoann.%s has no page in the API.", name)


def setup(app: Sphinx) -> None:
    app.add_html_math_renderer("mathml", (_write_mathml, None), (_write_mathml, None))
    app.add_directive("options", OptionsTable)
    app.connect("autodoc-skip-member", _skip_inherited)
    app.connect("env-check-consistency", _check_api)
