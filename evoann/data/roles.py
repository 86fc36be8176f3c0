"""Which column is the target, what kind of problem it sets, and which columns are no inputs."""

import re

import numpy as np
import pandas as pd

from evoann.data.kinds import column_kind, find_columns
from evoann.data.options import DataOptions, Task
from evoann.errors import InputError

MAX_CLASSES = 1000

_TARGET_NAME = re.compile(r"y|(the )?(class|target|label)(es|s)?( (label|name|variable|value))?")
_CLASS_NAME = re.compile(r"(.* )?(class|label)(es|s)?( (name|id|code))?")
_IDENTIFIER_NAME = re.compile(
    r"(.* )?(id|uuid|guid|identifier)|id .*|rowid|rownames|idx|index|unnamed 0|row|key|"
)
_NUMBERING_NAME = re.compile(r"(.* )?(no|nr|num|number|index|key)")
_MEASURE_NAME = re.compile(
    r"(.* )?([xt]\d*|age|years?|months?|weeks?|days?|hours?|minutes?|seconds?|time|dose|size|"
    r"length|depth|distance|level|count|rank|temperature|step|epoch|period)( .*)?"
)


def _words(name: str) -> str:
    """`PassengerId` and `passenger_id` both become `passenger id`."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).casefold()


def choose_targets(table: pd.DataFrame, options: DataOptions, needed: bool) -> list[str]:
    if options.target:
        return find_columns(table, options.target)
    ignored = find_columns(table, options.ignore)
    declared = [name for name in table.attrs.get("target", ()) if name in table]
    named = [name for name in table if _TARGET_NAME.fullmatch(_words(name))]
    # Beside a column x, y may be a coordinate: a class column is then the likelier target.
    if len(named) > 1 or (not needed and "x" in map(_words, table)):
        named = [name for name in named if _words(name) != "y"]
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


def choose_task(targets: pd.DataFrame, given: Task | None, needed: bool = True) -> Task:
    if given:
        return given
    if targets.shape[1] != 1:
        return "regression"
    ((name, column),) = targets.items()
    if column_kind(column) != "numeric":
        return "classification"
    values = np.unique(column.dropna())
    whole = bool((values == np.round(values)).all())
    # Weka's files call any target "class", even a quantity whose values hardly repeat.
    repeats = len(values) <= max(20, column.count() / 3)
    if len(values) <= 2 or (whole and repeats and _CLASS_NAME.fullmatch(_words(name))):
        return "classification"
    if whole and len(values) <= 10:
        if not needed:
            return "classification"
        raise InputError(
            f"The target {name!r} holds {len(values)} whole numbers ({values[0]:g} to "
            f"{values[-1]:g}), which could be classes or a quantity. "
            "Give --task classification or --task regression."
        )
    return "regression"


def check_targets(targets: pd.DataFrame, task: Task) -> None:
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
        if kind == "date" or (task == "regression" and kind != "numeric"):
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
    inputs: pd.DataFrame, targets: pd.DataFrame, task: Task, forced: list[str]
) -> dict[str, str]:
    """Why each column that should not be trained on is left out. `forced` ones identify nothing."""
    reasons = {}
    for name, column in inputs.items():
        if _is_constant(column):
            reasons[name] = "constant" if column.notna().any() else "empty"
        elif name not in forced and _is_identifier(name, column):
            reasons[name] = "identifier"
        elif column_kind(column) == "text":
            reasons[name] = "free text"
    rest = [name for name in inputs if name not in reasons]
    counters = [
        name
        for name in rest
        if name not in forced and _counts_rows(name, inputs[name], targets, task)
    ]
    if len(counters) < len(rest):
        reasons |= dict.fromkeys(counters, "row number")
    return reasons


def _is_constant(column: pd.Series) -> bool:
    return all(part.nunique(dropna=False) <= 1 for part in (column.iloc[:100], column))


def _whole_numbers(column: pd.Series) -> np.ndarray | None:
    if column_kind(column) != "numeric":
        return None
    values = column.to_numpy(dtype=np.float64, na_value=np.nan)
    values = values[~np.isnan(values)]
    return values if np.isfinite(values).all() and (values == np.round(values)).all() else None


def _is_identifier(name: str, column: pd.Series) -> bool:
    kind, words = column_kind(column), _words(name)
    named = _IDENTIFIER_NAME.fullmatch(words)
    if kind in ("text", "categorical"):
        share = column.nunique() / max(column.count(), 1)
        if kind == "text" and column.dropna().head(200).astype(str).str.len().mean() > 40:
            return False
        return bool((share == 1 and column.count() >= 10) or (named and share > 0.5))
    if not (named or _NUMBERING_NAME.fullmatch(words)):
        return False
    values = _whole_numbers(column)
    if values is None:
        return False
    share = len(np.unique(values)) / len(values)
    counts_up = len(values) > 1 and np.mean(np.abs(np.diff(values)) == 1) > 0.9 and share > 0.2
    # A "Reynolds number" or "price index" is a quantity, unless it counts the rows.
    return bool(counts_up or (named and share > 0.5))


def _counts_rows(name: str, column: pd.Series, targets: pd.DataFrame, task: Task) -> bool:
    """Whether a column with no telling name numbers the rows."""
    words = _words(name)
    if len(column) < 8 or _MEASURE_NAME.fullmatch(words) or not column.iloc[:100].is_unique:
        return False
    values = _whole_numbers(column.iloc[:100])
    values = None if values is None else _whole_numbers(column)
    if values is None or len(values) < len(column) or not column.is_unique:
        return False
    in_file_order = column.is_monotonic_increasing or column.is_monotonic_decreasing
    dense = np.ptp(values) < 1.5 * len(values)
    if dense and in_file_order and values.min() in (0, 1):
        return True
    nameless = re.fullmatch(r"(column )?\d+", words)
    suspect = dense or (nameless and in_file_order)
    return bool(suspect) and _sorts_target(np.argsort(values), targets, task)


def _sorts_target(order: np.ndarray, targets: pd.DataFrame, task: Task) -> bool:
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
    if len(inputs) > 256:
        return False
    levels = inputs.nunique(dropna=False).tolist()
    if max(levels) > 3 or inputs.duplicated().any():
        return False
    return len(inputs) <= 10 or len(inputs) == np.prod(levels, dtype=np.float64)
