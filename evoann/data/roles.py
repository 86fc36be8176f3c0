"""What each column of a table is for: the target, an input, or neither."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from evoann.data.dependence import has_gradual_effect
from evoann.data.guesses import Notes
from evoann.data.kinds import all_numbers, column_kind, find_columns, words_of
from evoann.data.table_options import DataOptions, PredictionTask
from evoann.data.timeline import is_time_of_day
from evoann.errors import InputError

MAX_CLASSES = 1000

_FEWEST_FOR_EVIDENCE = 30  # In fewer rows, an input may match or sort the target by chance.
_FIRST_ROWS = 100  # Checking these first rules out most columns without reading a long table.

_TARGET_NAME = re.compile(r"y|(the )?(class|target|label)(es|s)?( (label|name|variable|value))?")
_CLASS_NAME = re.compile(r"(.* )?(class|label)(es|s)?( (name|id|code))?")
# These four settle only what the cells cannot. See `_numbers_the_rows`.
_ID_NAME = re.compile(r"(.* )?(id|uuid|guid|identifier)|id .*|rowid|rownames|unnamed 0")
_NUMBERING_NAME = re.compile(r"(.* )?(no|nr|num|number|index|key)")
_CASE_NAME = re.compile(
    r"(serial|sample|specimen|patient|subject|participant|respondent|record|case|obs|observation|"
    r"customer|client|student|employee|user|order|invoice|transaction|row|idx|index|key)"
    r"( ?(id|no|nr|num|number))?"
)
_MEASURE_NAME = re.compile(
    r"(.* )?([xt]\d*|age|years?|months?|weeks?|days?|hours?|minutes?|seconds?|time|dose|size|"
    r"length|depth|distance|level|count|rank|temperature|step|epoch|period|temp|pressure|speed|"
    r"height|width|weight|mass|volume|load|angle|voltage|concentration|price|quantity)( .*)?"
)
IDENTIFYING = ("order", "series", "group", "left out: identifier", "left out: row number")
"""The uses of the columns that are copied beside a model's predictions."""


def choose_targets(table: pd.DataFrame, options: DataOptions, needed: bool) -> list[str]:
    """The columns to predict: those given, those that the file declares, or one named like y."""
    if options.target:
        return find_columns(table, options.target)
    ignored = find_columns(table, options.ignore)
    declared = [name for name in table.attrs.get("target", ()) if name in table]
    named = [name for name in table if _TARGET_NAME.fullmatch(words_of(name))]
    # A column y may be a coordinate, if there is also a class column or a column x.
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
        "Say which column to predict: pass --target with its name or number. "
        f"Candidates: {', '.join(listed) or 'none'}."
    )


def choose_task(
    targets: pd.DataFrame, given: PredictionTask | None, needed: bool = True
) -> PredictionTask:
    """Classification for labels or two values, else regression. A few whole numbers are refused."""
    if given:
        return given
    if targets.shape[1] != 1:
        return "regression"
    ((name, column),) = targets.items()
    if column_kind(column) != "numeric":
        return "regression" if column_kind(column) == "date" else "classification"
    values = np.unique(column.dropna())
    whole = bool((values == np.round(values)).all())
    # Weka's files call every target "class", even a quantity, so the values must also repeat.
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
                "needs numbers. Choose another --target, or predict this one alone with "
                "--task classification."
            )
        if task == "classification" and distinct > min(MAX_CLASSES, max(column.count() / 2, 30)):
            raise InputError(
                f"The target {name!r} has {distinct:,} different values in {column.count():,} "
                "rows: too many to be classes. Choose another --target, or pass "
                "--task regression."
            )


def unusable_columns(
    inputs: pd.DataFrame,
    targets: pd.DataFrame,
    task: PredictionTask,
    forced: list[str],
    is_ordered: bool = False,
) -> dict[str, str]:
    """The columns that should not be trained on, each with the reason.

    A column in `forced` is never taken for an identifier, a row number or a copy of the target.
    If the table `is_ordered` by a time column, a row number is left out even if the target follows
    it, since it only repeats that order.
    """
    reasons, leaks = {}, {}
    for name, column in inputs.items():
        if _is_constant(column):
            reasons[name] = "constant" if column.notna().any() else "empty"
        elif name not in forced and _is_identifier(name, column):
            reasons[name] = "identifier"
        elif column_kind(column) == "text":
            reasons[name] = "free text"
        elif name not in forced and _numbers_the_rows(name, column, targets, task):
            leaks[name] = "row number"
    if leaks and not is_ordered:
        usable = inputs.drop(columns=[*reasons, *leaks])
        for name in list(leaks):
            if _is_quantity(inputs[name], usable, targets, task):
                del leaks[name]
    target_words = set(words_of(" ".join(map(str, targets))).split()) - {"column"}
    named_alike = [name for name in inputs if target_words.intersection(words_of(name).split())]
    for name in copies_of_target(inputs[named_alike], targets, task):
        if name not in forced and name not in reasons:
            leaks[name] = "copy of the target"
    # A row number or a copy of the target stays if there is no other input to learn from.
    is_any_left = len(reasons) + len(leaks) < inputs.shape[1]
    return reasons | leaks if is_any_left else reasons


def copies_of_target(
    inputs: pd.DataFrame, targets: pd.DataFrame, task: PredictionTask
) -> list[str]:
    """The inputs that equal a numeric target, or have exactly one value for each class."""
    if targets.shape[1] != 1:
        return []
    labelled = np.flatnonzero(targets.iloc[:, 0].notna())
    if len(labelled) < _FEWEST_FOR_EVIDENCE:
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
    """The cells that are not missing, if they are all whole numbers."""
    if column_kind(column) != "numeric":
        return None
    values = np.asarray(column.values, dtype=np.float64)
    for part in values[:_FIRST_ROWS], values:
        known = part[~np.isnan(part)]
        if not (np.isfinite(known) & (known == np.rint(known))).all():
            return None
    return known


def _is_identifier(name: str, column: pd.Series) -> bool:
    """Whether a column is short text that never repeats, or is headed "id" and rarely repeats."""
    kind, is_named = column_kind(column), not name.strip() or _ID_NAME.fullmatch(words_of(name))
    if kind not in ("text", "categorical"):
        values = _whole_numbers(column) if is_named else None
        return values is not None and _counts_or_differs(values, 0.5)
    if kind == "text" and column.dropna().head(200).astype(str).str.len().mean() > 40:
        return False
    share = column.nunique() / max(column.count(), 1)
    return bool((share == 1 and column.count() >= 10) or (is_named and share > 0.5))


def _counts_or_differs(values: np.ndarray, share: float) -> bool:
    """Whether over `share` of the values differ, or a fifth do and they count up in steps of 1."""
    distinct = len(np.unique(values)) / len(values)
    return bool(
        distinct > share or (distinct > 0.2 and np.mean(np.abs(np.diff(values)) == 1) > 0.9)
    )


def _numbers_the_rows(
    name: str, column: pd.Series, targets: pd.DataFrame, task: PredictionTask
) -> bool:
    """Whether whole numbers look like a numbering of the rows. `_is_quantity` can overrule this.

    The cells decide, except in two cases that they cannot tell apart. Random serial numbers look
    like amounts, and ages from 1 to 90 with a class that changes at 18 look like row numbers in a
    table sorted by class. Only there does the heading count.
    """
    words, values = words_of(name), _whole_numbers(column)
    if values is None or len(values) < 2:
        return False
    if _CASE_NAME.fullmatch(words):
        is_sorted = (np.diff(values) >= 0).all()
        return _counts_or_differs(values, 0.2 if is_sorted else 0.9)
    if _NUMBERING_NAME.fullmatch(words) and _counts_or_differs(values, 1):
        return True
    if len(values) < max(8, 0.9 * len(column)) or _MEASURE_NAME.fullmatch(words):
        return False
    if any(len(pd.unique(part)) < len(part) for part in (values[:_FIRST_ROWS], values)):
        return False
    steps, gaps = np.diff(values), np.diff(np.sort(values))
    is_long = len(values) >= _FEWEST_FOR_EVIDENCE
    is_sorted = (steps > 0).all() or (steps < 0).all()
    is_consecutive = np.median(gaps) == 1
    if is_consecutive and is_sorted and (is_long or values.min() in (0, 1)):
        return True
    is_regular = is_consecutive or (is_long and (is_sorted or np.ptp(gaps) == 0))
    return bool(is_regular) and _sorts_target(column, targets, task)


def _is_quantity(
    column: pd.Series, others: pd.DataFrame, targets: pd.DataFrame, task: PredictionTask
) -> bool:
    """Whether the target follows a column gradually, as it might an age or a year."""
    if targets.empty or (task == "regression" and not all_numbers(targets)):
        return False
    if _sorts_target(column, targets, task):
        return False
    return has_gradual_effect(column, others, targets, task)


def _sorts_target(column: pd.Series, targets: pd.DataFrame, task: PredictionTask) -> bool:
    """Whether a column looks as if it was numbered after the rows were sorted by a target.

    Each class then has one stretch of the numbers. A numeric target only rises or only falls, and
    does so in uneven steps, unlike a curve without noise.
    """
    places = column.to_numpy(np.float64, na_value=np.nan)
    order = np.argsort(places)[: column.count()]
    for _, target in targets.items():
        rows = order[target.notna().to_numpy()[order]]
        if task == "classification":
            classes, labels = pd.factorize(target.iloc[rows])
            if np.count_nonzero(np.diff(classes)) < len(labels):
                return True
        elif column_kind(target) == "numeric" and len(rows) > 2:
            slopes = np.diff(target.to_numpy(np.float64)[rows]) / np.diff(places[rows]).clip(1)
            # Between the sorted values of a random sample, this ratio is about 1.
            is_uneven = np.abs(np.diff(slopes)).mean() > 0.5 * np.abs(slopes).mean()
            if is_uneven and ((slopes >= 0).all() or (slopes <= 0).all()):
                return True
    return False


def is_truth_table(inputs: pd.DataFrame) -> bool:
    """Whether the rows list every case of a small problem, rather than being a sample.

    They are all different, no input has over three values, and there are at most ten rows or else
    every combination of values.
    """
    if len(inputs) > 256:
        return False
    combinations = 1
    for _, column in inputs.items():
        levels = len(pd.unique(column.values))
        combinations *= levels
        if levels > 3 or 10 < len(inputs) < combinations:
            return False
    return (len(inputs) <= 10 or len(inputs) == combinations) and not inputs.duplicated().any()


def with_own_order(options: DataOptions, attrs: dict[str, Any]) -> DataOptions:
    """`options`, with the order that built-in data declares, unless the user has given one."""
    if options.order or "order" not in attrs:
        return options
    series, window = options.series or attrs.get("series"), options.window or attrs.get("window")
    return replace(options, order=attrs["order"], series=series, window=window)


def with_order_columns(table: pd.DataFrame, options: DataOptions, notes: Notes) -> DataOptions:
    """Check the settings of time order. If dates repeat, a column of hours joins the order."""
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
    """Each column's use, in the table's order: "input", "target", or why it is neither."""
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
    inputs = table.drop(columns=list(uses))
    reasons = unusable_columns(inputs, table[targets], task, forced, bool(options.order))
    if options.window == 1:
        # Keep constants, or a change during the test period would decide the network's width.
        # With longer windows, the coding drops those that are constant in the training rows.
        reasons = {name: why for name, why in reasons.items() if why not in ("constant", "empty")}
    announce_left_out(table, reasons, notes)
    uses |= {name: f"left out: {reason}" for name, reason in reasons.items()}
    return {name: uses.get(name, "input") for name in table}


def announce_left_out(table: pd.DataFrame, reasons: dict[str, str], notes: Notes) -> None:
    """Tell the user which columns `unusable_columns` found, in one sentence for each reason."""
    for reason in dict.fromkeys(reasons.values()):
        names = [name for name in reasons if reasons[name] == reason]
        finding = f"Left out of training ({reason}): {', '.join(map(repr, names))}."
        if reason in ("constant", "empty"):
            notes.add(finding)
        else:
            notes.guess(finding, _keeping_setting(table[names[0]]), names[0])


def with_group(uses: dict[str, str], subjects: pd.Series | None) -> dict[str, str]:
    """`uses`, in which the column that holds `subjects` is no longer an input."""
    if subjects is None or uses.get(subjects.name) in (None, "left out: ignored"):
        return uses
    return uses | {subjects.name: "group"}


def _keeping_setting(column: pd.Series) -> str:
    """Naming a column's kind keeps it as an input, whatever is guessed about it."""
    return "numeric" if column_kind(column) == "numeric" else "categorical"


def refuse_copies(
    inputs: pd.DataFrame, targets: pd.DataFrame, task: PredictionTask, kept: Collection[str]
) -> None:
    """Refuse an input that is a copy of the target, unless it is the only input."""
    for name in copies_of_target(inputs, targets, task) if inputs.shape[1] > 1 else ():
        if name not in kept:
            flag = _keeping_setting(inputs[name])
            raise InputError(
                f"Column {name!r} is a one-to-one copy of the target, so every learner would be "
                f"perfect. Drop it with --ignore {name!r}, or keep it with --{flag} {name!r}."
            )
