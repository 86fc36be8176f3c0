"""`evoann inspect`: how a table is understood, before anything is trained on it."""

from typing import TYPE_CHECKING, Any

from evoann.cli.options import DataFlags, JsonFlag
from evoann.cli.output import print_json
from evoann.data.options import DataOptions

if TYPE_CHECKING:
    import pandas as pd

_EXAMPLES = 3
_VALUES_WIDTH = 24


def inspect(data: str, /, *, options: DataFlags = None, json: JsonFlag = False) -> None:
    """Show how a table is understood: each column's kind, its values, and its use in training.

    Args:
        data: A file, or the name of built-in data such as iris.
    """
    from evoann.data.sources import load_table, source_name

    options = options or DataOptions()
    table = load_table(data, options)
    uses = _uses(table, options)
    notes, split = table.attrs.get("notes", []), table.attrs.get("split")
    table.attrs = {}
    columns = [_describe(table[name]) | {"use": uses.get(name, "input")} for name in table]
    if json:
        print_json({"rows": len(table), "columns": columns, "split": split, "notes": notes})
        return
    _show(source_name(data), len(table), columns)
    if split:
        print("Its own split: {:,} training, {:,} validation and {:,} test rows.".format(*split))


def _uses(table: "pd.DataFrame", options: DataOptions) -> dict[str, str]:
    """What each column is for, unless it is a plain input."""
    from evoann.data.kinds import find_columns
    from evoann.data.roles import choose_targets, choose_task, unusable_columns

    given = {
        "left out: ignored": options.ignore,
        "weight": [options.weight],
        "split": [options.split_column],
        "order": options.order or table.attrs.get("order", ()),
        "series": [options.series or table.attrs.get("series")],
        "target": (targets := choose_targets(table, options, needed=False)),
    }
    uses = {
        name: use
        for use, wanted in given.items()
        for name in find_columns(table, [item for item in wanted if item is not None])
    }
    task = choose_task(table[targets], options.task, needed=False)
    kept = find_columns(table, [*options.numeric, *options.categorical])
    reasons = unusable_columns(table.drop(columns=list(uses)), table[targets], task, kept)
    return uses | {name: f"left out: {reason}" for name, reason in reasons.items()}


def _describe(column: "pd.Series") -> dict[str, Any]:
    from evoann.data.kinds import column_kind

    kind, present = column_kind(column), column.dropna()
    facts = {
        "name": column.name,
        "kind": kind,
        "missing": len(column) - len(present),
        "distinct": present.nunique(),
    }
    if kind in ("numeric", "date") and len(present):
        return facts | {"minimum": present.min(), "maximum": present.max()}
    return facts | {"commonest": present.value_counts().index[:_EXAMPLES].tolist()}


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
    is_whole = len(text) <= _VALUES_WIDTH and facts["distinct"] <= _EXAMPLES
    return text.rstrip(": ") if is_whole else text[: _VALUES_WIDTH - 3] + "..."
