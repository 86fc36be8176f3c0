"""The commands `predict` and `export`, which use a saved model."""

import sys
from pathlib import Path
from typing import Any, Literal

import evoann
from evoann.cli.options import JsonFlag, flags
from evoann.cli.output import print_json, show_note
from evoann.data.reading.read_options import ReadOptions


@flags({"Reading": [ReadOptions]})
def predict(
    model: Path,
    data: str,
    /,
    *,
    out: Path | None = None,
    ahead: int | Literal["horizon"] | None = None,
    json: JsonFlag = False,
    **reading: Any,
) -> None:
    """Apply a saved model to a table. Columns are matched by name, and extra ones are ignored.

    Parameters
    ----------
    model
        A file from fit, cluster, rules, or an estimator's save method.
    data
        A table, or the name of a built-in data set.
    out
        The CSV file to write. Default: standard output.
    ahead
        For a forecast, add this many times beyond the table's end; alone, the model's horizon.
    """
    from evoann.storage.writing import write_csv

    steps = ahead if isinstance(ahead, int) else bool(ahead)
    results = evoann.predict(model, data, out=out, ahead=steps, **reading)
    if out:
        show_note(f"Wrote {len(results):,} rows to {out}.")
    if json:
        print_json(results.astype(object).where(results.notna(), None).to_dict("records"))
    elif not out:
        write_csv(results, sys.stdout)


def export(model: Path, /, *, out: Path, json: JsonFlag = False) -> None:
    """Write a saved network as ONNX. The coding is inside the graph, so it takes raw columns.

    Parameters
    ----------
    model
        A file from fit, or from an estimator's save method.
    out
        The ONNX file to write.
    """
    import pandas as pd

    from evoann.plotting.terminal import show_table

    signature = evoann.export(model, out)
    show_note(f"Wrote {out}.")
    if json:
        print_json({"file": out, **signature})
        return
    for title, tensors in signature.items():
        show_table(pd.DataFrame(tensors), title.capitalize())
