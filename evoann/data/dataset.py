"""A data set, and how a table is loaded as one."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from evoann.data.columns import as_numbers, refuse_infinities
from evoann.data.dependence import joined_groups
from evoann.data.guesses import (
    Notes,
    choose_clipping,
    choose_copies,
    choose_placing,
    refuse_wild_targets,
)
from evoann.data.kinds import column_kind, conform, find_columns
from evoann.data.reading.cells import listed
from evoann.data.roles import (
    IDENTIFYING,
    check_targets,
    choose_targets,
    choose_task,
    column_uses,
    is_truth_table,
    refuse_copies,
    with_group,
    with_order_columns,
    with_own_order,
)
from evoann.data.sources import Source, load_table, source_name
from evoann.data.table_options import CodingOptions, DataOptions, PredictionTask
from evoann.data.targets import classes_of, target_names
from evoann.data.timeline import index_levels, with_index_columns
from evoann.data.windows import Ordering, choose_ordering
from evoann.errors import InputError

TRAIN, VALIDATION, TEST = range(3)
_NO_COLUMNS = pd.DataFrame()  # Shared, since making an empty frame is slow.
_PARTS = {"train": TRAIN, "training": TRAIN, "test": TEST, "testing": TEST} | dict.fromkeys(
    ("validation", "validate", "valid", "val", "dev"), VALIDATION
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Dataset:
    """A table that is ready to learn from: its inputs, its targets, and facts about its rows.

    The frames' index holds each row's place in the original table, counted from 0.
    """

    inputs: pd.DataFrame
    targets: pd.DataFrame
    task: PredictionTask
    name: str = "table"
    ids: pd.DataFrame = field(default_factory=lambda: _NO_COLUMNS)
    """The columns that identify rows. They are copied beside predictions."""
    weights: np.ndarray | None = None
    notes: tuple[str, ...] = ()
    """Everything that was decided about the table, as sentences for the user."""
    guesses: tuple[str, ...] = ()
    """The notes on guesses that changed the inputs or the split. Each says how to undo it."""
    truth_table: bool = False
    given_split: np.ndarray | None = None
    """TRAIN, VALIDATION or TEST for each row, if the table has a split of its own."""
    ordering: Ordering | None = None
    """How the table was cut into windows of time steps, if it was."""
    times: pd.Series | None = None
    """The time that each row's target belongs to, if splits must follow time."""
    moments: np.ndarray | None = None
    """The rank of each row's time among all the times."""
    groups: np.ndarray | None = None
    """A number for each row. Rows with the same number stay on one side of every split."""
    subject: str | None = None
    """The name of the column whose subjects the groups follow, if there is one."""
    coding: CodingOptions = field(default_factory=CodingOptions)
    options: DataOptions | None = None
    """The settings that it was loaded with."""
    table_columns: tuple[str, ...] = ()
    """Every column of the table, in its own order."""
    units: dict[str, str] = field(default_factory=dict)
    """The unit, such as "kg", of each column whose numbers were written with one."""
    all_classes: np.ndarray | None = None
    """The classes of the data that these rows were taken from."""

    def __len__(self) -> int:
        return len(self.inputs)

    @cached_property
    def classes(self) -> np.ndarray:
        """The sorted class labels. A subset of the rows keeps them all, even those it lacks."""
        if self.all_classes is not None:
            return self.all_classes
        labelled = self.task == "classification" and self.targets.shape[1] == 1
        return classes_of(self.targets) if labelled else np.empty(0)

    @property
    def steps(self) -> int:
        """How many time steps a row of inputs holds."""
        return self.ordering.window if self.ordering else 1

    @property
    def base(self) -> np.ndarray | None:
        """Each row's last known target, if the network forecasts the change from it."""
        return self.ordering.base(self.inputs) if self.ordering else None

    @property
    def reading(self) -> dict[str, Any]:
        """The `ReadOptions` that say what cells mean, and so hold for later tables too."""
        names = ("missing", "not_missing", "day_first")
        values = {name: getattr(self.options, name, None) for name in names}
        return {name: value for name, value in values.items() if value not in (None, ())}

    def take(self, rows: np.ndarray) -> Self:
        """The data set of the rows at these positions."""
        parts: dict[str, Any] = {
            name: part.take(rows)
            for name in (
                "inputs",
                "targets",
                "ids",
                "weights",
                "given_split",
                "times",
                "moments",
                "groups",
            )
            if (part := getattr(self, name)) is not None and len(part)
        }
        return replace(self, all_classes=self.classes, **parts)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of everything that training depends on, whatever file the table came from."""
        digest = hashlib.sha256()
        facts = (self.task, self.truth_table, self.ordering, self.coding)
        digest.update(repr(facts).encode())
        for frame in (self.inputs, self.targets):
            for name, column in frame.items():
                kind = column_kind(column)
                digest.update(repr((name, kind)).encode())
                if kind == "numeric" or kind == "date":
                    digest.update(np.nan_to_num(as_numbers(column, kind), nan=np.inf).tobytes())
                else:
                    levels = column.astype("category").cat.remove_unused_categories().cat
                    digest.update(repr(levels.categories.tolist()).encode())
                    digest.update(levels.codes.to_numpy(np.int32).tobytes())
        for part in (self.weights, self.given_split, self.moments):
            digest.update(b"none" if part is None else np.asarray(part, np.float64).tobytes())
        digest.update(b"" if self.groups is None else self.groups.astype(np.int64).tobytes())
        if self.coding.clip:  # Apart from the rest, so that other tables keep their stored hashes.
            digest.update(repr(self.coding.clip).encode())
        return digest.hexdigest()[:32]


def load_dataset(
    source: Source,
    options: DataOptions | None = None,
    *,
    name: str | None = None,
    need_target: bool = True,
    groups: np.ndarray | None = None,
) -> Dataset:
    """Read `source`, and decide what each column is for and which rows belong together.

    Without `need_target` every row is kept, and a target is only set apart from the inputs.
    `groups` has a label for each row. Rows that share one stay on one side of every split.
    """
    options = options or DataOptions()
    table = load_table(source, options)
    index, table = index_levels(table, options), with_index_columns(table, options.placing)
    if table.empty:
        raise InputError("The table is empty. It needs rows and columns to learn from.")
    predicted = choose_targets(table, options, need_target)
    attrs, table.attrs = table.attrs, {}  # pandas would copy them in every later operation
    options, notes = replace(options, **attrs.get("reading", {})), Notes()
    for target in predicted:
        table[target] = _as_plain_target(table[target], options.task)
    own_target = predicted == list(attrs.get("target", ()))
    targets = table[predicted]
    declared_task = attrs.get("task") if own_target else None
    task = choose_task(targets, options.task or declared_task, need_target)
    if need_target:
        if not (options.target and options.task):
            notes.add(f"Predicting {', '.join(map(repr, predicted))} by {task}.")
        check_targets(targets, task)
        options = with_own_order(options, attrs)

    options = with_order_columns(table, options, notes)
    uses = column_uses(table, predicted, task, options, notes)
    subjects = times = None
    if need_target:
        subjects, times = choose_placing(table, index, uses, task, options, notes, groups is None)
        uses = with_group(uses, subjects)
    inputs = [name for name, use in uses.items() if use == "input"]
    dataset = Dataset(
        name=name or source_name(source),
        inputs=table[inputs],
        targets=targets,
        task=task,
        ids=table[[name for name, use in uses.items() if use in IDENTIFYING]],
        weights=_weights(table, options),
        given_split=_given_split(table, attrs, options),
        coding=_coding(table, [*inputs, *predicted] if options.order else inputs, options),
        options=options,
        table_columns=tuple(table.columns),
        units=attrs.get("units", {}),
    )
    if need_target:
        if not options.order or options.horizon == 0:
            refuse_copies(dataset.inputs, targets, task, find_columns(table, options.forced))
        dataset = _with_clipping(dataset, find_columns(table, options.forced), notes)
        if times is None:
            finds_copies = not (options.independent_rows or options.order)
            dataset = _with_groups(dataset, groups, subjects, finds_copies, notes)
        else:
            # A row without a time comes first, and so is never tested.
            dataset = replace(dataset, times=times, moments=pd.factorize(times, sort=True)[0])
    else:
        numbers = table[inputs + predicted].select_dtypes("floating")
        refuse_infinities(numbers.to_numpy(np.float64, na_value=np.nan), list(numbers))
    if options.order:
        dataset = _in_windows(dataset, table, options, notes)
    if dataset.inputs.shape[1] == 0:
        raise InputError("No column is left to learn from. " + " ".join(notes.lines))
    if need_target:
        dataset = _with_targets(dataset, notes)
        is_whole = _truth_table(dataset, attrs.get("truth_table"), options.truth_table, notes)
        dataset = replace(dataset, truth_table=is_whole)
    return replace(
        dataset, notes=(*attrs.get("notes", ()), *notes.lines), guesses=tuple(notes.guesses)
    )


def with_guesses(dataset: Dataset, groups: np.ndarray | None = None) -> Dataset:
    """Check a data set that was made from arrays of numbers, all of whose columns are inputs.

    It gets the guesses that need no column of another kind: wild cells, copies and truth tables.
    """
    notes = Notes()
    dataset = _with_groups(_with_clipping(dataset, (), notes), groups, None, True, notes)
    is_whole = _truth_table(dataset, None, None, notes)
    return replace(
        dataset, truth_table=is_whole, notes=tuple(notes.lines), guesses=tuple(notes.guesses)
    )


def with_clipped_inputs(dataset: Dataset) -> Dataset:
    """Check the inputs for wild cells without looking at a target, as clustering must."""
    notes, no_targets = Notes(), pd.DataFrame(index=dataset.inputs.index)
    return replace(
        dataset,
        coding=choose_clipping(dataset.inputs, no_targets, "regression", dataset.coding, notes),
        notes=(*dataset.notes, *notes.lines),
        guesses=(*dataset.guesses, *notes.guesses),
    )


def dataset_of_labels(
    targets: np.ndarray, task: PredictionTask, name: str, groups: np.ndarray | None = None
) -> Dataset:
    """A data set with no input columns, for examples that are not rows of a table, such as images.

    `targets` is (examples,) or (examples, outputs). The result can be split and scored, and the
    index of its `inputs` holds each example's place along the first axis.
    """
    frame = pd.DataFrame(targets.reshape(len(targets), -1), columns=target_names(targets))
    return Dataset(
        name=name,
        inputs=pd.DataFrame(index=frame.index),
        targets=frame,
        task=task,
        groups=joined_groups(groups),
        subject=None if groups is None else "groups",
    )


def _as_plain_target(column: pd.Series, task: PredictionTask | None) -> pd.Series:
    """Make labels categories of text or numbers, since a model file cannot hold other objects."""
    if column_kind(column) == "date" and task == "classification":
        return column.astype(str).where(column.notna()).astype("category")
    if column_kind(column) == "text":
        return conform(column, "categorical")
    if isinstance(column.dtype, pd.CategoricalDtype):
        plain = all(isinstance(x, str | int | float) for x in column.cat.categories.tolist())
        return column if plain else column.cat.rename_categories(str)
    return column


def _coding(table: pd.DataFrame, inputs: list[str], options: DataOptions) -> CodingOptions:
    by_name = {}
    for setting in ("code", "cuts", "levels", "clip"):
        chosen = {find_columns(table, [key])[0]: x for key, x in getattr(options, setting).items()}
        if unused := [name for name in chosen if name not in inputs]:
            raise InputError(f"{unused[0]!r} is not an input, so --{setting} cannot apply to it.")
        by_name[setting] = chosen
    return options.coding_options(**by_name)


def _weights(table: pd.DataFrame, options: DataOptions) -> np.ndarray | None:
    if options.weight is None:
        return None
    (name,) = find_columns(table, [options.weight])
    weights = as_numbers(table[name], "numeric")
    if not (weights >= 0).all() or not weights.any():
        raise InputError(
            f"Every weight in {name!r} must be 0 or more, and at least one must be positive."
        )
    return weights


def _given_split(table: pd.DataFrame, attrs: dict, options: DataOptions) -> np.ndarray | None:
    if options.split_column is not None:
        (name,) = find_columns(table, [options.split_column])
        parts = table[name].astype(str).str.strip().str.casefold().map(_PARTS)
        if parts.isna().any() or not {TRAIN, TEST} <= set(parts):
            raise InputError(
                f"Column {name!r} must mark every row as train, validation or test, "
                "with at least one train and one test row."
            )
        return parts.to_numpy(np.int8)
    counts = attrs.get("split", ())
    # A frame keeps its attrs when it is filtered, and the counts then mean nothing.
    return np.repeat(np.arange(3, dtype=np.int8), counts) if sum(counts) == len(table) else None


def _with_clipping(dataset: Dataset, kept: Collection[str], notes: Notes) -> Dataset:
    inputs, targets = dataset.inputs, dataset.targets
    if dataset.task == "regression":
        refuse_wild_targets(inputs, targets, kept)
    coding = choose_clipping(inputs, targets, dataset.task, dataset.coding, notes)
    return dataset if coding is dataset.coding else replace(dataset, coding=coding)


def _with_groups(
    dataset: Dataset,
    given: np.ndarray | None,
    subjects: pd.Series | None,
    finds_copies: bool,
    notes: Notes,
) -> Dataset:
    copies = choose_copies(dataset.inputs, dataset.targets, notes) if finds_copies else None
    subject = None if subjects is None else str(subjects.name)
    if (groups := joined_groups(given, subjects, copies)) is None:
        return dataset
    return replace(dataset, groups=groups, subject=subject if given is None else "groups")


def _in_windows(
    dataset: Dataset, table: pd.DataFrame, options: DataOptions, notes: Notes
) -> Dataset:
    inputs, targets = list(dataset.inputs), list(dataset.targets)
    ordering = choose_ordering(table, inputs, targets, dataset.task, options)
    windows = ordering.windows(table, notes.warn)
    notes.add(ordering.describe(len(windows.rows)))
    return replace(
        dataset.take(windows.rows),
        inputs=windows.inputs,
        targets=windows.of_each(dataset.targets),
        ordering=ordering,
        times=None if ordering.whole else windows.times,
        moments=None if ordering.whole else windows.moments,
        coding=ordering.lagged_coding(dataset.coding),
    )


def _with_targets(dataset: Dataset, notes: Notes) -> Dataset:
    known = dataset.targets.notna().all(axis=1).to_numpy()
    if not known.all():
        notes.warn(f"Set aside {np.sum(~known):,} of {len(known):,} rows with no target.")
        dataset = dataset.take(np.flatnonzero(known))
        check_targets(dataset.targets, dataset.task)
    if dataset.task == "regression":
        return dataset
    dataset = replace(dataset, all_classes=None)
    ((name, labels),) = dataset.targets.items()
    if labels.dtype.kind == "f" and (labels % 1 == 0).all() and labels.abs().max() < 2**53:
        # The labels are integers, which pandas stored as floats because some were missing.
        dataset = replace(dataset, targets=dataset.targets.astype({name: np.int64}))
    counts = dataset.targets[name].value_counts()
    if (single := counts.index[counts == 1].tolist()) and len(dataset) > 10:
        notes.warn(
            "These classes have only one row, so they are trained on but never tested: "
            f"{listed(map(repr, single), 10)}."
        )
    return dataset


def _truth_table(dataset: Dataset, declared: bool | None, given: bool | None, notes: Notes) -> bool:
    if given is not None:
        return given
    if dataset.ordering or dataset.given_split is not None or dataset.task == "regression":
        return False
    effect = "every row is trained on, and scores are training scores."
    if declared:
        notes.add(f"This is a truth table: {effect}")
        return True
    if found := is_truth_table(dataset.inputs):
        notes.guess(f"This looks like a truth table, so {effect}", "truth_table", False)
    return found
