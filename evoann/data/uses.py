"""What each column of a table is for. `inspect` shows it, and training follows it."""

from dataclasses import replace
from typing import Any

import pandas as pd

from evoann.data.dependence import group_column
from evoann.data.kinds import column_kind, find_columns
from evoann.data.options import DataOptions, Task
from evoann.data.roles import unusable_columns
from evoann.data.timeline import Note, is_time_of_day
from evoann.errors import InputError

IDENTIFYING = ("order", "series", "group", "left out: identifier", "left out: row number")
"""The uses of the columns that are copied beside a model's predictions."""


def with_own_order(options: DataOptions, attrs: dict[str, Any]) -> DataOptions:
    """`options`, with the order that built-in data declares, unless the user has given one."""
    if options.order or "order" not in attrs:
        return options
    series, window = options.series or attrs.get("series"), options.window or attrs.get("window")
    return replace(options, order=attrs["order"], series=series, window=window)


def with_order_columns(table: pd.DataFrame, options: DataOptions, note: Note) -> DataOptions:
    """`options`, checked. Where dates repeat, a column of times of day joins the order."""
    order, series = find_columns(table, options.order), find_columns(table, [options.series])
    if not order:
        for setting in ("series", "window", "horizon", "whole_sequences"):
            if getattr(options, setting) is not None:
                flag = setting.replace("_", "-")
                raise InputError(f"--{flag} needs --order, the column that puts rows in order.")
        return options
    is_date = len(order) == 1 and column_kind(table[order[0]]) == "date"
    if is_date and table.duplicated(order + series).any():
        clocks = [name for name in table if is_time_of_day(table[name])]
        if len(clocks) == 1:
            note(f"{order[0]!r} repeats, so {clocks[0]!r} is read as its time of day.")
            order += clocks
    return replace(options, order=tuple(order))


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
