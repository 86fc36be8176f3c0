"""What each column of a table is for: the target, an input, or neither."""

import logging
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from evoann.data.coding import announce
from evoann.data.columns import as_numbers, refuse_infinities, wild_columns
from evoann.data.dependence import find_dependence
from evoann.data.kinds import all_numbers, column_kind, find_columns, words_of
from evoann.data.table_options import CodingOptions, DataOptions, PredictionTask, flag_and_keyword
from evoann.data.timeline import is_time_of_day, time_keys
from evoann.errors import InputError

log = logging.getLogger(__name__)

MAX_CLASSES = 1000

_FEWEST_FOR_COPY = 30
_FIRST_ROWS = 100  # They rule most columns out, and cost the same in a table of any length.

_TARGET_NAME = re.compile(r"y|(the )?(class|target|label)(es|s)?( (label|name|variable|value))?")
_CLASS_NAME = re.compile(r"(.* )?(class|label)(es|s)?( (name|id|code))?")
_IDENTIFIER_NAME = re.compile(
    r"(.* )?(id|uuid|guid|identifier)|id .*|rowid|rownames|idx|index|unnamed 0|row|key|"
)
_NUMBERING_NAME = re.compile(r"(.* )?(no|nr|num|number|index|key)")
_CASE_NAME = re.compile(
    r"(serial|sample|specimen|patient|subject|participant|respondent|record|case|obs|observation|"
    r"customer|client|student|employee|user|order|invoice|transaction)( ?(id|no|nr|num|number))?"
)
_MEASURE_NAME = re.compile(
    r"(.* )?([xt]\d*|age|years?|months?|weeks?|days?|hours?|minutes?|seconds?|time|dose|size|"
    r"length|depth|distance|level|count|rank|temperature|step|epoch|period|temp|pressure|speed|"
    r"height|width|weight|mass|volume|load|angle|voltage|concentration|price|quantity)( .*)?"
)
IDENTIFYING = ("order", "series", "group", "left out: identifier", "left out: row number")
"""The uses of the columns that are copied beside a model's predictions."""
_TARGET_INFLATION = 30
"""A target is refused if its wild cells multiply its standard deviation by this much."""
_WITNESSES = 50


class Notes:
    """What was decided about a table, as sentences for the user."""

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


def choose_targets(table: pd.DataFrame, options: DataOptions, needed: bool) -> list[str]:
    if options.target:
        return find_columns(table, options.target)
    ignored = find_columns(table, options.ignore)
    declared = [name for name in table.attrs.get("target", ()) if name in table]
    named = [name for name in table if _TARGET_NAME.fullmatch(words_of(name))]
    # Beside a column x, y may be a coordinate: a class column is then the likelier target.
    if len(named) > 1 or (not needed and "x" in map(words_of, table)):
        named = [name for name in named if words_of(name) != "y"]
    found = [name for name in declared or named if name not in ignored]
    if found and (declared or len(found) == 1):
        return found
    if not needed:
        return []
    usable = [
        repr(name)
        for name, column in table.items()
        if column_kind(column) in ("numeric", "categorical") and name not in ignored
    ]
    listed = usable if len(usable) <= 30 else [*usable[:15], "...", *usable[-15:]]
    raise InputError(
        "Say which column to predict, with --target and its name or number. "
        f"Candidates: {', '.join(listed) or 'none'}."
    )


def choose_task(
    targets: pd.DataFrame, given: PredictionTask | None, needed: bool = True
) -> PredictionTask:
    if given:
        return given
    if targets.shape[1] != 1:
        return "regression"
    ((name, column),) = targets.items()
    if column_kind(column) != "numeric":
        return "regression" if column_kind(column) == "date" else "classification"
    values = np.unique(column.dropna())
    whole = bool((values == np.round(values)).all())
    # Weka's files call any target "class", even a quantity whose values hardly repeat.
    repeats = len(values) <= max(20, column.count() / 3)
    if len(values) <= 2 or (whole and repeats and _CLASS_NAME.fullmatch(words_of(name))):
        return "classification"
    if whole and len(values) <= min(10, column.count() - 1):
        if not needed:
            return "classification"
        raise InputError(
            f"The target {name!r} holds {len(values)} whole numbers ({values[0]:g} to "
            f"{values[-1]:g}), which could be classes or a quantity. "
            "Give --task classification or --task regression."
        )
    return "regression"


def check_targets(targets: pd.DataFrame, task: PredictionTask) -> None:
    if task == "classification" and targets.shape[1] > 1:
        raise InputError("Classification takes one target column. Give one --target at a time.")
    for name, column in targets.items():
        kind, distinct = column_kind(column), column.nunique()
        if distinct < 2:
            one = "one class" if task == "classification" else "one value"
            holds = f"only {one}, {str(column.dropna().iloc[0])!r}" if distinct else "no values"
            raise InputError(
                f"The target {name!r} has {holds}, so there is nothing to learn. "
                "Add rows with other values, or choose another --target."
            )
        if task == "regression" and kind != "numeric":
            raise InputError(
                f"The target {name!r} is {'a date' if kind == 'date' else kind}, and regression "
                "needs numbers. Choose another --target, or one alone with --task classification."
            )
        if task == "classification" and distinct > min(MAX_CLASSES, max(column.count() / 2, 30)):
            raise InputError(
                f"The target {name!r} has {distinct:,} different values in {column.count():,} "
                "rows: too many for classes. Choose another --target, or --task regression."
            )


def unusable_columns(
    inputs: pd.DataFrame, targets: pd.DataFrame, task: PredictionTask, forced: list[str]
) -> dict[str, str]:
    """Why each column that should not be trained on is left out. `forced` ones identify nothing."""
    reasons, leaks = {}, {}
    for name, column in inputs.items():
        if _is_constant(column):
            reasons[name] = "constant" if column.notna().any() else "empty"
        elif name not in forced and _is_identifier(name, column):
            reasons[name] = "identifier"
        elif column_kind(column) == "text":
            reasons[name] = "free text"
        elif name not in forced and _counts_rows(name, column, targets, task):
            leaks[name] = "row number"
    target_words = set(words_of(" ".join(map(str, targets))).split()) - {"column"}
    named_alike = [name for name in inputs if target_words.intersection(words_of(name).split())]
    for name in copies_of_target(inputs[named_alike], targets, task):
        if name not in forced and name not in reasons:
            leaks[name] = "copy of the target"
    is_any_left = len(reasons) + len(leaks) < inputs.shape[1]
    return reasons | leaks if is_any_left else reasons


def copies_of_target(
    inputs: pd.DataFrame, targets: pd.DataFrame, task: PredictionTask
) -> list[str]:
    """Those with one value for each class, as `species_code` has, or equal to a quantity."""
    if targets.shape[1] != 1:
        return []
    labelled = np.flatnonzero(targets.iloc[:, 0].notna())
    if len(labelled) < _FEWEST_FOR_COPY:
        return []

    def pattern(values: Any) -> np.ndarray:
        return pd.factorize(values)[0] if task == "classification" else np.asarray(values)

    classes = pattern(targets.iloc[labelled, 0].values)
    return [
        name
        for name, column in inputs.items()
        if all(
            np.array_equal(pattern(column.values[rows]), classes[: len(rows)])
            for rows in (labelled[:_FIRST_ROWS], labelled)
        )
    ]


def _is_constant(column: pd.Series) -> bool:
    return all(len(pd.unique(part)) <= 1 for part in (column.values[:_FIRST_ROWS], column))


def _whole_numbers(column: pd.Series) -> np.ndarray | None:
    if column_kind(column) != "numeric":
        return None
    values = np.asarray(column.values, dtype=np.float64)
    for part in values[:_FIRST_ROWS], values:
        known = part[~np.isnan(part)]
        if not (np.isfinite(known) & (known == np.rint(known))).all():
            return None
    return known


def _is_identifier(name: str, column: pd.Series) -> bool:
    kind, words = column_kind(column), words_of(name)
    named = _IDENTIFIER_NAME.fullmatch(words)
    if kind in ("text", "categorical"):
        share = column.nunique() / max(column.count(), 1)
        if kind == "text" and column.dropna().head(200).astype(str).str.len().mean() > 40:
            return False
        return bool((share == 1 and column.count() >= 10) or (named and share > 0.5))
    names_cases = _CASE_NAME.fullmatch(words)
    if not (named or names_cases or _NUMBERING_NAME.fullmatch(words)):
        return False
    values = _whole_numbers(column)
    if values is None:
        return False
    share = len(np.unique(values)) / len(values)
    if names_cases and (share > 0.9 or (share > 0.2 and (np.diff(values) >= 0).all())):
        return True
    counts_up = len(values) > 1 and np.mean(np.abs(np.diff(values)) == 1) > 0.9 and share > 0.2
    # A "Reynolds number" or "price index" is a quantity, unless it counts the rows.
    return bool(counts_up or (named and share > 0.5))


def _counts_rows(name: str, column: pd.Series, targets: pd.DataFrame, task: PredictionTask) -> bool:
    """Whether a column with no telling name numbers the rows."""
    words = words_of(name)
    if len(column) < 8 or _MEASURE_NAME.fullmatch(words):
        return False
    values = _whole_numbers(column)
    if values is None or len(values) < len(column):
        return False
    if any(len(pd.unique(part)) < len(part) for part in (values[:_FIRST_ROWS], values)):
        return False
    in_file_order = column.is_monotonic_increasing or column.is_monotonic_decreasing
    dense = np.ptp(values) < 1.5 * len(values)
    if dense and in_file_order and values.min() in (0, 1):
        return True
    nameless = re.fullmatch(r"(column )?\d+", words)
    suspect = dense or (nameless and in_file_order)
    return bool(suspect) and _sorts_target(np.argsort(values), targets, task)


def _sorts_target(order: np.ndarray, targets: pd.DataFrame, task: PredictionTask) -> bool:
    for _, column in targets.items():
        target = column.iloc[order].dropna()
        if task == "classification":
            if np.count_nonzero(np.diff(pd.factorize(target)[0])) < target.nunique():
                return True
        elif target.is_monotonic_increasing or target.is_monotonic_decreasing:
            return True
    return False


def is_truth_table(inputs: pd.DataFrame) -> bool:
    """Whether the rows list cases rather than sample them: few, discrete and all different."""
    if len(inputs) > 256 or any(column.nunique(dropna=False) > 3 for _, column in inputs.items()):
        return False
    if inputs.duplicated().any():
        return False
    levels = inputs.nunique(dropna=False).tolist()
    return len(inputs) <= 10 or len(inputs) == np.prod(levels, dtype=np.float64)


def with_own_order(options: DataOptions, attrs: dict[str, Any]) -> DataOptions:
    """`options`, with the order that built-in data declares, unless the user has given one."""
    if options.order or "order" not in attrs:
        return options
    series, window = options.series or attrs.get("series"), options.window or attrs.get("window")
    return replace(options, order=attrs["order"], series=series, window=window)


def with_order_columns(table: pd.DataFrame, options: DataOptions, notes: Notes) -> DataOptions:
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
            notes.add(f"Dates in {order[0]!r} repeat, so {clocks[0]!r} is read as the time of day.")
            order += clocks
    return replace(options, order=tuple(order))


def column_uses(
    table: pd.DataFrame,
    targets: list[str],
    task: PredictionTask,
    options: DataOptions,
    notes: Notes,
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
    if both := [name for name in targets if name in uses]:
        raise InputError(
            f"{both[0]!r} is the target, so it cannot be ignored or have another role."
        )
    uses |= dict.fromkeys(targets, "target")
    coded = [name for name in (*options.code, *options.cuts) if name in table]
    forced = find_columns(table, [*options.forced, *coded])
    reasons = unusable_columns(table.drop(columns=list(uses)), table[targets], task, forced)
    if options.window == 1:
        # Else the test period would decide the width. Longer windows' codings drop constants.
        reasons = {name: why for name, why in reasons.items() if why not in ("constant", "empty")}
    for reason in dict.fromkeys(reasons.values()):
        names = [name for name in reasons if reasons[name] == reason]
        finding = f"Left out of training ({reason}): {', '.join(map(repr, names))}."
        if reason in ("constant", "empty"):
            notes.add(finding)
        else:
            notes.guess(finding, _keeping_setting(table[names[0]]), names[0])
    uses |= {name: f"left out: {reason}" for name, reason in reasons.items()}
    return {name: uses.get(name, "input") for name in table}


def _keeping_setting(column: pd.Series) -> str:
    """Naming a column's kind keeps it as an input, whatever is guessed about it."""
    return "numeric" if column_kind(column) == "numeric" else "categorical"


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
    for name, column in table.items():
        if uses[name] not in ("target", "weight", "split") and name not in forced:
            candidates[name] = column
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
        return pd.factorize(targets.iloc[:, 0])[0][:, None] == np.arange(_WITNESSES)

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


def refuse_copies(
    inputs: pd.DataFrame, targets: pd.DataFrame, task: PredictionTask, kept: Collection[str]
) -> None:
    """A table's only input may be such a copy, since it is then a lookup table."""
    for name in copies_of_target(inputs, targets, task) if inputs.shape[1] > 1 else ():
        if name not in kept:
            flag = _keeping_setting(inputs[name])
            raise InputError(
                f"Column {name!r} is a one-to-one copy of the target, so every learner would be "
                f"perfect. Drop it with --ignore {name!r}, or keep it with --{flag} {name!r}."
            )


def refuse_wild_targets(inputs: pd.DataFrame, targets: pd.DataFrame, kept: Collection[str]) -> None:
    """Refuse a quantity to predict whose far cells look like errors. They cannot be clipped."""
    values = targets.to_numpy(np.float64, na_value=np.nan)
    refuse_infinities(values, targets.columns.tolist())

    def causes() -> np.ndarray:
        return _numbers_of(inputs.iloc[:, :_WITNESSES])[1]

    for place in wild_columns(values, causes, _TARGET_INFLATION):
        if (name := targets.columns[place]) not in kept:
            wild = values[_furthest(values[:, place]), place]
            raise InputError(
                f"The target {name!r} holds {wild:.15g}, so far from its other values that nothing "
                "else would be learnt. Correct the cell, mark the value with --missing, predict "
                f"the target's logarithm, or keep it as it is with --numeric {name!r}."
            )
