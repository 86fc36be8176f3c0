"""Turn a table's columns into the float32 rows that a network reads."""

import logging
import warnings
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from evoann.compute.compiling import inlined, kernel
from evoann.compute.threads import run_chunks
from evoann.data.columns import (
    LARGEST_INPUT,
    Column,
    NumberColumn,
    as_numbers,
    fit_category,
    fit_date,
    fit_numbers,
    level_codes,
    refuse_infinities,
)
from evoann.data.kinds import Kind, all_numbers, column_kind
from evoann.data.reading.cells import listed, numbered
from evoann.data.table_options import CodingOptions, flag_and_keyword
from evoann.errors import GuessWarning, InputError, unknown_name
from evoann.storage.archive import restored

log = logging.getLogger(__name__)
_guess_log = logging.getLogger("evoann.guesses")
# Where no logging is set up, the Python warning alone is printed.
_guess_log.addHandler(logging.NullHandler())

MAX_WIDTH = 100_000
MAX_CELLS = 2_000_000_000
Inputs: TypeAlias = pd.DataFrame | np.ndarray
_CHUNK_CELLS = 1 << 19


@dataclass(frozen=True)
class Coding:
    """How each input column becomes numbers. It is fitted on training rows, and can be saved."""

    columns: tuple[Column, ...]
    """The columns that give the network an input, in the order of those inputs."""
    names: tuple[str, ...]
    """The names of all training columns, in the order that an array must have them."""

    @classmethod
    def fit(cls, inputs: Inputs, options: CodingOptions | None = None, steps: int = 1) -> Self:
        """Fit on `inputs`. With several time `steps`, a column has one coding at all of them."""
        options = options or CodingOptions()
        if isinstance(inputs, pd.DataFrame):
            names = [str(name) for name in inputs.columns.tolist()]
        else:
            names = list(map(numbered, range(inputs.shape[1])))
        for name in (*options.code, *options.cuts, *options.levels):
            if name not in names:
                raise unknown_name("input column", name, names)
        per_step = len(names) // steps
        if steps > 1 and options.clip:
            # A column is clipped at every step if it is at any.
            wild = [at % per_step for at, name in enumerate(names) if options.clip.get(name)]
            options = replace(options, clip={names[at - per_step]: True for at in wild})
        fitted = _fit_step(inputs, names[-per_step:], steps, options)
        widths = [column.width for column in fitted]
        columns, start = [], 0
        for place, name in enumerate(names):
            column, width = fitted[place % per_step], widths[place % per_step]
            if width:
                columns.append(replace(column, name=name, start=start))
                start += width
        coding = cls(tuple(columns), tuple(names))
        coding.check_size(len(inputs))
        return coding

    @cached_property
    def width(self) -> int:
        return self.columns[-1].slice.stop if self.columns else 0

    @property
    def labels(self) -> list[str]:
        """A name for each coded input, such as `island=Dream`."""
        return [label for column in self.columns for label in column.labels]

    @property
    def kinds(self) -> dict[str, Kind]:
        return {column.name: column.kind for column in self.columns}

    def check_size(self, n_rows: int) -> None:
        if not self.columns:
            raise InputError(
                "Every input is constant in the training rows. Give more rows or columns."
            )
        if self.width > MAX_WIDTH or self.width * n_rows > MAX_CELLS:
            widest = max(self.columns, key=lambda column: column.width)
            raise InputError(
                f"{n_rows:,} rows of {self.width:,} coded inputs exceed the limit of "
                f"{MAX_WIDTH:,} inputs and {MAX_CELLS:,} cells. The widest column is "
                f"{widest.name!r}, with {widest.width:,}. Use fewer rows or a shorter --window, "
                "--ignore columns, or pool more categories with --rare."
            )

    def transform(self, inputs: Inputs, *, warn: bool = False, n_jobs: int = 1) -> np.ndarray:
        """Code `inputs` as float32 (rows, width). A frame is read by name, an array by position.

        With `warn`, clipped cells and categories that training never saw are reported.
        """
        coded = self._transform(inputs, warn, n_jobs)
        for column in self._clipped_columns if warn else ():
            if (np.abs(coded[:, column.start]) >= np.float32(column.limit)).any():
                announce(_clipping_message(column))
        return coded

    @cached_property
    def _clipped_columns(self) -> list[NumberColumn]:
        numbers = (column for column in self.columns if isinstance(column, NumberColumn))
        return [column for column in numbers if column.scaled and column.limit < LARGEST_INPUT]

    def _transform(self, inputs: Inputs, warn: bool, n_jobs: int) -> np.ndarray:
        plan = self._plan
        if isinstance(inputs, pd.DataFrame):
            inputs = self._select(inputs)
            if plan is not None and all_numbers(inputs):
                return self._scale(inputs.to_numpy(dtype=np.float64, na_value=np.nan), plan, n_jobs)
        elif inputs.ndim != 2 or inputs.shape[1] != len(self.names):
            raise InputError(
                f"Expected rows of {len(self.names)} columns, but got the shape {inputs.shape}."
            )
        elif plan is not None and inputs.dtype.kind in "biuf" and inputs.shape[1] == plan.shape[1]:
            return self._scale(inputs, plan, n_jobs)
        else:
            inputs = self._select(pd.DataFrame(inputs, columns=self.names).infer_objects())
        return self._transform_columns(inputs, warn)

    def _select(self, frame: pd.DataFrame) -> pd.DataFrame:
        wanted = [column.name for column in self.columns]
        given = [str(name) for name in frame.columns.tolist()]
        if given == wanted:
            return frame
        places = {name: place for place, name in enumerate(given)}
        if lacking := [name for name in wanted if name not in places]:
            raise missing_columns(lacking)
        if len(places) < len(given) and (twice := [x for x in wanted if given.count(x) > 1]):
            raise InputError(f"Two columns are named {twice[0]!r}. Rename or remove one.")
        return frame.iloc[:, [places[name] for name in wanted]]

    def _transform_columns(self, frame: pd.DataFrame, warn: bool) -> np.ndarray:
        self.check_size(len(frame))
        coded = np.empty((len(frame), self.width), np.float32)
        for column, (_, values) in zip(self.columns, frame.items(), strict=True):
            if isinstance(column, NumberColumn):
                column.encode(as_numbers(values, column.kind), coded[:, column.slice])
                continue
            rows, unseen = column.rows(values)
            coded[:, column.slice] = column.table[rows]
            if unseen and warn:
                log.warning(
                    "Column %r has categories that training never saw: %s. They are coded as %s.",
                    column.name,
                    listed(map(repr, unseen), 10),
                    "rare categories" if column.pooled else "none of the known categories",
                )
        return coded

    @cached_property
    def _plan(self) -> np.ndarray | None:
        """The `plan` for the compiled `scale`. None unless every column is a scaled number."""
        rows = [
            (column.fill, column.center, 1 / column.scale, column.flag, column.limit)
            for column in self.columns
            if isinstance(column, NumberColumn)
            and column.kind == "numeric"
            and column.scaled
            and not (column.cuts or column.periods)
        ]
        return np.array(rows, np.float64).T.copy() if len(rows) == len(self.columns) else None

    def _scale(self, values: np.ndarray, plan: np.ndarray, n_jobs: int) -> np.ndarray:
        coded = np.empty((len(values), self.width), np.float32)
        if not scale(values, plan, coded, n_jobs):
            refuse_infinities(values, [column.name for column in self.columns])
        return coded

    def to_dict(self) -> dict[str, Any]:
        return {"names": list(self.names), "columns": [asdict(column) for column in self.columns]}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        coding = restored(cls, stored)
        stops = [0, *(column.slice.stop for column in coding.columns)]
        if [column.start for column in coding.columns] != stops[:-1]:
            raise ValueError("its coded columns overlap or leave gaps")
        return coding


def announce(guess: str) -> None:
    """Tell the user what a guess does: in the log, which the command prints, and as a warning."""
    _guess_log.warning("%s", guess)
    hint = "An estimator takes that keyword in its `data` dictionary."
    warnings.warn(f"{guess} {hint}", GuessWarning, stacklevel=2)


def _clipping_message(column: NumberColumn) -> str:
    low, high = column.bounds
    place = f"outside {low:.4g} to {high:.4g}" if column.kind == "numeric" else "far from the rest"
    return (
        f"Column {column.name!r} has values {place}. The model clips them, as it did in training, "
        "so their predictions do not follow their size. If such values are real, train again with "
        f"{flag_and_keyword('clip', {column.name: False})}."
    )


def missing_columns(names: list[str]) -> InputError:
    return InputError(
        f"The table lacks {listed(map(repr, names), 10)}, which the model needs. "
        "Add or rename columns to match the table that it was trained on."
    )


def _fit_step(inputs: Inputs, names: list[str], steps: int, options: CodingOptions) -> list[Column]:
    """A coding for each column of one time step, fitted on that column's values at all steps."""
    if isinstance(inputs, pd.DataFrame):
        if not all_numbers(inputs):
            columns = [column for _, column in inputs.items()]
            by_name = {name: columns[place :: len(names)] for place, name in enumerate(names)}
            return _fit_mixed(by_name, steps, options)
        inputs = inputs.to_numpy(dtype=np.float64, na_value=np.nan)
    values = np.asarray(inputs, dtype=np.float64).reshape(-1, len(names))
    refuse_infinities(values, names)
    return list(fit_numbers(names, values, options, keep_constants=steps == 1))


def _fit_mixed(
    columns: dict[str, list[pd.Series]], steps: int, options: CodingOptions
) -> list[Column]:
    fitted: dict[str, Column] = {}
    numbers = {}
    for name, lags in columns.items():
        column = lags[0] if steps == 1 else pd.concat(lags, ignore_index=True)
        kind = column_kind(column)
        if kind == "numeric":
            numbers[name] = as_numbers(column, kind)
        elif kind == "date":
            fitted[name] = fit_date(name, as_numbers(column, kind), options)
        else:
            fitted[name] = fit_category(name, *level_codes(column), options)
    if numbers:
        values = np.array(list(numbers.values())).T
        coded = fit_numbers(list(numbers), values, options, keep_constants=steps == 1)
        fitted |= zip(numbers, coded, strict=True)
    return [fitted[name] for name in columns]


@inlined
def _scaled(value: float, fill: float, center: float, gain: float, limit: float) -> float:
    scaled = ((value if value == value else fill) - center) * gain
    return min(max(scaled, -limit), limit)


@kernel
def _scale_rows(
    values: np.ndarray, plan: np.ndarray, out: np.ndarray, first: int, stop: int
) -> int:
    """Code rows `first` to `stop`, and count the infinities among them."""
    fill, center, gain, flag, limit = plan[0], plan[1], plan[2], plan[3], plan[4]
    n_columns, infinities = values.shape[1], 0
    for row in range(first, stop):
        if n_columns == out.shape[1]:  # Without inputs that mark missing cells, this vectorises.
            for j in range(n_columns):
                value = values[row, j]
                infinities += abs(value) == np.inf
                out[row, j] = _scaled(value, fill[j], center[j], gain[j], limit[j])
        else:
            at = 0
            for j in range(n_columns):
                value = values[row, j]
                infinities += abs(value) == np.inf
                out[row, at] = _scaled(value, fill[j], center[j], gain[j], limit[j])
                if flag[j]:
                    out[row, at + 1] = value != value
                at += 1 + int(flag[j])
    return infinities


def scale(values: np.ndarray, plan: np.ndarray, out: np.ndarray, n_jobs: int) -> bool:
    """Do what `NumberColumn.encode` does for all of `values` (rows, columns), into `out`.

    `plan` is (5, columns): each column's fill, centre, 1 / scale, flag and limit. The result
    is False if any value was infinite.
    """
    if values.dtype != np.float32:
        values = values.astype(np.float64, copy=False)
    values = values.view()
    values.flags.writeable = False  # Or numba would compile twice, for read-only and writeable.
    if values.size <= _CHUNK_CELLS:
        return not _scale_rows(values, plan, out, 0, len(values))
    size = -(-_CHUNK_CELLS // values.shape[1])
    infinities = []

    def scale_chunk(chunk: int) -> None:
        stop = min((chunk + 1) * size, len(values))
        infinities.append(_scale_rows(values, plan, out, chunk * size, stop))

    run_chunks(scale_chunk, -(-len(values) // size), n_jobs)
    return not any(infinities)
