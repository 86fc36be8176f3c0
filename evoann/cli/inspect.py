"""`evoann inspect`: how a table is understood, before anything is trained on it."""

from typing import Any

import evoann
from evoann.cli.options import JsonFlag, flags
from evoann.cli.output import print_json
from evoann.data.table_options import DataOptions

_VALUES_WIDTH = 24


@flags({"Data": [DataOptions]})
def inspect(data: str, /, *, json: JsonFlag = False, **settings: Any) -> None:
    """Show how a table is understood: each column's kind, its values, and its use in training.

    Parameters
    ----------
    data
        A file, or the name of built-in data such as iris.
    """
    from evoann.data.sources import source_name

    found = evoann.inspect(data, **settings)
    if json:
        print_json(vars(found))
        return
    _show(source_name(data), found.rows, found.columns)
    if split := found.split:
        print("Its own split: {:,} training, {:,} validation and {:,} test rows.".format(*split))


def _show(name: str, rows: int, columns: list[dict[str, Any]]) -> None:
    import pandas as pd

    from evoann.plotting.terminal import show_table
    from evoann.plotting.text import counted

    frame = pd.DataFrame(columns).rename(columns={"name": "column"})
    frame = frame.assign(values=list(map(_values, columns)), **{"#": frame.index + 1})
    title = f"{name}: {counted(rows, 'row')}, {counted(len(columns), 'column')}"
    show_table(frame[["#", "column", "kind", "missing", "use", "values"]], title, keys=2)


def _values(facts: dict[str, Any]) -> str:
    if facts["kind"] == "numeric" and "minimum" in facts:
        return f"{facts['minimum']:.7g} to {facts['maximum']:.7g}"
    if "minimum" in facts:
        return f"{facts['minimum'].date()} to {facts['maximum'].date()}"
    text = f"{facts['distinct']:,}: " + ", ".join(map(str, facts["commonest"]))
    is_whole = len(text) <= _VALUES_WIDTH and facts["distinct"] == len(facts["commonest"])
    return text.rstrip(": ") if is_whole else text[: _VALUES_WIDTH - 3] + "..."
