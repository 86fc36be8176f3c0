"""`evoann export`: write a saved network as ONNX."""

from pathlib import Path

import evoann
from evoann.cli.options import JsonFlag
from evoann.cli.output import print_json, show_note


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
