"""`evoann export`: write a saved network as ONNX."""

from pathlib import Path

from evoann.cli.options import JsonFlag
from evoann.cli.output import print_json, show_note
from evoann.storage.folders import check_model_file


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
    from evoann.storage.loading import load_model
    from evoann.storage.writing import refuse_overwrite
    from evoann.tables.export.graph import write_onnx

    refuse_overwrite([out], [model])
    check_model_file(out)
    signature = write_onnx(load_model(model), out)
    show_note(f"Wrote {out}.")
    if json:
        print_json({"file": out, **signature})
        return
    for title, tensors in signature.items():
        show_table(pd.DataFrame(tensors), title.capitalize())
