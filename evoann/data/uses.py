"""What each column of a table is for. `inspect` shows it, and training follows it."""

import pandas as pd

from evoann.data.dependence import group_column
from evoann.data.kinds import find_columns
from evoann.data.options import DataOptions, Task
from evoann.data.roles import unusable_columns
from evoann.data.timeline import Note
from evoann.errors import InputError

IDENTIFYING = ("order", "series", "group", "left out: identifier", "left out: row number")
"""The uses of the columns that are copied beside a model's predictions."""


def column_uses(
    table: pd.DataFrame,
    targets: list[str],
    task: Task,
    options: DataOptions,
    note: Note,
    finds_group: bool,
) -> dict[str, str]:
    """For each column, in the table's order: input, target, or what it is instead."""
    given = {
        "left out: ignored": options.ignore,
        "weight": [options.weight],
        "split": [options.split_column],
        "order": options.order,
        "series": [options.series],
    }
    uses = {name: use for use, wanted in given.items() for name in find_columns(table, wanted)}
    for name in uses.keys() & targets:
        raise InputError(f"{name!r} is the target, so it cannot be ignored or have another role.")
    uses |= dict.fromkeys(targets, "target")
    coded = [name for name in (*options.code, *options.cuts) if name in table]
    forced = find_columns(table, [*options.forced, *coded])
    reasons = unusable_columns(table.drop(columns=list(uses)), table[targets], task, forced)
    if options.window == 1:
        # Else the test period would decide the width. Longer windows' codings drop constants.
        reasons = {name: why for name, why in reasons.items() if why not in ("constant", "empty")}
    for reason in dict.fromkeys(reasons.values()):
        names = ", ".join(repr(name) for name in reasons if reasons[name] == reason)
        remedy = "" if reason in ("constant", "empty") else " --numeric or --categorical keeps one."
        note(f"Left out of training ({reason}): {names}.{remedy}")
    uses |= {name: f"left out: {reason}" for name, reason in reasons.items()}
    inputs = [name for name in table if name not in uses]
    if finds_group and (group := group_column(table, inputs, targets, options, note)) is not None:
        if group in targets:
            raise InputError(f"{group!r} is the target, so it cannot be the group too.")
        uses[group] = "group"
    return {name: uses.get(name, "input") for name in table}
