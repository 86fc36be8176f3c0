"""Weka's ARFF, which declares its columns' kinds and puts the target last."""

import re

import arff
import pandas as pd

from evoann.data.reading.cells import tidy
from evoann.data.reading.names import header_names
from evoann.data.reading.raw import RawTable
from evoann.errors import InputError

# liac-arff refuses dates and truncates integers, so both are declared anew.
_DECLARATION = re.compile(
    r"""(\s*@attribute\s+(?:'[^']*'|"[^"]*"|\S+)\s+)(date|integer)\b.*""", re.IGNORECASE
)


def is_arff(head: str) -> bool:
    return bool(re.search(r"^[ \t]*@relation\b", head, re.IGNORECASE | re.MULTILINE))


def read_arff(text: str, notes: list[str]) -> RawTable:
    lines = [line.strip() for line in text.split("\n")]
    dates = []
    attributes = [place for place, line in enumerate(lines) if line[:10].lower() == "@attribute"]
    for position, place in enumerate(attributes):
        if found := _DECLARATION.match(lines[place]):
            is_date = found[2].lower() == "date"
            lines[place] = found[1] + ("string" if is_date else "numeric")
            dates += [position] * is_date
    try:
        content = arff.load(re.sub(r"^(@\w+)\t", r"\1 ", line) for line in lines)
    except (arff.ArffException, ValueError, IndexError, TypeError) as error:
        # Some of liac-arff's messages fail to format when the line holds a percent sign.
        fault = re.sub(r"(?<!^)(?=[A-Z])", " ", type(error).__name__).lower()
        where = f" in line {error.line}" if isinstance(error, arff.ArffException) else ""
        raise InputError(
            f"It is not valid ARFF: {fault}{where}. Correct it, or export the file again."
        ) from None
    if not content["data"]:
        raise InputError("It has no rows of data.")
    names = header_names([tidy(name) for name, _ in content["attributes"]], (), notes)
    numbers = [place for place, line in enumerate(lines, 1) if line and line[0] != "%"]
    frame = pd.DataFrame(content["data"], numbers[-len(content["data"]) :], names, dtype=object)
    table = RawTable(frame, {"target": names[-1:]}, {names[place]: "date" for place in dates})
    for name, (_, declared) in zip(names, content["attributes"], strict=True):
        if isinstance(declared, list):
            table.kinds[name] = "categorical"
            table.labels[name] = [tidy(level) for level in declared]
        elif declared != "STRING":
            frame[name] = frame[name].astype(float)
    return table
