"""PROBEN1's .dt files, which give their own outputs and split."""

import re

import numpy as np
import pandas as pd

from evoann.data.reading.raw import RawTable
from evoann.errors import InputError

_PARTS = ("training_examples", "validation_examples", "test_examples")
_KEYS = ("bool_in", "real_in", "bool_out", "real_out", *_PARTS)
_SETTING = re.compile(rf"\s*({'|'.join(_KEYS)}) *= *([0-9]{{1,9}})[ \t]*\n")


def is_proben(head: str) -> bool:
    return bool(_SETTING.match(head))


def read_proben(text: str) -> RawTable:
    counts, end = {}, 0
    while found := _SETTING.match(text, end):
        counts[found[1]], end = int(found[2]), found.end()
    if absent := [key for key in _KEYS if key not in counts]:
        raise InputError(f"Its PROBEN1 header lacks {absent[0]}. Get a whole copy of the file.")
    n_inputs = counts["bool_in"] + counts["real_in"]
    n_outputs = counts["bool_out"] + counts["real_out"]
    split = tuple(counts[key] for key in _PARTS)
    try:
        values = np.array(text[end:].split(), dtype=float)
    except ValueError as error:
        raise InputError(f"It holds more than numbers ({error}). Correct it.") from None
    if not (n_inputs and n_outputs and 0 < len(values) == sum(split) * (n_inputs + n_outputs)):
        raise InputError(
            f"Its header promises {sum(split)} rows of {n_inputs} inputs and {n_outputs} outputs, "
            f"but it holds {len(values)} numbers. It may be cut short: get a whole copy."
        )
    inputs, outputs = np.hsplit(values.reshape(sum(split), -1), [n_inputs])
    columns = {f"input {number}": column for number, column in enumerate(inputs.T, 1)}
    is_binary = not counts["real_out"] and np.isin(outputs, (0, 1)).all()
    if is_binary and n_outputs == 1:
        targets = {"class": outputs[:, 0]}
    elif is_binary and (outputs.sum(axis=1) == 1).all():
        targets = {"class": outputs.argmax(axis=1) + 1}
    else:
        targets = {f"output {number}": column for number, column in enumerate(outputs.T, 1)}
    task = "classification" if "class" in targets else "regression"
    frame = pd.DataFrame(columns | targets, pd.RangeIndex(sum(split)) + len(_KEYS) + 1)
    attrs = {"target": list(targets), "task": task, "split": split}
    return RawTable(frame, attrs=attrs, declared={"class"} & set(targets))
