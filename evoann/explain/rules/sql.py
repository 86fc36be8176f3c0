"""SQL that converts a column's cells as evoann did, so that rules run on the raw table."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd

from evoann.data.columns import level_text
from evoann.data.reading.table import Table
from evoann.explain.rules.ruleset import Attribute, Level, RuleSet, sql_name, sql_value

_STAMP = "%Y-%m-%d %H:%M:%S"


def for_table(rule_set: RuleSet, table: Table) -> RuleSet:
    """The same rules, with SQL for the headings, missing markers and formats of `table`."""
    tested = {item.column for rule in rule_set.rules for item in rule.conditions}
    attributes = [
        _spelled(item, table) if item.name in tested and item.name in table.cells else item
        for item in rule_set.attributes
    ]
    return replace(rule_set, attributes=tuple(attributes))


def _spelled(attribute: Attribute, table: Table) -> Attribute:
    name = sql_name(table.headings.get(attribute.name, attribute.name))
    cells = table.cells[attribute.name].reset_index(drop=True).dropna().drop_duplicates()
    values = table.values[attribute.name].reset_index(drop=True).loc[cells.index]
    for marker in cells[values.isna()].tolist():
        name = f"NULLIF({name}, {sql_value(marker)})"
    cells, values = cells[values.notna()], values.dropna()
    if attribute.kind == "categorical":
        spellings: dict[str, tuple[Level, ...]] = {}
        for cell, value in zip(cells.tolist(), values.tolist(), strict=True):
            spellings[level_text(value)] = (*spellings.get(level_text(value), ()), cell)
        return replace(attribute, sql=name, spellings=spellings)
    texts = [cell for cell in cells.tolist() if isinstance(cell, str)]
    if not texts:
        return replace(attribute, sql=name)
    is_date = attribute.kind == "date"
    wanted = (values.dt.strftime(_STAMP) if is_date else values).tolist()
    written = [x if isinstance(x, int | float) else str(x) for x in cells.tolist()]
    for form in _date_forms() if is_date else _number_forms(texts):
        if _gives(form, written, wanted):
            return replace(attribute, sql=form.replace("\0", name))
    # No expression reads this format, so each of the table's cells is listed with its value.
    unreadable = f"{name} NOT IN ({', '.join(map(sql_value, written))})"
    cases = zip(map(sql_value, written), map(sql_value, wanted), strict=True)
    listed = " ".join(f"WHEN {cell} THEN {value}" for cell, value in cases)
    return replace(attribute, sql=f"CASE {name} {listed} END", sql_unreadable=unreadable)


def _number_forms(texts: list[str]) -> Iterator[str]:
    """Expressions that may convert `texts` to numbers. A NUL character stands for the column."""
    yield "CAST(\0 AS DOUBLE PRECISION)"
    signs = sorted({x for text in texts for x in re.findall(r"[^\d.,+-]+", text)}, key=len)
    for group, point in (",.", ".,"):
        form = "\0"
        groups = [group] if any(group in text for text in texts) else []
        for sign in [*reversed(signs), *groups]:
            form = f"REPLACE({form}, {sql_value(sign)}, '')"
        form = form if point == "." else f"REPLACE({form}, ',', '.')"
        yield f"CAST({form} AS DOUBLE PRECISION)"
        yield f"CAST({form} || 'e-2' AS DOUBLE PRECISION)"
    minutes = "SUBSTR(\0, INSTR(\0, ':') + 1)"
    yield f"(CAST(\0 AS INTEGER) + CAST({minutes} AS INTEGER) / 60.0)"


def _date_forms() -> Iterator[str]:
    yield from ("\0", "REPLACE(\0, 'T', ' ')", "\0 || ' 00:00:00'", "DATETIME(\0)")
    for month, day in ((4, 1), (1, 4)):
        parts = f"SUBSTR(\0, 7, 4) || '-' || SUBSTR(\0, {month}, 2) || '-' || SUBSTR(\0, {day}, 2)"
        yield f"DATETIME({parts} || SUBSTR(\0, 11))"


def _gives(form: str, cells: list[Level], wanted: list[Level]) -> bool:
    """Whether SQLite turns `cells` into the `wanted` values with the expression `form`."""
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE cells (cell)")
        database.executemany("INSERT INTO cells VALUES (?)", zip(cells))
        query = f"SELECT {form.replace(chr(0), 'cell')} FROM cells ORDER BY rowid"
        found = [value for (value,) in database.execute(query)]
    if isinstance(wanted[0], str):
        return found == wanted
    return np.allclose(pd.Series(found, dtype=float), np.array(wanted), rtol=1e-13, atol=0)
