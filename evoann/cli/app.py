"""The `evoann` program: its commands, and how a user's mistake ends it."""

import codecs
import gc
import io
import os
import sys
import unicodedata
from collections.abc import Sequence
from typing import Any

from cyclopts import App, CycloptsError, Parameter

from evoann import __version__
from evoann.cli.output import show_note, showing_notes
from evoann.errors import InputError

COMMANDS = {
    "compare": "Train one network with several learners, and say which did better.",
    "run": "Run or resume the study that a TOML file describes.",
    "report": "Write a study's tables, plots and page again from its store.",
    "inspect": "Show how a table is understood.",
    "fit": "Train one network on a table or a control task, and save it.",
    "predict": "Apply a saved model to a table.",
    "export": "Write a saved network as ONNX.",
    "play": "Write an episode of a saved policy as an animation.",
    "cluster": "Find and describe the groups in a table with a self-organizing map.",
    "explain": "Show what a saved network has learnt.",
    "rules": "Derive IF-THEN rules from a pruned network.",
}
_EXAMPLES = {
    "compare": """

Three commands to start from:

- evoann compare breast-cancer
- evoann compare penguins.csv --target species --learners ga,es,adam
- evoann compare CartPole-v1 --repeats 5 --out cartpole
"""
}
_MODULES = dict.fromkeys(["compare", "run", "report"], "studies")
_MODULES |= dict.fromkeys(["predict", "export"], "models") | {"rules": "explain"}
"""Where a command is, if not in a module of its own name. It is imported only when it runs."""


def _shown(default: object) -> str | None:
    if default is False or default in (None, (), {}):
        return None
    return ",".join(map(str, default)) if isinstance(default, tuple) else str(default)


app = App(
    name="evoann",
    help="Does evolution or backpropagation train this network better, and at what cost?",
    help_format="markdown",
    version=__version__,
    default_parameter=Parameter(negative_iterable=(), negative_none=(), show_default=_shown),
    result_action="return_value",
)
for position, (name, summary) in enumerate(COMMANDS.items()):
    app.command(
        f"evoann.cli.{_MODULES.get(name, name)}:{name}",
        name=name,
        help=summary + _EXAMPLES.get(name, ""),
        sort_key=position,
    )


def main(arguments: Sequence[str] | None = None) -> None:
    try:
        with showing_notes():
            app(
                _with_defaults(sys.argv[1:] if arguments is None else arguments),
                exit_on_error=False,
                print_error=False,
            )
    except BrokenPipeError:
        sys.exit(141)
    except (InputError, CycloptsError, OSError) as error:
        show_note(f"evoann: {_message(error)}")
        sys.exit(2)


def _with_defaults(words: Sequence[str]) -> list[str]:
    """`--ahead` may stand without its number, which cyclopts cannot express."""
    return [
        "--ahead=horizon" if word == "--ahead" and not after.lstrip("-").isdecimal() else word
        for word, after in zip(words, [*words[1:], ""], strict=False)
    ]


def launch() -> None:
    """The program's entry point."""
    # With its usual thresholds, the garbage collector takes half a second during imports and exit.
    gc.set_threshold(20_000)
    if sys.argv[1:2] in (["compare"], ["run"], ["report"]):
        # A trial uses one thread. BLAS's idle threads would spin on the other trials' cores.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    codecs.register_error("evoann", _stand_in)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="evoann")
    try:
        main()
    finally:
        gc.freeze()


def _stand_in(error: Any) -> tuple[str, int]:
    """Replace characters that the terminal cannot encode: R² by R2, and others by an escape."""
    text = unicodedata.normalize("NFKC", error.object[error.start : error.end])
    text = text.replace("±", "+-").replace("†", "*")
    return text.encode("ascii", "backslashreplace").decode(), error.end


def _message(error: Exception) -> str:
    from pydantic import ValidationError

    from evoann.settings import in_plain_words

    if isinstance(error.__cause__, ValidationError):
        return str(in_plain_words(error.__cause__))
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}. Check the path."
    return str(error)
