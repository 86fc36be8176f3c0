"""Where a table comes from: a built-in name, a file, or the user's own DataFrame."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from evoann.data import generated
from evoann.data.kinds import type_columns
from evoann.data.reading.cells import EXACT_LIMIT
from evoann.data.reading.read_options import ReadOptions
from evoann.data.reading.table import Request, Table, read
from evoann.errors import InputError, unknown_name

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame


def _shipped(name: str, task: str = "classification") -> pd.DataFrame:
    """One of scikit-learn's tables, read from a copy because that library is slow to import."""
    path = Path(__file__).with_name("built_in") / f"{name}.csv.gz"
    table = pd.read_csv(path)
    target = table.columns[-1]
    if task == "classification":
        table[target] = pd.Categorical(table[target])
    table.attrs = {"target": [target], "task": task}
    return table


BUILT_IN: dict[str, Callable[..., pd.DataFrame]] = {
    "iris": partial(_shipped, "iris"),
    "wine": partial(_shipped, "wine"),
    "breast-cancer": partial(_shipped, "breast-cancer"),
    "digits": partial(_shipped, "digits"),
    "diabetes": partial(_shipped, "diabetes", "regression"),
    "xor": generated.xor,
    "parity": generated.parity,
    "spirals": generated.spirals,
    "agrawal": generated.agrawal,
    "mackey-glass": generated.mackey_glass,
    "stock": generated.stock,
    "recall": generated.recall,
}
_TAKE_A_NUMBER = ("parity", "spirals", "agrawal", "mackey-glass", "recall")


def is_table(source: object) -> bool:
    return isinstance(as_pandas(source), str | os.PathLike | pd.DataFrame)


def as_pandas(data: Any) -> Any:
    """Convert a polars or Arrow frame or column to pandas. Return anything else unchanged."""
    if type(data).__name__ == "LazyFrame":
        data = data.collect()
    if isinstance(data, pd.DataFrame | pd.Series) or not hasattr(data, "to_pandas"):
        return data
    try:
        converted = data.to_pandas()
    except ImportError:  # polars needs pyarrow for to_pandas.
        if not hasattr(data, "columns"):
            return pd.Series(data.to_numpy(), name=data.name)
        converted = pd.DataFrame({name: data[name].to_numpy() for name in data.columns})
    if isinstance(converted, pd.DataFrame):
        # Integers beside a null become floats, in which long identifiers would merge.
        for name, column in converted.select_dtypes("floating").items():
            if column.hasnans and column.abs().max() >= EXACT_LIMIT:
                source = data[name]
                cells = source.to_list() if hasattr(source, "to_list") else source.to_pylist()
                if any(isinstance(cell, int) for cell in cells):
                    converted[name] = [None if cell is None else str(cell) for cell in cells]
    return converted


def is_built_in(source: Source) -> bool:
    """Whether `source` names built-in data, such as `iris`, and no file has that name."""
    if not isinstance(source, str | os.PathLike):
        return False
    return os.fspath(source).partition(":")[0] in BUILT_IN and not Path(source).is_file()


def source_name(source: Source) -> str:
    if not isinstance(source, str | os.PathLike):
        return "table"
    name = Path(source).name.removesuffix(".gz").removesuffix(".zip")
    return name.replace(":", "-") if is_built_in(source) else Path(name).stem


def load_table(source: Source, options: ReadOptions | None = None) -> pd.DataFrame:
    """Load a table in which each column has the dtype of its kind, and each name is text."""
    return load_with_cells(source, options, Request()).values


def load_with_cells(source: Source, options: ReadOptions | None, request: Request) -> Table:
    """Load a table, together with the requested cells as the user wrote them."""
    options, source = options or ReadOptions(), as_pandas(source)
    if is_built_in(source):
        source = _generate(os.fspath(source))
    if isinstance(source, pd.DataFrame):
        typed = _typed(source, options)
        return Table(typed, source.set_axis(typed.columns, axis=1))
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"Data must be a DataFrame, a file or a built-in name, not {type(source).__name__}."
        )
    path = Path(source).expanduser()
    if not path.exists() and not path.suffix and len(path.parts) == 1:
        raise unknown_name("file or built-in data set", path.name, BUILT_IN)
    return read(path, options, request)


def _generate(text: str) -> pd.DataFrame:
    name, colon, number = text.partition(":")
    if not colon:
        return BUILT_IN[name]()
    if name not in _TAKE_A_NUMBER or not number.isdecimal():
        raise InputError(
            f"Cannot make {text!r}. Only {', '.join(_TAKE_A_NUMBER)} take a value after a colon, "
            "and it must be a whole number, as in recall:20."
        )
    return BUILT_IN[name](int(number))


def _typed(frame: pd.DataFrame, options: ReadOptions) -> pd.DataFrame:
    names = pd.Index([str(name) for name in frame.columns])
    if names.has_duplicates:
        raise InputError(f"Two columns are named {names[names.duplicated()][0]!r}. Rename one.")
    return type_columns(frame.set_axis(names, axis=1), options=options)
