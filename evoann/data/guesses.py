"""Decide how a table's rows are split and which cells are clipped, and tell the user.

The evidence comes from `dependence.py` and `columns.wild_columns`. A setting that the user gave
always wins over it.
"""

import logging
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from evoann.data.coding import announce
from evoann.data.columns import as_numbers, refuse_infinities, wild_columns
from evoann.data.dependence import find_copies, find_dependence
from evoann.data.kinds import all_numbers, column_kind, find_columns
from evoann.data.table_options import CodingOptions, DataOptions, PredictionTask, flag_and_keyword
from evoann.data.timeline import time_keys
from evoann.errors import InputError

log = logging.getLogger(__name__)

_TARGET_INFLATION = 30
"""A target is refused if its wild cells multiply its standard deviation by this much."""
_AT_EACH_END = 100
_MOST_RELATED = 50
"""How many other columns, or classes, are checked for a relation to a column's far cells."""


class Notes:
    """What was decided about a table, as sentences for the user. Each is logged as it is added.

    With `announces`, a guess is also raised as a `GuessWarning`.
    """

    def __init__(self, announces: bool = True) -> None:
        self.lines: list[str] = []
        self.guesses: list[str] = []
        self._announces = announces

    def add(self, line: str) -> None:
        self.lines.append(line)
        log.info("%s", line)

    def warn(self, line: str) -> None:
        self.lines.append(line)
        log.warning("%s", line)

    def guess(self, finding: str, setting: str, value: Any) -> None:
        """State a guess that changes the inputs or the split, and the setting that undoes it."""
        line = f"{finding} To undo this, pass {flag_and_keyword(setting, value)}."
        self.lines.append(line)
        self.guesses.append(line)
        if self._announces:
            announce(line)
        else:
            log.info("%s", line)


class Placing(NamedTuple):
    """What a split must follow: each row's subject, or each row's time, or neither."""

    subjects: pd.Series | None = None
    times: pd.Series | None = None


def choose_placing(
    table: pd.DataFrame,
    index: Mapping[str, pd.Series],
    uses: dict[str, str],
    task: PredictionTask,
    options: DataOptions,
    notes: Notes,
    looks_for_time: bool = True,
) -> Placing:
    """The columns that were given, or else those of `table` or its `index` that the rows reveal."""
    targets = [name for name, use in uses.items() if use == "target"]
    group, clock = find_columns(table, [options.group]), find_columns(table, [options.by_time])
    if group and group[0] in targets:
        raise InputError(f"{group[0]!r} is the target, so it cannot be the group too.")
    if group or clock or options.order or options.independent_rows or not targets:
        return Placing(
            table[group[0]] if group else None,
            time_keys(table, clock).iloc[:, 0] if clock and not options.order else None,
        )
    forced = find_columns(table, options.forced)
    candidates = {name: level for name, level in index.items() if name not in uses}
    for name in _likely_labels(table):
        if uses[name] not in ("target", "weight", "split") and name not in forced:
            candidates[name] = table[name]
    inputs = table[[name for name, use in uses.items() if use == "input"]]
    subject, time = find_dependence(candidates, inputs, table[targets], task, looks_for_time)
    if time is not None:
        finding = (
            f"Rows that are close in {time!r} share a part of the target that the inputs and a "
            "smooth trend do not explain, as in a time series. So the latest rows are held out."
        )
        notes.guess(finding, "independent_rows", True)
        return Placing(times=candidates[time])
    if subject is not None:
        finding = (
            f"{subject!r} seems to identify subjects: its rows share a part of the target that the "
            "other inputs do not explain. So it is not an input, and each subject's rows are held "
            "out together."
        )
        notes.guess(finding, "independent_rows", True)
        return Placing(subjects=candidates[subject])
    return Placing()


def _likely_labels(table: pd.DataFrame) -> list[str]:
    """The columns that are worth testing as subjects or times: all, unless the table is wide.

    In a wide table these are the columns at either end, and the first that do not hold numbers.
    """
    names = table.columns.tolist()
    if len(names) <= 2 * _AT_EACH_END:
        return names
    others = [name for name, dtype in table.dtypes.items() if dtype.kind not in "iuf"]
    ends = names[:_AT_EACH_END] + names[-_AT_EACH_END:]
    return list(dict.fromkeys(others[:_AT_EACH_END] + ends))


def choose_copies(inputs: pd.DataFrame, targets: pd.DataFrame, notes: Notes) -> np.ndarray | None:
    """A number for each row, which it shares with its copies. None if there are no copies."""
    if (copies := find_copies(inputs, targets)) is not None:
        count = len(copies) - int(copies.max()) - 1
        finding = (
            f"Copies of an earlier row ({count:,} of {len(copies):,} rows) are held out together "
            "with that row."
        )
        if count < len(copies) / 100:  # Too few to move a score, so not worth a warning.
            notes.add(finding)
        else:
            notes.guess(finding, "independent_rows", True)
    return copies


def choose_clipping(
    inputs: pd.DataFrame,
    targets: pd.DataFrame,
    task: PredictionTask,
    coding: CodingOptions,
    notes: Notes,
) -> CodingOptions:
    """`coding`, with the wild cells of `inputs` clipped, unless the user has decided otherwise."""
    names, values = _numbers_of(inputs)
    refuse_infinities(values, names)

    def outcomes() -> np.ndarray:
        if task == "regression":
            return targets.to_numpy(np.float64, na_value=np.nan)
        codes, classes = pd.factorize(targets.iloc[:, 0])
        return codes[:, None] == np.arange(min(len(classes), _MOST_RELATED))

    wild = {}
    for place in wild_columns(values, outcomes):
        name = names[place]
        is_scaled = coding.code.get(name, coding.numbers) in ("standard", "0-1")
        if is_scaled and name not in coding.clip and name not in coding.cuts:
            wild[name] = True
            example = inputs[name].iloc[_furthest(values[:, place])]
            finding = (
                f"Column {name!r} has cells such as {example} that lie far from its other values "
                "and look like errors. They are clipped, in training and in prediction."
            )
            notes.guess(finding, "clip", {name: False})
    return replace(coding, clip=coding.clip | wild) if wild else coding


def _numbers_of(frame: pd.DataFrame) -> tuple[list[str], np.ndarray]:
    """The names and the values (rows, columns) of the columns of numbers and dates."""
    if all_numbers(frame):
        return frame.columns.tolist(), frame.to_numpy(np.float64, na_value=np.nan)
    columns = {}
    for name, column in frame.items():
        if (kind := column_kind(column)) == "numeric" or kind == "date":
            columns[name] = as_numbers(column, kind)
    return list(columns), np.reshape(list(columns.values()), (len(columns), len(frame))).T


def _furthest(cells: np.ndarray) -> int:
    return int(np.nanargmax(np.abs(cells - np.nanmedian(cells))))


def refuse_wild_targets(inputs: pd.DataFrame, targets: pd.DataFrame, kept: Collection[str]) -> None:
    """Refuse a regression target with wild cells. Clipping them would change the scores."""
    values = targets.to_numpy(np.float64, na_value=np.nan)
    refuse_infinities(values, targets.columns.tolist())

    def causes() -> np.ndarray:
        return _numbers_of(inputs.iloc[:, :_MOST_RELATED])[1]

    for place in wild_columns(values, causes, _TARGET_INFLATION):
        if (name := targets.columns[place]) not in kept:
            wild = values[_furthest(values[:, place]), place]
            raise InputError(
                f"The target {name!r} holds {wild:.15g}, so far from its other values that nothing "
                "else would be learnt. Correct the cell, mark the value with --missing, predict "
                f"the target's logarithm, or keep it as it is with --numeric {name!r}."
            )
