"""`evoann export`: write a saved network as ONNX."""

from pathlib import Path

from evoann.cli.folders import check_model_file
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

    from evoann.data.writing import refuse_overwrite
    from evoann.estimators.loading import load_model
    from evoann.model.export.graph import write_onnx
    from evoann.report.terminal import show_table

    refuse_overwrite([out], [model])
    check_model_file(out)
    signature = write_onnx(load_model(model), out)
    show_note(f"Wrote {out}.")
    if json:
        print_json({"file": out, **signature})
        return
    for title, tensors in signature.items():
        show_table(pd.DataFrame(tensors), title.capitalize())
