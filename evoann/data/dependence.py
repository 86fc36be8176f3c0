"""Rows that are not independent: copies, one subject's rows, and neighbours in time.

A split that parts them would test on what it has trained on.
"""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from evoann.data.columns import as_numbers
from evoann.data.kinds import column_kind, find_columns, words_of
from evoann.data.table_options import DataOptions, PredictionTask
from evoann.data.timeline import Note, time_keys

_FEWEST_GROUPS = 10
_OVERRIDE = "(--independent-rows overrides)"
_SUBJECT_NAME = re.compile(
    r"(patient|subject|subj|participant|respondent|person|individual|user|customer|client|student|"
    r"employee|speaker|animal|mouse|household|donor|specimen) ?(id|no|nr|num|number|code|name|key)?"
    r"|[ps]?id|mrn"
)
_KEY_NAME = re.compile(r".* (id|uuid|guid|key|no|nr)|id .*")
_TIME_NAME = re.compile(r"(.* )?(date|datetime|timestamp|yyyymm(dd)?)")
_BIRTH_NAME = re.compile(r".*(birth|born|\bdob\b).*")
_SAMPLE_ROWS, _SAMPLE_COLUMNS = 20_000, 50


def group_column(
    table: pd.DataFrame, inputs: list[str], targets: list[str], options: DataOptions, note: Note
) -> str | None:
    """The column that was given, or else an identifier that repeats."""
    if options.group is not None:
        return find_columns(table, [options.group])[0]
    if options.independent_rows or options.by_time is not None or options.order:
        return None
    forced = find_columns(table, options.forced)
    names = [x for x in table if x not in (*targets, *forced)]
    sample = table.sample(_SAMPLE_ROWS, random_state=0) if len(table) > _SAMPLE_ROWS else table
    names.sort(key=lambda name: not _SUBJECT_NAME.fullmatch(words_of(name)))
    for name in names[: 4 * _SAMPLE_COLUMNS]:
        others = [x for x in inputs[: _SAMPLE_COLUMNS + 1] if x != name]
        if others and _identifies(name, sample, others, targets):
            note(f"Rows with the same {name!r} stay on one side of every split {_OVERRIDE}.")
            return name
    return None


def _identifies(name: str, table: pd.DataFrame, inputs: list[str], targets: list[str]) -> bool:
    column, words = table[name], words_of(name)
    if column.dtype.kind == "f" and (np.modf(column.to_numpy(float, na_value=0))[0]).any():
        return False
    codes, levels = pd.factorize(column)
    is_subject = bool(_SUBJECT_NAME.fullmatch(words))
    fewest = _FEWEST_GROUPS // 2 if is_subject else _FEWEST_GROUPS
    if not fewest <= len(levels) < 0.95 * np.sum(codes >= 0):
        return False
    if is_subject:
        # Ten rows for each school subject are no ten people: a person's label has a number.
        is_label = words in ("subject", "animal") and column_kind(column) != "numeric"
        if not is_label or any(map(str.isdigit, str(levels[0]))):
            return True
    # Any other column must show it: a row's mates give away its target, or its inputs.
    twins = _twins(codes)
    if _KEY_NAME.fullmatch(words):
        return max(_likeness(table[targets], twins), _likeness(table[inputs], twins)) > 0.8
    return _likeness(table[targets], twins) > 0.9 and _likeness(table[inputs], twins) > 0.8


def _twins(codes: np.ndarray) -> np.ndarray:
    """(2, pairs): rows that share a level."""
    order = np.argsort(codes, kind="stable")
    same = (np.diff(codes[order]) == 0) & (codes[order[1:]] >= 0)
    return np.array([order[:-1][same], order[1:][same]])


def _likeness(columns: pd.DataFrame, pairs: np.ndarray) -> float:
    """The median over columns of how alike the `pairs` are: 0 for chance, and 1 for equal."""
    return float(np.median([_alike(column, pairs) for _, column in columns.items()]))


def _alike(column: pd.Series, pairs: np.ndarray) -> float:
    if column_kind(column) in ("numeric", "date"):
        values = column.rank(pct=True).fillna(0.5).to_numpy(float)
        within, overall = np.mean(np.subtract(*values[pairs]) ** 2), 2 * values.var()
    else:
        values = pd.factorize(column, use_na_sentinel=False)[0]
        within, overall = np.mean(np.not_equal(*values[pairs])), 1 - _collision_chance(values)
    return 1 - within / overall if overall > 0 else 0.0


def _collision_chance(codes: np.ndarray) -> float:
    return float(np.square(np.bincount(codes) / len(codes)).sum())


def row_groups(inputs: pd.DataFrame, subjects: Any, finds_copies: bool, note: Note) -> Any:
    """A number for each row, which its copies and its subject's rows share. None if none do."""
    groups = _copies(inputs) if finds_copies else None
    if groups is not None:
        count = len(groups) - len(np.unique(groups))
        note(f"Copies of a row ({count:,}) stay on one side of every split {_OVERRIDE}.")
    if subjects is None:
        return groups
    codes = pd.factorize(pd.Series(subjects))[0]
    codes = np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)
    if groups is None:
        return codes
    # Chance copies can chain subjects together. Then subjects alone decide.
    joined = _connected(codes, groups)
    return joined if 2 * len(np.unique(joined)) > len(np.unique(codes)) else codes


def _connected(*groupings: np.ndarray) -> np.ndarray:
    labels, before = pd.Series(groupings[0]), None
    while not labels.equals(before):
        before = labels
        for grouping in groupings:
            labels = labels.groupby(grouping).transform("min")
    return labels.to_numpy()


def _copies(inputs: pd.DataFrame) -> np.ndarray | None:
    """Equal rows, unless their columns have so few values that rows are equal by chance."""
    count = len(inputs)
    rows, codes = np.arange(count), np.zeros(count, np.int64)
    for values in _columns(inputs):
        own, levels = pd.factorize(values[rows], use_na_sentinel=False)
        codes = pd.factorize(codes * len(levels) + own)[0]
        repeats = np.bincount(codes)[codes] > 1
        rows, codes = rows[repeats], codes[repeats]
        if not rows.size:
            return None
    sizes = np.bincount(codes)
    chances = (pd.factorize(x, use_na_sentinel=False)[0] for x in _columns(inputs))
    by_chance = count * (count - 1) * np.prod([_collision_chance(x) for x in chances])
    if (sizes * (sizes - 1)).sum() < 3 * by_chance:
        return None
    groups = np.arange(count)
    # A value that fills much of the table is a common case, and no copy.
    is_copy = sizes[codes] <= count / _FEWEST_GROUPS
    groups[rows[is_copy]] = count + codes[is_copy]
    return pd.factorize(groups)[0] if is_copy.any() else None


def _columns(table: pd.DataFrame) -> Iterable[Any]:
    return (table.iloc[:, place].values for place in range(table.shape[1]))


def row_times(
    table: pd.DataFrame, targets: list[str], task: PredictionTask, options: DataOptions, note: Note
) -> pd.Series | None:
    """Each row's time, if the column was given or if the target drifts with a date."""
    if options.by_time is not None:
        return time_keys(table, find_columns(table, [options.by_time])).iloc[:, 0]
    if options.independent_rows:
        return None
    forced = find_columns(table, options.forced)
    for name, dtype in zip(table, table.dtypes.tolist(), strict=True):
        words = words_of(name)
        is_time = dtype.kind == "M" or (dtype.kind in "iuf" and _TIME_NAME.fullmatch(words))
        is_usable = is_time and name not in (*targets, *forced) and not _BIRTH_NAME.fullmatch(words)
        if is_usable and any(_drifts(table[x], table[name], task) for x in targets):
            note(f"The target drifts with {name!r}, so the latest rows are held out {_OVERRIDE}.")
            return table[name]
    return None


def _drifts(target: pd.Series, times: pd.Series, task: PredictionTask) -> bool:
    """Whether each time's mean target is like the one before, by four standard errors."""
    if task == "regression":
        values = pd.Series(as_numbers(target, "numeric"), target.index).rank()
    else:
        values = (target == target.mode().iloc[0]).astype(float).where(target.notna())
    means = values.groupby(times).mean().dropna().to_numpy()
    centred = means - means.mean()
    lag_one = centred[1:] @ centred[:-1] / (centred @ centred or 1)
    return bool(lag_one > max(4 / np.sqrt(len(means)), 0.1))
